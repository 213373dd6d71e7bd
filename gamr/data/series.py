"""The `AR1` parameter, and the order that it gives to the rows of a dataset."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_column_names
from gamr.data.columns import Column, infer_kind, is_boolean
from gamr.data.dataset import Dataset, check_no_missing
from gamr.errors import InputError

# The names in R of each row's series, and of its index in the order of series and time.
SERIES_COLUMNS = (".series", ".position")
# The column that `add_series_column` derives from mgcv's AR.start.
START_SERIES_COLUMN = "(series)"


@dataclass(frozen=True)
class AR1:
    """First-order autoregressive errors, for the ``correlation`` parameter of a model or search.

    The columns ``time`` and ``groups`` get no term, unless a formula, ``base``, ``k``, ``forms``
    or ``keep`` names them.

    Parameters
    ----------
    time : str or None
        The column of numbers or dates that orders the rows of each series, without duplicates.
        Consecutive rows are one step apart, whatever their times. None is the order of the rows.
    groups : str, optional
        The column that identifies independent series. By default all rows are one series.
    rho : float or "auto", default="auto"
        The correlation of consecutive errors, between -1 and 1. "auto" estimates it by REML.

    Examples
    --------
    >>> from gamr import GAMRegressor
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> errors = AR1(time="day", rho=0.5)
    >>> GAMRegressor("s(X1)", correlation=errors).fit(X.assign(day=range(100)), y).rho_
    0.5
    """

    time: str | None
    groups: str | None = None
    rho: float | str = "auto"

    def __post_init__(self) -> None:
        for parameter, name in (("time", self.time), ("groups", self.groups)):
            if not isinstance(name, str | None):
                raise InputError(
                    f"AR1's {parameter} must be the name of a column of X, but has type "
                    f"{type(name).__name__}. Add the values to X, and pass the column's name."
                )
        is_valid_number = isinstance(self.rho, Real) and -1 < float(self.rho) < 1
        if not (is_valid_number or (isinstance(self.rho, str) and self.rho == "auto")):
            raise InputError(
                f"rho must be 'auto' or a number strictly between -1 and 1, not {self.rho!r}."
            )


@dataclass(frozen=True, eq=False)
class SeriesIndex:
    """The location of each row in its series.

    Attributes
    ----------
    series_ids, time_ranks : ndarray
        The rank of each row's group label, and that of its time.
    positions : ndarray
        The index of each row after sorting by both. `take_rows` does not renumber them.
    rho : float or None
        The correlation of consecutive errors; None until it is estimated.
    """

    series_ids: IndexArray
    time_ranks: IndexArray
    positions: IndexArray
    rho: float | None

    def take_rows(self, rows: IndexArray) -> Self:
        """Return the index of ``rows``."""
        return type(self)(
            self.series_ids[rows], self.time_ranks[rows], self.positions[rows], self.rho
        )

    def to_r(self) -> dict[str, FloatArray]:
        """Return the `SERIES_COLUMNS`, numbered from 1."""
        columns = self.series_ids + 1.0, self.positions + 1.0
        return dict(zip(SERIES_COLUMNS, columns, strict=True))


def list_series_columns(correlation: AR1 | None) -> list[str]:
    """Return the names of the columns that the parameter ``correlation`` reads."""
    if correlation is None:
        return []
    if not isinstance(correlation, AR1):
        raise InputError(
            f"correlation must be None or a gamr.AR1, such as AR1(time='day'), not {correlation!r}."
        )
    names = (correlation.time, correlation.groups)
    return list(dict.fromkeys(name for name in names if name is not None))


def restore_series_columns(
    used_columns: pd.DataFrame, frame: pd.DataFrame, correlation: AR1 | None
) -> pd.DataFrame:
    """Return ``used_columns``, a part of ``frame``, with the columns that ``correlation`` reads."""
    names = list_series_columns(correlation)
    absent = [name for name in names if name in frame and name not in used_columns]
    return used_columns.assign(**{name: frame[name] for name in absent}) if absent else used_columns


def drop_series_columns(
    dataset: Dataset, correlation: AR1 | None, term_columns: Collection[str]
) -> Dataset:
    """Return ``dataset`` without the columns of ``correlation``, except for ``term_columns``."""
    names = [name for name in list_series_columns(correlation) if name not in term_columns]
    return replace(dataset, frame=dataset.frame.drop(columns=names)) if names else dataset


def build_series_index(dataset: Dataset, correlation: AR1 | None) -> SeriesIndex | None:
    """Validate the columns of ``dataset`` that ``correlation`` reads, and order the rows."""
    if correlation is None:
        return None
    frame, names = dataset.frame, list_series_columns(correlation)
    check_column_names(names, list(frame.columns), "correlation")
    for name in names:
        check_no_missing(frame[name], f"Column {name!r} of correlation")
    series_ids = np.zeros(len(frame), np.intp)
    if correlation.groups is not None:
        series_ids = pd.factorize(frame[correlation.groups], sort=True)[0]
    time_ranks = np.arange(len(frame))
    if correlation.time is not None:
        time_ranks = rank_times(frame[correlation.time], "AR1's time")
    order = np.lexsort([time_ranks, series_ids])
    is_same_series = np.diff(series_ids[order]) == 0
    if (duplicates := order[1:][is_same_series & (np.diff(time_ranks[order]) == 0)]).size:
        examples = format_list(frame[correlation.time].iloc[duplicates].unique(), 3)
        raise InputError(
            f"Column {correlation.time!r} has duplicate times within a series: {examples}. Set "
            "AR1's groups (--ar1-groups) to the column that identifies each series, or aggregate "
            "the rows that have one time."
        )
    if not is_same_series.any():
        raise InputError(
            f"Every series has one row, so AR1 has no consecutive errors. Correct its "
            f"groups={correlation.groups!r}, or omit correlation."
        )
    rho = None if isinstance(correlation.rho, str) else float(correlation.rho)
    return SeriesIndex(series_ids, time_ranks, np.argsort(order), rho)


def number_series(starts: pd.Series) -> IndexArray:
    """Return the number of each row's series, given mgcv's ``AR.start`` as ``starts``."""
    if not is_boolean(starts) or starts.isna().any():
        raise InputError(
            f"AR_start must be True or False in every row, but has {format_list(starts.unique())}. "
            "Pass True for the first row of each series."
        )
    return np.cumsum(starts.to_numpy(bool))


def rank_times(column: pd.Series, parameter: str) -> IndexArray:
    """Return the dense rank of each time in ``column``. Errors name ``parameter``."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return np.asarray(column.cat.codes, np.intp)
    if infer_kind(column) == "category":
        raise InputError(
            f"{parameter} needs numbers, dates or an ordered Categorical, but column "
            f"{column.name!r} has unordered labels. Convert it, for example with "
            "pandas.to_datetime."
        )
    values = np.asarray(Column.from_series(column, 0).encode(column))
    # Integers such as nanosecond timestamps can be distinct where their doubles are equal.
    keys = column.to_numpy() if column.dtype.kind in "iu" else values
    return np.asarray(np.unique(keys, return_inverse=True)[1])
