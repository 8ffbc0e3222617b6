"""Stata, SPSS and SAS files. Values that a file declares missing are read as null."""

import io
import re
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
lazy import pyreadstat

from givenz.arrays import Floats
from givenz.errors import InputError
from givenz.io.columns.column import Unit
from givenz.io.formats.arrow import normalize_array
from givenz.io.formats.raw import Metadata, RawTable
from givenz.io.names import clean_text
from givenz.io.specs import TableSpec

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# A SAS transport file stores no row count, so only its length shows that it is truncated.
XPT_RECORD_BYTES = 80
# In an SPSS file: the offsets of the weight's index and of the first variable record.
SAV_WEIGHT_OFFSET, SAV_HEADER_BYTES = 76, 176
SECONDS_PER_DAY = 86_400

# By display format, what a stored number counts. pyreadstat converts only some of these formats,
# and wraps durations at 24 hours.
STATA_FORMATS = {
    r"%-?t[cC][Hh][Hh][^DdNnYyCcLl]*": "clock_milliseconds",
    r"%-?t[cC].*": "milliseconds",
    r"%-?t?d.*": "days",
    r"%-?tw.*": "weeks",
    r"%-?tm.*": "months",
    r"%-?tq.*": "quarters",
    r"%-?th.*": "half_years",
}
SPSS_FORMATS = {
    r"([AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS)[\d.]*": "seconds",
    r"TIME[\d.]*": "clock_seconds",
    r"[DM]TIME[\d.]*": "elapsed_seconds",
    r"PCT[\d.]*": "percent",
}
SAS_FORMATS = {
    r"(DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(E|B|IS)8601D[TNZ])[\d.]*": "seconds",
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|W(EEK|ORD)DAT[EX]|JULIAN"
    r"|NLDATE[A-Z]*|(E|B|IS)8601DA)[\d.]*": "days",
    r"(TIME|HHMM|TOD|TIMEAMPM|(E|B|IS)8601TM)[\d.]*": "clock_seconds",
    r"(MMSS|HOUR)[\d.]*": "elapsed_seconds",
    r"PERCENTN?[\d.]*": "fraction",
}
FORMATS = {"read_dta": STATA_FORMATS, "read_sav": SPSS_FORMATS}
MONTHS_PER_PERIOD = {"months": 1, "quarters": 3, "half_years": 6}
SECONDS_PER_TICK = {"milliseconds": 1e-3, "seconds": 1, "days": SECONDS_PER_DAY}


def read_statistical(content: bytes, spec: TableSpec, suffix: str) -> RawTable:
    """Read the values, formats and labels of a file with this `suffix`."""
    if suffix == ".xpt" and len(content) % XPT_RECORD_BYTES:
        raise InputError("the file is damaged: it ends within a record.")
    reader = READERS[suffix]
    try:
        frame, info = getattr(pyreadstat, reader)(
            io.BytesIO(content), encoding=spec.encoding, disable_datetime_conversion=True
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as e:
        raise InputError(
            f"the file is damaged, not what its name says, or in need of `encoding` ({e})."
        ) from None
    formats, types = FORMATS.get(reader, SAS_FORMATS), info.readstat_variable_types
    epoch = np.datetime64("1582-10-14" if reader == "read_sav" else "1960-01-01")
    columns, units = [], dict[str, Unit]()
    for name, series in frame.items():
        display_format = info.original_variable_types[name] or ""
        scale = next((v for k, v in formats.items() if re.fullmatch(k, display_format)), None)
        if types[name] == "float":
            series = series.astype(np.float32)
        values = normalize_array(pa.array(series, from_pandas=True))
        if scale and types[name] != "string":
            values = _apply_scale(np.asarray(values.cast(pa.float64())), scale, epoch)
        if scale in ("percent", "fraction"):
            units[name] = "%"
        columns.append(values)
    weight_index = _find_weight_index(content) if reader == "read_sav" else None
    numeric_names = [name for name in frame if types[name] != "string"]
    metadata = Metadata(
        encoding=spec.encoding or info.file_encoding,
        has_schema=True,
        variable_labels={k: clean_text(v) for k, v in info.column_names_to_labels.items() if v},
        value_labels={
            name: {_format_code(k): clean_text(v) for k, v in labels.items() if clean_text(v)}
            for name, labels in info.variable_value_labels.items()
        },
        units=units,
        weight_column=None if weight_index is None else numeric_names[weight_index],
    )
    return RawTable.from_columns(list(frame), columns, np.arange(len(frame)) + 1, metadata)


def _apply_scale(numbers: Floats, scale: str, epoch: np.datetime64) -> pa.Array:
    """Convert stored `numbers` to what they count: dates, times, durations or percentages."""
    if scale in ("percent", "fraction"):
        return pa.array(
            numbers if scale == "percent" else (numbers * 100).round(10), from_pandas=True
        )
    kind, _, tick = scale.rpartition("_")
    with np.errstate(invalid="ignore"):  # NaN is cast to NaT.
        if scale in MONTHS_PER_PERIOD:
            months = (np.floor(numbers) * MONTHS_PER_PERIOD[scale]).astype("m8[M]")
            values = (epoch.astype("M8[M]") + months).astype("M8[ms]")
        elif scale == "weeks":  # Stata's year has 52 weeks, and the last is longer.
            years, weeks = np.divmod(np.floor(numbers), 52)
            first_days = (epoch.astype("M8[Y]") + years.astype("m8[Y]")).astype("M8[ms]")
            values = first_days + (7 * weeks).astype("m8[D]")
        else:
            elapsed = (numbers * SECONDS_PER_TICK[tick] * 1000).round().astype("m8[ms]")
            values = elapsed if kind else epoch + elapsed
    seconds = numbers * SECONDS_PER_TICK.get(tick, 1)
    if kind == "clock" and not ((seconds < 0) | (seconds >= SECONDS_PER_DAY)).any():
        return normalize_array(
            pa.array(pd.Series(epoch + values).dt.time, pa.time32("ms"), from_pandas=True)
        )
    return normalize_array(pa.array(values, from_pandas=True))


def _find_weight_index(content: bytes) -> int | None:
    """Return the index of an SPSS file's weight among its numeric variables, if it has one.

    pyreadstat does not report it. The header holds the number of its variable record.
    """
    byte_order = "<" if content[64] else ">"  # The layout code is 2 or 3.
    (record_count,) = struct.unpack_from(f"{byte_order}i", content, SAV_WEIGHT_OFFSET)
    offset, numeric_count, width = SAV_HEADER_BYTES, 0, None
    for _ in range(record_count):
        record_type, width, has_label, missing = struct.unpack_from(
            f"{byte_order}4i", content, offset
        )
        if record_type != 2:
            return None
        offset += 32
        if has_label:
            (length,) = struct.unpack_from(f"{byte_order}i", content, offset)
            offset += 4 + length + -length % 4
        offset += 8 * abs(missing)
        numeric_count += width == 0
    return numeric_count - 1 if width == 0 else None


def _format_code(code: float | str) -> str:
    return code.strip() if isinstance(code, str) else str(code).removesuffix(".0")
