"""Page one's forest plot. The template draws it, so that its text wraps on a narrow screen."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from givenz.report.outline import Section
from givenz.report.sentences import effects
from givenz.report.sentences.contrasts import ContrastText, select_strongest
from givenz.report.wording import format_number, quote
from givenz.results.hypotheses import Hypothesis, Verdict

# Layout limit: all lines together, and those of one test.
MAX_ROWS, MAX_ROWS_PER_TEST = 14, 4
MAX_RATIO = 99
RATIOS, SHARES = "Ratios (log scale)", "Share of the remaining variation explained"


@dataclass(frozen=True)
class ForestRow:
    """`values` are the low limit, the estimate and the high limit, as logarithms for a ratio."""

    test: int
    label: str
    text: str
    verdict: Verdict
    values: tuple[float, float, float]


@dataclass(frozen=True)
class Panel:
    """Lines that share a scale."""

    title: str
    rows: list[ForestRow]

    @property
    def reach(self) -> float:
        """A round distance from no effect that holds every finite value."""
        sizes = [abs(value) for row in self.rows for value in row.values if math.isfinite(value)]
        max_count = max(sizes, default=0) or 1
        if self.title != RATIOS:
            return _round_up(max_count)
        ratio = math.exp(min(max_count, math.log(MAX_RATIO)))
        return math.log(_round_up(ratio) if ratio > 2 else 1 + _round_up(ratio - 1))

    def locate(self, value: float) -> float:
        """From 0 at the left end to 100 at the right."""
        share = min(max(value / self.reach, -1), 1)
        return round(100 * share if self.title == SHARES else 50 + 50 * share, 1)

    @property
    def ticks(self) -> list[str]:
        """At the left end, the middle and the right end."""
        if self.title == SHARES:
            return [f"{100 * self.reach * part:g}%" for part in (0, 0.5, 1)]
        if self.title == RATIOS:
            digits = 2 + max(0, -math.floor(math.log10(self.reach)))
            return [
                f"{float(f'{math.exp(side * self.reach):.{digits}g}'):g}" for side in (-1, 0, 1)
            ]
        return [format_number(-self.reach), "0", format_number(self.reach)]


def _round_up(size: float) -> float:
    power: float = 10.0 ** math.floor(math.log10(size))
    return min(step * power for step in (1, 2, 3, 5, 10, 20) if step * power >= size)


def build_forest_plot(sections: list[Section]) -> list[Panel]:
    """Empty unless there are several answers."""
    shown = [
        (test, question)
        for test, section in enumerate(sections, 1)
        for question in section.detailed
        if question.effect and (len(section.questions) == 1 or question.verdict == Verdict.EVIDENCE)
    ]
    if len(shown) < 2:
        return []
    shown = sorted(
        sorted(shown, key=lambda pair: pair[1].evidence_rank)[:MAX_ROWS], key=lambda p: p[0]
    )
    panels = defaultdict(list)
    for test, question in shown:
        for title, line in _build_rows(
            test, question, min(MAX_ROWS_PER_TEST, MAX_ROWS // len(shown))
        ):
            panels[title].append(line)
    return [Panel(title, lines) for title, lines in panels.items()]


def _build_rows(test: int, question: Hypothesis, max_count: int) -> Iterator[tuple[str, ForestRow]]:
    predictor, verdict = question.predictor_label, question.verdict
    if not question.contrasts and question.effect and (share := question.effect.share):
        label, values = (
            f"{question.response_label}, by {predictor}",
            (share.low, share.estimate, share.high),
        )
        yield SHARES, ForestRow(test, label, effects.format_short_share(share), verdict, values)
    for contrast in select_strongest(question.contrasts, max_count):
        fmt, (low, high) = ContrastText(question, contrast), contrast.limits
        estimate = math.inf if contrast.estimate is None else contrast.estimate
        if contrast.estimate is None and not contrast.sign:
            continue
        label = fmt.format_comparison().removeprefix("for ")
        if contrast.is_ratio:
            title, label = RATIOS, f"{fmt.outcome}: {fmt.measure}, {label}"
            low, estimate, high = (math.log(v) if v else -math.inf for v in (low, estimate, high))
        else:
            unit = f" ({fmt.unit})" if fmt.unit else ""
            title = f"Difference in {question.response_label}{unit}"
            if contrast.level is None:
                # A slope's size depends on its step, so it shares its scale with no other.
                title, label = f"{title}, {label}", predictor
            if contrast.outcome:
                label = f"{quote(contrast.outcome)}: {label}"
                low, estimate, high = (100 * value for value in (low, estimate, high))
        # Evidence that levels differ is none for each of them.
        is_bystander = verdict == Verdict.EVIDENCE and question.contrasts[1:] and not contrast.sign
        yield (
            title,
            ForestRow(
                test,
                label,
                fmt.short,
                Verdict.NO_EVIDENCE if is_bystander else verdict,
                (low, estimate, high),
            ),
        )
