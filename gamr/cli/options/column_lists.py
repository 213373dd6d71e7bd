"""An option value that lists columns, as one row of CSV: a name with a comma is in quotes."""

import csv
import io
from collections.abc import Sequence
from typing import Any

lazy import pandas as pd

from gamr.errors import InputError
lazy from gamr._utils.name_matching import find_column

COLUMN_LIST_METAVAR = "COLUMN,COLUMN"


def split_column_list(text: str) -> list[str]:
    """Return the column names in ``text``."""
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{text!r} is not a list of columns ({error}). Separate the names with commas, and "
            "put a name that contains a comma in double quotes."
        ) from error


def find_column_tuples(frame: pd.DataFrame, texts: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Return the columns of ``frame`` that each of the option values ``texts`` lists."""
    return tuple(
        tuple(find_column(frame, name) for name in split_column_list(text)) for text in texts
    )


def format_column_lists(items: list[Any]) -> list[str]:
    """Return the option values for a study file's ``items``, each of which is text or a list.

    Names without any comma are one list, because that is how YAML reads ``[lon, lat]``.
    """
    if items and all(isinstance(item, str) and "," not in item for item in items):
        items = [items]
    return [_join_names(item) if isinstance(item, list) else item for item in items]


def _join_names(names: list[Any]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(names)
    return buffer.getvalue()
