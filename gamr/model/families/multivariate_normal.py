"""The multivariate normal distribution."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, override

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family

# The covariance then has 5,050 coefficients, and mgcv's time is cubic in their count.
MAX_TARGET_COUNT = 100


class MultivariateNormal(Family):
    """Several correlated real targets, with a linear predictor for the mean of each."""

    name = "mvn"
    mean_function = "multivariate"
    is_general = True
    links = ("identity",)
    parameter_names = ("d",)
    response_widths = range(2, MAX_TARGET_COUNT + 1)
    residual_types = ("deviance", "response")
    has_known_scale = True
    supports_offset = False
    supports_ncv = False

    @property
    @override
    def target_names(self) -> tuple[str, ...]:
        names: Any = dict(self.parameters).get("targets", ())
        return tuple(names)

    @property
    @override
    def predictor_count(self) -> int:
        return len(self.target_names)

    @property
    @override
    def r_arguments(self) -> dict[str, Any]:
        return {"d": self.predictor_count}

    @override
    def adapt_to_target(self, dataset: Dataset) -> Self:
        self.check_response_width(dataset)
        if (d := dict(self.parameters).get("d", dataset.target_width)) != dataset.target_width:
            raise InputError(f"d is {d:g}, but y has {dataset.target_width} columns. Omit d.")
        names = [series.name for series in (dataset.target, *dataset.extra_targets)]
        if None in names or len(set(map(str, names))) < len(names):
            names = [f"y{index}" for index in range(len(names))]
        return replace(self, parameters=(("targets", tuple(map(str, names))),))

    @override
    def check_response_width(self, dataset: Dataset) -> None:
        if dataset.target_width not in self.response_widths:
            raise InputError(
                f"Family {self.name!r} needs a y with 2 to {MAX_TARGET_COUNT} columns, not "
                f"{dataset.target_width}. For one, use 'gaussian'."
            )

    @override
    def encode_response(self, dataset: Dataset) -> FloatArray:
        y = super().encode_response(dataset)
        if not (np.isfinite(y).all() and np.ptp(y, axis=0).all()):
            raise InputError(f"Each column of y must be finite and vary for family {self.name!r}.")
        if np.linalg.matrix_rank(np.corrcoef(y, rowvar=False)) < y.shape[1]:
            raise InputError(
                "The columns of y are linearly dependent, so their covariance matrix is singular. "
                "Drop a column that the others determine."
            )
        return y

    @override
    def expand_predictors[T](self, first: T, intercept_only: T) -> list[T]:
        return [first] * self.predictor_count

    @override
    def list_predictor_labels(self, classes: Sequence[Any] | None) -> list[str]:
        return [f"Partial effect: {name}" for name in self.target_names]

    @override
    def expand_link_to_classes(self, link: FloatArray) -> FloatArray:
        return link

    @override
    def describe_parameters(self, theta: FloatArray | None) -> dict[str, Any]:
        return self.r_arguments

    @override
    def extract_prediction(self, response: FloatArray) -> FloatArray:
        return response

    @override
    def create_empty_prediction(self) -> FloatArray:
        return np.empty((0, self.predictor_count))
