"""Grouping the questions into the report's sections."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from givenz.report.sentences import answers, effects, names, rows
from givenz.report.wording import format_count, quote
from givenz.results.base import LISTED_CANDIDATES
from givenz.results.formatting import join_names
from givenz.results.hypotheses import Hypothesis, Verdict
from givenz.results.model import Results

# Layout limit: from this many candidates on, only the strongest are listed.
MAX_FULLY_LISTED = 200


@dataclass(frozen=True)
class Section:
    """One test of the config. A screen's candidates come strongest first."""

    name: str
    questions: list[Hypothesis]
    results: Results

    @cached_property
    def settled(self) -> int:
        """How many more candidates there are, all with no evidence."""
        return sum(len(part.candidates) for part in self.results.settled if part.test == self.name)

    @property
    def size(self) -> int:
        return len(self.questions) + self.settled

    @property
    def is_listed_in_full(self) -> bool:
        return self.size < MAX_FULLY_LISTED

    @property
    def listed(self) -> list[Hypothesis]:
        return self.questions if self.is_listed_in_full else self.questions[:LISTED_CANDIDATES]

    @cached_property
    def dropped_by_all(self) -> dict[str, int]:
        """Losses that every candidate shares, which a screen's table need not repeat."""
        return {
            reason: count
            for reason, count in self.questions[0].dropped.items()
            if all(question.dropped.get(reason) == count for question in self.questions)
        }

    def filter_by_verdict(self, verdict: Verdict) -> list[Hypothesis]:
        return [question for question in self.questions if question.verdict == verdict]

    @property
    def verdict(self) -> Verdict:
        """A screen's is the first of these that any candidate has."""
        order = (Verdict.EVIDENCE, Verdict.UNCLEAR, Verdict.NO_EVIDENCE, Verdict.NEGLIGIBLE)
        return next(filter(self.filter_by_verdict, order), Verdict.UNTESTABLE)

    @property
    def heading(self) -> str:
        any_of = f"any of {format_count(self.size, 'candidate')}"
        several = len(self.questions) > 1
        return names.format_heading(self.questions[0], any_of if several else None)

    @property
    def finding(self) -> str:
        if len(self.questions) == 1:
            return answers.write_answer(self.questions[0], self.results)
        if self.verdict == Verdict.UNTESTABLE:
            return f"None of them can be tested. {self.questions[0].reason}"
        # A candidate that is unclear or negligible may well have a small p-value.
        has_others = self.filter_by_verdict(Verdict.UNCLEAR) or self.filter_by_verdict(
            Verdict.NEGLIGIBLE
        )
        sentences = [] if has_others else ["There is no evidence for any that was tested."]
        if result := [
            self._format_with_direction(q) for q in self.filter_by_verdict(Verdict.EVIDENCE)
        ]:
            sentences = [
                f"There is evidence for {len(result):,} of them: {join_names(result, 12)}."
            ]
            if any(text.endswith(("(higher)", "(lower)")) for text in result):
                sentences.append(
                    "The directions are those of"
                    f" {effects.format_direction_subject(self.questions[0])}."
                )
        if (unclear := self.filter_by_verdict(Verdict.UNCLEAR)) and (why := unclear[0].suspicion):
            first = unclear[0].predictor_label
            sentences.append(
                f"It is unclear for {len(unclear):,} of them, such as {first}."
                f" {rows.describe_dependence(why)}"
            )
        if small := len(self.filter_by_verdict(Verdict.NEGLIGIBLE)):
            sentences.append(f"The effect is negligible for {small:,} of them.")
        if has_others and (rest := len(self.filter_by_verdict(Verdict.NO_EVIDENCE)) + self.settled):
            sentences.append(f"For {rest:,} there is no evidence.")
        if untested := len(self.filter_by_verdict(Verdict.UNTESTABLE)):
            sentences.append(f"Of the candidates, {untested:,} cannot be tested.")
        return " ".join(sentences)

    @cached_property
    def detailed(self) -> list[Hypothesis]:
        """The questions that are shown in full: of a screen, the strongest few with evidence."""
        first, *others = self.questions
        if others and not first.plots:
            return []
        return [first, *(q for q in others if q.plots and q.verdict == Verdict.EVIDENCE)]

    def _format_with_direction(self, question: Hypothesis) -> str:
        name, contrasts = question.predictor_label, question.contrasts
        way = effects.classify_direction(question, self.results.settings.alpha)
        if len(contrasts) != 1 or not way:
            return name
        return (
            f"{name} {quote(level)} ({way})" if (level := contrasts[0].level) else f"{name} ({way})"
        )


def build_sections(results: Results) -> list[Section]:
    return [
        Section(name, sorted(questions, key=lambda question: question.evidence_rank), results)
        for name, questions in groupby(results.questions, lambda question: question.test)
    ]
