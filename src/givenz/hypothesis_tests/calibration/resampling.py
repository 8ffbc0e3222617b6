"""From a null distribution that can be sampled to a p-value."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import repeat

import numpy as np

from givenz.arrays import DECIMALS, Floats, Seed
from givenz.errors import InputError
from givenz.hypothesis_tests.calibration.splitting import RELATIVE_ERROR
from givenz.hypothesis_tests.result import ComponentTest, Result, SampleSummary
from givenz.threads import one_blas_thread

RESAMPLES = 999
# The Besag-Clifford rule stops at this many resamples beyond the observed value, which leaves a
# relative error of about 1 / sqrt(400) = 5% in the p-value.
EXCEEDANCES = 400
# The same in a large screen, for a relative error of 22%, and its draws before splitting starts.
SCREEN_EXCEEDANCES, SCREEN_DRAWS = 20, 5_000
# Derived: near the 5% level, log p falls by about this much per unit of the normal score.
SOFTMAX_SCALE = 2.5
# Resource caps.
BATCH_SIZE, MAX_RESAMPLES = 2_000, 10_000_000
# Numerical: the skewnesses for which the chi-square map is well behaved, and the relative
# difference within which two statistics tie.
SKEWNESS_RANGE, TIE_TOLERANCE = (0.05, 3), 1e-8


@dataclass(frozen=True, eq=False)
class Resampler:
    """The observed statistic of each view, and a sampler of their null distribution.

    priors: each view's weight in the combined statistic, by name.
    """

    method: str
    summary: SampleSummary
    priors: dict[str, float]
    observed: Floats

    @property
    def exact_pvalue(self) -> float | None:
        """The p-value, if the null distribution has a closed form."""
        return None

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        """Return null statistics of shape (size, views)."""
        raise NotImplementedError

    def standardize(self, statistics: Floats) -> Floats:
        """Apply a fixed increasing map that makes each view's null about standard normal."""
        raise NotImplementedError

    def estimate_far_tail(self, rng: np.random.Generator, floor: float) -> float | None:
        """Return a small p-value by a faster method than counting, or None if there is none."""
        return None

    def combine(self, statistics: Floats) -> Floats:
        return combine_scores(self.standardize(statistics), self.priors)


def combine_scores(scores: Floats, priors: dict[str, float]) -> Floats:
    """Return a soft maximum over the last axis: about the harmonic mean of the views' p-values."""
    # Along a short last axis, `scores.max` takes ten times as long.
    largest = reduce(np.maximum, np.moveaxis(scores, -1, 0))
    terms = np.exp(SOFTMAX_SCALE * (scores - largest[..., None]))
    return np.asarray(SOFTMAX_SCALE * largest + np.log(terms @ np.array(list(priors.values()))))


def to_normal_scores(statistics: Floats, std: Floats, skewness: Floats) -> Floats:
    """Map centered statistics by Wilson and Hilferty's rule for a chi-square with these moments."""
    half = np.clip(skewness, *SKEWNESS_RANGE) / 2
    return np.asarray(3 / half * (np.cbrt(1 + half * statistics / std) - 1) + half / 3)


def build_results(
    method: str,
    summary: SampleSummary,
    priors: dict[str, float],
    statistics: Floats,
    scores: Floats,
    stored_draws: int,
) -> list[Result]:
    """Count the resamples that reach the observed statistics, for each of c candidates.

    statistics: shape (views, c, 1 + resamples), with the observed value first.
    scores: their normal scores, with shape (c, 1 + resamples, views).
    stored_draws: how many resamples each view keeps as its null distribution.
    """
    size = statistics.shape[2]
    *view_pvalues, pvalues = (
        ((1 + _count_exceedances(values[:, 1:], values[:, :1]).sum(axis=1)) / size).tolist()
        for values in (*statistics, combine_scores(scores, priors))
    )
    stored = statistics[..., : 1 + stored_draws].copy()
    by_view = (
        map(ComponentTest, repeat(name), values[:, 0].tolist(), values[:, 1:], view_pvalue)
        for name, values, view_pvalue in zip(priors, stored, view_pvalues, strict=True)
    )
    build = partial(Result, **vars(summary), method=method, resamples=size - 1)
    deciding = scores[:, 0].round(DECIMALS).argmax(axis=1).tolist()
    return [
        build(pvalue=pvalue, views=views, deciding_view=views[index])
        for pvalue, views, index in zip(pvalues, zip(*by_view, strict=True), deciding, strict=True)
    ]


@one_blas_thread
def calibrate(
    resampler: Resampler,
    resamples: int = RESAMPLES,
    rng: Seed = None,
    max_resamples: int | None = None,
    exceedances: int = EXCEEDANCES,
) -> Result:
    """Combine the views into one statistic, and count the resamples that reach it.

    The p-value is (1 + count) / (1 + resamples), with a tie counting half. With `max_resamples`,
    sampling continues up to that cap, or until the count reaches `exceedances`, which gives
    count / draws (Besag & Clifford 1991). The views keep the first `resamples` draws.
    """
    validate_resamples(resamples, max_resamples)
    generator = np.random.default_rng(rng)
    sizes = [min(BATCH_SIZE, resamples - start) for start in range(0, resamples, BATCH_SIZE)]
    values = np.vstack([resampler.observed, *(resampler.draw(generator, size) for size in sizes)])
    test = resampler.method, resampler.summary, resampler.priors
    (result,) = build_results(
        *test, values.T[:, None], resampler.standardize(values)[None], resamples
    )
    if (exact := resampler.exact_pvalue) is not None:
        view = replace(result.deciding_view, pvalue=exact)
        return replace(result, pvalue=exact, resamples=0, views=(view,), deciding_view=view)
    count, drawn = round(2 * result.pvalue * (1 + resamples)) / 2 - 1, resamples
    while count < exceedances and drawn < (cap := max_resamples or 0):
        null = resampler.combine(resampler.draw(generator, min(BATCH_SIZE, cap - drawn)))
        counts = count + np.cumsum(_count_exceedances(null, resampler.combine(resampler.observed)))
        used = min(int(np.searchsorted(counts, exceedances)) + 1, len(counts))
        count, drawn = float(counts[used - 1]), drawn + used
        pvalue = count / drawn if count >= exceedances else (1 + count) / (1 + drawn)
        result = replace(result, pvalue=pvalue, resamples=drawn)
    return result


@one_blas_thread
def calibrate_far_tail(
    resampler: Resampler, resamples: int, seed: int, max_resamples: int | None
) -> Result:
    """Like `calibrate`, but less precise, and fast for p-values of one in a million."""
    cap = max_resamples or resamples
    counted = min(cap, max(resamples, SCREEN_DRAWS))
    result = calibrate(resampler, resamples, seed, counted, SCREEN_EXCEEDANCES)
    if not result.resamples or cap <= counted:
        return result
    if result.pvalue * result.resamples >= SCREEN_EXCEEDANCES / 2:
        return result
    if pvalue := resampler.estimate_far_tail(np.random.default_rng([seed, 1]), 1 / (cap + 1)):
        # Report the number of plain resamples that would be as precise.
        equivalent = min(round(1 / (pvalue * RELATIVE_ERROR**2)), cap)
        return replace(result, pvalue=pvalue, resamples=equivalent)
    return calibrate(resampler, resamples, seed, cap, SCREEN_EXCEEDANCES)


def validate_resamples(resamples: object, max_resamples: object = None) -> None:
    for name, value in (("resamples", resamples), ("max_resamples", max_resamples or 1)):
        if not isinstance(value, int | np.integer) or not 1 <= value <= MAX_RESAMPLES:
            raise InputError(
                f"{name} must be a whole number from 1 to {MAX_RESAMPLES:,}; got {value!r}."
            )


def _count_exceedances(draws: Floats, observed: Floats) -> Floats:
    """Return 1 for each draw above the observed value, 0.5 for a tie, and otherwise 0."""
    tolerance = TIE_TOLERANCE * (np.abs(observed) + abs(draws).mean(axis=-1, keepdims=True))
    halves = np.add(draws > observed + tolerance, draws >= observed - tolerance, dtype=np.int8)
    return np.asarray(halves / 2)
