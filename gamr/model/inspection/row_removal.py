"""The copy of a model that a file without training rows holds."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from warnings import catch_warnings

from gamr.errors import InputError, RError, RWarning
from gamr.model.fitted import FittedModel
from gamr.model.inspection import design, effects, grids, slices, summary
from gamr.model.inspection.feature_changes import find_constant_columns
from gamr.model.inspection.finite_differences import compute_expression_spans
from gamr.model.inspection.importances import compute_input_importances
from gamr.model.inspection.new_observations import describe_training_weights
from gamr.model.inspection.reference_row import choose_reference_values
from gamr.model.inspection.response_effects import compute_mean_offset


def remove_training_rows(model: FittedModel) -> FittedModel:
    """Return ``model`` without its rows, and with the summaries that its tables and plots read."""
    if model.has_training_data:
        with catch_warnings(action="ignore", category=RWarning):
            for compute_summary, arguments in _iter_summary_calls(model):
                # A table that the fitted model cannot give must not prevent saving it.
                with suppress(InputError, RError):
                    compute_summary(model, *arguments)
    return model.strip_training_data()


def _iter_summary_calls(
    model: FittedModel,
) -> Iterator[tuple[Callable[..., object], list[design.FittedTerm]]]:
    """Yield each function with `cache_row_summary` that applies, and its further arguments."""
    yield summary.fetch_tests, []
    yield summary.fetch_fit_information, []
    yield summary.describe_training_target, []
    yield find_constant_columns, []
    yield choose_reference_values, []
    yield compute_input_importances, []
    yield describe_training_weights, []
    for term in design.list_fitted_terms(model):
        conditions = {
            grids.list_level_combinations: bool(term.discrete),
            grids.compute_grid_support: grids.has_support_mask(term),
            slices.compute_slices: term.kind == "other",
            compute_expression_spans: any(column in model.ranges for column in term.columns),
            effects.compute_mean_design: effects.is_linear_trend(term),
            compute_mean_offset: term.is_soap_film,
        }
        yield from ((function, [term]) for function in conditions if conditions[function])
