"""`analyze`: the pipeline's analysis on data frames, in memory."""

from collections.abc import Mapping
from typing import Any

from givenz.analysis.changes import add_history
from givenz.analysis.config import KEY_ADVICE, Config, TestSpec, parse_config
from givenz.analysis.executor import ImmediateExecutor
from givenz.analysis.hypotheses import ConfigValidator
from givenz.analysis.planner import Planner
from givenz.arrays import Data
from givenz.errors import InputError
from givenz.io.names import format_names, format_suggestion
from givenz.io.specs import TableSpec
from givenz.io.table import Table, convert_frame
from givenz.results.model import Results
from givenz.threads import one_blas_thread
from givenz.versions import compute_digest, describe_software

DEFAULT_TABLE, DEFAULT_TEST = "data", "main"


def analyze(data: Data, **settings: Any) -> Results:
    """Answer questions about data frames, as `givenz run` does about files.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, or a dict of them by table name.
    **settings
        The config's keys: `tables`, `variables`, `tests`, `alpha` and so on. A table needs no
        `path`. The keys of a single test, such as `response`, `predictor` and `given`, and those
        of a single table, such as `cluster`, may be passed directly.

    Returns
    -------
    Results
        The verdicts and effects. See its methods `to_frame` and `write_report`.

    Raises
    ------
    InputError
        For every input that `givenz check` rejects, with the same message.

    Examples
    --------
    >>> import numpy as np, pandas as pd, givenz
    >>> age, dose, noise = np.random.default_rng(0).normal(size=(3, 200))
    >>> frame = pd.DataFrame({"age": age, "dose": age + dose, "pulse": age**2 + dose + noise})
    >>> results = givenz.analyze(frame, response="pulse", predictor="dose", given=["age"])
    >>> print(results.questions[0].verdict)
    evidence
    >>> results.to_frame("effects")["measure"].tolist()
    ['slope']
    """
    frames = _name_frames(data, settings.get("tables") or {})
    config, problems = parse_config(_nest_settings(settings, list(frames)))
    hashes = {}

    def load_table(name: str) -> Table:
        if name not in frames:
            raise InputError(f"tables.{name}: no such data. {format_suggestion(name, frames)}")
        table, hashes[name] = convert_frame(frames[name], config.tables[name])
        return table

    validated = ConfigValidator(config, load_table, problems)
    validated.raise_problems()
    with one_blas_thread:
        analysis = Planner(validated, ImmediateExecutor()).submit_analysis(hashes)
    return add_history(analysis, compute_digest(config, hashes, describe_software()), [])


def _name_frames(data: Data, tables: Mapping[str, object]) -> dict[str, Data]:
    if isinstance(data, Mapping):
        return {str(name): frame for name, frame in data.items()}
    return {next(iter(tables)) if len(tables) == 1 else DEFAULT_TABLE: data}


def _nest_settings(settings: dict[str, Any], table_names: list[str]) -> dict[str, Any]:
    """Move the keys of a single test or table to where a config has them."""
    known = Config.model_fields | TestSpec.model_fields | TableSpec.model_fields
    for key in settings.keys() - known.keys():
        raise InputError(
            f"unknown key {key!r}. {KEY_ADVICE.get(key) or format_suggestion(key, known)}"
        )
    config, test, table = (
        {key: value for key, value in settings.items() if key in spec.model_fields}
        for spec in (Config, TestSpec, TableSpec)
    )
    if test and "tests" in config:
        raise InputError(f"With `tests`, put {format_names(test)} inside each test.")
    if table and len(table_names) > 1:
        raise InputError(f"With several tables, put {format_names(table)} under `tables`.")
    tables = dict.fromkeys(table_names) | (config.get("tables") or {})
    config["tables"] = {
        name: {"path": name, **table, **(keys or {})} if isinstance(keys, Mapping | None) else keys
        for name, keys in tables.items()
    }
    return {"tests": {DEFAULT_TEST: test}} | config
