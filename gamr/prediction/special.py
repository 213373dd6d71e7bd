"""The special functions that numpy lacks, so that prediction does not need scipy."""

import math
from collections.abc import Callable
from typing import Any
lazy from statistics import NormalDist

import numpy as np

from gamr._utils.typing import FloatArray

# exp() overflows above this.
MAX_EXPONENT = 709.0


def compute_logistic(x: Any) -> FloatArray:
    """Return the logistic distribution function at ``x``."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-x, MAX_EXPONENT))))


def compute_logit(probability: Any) -> FloatArray:
    """Return the log odds of ``probability``."""
    return np.asarray(np.log(probability) - np.log1p(-probability))


def compute_normal_probability(x: Any) -> FloatArray:
    """Return the standard normal distribution function at ``x``."""
    return _apply_elementwise(math.erfc, -x / math.sqrt(2)) / 2


def compute_normal_quantile(probability: Any) -> FloatArray:
    """Return the standard normal quantile of ``probability``; NaN outside [0, 1]."""
    is_interior = (probability > 0) & (probability < 1)
    quantiles = _apply_elementwise(NormalDist().inv_cdf, np.where(is_interior, probability, 0.5))
    return np.select(
        [is_interior, probability == 0, probability == 1], [quantiles, -np.inf, np.inf], np.nan
    )


def compute_log_gamma(x: FloatArray) -> FloatArray:
    """Return the logarithm of the gamma function at ``x``, and infinity where ``x <= 0``."""
    return np.where(x <= 0, np.inf, _apply_elementwise(math.lgamma, np.where(x <= 0, 1, x)))


def _apply_elementwise(function: Callable[[float], float], x: Any) -> FloatArray:
    return np.fromiter(map(function, np.ravel(x).tolist()), float).reshape(np.shape(x))
