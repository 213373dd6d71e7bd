"""The linear map that makes the AR(1) errors of a search independent."""

from functools import cached_property

import numpy as np
lazy from scipy import sparse

from gamr._utils.typing import FloatArray
from gamr.data.series import SeriesIndex


class Whitener:
    """Whitens rows with the AR(1) coefficient ``rho`` along ``series``, and prior ``weights``.

    In a sample of the rows, those that were ``d`` steps apart have the correlation ``rho**d``.

    Attributes
    ----------
    log_determinant : float
        That of the errors' correlation matrix.
    """

    def __init__(self, series: SeriesIndex, rho: float, weights: FloatArray | None) -> None:
        order = np.argsort(series.positions)
        is_same_series = np.diff(series.series_ids[order]) == 0
        correlations = np.zeros(len(order))
        correlations[order[1:]] = is_same_series * rho ** np.diff(series.positions[order])
        deviations = np.sqrt(1 - correlations**2)
        lag = sparse.csr_array(
            (correlations[order[1:]], (order[1:], order[:-1])), shape=(len(order), len(order))
        )
        matrix = sparse.diags_array(1 / deviations) @ (sparse.eye_array(len(order)) - lag)
        self._matrix = matrix if weights is None else matrix @ sparse.diags_array(np.sqrt(weights))
        self.log_determinant = 2 * float(np.log(deviations).sum())

    def whiten_columns(self, columns: FloatArray) -> FloatArray:
        """Return the whitened ``columns``: a vector, or a matrix with one row per observation."""
        return np.asarray(self._matrix @ columns)

    def whiten_centred(self, columns: FloatArray) -> FloatArray:
        """Return `whiten_columns` of ``columns`` less their generalized least squares means."""
        whitened = self.whiten_columns(columns)
        return np.asarray(whitened - np.multiply.outer(self._constant, self._constant @ whitened))

    def apply_precision(self, vector: FloatArray) -> FloatArray:
        """Return the product of the errors' precision matrix and the centred ``vector``."""
        return np.asarray(self._matrix.T @ self.whiten_centred(vector))

    @cached_property
    def _constant(self) -> FloatArray:
        """The whitened intercept, with norm 1."""
        constant = self.whiten_columns(np.ones(self._matrix.shape[0]))
        return np.asarray(constant / np.linalg.norm(constant))
