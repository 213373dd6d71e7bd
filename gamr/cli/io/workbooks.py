"""Reading of the sheet that holds a workbook's table."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from functools import cache

import pandas as pd
lazy from python_calamine import CalamineWorkbook, SheetVisibleEnum

from gamr._utils.name_matching import find_name
from gamr.cli.io.limits import check_shape, check_size
from gamr.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# calamine allocates 32 bytes for every cell of a sheet's bounding box, and aborts the process if
# that fails. A box of this area takes 320 MB; a larger one must have one non-empty cell in 20.
_MAX_SPARSE_AREA = 10_000_000
_MAX_AREA_PER_CELL = 20
# The column and row of a cell that has content, and is thus not a self-closing element.
_XLSX_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]{1,7})(\d{1,9})[^>]*(?<!/)>""")
# An XLSB record starts with its type and its size, which have 7 bits in each byte, low bits first.
_XLSB_HEADER = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_ODS_ELEMENT = re.compile(rb"<table:(?:covered-)?table(-row|-cell)?(?=[\s/>])([^>]*)>")


def read_workbook_grid(content: bytes, sheet_name: str | None) -> pd.DataFrame:
    """Return the cell values of the non-empty rows, by 1-based row and column number."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_extent(zipfile.ZipFile(io.BytesIO(content)))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [
        item.name for item in workbook.sheets_metadata if item.visible == SheetVisibleEnum.Visible
    ]
    if sheet_name is not None:
        names = [find_name(workbook.sheet_names, sheet_name, kind="sheet")]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # If there is a wider sheet, a single-column sheet is assumed to contain notes.
    sheets = [sheet for sheet in sheets if sheet.width > 1] or [
        sheet for sheet in sheets if sheet.height
    ]
    if len(sheets) > 1:
        names = [sheet.name for sheet in sheets]
        raise InputError(f"The workbook has the sheets {names}. Choose one with --sheet.")
    all_rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    rows = {number: row for number, row in enumerate(all_rows, 1) if row.count("") < len(row)}
    grid = pd.DataFrame(rows.values(), pd.Index(rows, dtype=int), dtype=object)
    return grid.set_axis(grid.columns + 1, axis="columns")


def format_cell(value: object, decimal_mark: str) -> str:
    """Format a workbook value losslessly, so that type inference is the same as for CSV."""
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal_mark)
    return str(value)


def _check_extent(archive: zipfile.ZipFile) -> None:
    """Reject a workbook that unpacks beyond the size limit, or has a cell far outside its table."""
    check_size(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if member.filename == "content.xml":
            iter_cells = _iter_ods_cells
        elif "worksheets/" in member.filename and not member.filename.endswith(".bin"):
            iter_cells = _iter_xlsx_cells
        elif re.search(r"worksheets/(?!binaryIndex)[^/]*\.bin$", member.filename):
            iter_cells = _iter_xlsb_cells
        else:
            continue
        cell_count = row_count = column_count = 0
        for row, column in iter_cells(archive.open(member).read(member.file_size)):
            cell_count += 1
            row_count, column_count = max(row_count, row), max(column_count, column)
        if row_count * column_count > max(_MAX_SPARSE_AREA, _MAX_AREA_PER_CELL * cell_count):
            raise InputError(
                f"A sheet extends to row {row_count:,} and column {column_count:,}, but has only "
                f"{cell_count:,} non-empty cells. Delete the cells outside the table."
            )
        check_shape(row_count, column_count)


def _iter_xlsx_cells(content: bytes) -> Iterator[tuple[int, int]]:
    for match in _XLSX_CELL.finditer(content):
        yield int(match[2]), _parse_column_letters(match[1])


@cache
def _parse_column_letters(letters: bytes) -> int:
    return sum((code - ord("@")) * 26**power for power, code in enumerate(reversed(letters)))


def _iter_xlsb_cells(content: bytes) -> Iterator[tuple[int, int]]:
    """Yield the row and column of each non-empty cell, which are its records' first fields."""
    row = offset = 0
    while header := _XLSB_HEADER.match(content, offset):
        record_type, start = header[1][0], header.end()
        position = int.from_bytes(content[start : start + 4], "little") + 1
        if record_type == 0:  # BrtRowHdr
            row = position
        elif 2 <= record_type <= 11:  # BrtCellRk to BrtFmlaError
            yield row, position
        offset = start + sum((byte & 0x7F) << 7 * index for index, byte in enumerate(header[2]))


def _iter_ods_cells(content: bytes) -> Iterator[tuple[int, int]]:
    """Yield the row and column of each non-empty cell. ODS stores repeat counts, not positions."""
    row = column = 0
    for match in _ODS_ELEMENT.finditer(content):
        kind, attributes = match.groups()
        repeat = re.search(rb'-repeated="(\d{1,9})"', attributes)
        count = int(repeat[1]) if repeat else 1
        if kind == b"-cell":
            column += count
            if b"value-type" in attributes:
                yield row, column
        else:
            row, column = row + count if kind == b"-row" else 0, 0
