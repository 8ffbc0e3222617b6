"""The base class and the number types of everything that is stored as JSON."""

import json
import math
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from givenz.errors import InputError

FORMAT = 2
# No summary stands for fewer rows or subjects than this, unless the config has `show_rows`.
MIN_CELL_SIZE = 5
# The number of a large screen's strongest candidates that the report lists.
LISTED_CANDIDATES = 30


def round_significant(value: float) -> float:
    """Round to ten significant digits, which hides the bits in which processors differ."""
    return float(f"{value:.10g}")


def _round_if_finite(value: float | None) -> float | None:
    return round_significant(value) if value is not None and math.isfinite(value) else None


type Real = Annotated[float, Field(allow_inf_nan=False), AfterValidator(round_significant)]
type Probability = Annotated[float, Field(ge=0, le=1), AfterValidator(round_significant)]
# JSON has no NaN or infinity, so they become None.
type Number = Annotated[float | None, AfterValidator(_round_if_finite)]
type Numbers = list[Number]


class Record(BaseModel):
    """A stored object. `model_validate` also takes any object that has the fields' names."""

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


def read_record[Model: Record](model: type[Model], file: Path) -> Model:
    """Read a JSON file of this format version or an earlier one."""
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] <= FORMAT:
            return model.model_validate(stored)
    except ValueError, KeyError, TypeError, RecursionError:
        raise InputError(f"{file} is damaged. Restore it, or move it out of the folder.") from None
    raise InputError(f"{file} was written by a later release of givenz. Upgrade givenz.")
