"""Iteratively reweighted least squares: a family's deviance as a local quadratic."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.model.spec import FitOptions
from gamr.search.basis import CrossProductCache, GramCache
from gamr.search.design_matrix import BlockDesignMatrix
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.evaluation import Dispersion
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.surrogate.least_squares import NormalEquations, PenalizedFit, fit_smoothed
from gamr.search.tuning import (
    CONVERGENCE_TOLERANCE,
    MAX_DEVIANCE_RATIO,
    MAX_IRLS_ITERATIONS,
    MAX_STEP_HALVINGS,
    MAX_WORKING_RESIDUAL,
)
from gamr.search.whitening import Whitener
from gamr.search.workspace import RWorkspace


@dataclass(frozen=True, eq=False)
class IRLSState:
    """The working response and weights at ``eta``, a linear predictor without its offset.

    Attributes
    ----------
    weights : ndarray
        The working weights, divided by their mean ``weight_mean``.
    residuals : ndarray
        The deviance residuals.
    scale : float or None
        The scale in units of ``weights``; None if it is unknown.
    prior : float
        The fixed penalty on each coefficient, in the same units.
    whitener : Whitener or None
        With AR(1) errors it replaces ``weights``, which are then 1, and whitens ``residuals``.
    minimum_loss : float
        With a likelihood score, -2 log likelihood less `deviance`.
    """

    eta: FloatArray
    response: FloatArray
    weights: FloatArray
    weight_mean: float
    residuals: FloatArray
    scale: float | None
    prior: float
    whitener: Whitener | None = None
    minimum_loss: float = 0

    @cached_property
    def deviance(self) -> float:
        """The exact deviance at ``eta``."""
        return float(self.residuals @ self.residuals)

    @cached_property
    def centred_response(self) -> FloatArray:
        """The working response less its weighted mean."""
        return np.asarray(self.response - np.mean(self.weights * self.response))

    @cached_property
    def weighted_response(self) -> FloatArray:
        """``weights * centred_response``: the Wy of X'Wy."""
        if self.whitener:
            return self.whitener.apply_precision(self.centred_response)
        return self.weights * self.centred_response

    def create_equations(self, gram: FloatArray, cross_product: FloatArray) -> NormalEquations:
        """Return the equations of a design with X'WX = ``gram`` and X'Wy = ``cross_product``."""
        row_count = len(self.eta)
        return NormalEquations(
            gram, cross_product, self._total_ss, row_count, self.scale, self.prior
        )

    def approximate_deviance(self, residual_ss: float) -> float:
        """Return the deviance of a fit to the working response that leaves ``residual_ss``."""
        return self.deviance + self.weight_mean * (residual_ss - self._residual_ss)

    def fit_design(
        self, design: BlockDesignMatrix, initial_penalty: FloatArray | None = None
    ) -> PenalizedFit:
        """Fit ``design`` to the working response, starting from ``initial_penalty``."""
        gram = design.compute_gram(self.whitener or self.weights)
        equations = self.create_equations(
            gram, design.compute_cross_product(self.weighted_response)
        )
        return fit_smoothed(equations, design, initial_penalty)

    @cached_property
    def _total_ss(self) -> float:
        return float(self.weighted_response @ self.centred_response)

    @cached_property
    def _residual_ss(self) -> float:
        if self.whitener:
            return self.deviance
        return float(self.weights @ (self.response - self.eta) ** 2)


@dataclass(frozen=True, eq=False)
class IRLSSolver:
    """Runs IRLS on the rows in ``workspace``, with a fixed ``dispersion`` if it has one."""

    workspace: RWorkspace
    family: Family
    options: FitOptions
    dispersion: Dispersion | None
    whitener: Whitener | None = None

    def compute_state(self, eta: FloatArray | None = None) -> IRLSState:
        """Linearize at ``eta``, by default near the mean of the target."""
        theta = self.dispersion.theta if self.dispersion else None
        reply = self.workspace.linearize_family(eta, theta)
        weights, working_residuals = reply["weights"], reply["response"] - reply["eta"]
        if whitener := self.whitener:
            residuals, ones = whitener.whiten_centred(working_residuals), np.ones(len(weights))
            return IRLSState(reply["eta"], reply["response"], ones, 1, residuals, None, 0, whitener)
        if self.family.has_likelihood_score or not self.family.link_function.has_target_units:
            # A row of nearly zero probability has an unbounded working residual. A larger weight
            # and a smaller residual give the same gradient, and so the same converged fit.
            excess = np.maximum(np.abs(working_residuals) / MAX_WORKING_RESIDUAL, 1)
            weights, working_residuals = weights * excess, working_residuals / excess
        weight_mean = float(weights.mean())
        # With prior weights, the Tweedie scale is far from the one that its residuals suggest.
        known_scale = self.options.scale or (1 if self.family.has_known_scale else None)
        scale = self.dispersion.scale if self.dispersion else known_scale
        return IRLSState(
            eta=reply["eta"],
            response=reply["eta"] + working_residuals,
            weights=weights / weight_mean,
            weight_mean=weight_mean,
            residuals=reply["residuals"],
            scale=scale / weight_mean if scale and weight_mean else scale,
            prior=self.options.prior_precision / len(weights) / (weight_mean or 1),
            minimum_loss=reply["minimum_loss"].item() if "minimum_loss" in reply else 0,
        )

    def iterate_to_convergence(
        self, state: IRLSState, fit: PenalizedFit
    ) -> tuple[IRLSState, PenalizedFit]:
        """Iterate from ``state``, in which the first iteration gave ``fit``.

        Raises LinAlgError if no step keeps the mean in the family's range.
        """
        for _ in range(MAX_IRLS_ITERATIONS):
            predicted = state.approximate_deviance(fit.residual_ss)
            max_deviance = MAX_DEVIANCE_RATIO * max(predicted, state.deviance) + 1e-300
            state = self._take_step(state, fit, max_deviance)
            if abs(state.deviance - predicted) <= CONVERGENCE_TOLERANCE * state.deviance:
                break
            fit = state.fit_design(fit.design, fit.penalty)
        return state, fit

    def _take_step(self, state: IRLSState, fit: PenalizedFit, max_deviance: float) -> IRLSState:
        """Move from ``state`` to ``fit``, halving the step until it is below ``max_deviance``."""
        eta = fit.design.compute_predictor(fit.coefficients)
        eta += np.mean(state.weights * (state.response - eta))
        for _ in range(MAX_STEP_HALVINGS):
            next_state = self.compute_state(eta)
            if np.isfinite(next_state.weight_mean) and next_state.deviance < max_deviance:
                return next_state
            eta = (eta + state.eta) / 2
        raise np.linalg.LinAlgError("No IRLS step keeps the mean in the family's range.")


def check_initial_state(data: EncodedDataset, total: float) -> None:
    """Raise InputError unless ``total``, the first deviance plus weight on ``data``, is finite."""
    if not np.isfinite(total):
        family = data.family
        raise InputError(
            f"Cannot initialize family={family.name!r} with link={family.link!r}: the deviance "
            f"is not finite at mean(y)={np.average(data.y, weights=data.weights):.3g}. Choose "
            "a link whose domain contains mean(y), or check offset."
        )


class LinearizedProblem:
    """Weighted least squares for all basis functions, at the converged fit of ``subset``."""

    def __init__(
        self, resources: SearchResources, subset: Subset, dispersion: Dispersion | None = None
    ) -> None:
        family, bases = resources.space.family, resources.bases
        self.subset, self.bases = subset, bases
        self._resources = resources
        self._solver = IRLSSolver(
            resources.workspace,
            family,
            resources.space.fit_options,
            dispersion,
            resources.space.data.whitener,
        )
        self.state = self._solver.compute_state()
        check_initial_state(resources.space.data, self.state.deviance + self.state.weight_mean)
        self.state = self._fit_to_convergence(bases.get_design(()))
        self.null_deviance = self.state.deviance
        sized_terms = resources.get_initial_terms(subset)
        if sized_terms and not family.is_least_squares:
            # If IRLS fails, the null model remains as a less accurate linearization.
            with suppress(np.linalg.LinAlgError):
                self.state = self._fit_to_convergence(bases.get_design(sized_terms))
        weights = self.state.weights
        self.gram = GramCache(bases, weights) if np.ptp(weights) else bases.gram
        if self.state.whitener:
            self.gram = GramCache(bases, self.state.whitener)
        self.cross_products = CrossProductCache(bases, self.state.weighted_response)

    def create_equations(self, design: BlockDesignMatrix) -> NormalEquations:
        """Return the equations of ``design`` from the caches, without reading the rows."""
        indices = design.gram_indices
        gram = self.gram.get_diagonal_block(indices)
        return self.state.create_equations(gram, self.cross_products[indices])

    def fit_design(self, design: BlockDesignMatrix) -> PenalizedFit:
        """Solve `create_equations` of ``design``, and estimate its smoothing parameters."""
        return fit_smoothed(self.create_equations(design), design)

    def refine_fit(self, fit: PenalizedFit) -> tuple[IRLSState, PenalizedFit]:
        """Continue IRLS on the rows from ``fit``, a solution of `create_equations`."""
        return self._solver.iterate_to_convergence(self.state, fit)

    def estimate_pearson_residuals(self) -> FloatArray:
        """Return a multiple of the Pearson residuals of the fit of ``subset``."""
        state, resources = self.state, self._resources
        residuals = state.response - state.eta
        sized_terms = resources.get_initial_terms(self.subset)
        if sized_terms and resources.space.family.is_least_squares:  # state is the null model's.
            design = resources.bases.get_design(sized_terms)
            fit = self.fit_design(design)
            residuals = residuals - design.compute_predictor(fit.coefficients)
            residuals -= np.mean(state.weights * residuals)
        return np.asarray(np.sqrt(state.weights) * residuals)

    def _fit_to_convergence(self, design: BlockDesignMatrix) -> IRLSState:
        return self.refine_fit(self.state.fit_design(design))[0]
