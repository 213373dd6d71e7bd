"""The importance of each input column to a fitted model."""

from collections.abc import Sequence

import numpy as np

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import compute_design_rows, list_fitted_terms
from gamr.model.inspection.row_summaries import cache_row_summary


def compute_importances(model: FittedModel, column_names: Sequence[str]) -> FloatArray:
    """Return the standard deviation of the effect of each of ``column_names``, scaled to sum to 1.

    A column's effect is the sum of its terms at the training rows, under the prior weights. A term
    of several columns is divided equally among them, and linear predictors add their variances.
    """
    shares = dict(zip(model.input_names, compute_input_importances(model), strict=True))
    return np.array([shares.get(name, 0.0) for name in column_names])


@cache_row_summary("importances")
def compute_input_importances(model: FittedModel) -> FloatArray:
    """Return `compute_importances` for ``model.input_names``."""
    loadings = _build_loadings(model)
    data, row_count = model.fetch_training_columns(), len(model.index)
    effects = np.concatenate(
        [
            np.tensordot(compute_design_rows(model, data, rows)[0], loadings, axes=1)
            for rows in iter_row_chunks(row_count, len(loadings))
        ]
    )
    has_weights = model.has_weights and not model.family.is_survival
    weights = np.asarray(data[".weights"]) if has_weights else np.ones(row_count)
    effects -= np.average(effects, axis=0, weights=weights)
    deviations = np.sqrt(np.average(effects**2, axis=0, weights=weights).sum(axis=1))
    return np.asarray(deviations / (deviations.sum() or 1))


def _build_loadings(model: FittedModel) -> FloatArray:
    """Return the part of each coefficient in each input column and linear predictor."""
    coefficients, used_names = model.coefficients.to_numpy(), model.input_names
    loadings = np.zeros((len(coefficients), len(used_names), model.family.predictor_count))
    for term in list_fitted_terms(model):
        names = {name for column in term.columns for name in model.list_sources(column)}
        rows = term.coefficient_indices
        for column_index in map(used_names.index, names.intersection(used_names)):
            for predictor_index in term.predictor_indices:
                loadings[rows, column_index, predictor_index] = coefficients[rows] / len(names)
    return loadings
