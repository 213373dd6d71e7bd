"""Upper bounds on the score.

For any smoothing parameters, a fit is a linear predictor in the span of its bases, so its deviance
is at least the minimum over that span or any larger one. If the deviance is convex in the linear
predictor, then by duality any residuals that are orthogonal to the span give a lower bound on that
minimum. The residuals of one weighted least-squares fit are orthogonal and nearly optimal, so the
bound does not depend on the convergence of any iteration.

That fit has no ridge and no rank tolerance, because either would hide directions that mgcv can use.
Where collinear terms or unequal weights make the normal equations inaccurate, it is computed by a
QR factorization of the rows.
"""

from math import isfinite

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.model.terms import SizedTerms, count_coefficients
from gamr.search.algebra import compute_inverse_root, project_out, solve_if_well_conditioned
from gamr.search.basis import CrossProductCache
from gamr.search.design_matrix import BlockDesignMatrix
from gamr.search.objective import FitStatistics
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.surrogate.irls import LinearizedProblem
from gamr.search.surrogate.least_squares import NormalEquations
from gamr.search.tuning import (
    BOUND_MARGIN,
    MAX_BOUND_COEFFICIENTS,
    MAX_DUAL_ITERATIONS,
    MAX_QR_CELLS,
)

# No score exceeds this.
TRIVIAL_BOUND = 1.0


class TrivialBounds:
    """The bounds of a family that has none, so that a proof fits every admissible subset."""

    def compute_bound(
        self,
        span: SizedTerms,
        min_edf: int,
        cutoff: float = TRIVIAL_BOUND,
        min_features: int = 0,
        min_interactions: int = 0,
    ) -> float:
        """Return ``TRIVIAL_BOUND``. The parameters are those of `ScoreBounds.compute_bound`."""
        return TRIVIAL_BOUND


def create_bounds(resources: SearchResources, subset: Subset) -> ScoreBounds | TrivialBounds:
    """Return the bounds of the family of ``resources``, which are tightest near ``subset``."""
    if resources.space.family.has_likelihood_score:
        return TrivialBounds()
    return ScoreBounds(resources, LinearizedProblem(resources, subset))


class ScoreBounds:
    """Bounds that are valid for every subset, and tightest near ``problem.subset``."""

    def __init__(self, resources: SearchResources, problem: LinearizedProblem) -> None:
        space = resources.space
        self._data, self._family, self._objective = space.data, space.family, space.objective
        self._bases, self._problem, self._state = resources.bases, problem, problem.state
        # A discrete bam fits rounded columns, whose span differs from that of the bases.
        is_boundable = space.objective.is_deviance_based and not space.fit_options.is_bam
        self._dual = space.family.deviance_dual if is_boundable else None
        self._means = CrossProductCache(self._bases, self._state.weights / space.n_rows)

    def compute_bound(
        self,
        span: SizedTerms,
        min_edf: int,
        cutoff: float = TRIVIAL_BOUND,
        min_features: int = 0,
        min_interactions: int = 0,
    ) -> float:
        """Bound the score of every fit within ``span`` that has the three minimum counts.

        A prior only increases the deviance and adds a penalty, so the bound omits it.
        If an estimate of the bound exceeds ``cutoff``, the result may be ``TRIVIAL_BOUND``.
        """
        max_coefficients = min(self._data.n_rows - 1, MAX_BOUND_COEFFICIENTS)
        if self._dual is None or count_coefficients(span) > max_coefficients:
            return TRIVIAL_BOUND
        design = self._bases.get_design(span)
        if any(block.is_truncated or not block.spans_initial_basis for block in design.blocks):
            return TRIVIAL_BOUND
        equations, means = self._problem.create_equations(design), self._means[design.gram_indices]
        gram, cross_product = equations.gram, equations.cross_product
        squared_norms = gram.diagonal() + self._data.n_rows * means**2
        coefficients = solve_if_well_conditioned(gram, cross_product, squared_norms)

        def estimate_bound(explained_ss: float) -> float:
            deviance = self._state.approximate_deviance(equations.total_ss - explained_ss)
            return self._convert_deviance(deviance, min_edf, min_features, min_interactions)

        try:
            if coefficients is not None:
                estimate = estimate_bound(float(coefficients @ cross_product))
                if self._family.is_least_squares:
                    return estimate
            else:  # The ridge makes this too low for a bound, so it is only compared with cutoff.
                estimate = estimate_bound(np.sum((compute_inverse_root(gram) @ cross_product) ** 2))
            if estimate > cutoff and not self._family.is_least_squares:
                return TRIVIAL_BOUND
        except np.linalg.LinAlgError:
            return TRIVIAL_BOUND
        if self._state.whitener:  # The dual is a sum over independent rows.
            return TRIVIAL_BOUND
        deviance = self._compute_dual_deviance(design, equations, squared_norms, coefficients)
        return self._convert_deviance(deviance, min_edf, min_features, min_interactions)

    def _convert_deviance(
        self, min_deviance: float, min_edf: int, min_features: int, min_interactions: int
    ) -> float:
        """Return the score bound that these lower bounds imply."""
        null_deviance = self._problem.null_deviance
        statistics = FitStatistics(
            min_deviance,
            null_deviance,
            min_edf,
            feature_count=min_features,
            interaction_count=min_interactions,
        )
        bound = self._objective.compute_score(statistics) + BOUND_MARGIN
        return min(bound, TRIVIAL_BOUND) if isfinite(bound) else TRIVIAL_BOUND

    def _compute_dual_deviance(
        self,
        design: BlockDesignMatrix,
        equations: NormalEquations,
        squared_norms: FloatArray,
        coefficients: FloatArray | None,
    ) -> float:
        """Evaluate the dual, dropping the rows whose residuals are outside its domain.

        No row has a negative deviance, so a bound for the other rows is a bound for all.
        ``coefficients`` and ``squared_norms`` are as in `solve_if_well_conditioned`.
        """
        assert self._dual is not None
        data, state = self._data, self._state
        prior_weights = 1 if data.weights is None else data.weights
        offset = data.offset_or_zero
        means, weights = self._means[design.gram_indices], state.weights.copy()
        # The intercept becomes the first column, because dropping rows changes it.
        gram, cross_product, squared_norms = (
            np.pad(array, (1, 0))
            for array in (equations.gram, equations.cross_product, squared_norms)
        )
        gram[0, 0] = squared_norms[0] = weights.sum()
        solution = None if coefficients is None else np.pad(coefficients, (1, 0))
        for _ in range(MAX_DUAL_ITERATIONS):
            if solution is not None:
                fitted = design.compute_predictor(solution[1:]) + solution[0] - means @ solution[1:]
                residuals = weights * (state.centred_response - fitted)
            elif data.n_rows * len(gram) <= MAX_QR_CELLS:
                residuals = self._compute_residuals_by_qr(design, weights)
            else:
                break
            residuals *= state.weight_mean / prior_weights
            with np.errstate(invalid="ignore", divide="ignore"):
                duals = prior_weights * (self._dual(data.y, residuals) - 2 * residuals * offset)
            if not (rows := np.flatnonzero(~np.isfinite(duals))).size:
                return float(duals.sum())
            centred_values = design.evaluate_functions(rows) - means[:, None]
            values = np.vstack([np.ones(len(rows)), centred_values])
            gram -= (values * weights[rows]) @ values.T
            cross_product -= (values * weights[rows]) @ state.centred_response[rows]
            weights[rows] = 0
            solution = solve_if_well_conditioned(gram, cross_product, squared_norms)
        return 0.0

    def _compute_residuals_by_qr(
        self, design: BlockDesignMatrix, weights: FloatArray
    ) -> FloatArray:
        """Return ``weights`` times working residuals, orthogonal to ``design`` and a constant."""
        roots = np.sqrt(weights)
        functions = np.vstack([np.ones(design.n_rows), design.evaluate_functions()])
        functions *= roots
        return roots * project_out(functions.T, roots * self._state.centred_response)
