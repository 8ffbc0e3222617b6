"""Each feature as one test, which the library and a config both run on the same table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

import givenz

RESAMPLES = 999
CANDIDATES = 500


@dataclass(frozen=True)
class Feature:
    """default_size: subjects. run: the library call. test, settings: its config."""

    default_size: int
    table: Callable[[int], pd.DataFrame]
    run: Callable[[pd.DataFrame], object]
    test: dict
    settings: dict = field(default_factory=dict)


def make_numbers(n, width=1):
    rng = np.random.default_rng(n)
    z = rng.normal(size=(n, width))
    x = np.sin(z) + rng.normal(size=z.shape)
    y = z + z**2 / 2 + x / np.sqrt(n) + rng.standard_t(5, z.shape)
    names = [f"{role}_{j}" for role in "yxz" for j in range(width)]
    return pd.DataFrame(np.c_[y, x, z], columns=names)


def make_spectra(n, points=200):
    rng = np.random.default_rng(n)
    z, x, y = rng.normal(size=(3, n, points)).cumsum(2) / np.sqrt(points)
    return pd.DataFrame(np.c_[y + np.tanh(z), x + z, z], columns=make_numbers(1, points).columns)


def make_categories(n, width=1):
    rng = np.random.default_rng(n)
    z = rng.normal(size=(n, width))
    r, s = np.where(z.sum(1) / np.sqrt(width) + rng.logistic(size=(2, n)) > 0, "yes", "no")
    covariates = {f"z_{j}": column for j, column in enumerate(z.T)}
    return pd.DataFrame({"y_0": pd.Categorical(r), "x_0": pd.Categorical(s)} | covariates)


def make_true_curves(n, times):
    """Three variables' curves, at times of shape (n, points)."""
    scores = np.random.default_rng(n).normal(size=(3, n, 1, 4)) / [1, 2, 2, 4]
    return 2 * times + (scores * np.cos(np.pi * np.arange(4) * times[..., None])).sum(-1)


def make_visits(n, count=10):
    rng = np.random.default_rng(n + 1)
    times = np.sort(rng.random((n, count)))
    y, x, z = make_true_curves(n, times) + 0.3 * rng.normal(size=(3, n, count))
    columns = {"time": times, "y_0": y + z, "x_0": x + z, "z_0": z}
    return pd.DataFrame(
        {"id": np.arange(n).repeat(count)} | {k: v.ravel() for k, v in columns.items()}
    )


def make_candidates(n, count=CANDIDATES):
    frame = make_numbers(n, 3)
    z, rng = frame.filter(like="z_"), np.random.default_rng(n + 1)
    x = pd.DataFrame(z.to_numpy() @ rng.random((3, count)) + rng.normal(size=(n, count)))
    return pd.concat([frame["y_0"], x.add_prefix("x_"), z], axis=1)


def make_designed(n):
    """Scalars, and a column for each kind of design."""
    frame, rng = make_numbers(n), np.random.default_rng(n + 1)
    years, risk = rng.uniform(0.5, 2, n), np.exp(np.tanh(frame["z_0"]))
    time = rng.exponential(size=n) / risk
    return frame.assign(
        cluster=np.arange(n) // 10,
        order=np.arange(n),
        weights=rng.lognormal(0, 0.5, n),
        exposure=years,
        claims=rng.poisson(years * risk),
        time=np.minimum(time, years),
        event=1 * (time <= years),
    )


def build_design_feature(key, response="y_0"):
    """The feature that declares one column of the design."""

    def run(frame):
        options = {"resamples": RESAMPLES, "rng": 0, key: frame[key]}
        return givenz.pmdad(frame[response], frame["x_0"], frame["z_0"], **options)

    test = build_test() | {"response": response}
    if key == "exposure":
        return Feature(100_000, make_designed, run, test | {key: key})
    return Feature(
        100_000, make_designed, run, test, {"tables": {"data": {"path": "data.csv", key: key}}}
    )


def split_survival(frame):
    return givenz.Survival(frame["time"], frame["event"]), frame["x_0"], frame["z_0"]


def split_roles(frame):
    """The columns of Y, X and Z, which stand in that order."""
    letters = "".join(name[0] for name in frame)
    return [frame.iloc[:, letters.index(role) : letters.rindex(role) + 1] for role in "yxz"]


def wrap_test(test, read=split_roles, **options):
    return lambda frame: test(*read(frame), resamples=RESAMPLES, rng=0, **options)


def to_curves(frame):
    return [givenz.Curves(part.to_numpy(), np.arange(part.shape[1])) for part in split_roles(frame)]


def recover_roles(frame, method="likelihood"):
    columns = (frame[f"{role}_0"] for role in "yxz")
    return [givenz.recover_curves(frame["id"], frame["time"], v, method=method) for v in columns]


def build_test(width=1, controls=None, methods=()):
    response, predictor = ([f"{role}_{j}" for j in range(width)] for role in "yx")
    given = [f"z_{j}" for j in range(controls or width)]
    return {"response": response, "predictor": predictor, "given": given, "methods": list(methods)}


make_vectors, make_covariates = partial(make_numbers, width=5), partial(make_categories, width=3)
WIDE = {"variables": {r: {"table": "data", "columns": f"{r}_*", "kind": "curve"} for r in "yxz"}}
LONG = {"tables": {"data": {"path": "data.csv", "id": "id", "time": "time"}}}

FEATURES = {
    "scalars": Feature(100_000, make_numbers, wrap_test(givenz.pmdad), build_test()),
    "cluster": build_design_feature("cluster"),
    "order": build_design_feature("order"),
    "weights": build_design_feature("weights"),
    "exposure": build_design_feature("exposure", "claims"),
    "survival": Feature(
        100_000,
        make_designed,
        wrap_test(givenz.pmdad, split_survival),
        build_test() | {"response": "followed"},
        {"variables": {"followed": {"kind": "survival", "time": "time", "event": "event"}}},
    ),
    "vectors": Feature(1_000, make_vectors, wrap_test(givenz.pmdad), build_test(5)),
    "pmdd": Feature(1_000, make_vectors, wrap_test(givenz.pmdd), build_test(5)),
    "effect_size": Feature(
        10_000, make_numbers, lambda f: givenz.describe(*split_roles(f)), build_test()
    ),
    "dense_curves": Feature(
        2_000,
        make_spectra,
        wrap_test(givenz.pmdad, to_curves),
        {"response": "y", "predictor": "x", "given": ["z"]},
        WIDE,
    ),
    "sparse_curves": Feature(
        1_000, make_visits, wrap_test(givenz.pmdad, recover_roles), build_test(), LONG
    ),
    "pace": Feature(
        1_000,
        make_visits,
        wrap_test(givenz.pmdad, partial(recover_roles, method="pace")),
        build_test(),
        LONG | {"recovery": "pace"},
    ),
    "contingency": Feature(100_000, make_categories, wrap_test(givenz.contingency), build_test()),
    "covariates": Feature(10_000, make_covariates, wrap_test(givenz.contingency), build_test(1, 3)),
    "screen": Feature(
        1_000,
        make_candidates,
        wrap_test(givenz.screen),
        {"response": "y_0", "each": "x_*", "given": "z_*"},
    ),
    "pmdad_published": Feature(
        200,
        make_vectors,
        wrap_test(givenz.pmdad, calibration="published"),
        build_test(5, methods=["pmdad_published"]),
    ),
    "pmdd_published": Feature(
        200,
        make_vectors,
        wrap_test(givenz.pmdd, calibration="published"),
        build_test(5, methods=["pmdd_published"]),
    ),
    "kernel_chi2": Feature(
        14_505, make_categories, wrap_test(givenz.kernel_chi2), build_test(methods=["kernel_chi2"])
    ),
    "single_index": Feature(
        2_000, make_covariates, wrap_test(givenz.single_index), build_test(1, 3, ["single_index"])
    ),
}
