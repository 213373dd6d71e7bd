"""Computation of the records that the plots of a model render."""

from dataclasses import replace

import pandas as pd

from gamr.errors import InputError
from gamr.estimators.state import FitState
from gamr.model.inspection import effects, influence
from gamr.model.inspection.design import FittedTerm, TermSelector, list_fitted_terms
from gamr.model.inspection.outlines import fetch_boundary, fetch_polygons
from gamr.model.inspection.slices import get_surface_columns
from gamr.reporting.records import KINDS_WITH_TRAINING_ROWS, ResidualTables, TermEffect

DEFAULT_AXIS_LABEL = "Partial effect"


def compute_term_effects(
    state: FitState,
    terms: TermSelector,
    *,
    level: float = 0.95,
    include_rows: bool = True,
    include_residuals: bool = False,
    scale: str = "link",
    se_with_mean: bool = False,
) -> list[TermEffect]:
    """Evaluate ``terms`` on their default grids, with pointwise bands of probability ``level``.

    ``include_rows`` adds any training rows, and ``include_residuals`` their partial residuals.
    ``scale`` and ``se_with_mean`` are as for ``partial_effects``.
    """
    model, is_link_scale = state.model, scale != "response"
    if include_residuals and not is_link_scale:
        raise InputError(
            "Partial residuals are on the link scale. Pass scale='link' or residuals=False."
        )
    if include_residuals:
        model.require_training_data()
    include_rows = include_rows and model.has_training_data
    grids = effects.compute_partial_effects(
        model,
        None,
        terms,
        level,
        n_points=None,
        random_state=None,
        simultaneous=False,
        scale=scale,
        se_with_mean=se_with_mean,
        classes=state.classes,
        sliced=True,
    )
    grids, axis_labels = state.restore_time_columns(grids), _map_terms_to_axis_labels(state)
    term_effects, terms_by_label = [], {term.label: term for term in list_fitted_terms(model)}
    keys = ["term"] if is_link_scale else ["term", "parameter"]
    for (label, *parameter), grid in grids.groupby(keys, sort=False, observed=True):
        rows, term = None, terms_by_label[label]
        if include_rows and not term.has_matrix and term.kind in KINDS_WITH_TRAINING_ROWS:
            # One term per call: the table of all terms has rows × terms × variables cells.
            rows = effects.compute_training_effects(model, label, with_residuals=include_residuals)
            rows = state.restore_time_columns(rows)
            if not is_link_scale:  # As in the grid, in which that name is reserved.
                rows = rows.rename(columns={"parameter": "parameter_"})
        axis_label = _describe_parameter(state, *parameter) if parameter else axis_labels[label]
        effect = replace(
            TermEffect.from_tables(grid, rows, axis_label),
            boundary=fetch_boundary(model, term),
            edf=float(model.edf[label]) if term.is_smooth else None,
            is_link_scale=is_link_scale,
            is_ratio=model.family.is_survival and not is_link_scale,
            is_adjustment_only=any(item.name in state.adjustment_only for item in term.columns),
        )
        if term.is_markov_field and term.kind == "levels" and len(effect.variables) == 1:
            effect = replace(effect, kind="regions", polygons=fetch_polygons(model, term))
        term_effects += _split_slices(state, term, effect) if term.kind == "other" else [effect]
    return term_effects


def compute_residual_tables(state: FitState, random_state: int | None) -> ResidualTables:
    """Compute the tables of the residual plots; ``random_state`` seeds the quantiles."""
    return ResidualTables(
        quantiles=influence.tabulate_residual_quantiles(state.model, random_state),
        fitted_values=influence.tabulate_fitted_values(state.model, state.multiclass_labels),
        residuals=influence.compute_residuals(
            state.model, "deviance" if state.model.spec.options.rho is None else "standardized"
        ),
    )


def _split_slices(state: FitState, term: FittedTerm, effect: TermEffect) -> list[TermEffect]:
    """Return a surface for each slice in the grid of ``effect``."""
    columns = get_surface_columns(state.model, term)
    axes = tuple(effect.variables[term.continuous.index(column)] for column in columns)
    fixed = [name for name in effect.variables if name not in axes]
    surfaces = []
    for values, grid in effect.grid.groupby(fixed, sort=False, observed=True):
        texts = map(_format_slice_value, values)
        label = ", ".join(f"{name} = {text}" for name, text in zip(fixed, texts, strict=True))
        surfaces.append(replace(effect, kind="surface", variables=axes, grid=grid, subtitle=label))
    return surfaces


def _format_slice_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    if isinstance(value, pd.Timestamp) and value == value.normalize():
        return str(value.date())
    return str(value)


def _describe_parameter(state: FitState, name: str) -> str:
    """Return the axis label of the value ``name`` of the column ``parameter``."""
    family = state.model.family
    if state.classes is not None:
        return f"Probability of {state.target_name} = {name.removeprefix('probability_')}"
    if family.target_names:
        return f"Mean of {name.removeprefix('mean_')}"
    label = name.replace("_", " ").capitalize()
    if family.is_survival:
        return label
    has_offset = state.model.has_offset or state.model.offset_aliases
    return f"{label} of {state.target_name}{' at offset 0' if has_offset else ''}"


def _map_terms_to_axis_labels(state: FitState) -> dict[str, str]:
    """Label the link scale of each term, with its linear predictor if the family has several."""
    default_label = DEFAULT_AXIS_LABEL
    if state.modelled_class is not None:
        default_label += f" on {state.target_name} = {state.modelled_class}"
    labels = state.model.family.list_predictor_labels(state.multiclass_labels) or [default_label]
    return {
        term.label: "\n".join(labels[index] for index in term.predictor_indices)
        for term in list_fitted_terms(state.model)
    }
