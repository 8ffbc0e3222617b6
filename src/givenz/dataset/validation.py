"""The one validator: every rule that a test's variables must meet, checked with no fit or sort.

Malformed data raise InputError; too little data or variation raises UntestableError. Each error
has a `variable` and a `cause` (see GivenzError). The rules on a single column's type and labels
are applied as it is parsed, in `inputs`, and those on a response's values by its family.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from givenz.arrays import Data
from givenz.curves.sampled import Curves
from givenz.dataset import limits
from givenz.dataset.design import has_cluster_control
from givenz.dataset.fixed_effects import drop_controls, select_absorbed
from givenz.dataset.inputs import Inputs, read_inputs
from givenz.dataset.limits import MIN_CLUSTERS, MIN_EVENTS, MIN_ROWS, MIN_SERIES_ROWS
from givenz.dataset.ordering import compute_joint_keys, iter_columns
from givenz.dataset.preprocessing import add_schedules, drop_redundant_parts, is_constant
from givenz.dataset.response import select_family
from givenz.dataset.variables import Category, Part, Variable
from givenz.errors import InputError, UntestableError, reject_rows
from givenz.families.base import Family


def validate_inputs(y: Data, x: Data, given: Data = None, **design: Data) -> None:
    """Raise the error that `prepare_sample` would raise for these complete rows, if any.

    `design` takes the DESIGN_KEYWORDS. Pass rows of zero exposure too,
    since events in them are an error. `y` or `x` may be an empty dict, for variables that are not
    available yet; the rules that depend on them are then skipped.
    """
    inputs = read_inputs(y, x, given, allow_empty=True, **design)
    if any(role.parts for role in (inputs.y, inputs.x, inputs.z, inputs.design)):
        clean_inputs(inputs)


def validate_size(row_count: int, column_count: int) -> None:
    """Check the shape of the complete rows against the minimum and the resource caps."""
    if row_count < MIN_ROWS:
        raise UntestableError(f"{row_count:,} complete rows, but a test needs {MIN_ROWS}.")
    if row_count > limits.MAX_ROWS or row_count * column_count > limits.MAX_VALUES:
        raise InputError(
            f"{row_count:,} rows of {column_count:,} columns are past the limit of"
            f" {limits.MAX_ROWS:,} rows and {limits.MAX_VALUES:,} values. Test a random sample of"
            " the rows."
        )


def clean_inputs(inputs: Inputs, as_table: bool = False) -> Inputs:
    """Validate the inputs, and return them without the rows and parts that carry no information.

    Rows of zero weight or exposure are dropped, and visit schedules join the controls. With
    `as_table`, y and x become one category each, whatever their type.
    """
    parts = [part for role in (inputs.y, inputs.x, inputs.z) for part in role.parts.values()]
    validate_size(inputs.n, sum(len(p.grid) if isinstance(p, Curves) else 1 for p in parts))
    if as_table:
        inputs = replace(inputs, y=_to_category(inputs.y, "r"), x=_to_category(inputs.x, "s"))
    inputs = replace(inputs, z=_convert_cluster_control(inputs))
    inputs = replace(inputs, design=_convert_design(inputs.design))
    family, response_name = _select_family(inputs), next(iter(inputs.y.sources.values()), "y")
    family.validate(response_name)
    sizes = [v for name, v in inputs.design.numbers.items() if name in ("weights", "exposure")]
    if not all(size.all() for size in sizes):
        inputs = inputs.take(np.flatnonzero(np.all(sizes, axis=0)))
        validate_size(inputs.n, 0)
        family = _select_family(inputs)
    _validate_variation(inputs, family, response_name)
    z, schedules = add_schedules(inputs.z, [inputs.y, inputs.x], inputs.n)
    inputs = replace(
        inputs,
        # A family that counts events needs its columns as they are.
        y=drop_redundant_parts(inputs.y) if family.event_count is None else inputs.y,
        x=drop_redundant_parts(inputs.x),
        z=drop_redundant_parts(z),
        schedules=schedules,
    )
    _validate_units(inputs)
    _validate_control_width(inputs)
    return inputs


def _to_category(variable: Variable, role: str) -> Variable:
    if len(variable.parts) > 1 or variable.curves:
        raise InputError.from_cause(role, "it must be one column of categories.")
    labels = {name: Category.from_values(values) for name, values in variable.numbers.items()}
    return replace(variable, parts=variable.parts | labels)


def _convert_cluster_control(inputs: Inputs) -> Variable:
    """Make a control that holds the clusters' numbers a category.

    It stays a number if the predictor is constant within the clusters, as with a yearly trend.
    """
    z, cluster = inputs.z, inputs.design.numbers.get("cluster")
    if cluster is None:
        return z
    names = [name for name, values in z.numbers.items() if np.array_equal(values, cluster)]
    if not names:
        return z
    keys = compute_joint_keys([cluster, *iter_columns(inputs.x.parts.values())], inputs.n)
    if keys.max() + 1 == len((category := Category.from_values(cluster)).levels):
        return z
    return replace(z, parts=z.parts | dict.fromkeys(names, category))


def _convert_design(design: Variable) -> Variable:
    """Make `cluster` a category, read within `sampling_strata`, and the rest numbers.

    Clusters of one row each are dropped.
    """
    parts: dict[str, Part] = dict(design.parts)
    for name, part in design.parts.items():
        is_label = name in ("cluster", "sampling_strata")
        if is_label and isinstance(part, np.ndarray):
            parts[name] = Category.from_values(part)
        elif name == "order" and isinstance(part, Category) and part.order:
            parts[name] = part.scores
        elif not isinstance(part, Category if is_label else np.ndarray):
            raise InputError.from_cause(name, "it must be one column of numbers.")
        elif name in ("weights", "exposure") and isinstance(part, np.ndarray):
            reject_rows(part < 0, name, "it is negative in {count} of the rows.")
            if not part.any():
                raise InputError.from_cause(name, "it is zero in every row.")
    cluster, strata = parts.get("cluster"), parts.pop("sampling_strata", None)
    if isinstance(cluster, Category) and isinstance(strata, Category):
        keys = strata.codes * len(cluster.levels) + cluster.codes
        cluster = parts["cluster"] = Category.from_values(keys)
    if isinstance(cluster, Category) and len(cluster.levels) == len(cluster):
        parts = {name: part for name, part in parts.items() if name not in ("cluster", "order")}
    return Variable(parts)


def _select_family(inputs: Inputs) -> Family:
    exposure = inputs.design.numbers.get("exposure")
    return select_family(inputs.y, inputs.survival, exposure, np.ones(inputs.n))


def _validate_variation(inputs: Inputs, family: Family, response_name: str) -> None:
    """Each response and predictor must vary, and a time or a rate needs MIN_EVENTS events."""
    if (count := family.event_count) is not None and count < MIN_EVENTS:
        cause = f"the complete rows have {count} events, but a test needs {MIN_EVENTS}."
        raise UntestableError.from_cause(response_name, cause + family.events_advice)
    for role in (inputs.y, inputs.x):
        varying = {role.sources[name] for name, part in role.parts.items() if not is_constant(part)}
        for name in role.sources.values():
            if name not in varying:
                raise UntestableError.from_cause(name, "it has the same value in every row used.")


def _validate_units(inputs: Inputs) -> None:
    """Check that the clusters or the series give enough independent units."""
    cluster, order = inputs.design.categories.get("cluster"), inputs.design.numbers.get("order")
    if cluster is not None and (count := len(cluster.levels)) < MIN_CLUSTERS:
        if order is None:
            raise UntestableError.from_cause(
                "cluster",
                f"the complete rows are in {count} clusters, but a test needs {MIN_CLUSTERS}. To"
                " compare rows within these groups, remove `cluster` and list the column under"
                " `given`. If these are a survey's labels, which repeat in each stratum, name the"
                " strata's column as `sampling_strata`.",
            )
        if count > 1 and not has_cluster_control(cluster.codes, inputs.z):
            raise InputError(
                f"Too few clusters: {count}; a test needs {MIN_CLUSTERS}. To compare within them,"
                " list the column under `given` as well as under `cluster`.",
                "cluster",
            )
    if order is None:
        return
    keys = pd.factorize(order)[0] + (0 if cluster is None else cluster.codes * inputs.n)
    if tie_count := inputs.n - len(pd.unique(keys)):
        raise InputError.from_cause(
            "order",
            f"it has ties: {tie_count:,} rows repeat another's value. For several series, name"
            " them with `cluster`; for several rows at one time, make the time the `cluster`.",
        )
    if inputs.n < MIN_SERIES_ROWS:
        raise UntestableError.from_cause(
            "order", f"{inputs.n} complete rows, but a series with `order` needs {MIN_SERIES_ROWS}."
        )


def _validate_control_width(inputs: Inputs) -> None:
    """The smoother limits the controls' width. The stratified test of a table does not."""
    y, x, z, n = inputs.y, inputs.x, inputs.z, inputs.n
    if limits.is_within_width_limit(z, n):
        return
    cluster = inputs.design.categories.get("cluster")
    absorbed = select_absorbed(z, cluster.codes if cluster else None, _select_family(inputs))
    if limits.is_within_width_limit(smoothed := drop_controls(z, absorbed), n):
        return
    # A side that is not available yet may be a category, so a table cannot be ruled out.
    binary = Variable({"": Category(np.arange(2), ("0", "1"))})
    sides = (side if side.parts else binary for side in (y, x))
    is_plain = all(k == "weights" and is_constant(v) for k, v in inputs.design.parts.items())
    if is_plain and limits.is_within_table_limits(next(sides), next(sides), z, n):
        return
    level_counts = {name: len(category.levels) for name, category in smoothed.categories.items()}
    if sum(level_counts.values()) > (limit := limits.compute_max_control_width(n)):
        name = max(level_counts, key=level_counts.__getitem__)
        raise InputError.from_cause(
            z.sources.get(name, name),
            f"its {level_counts[name]:,} labels are too many for a control at {n:,} rows. Merge"
            " rare labels.",
        )
    raise InputError(
        f"The controls have more than {limit:,} columns and category levels, the limit at {n:,}"
        " rows. Merge rare levels, or test a random sample of the rows."
    )
