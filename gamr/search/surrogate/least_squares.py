"""Penalized least squares from a Gram matrix, with smoothing parameters that approximate REML."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, lapack
from scipy.special import fdtrc
lazy from scipy.optimize import nnls

from gamr._utils.typing import FloatArray, IndexArray
from gamr.search.algebra import compute_inverse_root
from gamr.search.design_matrix import BlockDesignMatrix
from gamr.search.tuning import (
    INITIAL_SMOOTHING,
    MAX_PENALTY,
    MAX_SMOOTHING,
    MAX_SMOOTHING_UPDATES,
    MIN_SMOOTHING,
    SMOOTHING_EDF_TOLERANCE,
    SMOOTHING_GRID_SIZE,
    UNDAMPED_SMOOTHING_UPDATES,
)

UNIT_GRID = np.linspace(0, 1, SMOOTHING_GRID_SIZE)


@dataclass(frozen=True)
class NormalEquations:
    """X'WX, X'Wy and y'Wy of a centred design and response; ``scale`` is None if it is unknown.

    ``prior`` is the fixed penalty on each coefficient, which ``gram`` does not include.
    """

    gram: FloatArray
    cross_product: FloatArray
    total_ss: float
    n_rows: int
    scale: float | None
    prior: float = 0


@dataclass(frozen=True, eq=False)
class PenalizedFit:
    """The solution of ``equations`` with a diagonal ``penalty``.

    ``inverse * scale`` is the covariance of ``coefficients``, and ``edf`` has one value for each.
    """

    equations: NormalEquations
    design: BlockDesignMatrix
    penalty: FloatArray
    inverse: FloatArray
    coefficients: FloatArray
    edf: FloatArray
    residual_ss: float
    residual_df: float
    scale: float

    @cached_property
    def term_edf(self) -> list[float]:
        """The edf of each term."""
        return [float(self.edf[columns].sum()) for columns in self.design.column_slices]

    @cached_property
    def penalized_ss(self) -> float:
        """The residual sum of squares plus the penalty."""
        return self.residual_ss + float(
            (self.penalty + self.equations.prior) @ self.coefficients**2
        )

    @cached_property
    def p_values(self) -> FloatArray:
        """Each term's Wald p-value, on as many of its principal directions as it has edf."""
        shrinkage = self.inverse * (self.penalty + self.equations.prior)
        reference_df = 1 - np.einsum("ij,ji->i", shrinkage, shrinkage)
        statistics, ranks = [], []
        for block, columns in zip(self.design.blocks, self.design.column_slices, strict=True):
            variances, directions, _ = lapack.dsyev(self.inverse[columns, columns])
            squares = (self.coefficients[columns] @ directions) ** 2 / np.maximum(variances, 1e-300)
            if block.is_fully_penalized:  # mgcv's test of a random effect, by Satterthwaite.
                influence = np.eye(len(variances)) - shrinkage[columns, columns]
                mean = max(float(np.trace(influence)), 1e-12)
                statistics.append(squares.sum() / (mean * self.scale))
                ranks.append(mean**2 / max(float(np.sum(influence * influence.T)), 1e-24))
                continue
            rank = max(float(reference_df[columns].sum()), 1.0)
            weights = np.minimum(np.maximum(rank - np.arange(len(variances))[::-1], 0), 1)
            statistics.append(weights @ squares / (rank * self.scale))
            ranks.append(rank)
        # With a known scale, the F test tends to a chi-squared test.
        denominator_df = self.residual_df if self.equations.scale is None else 1e9
        return np.asarray(fdtrc(ranks, denominator_df, statistics))

    def compute_complexity(self) -> float:
        """Return the marginal AIC less the penalized deviance."""
        penalized = np.flatnonzero(self.penalty)
        gram = self.equations.gram[np.ix_(penalized, penalized)]
        root = compute_inverse_root(gram, self.penalty[penalized])
        log_determinant_ratio = -np.log(root.diagonal() ** 2 * self.penalty[penalized]).sum()
        smooth_count = sum(bool(block.penalty_diagonal[0]) for block in self.design.blocks)
        parameter_count = len(self.penalty) - len(penalized) + smooth_count
        return float(log_determinant_ratio + 2 * parameter_count)

    def compute_removal_loss(self, columns: IndexArray) -> float:
        """Return the increase in `penalized_ss` if the coefficients of ``columns`` are set to 0."""
        root = compute_inverse_root(self.inverse[np.ix_(columns, columns)])
        return float(np.sum((root @ self.coefficients[columns]) ** 2))


def solve_penalized(
    equations: NormalEquations, design: BlockDesignMatrix, penalty: FloatArray
) -> PenalizedFit:
    """Solve ``equations`` with a fixed ``penalty`` on each coefficient."""
    total_penalty = penalty + equations.prior
    root = compute_inverse_root(equations.gram, total_penalty)
    inverse = root.T @ root
    coefficients = inverse @ equations.cross_product
    edf = np.vecdot(inverse, equations.gram)
    explained_ss = float(coefficients @ (equations.cross_product + total_penalty * coefficients))
    residual_ss = max(equations.total_ss - explained_ss, equations.total_ss * 1e-14, 1e-300)
    residual_df = max(equations.n_rows - 1 - float(edf.sum()), 0.5)
    scale = equations.scale or residual_ss / residual_df
    return PenalizedFit(
        equations, design, penalty, inverse, coefficients, edf, residual_ss, residual_df, scale
    )


def fit_smoothed(
    equations: NormalEquations, design: BlockDesignMatrix, initial_penalty: FloatArray | None = None
) -> PenalizedFit:
    """Solve ``equations`` with smoothing parameters that maximize the marginal likelihood.

    The bases are orthonormal and their penalties diagonal, so the likelihood is nearly separable
    by coefficient, and its gradient exactly so. Each update maximizes the separable form over a
    grid of smoothing parameters.
    """
    diagonal = np.concatenate([np.empty(0), *(block.penalty_diagonal for block in design.blocks)])
    penalized = np.flatnonzero(diagonal)
    if not penalized.size:
        return solve_penalized(equations, design, diagonal)
    first_columns = [columns.start for columns in design.column_slices if diagonal[columns.start]]
    smooth_offsets = np.searchsorted(penalized, first_columns)
    smooth_indices = np.searchsorted(first_columns, penalized, side="right") - 1
    log_min = np.log(MIN_SMOOTHING / diagonal[first_columns])
    log_range = np.log(MAX_SMOOTHING) - log_min
    smoothing_grid = np.exp(log_min[:, None] + log_range[:, None] * UNIT_GRID)
    penalty_grid = diagonal[penalized, None] * smoothing_grid[smooth_indices] + equations.prior

    if (penalty := initial_penalty) is None:
        penalty = np.minimum(INITIAL_SMOOTHING * diagonal, MAX_PENALTY)
    fit = solve_penalized(equations, design, penalty)
    for update in range(MAX_SMOOTHING_UPDATES):
        variance = fit.inverse.diagonal()[penalized]
        information = np.maximum(fit.edf[penalized] / variance, 0)
        signal = (fit.coefficients[penalized] / variance) ** 2 / fit.scale
        precision = penalty_grid + information[:, None]
        likelihood = np.log(penalty_grid / precision) + signal[:, None] / precision
        maxima = _locate_maxima(np.add.reduceat(likelihood, smooth_offsets))
        smoothing = np.exp(log_min + log_range * maxima)
        proposal = np.minimum(diagonal[penalized] * smoothing[smooth_indices], MAX_PENALTY)
        edf_changes = information / (information + proposal + equations.prior) - fit.edf[penalized]
        if np.abs(np.add.reduceat(edf_changes, smooth_offsets)).max() < SMOOTHING_EDF_TOLERANCE:
            break
        penalty = penalty.copy()
        is_damped = update >= UNDAMPED_SMOOTHING_UPDATES
        penalty[penalized] = np.sqrt(proposal * penalty[penalized]) if is_damped else proposal
        fit = solve_penalized(equations, design, penalty)
    is_constrained = any(block.monotone_constraints is not None for block in design.blocks)
    return _enforce_monotonicity(fit) if is_constrained else fit


def _enforce_monotonicity(fit: PenalizedFit) -> PenalizedFit:
    """Project the coefficients of ``fit`` onto its monotone constraints, by the dual problem."""
    equations = fit.equations
    constraints = block_diag(
        *(
            np.zeros((1, len(block.gram_indices)))
            if block.monotone_constraints is None
            else block.monotone_constraints
            for block in fit.design.blocks
        )
    )
    root = compute_inverse_root(equations.gram, fit.penalty)
    multipliers, _ = nnls(
        root @ constraints.T, -root @ equations.cross_product, maxiter=100 * len(constraints)
    )
    coefficients = fit.coefficients + fit.inverse @ (constraints.T @ multipliers)
    explained_ss = coefficients @ (2 * equations.cross_product - equations.gram @ coefficients)
    residual_ss = max(equations.total_ss - float(explained_ss), fit.residual_ss)
    return replace(fit, coefficients=coefficients, residual_ss=residual_ss)


def _locate_maxima(curves: FloatArray) -> FloatArray:
    """Return where each row of ``curves`` peaks on ``UNIT_GRID``, by parabolic interpolation."""
    peaks = curves.argmax(axis=1)
    centers = np.minimum(np.maximum(peaks, 1), len(UNIT_GRID) - 2)
    left, center, right = curves[np.arange(len(peaks)), centers + np.array([[-1], [0], [1]])]
    shifts = 0.5 * (right - left) / np.maximum(2 * center - left - right, 1e-12)
    return np.asarray((peaks + shifts * (peaks == centers)) * UNIT_GRID[1])
