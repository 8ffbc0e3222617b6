"""Term selection: sensitivity to each pattern, false selections in noise, and its budget."""

import numpy as np
import pytest

import givenz
from givenz import engine
from givenz.dataset.scaling import standardize
from givenz.nuisance.controls import build_controls
from givenz.nuisance.smoother.basis import Basis
from givenz.nuisance.smoother.ridge import fit_reml
from givenz.nuisance.term_selection import forward_selection
from givenz.nuisance.term_selection.context import SelectionContext
from givenz.study.scenarios import SCENARIOS

SEARCHES = {search.__name__: search for search in forward_selection.SEARCHES}
N = 800
# Per search: the controls, the pattern, and the name of what it should find.
PATTERNS = {
    "find_main_effects": (list("abcdefghijklmnop"), lambda z: 2 * np.cos(4 * z["k"]), "curve in k"),
    "find_regions": (list("abc"), lambda z: 3 * ((z["a"] > 0.3) & (z["b"] < 0)), "regions"),
    "find_jumps": (list("ab"), lambda z: 9 * z["a"] + 2 * (z["b"] > 0.4), "jumps"),
    "find_indices": (list("abcd"), lambda z: 4 * (z["a"] - z["c"] > 0.5), "a curve in an index"),
    "find_cycles": (["day"], lambda z: 2.0 * (z["day"] % 7 > 4), "cycle in day"),
    "find_interactions": (
        list("abcde"),
        lambda z: 2 * np.sin(2 * z["a"]) * np.sin(2 * z["d"]),
        " by ",
    ),
    "find_group_effects": (["site"], lambda z: 2 * np.sin(z["site"] ** 2.0), "values of site"),
    "find_refinements": (
        ["a"],
        lambda z: 4 * np.sin(4 * z["a"] ** 2) + 9 * abs(z["a"]),
        "curve in a",
    ),
}


def list_proposed_terms(search, names, pattern, seed=0):
    rng = np.random.default_rng(seed)
    drawn = {"day": rng.integers(730, size=N), "site": rng.integers(150, size=N)}
    z = {name: drawn[name] if name in drawn else rng.normal(size=N) for name in names}
    sample = engine.prepare_sample(pattern(z) + rng.normal(size=N), rng.normal(size=N), z)
    controls, targets = build_controls(sample.z, N), standardize(sample.y.numbers["y"])[None]
    context = SelectionContext(controls, fit_reml(Basis(controls.terms), targets), targets)
    return [component.name for component in SEARCHES[search](context)]


@pytest.mark.parametrize("search", SEARCHES)
def test_search_detects_its_pattern_and_rarely_noise(search):
    names, pattern, expected = PATTERNS[search]
    assert any(expected in name for name in list_proposed_terms(search, names, pattern))
    assert (
        sum(bool(list_proposed_terms(search, names, lambda z: 0, seed)) for seed in range(10)) <= 5
    )


@pytest.mark.parametrize(
    ("name", "n"),
    [
        ("weekends", 200),
        ("seasons", 300),
        ("numeric_codes", 1_000),
        ("category_pairs", 500),
        ("fine_map", 1_000),
        ("slanted_step", 1_000),
        ("staircase", 60_000),
        ("table_weekends", 3_000),
        ("table_codes", 2_000),
        ("curve_moment", 300),
        ("curve_peak", 1_000),
    ],
)
def test_type_one_error_with_high_frequency_confounding(name, n):
    """If a pattern is missed, nearly every run rejects."""
    scenario, rng = SCENARIOS[name], np.random.default_rng(11)
    test = getattr(givenz, scenario.test)
    p = np.array([test(*scenario.sample(rng, n), resamples=99, rng=0).pvalue for _ in range(8)])
    assert (p <= 0.05).sum() <= 2 and p.mean() > 0.2


def test_tree_split_is_refined_on_all_rows():
    rng = np.random.default_rng(0)
    z = rng.normal(size=40_000)
    sample = engine.prepare_sample(
        8 * (z > 0.3) + rng.normal(size=len(z)), rng.normal(size=len(z)), z
    )
    controls, targets = build_controls(sample.z, len(z)), standardize(sample.y.numbers["y"])[None]
    first = next(
        SEARCHES["find_regions"](
            SelectionContext(controls, fit_reml(Basis(controls.terms), targets), targets)
        )
    )
    assert np.array_equal(first.functions[0] > 0, z[sample.positions] <= 0.3)


def test_selection_respects_function_budget():
    rng = np.random.default_rng(0)
    z = rng.uniform(-2, 2, (6, 3_000))
    waves = np.sin(3 * z[:, None] * z).sum(axis=(0, 1))
    y, x = waves + rng.normal(size=(2, 3_000))
    test = engine.ConditionalTest(engine.prepare_sample(y, x, z.T))
    start = sum(len(component.functions) for component in test.response.controls.terms)
    assert 100 < test.predictor.smoother.basis.size - start <= forward_selection.MAX_ADDED


def test_predictor_fit_does_not_absorb_effect():
    """A search that saw both sides would pick what matches the part of X that drives Y."""
    keep_mask = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        z, innovation = rng.normal(size=(50, 5)), rng.normal(size=50)
        sample = engine.prepare_sample(
            z[:, 0] + 2 * innovation + rng.normal(size=50), z[:, 1] + innovation, z
        )
        keep_mask.append(
            abs(
                np.corrcoef(
                    engine.ConditionalTest(sample).predictor.residuals[0],
                    innovation[sample.positions],
                )[0, 1]
            )
        )
    assert np.median(keep_mask) > 0.8


def test_selected_term_floor_removes_weak_interaction():
    residual_sums = []
    for rng in map(np.random.default_rng, range(30)):
        z, (innovation, y) = rng.uniform(-1, 1, (100, 3)), rng.normal(size=(2, 100))
        surface = np.sin(2 * z[:, 0]) * np.cos(2 * z[:, 1] + 1)
        test = engine.ConditionalTest(engine.prepare_sample(y, 1.5 * surface + innovation, z))
        x, surface = test.predictor, surface[None, test.sample.positions]
        if len(x.reml_smoother.basis.terms) > len(test.response.controls.terms):
            residual_sums.append(
                [np.sum(fit.residuals(surface) ** 2) for fit in (x.reml_smoother, x.smoother)]
            )
    best, undersmoothed = np.sum(residual_sums, axis=0)
    assert len(residual_sums) > 15 and undersmoothed < best / 4
