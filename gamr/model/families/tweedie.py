"""The Tweedie distribution."""

from typing import Self, override

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.model.families.base import Family
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import NON_NEGATIVE

# Just inside tw()'s default bounds of 1.01 and 1.99, which a fixed power must not reach.
MIN_FIXED_POWER = 1.011
MAX_FIXED_POWER = 1.989


class Tweedie(Family):
    """A non-negative target with a point mass at zero."""

    name = "tw"
    links = (*COUNT_LINKS, "inverse")
    parameter_names = ("theta", "a", "b")
    support = NON_NEGATIVE
    has_theta = True
    theta_names = ("power",)
    supports_search = True
    can_separate = True

    @override
    def fix_theta(self, theta: float) -> Self:
        return super().fix_theta(min(max(theta, MIN_FIXED_POWER), MAX_FIXED_POWER))

    @override
    def normalize_weights(self, weights: FloatArray | None) -> FloatArray | None:
        """Scale ``weights`` to a mean of 1, because mgcv takes their sum as the sample size."""
        if weights is None:
            return None
        # Single precision removes the rounding error of a change of unit, which would otherwise
        # change the order of the rows, and so every random split.
        mantissas, exponents = np.frexp(weights / weights.mean())
        return np.asarray(np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents))
