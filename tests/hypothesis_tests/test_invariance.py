"""Invariance of the p-value to units, order, labels, types and threads."""

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import givenz
from givenz.study.scenarios import SCENARIOS
from givenz.threads import one_blas_thread


def simulate_mixed_types(n, seed):
    rng = np.random.default_rng(seed)
    z = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n),
            "dose": rng.lognormal(size=n),
            "site": rng.permutation(np.arange(n) % 4).astype(str),
            "flag": rng.integers(2, size=n),
        }
    )
    x = rng.poisson(z["age"] / 10)
    return rng.poisson(z["age"] / 5 + 2 * z["flag"]), x, z


def compute_pvalue(y, x, z, test=givenz.pmdad):
    return test(y, x, z, resamples=499, rng=1).pvalue


@pytest.mark.parametrize(("n", "seed"), [(40, 0), (100, 1), (400, 2), (3_000, 3)])
def test_pvalue_is_invariant_to_data_representation(n, seed):
    y, x, z = simulate_mixed_types(n, seed)
    order = np.random.default_rng(seed).permutation(n)
    labels = z.assign(
        site=z["site"].map(dict(zip("0123", "zbxa", strict=True))), flag=1 - z["flag"]
    )
    variants = {
        "units": (
            1e-9 * y + 1e-7,
            1.8 * x + 32,
            z.assign(age=z["age"] * 365.25, dose=z["dose"] / 1e9),
        ),
        "row order": (y[order], x[order], z.iloc[order]),
        "column order": (y, x, z.iloc[:, ::-1]),
        "labels": (y, x, labels),
        "types": (
            y.astype(np.float32),
            x.astype(np.uint8),
            z.astype({"age": "Int64", "flag": bool}),
        ),
        "large integers": (y + 10**12, x + 10**12, z.assign(age=z["age"] + 10**12)),
        "constant control": (y, x, z.assign(one=1.0, text="same")),
        "duplicated control": (y, x, z.assign(months=12 * z["age"], place="s" + z["site"])),
        "list of columns": (list(y), pd.Series(x), [z[name].to_numpy() for name in z]),
    }
    expected = compute_pvalue(y, x, z)
    assert {name: compute_pvalue(*data) for name, data in variants.items()} == dict.fromkeys(
        variants, expected
    )


@pytest.mark.parametrize("given", ["none", "age", "site", "all"])
@pytest.mark.parametrize("seed", range(3))
def test_balanced_tables_ignore_labels_and_order(given, seed):
    rng = np.random.default_rng(seed)
    z = simulate_mixed_types(120, seed)[2]
    z = {"none": z[[]], "all": z}.get(given, z.filter([given]))
    r, s = rng.permutation(np.arange(120) % 2), rng.permutation(np.arange(120) % 3)
    order = rng.permutation(120)
    renamed = np.array(["y", "x"])[r][order], np.array(["b", "c", "a"])[s][order], z.iloc[order]
    assert compute_pvalue(*renamed, givenz.contingency) == compute_pvalue(
        r, s, z, givenz.contingency
    )


def test_curves_ignore_units_and_order():
    rng = np.random.default_rng(0)
    z, x, y = rng.normal(size=(3, 70, 30)).cumsum(axis=2)
    grid, order = np.linspace(0, 1, 30) ** 2, rng.permutation(70)
    values = y + abs(z), x + z, z
    expected = compute_pvalue(*(givenz.Curves(v, grid) for v in values))
    assert (
        compute_pvalue(*(givenz.Curves(5 * v[order] + 3, 60 * grid + 7) for v in values))
        == expected
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_screen_equals_separate_calls(workers):
    y, x, z = simulate_mixed_types(150, 4)
    candidates = {"x": x, "half": x % 2, "noise": np.random.default_rng(0).random(150)}
    results = givenz.screen(
        y, candidates | {"age": z["age"]}, z, resamples=499, rng=1, workers=workers
    )
    assert isinstance(results.pop("age"), givenz.UntestableError)
    assert {k: r.pvalue for k, r in results.items()} == {
        k: compute_pvalue(y, v, z) for k, v in candidates.items()
    }


@pytest.mark.parametrize("name", ["weekends", "numeric_codes", "curve_moment", "quadrants"])
def test_term_selection_is_invariant_to_units_and_order(name):
    rng = np.random.default_rng(0)
    y, x, z = SCENARIOS[name].sample(rng, 300)
    order = rng.permutation(300)
    if isinstance(z, givenz.Curves):
        transformed = givenz.Curves(1e-4 * z.values[order] + 3, 365 * z.grid)
    else:
        transformed = 86_400 * z[order] + 1.7e9
    assert compute_pvalue(y[order], x[order], transformed) == compute_pvalue(y, x, z)


def test_results_are_invariant_to_thread_count():
    y, x, z = SCENARIOS["sine"].sample(np.random.default_rng(0), 20_000)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            result = givenz.pmdad(y, x, z, rng=0)
            share = givenz.describe(y, x, z).share.high
        assert one_blas_thread.allowed == threads
        results.append((result.pvalue, [(v.name, v.statistic) for v in result.views], share))
    assert results[0] == results[1]
