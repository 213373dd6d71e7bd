"""An xlsx writer that stores each value exactly, and never as a formula."""

import re
from datetime import date, datetime, time
from io import BytesIO
from math import isfinite
from typing import Any

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from gamr.cli.io.identifiers import convert_to_python, format_value
from gamr.errors import InputError

# Excel's limits. The first excludes the header row.
MAX_SHEET_ROWS = 1_048_575
MAX_CELL_LENGTH = 32_767
# Excel keeps 15 significant digits, and its General format shows 11 without an exponent.
MAX_CELL_INTEGER = 10**15 - 1
MAX_GENERAL_INTEGER = 10**11 - 1
# Excel has no dates before 1900, and counts a nonexistent 29 February in that year.
MIN_CELL_YEAR = 1901
# What ECMA-376 writes as _xHHHH_: the characters that XML forbids or normalizes, and the first
# underscore of text that already has this form.
_ESCAPED_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def serialize_workbook(table: pd.DataFrame) -> bytes:
    """Return ``table`` as an xlsx file. A column with a value that Excel would alter is text."""
    if len(table) > MAX_SHEET_ROWS:
        raise InputError(
            f"The output has {len(table):,} rows, and the limit of a sheet is "
            f"{MAX_SHEET_ROWS:,}. Write CSV or Parquet."
        )
    columns = [_convert_column(str(name), column) for name, column in table.items()]
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in zip(*columns, strict=True):
        sheet.append([_create_cell(sheet, value) for value in row])
    workbook.save(buffer := BytesIO())
    return buffer.getvalue()


def _convert_column(name: str, column: pd.Series) -> list[Any]:
    """Return ``name`` and the values of ``column``, with text in its escaped form."""
    values = convert_to_python(column)
    if column.dtype == object or column.dtype == float:  # Each cell keeps its own type.
        values = [value if _is_representable(value) else format_value(value) for value in values]
    elif not all(map(_is_representable, values)):
        values = list(map(format_value, values))
    return [_escape_text(v, name) if isinstance(v, str) else v for v in (name, *values)]


def _is_representable(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) <= MAX_CELL_INTEGER
    if isinstance(value, float):
        return isfinite(value)
    if isinstance(value, datetime | time) and (
        value.tzinfo or value.microsecond or getattr(value, "nanosecond", 0)
    ):
        return False
    return not isinstance(value, date) or value.year >= MIN_CELL_YEAR


def _escape_text(text: str, column_name: str) -> str:
    escaped = _ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(escaped) > MAX_CELL_LENGTH:  # openpyxl would truncate it.
        raise InputError(
            f"Column {column_name!r} has a text of {len(escaped):,} characters, and the limit of "
            f"a cell is {MAX_CELL_LENGTH:,}. Write CSV or Parquet."
        )
    return escaped


def _create_cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, str):
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"
    elif isinstance(value, float):  # openpyxl writes 16 digits, and a double can need 17.
        cell = WriteOnlyCell(sheet, repr(value))
        cell.data_type = "n"
    elif isinstance(value, int) and abs(value) > MAX_GENERAL_INTEGER:
        cell = WriteOnlyCell(sheet, value)
        cell.number_format = "0"
    else:
        return value
    return cell
