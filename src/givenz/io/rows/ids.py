"""Detection, normalization and validation of subject ids."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from givenz.io.columns.column import factorize, format_cells, match_regex
from givenz.io.columns.sheet import Sheet
from givenz.io.names import format_names, normalize_name

PERSON = "subject|subj|patient|participant|person|child|respondent|policy|customer|animal"
ID_NAME = re.compile(
    rf"id|usubjid|pid|ptid|patid|mrn|mi_id|record[ _.]?id|({PERSON})[ _.]?(id|no|nr|number)?"
)
# The index of an imputed data set in mice, SPSS, SAS and Stata, without its punctuation.
IMPUTATION_NAME = re.compile(r"imp|imputation([ _.]?(no|number))?|mi_m|mj")
# With only a few values, these name a category, as in child: yes or no.
AMBIGUOUS_ID_NAMES = {"person", "child", "policy", "customer", "animal"}
MAX_CATEGORY_VALUES = 5
# As R writes 100000 and Arrow writes 12345678901. Up to 15 digits, a float loses none.
WITH_EXPONENT = r"^\d(\.\d+)?e\+(0\d|1[0-4])$"
ROUNDED = r"^\d([.,]\d{1,5})?E\+\d\d$"


def find_id_columns(sheet: Sheet) -> list[str]:
    """Return the columns whose names suggest that they identify subjects."""
    return [
        name
        for name, cells in sheet.cells.items()
        if ID_NAME.fullmatch(normalize_name(name).strip("._"))
        and (normalize_name(name) not in AMBIGUOUS_ID_NAMES or _has_id_values(cells))
    ]


def _has_id_values(cells: pa.Array) -> bool:
    """Return whether the values are too many for a category, and are not measurements."""
    distinct = format_cells(pc.unique(cells).drop_null())
    is_decimal = match_regex(distinct, r"^\d+\.\d*[1-9]$")
    return len(distinct) > MAX_CATEGORY_VALUES and not is_decimal.any()


def find_first_duplicate(sheet: Sheet, name: str) -> str | None:
    """Describe the first duplicate value of column `name` and its rows, or return None."""
    codes, labels = factorize(sheet.cells[name])
    repeats = np.flatnonzero(pd.Index(codes).duplicated() & (codes >= 0))
    if not len(repeats):
        return None
    code = codes[repeats[0]]
    first = int(np.argmax(codes == code))
    return f"{labels[code]!r} is in rows {sheet.rows[first]} and {sheet.rows[repeats[0]]}"


def validate_single_imputation(sheet: Sheet) -> None:
    """Reject stacked imputations: numbered copies of the subjects, each of the same size."""
    for name in sheet.names:
        is_named = IMPUTATION_NAME.fullmatch(normalize_name(name).strip("._"))
        if not (is_named and (column := sheet.get_valid_column(name)) and column.type == "number"):
            continue
        # The number 0 marks the data before imputation.
        numbers, sizes = np.unique_counts(column.values[column.values > 0])
        if len(sizes) > 1 and sizes.min() == sizes.max() > 1 and (np.diff(numbers) == 1).all():
            remedy = "Export the data from before imputation, with their missing values"
            if (column.values == 0).any():
                remedy = f'Keep the data from before imputation, with `where: {{"{name}": 0}}`'
            raise sheet.build_error(
                name,
                f"the table stacks {len(sizes)} imputations of {sizes[0]:,} subjects. {remedy}; one"
                " imputation alone, or a `cluster`, would treat imputed values as measured. If it"
                " numbers no imputations, set `independent_rows: true`.",
            )


def normalize_ids(ids: pa.Array) -> pa.Array:
    """Return ids as text, with whole numbers saved as floats (83000.0) in integer form."""
    ids = format_cells(ids)
    if (long := match_regex(ids, WITH_EXPONENT)).any():
        plain = [f"{Decimal(text):f}" for text in ids.filter(long).to_pylist()]
        ids = pc.replace_with_mask(ids, pa.array(long), pa.array(plain, ids.type))
    # Beside 1.1 and 1.10, an id such as 1.0 is a label.
    if match_regex(ids, r"^\d+[.,]\d*[1-9]").any():
        return ids
    return pc.replace_substring_regex(ids, r"^(-?\d+)[.,]0+$", r"\1")


def validate_ids(sheet: Sheet, name: str) -> None:
    """Reject rounded ids, which merge subjects, and case variants, which split them."""
    cause = "a long id that a spreadsheet has rounded. Export the ids as text."
    sheet.validate_rows(name, match_regex(sheet.cells[name], ROUNDED), cause)
    if sheet.spec.match_case:
        return
    ids = pc.unique(sheet.cells[name]).drop_null()
    lowered = pd.Index(pc.utf8_lower(ids).to_pandas())
    if len(duplicates := lowered[lowered.duplicated()]):
        spellings = sorted(ids.filter(pa.array(lowered == duplicates[0])).to_pylist())
        raise sheet.build_error(
            name,
            f"the ids {format_names(spellings)} differ only in letter case. Correct them, or set"
            " `match_case: true` if they are different subjects.",
        )
