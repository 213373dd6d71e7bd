"""The hurdle Poisson distribution with a linear predictor for each stage."""

from typing import override

from gamr._utils.typing import FloatArray
from gamr.model.families.distributional import DistributionalFamily, LinearPredictor
from gamr.model.families.support import COUNT, check_count_above_one


class ZeroInflatedLocationScale(DistributionalFamily):
    """A count that is positive with some probability, and then a zero-truncated Poisson."""

    name = "ziplss"
    mean_function = "hurdle"
    predictors = (LinearPredictor("log rate"), LinearPredictor("presence (cloglog)"))
    support = COUNT
    residual_types = ("deviance", "response")
    has_composite_mean = True

    @override
    def check_response(
        self, y: FloatArray, target_label: str, weights: FloatArray | None = None
    ) -> None:
        super().check_response(y, target_label, weights)
        check_count_above_one(y, target_label, self.name)
