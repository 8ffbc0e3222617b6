"""Curves sampled on a common grid."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from givenz.arrays import Floats, Ints
from givenz.errors import InputError


@dataclass(frozen=True, eq=False)
class Curves:
    """One curve per subject, sampled on a common grid.

    Parameters
    ----------
    values : array_like of shape (subjects, points)
        The curves' values.
    grid : array_like of shape (points,)
        Two or more strictly increasing times.
    ids : ndarray of shape (subjects,), optional
        The subjects' labels.
    schedule : ndarray of shape (subjects, k), optional
        Scores for how precisely each curve was observed. The tests add them to the controls.
    coverage : ndarray of shape (points,), optional
        From 0 to 1, how densely each time was observed. It weights the times in the tests.

    Examples
    --------
    >>> import givenz
    >>> curves = givenz.Curves([[1, 2, 4], [0, 1, 1]], grid=[0, 1, 2])
    >>> len(curves), curves.weights
    (2, array([0.25, 0.5 , 0.25]))
    """

    values: Floats
    grid: Floats
    ids: NDArray[np.generic] | None = None
    schedule: Floats | None = None
    coverage: Floats | None = None

    def __post_init__(self) -> None:
        try:
            values, grid = np.asarray(self.values, float), np.asarray(self.grid, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"Curves need numeric values and a numeric grid: {error}") from None
        if values.ndim != 2 or grid.shape != values.shape[1:] or len(grid) < 2:
            raise InputError(
                "Curves need values of shape (subjects, points) and a grid of two or more points;"
                f" got shapes {values.shape} and {grid.shape}."
            )
        if not (np.isfinite(grid).all() and (np.diff(grid) > 0).all()):
            raise InputError("The grid of Curves must be finite and strictly increasing.")
        object.__setattr__(self, "values", values)
        object.__setattr__(self, "grid", grid)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def weights(self) -> Floats:
        """Trapezoid weights times coverage, summing to 1: <f, g> = sum of weights * f * g."""
        steps = np.diff(self.grid)
        weights = np.r_[steps, 0] + np.r_[0, steps]
        if self.coverage is not None:
            weights = weights * self.coverage
        return np.asarray(weights / weights.sum())

    def take(self, rows: Ints) -> Curves:
        """Return the curves of the subjects at the indices `rows`."""
        return replace(
            self,
            values=self.values[rows],
            ids=None if self.ids is None else np.asarray(self.ids)[rows],
            schedule=None if self.schedule is None else self.schedule[rows],
        )
