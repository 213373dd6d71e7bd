"""Decoding and splitting of delimited text."""

import codecs
import io
import re
from itertools import groupby, islice
from statistics import median_low

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gamr.cli.io.header_detection import SAMPLE_ROW_COUNT
from gamr.cli.io.limits import check_shape
from gamr.cli.io.read_options import ReadOptions
from gamr.errors import InputError

# In order of preference. The comma is last because it is also a decimal mark.
_SEPARATORS = "\t;|,"
# Arrow needs each row to fit in one block.
_BLOCK_BYTES = 1 << 24
_QUOTE_ADVICE = 'Close or remove it, or write it as "" inside a quoted cell.'


def read_text_grid(content: bytes, options: ReadOptions) -> tuple[pd.DataFrame, str]:
    """Return the exact text of each cell by 1-based row and column number, and the separator."""
    text = _decode_text(content, options.encoding)
    if "\0" in text[:2]:
        raise InputError(
            "The file starts with a NUL character. Specify its encoding, such as --encoding "
            "utf-16-le or --encoding utf-32."
        )
    first_line = options.skip_rows or 0
    lines = io.StringIO(text[:_BLOCK_BYTES], newline="")
    sample = [
        line for line in islice(lines, first_line, first_line + SAMPLE_ROW_COUNT) if line.strip()
    ]
    separator = options.separator or _detect_separator(sample)
    separator = "\t" if separator in {"tab", r"\t"} else separator
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator takes one character or 'tab', not {separator!r}.")
    if separator == " " or (f"{separator} " in text and ' "' in text):
        # Arrow recognizes a quotation mark only as the first character of a cell, so the padding
        # of quoted cells is removed. A run of spaces that aligns columns becomes one separator.
        quoted_cell = '(?:"[^"]*")' + ("*" if separator == " " else "+")
        text = re.sub(rf"(?<![^{re.escape(separator)}\r\n]) *({quoted_cell})", r"\1", text)
    widths = _count_cells(sample, separator) or [1]
    if separator.isascii():
        grid = _split_cells(text, separator, max(widths))
    else:  # Arrow's delimiter is one byte.
        grid = _split_cells(text.replace(separator, "\x1f"), "\x1f", max(widths))
        grid = grid.apply(lambda cells: cells.str.replace("\x1f", separator))
    if '"' in text:
        _check_quoted_cells(grid, separator, median_low(widths))
    return grid, separator


def _decode_text(content: bytes, encoding: str | None) -> str:
    has_utf16_mark = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = encoding or ("utf-16" if has_utf16_mark else "utf-8")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"The file is not {encoding} text ({error}). Specify its encoding, such as --encoding "
            "cp1252 (Western European Windows) or --encoding cp1250 (Central European)."
        ) from error


def _count_cells(lines: list[str], separator: str) -> list[int]:
    return [re.sub(r'"[^"]*"', "", line).count(separator) + 1 for line in lines]


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits the longest run of ``lines``, or a comma if none does.

    A character that occurs in every data row loses to the one that also splits the header.
    """

    def count_longest_run(separator: str) -> int:
        runs = groupby(count > 1 for count in _count_cells(lines, separator))
        return max((sum(run) for _, run in runs), default=0)

    return max(filter(count_longest_run, _SEPARATORS), key=count_longest_run, default=",")


def _split_cells(text: str, separator: str, width: int) -> pd.DataFrame:
    check_shape(max(text.count("\n"), text.count("\r")), width)
    long_row_widths = []

    def record_long_row(row: pa.csv.InvalidRow) -> str:
        long_row_widths.append(row.actual_columns)
        return "skip"

    try:
        table = pa.csv.read_csv(
            # The appended newlines are an empty last row, unless a quotation mark is still open.
            pa.BufferReader(text.encode(errors="replace") + b"\n\n"),
            pa.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=_BLOCK_BYTES),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=record_long_row,
            ),
            pa.csv.ConvertOptions(default_column_type=pa.large_string()),
        )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"A row is longer than {_BLOCK_BYTES >> 20} MB, or opens a quotation mark that is "
            f"never closed. {_QUOTE_ADVICE}"
        ) from error
    if long_row_widths:
        return _split_cells(text, separator, max(long_row_widths))
    grid = table.to_pandas().fillna("").set_axis(range(1, width + 1), axis="columns")
    return grid.set_axis(grid.index + 1)


def _check_quoted_cells(grid: pd.DataFrame, separator: str, width: int) -> None:
    """Reject an unclosed quotation mark, and a multiline cell that contains a row's separators."""
    if any(grid.iloc[-1]):
        raise InputError(
            f"Row {len(grid)} opens a quotation mark that is never closed. {_QUOTE_ADVICE}"
        )
    # Whitespace follows the punctuation of prose, so it is evidence only if cells are padded too.
    is_padded = grid.iloc[:SAMPLE_ROW_COUNT, -1].str.startswith(" ").any()
    pattern = re.compile(re.escape(separator) + ("" if is_padded else r"(?! )"))
    for column_number in grid:
        cells = grid[column_number]
        for row_number, cell in cells[cells.str.contains("[\r\n]")].items():
            if len(pattern.findall(cell)) >= width - 1:
                raise InputError(
                    f"Row {row_number} opens a quotation mark, at {cell[:20]!r}, that encloses "
                    f"{len(cell.splitlines()):,} lines shaped like data rows. {_QUOTE_ADVICE}"
                )
