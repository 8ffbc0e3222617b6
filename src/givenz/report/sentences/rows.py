"""What a question's rows amount to, and what is in doubt about them."""

import re

from givenz.report.sentences import names
from givenz.report.wording import format_count, format_p_clause, format_to_precision, quote
from givenz.results.formatting import join_names
from givenz.results.hypotheses import DependenceDiagnostic, Hypothesis
from givenz.results.plots import GroupSummary, VariableSummary

# Chosen for legibility: the variables that are named as costing rows.
MAX_NAMED_LOSSES = 3
# Names of clusters whose plural is known. Any other column is named as it is.
PLURALS = {
    noun: f"{noun}s"
    for noun in (
        *("animal", "center", "centre", "clinic", "customer", "district", "firm", "herd"),
        *("hospital", "household", "litter", "participant", "patient", "plot", "region"),
        *("school", "site", "state", "subject", "village"),
    )
} | {
    "child": "children",
    "city": "cities",
    "class": "classes",
    "country": "countries",
    "county": "counties",
    "family": "families",
    "person": "people",
    "policy": "policies",
}


def format_sample_size(question: Hypothesis) -> str:
    """Such as "7,185 rows in 160 schools, with 165 events"."""
    sampling, design = question.sampling, question.design
    text = format_count(question.available, question.unit)
    if question.dropped:
        text = f"{question.n:,} of {text}"
    if sampling.clusters:
        text += f" in {_format_clusters(sampling.clusters, design['cluster'])}"
    if sampling.is_series:
        text += f", {'each' if sampling.clusters else 'as'} a series along {design['order']}"
    if sampling.events is not None:
        text += f", with {format_count(sampling.events, 'event')}"
    if sampling.effective_size:
        text += f", weighted to an effective size of {sampling.effective_size:,.0f}"
    return text


def _format_clusters(count: int, column: str) -> str:
    plural = PLURALS.get(re.sub(r"[ _.]?(id|no|nr|number)$", "", column.casefold()))
    return f"{count:,} {plural}" if plural else f"{count:,} clusters ({column})"


def describe_design(question: Hypothesis) -> str:
    """What the test and the intervals allow for."""
    allowed = {
        "cluster": "Rows with the same {} may depend on each other.",
        "sampling_strata": "Clusters are told apart within each {}.",
        "order": "Rows that are close along {} may depend on each other.",
        "weights": "Rows are weighted by {}.",
        "exposure": "Counts are taken as rates per unit of {}.",
    }
    sentences = [allowed[key].format(column) for key, column in question.design.items()]
    if absorbed := question.sampling.absorbed:
        sentences.append(
            f"Rows are compared only within the same {question.join_labels(absorbed)}."
        )
    if question.randomized:
        sentences.append(f"The analyst declared {question.predictor_label} to be randomized.")
    origin = question.variables.get(question.response[0])
    if origin and origin.event_values and origin.columns:
        statuses = " or ".join(map(quote, origin.event_values))
        sentences.append(f"An event is where {origin.columns[-1]} is {statuses}.")
    return " ".join(sentences)


def describe_ignored_design(question: Hypothesis) -> str:
    """For the methods as published, which take all rows as independent and equal."""
    words = {"cluster": "clusters", "sampling_strata": "strata", "order": "order of the series"}
    ignored = join_names(f"the {words.get(key, key)}" for key in question.design)
    if not ignored:
        return ""
    return f"These methods ignore {ignored}, so their p-values can be far too small."


def format_mean_and_sd(
    question: Hypothesis, key: str, summary: GroupSummary, variable: VariableSummary
) -> str:
    """With the same decimals in all groups."""
    margin = max(group.sd or 0 for group in variable.summaries if group) / 3
    mean, sd = (format_to_precision(value or 0, margin) for value in (summary.mean, summary.sd))
    origin = question.variables.get(key)
    return (
        f"{names.format_date(summary.mean or 0)} ({sd} days)"
        if origin and origin.is_date
        else f"{mean} ({sd})"
    )


def describe_losses(question: Hypothesis) -> str:
    """The variables that cost the most rows."""
    variables = question.profile.variables if question.profile else {}
    costly = sorted(
        (k for k in variables if variables[k].missing), key=lambda k: -variables[k].missing
    )
    each = join_names(
        f"{question.get_label(key)} ({_format_missing(variables[key])})"
        for key in costly[:MAX_NAMED_LOSSES]
    )
    return f"The most rows were lost to {each}." if costly[1:] else ""


def _format_missing(variable: VariableSummary) -> str:
    text = f"{variable.missing:,} missing"
    if variable.only_missing == variable.missing:
        return text
    return f"{text}, of which {variable.only_missing:,} lack nothing else"


def describe_dependence(dependence: DependenceDiagnostic) -> str:
    if dependence.kind == "cluster":
        rows = f"Rows with the same {dependence.column}"
    else:
        rows = f"Rows that are close in {dependence.column or 'the file'}"
    setting = f"set `{dependence.kind}: {dependence.column}`"
    return (
        f"{rows} seem to depend on each other, which was not declared. Allowing for that,"
        f" {format_p_clause(dependence.p_value)}. For table {dependence.table},"
        f" {setting if dependence.column else 'name its `order` or `cluster` column'}, or"
        " `independent_rows: true` if the rows are known to be independent."
    )
