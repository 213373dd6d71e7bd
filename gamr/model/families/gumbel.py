"""The Gumbel distribution."""

from math import log
from typing import override

from gamr.model.families.distributional import DistributionalFamily, LinearPredictor

# The default of gumbls(), a lower bound on the logarithm of the scale.
DEFAULT_B = -7.0


class Gumbel(DistributionalFamily):
    """A block maximum whose location and scale depend on the features."""

    name = "gumbls"
    mean_function = "gumbel"
    predictors = (LinearPredictor("location"), LinearPredictor("log scale", ("log", "identity")))
    parameter_names = ("b",)
    has_composite_mean = True
    has_scale_bound = True

    @staticmethod
    @override
    def _convert_scale_bound(min_scale: float) -> float | None:
        return log(min_scale) if log(min_scale) < DEFAULT_B else None
