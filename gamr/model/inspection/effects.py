"""Partial effects of terms on the linear predictor, and their derivatives."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import BoolArray, FloatArray
from gamr._utils.unique_names import map_unique_names
from gamr._utils.validation import check_boolean, check_choice
from gamr.data.columns import Column
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.averaged_terms import (
    append_averages,
    build_predictor_masks,
    get_mean_weight,
)
from gamr.model.inspection.design import (
    FittedTerm,
    TermSelector,
    compute_term_design,
    compute_term_offset,
    encode_points,
    list_fitted_terms,
)
from gamr.model.inspection.finite_differences import build_stencil, choose_steps
from gamr.model.inspection.grids import build_grid, find_supported_points
from gamr.model.inspection.influence import compute_weighted_working_residuals
from gamr.model.inspection.posterior import Posterior
from gamr.model.inspection.response_effects import BandFunction, Bands, ResponseScale
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.slices import build_slice_grid
from gamr.model.inspection.times import TimeMetadata, restore_time_type
from gamr.model.inspection.training import EncodedRows, TrainingRows
from gamr.model.inspection.transformations import ColumnTransformation
from gamr.prediction.encoding import GROUP_COLUMN

KEY_COLUMNS = ["term", "kind", "variables"]
BAND_COLUMNS = ["se", "lower", "upper", "lower_simultaneous", "upper_simultaneous", "supported"]
RESERVED_NAMES = {*KEY_COLUMNS, *BAND_COLUMNS, "effect", "derivative", "along", "partial_residual"}
# For each order: the step as a fraction of the range, which balances truncation against rounding
# error, and the weights of three points one step apart.
FINITE_DIFFERENCES = {1: (1e-5, (-0.5, 0.0, 0.5)), 2: (1e-3, (1.0, -2.0, 1.0))}
# A smaller difference, relative to the basis function, is rounding error.
DIFFERENCE_TOLERANCE = 1e-13


class TermValues(NamedTuple):
    """The result columns of one term at ``points``."""

    term: FittedTerm
    points: pd.DataFrame
    values: dict[str, Any]


def compute_partial_effects(
    model: FittedModel,
    rows: pd.DataFrame | None,
    terms: TermSelector,
    level: float,
    n_points: int | None,
    random_state: Any,
    simultaneous: bool = True,
    *,
    scale: str = "link",
    se_with_mean: bool = False,
    classes: Any = None,
    sliced: bool = False,
) -> pd.DataFrame:
    """Evaluate ``terms`` with bands at ``level``, at ``rows`` or else on a grid of ``n_points``.

    ``classes`` has a classifier's labels in model order. If ``sliced``, the grid of a term of
    kind "other" is that of `build_slice_grid`.
    """
    check_choice("scale", scale, ("link", "response"))
    check_boolean("se_with_mean", se_with_mean)
    compute_bands = partial(
        _compute_bands, level=level, random_state=random_state, simultaneous=simultaneous
    )
    posterior, results = Posterior.from_model(model), []
    response = ResponseScale(model, classes, compute_bands) if scale == "response" else None
    for term, points, data, is_near_data in _iter_term_points(model, rows, terms, n_points, sliced):
        if response is None:
            link_bands = _compute_link_bands(
                model, posterior, term, data, len(points), compute_bands, se_with_mean
            )
            parameters = {"": link_bands}
        elif term.has_matrix and rows is None:
            raise InputError(
                f"{term.label} sums a function over a matrix, so one point of it has no value on "
                "the response scale. Use scale='link', choose other terms, or pass rows as X to "
                "partial_effects."
            )
        else:
            parameters = response.compute_term_bands(term, data, len(points))
        for name, bands in parameters.items():
            is_supported = is_near_data & np.isfinite(bands["estimate"])
            values = {"effect": bands.pop("estimate"), **bands, "supported": is_supported}
            results.append(TermValues(term, points, values | ({"parameter": name} if name else {})))
    band_columns = [name for name in BAND_COLUMNS if simultaneous or "simultaneous" not in name]
    value_columns = [*["parameter"] * (response is not None), "effect", *band_columns]
    return _stack_terms(model, results, value_columns, keep_index=rows is not None)


def compute_derivatives(
    model: FittedModel,
    rows: pd.DataFrame | None,
    terms: TermSelector,
    order: int,
    level: float,
    n_points: int | None,
    random_state: Any,
) -> pd.DataFrame:
    """Differentiate ``terms`` ``order`` times along each of their continuous columns."""
    if order not in FINITE_DIFFERENCES:
        raise InputError(f"order must be 1 (slope) or 2 (curvature), not {order!r}.")
    posterior, names, results = Posterior.from_model(model), _map_output_names(model), []
    for term, points, data, is_near_data in _iter_term_points(model, rows, terms, n_points):
        for column in term.continuous:
            if term.has_matrix and rows is not None:
                raise InputError(
                    f"{term.label} reads a matrix, so it has no derivative at a row. Omit X to "
                    "differentiate its underlying function, or choose other terms."
                )
            if compute_term_offset(model, term, data, len(points)).any():
                raise InputError(
                    f"Derivatives do not apply to {term.label}, a soap film with known boundary "
                    "values. Choose other terms."
                )
            design = _compute_derivative_design(model, term, data, column, order)
            bands = _compute_bands(posterior[term.coefficient_indices], design, level, random_state)
            is_supported = is_near_data & np.isfinite(bands["estimate"])
            values = {"along": names[column.name], "derivative": bands.pop("estimate")}
            results.append(TermValues(term, points, {**values, **bands, "supported": is_supported}))
    value_columns = ["along", "derivative", *BAND_COLUMNS]
    return _stack_terms(model, results, value_columns, keep_index=rows is not None)


def compute_training_effects(
    model: FittedModel, terms: TermSelector, with_residuals: bool
) -> pd.DataFrame:
    """Evaluate ``terms`` at the training rows to which they apply."""
    training, results = TrainingRows.from_model(model), []
    residuals = compute_weighted_working_residuals(model) if with_residuals else None
    for term in list_fitted_terms(model, terms):
        rows = np.arange(len(training))
        if (
            term.by
            and not term.has_matrix
            and isinstance(by := training.data[term.by.alias], Factor)
        ):
            rows = rows[by.codes == term.by_code]
        term_rows = training[rows]
        design = _compute_effect_design(model, term, term_rows.data, len(rows))
        values = {"effect": design @ model.coefficients.to_numpy()[term.coefficient_indices]}
        values["effect"] += compute_term_offset(model, term, term_rows.data, len(rows))
        if residuals is not None:
            values["partial_residual"] = values["effect"] + residuals[rows]
        results.append(TermValues(term, term_rows.to_frame(term.columns), values))
    value_columns = ["effect", *["partial_residual"] * with_residuals]
    return _stack_terms(model, results, value_columns, keep_index=True)


def is_linear_trend(term: FittedTerm) -> bool:
    """Return whether ``term`` is a parametric curve of a time column."""
    return not term.is_smooth and term.kind == "curve" and term.continuous[0].kind == "time"


@cache_row_summary("mean_design")
def compute_mean_design(model: FittedModel, term: FittedTerm) -> FloatArray:
    """Return the training mean of each column of the model matrix that belongs to ``term``."""
    design = compute_term_design(model, term, model.fetch_training_columns(), len(model.index))
    return np.asarray(design.mean(axis=0))


def restore_time_columns(
    table: pd.DataFrame, model: FittedModel, time_metadata: Mapping[str, TimeMetadata]
) -> pd.DataFrame:
    """Apply ``time_metadata``, by the user's column name, to a ``table`` from this module."""
    times = table.select_dtypes("datetime")
    restored = {
        output_name: restore_time_type(times[output_name], time_metadata[name]).array
        for name, output_name in _map_output_names(model).items()
        if name in time_metadata and output_name in times
    }
    return table.assign(**restored)


def _iter_term_points(
    model: FittedModel,
    rows: pd.DataFrame | None,
    terms: TermSelector,
    n_points: int | None,
    sliced: bool = False,
) -> Iterator[tuple[FittedTerm, pd.DataFrame, EncodedRows, BoolArray]]:
    """Yield each of ``terms`` with its points, their encoding and their support mask."""
    if rows is not None:
        encoded_rows = model.encode_rows_at_zero_offset(rows)
    for term in list_fitted_terms(model, terms):
        if rows is None:
            if sliced and term.kind == "other":
                points, is_supported = build_slice_grid(model, term)
            else:
                points = build_grid(model, term, n_points)
                is_supported = find_supported_points(model, term, points)
            yield term, points, encode_points(model, term, points), is_supported
        elif any(column.name == GROUP_COLUMN for column in term.columns):
            continue  # Every row is from a typical group, which has no effect.
        elif term.has_matrix:
            points = rows.assign(**{c.name: np.nan for c in term.columns if c.members})
            yield term, points, encoded_rows, np.ones(len(rows), dtype=bool)
        else:
            yield term, rows, encoded_rows, find_supported_points(model, term, rows)


def _compute_link_bands(
    model: FittedModel,
    posterior: Posterior,
    term: FittedTerm,
    data: EncodedRows,
    row_count: int,
    compute_bands: BandFunction,
    se_with_mean: bool,
) -> Bands:
    design = _compute_effect_design(model, term, data, row_count)
    indices, shift = term.coefficient_indices, compute_term_offset(model, term, data, row_count)
    if se_with_mean and (weight := get_mean_weight(model, term)):
        mask = build_predictor_masks(model)[list(term.predictor_indices)].max(axis=0)
        joint = append_averages(model, posterior, indices, weight * mask[None])
        uncentred = design if term.is_smooth else compute_term_design(model, term, data, row_count)
        bands = compute_bands(joint, np.column_stack([uncentred, np.ones(row_count)]))
        # The mean widens the band, but is no part of the effect.
        shift = shift + design @ posterior.mean[indices] - bands["estimate"]
    else:
        bands = compute_bands(posterior[indices], design)
    return {name: band if name == "se" else band + shift for name, band in bands.items()}


def _compute_bands(
    posterior: Posterior,
    design: FloatArray,
    level: float,
    random_state: Any,
    simultaneous: bool = True,
) -> dict[str, FloatArray]:
    """Return the bands of ``design``. They are NaN where it is, as outside a soap film."""
    is_defined = np.isfinite(design).all(axis=1)
    if simultaneous:
        bands = posterior.compute_bands(design[is_defined], level, random_state)
    else:
        bands = posterior.compute_pointwise_band(design[is_defined], level)
    padded = {name: np.full(len(design), np.nan) for name in bands}
    for name, band in bands.items():
        padded[name][is_defined] = band
    return padded


def _compute_effect_design(
    model: FittedModel, term: FittedTerm, data: EncodedRows, row_count: int
) -> FloatArray:
    design = compute_term_design(model, term, data, row_count)
    # Uncentred, the band of a linear trend would be dominated by the distance from 1970.
    return design - compute_mean_design(model, term) if is_linear_trend(term) else design


def _compute_derivative_design(
    model: FittedModel, term: FittedTerm, data: EncodedRows, column: Column, order: int
) -> FloatArray:
    step_fraction, weights = FINITE_DIFFERENCES[order]
    step = choose_steps(ColumnTransformation(model, term, column), data, step_fraction)
    left, middle, right = (
        compute_term_design(model, term, data | {column.alias: x}, len(x))
        for x in build_stencil(np.asarray(data[column.alias]), step, *model.ranges[column])
    )
    difference = weights[0] * left + weights[1] * middle + weights[2] * right
    # The computed curvature of a straight line is rounding error, which no band accounts for.
    thresholds = DIFFERENCE_TOLERANCE * np.nanmax(np.abs(middle), axis=0, initial=0)
    difference[np.abs(difference) < thresholds] = 0
    return np.asarray(difference / step[:, None] ** order)


def _map_output_names(model: FittedModel, value_columns: Sequence[str] = ()) -> dict[str, str]:
    """Map the user's column names to unique names in a table, outside `RESERVED_NAMES`.

    Those of ``value_columns`` are reserved too.
    """
    names = (column.name for column in model.columns)
    return map_unique_names(names, RESERVED_NAMES | set(value_columns))


def _stack_terms(
    model: FittedModel, results: Sequence[TermValues], value_columns: list[str], keep_index: bool
) -> pd.DataFrame:
    names, tables = _map_output_names(model, value_columns), []
    for term, points, values in results:
        table = points[list(dict.fromkeys(c.name for c in term.columns))].rename(columns=names)
        variables = tuple(names[column.name] for column in (*term.continuous, *term.discrete))
        keys = {"term": term.label, "kind": term.kind, "variables": [variables] * len(table)}
        tables.append(table.assign(**keys, **values))
    if not tables:
        return pd.DataFrame(columns=[*KEY_COLUMNS, *value_columns])
    stacked = pd.concat(tables, ignore_index=not keep_index)
    point_columns = [name for name in names.values() if name in stacked]
    return stacked[[*KEY_COLUMNS, *point_columns, *value_columns]]
