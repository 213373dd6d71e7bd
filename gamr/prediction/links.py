"""Link functions, under R's names."""

import re
import sys
from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.prediction.special import compute_logistic, compute_normal_probability

# R's inverse links keep a mean this far from 0, and a probability from 1.
EPSILON = sys.float_info.epsilon
POSITIVE_BOUNDS = (EPSILON, inf)
PROBABILITY_BOUNDS = (EPSILON, 1 - EPSILON)


class Link(NamedTuple):
    """The properties of one link function.

    Attributes
    ----------
    inverse : callable
        Maps a linear predictor to the mean, without clipping.
    bounds : tuple of float or None
        The interval to which R clips the mean.
    direction : {1, -1}
        The sign of the derivative of the mean with respect to the linear predictor.
    is_one_sided : bool
        Whether ``inverse`` has a pole or a turning point at zero.
    has_target_units : bool
        Whether the linear predictor scales with the target, so that no fixed limit on the length
        of an IRLS step applies.
    """

    name: str
    inverse: Callable[[FloatArray], FloatArray]
    bounds: tuple[float, float] | None = None
    direction: int = 1
    is_one_sided: bool = False
    has_target_units: bool = False

    @property
    def is_identity(self) -> bool:
        """Whether the linear predictor is the mean."""
        return self.name == "identity"

    @property
    def is_logit(self) -> bool:
        """Whether the linear predictor is the log odds."""
        return self.name == "logit"

    def compute_mean(self, eta: FloatArray) -> FloatArray:
        """Return the mean at the linear predictor ``eta``, within ``bounds``."""
        mean = self.inverse(eta)
        if self.bounds is None:
            return mean
        return np.minimum(np.maximum(mean, self.bounds[0]), self.bounds[1])


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda eta: eta, has_target_units=True),
        Link("log", np.exp, POSITIVE_BOUNDS),
        Link("inverse", np.reciprocal, direction=-1, is_one_sided=True, has_target_units=True),
        Link("sqrt", np.square, is_one_sided=True, has_target_units=True),
        Link("1/mu^2", lambda eta: 1 / np.sqrt(eta), direction=-1, is_one_sided=True),
        Link("logit", compute_logistic, PROBABILITY_BOUNDS),
        Link("probit", compute_normal_probability, PROBABILITY_BOUNDS),
        Link("cloglog", lambda eta: -np.expm1(-np.exp(eta)), PROBABILITY_BOUNDS),
        Link("cauchit", lambda eta: 0.5 + np.arctan(eta) / np.pi, PROBABILITY_BOUNDS),
    )
}


def find_link(name: str) -> Link:
    """Return the link ``name``, which is a key of `LINKS` or a call such as "power(0.1)"."""
    if name in LINKS or not (exponent := parse_link_exponent(name)):
        return LINKS[name]
    return Link(
        name,
        lambda eta: eta ** (1 / exponent),
        POSITIVE_BOUNDS,
        is_one_sided=True,
        has_target_units=True,
    )


def parse_link_exponent(link: object) -> float | None:
    """Return the exponent of a ``link`` such as "power(0.1)", and None for any other link."""
    match = re.fullmatch(r"power\((\d+\.?\d*|\.\d+)\)", str(link))
    return float(match[1]) if match else None
