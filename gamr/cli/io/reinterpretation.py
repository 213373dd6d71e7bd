"""Detection of columns that the first release read differently, for checkpoint compatibility.

A checkpoint identifies its data by the hash of the file, and not of the converted table.
"""

import pandas as pd

from gamr.cli.io.column_types import MISSING_MARKERS
from gamr.cli.io.file_formats import RawTable


def is_reinterpreted(raw_table: RawTable, column: pd.Series) -> bool:
    """Return whether ``column`` has codes, compact dates, merged labels or a literal NA."""
    values = column.dropna()
    if values.empty or not isinstance(values.iloc[0], str | pd.Timestamp):
        return False
    cells = raw_table.frame[column.name][values.index].drop_duplicates()
    is_numeric = cells.dtype.kind in "iuf" or (not raw_table.is_typed and cells.str.isdigit().all())
    if is_numeric or values.dtype.kind == "M":
        return bool(is_numeric)
    has_markers = raw_table.is_typed and values.dtype == "str" and cells.isin(MISSING_MARKERS).any()
    return bool(has_markers or cells.astype("str").str.strip().nunique() != values.nunique())
