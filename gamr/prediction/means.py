"""The expected target as a function of the linear predictors, for every family."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray
from gamr.prediction.links import EPSILON, LINKS, find_link
from gamr.prediction.special import compute_log_gamma, compute_logistic

# The key of the encoded column that has the number of each row's family in a gfam(), from 1.
FAMILY_INDEX = ".family_index"
# Standard normal quantiles for the trapezoidal rule. The mass outside them is 2e-9.
NORMAL_NODES = np.arange(-24, 25) / 4
# The trapezoidal rule integrates a Bessel function to rounding on this grid, up to an order at
# which the function overflows.
BESSEL_STEP = 1 / 16
BESSEL_NODES = (np.arange(160) + 0.5) * BESSEL_STEP


class Mean(NamedTuple):
    """How a family's prediction depends on the linear predictors.

    Attributes
    ----------
    function : str
        A key of `MEAN_FUNCTIONS`.
    links : sequence of str
        The link of each linear predictor, or of each member of a group of families.
    theta : sequence of float
        R's ``getTheta(TRUE)``.
    scale_bound : float or None
        The parameter ``b``, unless it has R's default.
    """

    function: str
    links: Sequence[str]
    theta: Sequence[float] = ()
    scale_bound: float | None = None

    @property
    def is_identity(self) -> bool:
        """Whether the prediction is the first linear predictor."""
        return self.function == "inverse_link" and find_link(self.links[0]).is_identity

    def evaluate(self, eta: FloatArray, family_index: FloatArray | None = None) -> FloatArray:
        """Return the prediction at ``eta``, which has a row for each linear predictor."""
        if self.function != "grouped":
            return MEAN_FUNCTIONS[self.function](self, eta)
        means = [find_link(link).compute_mean(eta[0]) for link in self.links]
        return np.select([family_index == index + 1 for index in range(len(means))], means, np.nan)


def _apply_first_link(mean: Mean, eta: FloatArray) -> FloatArray:
    return find_link(mean.links[0]).compute_mean(eta[0])


def _compute_class_probabilities(_: Mean, eta: FloatArray) -> FloatArray:
    log_odds = np.vstack([np.zeros(eta.shape[1]), eta])
    odds = np.exp(log_odds - log_odds.max(axis=0))
    return np.ascontiguousarray((odds / odds.sum(axis=0)).T)


def _compute_ordinal_probabilities(mean: Mean, eta: FloatArray) -> FloatArray:
    return np.diff(compute_logistic(np.asarray(mean.theta) - eta.T), prepend=0, append=1)


def _compute_hurdle_mean(log_rate: FloatArray, presence_link: FloatArray) -> FloatArray:
    """Return the probability of a positive count times the mean of a zero-truncated Poisson."""
    rate = LINKS["log"].compute_mean(log_rate)
    return np.asarray(LINKS["cloglog"].inverse(presence_link) * rate / -np.expm1(-rate))


def _compute_zero_inflated_mean(mean: Mean, eta: FloatArray) -> FloatArray:
    intercept, slope = mean.theta
    return _compute_hurdle_mean(eta[0], intercept + slope * eta[0])


def _compute_box_cox_mean(mean: Mean, eta: FloatArray) -> FloatArray:
    power, scale = mean.theta
    location, weights = _apply_first_link(mean, eta), np.exp(-(NORMAL_NODES**2) / 2)
    result = np.zeros_like(location)
    for node, weight in zip(NORMAL_NODES, weights / weights.sum(), strict=True):
        z = location + scale * node
        result += weight * np.exp(np.log1p(np.maximum(power * z, -1)) / power if power else z)
    return result


def _compute_gumbel_mean(mean: Mean, eta: FloatArray) -> FloatArray:
    bound = -7.0 if mean.scale_bound is None else mean.scale_bound  # The default of gumbls().
    log_scale = eta[1] if mean.links[1] == "identity" else np.logaddexp(eta[1], bound)
    return np.asarray(eta[0] + np.euler_gamma * np.exp(log_scale))


def _compute_extreme_value_mean(mean: Mean, eta: FloatArray) -> FloatArray:
    shape = eta[2] if mean.links[2] == "identity" else 1.5 * compute_logistic(eta[2]) - 1
    # The mean is infinite from a shape of 1, and the formula is 0 / 0 at the Gumbel limit.
    shift = np.expm1(compute_log_gamma(1 - shape)) / shape
    shift[np.abs(shape) < EPSILON**0.5] = np.euler_gamma
    return np.asarray(_apply_first_link(mean, eta) + np.exp(eta[1]) * shift)


def _compute_sinh_arcsinh_mean(mean: Mean, eta: FloatArray) -> FloatArray:
    bound = 0.01 if mean.scale_bound is None else mean.scale_bound  # The default of shash().
    scale, delta = np.exp(eta[1]) + bound, np.exp(eta[3])
    # The mean of cosh(asinh(Z) / delta) for a standard normal Z, after Z = sinh(t / 2).
    log_density = -(np.sinh(BESSEL_NODES / 2) ** 2) / 2
    weights = np.cosh(BESSEL_NODES / 2) * BESSEL_STEP / np.sqrt(8 * np.pi)
    moment = np.empty_like(delta)
    for rows in iter_row_chunks(len(delta), len(BESSEL_NODES)):
        exponent = BESSEL_NODES / (2 * delta[rows, None])
        summands = np.exp(log_density + exponent) + np.exp(log_density - exponent)
        moment[rows] = (summands * weights).sum(axis=1)
    return np.asarray(eta[0] + scale * delta * np.sinh(eta[2] / delta) * moment)


MEAN_FUNCTIONS: dict[str, Callable[[Mean, FloatArray], FloatArray]] = {
    "inverse_link": _apply_first_link,
    "exponential": lambda _, eta: np.exp(eta[0]),
    "multivariate": lambda _, eta: np.ascontiguousarray(eta.T),
    "multinomial": _compute_class_probabilities,
    "ordinal": _compute_ordinal_probabilities,
    "zero_inflated": _compute_zero_inflated_mean,
    "hurdle": lambda _, eta: _compute_hurdle_mean(eta[0], eta[1]),
    "box_cox": _compute_box_cox_mean,
    "gumbel": _compute_gumbel_mean,
    "extreme_value": _compute_extreme_value_mean,
    "sinh_arcsinh": _compute_sinh_arcsinh_mean,
}
