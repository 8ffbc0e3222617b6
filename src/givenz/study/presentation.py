"""The titles of suites and methods, and the rule for marking an excessive rejection rate."""

import pandas as pd

ALPHA = 0.05
METHOD_NAMES = {
    "pmdad": "Default",
    "contingency": "Default",
    "regression": "Regression",
    "boosted": "Boosted trees",
    "standard": "Standard regression",
    "pmdad_published": "pMDAD",
    "pmdad_fourier": "pMDAD",
    "pmdd_published": "pMDD",
    "kernel_chi2": "Kernel chi-square",
    "assumption": "Assumption test",
    "dcor": "dcor",
    "coverage": "Interval leaves out no effect",
    "odds_ratio": "Interval leaves out 1",
    "share": "Interval leaves out 0",
    "holm": "Any candidate flagged",
    "planted": "All three found",
    "screen": "In a screen",
    "separate": "Separate call",
}
SUITE_NAMES = {
    "real": "Real tables",
    "holdout": "Real tables that had no say in the method",
    "textbook": "Plain effects in textbook tables",
    "designs": "Study designs",
    "holdout_designs": "Study designs that had no say in the method",
    "screen": "Large screens",
    "panel": "Level and power panel",
    "table1": "Bian & Zhang, Table 1: vectors",
    "table2": "Bian & Zhang, Table 2: cosine series",
    "table3": "Bian & Zhang, Table 3: Gaussian processes",
    "slides": "Geenens' simulation",
    "index": "Index estimators, and the test on the index",
    "assumption": "Test of the single-index assumption",
    "recovery": "Tests on recovered curves",
    "coverage": "Intervals of effects planted on real tables",
    "odds_ratio": "Intervals of the odds ratio",
    "share": "Intervals of the variance share",
    "holm": "Holm among 100 null candidates",
    "planted": "Planted effects among 500",
}


def get_method_title(method: str) -> str:
    return METHOD_NAMES.get(method, method.upper())


def get_suite_title(suite: str) -> str:
    return SUITE_NAMES.get(suite, f"Scenarios: {suite}")


def is_high(results: pd.DataFrame) -> pd.Series[bool]:
    """Mark the nulls whose rate lies more than two standard errors above the level."""
    margin = 2 * (ALPHA * (1 - ALPHA) / results["runs"]) ** 0.5
    return results["null"] & (results["rejected_5"] > ALPHA + margin)
