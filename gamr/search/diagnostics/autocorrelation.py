"""Detection of correlation between the residuals of consecutive input rows."""

from math import sqrt

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray
from gamr.search.context import SearchContext
from gamr.search.evaluation import Evaluation, get_fitted_terms
from gamr.search.space import SearchSpace
from gamr.search.surrogate.irls import LinearizedProblem
from gamr.search.tuning import (
    AUTOCORRELATION_SCREEN_FACTOR,
    MAX_SORTED_REVERSAL_RATIO,
    MIN_AUTOCORRELATION,
    MIN_AUTOCORRELATION_Z,
)


def find_autocorrelation(context: SearchContext, best: Evaluation) -> float | None:
    """Return the lag-1 autocorrelation of the Pearson residuals of ``best``, if it matters.

    mgcv fits ``best`` again only if the surrogate's residuals come near the thresholds.
    """
    space = context.space
    if space.family.is_multiclass or space.family.is_survival:  # mgcv has no Pearson residuals.
        return None
    if space.data.series is not None or _is_sorted_by_target(space):
        return None
    edf = 1 + sum(term.edf for term in best.terms)
    # After a search of a subsample, the surrogate would need the bases of all rows.
    if context.subsample_context is None:
        problem = context.linearize_at(best)
        assert isinstance(problem, LinearizedProblem)
        residuals = problem.estimate_pearson_residuals()
        if _test_residuals(space, residuals, edf, AUTOCORRELATION_SCREEN_FACTOR) is None:
            return None
    residuals = context.resources.workspace.compute_pearson_residuals(get_fitted_terms(space, best))
    return _test_residuals(space, residuals, edf)


def _test_residuals(
    space: SearchSpace, residuals: FloatArray, edf: float, threshold_factor: float = 1
) -> float | None:
    """Return the autocorrelation of ``residuals``, or None if it is below a threshold."""
    ordered = residuals[np.argsort(space.data.original_row_indices)]
    products = ordered[:-1] * ordered[1:]
    if space.significance.has_design_effects:
        products = products[~_find_pairs_within_groups(space)]  # The tests allow for those.
    # Dividing by the products' own norm keeps the statistic standard normal with unequal variances,
    # and keeps one adjacent pair of outliers or rare events from adding more than 1 to it.
    total, norm = float(products.sum()), sqrt(products @ products)
    if not abs(total) > threshold_factor * MIN_AUTOCORRELATION_Z * norm:
        return None
    autocorrelation = total / float(ordered @ ordered)
    # Fitting rows that are sorted by a feature or group makes independent residuals alternate.
    negative_bias = edf / max(space.n_rows - edf, 1)
    size = max(autocorrelation, -autocorrelation - negative_bias)
    return autocorrelation if size > threshold_factor * MIN_AUTOCORRELATION else None


def _is_sorted_by_target(space: SearchSpace) -> bool:
    """Return whether the target is monotone in nearly all rows, or in those of each group."""
    y = space.data.y[np.argsort(space.data.original_row_indices)]
    steps = np.diff(y)
    if (is_within_group := _find_pairs_within_groups(space)).sum() > len(steps) / 2:
        steps = steps[is_within_group]
    frequencies = np.unique(y, return_counts=True)[1] / len(y)
    expected_reversals = len(steps) * (1 - frequencies @ frequencies) / 2
    reversals = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    return bool(reversals <= MAX_SORTED_REVERSAL_RATIO * expected_reversals)


def _find_pairs_within_groups(space: SearchSpace) -> BoolArray:
    """Mark each pair of consecutive input rows that has one group label."""
    data = space.data
    if data.groups is None:
        return np.zeros(data.n_rows - 1, dtype=bool)
    return np.asarray(np.diff(data.groups[np.argsort(data.original_row_indices)]) == 0)
