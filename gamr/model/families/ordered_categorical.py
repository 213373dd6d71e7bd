"""The cumulative logit model of ordered classes."""

from collections.abc import Mapping
from typing import Any, Self, override

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family, ParameterValue

# With two classes there is no cut point to estimate, and the model is a logistic regression.
MIN_CLASS_COUNT = 3


class OrderedCategorical(Family):
    """Ordered classes, which are intervals of a latent logistic variable. R numbers them from 1."""

    name = "ocat"
    mean_function = "ordinal"
    links = ("identity",)
    parameter_names = ("R", "theta")
    residual_types = ("deviance", "working", "response")
    has_known_scale = True
    has_theta = True
    has_class_probabilities = True
    is_multiclass = True
    is_ordinal = True
    supports_search = True
    has_likelihood_score = True
    first_class_code = 1
    draws_from_predictor = True
    predictor_description = "the log odds of a higher class"

    @classmethod
    def from_class_count(
        cls, class_count: int, link: str | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Return the family for ``class_count`` classes, which ``parameters`` must agree with."""
        family = cls.from_arguments(link, parameters)
        if class_count < MIN_CLASS_COUNT:
            raise InputError(
                f"Family {cls.name!r} needs at least {MIN_CLASS_COUNT} classes, but the target has "
                f"{class_count}. Use family='binomial'."
            )
        arguments = dict(family.parameters)
        if arguments.get("R", class_count) != class_count:
            raise InputError(
                f"R of family {cls.name!r} is {arguments['R']:g}, but the target has rows of "
                f"{class_count} classes. Omit R."
            )
        if "theta" in arguments and np.size(arguments["theta"]) != class_count - 2:
            raise InputError(
                f"theta of family {cls.name!r} has the distances between consecutive cut points, "
                f"so {class_count} classes need {class_count - 2}, not {arguments['theta']!r}."
            )
        return cls(family.link, tuple((arguments | {"R": float(class_count)}).items()))

    @classmethod
    def encode_classes(cls, dataset: Dataset) -> tuple[NDArray[Any], FloatArray]:
        """Return the classes of ``dataset`` from lowest to highest, and each row's number in R."""
        classes, codes = dataset.encode_discrete_target()
        dtype = dataset.target.dtype
        is_declared = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
        is_increasing = classes.dtype.kind in "biuf" and (classes[1:] > classes[:-1]).all()
        if not (is_declared or is_increasing):
            raise InputError(
                f"{dataset.target_label} has the labels {format_list(classes)}, whose order is "
                f"ambiguous, but family {cls.name!r} needs one. Pass numbers or "
                "pd.Categorical(y, categories=[lowest, ..., highest], ordered=True); on the "
                "command line, repeat --class-order from the lowest label to the highest."
            )
        return classes, codes + cls.first_class_code

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return int(self.r_arguments["R"])

    @property
    def mean_bounds(self) -> tuple[float, float]:
        """The bounds of a probability."""
        return 0, 1

    @override
    def encode_response(self, dataset: Dataset) -> FloatArray:
        return self.encode_classes(dataset)[1]

    @override
    def describe_classes(self, classes: NDArray[Any]) -> str:
        return "Ordered classes: " + " < ".join(format_list([label]) for label in classes.tolist())

    @override
    def expand_link_to_classes(self, link: FloatArray) -> FloatArray:
        return link.repeat(self.class_count, axis=1)

    @override
    def describe_parameters(self, theta: FloatArray | None) -> dict[str, Any]:
        """Return ``theta`` as ``cut_points``: the constructor's ``theta`` is their increments."""
        return dict(self.parameters) | {"cut_points": tuple(np.asarray(theta).tolist())}

    @override
    def extract_prediction(self, response: FloatArray) -> FloatArray:
        return response

    @override
    def create_empty_prediction(self) -> FloatArray:
        return np.empty((0, self.class_count))

    @classmethod
    def _parse_parameter(cls, name: str, value: Any) -> ParameterValue:
        if name != "theta":
            return super()._parse_parameter(name, value)
        numbers = cls._parse_numbers(name, np.ravel(value), (np.size(value),), "numbers")
        return tuple(map(float, numbers))
