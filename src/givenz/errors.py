"""The errors that givenz raises on purpose."""

from typing import Self

lazy from givenz.arrays import Mask


class GivenzError(ValueError):
    """A problem with the data or the settings, which the message explains.

    Attributes
    ----------
    variable
        The name of the variable or design keyword at fault, or None.
    cause
        The message without that name, starting in lower case. In validation errors it holds no
        row's value, position or id, so a report may show it.
    """

    def __init__(self, message: str, variable: str | None = None, cause: str | None = None) -> None:
        super().__init__(message)
        self.variable = variable
        self.cause = cause or message[:1].lower() + message[1:]

    @classmethod
    def from_cause(cls, variable: str, cause: str, detail: str = "") -> Self:
        """Build the message "variable: cause detail". Only `detail` may identify a row."""
        return cls(f"{variable}: {cause} {detail}".rstrip(), variable, cause)


class InputError(GivenzError):
    """The data or the settings are malformed, or past a stated limit."""


class UntestableError(GivenzError):
    """The input is well formed, but has too little data or variation for a test."""


class ConvergenceWarning(RuntimeWarning):
    """An iterative fit stopped at its iteration limit."""


def reject_rows(is_invalid: Mask, name: str, cause: str) -> None:
    """Raise InputError if any row is invalid. Their number replaces {count} in `cause`."""
    if is_invalid.any():
        cause = cause.format(count=f"{is_invalid.sum():,}")
        raise InputError.from_cause(name, cause, f"The first is at position {is_invalid.argmax()}.")
