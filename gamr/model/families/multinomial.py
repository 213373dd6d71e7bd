"""The multinomial distribution."""

from collections.abc import Sequence
from typing import Any, Self, override

import numpy as np
lazy from scipy.special import log_softmax

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family
from gamr.model.families.binomial import Binomial
from gamr.model.families.derivatives import LossDerivatives


class Multinomial(Family):
    """More than two unordered classes, with a linear predictor for each class after the first."""

    name = "multinom"
    mean_function = "multinomial"
    is_general = True
    links = ("logit",)
    residual_types = ("deviance",)
    has_known_scale = True
    has_class_probabilities = True
    is_multiclass = True
    supports_search = True
    has_likelihood_score = True
    can_separate = True
    simulation_limitation = "has no order among its classes"

    @classmethod
    def from_class_count(cls, class_count: int, link: str | None) -> Self:
        """Return the family for ``class_count`` classes, after validating ``link``."""
        return cls(cls.from_arguments(link).link, (("K", class_count - 1),))

    @property
    def predictor_count(self) -> int:
        """The number of classes less one."""
        return int(self.r_arguments["K"])

    @property
    def mean_bounds(self) -> tuple[float, float]:
        """The bounds of a probability."""
        return 0, 1

    @property
    def r_arguments(self) -> dict[str, Any]:
        """The arguments of ``multinom``, which takes no link."""
        return dict(self.parameters)

    def check_dataset(self, dataset: Dataset) -> None:
        """Also raise InputError if ``dataset`` has an offset, whose class would be ambiguous."""
        super().check_dataset(dataset)
        if dataset.offset is not None:
            raise InputError(
                "With more than two classes, one offset does not say which class it is for. Pass "
                "a list as formula, with offset(column) in the formulas that need it."
            )

    def expand_predictors[T](self, first: T, intercept_only: T) -> list[T]:
        """Use the terms ``first`` for every class."""
        return [first] * self.predictor_count

    def list_predictor_labels(self, classes: Sequence[Any] | None) -> list[str]:
        """Return an axis label for each of ``classes`` after the first."""
        assert classes is not None
        return [f"Log odds of {label} against {classes[0]}" for label in classes[1:]]

    def extract_prediction(self, response: FloatArray) -> FloatArray:
        """Return ``response`` itself: one column of probabilities for each class."""
        return response

    def create_empty_prediction(self) -> FloatArray:
        """Return a matrix with no rows and one column for each class."""
        return np.empty((0, self.predictor_count + 1))

    @override
    def estimate_null_predictors(self, y: FloatArray) -> FloatArray:
        counts = np.bincount(y.astype(np.intp))
        return np.tile(np.log(counts[1:] / counts[0]), (len(y), 1))

    @override
    def differentiate_loss(self, y: FloatArray, eta: FloatArray) -> LossDerivatives:
        log_probabilities = log_softmax(np.pad(eta, [(0, 0), (1, 0)]), axis=1)
        is_observed = y[:, None] == np.arange(self.predictor_count + 1)
        # As in mgcv, a residual is positive if the observed class is the most probable one.
        signs = np.where(log_probabilities.argmax(axis=1) == y, 1, -1)
        probabilities = np.exp(log_probabilities[:, 1:])
        return LossDerivatives(
            signs * np.sqrt(-2 * log_probabilities[is_observed]),
            is_observed[:, 1:] - probabilities,
            probabilities[:, :, None] * (np.eye(self.predictor_count) - probabilities[:, None]),
        )

    @override
    def list_pilot_responses(
        self, y: FloatArray, weights: FloatArray | None
    ) -> list[tuple[Family, FloatArray, FloatArray | None]]:
        """Compare each class with the most frequent one, which is exactly a logistic regression."""
        reference = int(np.bincount(y.astype(np.intp)).argmax())
        return [
            (Binomial("logit"), 1.0 * (y == code), 1.0 * np.isin(y, (code, reference)))
            for code in range(self.predictor_count + 1)
            if code != reference
        ]
