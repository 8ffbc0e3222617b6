"""The effects of many numeric candidates, each by one Newton step from the fit without it.

The step is that of `effects.model.orthogonal`. It is exact for least squares, and accurate for a
ratio if the association is weak, as it is for the candidates that stop at a screen's first stage.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from givenz.arrays import Floats, center
from givenz.effects.contrasts import build_effect
from givenz.effects.model.orthogonal import Model, build_models
from givenz.effects.model_terms import Terms, choose_default_step
from givenz.families.base import ScalarFamily
from givenz.hypothesis_tests.screen.batch import Batch
from givenz.results.description import Effect, EffectSettings
from givenz.threads import one_blas_thread


@one_blas_thread
def estimate_one_step_effects(
    batch: Batch, names: Sequence[str], values: Floats, settings: EffectSettings
) -> list[list[Effect]]:
    """Return the effect of each candidate (c, n) on each outcome, by the family's measure.

    A NaN is imputed where it has no influence: at the controls' fit, or at the mean for the crude
    effect. A crude ratio that is 0 or infinite is NaN.
    """
    effects: list[list[Effect]] = [[] for _ in names]
    outcomes = batch.sample.select_family(settings).outcomes
    if not outcomes:
        return effects
    missing_mask, scales = np.isnan(values), np.nanstd(values, axis=1)
    features = center(batch.impute(values)) / scales[:, None]
    means = features.mean(axis=1, keepdims=True, where=~missing_mask)
    crude = np.where(missing_mask, means, features)
    terms = list(_iter_terms(names, values, scales, outcomes[0]))
    grid_indices, _ = batch.select_smoothers(features)
    for grid_index in np.unique(grid_indices):
        indices = np.flatnonzero(grid_indices == grid_index)
        for model in build_models(outcomes, None, batch.fit, batch.smoothers[grid_index]):
            rows = _estimate(model, features[indices], crude[indices]).T.tolist()
            for index, row in zip(indices, rows, strict=True):
                effects[index].append(build_effect(model.family, terms[index], 0, *row))
    return effects


def _estimate(model: Model, features: Floats, crude_features: Floats) -> Floats:
    """Return the coefficients, margins, standard errors and crude coefficients: shape (4, c)."""
    null, crude_model = model.estimate(features[:0]), model.drop_controls()
    theta, weights = null.estimate_each(features)
    sandwich = null.compute_sandwich(weights, is_approximate=True)
    if model.family.is_linear:
        crude = crude_model.estimate(features[:0]).estimate_each(crude_features)[0]
    else:
        # Without the controls, an association can be too strong for one step.
        estimates = (crude_model.estimate(feature[None]) for feature in crude_features)
        crude = np.array([np.nan if e.separated[0] else e.fit.theta[0] for e in estimates])
    return np.array([theta, sandwich.margins, np.sqrt(sandwich.variances), crude])


def _iter_terms(
    names: Sequence[str], values: Floats, scales: Floats, family: ScalarFamily
) -> Iterator[Terms]:
    """Yield the contrasts that `build_terms` would: a two-valued number has two levels."""
    lows, highs = np.nanmin(values, axis=1), np.nanmax(values, axis=1)
    is_numeric = ((values > lows[:, None]) & (values < highs[:, None])).any(axis=1)
    for index, (name, scale) in enumerate(zip(names, scales.tolist(), strict=True)):
        if is_numeric[index]:
            per = choose_default_step(family, scale)
            yield Terms(name, values[index, None], per=per, step=per / scale)
        else:
            (reference, start), (level, end) = sorted(
                (f"{v[index]:g}", v[index]) for v in (lows, highs)
            )
            yield Terms(name, values[index, None], (level,), reference, step=(end - start) / scale)
