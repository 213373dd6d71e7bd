"""The gamma distribution."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
lazy from scipy.special import entr

from gamr.model.families.base import DevianceDual, Family, WeightType
from gamr.model.families.support import POSITIVE


class Gamma(Family):
    """A positive target with a constant coefficient of variation."""

    name = "Gamma"
    links = ("inverse", "log", "identity")
    support = POSITIVE
    weight_type = WeightType.PRECISION
    supports_search = True
    deviance_duals: ClassVar[Mapping[str, DevianceDual]] = {
        "inverse": lambda y, r: 2 * np.log1p(r / y),
        "log": lambda y, r: 2 * (entr(1 + r) + r * (1 + np.log(y))),
    }
