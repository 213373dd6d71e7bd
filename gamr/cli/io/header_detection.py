"""Detection of the header and the data rows in a grid of text cells."""

from collections import Counter
from collections.abc import Sequence
from statistics import median_low

import pandas as pd

from gamr.cli.io.read_options import ReadOptions
from gamr.errors import InputError

# The leading rows that format detection examines. A title may take up to half of them.
SAMPLE_ROW_COUNT = 60
_LAYOUT_ADVICE = (
    "If the header is in another row, give the number of rows above it with --skip-rows; if the "
    "delimiter was detected incorrectly, use --separator."
)


def locate_table(grid: pd.DataFrame, options: ReadOptions) -> tuple[pd.Series, pd.Index]:
    """Return the named cells of the header in ``grid``, and the numbers of the data rows."""
    is_filled = (grid != "").loc[(options.skip_rows or 0) + 1 :]
    is_filled = is_filled[is_filled.any(axis="columns")].iloc[: -(options.skip_footer or 0) or None]
    is_filled = is_filled.loc[:, is_filled.any()]
    if options.skip_rows is None and not is_filled.empty:
        is_filled = is_filled.iloc[_find_header_index(is_filled) :]
    if len(is_filled) < 2:
        raise InputError("The file has no rows of data under a row of column names.")
    header, rows = grid.loc[is_filled.index[0], is_filled.columns], is_filled.index[1:]
    names = header[header != ""]
    values = names[names.str.fullmatch(r"[+-]?[\d.,/:-]*\d([eE][+-]?\d+)?")]
    if options.skip_rows is None and 2 * len(values) >= len(names):
        raise InputError(
            f"Row {header.name} should contain the column names, but has values such as "
            f"{values.iloc[0]!r}. Add a header row. {_LAYOUT_ADVICE}"
        )
    for column_number in header.index[(header == "") & is_filled.iloc[1:].any()]:
        _check_unnamed_column(grid.loc[rows, column_number], header)
    check_unique_names(list(names))
    return names, rows


def check_unique_names(names: Sequence[str]) -> None:
    """Raise ``InputError`` if ``names`` contains duplicates."""
    if duplicates := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is named {', '.join(duplicates)}. Rename them.")


def _find_header_index(is_filled: pd.DataFrame) -> int:
    """Find the first row with more than half as many non-empty cells as the median data row."""
    # The first column is ignored: a title fills it, and a header above row labels does not.
    cell_counts = is_filled.iloc[:SAMPLE_ROW_COUNT, 1:].sum(axis="columns").tolist()
    median_count = median_low(cell_counts[len(cell_counts) // 2 :])
    return next((index for index, count in enumerate(cell_counts) if count > median_count / 2), 0)


def _check_unnamed_column(column: pd.Series, header: pd.Series) -> None:
    """Reject an unnamed ``column``, except the row labels that R and pandas write first."""
    cells = column[column != ""]
    is_unique_first = column.name == header.index[0] and cells.nunique() == len(column)
    if not is_unique_first or cells.str.fullmatch(r"-?\d*[.,]\d+").any():
        raise InputError(
            f"Row {cells.index[0]} has {cells.iloc[0]!r} in column {column.name}, which has no "
            f"name in row {header.name}. Name the column, or quote cells that contain the "
            f"separator. {_LAYOUT_ADVICE}"
        )
