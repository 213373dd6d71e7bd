"""Distributions of a target that can be censored.

The target is a vector, or a matrix whose second column repeats the first for an exact value, is
``-inf`` or ``inf`` for left or right censoring, and is otherwise the other end of an interval.
"""

from typing import ClassVar, override

import numpy as np

from gamr._utils.text import format_count
from gamr._utils.typing import BoolArray, FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family, WeightType
from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.support import NON_NEGATIVE, POSITIVE


class CensoredFamily(Family):
    """The base class of censored families. Predictions describe the uncensored target."""

    links: ClassVar[tuple[str, ...]] = ("identity", "log", "sqrt")
    response_widths = (1, 2)
    weight_type = WeightType.PRECISION
    residual_types: ClassVar[tuple[str, ...]] = ("deviance", "working", "response")
    has_known_scale = True
    has_theta = True
    is_censored = True
    draws_from_predictor = True

    @override
    def encode_response(self, dataset: Dataset) -> FloatArray:
        self.check_response_width(dataset)
        y = dataset.encode_matrix_target()
        # Rows that are censored at one common value still differ in their second column.
        if (y == y[0]).all():
            dataset.check_target_varies()
        self.check_response(y[:, 0], dataset.target_label)
        self.check_limits(y[:, 0], y[:, -1], dataset.target_label)
        return y if dataset.extra_targets else y[:, 0]

    def check_limits(self, first: FloatArray, second: FloatArray, target_label: str) -> None:
        """Raise InputError if the target columns ``first`` and ``second`` are not valid limits."""
        if np.isinf(second[0]) and (second == second[0]).all():
            raise InputError(
                f"{target_label} is censored on the same side in every row, so the mean has no "
                "finite estimate. In an uncensored row, the second column must equal the first."
            )

    def _reject_rows(self, is_invalid: BoolArray, target_label: str, requirement: str) -> None:
        if is_invalid.any():
            raise InputError(
                f"{target_label} is invalid for family {self.name!r} in "
                f"{format_count(int(is_invalid.sum()), 'row')}: {requirement}."
            )


class CensoredNormal(CensoredFamily):
    """A normal target, as in a Tobit model. ``theta`` is the standard deviation."""

    name = "cnorm"
    parameter_names = ("theta",)


class CensoredLogistic(CensoredFamily):
    """A logistic target. ``theta`` is the scale."""

    name = "clog"
    parameter_names = ("theta",)


class CensoredPoisson(CensoredFamily):
    """A Poisson count."""

    name = "cpois"
    links = COUNT_LINKS
    support = NON_NEGATIVE
    weight_type = WeightType.LIKELIHOOD
    accepts_weights = False

    @override
    def check_limits(self, first: FloatArray, second: FloatArray, target_label: str) -> None:
        super().check_limits(first, second, target_label)
        is_exact = first == second
        self._reject_rows(
            is_exact & (first % 1 != 0), target_label, "an uncensored value must be a count"
        )
        self._reject_rows(
            ~is_exact & (np.floor(first) == np.floor(second)),
            target_label,
            "an interval must contain a count, as (2.5, 3.5) does",
        )


class CensoredBoxCox(CensoredFamily):
    """A positive target that is normal after an estimated Box-Cox transformation.

    The link applies to the mean of the transformed target. There is no parameter ``theta``,
    because mgcv 1.9.4 replaces a fixed standard deviation by the power.
    """

    name = "bcg"
    mean_function = "box_cox"
    support = POSITIVE
    predictor_description = "the linear predictor of the Box-Cox transformed target"
    residual_types = ("deviance", "working")

    @override
    def check_limits(self, first: FloatArray, second: FloatArray, target_label: str) -> None:
        super().check_limits(first, second, target_label)
        self._reject_rows(
            second < 0, target_label, "the second column must be 0 for left censoring, or positive"
        )
