"""The linearized problem of a family whose linear predictors all have the same terms.

A stacked basis has one copy of each function for each linear predictor. The copy of function ``f``
for predictor ``j`` has the Gram index ``f * predictor_count + j``.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.model.families.derivatives import LossDerivatives
from gamr.model.terms import SizedTerms
from gamr.search.basis import BasisCache
from gamr.search.design_matrix import BlockDesignMatrix, TermBasis
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.surrogate.least_squares import NormalEquations, PenalizedFit, fit_smoothed
from gamr.search.tuning import (
    CONVERGENCE_TOLERANCE,
    MAX_DEVIANCE_RATIO,
    MAX_IRLS_ITERATIONS,
    MAX_STEP_HALVINGS,
)


@dataclass(frozen=True, eq=False)
class StackedBases:
    """The part of `BasisCache` that a surrogate reads, for the stacked bases of ``source``."""

    source: BasisCache
    predictor_count: int

    def get_design(self, sized_terms: SizedTerms) -> BlockDesignMatrix:
        """Return one block for each of ``sized_terms``, with its columns ordered by predictor.

        The ``functions`` and ``loadings`` of a block remain those of one predictor.
        """
        design, count = self.source.get_design(sized_terms), self.predictor_count
        blocks = [
            replace(
                block,
                gram_indices=self._stack_indices(block.gram_indices).T.ravel(),
                penalty_diagonal=np.tile(block.penalty_diagonal, count),
            )
            for block in design.blocks
        ]
        return replace(design, blocks=blocks)

    def iter_batches(
        self, feature_mask: BoolArray, *, for_concurvity: bool
    ) -> Iterator[tuple[IndexArray, IndexArray]]:
        """Yield the batches of `BasisCache.iter_batches`, with the roughest functions first."""
        batches = self.source.iter_batches(feature_mask, for_concurvity=for_concurvity)
        for features, indices in batches:
            yield features, self._stack_indices(indices).reshape(len(features), -1)

    def is_fully_penalized(self, starts: IndexArray) -> BoolArray:
        """Mark the bases without a null space, given their first stacked indices ``starts``."""
        return self.source.is_fully_penalized(starts // self.predictor_count)

    def _stack_indices(self, indices: IndexArray) -> IndexArray:
        return indices[..., None] * self.predictor_count + np.arange(self.predictor_count)


@dataclass(frozen=True, eq=False)
class StackedState:
    """The quadratic approximation of the loss at ``eta``, which has one column a predictor.

    The intercepts are profiled out, and all sums of squares are in units of `weight_mean`.
    """

    eta: FloatArray
    derivatives: LossDerivatives
    prior = 0.0
    minimum_loss = 0.0

    @property
    def residuals(self) -> FloatArray:
        """The deviance residuals."""
        return self.derivatives.residuals

    @cached_property
    def deviance(self) -> float:
        """The exact deviance at ``eta``."""
        return float(self.residuals @ self.residuals)

    @cached_property
    def weight_mean(self) -> float:
        """The mean information of one row about one of its linear predictors."""
        return float(self.derivatives.information.diagonal(axis1=1, axis2=2).mean())

    def approximate_deviance(self, residual_ss: float) -> float:
        """Return the deviance of a solution of `create_equations` that leaves ``residual_ss``."""
        return self.weight_mean * residual_ss

    def create_equations(self, gram: FloatArray, cross_product: FloatArray) -> NormalEquations:
        """Return the equations of a design with X'WX = ``gram`` and X'Wy = ``cross_product``."""
        scale = 1 / self.weight_mean
        return NormalEquations(gram, cross_product, self._total_ss, self.eta.size, scale)

    def compute_gram(self, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return the stacked X'WX between the functions in the rows of ``left`` and ``right``."""
        count = self.eta.shape[1]
        gram = np.empty((len(left), count, len(right), count))
        for first, second in zip(*np.triu_indices(count), strict=True):
            products = (left * self._weights[:, first, second]) @ right.T
            gram[:, first, :, second] = gram[:, second, :, first] = products
        left_sums, right_sums = (
            np.tensordot(functions, self._weights, 1).reshape(-1, count)
            for functions in (left, right)
        )
        explained = left_sums @ self._intercept_inverse @ right_sums.T
        return np.asarray(gram.reshape(explained.shape) - explained)

    def compute_cross_product(self, functions: FloatArray) -> FloatArray:
        """Return the stacked X'Wy of the rows of ``functions``."""
        return np.ravel(functions @ self._weighted_response)

    def add_intercepts(self, effects: FloatArray) -> FloatArray:
        """Return ``effects`` plus the intercepts that minimize the approximation."""
        residuals = np.matvec(self._weights, self.eta - effects) + self._gradient
        return np.asarray(effects + self._intercept_inverse @ residuals.sum(axis=0))

    @cached_property
    def _weights(self) -> FloatArray:
        return self.derivatives.information / self.weight_mean

    @cached_property
    def _gradient(self) -> FloatArray:
        return self.derivatives.gradient / self.weight_mean

    @cached_property
    def _intercept_inverse(self) -> FloatArray:
        return np.linalg.pinv(self._weights.sum(axis=0), hermitian=True)

    @cached_property
    def _centred_eta(self) -> FloatArray:
        return self.eta - self.add_intercepts(np.zeros_like(self.eta))

    @cached_property
    def _weighted_response(self) -> FloatArray:
        return np.asarray(np.matvec(self._weights, self._centred_eta) + self._gradient)

    @cached_property
    def _total_ss(self) -> float:
        increase = np.vdot(self._centred_eta, self._weighted_response + self._gradient)
        return self.deviance / self.weight_mean + float(increase)


class StackedProducts:
    """The X'WX and X'Wy of all stacked functions of ``bases`` in ``state``, extended on demand."""

    def __init__(self, bases: BasisCache, state: StackedState) -> None:
        self._bases, self._state = bases, state
        self._function_count = 0
        self._gram, self._cross_products = np.empty((0, 0)), np.empty(0)

    def __getitem__(self, indices: IndexArray) -> FloatArray:
        self._add_new_functions()
        return self._cross_products[indices]

    def get_block(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return X'WX at ``rows`` and ``columns``; ``rows`` may have batch axes."""
        self._add_new_functions()
        return self._gram[rows[..., None], columns]

    def get_diagonal_block(self, indices: IndexArray) -> FloatArray:
        """Return the principal submatrix of X'WX at ``indices``, which may have batch axes."""
        return self.get_block(indices, indices[..., None, :])

    def _add_new_functions(self) -> None:
        start, stop = self._function_count, self._bases.function_count
        if start == stop:
            return
        functions = self._bases.get_design_in_range(0, stop).evaluate_functions()
        added = self._state.compute_gram(functions[start:], functions)
        self._gram = np.vstack([np.hstack([self._gram, added[:, : len(self._gram)].T]), added])
        self._cross_products = self._state.compute_cross_product(functions)
        self._function_count = stop


class StackedProblem:
    """As `LinearizedProblem`, with the information between the linear predictors."""

    def __init__(self, resources: SearchResources, subset: Subset) -> None:
        self._data = resources.space.data
        family = self._data.family
        self.subset = subset
        self.bases = StackedBases(resources.bases, family.predictor_count)
        self.state = self._compute_state(family.estimate_null_predictors(self._data.y))
        self.null_deviance = self.state.deviance
        if sized_terms := resources.get_initial_terms(subset):
            # If IRLS fails, the null model remains as a less accurate linearization.
            with suppress(np.linalg.LinAlgError):
                fit = self._fit_rows(self.state, self.bases.get_design(sized_terms))
                self.state = self.refine_fit(fit)[0]
        self.gram = self.cross_products = StackedProducts(resources.bases, self.state)

    def fit_design(self, design: BlockDesignMatrix) -> PenalizedFit:
        """Fit the stacked ``design`` from the caches, without reading the rows."""
        indices = design.gram_indices
        gram = self.gram.get_diagonal_block(indices)
        return self._solve(self.state.create_equations(gram, self.cross_products[indices]), design)

    def refine_fit(self, fit: PenalizedFit) -> tuple[StackedState, PenalizedFit]:
        """Continue IRLS on the rows from ``fit``, a result of `fit_design`."""
        state = self.state
        for _ in range(MAX_IRLS_ITERATIONS if fit.design.blocks else 0):
            predicted = state.approximate_deviance(fit.residual_ss)
            max_deviance = MAX_DEVIANCE_RATIO * max(predicted, state.deviance)
            state = self._take_step(state, fit, max_deviance)
            if abs(state.deviance - predicted) <= CONVERGENCE_TOLERANCE * state.deviance:
                break
            fit = self._fit_rows(state, fit.design, fit.penalty)
        return state, fit

    def _compute_state(self, eta: FloatArray) -> StackedState:
        return StackedState(eta, self._data.family.differentiate_loss(self._data.y, eta))

    def _take_step(
        self, state: StackedState, fit: PenalizedFit, max_deviance: float
    ) -> StackedState:
        """Move from ``state`` to ``fit``, halving the step until it is below ``max_deviance``."""
        count, design = self.bases.predictor_count, fit.design
        effects = sum(
            fit.coefficients[columns].reshape(count, -1) @ block.evaluate_functions(slice(None))
            for block, columns in zip(design.blocks, design.column_slices, strict=True)
        )
        eta = state.add_intercepts(np.transpose(effects))
        for _ in range(MAX_STEP_HALVINGS):
            next_state = self._compute_state(eta)
            if next_state.deviance < max_deviance and next_state.weight_mean > 0:
                return next_state
            eta = (eta + state.eta) / 2
        raise np.linalg.LinAlgError("No IRLS step keeps the deviance below max_deviance.")

    def _fit_rows(
        self, state: StackedState, design: BlockDesignMatrix, penalty: FloatArray | None = None
    ) -> PenalizedFit:
        """Fit ``design`` in ``state``, starting from ``penalty``."""
        count, functions = self.bases.predictor_count, design.evaluate_functions()
        order = np.concatenate(
            [
                np.arange(columns.start, columns.stop).reshape(-1, count).T.ravel()
                for columns in design.column_slices
            ]
        )
        gram = state.compute_gram(functions, functions)[np.ix_(order, order)]
        equations = state.create_equations(gram, state.compute_cross_product(functions)[order])
        return self._solve(equations, design, penalty)

    def _solve(
        self,
        equations: NormalEquations,
        design: BlockDesignMatrix,
        penalty: FloatArray | None = None,
    ) -> PenalizedFit:
        """Solve with a smoothing parameter for each term in each predictor, as mgcv does."""
        blocks = [part for block in design.blocks for part in self._split_block(block)]
        return replace(
            fit_smoothed(equations, replace(design, blocks=blocks), penalty), design=design
        )

    def _split_block(self, block: TermBasis) -> Iterator[TermBasis]:
        rows = block.gram_indices.reshape(self.bases.predictor_count, -1)
        diagonal = block.penalty_diagonal[: rows.shape[1]]
        return (replace(block, gram_indices=row, penalty_diagonal=diagonal) for row in rows)
