"""What a job asks a scheduler for.

The rates are resource caps: several times what docs/performance.md measures, since a cluster's
core may be slow, and a job that overruns is killed.
"""

from dataclasses import dataclass

# An interpreter with the libraries, loaded from a shared file system.
BASE_MB, BASE_MINUTES = 1000, 2
# A test holds about this many columns of features, beside the data's own.
FEATURE_COLUMNS = 20
VALUES_PER_MB, VALUES_PER_MINUTE = 20_000, 2_000_000
VISITS_PER_MB, VISITS_PER_MINUTE = 1_000, 200_000
RESAMPLES_PER_MINUTE, FAR_TAIL_DRAWS = 500_000, 5_000
# The published methods visit all pairs of rows, or stop at once when there are too many.
PAIRS_PER_MINUTE, MAX_PAIRS = 2_000_000, 10_000**2


@dataclass(frozen=True)
class Resources:
    mem_mb: int = BASE_MB
    minutes: int = BASE_MINUTES


@dataclass(frozen=True)
class JobInfo:
    """label: what the job is for, in messages. subject: its test or variable, in the DAG."""

    label: str
    subject: str | None = None
    resources: Resources = Resources()


def estimate_recovery(visits: int) -> Resources:
    return Resources(BASE_MB + visits // VISITS_PER_MB, BASE_MINUTES + visits // VISITS_PER_MINUTE)


def estimate_tests(rows: int, columns: int, test_count: int = 1, resamples: int = 0) -> Resources:
    """Estimate for `test_count` tests of at most this size, run one after the other."""
    values = rows * (FEATURE_COLUMNS + columns)
    minutes = test_count * (values / VALUES_PER_MINUTE + resamples / RESAMPLES_PER_MINUTE)
    return Resources(BASE_MB + values // VALUES_PER_MB, BASE_MINUTES + int(minutes))


def estimate_published(rows: int, columns: int) -> Resources:
    base = estimate_tests(rows, columns)
    return Resources(base.mem_mb, base.minutes + min(rows**2, MAX_PAIRS) // PAIRS_PER_MINUTE)
