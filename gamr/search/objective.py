"""The scores that a search can maximize. The evaluator, surrogate and bounds all use these."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from math import expm1, inf, nan
from typing import ClassVar, override

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray
from gamr.search.tuning import SCORE_TOLERANCE_EDF


@dataclass(frozen=True, slots=True)
class FitStatistics:
    """The inputs of a score, from mgcv or from the surrogate.

    Attributes
    ----------
    edf : float
        The total, with the intercept.
    compute_aic_change : callable
        Returns the marginal AIC less that of the base terms alone. It is lazy, because it may
        need a further fit.
    prior_penalty : float
        The value of the fixed penalty of ``prior_precision``, in units of deviance.
    """

    deviance: float
    null_deviance: float
    edf: float
    compute_aic_change: Callable[[], float] = lambda: nan
    feature_count: int = 0
    prior_penalty: float = 0.0
    interaction_count: int = 0


@dataclass(frozen=True)
class Objective(ABC):
    """A score of at most 1 for fits to ``n_rows`` rows; higher is better.

    Attributes
    ----------
    size_penalties : tuple of float
        What a subset of each size from 0 adds to its AIC, which never decreases; empty for nothing.
    interaction_penalties : tuple of float
        The same for each number of interactions.
    """

    description: ClassVar[str]
    method: ClassVar[str]
    """mgcv's smoothing parameter estimation method."""
    is_deviance_based: ClassVar[bool]
    """Whether the score decreases with deviance and edf alone, so that they can bound it."""
    edf_penalty: ClassVar[int] = 1
    """`compute_cost_per_edf`, in units of the decrease in deviance that one edf of noise gives."""

    n_rows: int
    size_penalties: tuple[float, ...] = field(default=(), kw_only=True, repr=False)
    interaction_penalties: tuple[float, ...] = field(default=(), kw_only=True, repr=False)

    @abstractmethod
    def compute_score(self, statistics: FitStatistics) -> float:
        """Return the score of a fit with ``statistics``."""

    def compute_cost_per_edf(self, score: float) -> float:
        """Return the decrease in ``score`` from one more edf that does not improve the fit."""
        return (1 - score) / self.n_rows

    def compute_surrogate_tolerance(self, score: float) -> float:
        """Return the error that the surrogate is assumed to have near ``score``."""
        return SCORE_TOLERANCE_EDF * self.compute_cost_per_edf(score)

    def compute_size_costs(self, score: float, sizes: IndexArray) -> FloatArray:
        """Return the part of ``score`` that subsets cost beyond their edf.

        The last axis of ``sizes`` has the feature count and the interaction count of each.
        """
        cost_per_unit = self.compute_cost_per_edf(score) / self.edf_penalty
        penalties = np.take(self.size_penalties or (0.0,), sizes[..., 0], mode="clip")
        penalties += np.take(self.interaction_penalties or (0.0,), sizes[..., 1], mode="clip")
        return np.asarray(penalties * cost_per_unit)

    def compute_removal_credit(self, score: float, edf: float) -> float:
        """Return what removing a term with ``edf`` adds to ``score``, less its penalized fit.

        The penalty of a smooth is about the scale for each edf besides that of its line.
        """
        return self.compute_cost_per_edf(score) * (1 + (edf - 1) * (1 - 1 / self.edf_penalty))

    def _get_size_penalty(self, statistics: FitStatistics) -> float:
        penalty = self.size_penalties[statistics.feature_count] if self.size_penalties else 0
        if self.interaction_penalties:
            penalty += self.interaction_penalties[statistics.interaction_count]
        return penalty

    @abstractmethod
    def compute_score_per_sum_of_squares(
        self, score: float, *, scale: float, deviance_fraction: float, coefficient_count: int
    ) -> float:
        """Return the increase in ``score`` per unit decrease of a penalized sum of squares.

        ``scale`` is the residual variance in those units, and ``deviance_fraction`` is one unit as
        a fraction of the null deviance. The fit has ``coefficient_count`` coefficients.
        """


@dataclass(frozen=True)
class AdjustedDeviance(Objective):
    """McFadden's pseudo-R², adjusted for the total edf."""

    description = "adjusted share of deviance explained"
    method = "REML"
    is_deviance_based = True

    @override
    def compute_score(self, statistics: FitStatistics) -> float:
        return compute_adjusted_score(
            statistics.deviance, statistics.null_deviance, statistics.edf, self.n_rows
        )

    @override
    def compute_score_per_sum_of_squares(
        self, score: float, *, scale: float, deviance_fraction: float, coefficient_count: int
    ) -> float:
        # The edf is assumed to be half of the coefficient count.
        return deviance_fraction * self.n_rows / (self.n_rows - coefficient_count / 2)


@dataclass(frozen=True)
class PenalizedDeviance(Objective):
    """The fraction of deviance explained, less AIC's penalty at a fixed ``scale``.

    ``null_deviance`` only converts costs for the surrogate; a score uses that of its own fit.
    """

    description = "share of deviance explained, less penalties for edf and selection"
    method = "REML"
    is_deviance_based = True
    edf_penalty = 2

    scale: float
    null_deviance: float

    @override
    def compute_score(self, statistics: FitStatistics) -> float:
        if not statistics.null_deviance:
            return -inf
        penalty = self.edf_penalty * (statistics.edf - 1)
        penalty += self._get_size_penalty(statistics)
        loss = statistics.deviance + statistics.prior_penalty + self.scale * penalty
        return 1 - loss / statistics.null_deviance

    @override
    def compute_cost_per_edf(self, score: float) -> float:
        return self.edf_penalty * self.scale / (self.null_deviance or inf)

    @override
    def compute_score_per_sum_of_squares(
        self, score: float, *, scale: float, deviance_fraction: float, coefficient_count: int
    ) -> float:
        return deviance_fraction


@dataclass(frozen=True)
class MarginalLikelihood(Objective):
    """Cox and Snell's pseudo-R² relative to the base terms, from marginal likelihoods.

    A random effect absorbs any cause that is constant within its groups, so such a cause barely
    changes the deviance. It does change the marginal likelihood, which penalizes the variance of
    the random effect.
    """

    description = "pseudo-R² of the marginal likelihood, over the base terms"
    # REML likelihoods are not comparable between models with different fixed effects.
    method = "ML"
    is_deviance_based = False

    @override
    def compute_score(self, statistics: FitStatistics) -> float:
        penalty = self._get_size_penalty(statistics)
        return -expm1((statistics.compute_aic_change() + penalty) / self.n_rows)

    @override
    def compute_score_per_sum_of_squares(
        self, score: float, *, scale: float, deviance_fraction: float, coefficient_count: int
    ) -> float:
        return self.compute_cost_per_edf(score) / scale


@dataclass(frozen=True)
class PenalizedLikelihood(Objective):
    """Cox and Snell's pseudo-R², less one unit of -2 log likelihood for each edf.

    It reads `FitStatistics.deviance` as -2 log likelihood, which compares fits with different
    theta. ``null_loss`` is that of the model without terms, and ``total_weight`` the sum of the
    prior weights.
    """

    description = "pseudo-R² of the likelihood, adjusted for edf"
    method = "REML"
    is_deviance_based = False

    null_loss: float
    total_weight: float

    @override
    def compute_score(self, statistics: FitStatistics) -> float:
        penalty = self.edf_penalty * (statistics.edf - 1)
        penalty += self._get_size_penalty(statistics)
        change = statistics.deviance + penalty - self.null_loss
        return compute_likelihood_score(change, self.total_weight)

    @override
    def compute_cost_per_edf(self, score: float) -> float:
        return self.edf_penalty * (1 - score) / self.total_weight

    @override
    def compute_score_per_sum_of_squares(
        self, score: float, *, scale: float, deviance_fraction: float, coefficient_count: int
    ) -> float:
        return (1 - score) / self.total_weight / scale


@dataclass(frozen=True)
class AICLikelihood(PenalizedLikelihood):
    """`PenalizedLikelihood` with AIC's penalty."""

    description = "pseudo-R² of the likelihood, less penalties for edf and selection"
    edf_penalty = 2


def compute_likelihood_score(loss_change: float, total_weight: float) -> float:
    """Return Cox and Snell's pseudo-R² of a ``loss_change`` in -2 log likelihood."""
    try:
        return 0 - expm1(loss_change / total_weight)  # Negation would give -0.0 for no change.
    except OverflowError:
        return -inf


def compute_adjusted_score(deviance: float, null_deviance: float, edf: float, n_rows: int) -> float:
    """Return the `AdjustedDeviance` score; -inf if ``edf >= n_rows`` or ``null_deviance`` is 0."""
    if edf >= n_rows or not null_deviance:
        return -inf
    return 1 - (n_rows - 1) / (n_rows - edf) * deviance / null_deviance
