"""Parsers for number and date formats. Every ``text`` is a string Series with no missing values."""

from contextlib import suppress
from decimal import Decimal

import pandas as pd
import pyarrow as pa

_SPACE = "[ \u00a0\u202f]"
_SIGN = "[+\u2212-]?"
_UNITS = "$€£¥%"

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_YEAR = r"(?:\d{4}|\d\d)"
_CLOCK = r"(?:T|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_ZONE = r"(?: ?(?:Z|UTC|[+-]\d\d:?\d*))"
_TIME = f"(?:{_CLOCK}{_ZONE}?)?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-(?:0[1-9]|1[0-2])|(?:19|20)\d\d[01]\d[0-3]\d"
_YEAR_LAST = rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?({_YEAR})"
_WITH_MONTH_NAME = rf"\d\d?\.?[- ]{_MONTH}[- ]{_YEAR}|{_MONTH}[- ](?:\d\d?,? )?\d{{4}}"


def is_number(text: pd.Series, decimal_mark: str) -> pd.Series:
    """Return a mask of the cells that are numbers under ``decimal_mark``."""
    separator = f"(?:[{'.,'.replace(decimal_mark, '')}'\u2019]|{_SPACE})"
    integer = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+)"
    mantissa = rf"(?:{integer}(?:[{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"
    unsigned = rf"{mantissa}(?:e{_SIGN}[0-9]+)?"
    signed = rf"{_SIGN}(?:{unsigned}(?:{_SPACE}?[{_UNITS}])?|inf|infinity)"
    unit_first = rf"(?:{_SIGN}[{_UNITS}]{_SPACE}?|[{_UNITS}]{_SPACE}?{_SIGN}){unsigned}"
    accounting = rf"\([{_UNITS}]?{unsigned}\)|{unsigned}-"
    return text.str.fullmatch(f"(?:{signed}|{unit_first}|{accounting})", case=False)


def parse_numbers(text: pd.Series, decimal_mark: str) -> pd.Series:
    """Return the nearest doubles, with NaN for a cell that is no number in the modal unit."""
    if decimal_mark == "." or not text.str.contains(".", regex=False).any():
        with suppress(pa.ArrowInvalid):  # Most columns need only Arrow's parser.
            return _cast_to_float(text.str.replace(",", ".") if decimal_mark == "," else text)
    numbers = text[is_number(text, decimal_mark)]
    units = numbers.str.replace(f"[^{_UNITS}]+", "", regex=True)
    unit = max(units.mode()[:1], default="")
    literals = numbers[units == unit].str.replace("\u2212", "-")
    literals = literals.str.replace(f"[^-+)0-9a-zA-Z{decimal_mark}]", "", regex=True)
    literals = literals.str.replace(",", ".").str.replace(r"^(.*)[)-]$", r"-\1", regex=True)
    if unit == "%":
        # Shifting the decimal exponent is exact; dividing by 100 would round a second time.
        literals = literals.map(lambda literal: str(Decimal(literal).scaleb(-2)))
    return _cast_to_float(literals).reindex(text.index)


def _cast_to_float(text: pd.Series) -> pd.Series:
    return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(), text.index, name=text.name)


def is_date(text: pd.Series) -> pd.Series:
    """Return a mask of the cells that match a date pattern, with or without a time."""
    pattern = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_WITH_MONTH_NAME}){_TIME}"
    return text.str.fullmatch(pattern, case=False)


def has_time_zone(text: pd.Series) -> pd.Series:
    """Return a mask of the cells that end in a time with a zone."""
    return text.str.contains(f"{_CLOCK}{_ZONE}$", case=False)


def parse_dates(text: pd.Series, date_order: str) -> pd.Series:
    """Parse ``text``, converting times with a zone to UTC. Any other cell becomes NaT."""
    distinct = text.drop_duplicates()
    # pandas infers the order of day and month per cell, so the cells are rewritten in ISO order.
    year, month, day = (rf"\{date_order.index(part) + 1}" for part in "ymd")
    iso = distinct.str.replace(rf"^{_YEAR_LAST}(\D|$)", rf"{year}-{month}-{day}\4", regex=True)
    # Two-digit years follow POSIX: 00 to 68 are 20xx, and 69 to 99 are 19xx.
    iso = iso.str.replace(r"^([0-5]\d|6[0-8])(-\d\d?-)", r"20\1\2", regex=True)
    iso = iso.str.replace(r"^(\d\d-\d\d?-)", r"19\1", regex=True)
    is_valid = is_date(distinct) & ~iso.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)")
    dates = pd.to_datetime(iso.where(is_valid), format="mixed", errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None).dt.as_unit("us").set_axis(distinct)
    return dates.reindex(text).set_axis(text.index)
