"""The base class of selection methods: validation, fitting and prediction."""

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gamr import _r
from gamr._utils.parameters import Constraint, Integer, Nullable, validate_parameters
from gamr._utils.seeds import MAX_SEED
from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, Seed
from gamr._utils.validation import check_choice, create_generator
from gamr.data.dataset import Dataset
from gamr.data.exclusions import describe_exclusions
from gamr.errors import InputError
from gamr.estimators.gam import GAMClassifier, GAMRegressor
from gamr.estimators.refit import fit_gam
from gamr.estimators.selector import BaseSelector
from gamr.model.encoding import encode_rows
from gamr.model.families import Family
from gamr.model.families.binomial import Binomial
from gamr.model.families.gaussian import Gaussian
from gamr.model.families.negative_binomial import NegativeBinomial
from gamr.model.families.poisson import Poisson
from gamr.model.inspection.design import TermSelector
from gamr.prediction.encoding import UNSEEN_CHOICES, RowEncoder
from gamr.prediction.tables import check_row_order
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_search_space
from gamr.selection.averaging import predict_with_averages
from gamr.selection.cross_validation import create_folds
from gamr.selection.data import SelectionData
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import resolve_fitter

logger = logging.getLogger(__name__)

# The values of `BaseSelectionMethod.supported_families` that methods use besides the default.
LEAST_SQUARES_FAMILIES = (Gaussian,)
GAM_FAMILIES = (Gaussian, Binomial, Poisson, NegativeBinomial)


@dataclass(eq=False, repr=False, kw_only=True)
class BaseSelectionMethod(BaseSelector):
    """Base class of the selection methods.

    A subclass sets ``kind``, declares its parameters as annotated attributes with their
    ``parameter_constraints``, and implements ``_select_features``.

    Parameters
    ----------
    family : str, default="auto"
        "auto" is binomial for a target with two values, and gaussian for other numeric targets.
    max_features : int, optional
        The maximum number of features to select. The highest-ranked features are kept.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the cross-validation folds and all other random draws.

    Attributes
    ----------
    selected_ : list of str
        The selected columns, in column order.
    ranked_ : list of str
        The selected columns, in descending order of importance.
    set_aside_ : dict
        The exclusion reason of each column that was not a candidate.
    family_ : str
        The name of the family that was used.
    has_own_model_ : bool
        Whether `predict` uses the method's own model instead of ``model_``.
    model_ : GAMRegressor or GAMClassifier
        The standard GAM of the selected columns, fitted on first access.
    """

    kind: ClassVar[str]
    supported_families: ClassVar[tuple[type[Family], ...]] = (Gaussian, Binomial)
    supports_weights: ClassVar[bool] = False
    supports_offset: ClassVar[bool] = False
    # Each class lists only the parameters that it adds; `validate` merges the tables.
    parameter_constraints: ClassVar[Mapping[str, Constraint]] = {
        "max_features": Nullable(Integer(1))
    }

    family: str = "auto"
    max_features: int | None = None
    random_state: Seed = None

    @abstractmethod
    def _select_features(self, data: SelectionData) -> SelectionResult:
        """Run the algorithm on `data`, which has at least one candidate."""

    def _check_preconditions(self, space: SearchSpace) -> None:
        """Raise InputError for a condition that involves the data or several parameters."""

    def get_cv(self) -> Any:
        """Return the ``cv`` parameter, or None if the method has none."""
        return getattr(self, "cv", None)

    def get_fitter(self) -> str:
        """Return the ``fitter`` parameter, or "auto" if the method has none."""
        return getattr(self, "fitter", "auto")

    def validate(self, space: SearchSpace) -> None:
        """Raise InputError if a parameter is invalid or the data is unsupported.

        Parameters
        ----------
        space : SearchSpace
            The candidate features and the encoded rows.
        """
        constraints: dict[str, Constraint] = {}
        for cls in reversed(type(self).__mro__):
            constraints |= vars(cls).get("parameter_constraints", {})
        validate_parameters(vars(self), constraints)
        self._check_supported_data(space)
        self._check_preconditions(space)

    def select_features(self, data: SelectionData) -> SelectionResult:
        """Run the algorithm, and truncate its result to ``max_features``.

        A truncated or empty result has no predictor.

        Parameters
        ----------
        data : SelectionData
            Training data whose space has passed `validate`.

        Returns
        -------
        SelectionResult
        """
        with _r.limit_blas_threads():
            result = self._select_features(data) if data.feature_names else SelectionResult([])
        features = result.features[: self.max_features]
        logger.debug(
            "%s selected %d of %d features",
            type(self).__name__,
            len(features),
            len(data.feature_names),
        )
        if 0 < len(features) == len(result.features):
            return result
        return SelectionResult(features, fitted_attributes=result.fitted_attributes)

    @property
    def model_(self) -> GAMRegressor | GAMClassifier:
        """The standard GAM of the selected columns."""
        check_is_fitted(self)
        return self._refit.model

    def predict_response(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return the expected response, from the method's own model if it has one.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The rows to predict.
        offset : array-like of shape (n_samples,), optional
            Required if and only if `fit` received an offset.
        exclude : str or list of str, optional
            Terms of ``model_`` to omit. Not supported if ``has_own_model_`` is True.
        unseen : {"raise", "average"}, default="raise"
            As for `predict`. If ``has_own_model_`` is True, "average" gives the mean prediction
            over the training rows' values of the columns that are unseen in a row.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        if self._predictor is None:
            return super().predict_response(X, offset, exclude, unseen=unseen)
        if exclude:
            raise InputError(
                f"exclude={exclude!r} is not supported: {type(self).__name__} predicts with its "
                "own model, which has no terms to exclude. Use model_.predict."
            )
        check_choice("unseen", unseen, UNSEEN_CHOICES)
        check_row_order(X, offset=offset)
        names = [column.name for column in self._required_columns]
        frame = self._prepare_prediction_data(X, names, allow_nan=unseen == "average")
        has_offset = self._refit.dataset.offset is not None
        if unseen == "average":
            response = predict_with_averages(
                self._predictor, self._training_values, frame, offset, has_offset
            )
        else:
            encoder = RowEncoder(tuple(self._required_columns), has_offset=has_offset)
            values, _ = encode_rows(encoder, frame, offset)
            response = self._predictor(values, len(frame)) if len(frame) else np.empty(0)
        return 1 - response if self.has_reversed_classes() else response

    def _check_supported_data(self, space: SearchSpace) -> None:
        name, rows = type(self).__name__, space.data
        if type(space.family) not in self.supported_families:
            supported = format_list([family.name for family in self.supported_families])
            kind = "proportion" if space.family.has_trials else space.family.name
            raise InputError(
                f"{name} cannot take a {kind} target, only {supported}. "
                "Change family, or use another method."
            )
        if rows.weights is not None and not self.supports_weights:
            raise InputError(
                f"{name} cannot take weights. Omit sample_weight, or use another method."
            )
        if rows.offset is not None and not self.supports_offset:
            raise InputError(f"{name} cannot take an offset. Omit offset, or use another method.")
        if rows.groups is not None and hasattr(self, "cv"):
            create_folds(space, self.get_cv(), 0)  # Raises if cv cannot keep the groups whole.

    def _fit_selector(self, dataset: Dataset) -> tuple[Sequence[str], Family]:
        space = build_search_space(dataset, self.family, sort_rows=False)
        self.validate(space)
        seed = int(create_generator(self.random_state).integers(MAX_SEED))
        create_splits = partial(create_folds, space, self.get_cv(), seed)
        result = self.select_features(SelectionData(space, seed, create_splits))

        columns = space.data.columns
        selected = [column.name for column in columns if column.name in result.features]
        self._refit = LazyRefit(
            replace(dataset, frame=dataset.frame[selected]),
            space.family,
            resolve_fitter(space, selected, self.get_fitter()),
        )
        self._predictor = result.predictor
        required_names = result.required_columns or selected
        self._required_columns = [column for column in columns if column.name in required_names]
        self._training_values = {
            column: space.data.values[column.alias] for column in self._required_columns
        }
        self.has_own_model_ = result.predictor is not None
        self.ranked_ = list(result.features)
        self.set_aside_ = describe_exclusions(space.excluded_columns)
        self.family_ = space.family.name
        for name, value in result.fitted_attributes.items():
            setattr(self, f"{name}_", value)
        return selected, space.family


@dataclass(frozen=True)
class LazyRefit:
    """A GAM that is fitted on first access, because it can cost far more than the selection."""

    dataset: Dataset
    family: Family
    fitter: str

    @cached_property
    def model(self) -> GAMRegressor | GAMClassifier:
        """The GAM of every column of `dataset`."""
        return fit_gam(self.dataset, list(self.dataset.frame), self.family, fitter=self.fitter)
