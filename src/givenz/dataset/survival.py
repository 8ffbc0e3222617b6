"""A right-censored time, as a response."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from givenz.arrays import Floats, Ints, Mask
from givenz.errors import InputError, reject_rows


@dataclass(frozen=True, eq=False, init=False)
class Survival:
    """Follow-up times, and whether each ended in the event.

    Parameters
    ----------
    time
        From the start of follow-up to the event or to censoring; zero or more.
    event
        True or 1 for an event, False or 0 for a censored time.

    Examples
    --------
    >>> import givenz
    >>> survival = givenz.Survival([5.0, 8.5, 12.0], [True, False, True])
    >>> len(survival), int(survival.event.sum())
    (3, 2)
    """

    time: Floats
    event: Mask

    def __init__(self, time: ArrayLike, event: ArrayLike) -> None:
        try:
            times, status = np.asarray(time, float), np.asarray(event, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Survival needs numeric times and 0/1 events: {error}") from None
        if times.ndim != 1 or times.shape != status.shape:
            raise InputError(
                "Survival needs one time and one event per row; got shapes"
                f" {times.shape} and {status.shape}."
            )
        cause = "the survival time is negative, missing or infinite in {count} of the rows."
        reject_rows(~(np.isfinite(times) & (times >= 0)), "time", cause)
        if (is_invalid := ~np.isin(status, (0, 1))).any():
            raise InputError(
                f"The event must be true or 1, or false or 0 for a censored time; got"
                f" {status[is_invalid.argmax()]:g} at position {is_invalid.argmax()}. Pass a"
                " comparison, such as status == 2."
            )
        object.__setattr__(self, "time", times)
        object.__setattr__(self, "event", status == 1)

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Ints) -> Survival:
        """Return the rows at these indices."""
        return Survival(self.time[rows], self.event[rows])
