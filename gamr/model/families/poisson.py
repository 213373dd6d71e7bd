"""The Poisson distribution."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
lazy from scipy.special import entr

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.families.base import DevianceDual, Family
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import COUNT

# The relative error of a rate and an exposure that a file stores with four significant digits.
RATE_TOLERANCE = 1e-3


class Poisson(Family):
    """A count whose variance equals its mean, or a rate with its exposure as the weight."""

    name = "poisson"
    links = COUNT_LINKS
    support = COUNT
    has_known_scale = True
    quasi_family_name = "quasipoisson"
    supports_search = True
    can_separate = True
    deviance_duals: ClassVar[Mapping[str, DevianceDual]] = {
        "log": lambda y, r: 2 * (entr(y - r) - entr(y) - r),
    }
    glmnet_family = "poisson"
    mboost_family = "Poisson"
    intercept_family = "quasipoisson"

    def has_rates(self, y: FloatArray) -> bool:
        """Return whether ``y`` has fractions. With whole numbers, weights are counts of rows."""
        return bool((y % 1).any())

    def check_response(
        self, y: FloatArray, target_label: str, weights: FloatArray | None = None
    ) -> None:
        """Also accept rates, whose products with ``weights`` are counts."""
        if weights is None or not self.has_rates(y) or (y < 0).any():
            super().check_response(y, target_label)
            return
        counts = y * weights
        if not (is_count := np.isclose(counts, counts.round(), RATE_TOLERANCE, 0)).all():
            raise InputError(
                f"{target_label} must be a count for family {self.name!r}, or a rate whose product "
                f"with sample_weight is a count, but one product is {counts[~is_count][0]:g}. Pass "
                "the exposure itself as sample_weight, or choose family 'quasipoisson' or 'tw'."
            )

    def compute_max_curvature(self, y: FloatArray) -> float:
        """Return the maximum of ``y``: the curvature of the loss is the mean."""
        return float(y.max())
