"""The order, the sample and the neighbors of the training rows that a check reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array
lazy from scipy.spatial import KDTree

from gamr._r import Factor
from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import to_floats, to_frame
from gamr.data.dataset import check_no_missing, to_numbers, to_series
from gamr.data.series import SERIES_COLUMNS, rank_times
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.training import TrainingRows, decode_values
from gamr.prediction.tables import is_frame

# A sample along a time has runs of this many rows, so that it keeps most pairs at short lags.
RUN_LENGTH = 100
# About the number of adjacent cells of a planar grid or tessellation.
NEIGHBOR_COUNT = 5
# As a fraction of the coordinates' range, far below any real distance and above rounding error.
COORDINATE_JITTER = 1e-9


@dataclass(frozen=True, slots=True, eq=False)
class TimeAxis:
    """The name of a time, and each training row's series and rank in time."""

    name: str
    series_ids: IndexArray
    ranks: IndexArray


@dataclass(frozen=True, slots=True, eq=False)
class RowLayout:
    """The rows of a check, in an order that does not depend on that of the training data.

    Attributes
    ----------
    rows : ndarray
        Indices of training rows. With a time, they are sorted by series and time.
    run_ids : ndarray or None
        Equal for rows that are in one uninterrupted run of a series; None without a time.
    follows_model_series : bool
        Whether the time is that of the model's AR(1) errors.
    """

    rows: IndexArray
    run_ids: IndexArray | None
    follows_model_series: bool


def resolve_time_axis(
    model: FittedModel, training: TrainingRows, time: Any, groups: Any
) -> TimeAxis | None:
    """Return the axis of the parameters ``time`` and ``groups``, or by default the model's own."""
    if time is None:
        if groups is not None:
            raise InputError("groups separates the series along a time. Pass time= as well.")
        return _find_time_axis(model, training)
    times = _read_values(model, training, time, "time")
    series_ids = np.zeros(len(training), np.intp)
    if groups is not None:
        series_ids = pd.factorize(_read_values(model, training, groups, "groups"), sort=True)[0]
    ranks = rank_times(times, "time")
    if not (pd.Series(ranks).groupby(series_ids).nunique() > 1).any():
        raise InputError(
            "time has one value in each series, so no row follows another. Correct time or groups."
        )
    return TimeAxis("time" if times.name is None else str(times.name), series_ids, ranks)


def resolve_coordinates(
    model: FittedModel, training: TrainingRows, coordinates: Any
) -> pd.DataFrame | None:
    """Return the parameter ``coordinates`` as numeric columns, with a row for each training row."""
    if coordinates is None:
        return None
    sources: Any = [coordinates] if isinstance(coordinates, str) else coordinates
    if not (isinstance(sources, list | tuple) and all(isinstance(s, str) for s in sources)):
        if not (is_frame(coordinates) or np.ndim(coordinates) == 2):
            raise InputError(
                "coordinates must be a list of column names, or a table with one column for each "
                "coordinate, as in coordinates=X[['lon', 'lat']]."
            )
        has_labels = isinstance(coordinates, pd.DataFrame)
        sources = [c if has_labels else c.to_numpy() for _, c in to_frame(coordinates).items()]
    columns = [_read_values(model, training, source, "coordinates") for source in sources]
    table = pd.DataFrame(
        {
            f"x{index}" if column.name is None else str(column.name): to_numbers(
                column, "coordinates"
            )
            for index, column in enumerate(columns)
        }
    )
    if not (table.nunique() > 1).any():
        raise InputError("coordinates has fewer than two distinct locations. Correct its columns.")
    return table


def arrange_rows(
    training: TrainingRows,
    axis: TimeAxis | None,
    coordinates: pd.DataFrame | None,
    max_rows: int,
    generator: np.random.Generator,
) -> RowLayout:
    """Sort the rows by content, shuffle them, and sample at most ``max_rows``."""
    keys = [
        pd.Index(values.levels).argsort().argsort()[values.codes]
        if isinstance(values, Factor)
        else values
        for values in training.data.values()
    ]
    keys += [] if axis is None else [axis.series_ids, axis.ranks]
    keys += [] if coordinates is None else [coordinates.to_numpy()]
    # The shuffle keeps the target from deciding the order of rows that have one time.
    rows = generator.permutation(np.lexsort(np.column_stack(keys).T))
    if axis is None:
        return RowLayout(rows[:max_rows], None, False)
    rows = rows[np.lexsort([axis.ranks[rows], axis.series_ids[rows]])]
    positions = training.data.get(SERIES_COLUMNS[1])
    follows_series = positions is not None and (np.diff(to_floats(positions)[rows]) == 1).all()
    runs = np.arange(len(rows)) // RUN_LENGTH
    priorities = generator.permutation(runs[-1] + 1)[runs]
    sampled = np.sort(np.argsort(priorities, kind="stable")[:max_rows])
    is_start = (np.diff(sampled) > 1) | (np.diff(axis.series_ids[rows[sampled]]) != 0)
    return RowLayout(rows[sampled], np.cumsum(np.r_[False, is_start]), bool(follows_series))


def build_neighbor_weights(points: FloatArray, generator: np.random.Generator) -> csr_array:
    """Return the sparse matrix that averages over the nearest neighbors of each of ``points``."""
    row_count, neighbor_count = len(points), min(NEIGHBOR_COUNT, len(points) - 1)
    # Jitter breaks ties at random. A k-d tree also takes quadratic time on duplicate points.
    jitter = generator.normal(size=points.shape) * COORDINATE_JITTER
    points = (points - points.min(axis=0)) / (np.ptp(points, axis=0).max() or 1) + jitter
    neighbors = KDTree(points).query(points, neighbor_count + 1)[1][:, 1:].ravel()
    weights = np.full(neighbors.size, 1 / neighbor_count, np.float32)
    starts = np.arange(row_count + 1) * neighbor_count
    return csr_array((weights, neighbors, starts), (row_count, row_count))


def _find_time_axis(model: FittedModel, training: TrainingRows) -> TimeAxis | None:
    """Return the AR(1) series, or else the first column of dates or of mostly consecutive times."""
    if model.spec.options.rho is not None:
        series_ids, ranks = (to_floats(training.data[n]).astype(np.intp) for n in SERIES_COLUMNS)
        return TimeAxis("the AR(1) series", series_ids, ranks)
    for column in sorted(model.columns, key=lambda column: column.kind != "time"):
        values = training.data[column.alias]
        if isinstance(values, Factor) or values.ndim > 1:
            continue
        distinct, ranks = np.unique(values, return_inverse=True)
        # A majority of unit steps tolerates gaps, and is unlikely in a measurement.
        if len(distinct) == len(values) and (
            column.kind == "time" or np.mean(np.diff(distinct) == 1) > 0.5
        ):
            return TimeAxis(column.name, np.zeros_like(ranks), ranks)
    return None


def _read_values(
    model: FittedModel, training: TrainingRows, source: Any, parameter: str
) -> pd.Series:
    """Return ``source``, the name of a column of the model or values, at the training rows."""
    if isinstance(source, str):
        columns = {column.name: column for column in model.columns if not column.members}
        if source not in columns:
            raise InputError(
                f"{parameter} names {source!r}, but the model has only the columns "
                f"{format_list(columns) or 'none'}. Pass the values instead, as in "
                f"{parameter}=X[...]."
            )
        column = columns[source]
        return pd.Series(decode_values(column, training.data[column.alias]), name=source)
    has_labels = isinstance(source, pd.Series) and source.index.is_unique and model.index.is_unique
    if has_labels and model.index.isin(source.index).all():
        values = source.loc[model.index]
    else:
        # Values for every row of X also cover the rows that the fit dropped.
        input_count = int(model.row_indices.max()) + 1
        is_whole_input = np.ndim(source) > 0 and len(source) >= input_count > len(training)
        values = to_series(source, len(source) if is_whole_input else len(training), parameter)
        values = values.iloc[model.row_indices] if is_whole_input else values
    check_no_missing(values, parameter)
    return pd.Series(values)
