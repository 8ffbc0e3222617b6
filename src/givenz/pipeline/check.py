"""What `givenz check` prints."""

from collections.abc import Iterator
from itertools import groupby

from givenz.analysis.hypotheses import ConfigValidator
from givenz.io.overview import describe_table


def describe_inputs(validated: ConfigValidator) -> Iterator[str]:
    """Yield lines on how each table was read, and on the rows that each test has."""
    for name, table in validated.tables.items():
        declared = {
            column: f"{variable.kind} {label!r}"
            for label, spec in validated.declared.items()
            if spec.table == name and (variable := validated.variables.get(spec))
            for column in spec.columns
        }
        yield from describe_table(name, table, declared)
        yield ""
    for test, group in groupby(validated.hypotheses, lambda hypothesis: hypothesis.test):
        hypotheses = list(group)
        testable = [hypothesis.cases for hypothesis in hypotheses if not hypothesis.reason]
        smallest = min(testable or [hypotheses[0].cases], key=lambda cases: cases.n)
        candidates = f"{len(hypotheses):,} candidates, at least " if len(hypotheses) > 1 else ""
        yield f"Test {test}: {candidates}{smallest.n:,} complete rows{smallest.losses}"
        for hypothesis in hypotheses:
            if hypothesis.reason:
                yield f"  {', '.join(hypothesis.predictor)} cannot be tested. {hypothesis.reason}"
