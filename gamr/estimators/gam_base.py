"""The base class of the GAM estimators. Its methods delegate to the lower layers."""

import sys
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gamr._utils.typing import FloatArray
from gamr.data.columns import to_frame
from gamr.data.dataset import Dataset, validate_dataset
from gamr.data.matrices import Matrices
from gamr.data.missing import SpecialValues
from gamr.data.series import (
    AR1,
    SeriesIndex,
    build_series_index,
    drop_series_columns,
    restore_series_columns,
)
from gamr.errors import InputError
from gamr.estimators.base import TableEstimator, warn_if_column_vector
from gamr.estimators.contrasts import ContrastsMixin
from gamr.estimators.contributions import ContributionsMixin
from gamr.estimators.diagnostics import DiagnosticsMixin
from gamr.estimators.distribution_parameters import DistributionParametersMixin
from gamr.estimators.exports import ExportsMixin
from gamr.estimators.fit_parts import FitPartsMixin
from gamr.estimators.intervals import IntervalsMixin
from gamr.estimators.partial_effects import PartialEffectsMixin
from gamr.estimators.portable_state import PortableStateMixin
from gamr.estimators.residual_checks import ResidualChecksMixin
from gamr.estimators.state import FitState
from gamr.model.column_groups import ColumnGroups, ColumnTuples
from gamr.model.families import Family
from gamr.model.fit_arguments import ESTIMATOR_ARGUMENTS, merge_fit_arguments
from gamr.model.fitted import FittedModel
from gamr.model.forms import Forms
from gamr.model.formula.objects import Objects
from gamr.model.inspection import importances
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.summary import Summary, compute_aic
from gamr.model.inspection.variants import add_placeholder_columns
from gamr.model.monotone import Monotone
from gamr.model.neighborhoods import check_neighborhood_rows
from gamr.model.noise import adapt_family_to_noise
from gamr.model.separation import fit_reporting_separation
from gamr.model.serial import add_serial_errors
from gamr.model.spec import FitOptions, ModelSpec
from gamr.model.spec_builder import (
    TermOptions,
    build_model_inputs,
    list_formula_columns,
    parse_formulas,
    rebind_spec,
    select_formula_columns,
)
from gamr.prediction.scorer import Scorer, argsort_classes
from gamr.prediction.tables import InputSchema

FEATURE_SELECTION_MODULE = "sklearn.feature_selection"


class BaseGAM(
    ContrastsMixin,
    ContributionsMixin,
    DiagnosticsMixin,
    DistributionParametersMixin,
    ExportsMixin,
    FitPartsMixin,
    IntervalsMixin,
    PartialEffectsMixin,
    PortableStateMixin,
    ResidualChecksMixin,
    TableEstimator,
):
    """The fit and the inputs that all GAM estimators share. They differ in target encoding.

    Tables use the caller's column names. A table with one row per observation has the caller's
    row order and index, without the training rows of weight zero.
    """

    formula: str | Sequence[str] | None
    k: int | Mapping[str, int]
    knots: Mapping[str, ArrayLike] | None
    method: str
    select: bool
    gamma: float
    fitter: str
    base: str | None
    monotone: Monotone
    missing: str
    special_values: SpecialValues
    forms: Forms
    interactions: ColumnTuples = None
    joint: ColumnTuples = None
    prior_precision: float
    matrices: Matrices = None
    objects: Objects = None
    sp: ArrayLike | None = None
    paraPen: Mapping[str, Any] | None = None  # noqa: N815
    nei: Mapping[str, Any] | None = None
    optimizer: str | Sequence[str] | None = None
    discrete: bool = True
    fit_args: Mapping[str, Any] | None = None
    correlation: AR1 | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model with mgcv.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, categories, text, booleans or dates, with missing values only as ``missing``
            allows. In a dict of arrays, a two-dimensional one is a matrix argument.
        y : array-like of shape (n_samples,), or (n_samples, n_columns) if the family allows
            The target. Rows are matched by position, so a Series here or in the next arguments
            must not have the index of ``X`` in another order.
        sample_weight : array-like of shape (n_samples,), optional
            mgcv's prior weights. Where the family estimates a scale they are relative
            precisions, not counts of rows. Rows of weight zero are dropped.
        offset : array-like of shape (n_samples,), optional
            A known part of the linear predictor, such as the log of an exposure.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label share a random intercept. Predictions are for a typical group.

        Returns
        -------
        self
        """
        frame, trees = to_frame(X), parse_formulas(self.formula)
        used_columns = select_formula_columns(trees, frame, self.matrices)
        dataset = validate_dataset(
            restore_series_columns(used_columns, frame, self.correlation),
            y,
            sample_weight,
            offset,
            self.missing,
            groups,
            check_index=isinstance(X, pd.DataFrame),
            allow_matrix_target=True,
        )
        dataset, series = self._split_series(dataset)
        warn_if_column_vector(y)
        family, response, classes = self._encode_target(dataset)
        if self.nei is not None:
            check_neighborhood_rows(self.nei, len(frame))
        fit_options = FitOptions(
            self.method,
            self.select,
            self.gamma,
            self.fitter,
            self._get_scale(),
            self.prior_precision,
            discrete=self.discrete,
            arguments=merge_fit_arguments(
                {name: getattr(self, name) for name in ESTIMATOR_ARGUMENTS}, self.fit_args
            ),
        )
        term_options = self._build_term_options()
        spec, data = build_model_inputs(dataset, family, response, trees, term_options, fit_options)
        spec = adapt_family_to_noise(spec, data)
        spec, data = add_serial_errors(spec, data, series)
        model, schema = fit_reporting_separation(spec, data), InputSchema.from_data(X, frame)
        return self.set_fit_state(FitState.from_dataset(model, schema, dataset, classes))

    def fit_spec(
        self,
        spec: ModelSpec,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the terms that a search selected, instead of deriving terms from the parameters.

        Parameters
        ----------
        spec : ModelSpec
            The terms, family and fit options.
        X, y, sample_weight, offset, groups
            As for `fit`. ``X`` has the columns of ``spec`` and of ``base``.

        Returns
        -------
        self
        """
        dataset = validate_dataset(
            X, y, sample_weight, offset, self.missing, groups, allow_matrix_target=True
        )
        schema = InputSchema.from_data(X, dataset.frame)
        dataset, series = self._split_series(dataset, [term.name for term, _ in spec.predictors[0]])
        _, response, classes = self._encode_target(dataset)
        spec, data = rebind_spec(spec, dataset, response, self._build_term_options())
        model = FittedModel.fit(*add_serial_errors(spec, data, series))
        return self.set_fit_state(FitState.from_dataset(model, schema, dataset, classes))

    def get_fit_state(self) -> FitState:
        """Return the fitted model and its metadata, or raise ``NotFittedError``."""
        if "_state" not in vars(self):  # check_is_fitted takes as long as a prediction.
            check_is_fitted(self)
        return self._state

    def get_scorer(self) -> Scorer:
        """Return the part of the model that predicts, which needs only numpy."""
        return self.get_fit_state().scorer

    def get_source(self) -> Mapping[str, Any]:
        """Return the origin of the training data that `set_source` recorded."""
        return self.get_fit_state().source

    def set_fit_state(self, state: FitState) -> Self:
        """Replace the fit, and update the fitted attributes.

        Parameters
        ----------
        state : FitState
            The fitted model and its metadata.

        Returns
        -------
        self
        """
        self._state = state
        self._set_schema(state.schema)
        if state.classes is not None:
            self.classes_ = state.classes[argsort_classes(state.classes)]
        self.edf_ = state.model.edf
        self.rho_ = state.model.spec.options.rho
        self.deviance_ = state.model.deviance
        self.null_deviance_ = state.model.null_deviance
        self.adjusted_r2_ = state.model.adjusted_r2
        return self

    def set_source(self, source: Mapping[str, Any]) -> None:
        """Record the origin of the training data, which `save` stores.

        Parameters
        ----------
        source : dict
            The ``source`` field of the model file. Its values must be JSON types.
        """
        self._state = replace(self.get_fit_state(), source=source)

    def predict_response(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's expected response: for two classes, that of ``classes_[1]``.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for ``predict``.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_classes) for more than two classes
        """
        return self.get_scorer().predict_response(X, offset, exclude, unseen)

    @property
    def coef_(self) -> pd.Series:
        """The coefficients of the basis functions, named as mgcv names them."""
        # SelectFromModel and RFE read coef_ as one value per column whenever it exists, and no tag
        # or hook disables that. Hidden from them, it leaves them feature_importances_.
        if (sys._getframemodulename(1) or "").startswith(FEATURE_SELECTION_MODULE):
            raise AttributeError(
                "coef_ has one value per basis function, not per column. Use "
                "importance_getter='feature_importances_'."
            )
        return self._get_model().coefficients

    @property
    def feature_importances_(self) -> FloatArray:
        """The standard deviation of each input column's effect, scaled to sum to 1."""
        return importances.compute_importances(self._get_model(), self._schema.column_names)

    @property
    def aic_(self) -> float:
        """The AIC, with mgcv's correction for smoothing; NaN for a family without a likelihood."""
        return compute_aic(self._get_model())

    def summary(self) -> Summary:
        """Return mgcv's summary, which prints as in R and renders in a notebook.

        Returns
        -------
        Summary
            Has the tables ``parametric``, ``smooth`` and ``terms``.
        """
        return Summary.from_model(self._get_model(), self._state.target_name, self._state.classes)

    def refit_without_influential(self, threshold: float = 1.0) -> tuple[Self, pd.Series]:
        """Fit a copy without the rows whose Cook's distance is above ``threshold``.

        Parameters
        ----------
        threshold : float, default=1.0
            The largest Cook's distance of a row that is kept.

        Returns
        -------
        model : estimator
            The new fit. This one is unchanged.
        distances : Series
            The Cook's distance of the excluded rows, under the caller's index.
        """
        distances = self.cooks_distance()
        if (is_influential := (distances > threshold).to_numpy()).all():
            raise InputError(
                f"Every row's Cook's distance is above threshold={threshold!r}, so no row would "
                "remain. Increase threshold."
            )
        state = self._state
        if is_influential.any():
            state = replace(state, model=state.model.refit_excluding_rows(is_influential))
        return copy(self).set_fit_state(state), distances[is_influential]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def _encode_target(self, dataset: Dataset) -> tuple[Family, FloatArray, NDArray[Any] | None]:
        """Return the family, the numeric response and any class labels of ``dataset``."""
        raise NotImplementedError

    def _split_series(
        self, dataset: Dataset, term_columns: Sequence[str] = ()
    ) -> tuple[Dataset, SeriesIndex | None]:
        """Return the order of the rows, and drop its columns unless they have a term."""
        if self.correlation is None:
            return dataset, None
        series = build_series_index(dataset, self.correlation)
        term_columns = [
            *term_columns,
            *list_formula_columns(self.formula),
            *list_formula_columns(self.base),
            *ColumnGroups.from_parameters(self.interactions, self.joint).column_names,
            *(
                name
                for value in (self.k, self.forms)
                if isinstance(value, Mapping)
                for name in value
            ),
        ]
        return drop_series_columns(dataset, self.correlation, term_columns), series

    def _get_model(self) -> FittedModel:
        return self.get_fit_state().model

    def _get_scale(self) -> float | None:
        return None

    def _build_term_options(self) -> TermOptions:
        return TermOptions(
            self.k,
            self.knots,
            self.base,
            self.special_values,
            self.monotone,
            self.forms,
            self.matrices,
            self.objects,
            ColumnGroups.from_parameters(self.interactions, self.joint),
        )

    def _prepare_prediction_data(
        self, X: Any, required_columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Align ``X`` and encode its missing values; ``required_columns`` defaults to all."""
        model = self._get_model()
        encoder = model.missing_encoder
        columns = model.input_names if required_columns is None else required_columns
        frame = self._align_columns(X, columns)
        if columns is model.input_names and not (
            encoder.imputation_values or encoder.special_values
        ):
            return frame
        return encoder.transform(frame[list(columns)])

    def _prepare_variant_data(self, X: Any, exclude: TermSelector) -> pd.DataFrame:
        """Prepare ``X`` for `create_variant`'s model, which needs no column of ``exclude``."""
        if not exclude:
            return self._prepare_prediction_data(X)
        model = self._get_model()
        _, required_columns = model.predictor.resolve_excluded_terms(exclude)
        return add_placeholder_columns(model, self._prepare_prediction_data(X, required_columns))
