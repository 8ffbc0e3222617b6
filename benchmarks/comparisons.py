"""The pieces of work that are timed beside a peer."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from benchmarks import peers
from benchmarks.features import FEATURES
from benchmarks.screens import SCREENS
from benchmarks.studies import STUDIES

ALL_FEATURES = FEATURES | STUDIES | SCREENS


@dataclass(frozen=True)
class Comparison:
    """feature names the table and, unless `ours` does, our call."""

    work: str
    feature: str
    n: int
    against: str
    peer: Callable[[pd.DataFrame], object]
    ours: Callable[[pd.DataFrame], object] | None = None

    def call(self, side):
        return self.peer if side == "peer" else self.ours or ALL_FEATURES[self.feature].run


FIVE, LOOP = "pMDAD, 5 columns each", "a direct NumPy loop"

COMPARISONS = {
    "dcor": Comparison(
        FIVE, "vectors", 1_000, "dcor's partial distance covariance", peers.run_dcor
    ),
    "kci": Comparison(FIVE, "vectors", 1_000, "causal-learn KCI", peers.run_kci),
    "kci_small": Comparison(FIVE, "vectors", 200, "causal-learn KCI", peers.run_kci),
    "rcit": Comparison("pMDAD, scalars", "scalars", 100_000, "causal-learn RCIT", peers.run_rcit),
    "screen": Comparison(
        "a screen of n candidates on 200 rows",
        "numbers",
        20_000,
        "a loop of statsmodels' OLS",
        peers.run_ols_loop,
    ),
    "loop_small": Comparison(
        "published pMDAD", "pmdad_published", 200, LOOP, peers.run_direct_loop
    ),
    "loop": Comparison("published pMDAD", "pmdad_published", 1_000, LOOP, peers.run_direct_loop),
    "dense": Comparison(
        "`kernel_chi2`", "kernel_chi2", 14_505, "one dense V²", peers.compute_dense_v2
    ),
    "logistic": Comparison(
        "contingency", "contingency", 1_000_000, "statsmodels' logistic test", peers.run_logistic
    ),
}
