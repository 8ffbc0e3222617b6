"""Validation before any job starts: the config's keys, and the library's own rules for the data."""

from collections.abc import Collection
from dataclasses import replace

from givenz.analysis.config import TestSpec
from givenz.analysis.variables import Arrays, Variables
from givenz.dataset.validation import validate_inputs, validate_size
from givenz.errors import InputError, UntestableError
from givenz.io.join import CompleteCases, find_complete_cases, format_missing_reason


def validate_keys(test: TestSpec, response: Variables, predictors: Variables) -> None:
    """Raise InputError for a key of `test` that does not apply to these kinds of variable."""
    if test.methods and any(variable.kind == "survival" for variable in response.values()):
        raise InputError("`methods` with a response of `kind: survival` is not supported.")
    is_joint = len(response) > 1 or (len(predictors) > 1 and not test.each)
    kinds = {variable.kind for variable in (response | predictors).values()}
    if test.negligible is not None and (is_joint or kinds & {"vector", "curve"}):
        raise InputError(
            "`negligible` with vectors, curves or a joint test is not supported, since they have"
            " no signed effect."
        )
    is_single = len(predictors) == 1 or test.each
    if test.randomized and not (
        is_single and all(v.kind not in ("vector", "curve") for v in predictors.values())
    ):
        raise InputError("`randomized` needs one number or category as the predictor.")


def validate_exposure(response: Variables, exposure: Variables) -> None:
    if len(exposure) > 1:
        raise InputError("`exposure` is one column, not a pattern.")
    if exposure and any(v.presentation.logged for v in (response | exposure).values()):
        raise InputError("`exposure` needs the count and the exposure without `transform`.")


def validate_data(variables: Variables, cases: CompleteCases, *roles: Collection[str]) -> None:
    """Run the library's validator on `cases`. `roles` name the response, predictor and controls.

    Curves are left out, since they are not yet recovered. An error's `variable` is a key of
    `variables`, or None.
    """
    design = {str(variable.role): name for name, variable in variables.items() if variable.role}
    if lost := cases.dropped.get(format_missing_reason(design.get("weights", ""))):
        raise InputError.from_cause(
            design["weights"],
            f"the weight is missing in {lost:,} of the otherwise complete rows. Fill it in, or"
            " leave those rows out with `where` and `min: 0` on the weights.",
        )
    for name, variable in variables.items():
        if variable.error_message:
            raise UntestableError.from_cause(name, variable.error_message)
    validate_size(cases.n, sum(variable.width for variable in variables.values()))
    if "exposure" in design:
        # The validator must see the rows of zero exposure too, which `cases` has dropped.
        name = design["exposure"]
        cases = find_complete_cases(variables | {name: replace(variables[name], role=None)})
    arrays: Arrays = {k: v.take(cases.rows[k]) for k, v in variables.items() if v.kind != "curve"}
    y, x, z = ({name: arrays[name] for name in role if name in arrays} for role in roles)
    validate_inputs(y, x, z, **{key: arrays[name] for key, name in design.items()})
    for name, values in (y | x).items():
        reference = variables[name].presentation.reference
        if reference is not None and reference not in values.cat.categories:
            cause = "no complete row has its `reference` level. Choose another."
            raise UntestableError.from_cause(name, cause)
