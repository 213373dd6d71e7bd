"""Table writers that keep --id values exact, and keep a spreadsheet from evaluating text."""

import re
import sys
from pathlib import Path
from typing import Any

import click
import pandas as pd
import pyarrow as pa
lazy import pyarrow.parquet as pq

from gamr._utils.files import open_atomic
from gamr._utils.text import escape_control_characters
from gamr.cli.io.identifiers import convert_to_python, format_value
from gamr.cli.io.typed_formats import PARQUET_SUFFIXES
from gamr.errors import InputError
lazy from gamr.cli.io.workbook_output import serialize_workbook

SUPPORTED_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", *PARQUET_SUFFIXES, "")
# A sign starts a formula unless it stands alone or begins a number.
_FORMULA_START = re.compile(r"[\s\x00-\x1f]*(?:[=@]|[+-](?!(?:\d*[.,]?\d+(?:[eE][+-]?\d+)?)?\Z))")


def check_output_suffix(path: Path) -> None:
    """Raise ``InputError`` if the suffix of ``path`` is not a supported output format."""
    if path.suffix.lower() not in SUPPORTED_SUFFIXES:
        raise InputError(f"Cannot write {path}. End its name in .csv, .tsv, .xlsx or .parquet.")


def print_csv(table: pd.DataFrame) -> None:
    """Print ``table`` as CSV: in UTF-8 or, at a terminal, with escapes for control characters."""
    text = _format_csv(table, ",")
    if sys.stdout.isatty():
        click.echo("\n".join(map(escape_control_characters, text.split("\n"))), nl=False)
    else:
        click.echo(text.encode(), nl=False)


def list_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the rows of ``table`` as mappings from column names to exact Python values."""
    columns = [convert_to_python(column) for _, column in table.items()]
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write ``table`` atomically as xlsx, Parquet, TSV or CSV, by the suffix of ``path``."""
    suffix = path.suffix.lower()
    with open_atomic(path) as file:
        if suffix == ".xlsx":
            file.write(serialize_workbook(table))
        elif suffix in PARQUET_SUFFIXES:
            pq.write_table(_convert_to_arrow(table), file)
        else:
            text = _format_csv(table, "\t" if suffix == ".tsv" else ",")
            # Excel detects UTF-8 only by its byte-order mark.
            file.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _format_csv(table: pd.DataFrame, separator: str) -> str:
    """Format ``table`` as CSV, prefixing formula-like text with an apostrophe."""
    escaped = table.rename(columns=_escape_spreadsheet_formula)
    for index, (_, column) in enumerate(table.items()):
        values = column
        if isinstance(column.dtype, pd.ArrowDtype):
            values = _format_column(column)
        if values.dtype.kind == "O":
            cells = list(map(_escape_spreadsheet_formula, values))
            escaped.isetitem(index, pd.Series(cells, table.index, object))
    return str(escaped.to_csv(index=False, sep=separator, lineterminator="\n"))


def _format_column(column: pd.Series) -> pd.Series:
    return pd.Series(list(map(format_value, convert_to_python(column))), column.index, "str")


def _escape_spreadsheet_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value


def _convert_to_arrow(table: pd.DataFrame) -> pa.Table:
    """Convert ``table``. Arrow columns keep their types, and columns of mixed types become text."""
    arrays = {}
    for name, column in table.items():
        if column.dtype == object and len(set(map(type, column.dropna()))) > 1:
            arrays[name] = pa.array(_format_column(column))
        # Without pandas' metadata, read_parquet rounds a nullable integer column to doubles. With
        # it, read_parquet fails on the Arrow types whose names it cannot parse.
        elif isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "iu":
            arrays[name] = pa.array(column)
    converted = pa.Table.from_pandas(table.drop(columns=list(arrays)), preserve_index=False)
    for name, array in arrays.items():
        converted = converted.append_column(name, array)
    return converted.select(list(table))
