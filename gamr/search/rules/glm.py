"""The generalized linear models of the pilot. They choose forms; no coefficient is reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.search.rules.thresholds import (
    GLM_RIDGE,
    GLM_TOLERANCE,
    MAX_GLM_ITERATIONS,
    MAX_LAST_STEP,
    MIN_DECREMENT_RATIO,
    MIN_RELATIVE_SCALE,
    PRIOR_PRECISION,
)
from gamr.search.space import SearchSpace
from gamr.search.surrogate.irls import check_initial_state
from gamr.search.tuning import MAX_STEP_HALVINGS
from gamr.search.workspace import RWorkspace, Theta


@dataclass(frozen=True, eq=False)
class GLMState:
    """The Fisher ``weights`` and the ``gradient`` of each row's log likelihood at ``eta``."""

    eta: FloatArray
    weights: FloatArray
    gradient: FloatArray
    deviance: float

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        """The residuals in units of their standard deviation at a scale of 1."""
        return np.asarray(self.gradient / np.sqrt(np.maximum(self.weights, np.finfo(float).tiny)))


@dataclass(frozen=True, eq=False)
class GLMFit:
    """A converged fit. The first column of ``design`` is the intercept."""

    design: FloatArray
    coefficients: FloatArray
    state: GLMState
    penalized_deviance: float

    @property
    def residual_df(self) -> int:
        """The number of rows less that of coefficients, and at least 1."""
        return max(len(self.design) - len(self.coefficients), 1)

    @cached_property
    def information(self) -> FloatArray:
        """X'WX."""
        return _compute_information(self.design, self.state.weights)


class GLMSolver:
    """Fits orthonormal blocks to the response of ``space``, by Fisher scoring with R's family.

    With AR(1) errors, each design and linear predictor is whitened.

    Attributes
    ----------
    null_fit : GLMFit
        The fit of the intercept and offset.
    theta : float or None
        The family's parameter, on the scale of R's ``getTheta()``; None for its initial value.
    natural_theta : float
        The same as the family's constructor takes it, after `update_theta`.
    ridge : float
        The penalty on each coefficient besides the intercept.
    """

    def __init__(self, space: SearchSpace, theta: Theta | None = None) -> None:
        self._data, self._family = space.data, space.family
        self._workspace = RWorkspace(space)
        self.theta, self.natural_theta = theta, np.nan
        state = self._compute_state(None)
        check_initial_state(self._data, state.deviance + float(state.weights.mean()))
        row_count = space.n_rows
        prior = PRIOR_PRECISION / row_count if self._family.is_binary else 0
        self.ridge = prior + GLM_RIDGE * float(state.weights.mean())
        intercept = np.full((row_count, 1), row_count**-0.5)
        initial = GLMFit(intercept, state.eta[:1] * row_count**0.5, state, state.deviance)
        if whitener := self._data.whitener:
            design = whitener.whiten_columns(intercept)
            state = self._compute_state(design @ initial.coefficients)
            initial = GLMFit(design, initial.coefficients, state, state.deviance)
        self.null_fit = self.extend_fit(initial, [])

    def extend_fit(
        self, fit: GLMFit, blocks: Sequence[FloatArray], *, deviance_only: bool = False
    ) -> GLMFit:
        """Fit the design of ``fit`` with ``blocks`` added, starting from ``fit``.

        With ``deviance_only``, the last small step is not taken. Its predicted effect is included
        in the penalized deviance.
        """
        if whitener := self._data.whitener:
            blocks = [whitener.whiten_columns(block) for block in blocks]
        design, state = np.hstack([fit.design, *blocks]), fit.state
        old_count = len(fit.coefficients)
        coefficients = np.zeros(design.shape[1])
        coefficients[:old_count] = fit.coefficients
        ridges = np.full(len(coefficients), self.ridge)
        ridges[0] = 0
        added = design.T @ (design[:, old_count:] * state.weights[:, None])
        information = np.hstack([np.vstack([fit.information, added[:old_count].T]), added])
        objective, previous_decrement = fit.penalized_deviance, np.inf
        for iteration in range(MAX_GLM_ITERATIONS):
            gradient = state.gradient @ design - ridges * coefficients
            step = np.linalg.solve(information + np.diag(ridges), gradient)
            if (decrement := float(step @ gradient)) <= GLM_TOLERANCE * objective:
                break
            if deviance_only and iteration and decrement <= MAX_LAST_STEP * objective / len(design):
                objective -= decrement
                break
            # The information is the costly part, so it is updated only if convergence slows.
            if decrement * MIN_DECREMENT_RATIO > previous_decrement:
                information = _compute_information(design, state.weights)
                step = np.linalg.solve(information + np.diag(ridges), gradient)
            previous_decrement = decrement
            for _ in range(MAX_STEP_HALVINGS):
                proposal = coefficients + step
                next_state = self._compute_state(design @ proposal)
                if (next_objective := next_state.deviance + ridges @ proposal**2) < objective:
                    break
                step /= 2
            else:
                break
            coefficients, state, objective = proposal, next_state, float(next_objective)
        return GLMFit(design, coefficients, state, objective)

    def update_theta(self, fit: GLMFit) -> GLMFit:
        """Estimate `theta` at the linear predictor of ``fit``, and return ``fit`` under it."""
        self.theta, self.natural_theta = self._workspace.estimate_theta(fit.state.eta)
        self.null_fit = self._refit(self.null_fit)
        return self._refit(fit)

    def estimate_scale(self, fit: GLMFit) -> float:
        """Return the scale of ``fit``: 1 if the family fixes it, and else Pearson's estimate."""
        family, weights = self._family, self._data.weights
        if family.has_known_scale and not family.quasi_family_name:
            return 1.0
        residuals = fit.state.pearson_residuals
        scale = float(residuals @ residuals) / fit.residual_df
        if not family.has_known_scale:
            return max(scale, MIN_RELATIVE_SCALE * self.null_fit.state.deviance / len(residuals))
        if weights is not None and not (family.has_trials or family.has_rates(self._data.y)):
            scale /= float(weights.mean())  # Each row stands for that many.
        return max(scale, 1.0)

    def _refit(self, fit: GLMFit) -> GLMFit:
        state = self._compute_state(fit.state.eta)
        objective = fit.penalized_deviance - fit.state.deviance + state.deviance
        return self.extend_fit(GLMFit(fit.design, fit.coefficients, state, objective), [])

    def _compute_state(self, eta: FloatArray | None) -> GLMState:
        if self._family.is_least_squares and eta is not None:
            return self._compute_least_squares_state(eta)
        reply = self._workspace.linearize_family(eta, self.theta)
        weights, residuals = reply["weights"], reply["residuals"]
        with np.errstate(invalid="ignore", over="ignore"):
            gradient = weights * (reply["response"] - reply["eta"])
            is_valid = np.isfinite(gradient).all() and (weights >= 0).all()
            deviance = float(residuals @ residuals) if is_valid else np.inf
        return GLMState(reply["eta"], weights, gradient, deviance)

    def _compute_least_squares_state(self, eta: FloatArray) -> GLMState:
        """Return the state without a call of R, which would take most of a small pilot's time."""
        data = self._data
        if whitener := data.whitener:
            response = data.y - data.offset_or_zero
            errors = whitener.whiten_columns(response) - eta
            return GLMState(eta, np.ones(data.n_rows), errors, float(errors @ errors))
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        residuals = data.y - eta - data.offset_or_zero
        return GLMState(eta, weights, weights * residuals, float(weights @ residuals**2))


def _compute_information(design: FloatArray, weights: FloatArray) -> FloatArray:
    weighted = design * np.sqrt(weights)[:, None]
    return np.asarray(weighted.T @ weighted)
