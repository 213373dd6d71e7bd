"""Detection of numeric columns that were read as text, and would be fitted as factors."""

import pandas as pd

from gamr._utils.text import format_list
from gamr.data.columns import infer_kind
from gamr.errors import InputError

# Up to this many distinct numbers can be the labels of a scale, such as "1", "2" and "3+".
MAX_NUMERIC_LABELS = 10


def check_numeric_text(series: pd.Series) -> None:
    """Raise InputError if ``series`` is text whose distinct values are mostly quantities.

    A Categorical is exempt. So are codes: integers without any other text, or with a leading zero.
    """
    if not pd.api.types.is_string_dtype(series.dtype) or infer_kind(series) != "category":
        return
    labels = series.dropna().drop_duplicates().astype("str")
    numbers = pd.to_numeric(labels, errors="coerce")
    if numbers.count() <= max(MAX_NUMERIC_LABELS, len(labels) / 2):
        return
    if labels.str.isdigit().all() or labels.str.match(r"0\d").any():
        return
    other_labels = labels[numbers.isna()].tolist()
    suffix = f", and also {format_list(other_labels, 4)}" if other_labels else ""
    raise InputError(
        f"Column {series.name!r} is text, but has {numbers.count():,} distinct numbers{suffix}. "
        "Convert it to numbers, as with pd.to_numeric(errors='coerce'). If the values are "
        "category codes, use astype('category') or --categorical."
    )
