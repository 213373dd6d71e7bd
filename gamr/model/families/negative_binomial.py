"""The negative binomial distribution."""

import numpy as np
lazy from scipy.special import entr

from gamr._utils.typing import FloatArray
from gamr.model.families.base import DevianceDual, Family
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import NON_NEGATIVE

# The upper end of the range in which mboost estimates theta.
MAX_MBOOST_THETA = 100.0


class NegativeBinomial(Family):
    """An overdispersed count, with variance ``mean + mean**2 / theta``."""

    name = "nb"
    links = COUNT_LINKS
    parameter_names = ("theta",)
    support = NON_NEGATIVE
    has_known_scale = True
    has_theta = True
    supports_search = True
    can_separate = True
    mboost_family = "NBinomial"
    intercept_family = "quasipoisson"

    @property
    def deviance_dual(self) -> DevianceDual | None:
        """The dual under the log link, where the deviance is convex if theta is fixed."""
        if self.estimates_theta or self.link != "log":
            return None
        theta = np.float64(dict(self.parameters)["theta"])
        return lambda y, r: 2 * (entr(y - r) - entr(y) - (theta + r) * np.log1p(r / theta))

    def compute_max_curvature(self, y: FloatArray) -> float:
        """Return the maximum of ``y`` or of theta, both of which bound the curvature."""
        return min(float(y.max()), MAX_MBOOST_THETA)
