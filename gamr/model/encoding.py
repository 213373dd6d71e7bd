"""New rows in the types that R receives."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from gamr._r import call
from gamr._utils.text import format_count
from gamr._utils.typing import BoolArray
from gamr.data.columns import Column, EncodedValues, replace_aliases
from gamr.errors import InputError
from gamr.prediction.encoding import RowEncoder
from gamr.prediction.tables import Table

# Matches a call other than a smooth or an offset, or an operator that can give a non-finite value.
PARTIAL_FUNCTION = re.compile(r"\b(?!(?:s|te|ti|t2|offset)\()\w+\(|[/^%]")


def encode_rows(
    encoder: RowEncoder, frame: pd.DataFrame, offset: Any, unseen: str = "raise"
) -> tuple[dict[str, EncodedValues], dict[str, BoolArray]]:
    """Return `RowEncoder.encode_table` for ``frame``, with ``offset`` and with R's factors."""
    offsets = encoder.encode_offset(offset, len(frame))
    arrays, placeholders = encoder.encode_table(Table.from_frame(frame), unseen)
    factors = {
        column.alias: column.convert_for_r(arrays[column.alias])
        for column in encoder.columns
        if isinstance(column, Column)
    }
    return {**offsets, **arrays, **factors}, placeholders


def check_expressions_finite(
    formulas: tuple[str, ...], data: Mapping[str, EncodedValues], columns: tuple[Column, ...]
) -> None:
    """Raise InputError if an expression in ``formulas``, such as ``log(x)``, is not finite."""
    if not any(map(PARTIAL_FUNCTION.search, formulas)):
        return
    if invalid := call("find_nonfinite_expression", formulas=formulas, data=data):
        raise InputError(
            f"{replace_aliases(invalid['text'][0], columns)} has no finite value in "
            f"{format_count(len(invalid['rows']), 'row')}. Correct or drop those rows."
        )
