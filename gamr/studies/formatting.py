"""Text formatting that `Comparison` and `SelectionMap` share."""

from collections.abc import Mapping

import pandas as pd

from gamr._utils.text import escape_control_characters, format_table


def format_method_table(
    table: pd.DataFrame, method_heading: str, columns: Mapping[str, tuple[str, str]]
) -> list[str]:
    """Return the aligned lines of ``table``, which has one row per ``method``.

    ``columns`` maps each heading to a column name and a format specification. A missing value is
    shown as "-".
    """
    rows = [
        [
            escape_control_characters(row["method"]),
            *(
                "-" if pd.isna(row[name]) else format(row[name], format_spec)
                for name, format_spec in columns.values()
            ),
        ]
        for row in table.to_dict("records")
    ]
    return format_table([[method_heading, *columns], *rows], "<" + ">" * len(columns))
