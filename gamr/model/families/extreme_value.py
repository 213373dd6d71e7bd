"""The generalized extreme value distribution."""

from gamr.model.families.distributional import DistributionalFamily, LinearPredictor


class GeneralizedExtremeValue(DistributionalFamily):
    """A block maximum whose location, scale and shape depend on the features."""

    name = "gevlss"
    mean_function = "extreme_value"
    predictors = (
        LinearPredictor("location", ("identity", "log")),
        LinearPredictor("log scale"),
        LinearPredictor("shape", ("logit", "identity")),
    )
    has_composite_mean = True
