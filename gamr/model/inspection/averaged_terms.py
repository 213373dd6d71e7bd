"""A term together with the rest of the model at its average over the training rows."""

from collections.abc import Sequence

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, find_excluded_coefficients
from gamr.model.inspection.posterior import Posterior


def build_predictor_masks(model: FittedModel) -> FloatArray:
    """Return a row for each linear predictor, with 1 at its coefficients and 0 elsewhere."""
    r_indices = np.arange(len(model.coefficients)) + 1
    predictors = model.call_r("get_predictor_columns")
    return np.array([np.isin(r_indices, columns) for columns in predictors], dtype=float)


def append_averages(
    model: FittedModel, posterior: Posterior, indices: IndexArray, masks: FloatArray
) -> Posterior:
    """Return the posterior of the coefficients at ``indices``, and of one average for each mask.

    An average is the training mean of the other coefficients' effects, weighted by the row of
    ``masks``. It is a single variable, so that the cost of a band does not grow with the model.
    """
    assert model.design_means is not None
    averages = masks * model.design_means
    averages[:, indices] = averages[:, find_excluded_coefficients(model)] = 0
    selection = indices[:, None] == np.arange(len(model.coefficients))
    matrix = np.vstack([selection, averages])
    return Posterior(matrix @ posterior.mean, matrix @ posterior.covariance @ matrix.T)


def get_mean_weight(model: FittedModel, term: FittedTerm) -> float:
    """Return the weight of the model's mean in the band of ``term`` under ``se_with_mean``."""
    if term.is_smooth:
        return float(model.call_r("get_mean_weight", term_start=term.r_start).item())
    # The effects of a factor's levels are contrasts, which do not depend on the mean.
    return float(bool(term.continuous))


def join_indices(terms: Sequence[FittedTerm]) -> IndexArray:
    """Return the coefficient indices of all ``terms``."""
    return np.concatenate([term.coefficient_indices for term in terms])
