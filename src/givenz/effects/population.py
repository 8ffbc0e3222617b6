"""Choose whose average a difference between levels is, and restate the effects accordingly."""

from dataclasses import dataclass, field, replace

from givenz.dataset.sample import Sample
from givenz.effects.augmented_weighting import AverageEffects
from givenz.effects.contrasts import Contrasts
from givenz.effects.propensities import Propensities
from givenz.errors import InputError
from givenz.nuisance.predictor import PredictorFit
from givenz.nuisance.response import ResponseFit
from givenz.results.description import Effect, Overlap, Population

# A resource cap on the default population: each level and each outcome needs a fit of its own.
MAX_AVERAGED_CONTRASTS = 12


@dataclass(frozen=True, eq=False)
class AveragedEffects:
    """estimators: each outcome's, if the effects are doubly robust averages over all rows."""

    effects: list[Effect]
    overlap: Overlap | None = None
    estimators: list[AverageEffects] = field(default_factory=list)


def average_effects(
    sample: Sample,
    nuisance: tuple[ResponseFit, PredictorFit],
    fits: list[Contrasts],
    effects: list[Effect],
    population: Population | None,
    is_matched: bool,
) -> AveragedEffects:
    """Re-estimate those of the models' `effects` that have a population."""
    if not (stated := {effect.population for effect in effects} - {None}):
        return AveragedEffects(effects)
    if sample.is_randomized or not sample.z.parts:
        return AveragedEffects(
            [replace(e, population="all") if e.population == "overlap" else e for e in effects]
        )
    if is_matched and population and population not in stated:
        raise InputError(
            f"`population: {population}` with fixed effects or matched sets is not supported,"
            " since their levels are too small. Remove `population`."
        )
    is_costly = len(fits) * len(fits[0].terms.levels) > MAX_AVERAGED_CONTRASTS
    if is_matched or (is_costly and not population):
        return AveragedEffects(effects)
    propensities = Propensities(sample, fits[0].terms, *nuisance)
    population = population or ("overlap" if propensities.overlap.is_poor else "all")
    estimators = {
        f.family.label: AverageEffects(propensities, f.family) for f in fits if not f.bounds
    }

    def restate(effect: Effect) -> Effect:
        is_final = effect.population is None or effect.population == population == "overlap"
        if is_final or effect.outcome not in estimators:
            return effect
        return estimators[effect.outcome].estimate_difference(effect, population)

    of_all_rows = [*estimators.values()] if population == "all" else []
    return AveragedEffects([*map(restate, effects)], propensities.overlap, of_all_rows)
