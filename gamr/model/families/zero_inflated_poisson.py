"""The zero-inflated Poisson distribution with one linear predictor."""

from typing import Any, override

from gamr._utils.typing import FloatArray
from gamr.model.families.base import Family, ParameterValue
from gamr.model.families.support import COUNT, check_count_above_one


class ZeroInflatedPoisson(Family):
    """A count whose probability of zero decreases with the log Poisson rate, the predictor."""

    name = "ziP"
    mean_function = "zero_inflated"
    links = ("identity",)
    parameter_names = ("theta", "b")
    support = COUNT
    residual_types = ("deviance", "working", "response")
    has_known_scale = True
    has_theta = True
    supports_search = True
    has_likelihood_score = True
    can_separate = True
    # mgcv weights the derivatives of the deviance, but not the deviance itself.
    accepts_weights = False
    draws_from_predictor = True
    predictor_description = "the log of the Poisson rate"

    @override
    def check_response(
        self, y: FloatArray, target_label: str, weights: FloatArray | None = None
    ) -> None:
        super().check_response(y, target_label, weights)
        check_count_above_one(y, target_label, self.name)

    @classmethod
    def _parse_parameter(cls, name: str, value: Any) -> ParameterValue:
        if name != "theta":
            return super()._parse_parameter(name, value)
        description = "two numbers, the intercept and log slope of the presence predictor"
        return tuple(map(float, cls._parse_numbers(name, value, (2,), description)))
