"""The normal distribution with a linear predictor for each parameter."""

from gamr.model.families.distributional import DistributionalFamily, LinearPredictor
from gamr.model.families.links import REAL_LINKS


class GaussianLocationScale(DistributionalFamily):
    """A real target whose mean and standard deviation both depend on the features."""

    name = "gaulss"
    predictors = (
        LinearPredictor("mean", (*REAL_LINKS, "sqrt")),
        LinearPredictor("spread", ("logb",)),
    )
    parameter_names = ("b",)
    has_scale_bound = True
