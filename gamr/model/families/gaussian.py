"""The normal distribution."""

from collections.abc import Mapping
from typing import ClassVar

from gamr._utils.typing import FloatArray
from gamr.model.families.base import ComparisonMetric, DevianceDual, Family, WeightType
from gamr.model.families.links import REAL_LINKS


class Gaussian(Family):
    """A real target with constant variance."""

    name = "gaussian"
    links = REAL_LINKS
    weight_type = WeightType.PRECISION
    supports_search = True
    deviance_duals: ClassVar[Mapping[str, DevianceDual]] = {
        "identity": lambda y, r: r * (2 * y - r),
    }
    comparison_metric = ComparisonMetric.SQUARED_CORRELATION
    glmnet_family = "gaussian"
    mboost_family = "Gaussian"
    intercept_family = "gaussian"

    @property
    def is_least_squares(self) -> bool:
        """True under the identity link."""
        return self.link_function.is_identity

    def name_constants(self, theta: FloatArray | None, scale: float) -> dict[str, float]:
        """Return the standard deviation, whose square is ``scale``."""
        return {"standard_deviation": scale**0.5}
