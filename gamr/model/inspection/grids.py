"""The points at which a term is evaluated for display, in the user's column types."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from gamr._r import call
from gamr._utils.typing import BoolArray, FloatArray
from gamr._utils.validation import check_integer
from gamr.data.columns import Column, to_floats
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, encode_points, fetch_term_rows
from gamr.model.inspection.outlines import fetch_boundary
from gamr.model.inspection.reference_row import repeat_reference_row
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows, TrainingRows, decode_values
from gamr.model.inspection.transformations import ColumnTransformation

# The fewest points on an axis. They decrease with the dimension: the grid is their product.
AXIS_POINTS_BY_DIMENSION = {1: 100, 2: 30}
HIGH_DIMENSION_AXIS_POINTS = 8
# With this many points for each basis function, the fastest oscillation of a term looks smooth.
POINTS_PER_BASIS_FUNCTION = 5
# A soap film's boundary can have narrow parts, which a coarser grid would miss.
SOAP_FILM_AXIS_POINTS = 100
# Bounds the memory of a term's design matrix.
MAX_GRID_POINTS = 1_000_000
# Steps of regula falsi that invert a transformation; the spacing need only be about even.
INVERSION_STEP_COUNT = 8
# The inversion also solves for this many points, so that each step narrows the range a hundredfold
# where the transformation is steep, whatever the size of the axis.
INVERSION_POINT_COUNT = 100


def build_grid(model: FittedModel, term: FittedTerm, n_points: int | None) -> pd.DataFrame:
    """Cross ``n_points`` evenly spaced values with the level combinations of the training rows.

    The spacing is even on the scale of a column's transformation, if that is strictly monotone.
    """
    boundary = fetch_boundary(model, term)
    names = [column.name for column in term.discrete]
    points = pd.DataFrame([[]])
    if term.is_markov_field and len(names) == 1 and (regions := term.discrete[0]).levels:
        factor = regions.create_factor(np.arange(len(regions.levels)))
        points = pd.DataFrame({regions.name: decode_values(regions, factor)})
    elif names:
        points = decode_points(term.discrete, list_level_combinations(model, term))
    if n_points is not None:
        counts = [check_integer("n_points", n_points, 2)] * len(term.continuous)
    elif boundary is not None:
        counts = [SOAP_FILM_AXIS_POINTS] * len(term.continuous)
    else:
        counts = _count_axis_points(model, term, len(points))
    if (size := len(points) * prod(counts)) > MAX_GRID_POINTS:
        raise InputError(
            f"The grid of {term.label} would have {size:,} points. Pass a smaller n_points, "
            "or the rows to evaluate as X."
        )
    for index, (column, count) in enumerate(zip(term.continuous, counts, strict=True)):
        if boundary is None:
            axis = _build_axis(ColumnTransformation(model, term, column), count)
        else:
            limits = np.nanmin(boundary[:, index]), np.nanmax(boundary[:, index])
            axis = np.linspace(*limits, count)
        points = points.merge(pd.Series(decode_values(column, axis), name=column.name), how="cross")
    if (by := term.by) is not None:
        codes = np.full(len(points), term.by_code)
        points[by.name] = decode_values(by, by.create_factor(codes)) if by.levels else 1.0
    return points.reset_index(drop=True)


@cache_row_summary("level_combinations")
def list_level_combinations(model: FittedModel, term: FittedTerm) -> FloatArray:
    """Return the distinct codes of ``term.discrete`` in the training rows, sorted, a row each."""
    data = fetch_term_rows(model, term).data
    codes = pd.DataFrame(np.column_stack([to_floats(data[c.alias]) for c in term.discrete]))
    return np.unique(codes.drop_duplicates().to_numpy(), axis=0)


def decode_points(columns: Sequence[Column], codes: FloatArray) -> pd.DataFrame:
    """Return the user's values for ``codes``, which has the encoded ``columns`` as floats."""
    return pd.DataFrame(
        {
            c.name: decode_values(c, c.create_factor(x.astype(np.int32)) if c.levels else x)
            for c, x in zip(columns, codes.T, strict=True)
        }
    )


def has_support_mask(term: FittedTerm) -> bool:
    """Return whether the plot of ``term`` hides the points that are far from the training rows."""
    return term.kind == "surface" and not term.is_soap_film


def find_supported_points(model: FittedModel, term: FittedTerm, points: pd.DataFrame) -> BoolArray:
    """Return `compute_support_mask`; without the rows, its value at the nearest grid point."""
    if not has_support_mask(term) or points.empty:
        return np.ones(len(points), dtype=bool)
    if model.has_training_data:
        return compute_support_mask(model, term, points, fetch_term_rows(model, term))
    grid = encode_points(model, term, build_grid(model, term, None))
    encoded, is_inside = encode_points(model, term, points), np.ones(len(points), dtype=bool)
    indices = np.zeros(len(points), dtype=np.intp)
    for column in term.continuous:
        axis, values = np.unique(to_floats(grid[column.alias])), to_floats(encoded[column.alias])
        edges = np.r_[2 * axis[0] - axis[1], axis, 2 * axis[-1] - axis[-2]]
        cells = np.searchsorted((edges[1:] + edges[:-1]) / 2, values) - 1
        is_inside &= (cells >= 0) & (cells < len(axis))
        indices = indices * len(axis) + cells.clip(0, len(axis) - 1)
    return np.asarray(is_inside & compute_grid_support(model, term)[indices])


@cache_row_summary("grid_support")
def compute_grid_support(model: FittedModel, term: FittedTerm) -> BoolArray:
    """Return `compute_support_mask` on the default grid of the surface ``term``."""
    return find_supported_points(model, term, build_grid(model, term, None))


def compute_support_mask(
    model: FittedModel, term: FittedTerm, points: pd.DataFrame, training: TrainingRows
) -> BoolArray:
    """Return which ``points`` of a surface are near enough to ``training`` for ``plot.gam``."""
    if not has_support_mask(term) or points.empty:
        return np.ones(len(points), dtype=bool)
    encoded, grid = encode_points(model, term, points), []
    data: list[FloatArray] = []
    for column in term.continuous:
        if column.members:
            encoded[column.alias] = _round_to_lags(column, encoded, training)
        transformation = ColumnTransformation(model, term, column)
        transformed = transformation.evaluate_at(training.data)
        # In s(x / z) both columns have the same expression, which is only one axis.
        is_transformed = len(transformed) == 1 and not any(
            np.array_equal(transformed[0], axis) for axis in data
        )
        data.append(transformed[0] if is_transformed else np.asarray(training.data[column.alias]))
        grid.append(
            transformation.evaluate_at(encoded)[0] if is_transformed else encoded[column.alias]
        )
    return ~np.asarray(call("is_far_from_data", grid=grid, data=data), dtype=bool)


def _count_axis_points(model: FittedModel, term: FittedTerm, level_count: int) -> list[int]:
    """Return the default number of points on each axis, which follows the size of its basis."""
    dimension = len(term.continuous)
    minimum = AXIS_POINTS_BY_DIMENSION.get(dimension, HIGH_DIMENSION_AXIS_POINTS)
    if dimension not in AXIS_POINTS_BY_DIMENSION:
        return [minimum] * dimension
    margin_sizes = model.call_r("get_margin_sizes", term_start=term.r_start) or {}
    # A centring constraint has removed one coefficient.
    mean_size = ((len(term.coefficient_indices) + 1) / level_count) ** (1 / dimension)
    maximum = int((MAX_GRID_POINTS / level_count) ** (1 / dimension))
    sizes = [np.asarray(margin_sizes.get(c.alias, mean_size)).item() for c in term.continuous]
    return [max(minimum, min(POINTS_PER_BASIS_FUNCTION * round(s), maximum)) for s in sizes]


def _round_to_lags(column: Column, points: EncodedRows, training: TrainingRows) -> FloatArray:
    """Return the matrix ``column`` at ``points``, rounded to its training values if they are lags.

    Lags have one value for each member, and the surface between them counts as supported.
    """
    values, lags = (
        np.asarray(points[column.alias]),
        np.unique(np.asarray(training.data[column.alias])),
    )
    if len(lags) > len(column.members):
        return values
    return np.asarray(lags[np.abs(values[:, None] - lags).argmin(axis=1)])


def _build_axis(transformation: ColumnTransformation, n_points: int) -> FloatArray:
    model = transformation.model
    axis = uniform = np.linspace(*model.ranges[transformation.column], n_points)
    knots = dense_axis = np.linspace(*model.ranges[transformation.column], INVERSION_POINT_COUNT)
    for _ in range(INVERSION_STEP_COUNT):
        knots = np.unique(np.r_[knots, axis, dense_axis])
        reference = {
            alias: values[:, 0] if isinstance(values, np.ndarray) and values.ndim == 2 else values
            for alias, values in repeat_reference_row(model, len(knots)).items()
        }
        transformed = transformation.evaluate_at(reference, knots)
        if len(transformed) != 1 or not np.isfinite(transformed).all():
            return uniform
        increasing = transformed[0] * np.sign(transformed[0, -1] - transformed[0, 0])
        # Only values that differ by rounding may be tied.
        is_distinct = ~np.isclose(knots[1:], knots[:-1], rtol=1e-9, atol=0)
        if not (np.diff(increasing)[is_distinct] > 0).all():
            return uniform
        axis, dense_axis = (
            np.interp(np.linspace(increasing[0], increasing[-1], count), increasing, knots)
            for count in (n_points, INVERSION_POINT_COUNT)
        )
    return np.asarray(axis)
