"""The reasons for excluding a column from the candidates."""

import numpy as np
import pandas as pd

from gamr.data.columns import Column
from gamr.data.exclusions import ExclusionReason, describe_exclusions, find_excluded_columns


def test_find_excluded_columns_reports_each_reason():
    row_count = 1200
    rows, x = np.arange(row_count), np.random.default_rng(0).normal(size=row_count)
    frame = pd.DataFrame(
        {
            "copy": x,
            "x": x,
            "constant": 1.0,
            "identifier": rows.astype(str),
            "levels": (rows // 2).astype(str),
            "row": rows + 1,
            "leak": rows % 2 + 0.5,
        }
    )
    columns = [Column.from_series(frame[name], index) for index, name in enumerate(frame)]
    values = {column.alias: column.encode(frame[column.name]) for column in columns}

    exclusions = find_excluded_columns(columns, values, rows % 2.0, ["x"], row_count)

    assert [(name, exclusion.reason) for name, exclusion in exclusions.items()] == [
        ("copy", ExclusionReason.DUPLICATE),
        ("constant", ExclusionReason.CONSTANT),
        ("identifier", ExclusionReason.IDENTIFIER),
        ("levels", ExclusionReason.TOO_MANY_LEVELS),
        ("row", ExclusionReason.ROW_NUMBER),
        ("leak", ExclusionReason.SEPARATION),
    ]
    assert describe_exclusions(exclusions)["copy"] == "it is a copy of 'x'"
