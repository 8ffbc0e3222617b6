"""Selection of a study's cells, and the number of runs of each."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.util import find_spec

from givenz.errors import InputError
from givenz.study.scenarios import Scenario, decisions
from givenz.study.simulation import bian_zhang
from givenz.study.simulation.cell import PUBLISHED, SCENARIOS
from givenz.study.simulation.methods import METHODS, PACKAGES, PEER_PACKAGES
from givenz.versions import CORE_CODE, compute_code_version, compute_digest

QUICK_RUNS, QUICK_MAX_N = 20, 200
# # By suite, its methods and their runs. None stands for the scenario's default test. The published
# methods have their sources' runs.
SUITE_RUNS: dict[str, dict[str | None, int]] = {
    **{k: dict.fromkeys(methods, 1000) | {None: 100} for k, methods in bian_zhang.METHODS.items()},
    **{suite: {suite: runs} for suite, runs in decisions.RUNS.items()},
    "textbook": {None: 200, "boosted": 200},
    "designs": {None: 300, "standard": 300},
    "holdout_designs": {None: 300, "standard": 300},
    "slides": {"kernel_chi2": 500, None: 100},
    "index": {"sls": 400, "sml": 400, "ade": 200, "sir": 200},
    "assumption": {"assumption": 400},
}
PEER_RUNS, PEER_N = 100, 100
LAYERS = (*CORE_CODE, "study/scenarios", "study/simulation")


@dataclass(frozen=True)
class Cell:
    """published: the source's rejection rate, if it gives one. key names the cached result."""

    suite: str
    scenario: str
    variant: str
    null: bool
    n: int
    method: str
    runs: int
    seed: int
    published: float | None
    key: str


def plan_cells(
    *,
    suites: Collection[str] = (),
    scenarios: Collection[str] = (),
    sizes: Collection[int] = (),
    methods: Collection[str] = (),
    runs: int | None = None,
    quick: bool = False,
    seed: int = 0,
    notify: Callable[[str], object] = lambda message: None,
) -> list[Cell]:
    """Return the selected cells. An empty selection means all, and names may be patterns.

    `notify` receives a message if cells are skipped because a package is not installed.
    """
    _validate_patterns("suite", suites, {scenario.suite for scenario in SCENARIOS.values()})
    _validate_patterns("method", methods, METHODS)
    _validate_patterns("scenario", scenarios, SCENARIOS)
    if seed < 0 or (runs is not None and runs < 1):
        raise InputError("The seed must be zero or more, and the runs one or more.")
    cells = []
    missing: set[str] = set()
    for name, scenario in SCENARIOS.items():
        if not (_is_selected(name, scenarios) and _is_selected(scenario.suite, suites)):
            continue
        usual = [n for n in scenario.sizes if not quick or n <= QUICK_MAX_N] or scenario.sizes[:1]
        for n in sorted(set(sizes) & set(scenario.sizes)) if sizes else usual:
            for method, full in _get_runs(scenario, n).items():
                if not _is_selected(method, methods):
                    continue
                needs = {*scenario.needs, *PACKAGES.get(method, "").split()}
                if absent := {package for package in needs if find_spec(package) is None}:
                    missing |= absent
                    continue
                job = (n, method, runs or (min(QUICK_RUNS, full // 5) if quick else full), seed)
                layers = LAYERS if method == scenario.test else (*LAYERS, "published")
                key = compute_digest(compute_code_version(*layers), name, *job)
                identity = (scenario.suite, name, scenario.variant, scenario.null)
                cells.append(Cell(*identity, *job, PUBLISHED.get((name, n, method)), key))
    if not (cells or missing):
        raise InputError("No cell of the study fits that selection.")
    if not cells:
        raise InputError(_format_install_hint(missing))
    if missing:
        notify(_format_install_hint(missing))
    return cells


def _format_install_hint(missing: set[str]) -> str:
    extras = {"peers" if package in PEER_PACKAGES.values() else "study" for package in missing}
    return (
        f"The cells that need {', '.join(sorted(missing))} are left out."
        f" To run them, install givenz[{','.join(sorted(extras))}]."
    )


def _get_runs(scenario: Scenario, n: int) -> dict[str, int]:
    """Return the methods that run on `scenario`, each with its full number of runs."""
    match scenario.suite:
        case suite if suite in SUITE_RUNS:
            return {method or scenario.test: runs for method, runs in SUITE_RUNS[suite].items()}
        case "real" | "holdout":
            runs = 200 if scenario.null else 100
            return {scenario.test: runs, "regression": runs, "boosted": 50}
        case "screen":
            return {"holm": 100} if scenario.null else {"screen": 100, "separate": 100}
        case "recovery":
            return {scenario.test: 400 if scenario.null else 100}
    peers = PEER_PACKAGES if scenario.suite == "panel" and n == PEER_N else {}
    return {scenario.test: 1000 if n <= 100 else 300} | dict.fromkeys(peers, PEER_RUNS)


def _is_selected(name: str, patterns: Collection[str]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def _validate_patterns(kind: str, patterns: Collection[str], known: Collection[str]) -> None:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise InputError(f"No {kind} {pattern!r}. There are: {', '.join(sorted(known))}.")
