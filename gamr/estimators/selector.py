"""The base class of all selectors: it selects columns, and predicts from them."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, assert_all_finite
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset, validate_dataset
from gamr.data.survival import is_survival_target
from gamr.estimators.base import TableEstimator, warn_if_column_vector
from gamr.estimators.survival import GAMSurvival, align_survival_target, score_concordance
from gamr.model.families import Family, is_binary_family
from gamr.model.families.base import is_auto_family
from gamr.model.families.cox import CoxProportionalHazards
from gamr.model.families.registry import has_weighted_proportions, is_classifier_family
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.importances import compute_importances
from gamr.prediction.scorer import argsort_classes, to_class_probabilities
from gamr.prediction.tables import InputSchema, check_row_order, is_array_dict, is_frame, to_array


class BaseSelector(SelectorMixin, TableEstimator):  # type: ignore[misc]
    """A feature selector that is also a regressor or, for a target of classes, a classifier.

    A subclass stores ``family`` (and ``missing``, if it has that parameter) and implements
    ``_fit_selector``.

    Attributes
    ----------
    selected_ : list of str
        The names of the selected columns, in column order. An array's are x0, x1 and so on.
    model_ : GAMRegressor or GAMClassifier
        The GAM of the selected columns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels; only after a fit to classes.
    feature_importances_ : ndarray of shape (n_features,)
        Those of ``model_``, and 0 for each column that it does not use.
    """

    family: str
    missing: str | None = None
    _supports_survival = False
    supports_multiclass: ClassVar[bool] = False

    @abstractmethod
    def _fit_selector(self, dataset: Dataset) -> tuple[Sequence[str], Family]:
        """Return the columns of ``dataset`` to select and the family, and provide ``model_``."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Select the features, and fit the model on them.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The candidate columns: numbers, categories, text, booleans or dates.
        y : array-like of shape (n_samples,)
            The target. Rows are matched by position, so a Series here or in the next arguments
            must not have the index of ``X`` in another order.
        sample_weight : array-like of shape (n_samples,), optional
            mgcv's prior weights. Rows of weight zero are dropped.
        offset : array-like of shape (n_samples,), optional
            A known part of the linear predictor, such as the log of an exposure.
        groups : array-like of shape (n_samples,), optional
            Rows with the same label stay in the same partition of every split: folds,
            ``holdout`` and ``subsample``. Under a search's adaptive rule, repeated labels also get
            a random intercept, unless they are the times of an `OutOfTime` split.

        Returns
        -------
        self
        """
        dataset = self.validate_training_data(X, y, sample_weight, offset, groups)
        return self._set_selection(X, dataset, *self._fit_selector(dataset))

    def transform(self, X: Any) -> Any:
        """Return the selected columns, with their dtypes.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A frame needs only the selected columns, in any order; an array needs all columns.

        Returns
        -------
        DataFrame, dict or ndarray
            A frame of the same library for a frame, a dict of arrays for a dict, or an array.
        """
        check_is_fitted(self)
        frame = self._prepare_prediction_data(X, self.selected_)
        indices = frame.columns.get_indexer(self.selected_)
        if isinstance(X, pd.DataFrame):
            return X.iloc[:, indices]
        if is_array_dict(X):
            return {name: frame[name].to_numpy() for name in self.selected_}
        if is_frame(X):
            names = list(getattr(X, "column_names", X.columns))
            return X.select([names[index] for index in indices])
        return to_array(X)[:, indices]

    def predict(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> NDArray[Any]:
        """Return each row's expected target or, after a fit to classes, its most probable label.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A frame needs only the selected columns, in any order; an array needs all columns.
        offset : array-like of shape (n_samples,), optional
            Required if and only if `fit` received one.
        exclude : str or list of str, optional
            Terms of ``model_`` to omit, such as a random effect for new sites.
        unseen : {"raise", "average"}, default="raise"
            What a category, missing value or special value that the training rows lacked does:
            it raises InputError, or each term that reads it takes its average over those rows.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        response = self.predict_response(X, offset, exclude, unseen=unseen)
        if response.ndim == 2:
            return np.asarray(self.classes_[response.argmax(axis=1)])
        return self.classes_[(response > 0.5).astype(int)] if self._is_classifier() else response

    @available_if(lambda self: self._can_predict_probabilities())  # type: ignore[untyped-decorator]
    def predict_proba(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's class probabilities, in the order of ``classes_``.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return to_class_probabilities(self.predict_response(X, offset, exclude, unseen=unseen))

    def predict_response(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's expected response: for two classes, that of ``classes_[1]``.

        With more classes, the result has the columns of `predict_proba`.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_row_order(X, offset=offset)
        frame = self._prepare_prediction_data(X, (), allow_nan=unseen == "average")
        if isinstance(offset, pd.Series | pd.DataFrame):
            offset = offset.to_numpy()  # The index of `frame` need not be that of X.
        if self._has_null_cox_model():
            return np.zeros(len(frame)) + (0 if offset is None else np.ravel(offset))
        response: FloatArray = self.model_.predict_response(frame, offset, exclude, unseen=unseen)
        return response

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the R² of the predictions or, after a fit to classes, their accuracy.

        Parameters
        ----------
        X, offset
            As for `predict`.
        y : array-like of shape (n_samples,)
            The true targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the score.

        Returns
        -------
        float
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        if isinstance(getattr(self, "model_", None), GAMSurvival):
            return score_concordance(X, y, self.predict(X, offset), sample_weight)
        metric = accuracy_score if self._is_classifier() else r2_score
        return float(metric(y, self.predict(X, offset), sample_weight=sample_weight))

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels of a fit to classes."""
        check_is_fitted(self)
        if self._classes is None:
            raise AttributeError("classes_ is available only after a binomial fit.")
        return np.asarray(self._classes[argsort_classes(self._classes)])

    @property
    def feature_importances_(self) -> FloatArray:
        """Each input column's share of the variation in the linear predictor of ``model_``."""
        check_is_fitted(self)
        if self._has_null_cox_model():
            return np.zeros(len(self._schema.column_names))
        return compute_importances(self.model_.get_fit_state().model, self._schema.column_names)

    def has_reversed_classes(self) -> bool:
        """Return whether the fit describes ``classes_[0]``, a Categorical's last category."""
        check_is_fitted(self)
        return self._classes is not None and argsort_classes(self._classes).tolist() == [1, 0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "selected_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_missing_values()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        if self._is_classifier():
            tags.estimator_type = "classifier"
            is_multiclass = self.supports_multiclass and not is_binary_family(self.family)
            tags.classifier_tags = ClassifierTags(multi_class=is_multiclass)
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags

    def validate_training_data(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any
    ) -> Dataset:
        """Return the arguments of `fit` as a Dataset, or raise InputError.

        Parameters
        ----------
        X, y, sample_weight, offset, groups
            As for `fit`.
        """
        if self._supports_survival and (
            is_survival_target(y) or CoxProportionalHazards.has_name(self.family)
        ):
            target = align_survival_target(X, y)
            return validate_dataset(
                X, target, sample_weight, offset, self.missing, groups, allow_matrix_target=True
            )
        dataset = validate_dataset(X, y, sample_weight, offset, self.missing, groups)
        warn_if_column_vector(y)
        if is_binary_family(self.family) and not has_weighted_proportions(dataset):
            dataset.encode_binary_target()
        return dataset

    def _set_selection(
        self, X: Any, dataset: Dataset, selected: Sequence[str], family: Family
    ) -> Self:
        """Store the ``selected`` columns of ``dataset``, which was validated from ``X``."""
        self._classes = family.list_classes(dataset)
        self._set_schema(InputSchema.from_data(X, dataset.frame))
        self.selected_ = [name for name in self._schema.column_names if name in selected]
        return self

    def _has_null_cox_model(self) -> bool:
        """Return whether ``model_`` is a Cox model without terms, which mgcv cannot fit."""
        return isinstance(self.model_, GAMSurvival) and not self.model_.__sklearn_is_fitted__()

    def _allows_missing_values(self) -> bool:
        return self.missing in ("drop", "indicator")

    def _is_classifier(self) -> bool:
        # With family="auto" the type is known only after fit, which is when scorers query it.
        if hasattr(self, "_classes"):
            return self._classes is not None
        return is_binary_family(self.family) or is_classifier_family(self.family, False)

    def _can_predict_probabilities(self) -> bool:
        # Meta-estimators look for predict_proba before fit, when family="auto" is still undecided.
        is_undecided = is_auto_family(self.family) and not self.__sklearn_is_fitted__()
        return is_undecided or self._is_classifier()

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.array([name in self.selected_ for name in self._schema.column_names], dtype=bool)

    def _prepare_prediction_data(
        self, X: Any, required_columns: Sequence[str], allow_nan: bool = False
    ) -> pd.DataFrame:
        check_is_fitted(self)
        frame = self._align_columns(X, required_columns)
        if not is_frame(X) and not (allow_nan or self._allows_missing_values()):
            # scikit-learn requires an array to be finite in the unselected columns too.
            assert_all_finite(frame.to_numpy(), input_name="X")
        return frame
