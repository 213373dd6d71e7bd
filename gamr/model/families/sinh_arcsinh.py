"""The sinh-arcsinh distribution."""

from gamr.model.families.distributional import DistributionalFamily, LinearPredictor


class SinhArcsinh(DistributionalFamily):
    """A real target whose location, scale, skewness and kurtosis depend on the features."""

    name = "shash"
    mean_function = "sinh_arcsinh"
    predictors = (
        LinearPredictor("location"),
        LinearPredictor("log scale", ("logeb",)),
        LinearPredictor("skewness"),
        LinearPredictor("log kurtosis parameter"),
    )
    parameter_names = ("b", "phiPen")
    residual_types = ("deviance", "response")
    has_composite_mean = True
    has_scale_bound = True
    supports_offset = False
