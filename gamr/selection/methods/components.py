"""Regressions on latent components, with features ranked by jackknife t-statistics.

The computation uses the principal axes of the features. In those coordinates the Gram matrix is
diagonal, and omitting a row is a rank-one downdate.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from gamr._utils.typing import FloatArray
from gamr.selection.base import LEAST_SQUARES_FAMILIES
from gamr.selection.data import SelectionData
from gamr.selection.numerics.linear_predictor import LinearPredictor
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

# A direction with at most this fraction of the largest variance is numerically null.
VARIANCE_TOLERANCE = 1e-13
# The number of leave-one-out fits per batch, which bounds the memory of PLSR's 3-D arrays.
BATCH_SIZE = 64


@dataclass(frozen=True)
class Downdates:
    """Regressions with X'X = diag(variances) − zz' and X'y = s, for each row of `z` and `s`."""

    variances: FloatArray
    z: FloatArray
    s: FloatArray


class ComponentMethod(NumericMethod):
    """A regression with as many components as the features to select can have columns."""

    kind = "factor"
    supported_families = LEAST_SQUARES_FAMILIES

    @abstractmethod
    def _solve_downdates(self, fits: Downdates, component_count: int) -> FloatArray:
        """Return the coefficients of `fits`, with one row per regression."""

    def _select_features(self, data: SelectionData) -> SelectionResult:
        slopes, t_values = self._compute_jackknife(
            data.standardized, data.y, self._resolve_max_columns(data)
        )
        return replace(
            self._select_top_scores(data, np.abs(t_values)),
            predictor=LinearPredictor.from_standardized(data, np.arange(len(slopes)), slopes),
            required_columns=data.feature_names,
        )

    def _compute_jackknife(
        self, x: FloatArray, y: FloatArray, component_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the slopes of the centered `x`, and the t-statistics of ``pls::jack.test``."""
        n, y = len(y), y - y.mean()
        _, singular_values, axes = np.linalg.svd(x, full_matrices=False)
        axes = axes[singular_values**2 > VARIANCE_TOLERANCE * singular_values[0] ** 2]
        variances, products = singular_values[: len(axes)] ** 2, axes @ (y @ x)
        component_count = min(component_count, len(axes))

        def fit_excluding_rows(rows: FloatArray) -> FloatArray:
            # The factor accounts for the change in the mean of the remaining rows.
            rows = rows * np.sqrt(n / (n - 1))
            z = rows[:, :-1] @ axes.T
            fits = Downdates(variances, z, products - z * rows[:, -1:])
            return np.asarray(self._solve_downdates(fits, component_count) @ axes)

        rows, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
        starts = range(0, len(rows), BATCH_SIZE)
        replicates = np.vstack([fit_excluding_rows(rows[i : i + BATCH_SIZE]) for i in starts])
        slopes = fit_excluding_rows(np.zeros_like(rows[:1]))[0]
        errors = np.sqrt(counts @ (replicates - counts @ replicates / n) ** 2 * (n - 1) / n)
        # In an exact fit, an irrelevant feature's slope and standard error are both rounding error.
        min_error = max(1e-12 * np.abs(slopes).max(), np.finfo(float).tiny)
        return slopes, slopes / np.maximum(errors, min_error)


@register(map={})
class PCR(ComponentMethod):
    """Select the largest jackknife t-statistics of a principal component regression.

    The regression has `max_features` components, and more for the indicators of categories.
    `predict` uses it, and so reads every feature.
    """

    def _solve_downdates(self, fits: Downdates, component_count: int) -> FloatArray:
        diagonal, rank = np.diag(fits.variances), len(fits.variances)
        coefficients = np.empty_like(fits.s)
        for i, (z, s) in enumerate(zip(fits.z, fits.s, strict=True)):
            values, vectors = eigh(
                diagonal - np.outer(z, z), subset_by_index=(rank - component_count, rank - 1)
            )
            values[values <= VARIANCE_TOLERANCE * fits.variances[0]] = np.inf
            coefficients[i] = vectors @ (s @ vectors / values)
        return coefficients


@register(map={})
class PLSR(ComponentMethod):
    """Select the largest jackknife t-statistics of a partial least squares regression.

    The regression has `max_features` components, and more for the indicators of categories.
    `predict` uses it, and so reads every feature.
    """

    def _solve_downdates(self, fits: Downdates, component_count: int) -> FloatArray:
        """Run the kernel algorithm of Dayal and MacGregor, vectorized over `fits`."""
        coefficients, s = np.zeros_like(fits.s), fits.s.copy()
        weights, loadings = np.zeros((2, len(s), component_count, s.shape[1]))
        for a in range(component_count):
            r = s - (s[:, None] @ loadings[:, :a].mT @ weights[:, :a])[:, 0]
            product = fits.variances * r - fits.z * _dot_rows(fits.z, r)
            variance = _dot_rows(r, product)
            # Infinite variance adds no component to a converged fit, or in a null direction.
            is_converged = _dot_rows(s, s) <= VARIANCE_TOLERANCE**2 * _dot_rows(fits.s, fits.s)
            is_null = variance <= VARIANCE_TOLERANCE * fits.variances[0] * _dot_rows(r, r)
            variance[is_converged | is_null] = np.inf
            step = _dot_rows(r, s) / variance
            coefficients += step * r
            s -= step * product
            weights[:, a], loadings[:, a] = r, product / variance
        return coefficients


def _dot_rows(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.asarray(np.vecdot(a, b)[:, None])
