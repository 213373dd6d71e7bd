"""Lossless conversion of --id columns to the values that each output format can hold."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

# Up to this magnitude, a double represents every integer.
MAX_EXACT_INTEGER = 2**53


def infer_workbook_type(column: pd.Series) -> pd.Series:
    """Give a ``column`` of workbook cells an Arrow dtype, unless its cells have different types."""
    values = [None if cell == "" else _convert_whole_float(cell) for cell in column]
    types = {type(value) for value in values if value is not None}
    if types == {date, datetime}:  # A workbook does not distinguish a date from its midnight.
        values = [value and pd.Timestamp(value) for value in values]
    elif len(types) != 1 and types != {int, float}:
        return pd.Series(values, column.index, object)
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)), column.index)


def convert_to_python(column: pd.Series) -> list[Any]:
    """Return the values of ``column``, with None for a missing value.

    Arrow values that neither JSON nor a workbook has a type for, such as decimals, become text.
    """
    if not isinstance(column.dtype, pd.ArrowDtype):
        return list(column.astype(object).where(column.notna(), None))
    array = pa.array(column)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_float32(array.type):  # Widening 0.1 directly gives 0.10000000149011612.
        array = array.cast(pa.string()).cast(pa.float64())
    values = array.to_pylist()
    present = [value for value in values if value is not None]
    if all(isinstance(value, bytes) for value in present):
        return _decode_binary(values)
    if all(map(_is_naive_midnight, present)):
        return [value and value.date() for value in values]
    return list(map(_convert_scalar, values))


def format_value(value: Any) -> str | None:
    """Format a ``value`` of `convert_to_python` as text, without an exponent."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="-")
    return None if value is None else str(value)


def _convert_scalar(value: Any) -> Any:
    match value:
        case Decimal():
            return f"{value:f}"
        case float():
            return _convert_whole_float(value)
        case None | str() | int() | date() | time():
            return value
    return str(value)


def _convert_whole_float(value: Any) -> Any:
    """Convert a whole float to int, since workbooks, SPSS and SAS store integers as doubles."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= MAX_EXACT_INTEGER
    return int(value) if is_whole else value


def _is_naive_midnight(value: Any) -> bool:
    return isinstance(value, datetime) and value == datetime.combine(value.date(), time())


def _decode_binary(values: list[bytes | None]) -> list[str | None]:
    """Decode ``values`` as UTF-8 if all are valid, and else as hexadecimal digits."""
    try:
        return [None if value is None else value.decode() for value in values]
    except UnicodeDecodeError:
        return [None if value is None else value.hex() for value in values]
