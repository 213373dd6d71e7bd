"""The scaled t distribution."""

from typing import Any

from gamr.model.families.base import Family, ParameterValue
from gamr.model.families.links import REAL_LINKS


class ScaledT(Family):
    """A real target with heavy tails."""

    name = "scat"
    links = REAL_LINKS
    parameter_names = ("theta", "min.df")
    has_known_scale = True
    has_theta = True
    theta_names = ("degrees_of_freedom", "scale")

    @classmethod
    def _parse_parameter(cls, name: str, value: Any) -> ParameterValue:
        if name != "theta":
            return super()._parse_parameter(name, value)
        description = "two numbers, the degrees of freedom and the scale"
        return tuple(map(float, cls._parse_numbers(name, value, (2,), description)))
