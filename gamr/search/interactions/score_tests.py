"""Score tests of further columns, on the working residuals of an additive model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gamr._utils.typing import FloatArray, IndexArray
from gamr.search.interactions.marginals import MAX_DEGREE, MarginalBasis
from gamr.search.rules.clustering import compute_clustering, compute_group_correlation
from gamr.search.rules.glm import GLMSolver
from gamr.search.rules.spans import orthonormalize_by_gram
from gamr.search.rules.thresholds import MIN_RELATIVE_SCALE
from gamr.search.space import SearchSpace
from gamr.search.workspace import Theta

# Less than this fraction of a column's sum of squares, left by a projection, is rounding error.
RANK_TOLERANCE = 1e-8
# A row with a higher leverage has a residual that is mostly rounding error.
MAX_LEVERAGE = 0.99


class ScoreTest(NamedTuple):
    """Sorts the strongest evidence first, also among p-values that underflow to 0."""

    p_value: float
    negated_statistic: float


NO_EVIDENCE = ScoreTest(1.0, 0.0)


class WorkingModel:
    """The least-squares approximation of an unpenalized fit of ``spans`` to ``space``.

    Parameters
    ----------
    space : SearchSpace
        Its family has one linear predictor.
    theta : float, tuple or None
        The family's parameter, on mgcv's working scale.
    spans : sequence of ndarray
        The orthonormal columns of each term that is not a random effect.
    random_effects : sequence of (ndarray, float)
        The columns of each random effect, and its edf as a fraction of their number.
    groups : ndarray or None
        The group of each row, if rows may be correlated in a way that no random effect models.
    """

    def __init__(
        self,
        space: SearchSpace,
        theta: Theta | None,
        spans: Sequence[FloatArray],
        random_effects: Sequence[tuple[FloatArray, float]] = (),
        groups: IndexArray | None = None,
    ) -> None:
        solver = GLMSolver(space, theta)
        fit = solver.extend_fit(solver.null_fit, spans)
        self._whitener, self._groups = space.data.whitener, groups
        self._root_weights = np.sqrt(fit.state.weights)[:, None]
        self._row_count = int(np.count_nonzero(fit.state.weights))
        null_scale = solver.null_fit.state.deviance / space.n_rows
        self._min_scale = 1.0 if space.family.has_known_scale else MIN_RELATIVE_SCALE * null_scale
        # Subtracting this fraction of each group's mean makes balanced groups' errors independent.
        self._random_effects = [
            (_orthonormalize(self._root_weights * span), 1 - np.sqrt(max(1 - edf_fraction, 0)))
            for span, edf_fraction in random_effects
        ]
        self._basis = np.empty((space.n_rows, 0))
        self._residuals = self._remove_random_effects(fit.state.pearson_residuals)
        self._extend_basis(self._remove_random_effects(self._root_weights * fit.design))

    def add_columns(self, columns: FloatArray) -> None:
        """Adjust the residuals and every later test for ``columns``."""
        self._extend_basis(self._whiten_columns(columns))

    def test_main_effect(self, marginal: MarginalBasis) -> ScoreTest:
        """Test what the model lacks of the main effect of ``marginal``."""
        columns = self._whiten_columns(marginal.main_effect)
        return self._test_blocks([columns], np.empty((len(columns), 0)))

    def test_pair(self, first: MarginalBasis, second: MarginalBasis) -> ScoreTest:
        """Test the products of ``first`` and ``second``, given the model and both main effects.

        The products up to each degree are tested, so that a simple interaction loses little power.
        """
        parents = self._whiten_columns(np.hstack([first.main_effect, second.main_effect]))
        products, degrees = first.multiply_functions(second)
        products = self._whiten_columns(products)
        blocks = [products[:, degrees == degree] for degree in np.unique(degrees)]
        return self._test_blocks(blocks, _orthonormalize(parents, self._basis))

    def approximate_pair_tests(self, marginals: Sequence[MarginalBasis]) -> FloatArray:
        """Return a matrix that orders all pairs of ``marginals``: higher is stronger evidence.

        It takes two matrix products, because it treats the products of functions as uncorrelated
        with each other and with the model.
        """
        functions = np.hstack([marginal.functions for marginal in marginals], dtype=np.float32)
        degrees = np.concatenate([marginal.degrees for marginal in marginals])
        starts = np.cumsum([0, *(len(marginal.degrees) for marginal in marginals[:-1])])
        gradient = self._root_weights * self._residuals[:, None]
        gradient = (gradient / (np.abs(gradient).max() or 1)).astype(np.float32)
        scores = functions.T @ (gradient * functions)
        squares = np.abs(gradient) * functions**2
        statistics = scores**2 / np.maximum(squares.T @ squares, np.finfo(np.float32).tiny)
        deviates = []
        for degree in range(1, MAX_DEGREE + 1):
            mask = degrees <= degree
            sums = np.add.reduceat(
                np.add.reduceat(statistics * mask, starts, 1) * mask[:, None], starts
            )
            counts = np.add.reduceat(mask, starts, dtype=np.intp)
            df = np.outer(counts, counts)
            # Wilson and Hilferty's normal approximation makes different df comparable.
            deviates.append((np.cbrt(sums / df) - 1 + 2 / (9 * df)) * np.sqrt(4.5 * df))
        return np.asarray(np.max(deviates, axis=0))

    def _test_blocks(self, blocks: Sequence[FloatArray], nuisance: FloatArray) -> ScoreTest:
        """Test the first of ``blocks``, the first two and so on, with Bonferroni's correction.

        ``nuisance`` is orthonormal, and orthogonal to the model.
        """
        residuals = self._residuals - nuisance @ (self._residuals @ nuisance)
        residual_df = self._row_count - self._basis.shape[1] - nuisance.shape[1]
        scale = max(float(residuals @ residuals) / max(residual_df, 1), self._min_scale)
        leverages = np.minimum(self._leverages + np.vecdot(nuisance, nuisance), MAX_LEVERAGE)
        deviations = np.abs(residuals) / np.sqrt(1 - leverages)
        tested, tests = nuisance[:, :0], []
        for block in blocks:
            added = _orthonormalize(block, self._basis, nuisance, tested)
            tested = np.hstack([tested, added])
            if not (added.size and scale and tested.shape[1] < residual_df):
                continue
            scores, weighted = residuals @ tested, tested * deviations[:, None]
            # The sandwich estimate allows for unequal variances. It is too small where a rare event
            # never occurs, so the model's own variance is a lower limit.
            variances, directions = np.linalg.eigh(weighted.T @ weighted)
            robust = np.sum(
                (scores @ directions) ** 2 / np.maximum(variances, RANK_TOLERANCE * scale)
            )
            statistic = min(float(robust), float(scores @ scores) / scale)
            if self._group_correlation:
                statistic /= 1 + self._group_correlation * compute_clustering(tested, self._groups)
            tests.append(ScoreTest(float(chdtrc(tested.shape[1], statistic)), -statistic))
        return combine_tests(tests)

    def _extend_basis(self, whitened: FloatArray) -> None:
        added = _orthonormalize(whitened, self._basis)
        self._basis = np.hstack([self._basis, added])
        self._residuals = self._residuals - added @ (self._residuals @ added)
        self._leverages = np.vecdot(self._basis, self._basis)
        self._group_correlation = compute_group_correlation(self._residuals, self._groups)

    def _whiten_columns(self, columns: FloatArray) -> FloatArray:
        if self._whitener:
            columns = self._whitener.whiten_columns(columns)
        return self._remove_random_effects(self._root_weights * columns)

    def _remove_random_effects(self, columns: FloatArray) -> FloatArray:
        for basis, fraction in self._random_effects:
            columns = columns - fraction * (basis @ (basis.T @ columns))
        return columns


def combine_tests(tests: Sequence[ScoreTest]) -> ScoreTest:
    """Return the strongest of ``tests``, with Bonferroni's correction for their number."""
    if not tests:
        return NO_EVIDENCE
    p_value, negated_statistic = min(tests)
    return ScoreTest(min(p_value * len(tests), 1.0), negated_statistic)


def _orthonormalize(columns: FloatArray, *bases: FloatArray) -> FloatArray:
    """Return an orthonormal basis of ``columns`` less their projections on the ``bases``."""
    tolerance = RANK_TOLERANCE * np.einsum("ij,ij->j", columns, columns).max(initial=0)
    for basis in bases:
        if basis.size:
            columns = columns - basis @ (basis.T @ columns)
    return orthonormalize_by_gram(columns, tolerance)
