"""The interface of a response distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gamr._r import call
from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset, build_response_columns, describe_modelled_classes
from gamr.errors import InputError
from gamr.model.families.derivatives import LossDerivatives
from gamr.model.families.support import REAL, Support
from gamr.prediction.links import Link, find_link
from gamr.prediction.means import Mean

# A fit whose deviance is below this fraction of the null deviance separates the classes perfectly.
SEPARATED_DEVIANCE = 1e-3
RESIDUAL_TYPES = ("deviance", "pearson", "scaled.pearson", "working", "response")

type ParameterValue = str | float | tuple[float, ...] | tuple[str, ...]
type FamilyParameters = tuple[tuple[str, ParameterValue], ...]

type DevianceDual = Callable[[FloatArray, FloatArray], FloatArray]
"""Maps the target ``y`` and residuals ``r`` on the scale of the score function to each row's term
in the convex dual of the deviance. A non-finite term marks a residual outside the dual's domain."""


class ComparisonMetric(StrEnum):
    """The test score by which selection methods are compared. The values appear in results."""

    SQUARED_CORRELATION = "cor²"
    AUC = "AUC"
    DEVIANCE_EXPLAINED = "deviance explained"


class WeightType(Enum):
    """The meaning of a prior weight."""

    LIKELIHOOD = auto()
    """Multiplies the row's log likelihood, and leaves its distribution unchanged."""
    PRECISION = auto()
    """Divides the scale parameter."""
    TRIALS = auto()
    """Is the number of trials of which the target is a proportion."""


@dataclass(frozen=True)
class Family:
    """A response distribution with its link and fixed parameters, under R's names.

    A subclass overrides the class attributes and methods in which it differs from these defaults.

    Parameters
    ----------
    link : str
        One of ``links``.
    parameters : tuple of (str, value)
        Further arguments of R's family constructor.
    """

    name: ClassVar[str]
    """The name of R's family constructor."""
    links: ClassVar[tuple[str, ...]]
    """The valid links, the default first."""
    parameter_names: ClassVar[tuple[str, ...]] = ()
    support: ClassVar[Support] = REAL
    response_widths: ClassVar[Sequence[int]] = (1,)
    """The valid numbers of columns of the target. R receives several as one matrix column."""
    weight_type: ClassVar[WeightType] = WeightType.LIKELIHOOD
    residual_types: ClassVar[tuple[str, ...]] = RESIDUAL_TYPES
    has_known_scale: ClassVar[bool] = False
    has_theta: ClassVar[bool] = False
    """Whether a parameter of the deviance is estimated, so that deviances do not nest."""
    is_general: ClassVar[bool] = False
    """Whether mgcv fits the family by its likelihood alone, as a "general.family"."""
    quasi_family_name: ClassVar[str | None] = None
    """The family with the same deviance and a free scale, if the target can be overdispersed."""
    has_class_probabilities: ClassVar[bool] = False
    """Whether the mean of an integer target is the probability of a class."""
    is_binary: ClassVar[bool] = False
    """Whether classifiers and selectors use the family for two classes."""
    is_multiclass: ClassVar[bool] = False
    accepts_trials: ClassVar[bool] = False
    """Whether R's family takes ``cbind(successes, failures)`` or a factor as its response."""
    is_ordinal: ClassVar[bool] = False
    """Whether one linear predictor orders the classes of a multiclass family."""
    first_class_code: ClassVar[int] = 0
    """The value of the target in R for the first class."""
    is_censored: ClassVar[bool] = False
    """Whether a second target column holds censoring limits."""
    accepts_weights: ClassVar[bool] = True
    draws_from_predictor: ClassVar[bool] = False
    """Whether R draws a new observation from the linear predictor, instead of from the mean."""
    is_survival: ClassVar[bool] = False
    """Whether the target is a censored time, and the prediction a log hazard ratio."""
    simulation_limitation: ClassVar[str | None] = None
    """Why new observations cannot be drawn, completing "Family 'name' ..."; None if they can."""

    theta_names: ClassVar[tuple[str, ...]] = ("theta",)
    """The meaning of each value of R's ``getTheta(TRUE)``."""
    mean_function: ClassVar[str] = "inverse_link"
    """The key of the prediction in `gamr.prediction.means.MEAN_FUNCTIONS`."""
    has_composite_mean: ClassVar[bool] = False
    """Whether the mean depends on several linear predictors, so that no link gives its interval."""
    is_quantile: ClassVar[bool] = False
    """Whether qgam fits the model, and the prediction is a quantile instead of the mean."""
    predictor_description: ClassVar[str | None] = None
    """What the only linear predictor is, unless it is the link of the prediction."""
    supports_offset: ClassVar[bool] = True
    supports_ncv: ClassVar[bool] = True

    supports_search: ClassVar[bool] = False
    has_likelihood_score: ClassVar[bool] = False
    """Whether a search scores by the likelihood, because the deviances of two fits do not compare.
    ``rscripts/families/loss.R`` defines that likelihood."""
    has_trials: ClassVar[bool] = False
    """Whether a search reads the target as a proportion of the weight's number of trials."""
    can_separate: ClassVar[bool] = False
    """Whether a feature can drive the linear predictor of some rows to infinity."""
    deviance_duals: ClassVar[Mapping[str, DevianceDual]] = {}
    """The dual of the deviance, for each link under which the deviance is convex."""

    comparison_metric: ClassVar[ComparisonMetric] = ComparisonMetric.DEVIANCE_EXPLAINED
    glmnet_family: ClassVar[str | None] = None
    """The name of glmnet's built-in implementation, if it has one."""
    mboost_family: ClassVar[str | None] = None
    """The name of mboost's family constructor, if it has one."""
    intercept_family: ClassVar[str | None] = None
    """The ``stats`` family with which ``glm.fit`` estimates the intercept before boosting."""

    link: str
    parameters: FamilyParameters = ()

    @classmethod
    def from_arguments(
        cls, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
    ) -> Self:
        """Validate the user's ``link`` and ``parameters`` (``family_params``)."""
        if not isinstance(link, str | None) or (link is not None and link not in cls.links):
            raise InputError(
                f"Family {cls.name!r} has no link {link!r}. Choose from {format_list(cls.links)}."
            )
        if not isinstance(parameters, Mapping | None):
            raise InputError(f"family_params must be a dict, not {parameters!r}.")
        parsed = []
        for name, value in (parameters or {}).items():
            if name not in cls.parameter_names:
                raise InputError(
                    f"Family {cls.name!r} has no parameter {name!r}. "
                    f"It takes {format_list(cls.parameter_names) or 'none'}."
                )
            parsed.append((name, cls._parse_parameter(name, value)))
        return cls(link or cls.links[0], tuple(parsed))

    @classmethod
    def has_name(cls, name: object) -> bool:
        """Return whether ``name`` is this family's, ignoring case."""
        return str(name).casefold() == cls.name.casefold()

    def accepts_name(self, name: object) -> bool:
        """Return whether the parameter ``family=name`` permits this family."""
        return is_auto_family(name) or self.has_name(name)

    @property
    def link_function(self) -> Link:
        """The properties of ``link``."""
        return find_link(self.link)

    @property
    def direction(self) -> int:
        """1 if the mean increases with the linear predictor, and -1 if it decreases."""
        return self.link_function.direction

    @property
    def predictor_count(self) -> int:
        """The number of linear predictors, each of which has a formula."""
        return 1

    @property
    def formula_counts(self) -> tuple[int, ...]:
        """The valid numbers of formulas, without those of shared terms."""
        return 1, self.predictor_count

    @property
    def prediction_name(self) -> str:
        """The quantity that a prediction estimates."""
        return "mean"

    @property
    def quantile(self) -> float | None:
        """The probability below a prediction, if that is a quantile."""
        return None

    @property
    def target_names(self) -> tuple[str, ...]:
        """The names of the targets, if the model predicts several."""
        return ()

    @property
    def index_column(self) -> str | None:
        """The input column that selects each row's distribution, if the rows have several."""
        return None

    @property
    def member_count(self) -> int:
        """The number of distributions from which `index_column` selects."""
        return 1

    @property
    def mean_bounds(self) -> tuple[float, float]:
        """The infimum and supremum of the mean."""
        return self.support.mean_bounds

    @property
    def is_least_squares(self) -> bool:
        """Whether the deviance is a weighted sum of squares in the linear predictor."""
        return False

    @property
    def deviance_dual(self) -> DevianceDual | None:
        """The dual from which an exact search bounds the deviance; None if ``link`` has none."""
        return self.deviance_duals.get(self.link)

    @property
    def r_arguments(self) -> dict[str, Any]:
        """The arguments of R's family constructor."""
        fixed = {
            name: np.array(value) if isinstance(value, tuple) else value
            for name, value in self.parameters
        }
        return {"link": self.link, **fixed}

    @property
    def estimates_theta(self) -> bool:
        """Whether each fit estimates theta, because ``parameters`` does not fix it."""
        theta = dict(self.parameters).get("theta")
        return self.has_theta and not (isinstance(theta, float) and theta > 0)

    def fix_theta(self, theta: float) -> Self:
        """Return the family with ``theta`` fixed, on the scale of R's ``getTheta(TRUE)``."""
        return replace(self, parameters=tuple((dict(self.parameters) | {"theta": theta}).items()))

    def describe_parameters(self, theta: FloatArray | None) -> dict[str, Any]:
        """Return the fixed ``parameters`` and any fitted ``theta`` from R's ``getTheta(TRUE)``."""
        if theta is None or not theta.size:
            return dict(self.parameters)
        value = theta.item() if theta.size == 1 else tuple(theta.tolist())
        return dict(self.parameters) | {"theta": value}

    def adapt_to_target(self, dataset: Dataset) -> Self:
        """Return the family with any parameters that the target of ``dataset`` determines."""
        return self

    def name_constants(self, theta: FloatArray | None, scale: float) -> dict[str, float]:
        """Name the parameters that all rows share: the fitted ``theta``, and a free ``scale``."""
        values = [] if theta is None else theta.tolist()
        names: Sequence[str] = self.theta_names
        if len(names) != len(values):
            names = [f"theta_{number}" for number in range(1, len(values) + 1)]
        constants = dict(zip(names, values, strict=True))
        return constants if self.has_known_scale else constants | {"scale": scale}

    def adapt_to_noise(self, estimate_residual_sd: Callable[[], float]) -> Self:
        """Return the family with defaults that suit the size of the target's noise.

        ``estimate_residual_sd`` fits a model, so call it only if a default depends on the result.
        """
        return self

    def to_r(self) -> dict[str, Any]:
        """Return the ``family`` argument of the R function ``make_family``."""
        return {"name": self.name, "arguments": self.r_arguments}

    def encode_response(self, dataset: Dataset) -> FloatArray:
        """Return the target of ``dataset``, whose first column varies and is in the support."""
        self.check_response_width(dataset)
        y = dataset.encode_numeric_target()
        dataset.check_target_varies()
        self.check_response(y, dataset.target_label, dataset.weights)
        return dataset.encode_matrix_target() if dataset.extra_targets else y

    def check_response_width(self, dataset: Dataset) -> None:
        """Raise InputError unless the target's column count is one of ``response_widths``."""
        if dataset.target_width not in self.response_widths:
            raise InputError(
                f"y has {format_count(dataset.target_width, 'column')}, but family {self.name!r} "
                f"takes {' or '.join(map(str, self.response_widths[:3]))}. "
                "Change y or choose another family."
            )

    def build_response(
        self, y: FloatArray, weights: FloatArray | None, offset: FloatArray | None
    ) -> dict[str, FloatArray]:
        """Return the encoded target ``y``, ``weights`` and ``offset`` as columns for R."""
        return build_response_columns(y, weights, offset)

    def has_rates(self, y: FloatArray) -> bool:
        """Return whether ``y`` holds counts per unit of exposure, which is then the weight."""
        return False

    def check_response(
        self, y: FloatArray, target_label: str, weights: FloatArray | None = None
    ) -> None:
        """Raise InputError, naming ``target_label``, if ``y`` with ``weights`` is not supported."""
        if (invalid := y[~self.support.contains(y)]).size:
            raise InputError(
                f"{target_label} must be {self.support.description} for family {self.name!r}, but "
                f"has {format_count(invalid.size, 'value')} such as {invalid[0]:g}. "
                "Correct them or choose another family."
            )

    def check_dataset(self, dataset: Dataset) -> None:
        """Raise InputError for weights or an offset in ``dataset`` that mgcv would ignore."""
        ignores_weights = self.predictor_count > 1 or not self.accepts_weights
        if ignores_weights and dataset.has_nonunit_weights:
            raise InputError(
                f"mgcv's {self.name!r} family ignores weights, so sample_weight must be 0 or 1. "
                "Omit sample_weight, or repeat rows instead."
            )

    def normalize_weights(self, weights: FloatArray | None) -> FloatArray | None:
        """Return the prior weights that a selection fits with, given the user's ``weights``."""
        return weights

    def expand_predictors[T](self, first: T, intercept_only: T) -> list[T]:
        """Return the terms of every linear predictor when only the ``first`` is specified."""
        return [first, *[intercept_only] * (self.predictor_count - 1)]

    def list_predictor_labels(self, classes: Sequence[Any] | None) -> list[str]:
        """Return an axis label for each linear predictor; none if there is only one."""
        return []

    def list_classes(self, dataset: Dataset) -> NDArray[Any] | None:
        """Return the labels of ``dataset`` in model order; None if a selector has no classes."""
        return dataset.encode_class_target()[0] if self.is_binary or self.is_multiclass else None

    def describe_classes(self, classes: NDArray[Any]) -> str:
        """Return a line that gives the role of each of ``classes``, which are in model order."""
        return describe_modelled_classes(classes)

    def expand_link_to_classes(self, link: FloatArray) -> FloatArray:
        """Return ``link`` with one entry for each class along axis 1. The reference's is 0."""
        return np.insert(link, 0, 0, axis=1)

    def apply_inverse_link(self, eta: FloatArray) -> FloatArray:
        """Return the mean at the linear predictor ``eta``, without clipping."""
        return np.asarray(self.link_function.inverse(eta))

    def describe_mean(self, theta: FloatArray | None) -> Mean:
        """Return the prediction as a function of the linear predictors, at the fitted ``theta``."""
        return Mean(self.mean_function, [self.link], [] if theta is None else theta.tolist())

    def extract_prediction(self, response: FloatArray) -> FloatArray:
        """Return the expected target from mgcv's ``response`` matrix (one column a parameter)."""
        return response[:, 0]

    def create_empty_prediction(self) -> FloatArray:
        """Return the prediction for zero rows."""
        return np.empty(0)

    def compute_deviance(
        self,
        response: Mapping[str, FloatArray],
        mean: FloatArray,
        theta: FloatArray | float | None = None,
    ) -> float:
        """Return the deviance of ``mean``, which is infinite if ``mean`` is out of range.

        ``response`` is from ``build_response_columns``; ``theta`` is on the scale of R's
        ``getTheta()``.
        """
        deviance = call(
            "compute_deviance", response=response, mean=mean, family=self.to_r(), theta=theta
        )
        return float(deviance[0])

    def estimate_null_predictors(self, y: FloatArray) -> FloatArray:
        """Return the linear predictors of the intercepts alone, if a search fits several."""
        raise NotImplementedError

    def differentiate_loss(self, y: FloatArray, eta: FloatArray) -> LossDerivatives:
        """Return the derivatives at ``eta``, if a search fits several linear predictors."""
        raise NotImplementedError

    def list_pilot_responses(
        self, y: FloatArray, weights: FloatArray | None
    ) -> list[tuple[Family, FloatArray, FloatArray | None]]:
        """Return models of one linear predictor that choose forms: a family, target and weights."""
        return [(self, y, weights)]

    def compute_max_curvature(self, y: FloatArray) -> float:
        """Return the largest second derivative of the boosting loss for the target ``y``."""
        return 1.0

    @classmethod
    def _parse_parameter(cls, name: str, value: Any) -> ParameterValue:
        return float(cls._parse_numbers(name, value, (), "a number"))

    @classmethod
    def _parse_numbers(
        cls, name: str, value: Any, shape: tuple[int, ...], description: str
    ) -> FloatArray:
        numbers = np.asarray(value)
        is_finite = numbers.dtype.kind in "iuf" and np.isfinite(numbers).all()
        if not is_finite or numbers.shape != shape:
            raise InputError(f"{name} of family {cls.name!r} must be {description}, not {value!r}.")
        return numbers


def is_auto_family(name: object) -> bool:
    """Return whether the parameter ``family=name`` leaves the family to be inferred."""
    return str(name).casefold() == "auto"
