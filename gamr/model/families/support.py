"""The sets of target values that families accept."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray
from gamr.errors import InputError


@dataclass(frozen=True, slots=True)
class Support:
    """The support of a distribution.

    Attributes
    ----------
    description : str
        Completes "The target must be ..." in an error message.
    contains : callable
        Returns a mask of the values that are in the support.
    mean_bounds : tuple of float
        The infimum and supremum of the mean.
    """

    description: str
    contains: Callable[[FloatArray], BoolArray]
    mean_bounds: tuple[float, float]


REAL = Support("any number", lambda y: ~np.isnan(y), (-inf, inf))
POSITIVE = Support("positive", lambda y: y > 0, (0, inf))
NON_NEGATIVE = Support("zero or more", lambda y: y >= 0, (0, inf))
COUNT = Support("a count", lambda y: (y >= 0) & (y % 1 == 0), (0, inf))
UNIT_INTERVAL = Support("between 0 and 1", lambda y: (y >= 0) & (y <= 1), (0, 1))


def check_count_above_one(y: FloatArray, target_label: str, family_name: str) -> None:
    """Raise InputError if ``y`` has only 0 and 1, which identify no rate in a hurdle model."""
    if y.max() <= 1:
        raise InputError(
            f"{target_label} has only 0 and 1, from which family {family_name!r} cannot estimate "
            "a rate. Use family 'binomial'."
        )
