"""Differences between the smooths of the levels of a factor."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.text import format_list
from gamr._utils.typing import BoolArray, FloatArray
from gamr._utils.unique_names import map_unique_names
from gamr._utils.validation import check_boolean
from gamr.data.columns import Column, to_floats
from gamr.errors import InputError
from gamr.model.encoding import check_expressions_finite
from gamr.model.fitted import FittedModel
from gamr.model.inspection.delta_method import DeltaMethod
from gamr.model.inspection.design import FittedTerm, encode_points, list_fitted_terms
from gamr.model.inspection.feature_changes import Feature, encode_level
from gamr.model.inspection.grids import build_grid, compute_support_mask
from gamr.model.inspection.posterior import ESTIMATE_COLUMNS
from gamr.model.inspection.times import TimeMetadata, restore_time_type
from gamr.model.inspection.training import EncodedRows, TrainingRows, take_rows

KEY_COLUMNS = ["term", "variables", "level", "reference"]
VALUE_COLUMNS = [*ESTIMATE_COLUMNS, "lower_simultaneous", "upper_simultaneous", "supported"]
# All pairs of 20 levels. Each pair has a simulation of its own, and their count is quadratic.
MAX_PAIR_COUNT = 190
# A fraction of the training range. Two levels that were sampled alike still have slightly different
# extremes, between which a difference is not an extrapolation.
RANGE_MARGIN = 0.02


@dataclass(frozen=True, slots=True, eq=False)
class SmoothGroup:
    """A smooth with one function for each level of ``factor``.

    Attributes
    ----------
    template : FittedTerm
        One of its terms without ``factor``, which defines the grid.
    names : set of str
        The labels and column names that select the group.
    """

    label: str
    factor: Column
    template: FittedTerm
    names: set[str]

    @property
    def variables(self) -> list[str]:
        """The names of the columns along which the functions vary."""
        return list(dict.fromkeys(column.name for column in self.template.columns))


def select_smooth_groups(model: FittedModel, selector: str | None) -> list[SmoothGroup]:
    """Return the smooths by a factor that have ``selector`` as a label or column; or all."""
    groups: dict[str, SmoothGroup] = {}
    for term in list_fitted_terms(model):
        if (group := _create_group(term)) is not None:
            groups.setdefault(group.label, group).names.add(term.label)
    if not groups:
        raise InputError(
            "The model has no smooth for each level of a factor, such as s(x, by = f). Add one, or "
            "compare rows with estimate_contrasts."
        )
    selected = [g for g in groups.values() if selector is None or str(selector) in g.names]
    if not selected:
        raise InputError(
            f"term is {selector!r}, which is no smooth by a factor and no column of one. Choose "
            f"from {format_list(groups, 20)}."
        )
    return selected


def compute_smooth_differences(
    model: FittedModel,
    groups: Sequence[SmoothGroup],
    frame: pd.DataFrame | None,
    *,
    reference: Hashable,
    include_means: bool,
    level: float,
    n_points: int | None,
    random_state: Any,
    time_metadata: Mapping[str, TimeMetadata],
) -> pd.DataFrame:
    """Subtract the functions of pairs of levels in ``groups``, at ``frame`` or else on a grid."""
    check_boolean("include_means", include_means)
    if frame is not None and not len(frame):
        raise InputError("X has no rows. Pass some, or omit X to use a grid.")
    method = DeltaMethod.from_model(model)
    training, names, tables = TrainingRows.from_model(model), _map_output_names(groups), []
    for group in groups:
        pairs, levels = _list_level_pairs(group.factor, reference), group.factor.levels
        points, data = _prepare_points(model, group, frame, n_points)
        terms = _select_compared_terms(method, group, include_means)
        feature = Feature("", tuple(c for c in model.columns if c.name == group.factor.name))
        first_rows = np.zeros(len(points), dtype=np.intp)
        designs = [
            method.compute_design(
                data | take_rows(encode_level(feature, value), first_rows), len(points), terms
            )
            for value in levels
        ]
        codes = to_floats(training.data[group.factor.alias])
        masks = [
            _find_supported_points(model, group, points, data, training[codes == code])
            for code in range(len(levels))
        ]
        table = _restore_time_columns(points, time_metadata if frame is None else {})
        table = table.rename(columns=names).assign(
            term=group.label, variables=[tuple(names[v] for v in group.variables)] * len(table)
        )
        for code, reference_code in pairs:
            design = designs[code].matrix - designs[reference_code].matrix
            is_nonzero = design.any(axis=0)
            posterior = method.posterior[designs[code].indices[is_nonzero]]
            keys = {"level": levels[code], "reference": levels[reference_code]}
            bands = posterior.compute_bands(design[:, is_nonzero], level, random_state)
            is_supported = masks[code] & masks[reference_code]
            tables.append(table.assign(**keys, **bands, supported=is_supported))
    stacked = pd.concat(tables, ignore_index=frame is None)
    return stacked[[*KEY_COLUMNS, *names.values(), *VALUE_COLUMNS]]


def _create_group(term: FittedTerm) -> SmoothGroup | None:
    """Return the group of a smooth with a factor as ``by``, or as an argument as in ``bs="fs"``."""
    if not term.is_smooth or term.has_matrix:
        return None
    if (factor := term.by) is not None and factor.levels:
        label = term.label.removesuffix(str(factor.levels[term.by_code]))
        template, labels = (
            replace(term, by=None),
            {label.removesuffix(f":{factor.label or factor.name}")},
        )
    elif term.continuous and len(term.discrete) == 1 and (factor := term.discrete[0]).levels:
        label, template, labels = term.label, replace(term, discrete=()), set()
    else:
        return None
    return SmoothGroup(label, factor, template, {label, *labels, *(c.name for c in term.columns)})


def _list_level_pairs(factor: Column, reference: Hashable) -> list[tuple[int, int]]:
    """Return the code of each level with the code of the level that is subtracted from it."""
    codes = range(len(factor.levels))
    if reference is None:
        if len(codes) * (len(codes) - 1) / 2 > MAX_PAIR_COUNT:
            raise InputError(
                f"Column {factor.name!r} has {len(codes):,} levels, too many to compare every "
                "pair. Pass one level as reference."
            )
        return [(second, first) for first, second in combinations(codes, 2)]
    if reference not in factor.levels:
        raise InputError(
            f"reference is {reference!r}, which is no level of {factor.name!r}. Choose from "
            f"{format_list(factor.levels)}."
        )
    reference_code = factor.levels.index(reference)
    return [(code, reference_code) for code in codes if code != reference_code]


def _prepare_points(
    model: FittedModel,
    group: SmoothGroup,
    frame: pd.DataFrame | None,
    n_points: int | None,
) -> tuple[pd.DataFrame, EncodedRows]:
    """Return the variables of ``group`` in ``frame`` or on a grid, and their encoding."""
    template = group.template
    points = build_grid(model, template, n_points) if frame is None else frame
    points = points[group.variables]
    # Every encoding of a variable is set, because another compared term may read it.
    columns = tuple(column for column in model.columns if column.name in group.variables)
    data = encode_points(model, replace(template, continuous=columns, discrete=()), points)
    if frame is not None:
        data |= {column.alias: column.encode_new_rows(points[column.name]) for column in columns}
        check_expressions_finite(model.formulas, data, model.columns)
    if template.is_soap_film and frame is not None:
        model.check_inside_boundary(data, len(points), model.excluded_labels)
    elif template.is_soap_film:
        is_outside = model.call_r("find_rows_outside_boundary", data=data, n_rows=len(points))
        rows = np.flatnonzero(np.logical_not(is_outside))
        return points.iloc[rows], take_rows(data, rows)
    return points, data


def _select_compared_terms(
    method: DeltaMethod, group: SmoothGroup, include_means: bool
) -> list[FittedTerm]:
    """Return the terms of the group's linear predictor that read its factor and no other column."""
    factor_name, terms = group.factor.name, []
    for term in method.terms:
        names = {column.name for column in term.columns}
        if (
            factor_name in names
            and names <= {factor_name, *group.variables}
            and group.template.predictor_indices[0] in term.predictor_indices
            and (include_means or len(names) > 1)
        ):
            terms.append(term)
    if not any(term.label in group.names and term.is_smooth for term in terms):
        raise InputError(
            f"exclude omits every smooth of {group.label}. To omit only the difference between "
            "the levels' means, pass include_means=False."
        )
    return terms


def _find_supported_points(
    model: FittedModel,
    group: SmoothGroup,
    points: pd.DataFrame,
    data: EncodedRows,
    level_rows: TrainingRows,
) -> BoolArray:
    """Return which ``points``, encoded as ``data``, are within the ``level_rows`` of one level."""
    if not len(level_rows):
        return np.zeros(len(points), dtype=bool)
    is_supported = compute_support_mask(model, group.template, points, level_rows)
    for column in group.template.continuous:
        values: FloatArray = to_floats(data[column.alias])
        observed, (low, high) = to_floats(level_rows.data[column.alias]), model.ranges[column]
        margin = RANGE_MARGIN * (high - low)
        is_supported &= (values >= observed.min() - margin) & (values <= observed.max() + margin)
    return is_supported


def _map_output_names(groups: Sequence[SmoothGroup]) -> dict[str, str]:
    variables = [name for group in groups for name in group.variables]
    return map_unique_names(variables, {*KEY_COLUMNS, *VALUE_COLUMNS})


def _restore_time_columns(
    points: pd.DataFrame, time_metadata: Mapping[str, TimeMetadata]
) -> pd.DataFrame:
    names = points.columns.intersection(list(time_metadata))
    return points.assign(**{n: restore_time_type(points[n], time_metadata[n]) for n in names})
