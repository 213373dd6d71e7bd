"""The base class and the cross-validation of penalized and Bayesian linear regressions.

Coefficient vectors refer to `SelectionData.standardized`, with the intercept first.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gamr._utils.typing import FloatArray, IndexArray
from gamr.errors import InputError
from gamr.selection.data import SelectionData
from gamr.selection.numerics.linear_predictor import LinearPredictor
from gamr.selection.numerics.ranking import argsort_descending
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod


class SparseLinearMethod(NumericMethod):
    """A method that fits one sparse linear model.

    Attributes
    ----------
    coefficients_ : Series
        The slope per standard deviation of each candidate, or of each of its indicators as
        "column=level". `predict` uses every nonzero slope.
    """

    def _select_from_coefficients(
        self, data: SelectionData, coefficients: FloatArray, inclusion: FloatArray | None = None
    ) -> SelectionResult:
        """Rank by `inclusion` probability if given, else by absolute slope; drop zero scores."""
        slopes = coefficients[1:]
        scores = np.abs(slopes) if inclusion is None else inclusion
        ranked_columns = (column for column in argsort_descending(scores) if scores[column] > 0)
        attributes = {"coefficients": pd.Series(slopes, data.layout.column_names)}
        if inclusion is not None:
            attributes["inclusion"] = pd.Series(inclusion, data.layout.column_names)

        nonzero = np.flatnonzero(slopes)
        return SelectionResult(
            self._select_leading_features(data, ranked_columns).features,
            LinearPredictor.from_standardized(data, nonzero, slopes[nonzero], coefficients[0]),
            required_columns=data.layout.get_feature_names(nonzero),
            fitted_attributes=attributes,
        )


def cross_validate_coefficients(
    data: SelectionData, fit_coefficients: Callable[[FloatArray, FloatArray], FloatArray]
) -> FloatArray:
    """Return mean test deviances: a row per fold, and a column per column of `fit_coefficients`."""
    x, y = data.standardized, data.y
    losses = []
    for split in data.splits:
        if len(split.test) == 0 or not _is_trainable_fold(data, split.train):
            continue
        coefficients = fit_coefficients(x[split.train], y[split.train])
        eta = coefficients[0] + x[split.test] @ coefficients[1:]
        observed = y[split.test, None]
        if data.is_binary:
            losses.append(2 * np.mean(np.logaddexp(0, eta) - observed * eta, axis=0))
        else:
            losses.append(np.mean((observed - eta) ** 2, axis=0))
    if not losses:
        raise InputError(
            "No fold of cv can be fitted: in each, the target or all features are constant, or a "
            "class has fewer than 2 training rows. Use more rows or more folds."
        )
    return np.array(losses)


def _is_trainable_fold(data: SelectionData, rows: IndexArray) -> bool:
    """Return whether the target and some feature vary on `rows`, with two rows per class."""
    counts = np.unique(data.y[rows], return_counts=True)[1]
    if len(counts) < 2 or (data.is_binary and counts.min() < 2):
        return False
    return bool(np.ptp(data.standardized[rows], axis=0).any())
