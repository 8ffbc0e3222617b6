"""Large screens. Their size is the number of candidates, and `default_size` is the largest."""

import numpy as np

import givenz
from benchmarks.features import Feature, make_candidates, split_roles, wrap_test
from givenz.study.scenarios.real.source import load_table

ROWS = 200


def make_genotypes(count):
    """Cases and controls, and counts of an allele of which 2% are missing."""
    frame, rng = make_candidates(ROWS, count), np.random.default_rng(count)
    y, x, _ = split_roles(frame)
    alleles = rng.binomial(2, rng.uniform(0.05, 0.5, count), x.shape)
    frame.loc[:, x.columns] = np.where(rng.random(x.shape) < 0.02, np.nan, alleles)
    frame["y_0"] = np.where(y["y_0"] > y["y_0"].median(), "case", "control")
    return frame


def load_cell_lines(count):
    """Gene expression in 64 cell lines: one gene, the candidates, and two more as controls."""
    genes = load_table("ISLR/NCI60").filter(like="data.").iloc[:, : count + 3]
    return genes.set_axis(["y_0", *(f"x_{j}" for j in range(count)), "z_0", "z_1"], axis=1)


def build_screen(default_size, table, run=None):
    """Return a screen with the resamples that Holm's rule needs. `run` allows no NaN."""
    test = {"response": "y_0", "each": "x_*", "given": "z_*"}
    return Feature(default_size, table, run, test, {"resamples": None})


RUN_SCREEN = wrap_test(givenz.screen, max_resamples=9_999_999)
SCREENS = {
    "numbers": build_screen(20_000, lambda count: make_candidates(ROWS, count), RUN_SCREEN),
    "genotypes": build_screen(20_000, make_genotypes),
    "NCI60": build_screen(6_827, load_cell_lines, RUN_SCREEN),
}
