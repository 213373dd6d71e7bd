"""Conversion of a right-censored target to the columns of a `Dataset`."""

from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.text import format_list
from gamr.data.dataset import split_target_columns, to_series
from gamr.errors import InputError


def is_structured_array(y: Any) -> bool:
    """Return whether ``y`` is a NumPy array with named fields."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def is_survival_target(y: Any) -> bool:
    """Return whether the type of ``y`` implies survival: fields, or a boolean column of two."""
    if is_structured_array(y):
        return True
    table = y.to_pandas() if hasattr(y, "to_pandas") else y
    if not isinstance(table, pd.DataFrame) or table.shape[1] != 2:
        return False
    return any(map(pd.api.types.is_bool_dtype, table.dtypes))


def to_survival_frame(y: Any) -> pd.DataFrame:
    """Return ``y`` as a frame of the time and a boolean event indicator, in that order.

    ``y`` is a structured array or a table of the event indicator and the time. The columns may be
    in the other order if only the second can be the indicator.
    """
    columns = split_target_columns(pd.DataFrame(y) if is_structured_array(y) else y)
    if len(columns) != 2:
        raise InputError(
            "A survival target must have two fields or columns, the event indicator and the time, "
            f"but y has {0 if y is None else len(columns)}. Pass data[['event', 'time']], or a "
            "structured array as in scikit-survival."
        )
    event, time = (to_series(column, len(column), "y") for column in columns)
    if _rank_as_indicator(time) > _rank_as_indicator(event):
        event, time = time, event
    return join_survival_columns(time, event)


def join_survival_columns(time: pd.Series, event: pd.Series) -> pd.DataFrame:
    """Return the frame of `to_survival_frame`, after validating the indicator ``event``."""
    if not _rank_as_indicator(event):
        name = "" if event.name is None else f" {event.name!r}"
        values = event.dropna().unique()
        raise InputError(
            f"The event indicator{name} must be True or 1 for an event and False or 0 for a "
            f"censored time, but has {format_list(values, 4)}. Recode the values that mean an "
            "event as 1, and the others as 0."
        )
    indicator = (event == 1).astype("boolean").mask(event.isna())
    names = [column.name or default for column, default in ((time, "time"), (event, "event"))]
    return pd.concat([time, indicator], axis="columns", keys=names)


def _rank_as_indicator(series: pd.Series) -> int:
    """Return 2 for booleans, 1 for other values that are all 0 or 1, and otherwise 0."""
    if pd.api.types.is_bool_dtype(series):
        return 2
    return int(set(series.dropna().unique()) <= {0, 1})
