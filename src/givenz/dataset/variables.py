"""A test's variables: numbers, categories and curves of equal length."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from givenz.arrays import Data, Floats, Ints
from givenz.curves.sampled import Curves
from givenz.errors import InputError

# An error message lists at most this many levels.
MAX_LISTED_LEVELS = 30


@dataclass(frozen=True, eq=False)
class Category:
    """Codes that index `levels`. Every level occurs.

    order: the labels from lowest to highest, if the category is ordered.
    """

    codes: Ints
    levels: tuple[str, ...]
    order: tuple[str, ...] = ()

    @classmethod
    def from_values(cls, values: Data) -> Category:
        codes, levels = pd.factorize(values)
        dtype = getattr(values, "dtype", None)
        order = dtype.categories if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else ()
        return cls(codes.astype(np.int64), *(tuple(map(format_label, v)) for v in (levels, order)))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def scores(self) -> Floats:
        """For an ordered category, each row's index in `order`."""
        indices = {label: index for index, label in enumerate(self.order)}
        return np.asarray(np.array([indices[level] for level in self.levels], float)[self.codes])

    @property
    def sorted_levels(self) -> tuple[str, ...]:
        """The levels in their declared order, or else alphabetically."""
        return tuple(sorted(self.levels, key=self.order.index if self.order else str))

    def select_reference(self, reference: str | None, role: str) -> str:
        """Validate the requested reference level. The default is the first sorted level."""
        if reference is not None and reference not in self.levels:
            raise InputError(
                f"The reference {reference!r} is not a level of the {role} in these rows. Its"
                f" levels are: {', '.join(self.sorted_levels[:MAX_LISTED_LEVELS])}."
            )
        return self.sorted_levels[0] if reference is None else reference

    def to_indicator(self, level: str) -> Floats:
        return np.asarray(self.codes == self.levels.index(level), float)

    def to_numbers(self, role: str) -> Floats:
        """Recover a two-valued number, which became a category labelled by its values."""
        try:
            return np.asarray(np.array(self.levels, float)[self.codes])
        except ValueError:
            message = f"The {role} holds labels, so it cannot be a count or logged."
            raise InputError(message) from None

    def take(self, rows: Ints) -> Category:
        codes = self.codes[rows]
        occurs = np.bincount(codes, minlength=len(self.levels)) > 0
        if occurs.all():
            return replace(self, codes=codes)
        levels = tuple(self.levels[code] for code in np.flatnonzero(occurs))
        return replace(self, codes=(np.cumsum(occurs) - 1)[codes], levels=levels)


def format_label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


Part = Floats | Category | Curves


@dataclass(frozen=True, eq=False)
class Variable:
    """One role's named parts: numeric columns, categories and curves of equal length.

    sources: for each parsed part, the name of the caller's variable, which may have several parts.
    """

    parts: dict[str, Part] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def numbers(self) -> dict[str, Floats]:
        return {name: p for name, p in self.parts.items() if isinstance(p, np.ndarray)}

    @property
    def categories(self) -> dict[str, Category]:
        return {name: p for name, p in self.parts.items() if isinstance(p, Category)}

    @property
    def curves(self) -> dict[str, Curves]:
        return {name: p for name, p in self.parts.items() if isinstance(p, Curves)}

    @property
    def only_part(self) -> Part | None:
        return next(iter(self.parts.values())) if len(self.parts) == 1 else None

    @property
    def is_category(self) -> bool:
        return isinstance(self.only_part, Category)

    @property
    def trend(self) -> Floats | None:
        """The scores of a single ordered category of three or more levels."""
        part = self.only_part
        if isinstance(part, Category) and part.order and len(part.levels) > 2:
            return part.scores
        return None

    def take(self, rows: Ints) -> Variable:
        return Variable({name: part.take(rows) for name, part in self.parts.items()}, self.sources)
