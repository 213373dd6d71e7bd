"""The gamma distribution with a linear predictor for each parameter."""

from gamr.model.families.distributional import DistributionalFamily, LinearPredictor
from gamr.model.families.support import POSITIVE


class GammaLocationScale(DistributionalFamily):
    """A positive target whose mean and dispersion both depend on the features."""

    name = "gammals"
    mean_function = "exponential"
    # mgcv's links apply to the logarithms of the parameters.
    predictors = (LinearPredictor("log mean"), LinearPredictor("log scale", ("log", "identity")))
    parameter_names = ("b",)
    support = POSITIVE
