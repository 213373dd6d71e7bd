"""The changes to one feature whose effects are reported: a slope, quartiles or levels."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from gamr._r import Factor, call
from gamr._utils.typing import BoolArray, FloatArray
from gamr._utils.validation import check_column_names
from gamr.data.columns import Column, to_floats
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, find_discrete_columns
from gamr.model.inspection.finite_differences import build_stencil, choose_steps
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows, decode_values, take_rows
from gamr.model.inspection.transformations import ColumnTransformation
from gamr.prediction.encoding import GROUP_COLUMN

# The first pair of quantiles that differ is compared. The quartiles are equal if most rows have one
# value, as in a column that is usually 0.
QUANTILE_PAIRS = ((0.25, 0.75), (0.05, 0.95), (0.0, 1.0))
# A fraction of the range. It is short against the knot spacing of a skewed column, and leaves about
# ten significant digits in the difference.
SLOPE_STEP_FRACTION = 1e-6
# A fraction of a positive value, at which the slope of its logarithm has an error below 1e-8.
MAX_RELATIVE_STEP = 1e-4


class Feature(NamedTuple):
    """A column of the user's, with each of its encodings: ``x + factor(x)`` has two."""

    name: str
    columns: tuple[Column, ...]

    def select_terms(self, terms: Sequence[FittedTerm]) -> list[FittedTerm]:
        """Return those of ``terms`` that read the feature."""
        return [term for term in terms if any(c.name == self.name for c in term.columns)]


@dataclass(frozen=True, slots=True, eq=False)
class FeatureChange:
    """Values of a feature, each of which is compared with ``reference``.

    Attributes
    ----------
    reference : dict
        The values by alias: one for all rows or, with ``distances``, one for each row.
    alternatives : list of (str, dict)
        The description and the values of each comparison.
    distances : ndarray or None
        For a slope, each row's difference between the two values.
    """

    feature: Feature
    reference: EncodedRows
    alternatives: list[tuple[str, EncodedRows]]
    distances: FloatArray | None = None

    def replace_values(self, chunk: EncodedRows, rows: slice, values: EncodedRows) -> EncodedRows:
        """Return ``chunk``, which is ``rows`` of the data, with the feature set to ``values``."""
        if self.distances is not None:
            return chunk | take_rows(values, rows)
        return chunk | {
            alias: value[np.zeros(to_floats(chunk[alias]).shape, dtype=np.intp)]
            for alias, value in values.items()
        }

    def stack_values(self, chunk: EncodedRows) -> EncodedRows:
        """Repeat the first row of ``chunk`` for the reference and then for each alternative."""
        values = [self.reference, *(values for _, values in self.alternatives)]
        first_rows = np.zeros(len(values), dtype=np.intp)
        rows = take_rows(chunk, first_rows)
        for alias, column in self.reference.items():
            indices = np.indices(to_floats(rows[alias]).shape)[0]
            if isinstance(column, Factor):
                codes = np.concatenate([cast(Factor, value[alias]).codes for value in values])
                rows[alias] = replace(column, codes=codes)[indices]
            else:
                rows[alias] = np.concatenate([to_floats(value[alias]) for value in values])[indices]
        return rows


def resolve_features(
    model: FittedModel,
    terms: Sequence[FittedTerm],
    names: str | Sequence[str] | None,
) -> list[Feature]:
    """Return the features ``names``, where a member names its matrix; by default, `_is_default`."""
    columns = [column for column in model.columns if column.name != GROUP_COLUMN]
    by_name = {
        column.name: Feature(column.name, tuple(c for c in columns if c.name == column.name))
        for column in columns
    }
    features = {member: by_name[c.name] for c in columns for member in c.members} | by_name
    if names is None:
        selected = [features[column.name] for column in columns]
        selected = [feature for feature in selected if _is_default(model, terms, feature)]
    else:
        requested = [names] if isinstance(names, str) else list(map(str, names))
        check_column_names(requested, list(features), "features")
        selected = [features[name] for name in requested]
    return list(dict.fromkeys(selected))


def find_observed_rows(model: FittedModel, feature: Feature, data: EncodedRows) -> BoolArray:
    """Return the mask of the rows of ``data`` in which ``feature`` is not imputed."""
    indicators = model.missing_encoder.get_indicators(feature.name)
    is_observed = np.ones(len(data[feature.columns[0].alias]), dtype=bool)
    for column in model.columns:
        if column.name in indicators:
            is_observed &= to_floats(data[column.alias]) == 0
    return is_observed


def build_value_change(model: FittedModel, feature: Feature) -> FeatureChange:
    """Compare each level of ``feature`` with the first, or its third quartile with the first."""
    if factor := next((column for column in feature.columns if column.levels), None):
        labels = list(map(str, factor.levels))
        encoded = [encode_level(feature, level) for level in factor.levels]
    else:
        column = feature.columns[0]
        values = _choose_values(model, feature)
        labels = _format_values(column, values)
        encoded = [{c.alias: values[[index]] for c in feature.columns} for index in range(2)]
    descriptions = [f"{label} vs {labels[0]}" for label in labels[1:]]
    return FeatureChange(feature, encoded[0], list(zip(descriptions, encoded[1:], strict=True)))


def iter_marginal_changes(
    model: FittedModel,
    terms: Sequence[FittedTerm],
    features: Sequence[Feature],
    data: EncodedRows,
) -> Iterator[FeatureChange]:
    """Yield the slope of each of ``features`` at ``data``, or `build_value_change` without one."""
    step_aliases = call("list_step_variables", formulas=model.formulas)
    for feature in features:
        if any(c.alias in step_aliases or _is_discrete(model, c) for c in feature.columns):
            yield build_value_change(model, feature)
        else:
            yield _build_slope_change(model, feature.select_terms(terms), feature, data)


def encode_level(feature: Feature, level: Hashable) -> EncodedRows:
    """Return ``level`` of ``feature`` as one row in each of its encodings."""
    return {c.alias: c.encode(pd.Series([level])) for c in feature.columns}


def _is_default(model: FittedModel, terms: Sequence[FittedTerm], feature: Feature) -> bool:
    """Return False for a grouping factor, map regions, an indicator or a matrix of lags."""
    column, own_terms = feature.columns[0], feature.select_terms(terms)
    if feature.name in model.missing_encoder.indicators:
        return False
    if all(c.alias in model.random_aliases for c in feature.columns):
        return False
    if column.members and find_constant_columns(model)[model.columns.index(column)]:
        return False
    if column.levels and any(t.is_markov_field and column in t.discrete for t in own_terms):
        return False
    return bool(own_terms) or column.alias in model.offset_aliases


@cache_row_summary("constant_columns")
def find_constant_columns(model: FittedModel) -> BoolArray:
    """Return whether each of ``model.columns`` is the same in all training rows, as lags are."""
    data = model.fetch_training_columns()
    return np.array([not np.ptp(to_floats(data[c.alias]), axis=0).any() for c in model.columns])


def _is_discrete(model: FittedModel, column: Column) -> bool:
    return bool(find_discrete_columns(model)[model.columns.index(column)])


def _has_two_values(values: FloatArray) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def _choose_values(model: FittedModel, feature: Feature) -> FloatArray:
    column = feature.columns[0]
    if _is_discrete(model, column) and not model.missing_encoder.get_indicators(feature.name):
        return np.array(model.ranges[column])
    training = model.fetch_training_columns()
    is_observed = find_observed_rows(model, feature, training)
    values = to_floats(training[column.alias])[is_observed if is_observed.any() else ...]
    pairs = QUANTILE_PAIRS[-1:] if _has_two_values(values) else QUANTILE_PAIRS
    quantiles = np.quantile(values, pairs)
    return np.asarray(quantiles[np.argmax(quantiles[:, 0] < quantiles[:, 1])])


def _format_values(column: Column, values: FloatArray) -> list[str]:
    if column.kind == "time":
        times = pd.DatetimeIndex(decode_values(column, values))
        times = times.round("D" if values[1] - values[0] >= 100 else "s")  # Within 1%.
        return list(
            (times - pd.Timestamp(0) if column.time_type == "duration" else times).astype(str)
        )
    # Three significant digits of the distance between the values.
    decimals = 2 - int(np.floor(np.log10(values[1] - values[0] or 1)))
    return [f"{round(value, max(decimals, 0)) + 0:.15g}" for value in values.tolist()]


def _build_slope_change(
    model: FittedModel, terms: Sequence[FittedTerm], feature: Feature, data: EncodedRows
) -> FeatureChange:
    """Return a central difference at each row. All members of a matrix move together."""
    column = feature.columns[0]
    values, (low, high) = to_floats(data[column.alias]), model.ranges[column]
    step = np.full(values.shape, SLOPE_STEP_FRACTION * (high - low))
    for term in () if column.members else terms:
        if not term.has_matrix:
            transformation = ColumnTransformation(model, term, column)
            step = np.minimum(step, choose_steps(transformation, data, SLOPE_STEP_FRACTION))
    # choose_steps adapts to the transformations in a term, but not in an offset or of a matrix.
    if low > 0 and (column.members or column.alias in model.offset_aliases):
        step = np.where(values > 0, np.minimum(step, MAX_RELATIVE_STEP * values), step)
    if column.members:
        step = step.min(axis=1, keepdims=True)
    left, _, right = build_stencil(values, step, low, high)
    distances = (right - left).reshape(len(values), -1).mean(axis=1)
    if not distances.all():
        raise InputError(
            f"Column {feature.name!r} varies too little for its magnitude to have a numerical "
            "slope. Subtract a constant from it and refit, or omit it from features."
        )
    description = "slope per day" if column.kind == "time" else "slope"
    left_rows: EncodedRows = {c.alias: left for c in feature.columns}
    right_rows: EncodedRows = {c.alias: right for c in feature.columns}
    return FeatureChange(feature, left_rows, [(description, right_rows)], distances)
