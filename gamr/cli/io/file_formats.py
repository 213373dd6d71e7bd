"""Reading of a file in any supported format into a ``RawTable``."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gamr._utils.text import format_count, join_names
from gamr.cli.io.archives import unpack_content
from gamr.cli.io.delimited_text import read_text_grid
from gamr.cli.io.header_detection import locate_table
from gamr.cli.io.limits import check_size
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.typed_formats import TYPED_SUFFIXES, read_typed_table
from gamr.cli.io.workbooks import WORKBOOK_SUFFIXES, format_cell, read_workbook_grid
from gamr.errors import InputError


@dataclass(frozen=True, slots=True)
class RawTable:
    """The non-empty rows of a table, indexed by the row numbers that a spreadsheet would show.

    Attributes
    ----------
    frame : DataFrame
        The input of type inference: stripped text or, if ``is_typed``, the declared types.
    source : DataFrame
        The same cells, unaltered: exact text, workbook values or Arrow arrays.
    header_row : int
        The number of the row with the column names, or 0 if ``is_typed``.
    implies_decimal_point : bool
        Whether the file format is evidence that the point in 1.234 is a decimal mark.
    """

    frame: pd.DataFrame
    source: pd.DataFrame
    header_row: int = 0
    implies_decimal_point: bool = True
    is_typed: bool = False


def read_raw_table(path: Path, options: ReadOptions) -> RawTable:
    """Read ``path`` in the format of its suffix, and warn of the rows that are skipped.

    The parsers receive bytes, so none can interpret ``path`` as a URL or a glob pattern.
    """
    check_size(path.stat().st_size)
    content, footer_count = path.read_bytes(), options.skip_footer or 0
    with _reject_corrupt_file():
        content, suffix = unpack_content(content, path.name)
    if suffix in TYPED_SUFFIXES:
        with _reject_corrupt_file():
            frame, source = read_typed_table(content, suffix, path, options)
        _warn_of_skipped_rows(path, 0, frame.index, footer_count)
        return RawTable(frame, source, is_typed=True)
    if suffix in WORKBOOK_SUFFIXES:
        with _reject_corrupt_file():
            grid, separator = read_workbook_grid(content, options.sheet), ","
        text = grid.map(format_cell, decimal_mark=options.decimal or ".").astype("str")
    else:
        grid, separator = read_text_grid(content, options)
        text = grid
    text = pd.DataFrame({number: cells.str.strip() for number, cells in text.items()}, text.index)
    header, rows = locate_table(text, options)
    _warn_of_skipped_rows(path, header.name, rows, footer_count)
    # A slice shares the cells' memory, and an index copies it.
    selector = slice(rows[0], rows[-1]) if rows[-1] - rows[0] < len(rows) else rows
    frame, source = (
        cells.loc[selector, header.index].set_axis(list(header), axis="columns")
        for cells in (text, grid)
    )
    return RawTable(frame, source, header.name, implies_decimal_point=separator == ",")


@contextmanager
def _reject_corrupt_file() -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    # The parsers raise arbitrary exception types for a corrupt file.
    except Exception as error:
        raise InputError(
            f"The file is corrupt, or not in the format of its suffix ({error}). Save it again."
        ) from error


def _warn_of_skipped_rows(path: Path, header_row: int, rows: pd.Index, footer_count: int) -> None:
    counts = {
        "above the column names": max(header_row - 1, 0),
        "with only empty cells": rows[-1] - header_row - len(rows),
        "below the data (--skip-footer)": footer_count,
    }
    parts = [f"{format_count(count, 'row')} {reason}" for reason, count in counts.items() if count]
    if parts:
        warnings.warn(
            f"{path.name}: read {format_count(len(rows), 'row')}, and skipped {join_names(parts)}.",
            stacklevel=2,
        )
