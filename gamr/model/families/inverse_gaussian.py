"""The inverse Gaussian distribution."""

from gamr.model.families.base import Family, WeightType
from gamr.model.families.links import REAL_LINKS
from gamr.model.families.support import POSITIVE


class InverseGaussian(Family):
    """A positive target whose variance is proportional to the cube of its mean."""

    name = "inverse.gaussian"
    links = ("1/mu^2", *REAL_LINKS)
    support = POSITIVE
    weight_type = WeightType.PRECISION
