"""Quasi-likelihood with a chosen variance function."""

from typing import Any

from gamr._utils.validation import check_choice
from gamr.model.families.base import Family, ParameterValue
from gamr.model.families.links import REAL_LINKS

VARIANCE_FUNCTIONS = ("constant", "mu(1-mu)", "mu", "mu^2", "mu^3")


class QuasiLikelihood(Family):
    """The base class of families that specify only a mean and a variance."""

    simulation_limitation = "has no distribution, only a variance"
    supports_search = True


class Quasi(QuasiLikelihood):
    """Any target, with the variance function that the parameter ``variance`` names."""

    name = "quasi"
    links = (*REAL_LINKS, "sqrt", "1/mu^2", "logit", "probit", "cloglog")
    parameter_names = ("variance",)

    @classmethod
    def _parse_parameter(cls, name: str, value: Any) -> ParameterValue:
        check_choice(name, value, VARIANCE_FUNCTIONS)
        return str(value)
