"""The Tweedie distribution with a linear predictor for each parameter."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, override

from gamr.errors import InputError
from gamr.model.families.distributional import DistributionalFamily, LinearPredictor
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import NON_NEGATIVE

# The bounds of the power in twlss().
DEFAULT_BOUNDS = {"a": 1.01, "b": 1.99}


class TweedieLocationScale(DistributionalFamily):
    """A non-negative target whose mean, variance power and scale depend on the features."""

    name = "twlss"
    predictors = (
        LinearPredictor("mean", COUNT_LINKS),
        LinearPredictor("power"),
        LinearPredictor("log scale"),
    )
    parameter_names = ("a", "b")
    support = NON_NEGATIVE
    supports_ncv = False

    @classmethod
    @override
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        family = super().from_arguments(link, parameters)
        bounds = DEFAULT_BOUNDS | family.r_arguments
        if not 1 < bounds["a"] < bounds["b"] < 2:
            raise InputError(
                f"Family {cls.name!r} needs 1 < a < b < 2, not a={bounds['a']} and b={bounds['b']}."
            )
        return family
