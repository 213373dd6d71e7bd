"""The Tweedie and negative binomial distributions as exponential families, with a known shape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, override

from gamr.errors import InputError
from gamr.model.families.base import Family
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import NON_NEGATIVE
from gamr.prediction.links import parse_link_exponent


class FixedTweedie(Family):
    """A non-negative target with variance proportional to ``mean**p``."""

    name = "Tweedie"
    links = (*COUNT_LINKS, "inverse")
    parameter_names = ("p",)
    support = NON_NEGATIVE

    @classmethod
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Also require ``p``, and accept a ``link`` such as "power(0.1)"."""
        exponent = parse_link_exponent(link)
        family = super().from_arguments(link if exponent is None else None, parameters)
        power = dict(family.parameters).get("p")
        if not (isinstance(power, float) and 1 < power <= 2):
            raise InputError(
                f"Family {cls.name!r} needs the parameter p, with 1 < p <= 2, as in "
                f"family_params={{'p': 1.5}}, not {power!r}. Family 'tw' estimates p."
            )
        # In R, power(0) is the log link, which is the default.
        return replace(family, link=str(link)) if exponent else family

    @property
    @override
    def r_arguments(self) -> dict[str, Any]:
        if (exponent := parse_link_exponent(self.link)) is None:
            return super().r_arguments
        return super().r_arguments | {"link": {"name": "power", "arguments": {"lambda": exponent}}}


class FixedNegativeBinomial(Family):
    """An overdispersed count, with variance ``mean + mean**2 / theta``."""

    name = "negbin"
    links = COUNT_LINKS
    parameter_names = ("theta",)
    support = NON_NEGATIVE
    has_known_scale = True

    @classmethod
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Also require ``theta``."""
        family = super().from_arguments(link, parameters)
        theta = dict(family.parameters).get("theta")
        if not (isinstance(theta, float) and theta > 0):
            raise InputError(
                f"Family {cls.name!r} needs a positive parameter theta, as in "
                f"family_params={{'theta': 3}}, not {theta!r}. Family 'nb' estimates theta."
            )
        return family
