"""The methods' names, and a paragraph on those that ran."""

from collections.abc import Iterator

from givenz.report.sentences import caveats
from givenz.report.sentences.contrasts import MEASURES
from givenz.report.wording import format_count
from givenz.results.formatting import join_names, truncate_middle
from givenz.results.hypotheses import Hypothesis
from givenz.results.model import Results
from givenz.results.published import NotRun

ADJUSTMENTS = {
    "holm": "Holm's method",
    "fdr": "the Benjamini-Hochberg method, which limits the false discovery rate",
}
METHODS = {
    "pmdad": "pMDAD",
    "pmdd": "pMDD",
    "contingency": "Conditional contingency",
    "wald": "Wald's test",
    "pmdad_published": "pMDAD as published",
    "pmdd_published": "pMDD as published",
    "chi_square": "Ordinary chi-square",
    "kernel_chi2": "Kernel chi-square",
    "single_index": "Single-index test",
}
ASSUMPTIONS = {
    "pmdad_published": (
        "It permutes the predictor over all rows, so it tests whether the predictor is independent"
        " of both the response and the controls."
    ),
    "pmdd_published": (
        "It assumes that the predictor is unrelated to the controls, and can otherwise reject"
        " far too often."
    ),
    "chi_square": "It ignores the controls, so it also finds links that they would explain.",
    "kernel_chi2": "It assumes that the table's probabilities change smoothly with the controls.",
    "single_index": "It assumes that the controls act only through one weighted sum of them.",
}
SOURCES = {
    "pmdad_published": "Bian and Zhang 2026",
    "pmdd_published": "Bian and Zhang 2026",
    "kernel_chi2": "Geenens 2008",
    "single_index": "Geenens 2008",
}
DESIGNS = {
    "cluster": "Where clusters were declared, the tests and intervals took them as the units.",
    "order": "For a series, the tests and intervals took runs of neighbouring rows as the units.",
    "weights": "Sampling weights entered the tests and the effects.",
    "exposure": "Counts with an exposure were modelled as Poisson rates.",
}
RECOVERIES = {
    "likelihood": "with a spline mixed model fitted by penalised likelihood",
    "pace": "by conditional expectation (PACE; Yao, M\u00fcller and Wang 2005)",
}


def get_assumption(method: str, question: Hypothesis) -> str:
    if method == "chi_square" and not question.given:
        return "It takes its p-value from a large-sample approximation."
    return ASSUMPTIONS[method]


def describe_smoother(components: dict[str, float]) -> str:
    largest = sorted(components, key=lambda name: -components[name])
    parts = [f"{truncate_middle(name)}: {components[name]:.1f}" for name in largest[:3]]
    if len(largest) > 3:
        parts.append(format_count(len(largest) - 3, "smaller part"))
    return "; ".join(parts) or "the mean only"


def write_paragraph(results: Results) -> str:
    tested = [question for question in results.questions if question.rows]
    sentences = [
        f"Analyses used givenz {results.versions['givenz']}, on each test's complete cases."
    ]
    if tested:
        sentences += [
            *_describe_tests(tested),
            *_describe_designs(tested),
            *_describe_curves(results, tested),
        ]
        sentences += [*_describe_p_values(results, tested), *_describe_effects(tested)]
    return " ".join(sentences)


def _describe_tests(tested: list[Hypothesis]) -> Iterator[str]:
    if any(question.randomized for question in tested):
        yield (
            "A randomized predictor was tested by Wald's test of its effect, adjusted for the"
            " controls, with sandwich standard errors."
        )
    observed = [question for question in tested if not question.randomized]
    flipped = [question for question in observed if not question.within_blocks]
    if flipped:
        yield (
            "Whether a predictor adds to the conditional mean of a response was tested with the"
            " partial martingale difference-angle divergence (pMDAD; Bian and Zhang 2026),"
            " calibrated by random sign flips of the residuals."
        )
    if any(c.measure == "odds_ratio" for question in flipped for c in question.contrasts):
        yield "Where few events carried a test, they were drawn from the fitted risks instead."
    if any(question.controls for question in flipped):
        yield (
            "The controls were taken out of both sides by penalised regression, with the smoothers"
            " chosen from the data."
        )
    if any(question.rows[1:] for question in tested):
        yield "The diagnostics give pMDD (Park, Shao and Yao 2015) as a baseline."
    if len(flipped) < len(observed):
        where = "Where blocks of similar rows could hold the controls fixed, two"
        yield (
            f"{where if flipped else 'Two'} categories were tested for conditional independence by"
            " permutation within blocks, combining a Mantel-Haenszel statistic with local ones."
        )
    ran = [row.method for q in tested for row in q.published if not isinstance(row, NotRun)]
    if sources := dict.fromkeys(SOURCES[method] for method in ran if method in SOURCES):
        yield (
            f"Methods shown for comparison follow their sources ({'; '.join(sources)}), and play no"
            " part in the verdicts."
        )


def _describe_designs(tested: list[Hypothesis]) -> Iterator[str]:
    declared = {key for question in tested for key in question.design}
    yield from (text for key, text in DESIGNS.items() if key in declared)
    if any(question.sampling.absorbed for question in tested):
        yield (
            "Fixed effects were absorbed, and odds and hazards in matched sets were compared by"
            " conditional likelihood."
        )
    if any(q.variables[q.response[0]].kind == "survival" for q in tested):
        yield (
            "Survival times were modelled by their hazard, taking censoring to be uninformative"
            " given the predictor and the controls."
        )
    dependent = [bool(question.design.keys() & {"cluster", "order"}) for question in tested]
    if not all(dependent):
        units = " or ".join(dict.fromkeys(f"{question.unit}s" for question in tested))
        start = f"Elsewhere, {units}" if any(dependent) else units.capitalize()
        yield f"{start} were taken to be independent."


def _describe_curves(results: Results, tested: list[Hypothesis]) -> Iterator[str]:
    used = {curve.method for curve in results.curves.values()}
    if ways := [text for method, text in RECOVERIES.items() if method in used]:
        yield f"Curves were recovered from their visits {' or '.join(ways)}."
    if any(question.schedules for question in tested):
        yield "A summary of each subject's visit schedule was added to the controls."


def _describe_p_values(results: Results, tested: list[Hypothesis]) -> Iterator[str]:
    settings = results.settings
    text = f"Each resampling test used {settings.resamples:,} resamples"
    if (max_count := max(question.rows[0].resamples for question in tested)) > settings.resamples:
        text += (
            ", continued for small and borderline p-values by the sequential rule of Besag and"
            f" Clifford (1991), to at most {max_count:,}"
        )
    if max_count:
        yield f"{text}."
    if results.settled:
        yield (
            "In a large screen, candidates had a first look in batches, which stopped early where"
            " the answer was plain; the promising ones had the full test, with very small p-values"
            " estimated by multilevel splitting (Au and Beck 2001)."
        )
    if results.tested_count == 1:
        yield f"The p-value was compared with {settings.alpha}."
    elif settings.adjust == "none":
        yield f"The p-values were compared with {settings.alpha}, uncorrected for their number."
    else:
        yield (
            f"The {results.tested_count:,} p-values were corrected for their number by"
            f" {ADJUSTMENTS[settings.adjust]}, and compared with {settings.alpha}."
        )


def _describe_effects(tested: list[Hypothesis]) -> Iterator[str]:
    effects = [question.effect for question in tested if question.effect]
    measures = dict.fromkeys(MEASURES[c.measure] for effect in effects for c in effect.contrasts)
    if measures:
        fit = (
            ", from a fit that is flexible in the controls" if any(q.given for q in tested) else ""
        )
        yield (
            f"Effects are given as {join_names((f'the {m}' for m in measures), len(MEASURES))}{fit}"
            "."
        )
    if any(
        e.overlap and any(c.population in ("all", "exposed") for c in e.contrasts) for e in effects
    ):
        yield "Differences between levels were averaged by augmented inverse probability weighting."
    if any(effect.share for effect in effects):
        yield "The share of remaining variation that a predictor explains is out of sample."
    correction = ", and are not corrected for the number of questions" if tested[1:] else ""
    yield f"Intervals are at 95%{correction}."
    if models := dict.fromkeys(q.regression.model for q in tested if q.regression):
        yield f"The usual regression ({join_names(models)}) has main effects only."
    if any(caveats.describe_robustness(question) for question in tested):
        yield "Sensitivity to unmeasured confounding follows Cinelli and Hazlett (2020)."
    if any(question.negligible for question in tested):
        yield (
            "An effect was called negligible if its whole interval lay within the margin set for"
            " it, with no evidence of a bend or an interaction."
        )
