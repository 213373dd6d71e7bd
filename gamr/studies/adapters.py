"""One interface to gamr's selectors and scikit-learn's, for `compare` and `selection_map`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags

from gamr._execution.checkpoint import Checkpoint
from gamr._r import Factor
from gamr._utils.seeds import seed_global_generator
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_integer
from gamr.data.dataset import Dataset
from gamr.data.splitting import Split
from gamr.errors import InputError
from gamr.estimators.search_base import BaseSearch
from gamr.estimators.selector import BaseSelector
from gamr.model.fitted import FittedModel
from gamr.model.formula.syntax import parse_formula
from gamr.search.rule_resolution import PAPER_RULE, fill_default_rule
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_configured_space
from gamr.selection import discovery
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.cross_validation import create_folds
from gamr.selection.data import SelectionData

# scikit-learn's number of folds for cv=None.
SKLEARN_DEFAULT_FOLD_COUNT = 5


class ResampleSource(Protocol):
    """One bootstrap resample, in the forms that selectors take."""

    @property
    def seed(self) -> int:
        """The seed of every selector on this resample."""

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The study's checkpoint, if this process has it."""

    @property
    def space(self) -> SearchSpace:
        """The candidates, with the encoding of all original rows."""

    @property
    def is_grouped(self) -> bool:
        """Whether the resample is of whole groups."""

    def create_distinct_row_folds(self, cv: Any) -> list[Split]:
        """Return the folds of ``cv``, as indices into `take_distinct_rows`."""

    def take_distinct_rows(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return the unencoded candidates and target, with each in-bag row once."""

    def get_selection_data(self, cv: Any, with_duplicates: bool) -> SelectionData:
        """Return the encoded in-bag rows, with the folds of ``cv``."""


@dataclass(frozen=True, eq=False)
class SelectorAdapter(ABC):
    """A ``selector`` in a study.

    `compare` calls `fit` and `predict_response` on a training and a test set. `selection_map`
    calls `configure_for_resampling` once, and then `select_on_resample` on each resample.
    """

    selector: Any

    @property
    def kind(self) -> str:
        """The category of the selector in the tables of `selection_map`."""
        return "other"

    @property
    def refit_fitter(self) -> str:
        """The requested fitter for the standard GAM of the selected features."""
        return "auto"

    @property
    def has_custom_model(self) -> bool:
        """Whether the selector specifies terms or constraints that the standard GAM lacks."""
        return False

    def list_base_columns(self, frame: pd.DataFrame) -> list[str]:
        """Return the columns of ``frame`` that the selector's base terms read."""
        if not (self.has_custom_model and isinstance(self.selector.base, str)):
            return []
        try:
            names = parse_formula(self.selector.base).list_names()
        except InputError:  # The selector's own run reports it.
            return []
        return [name for name in frame if name in names]

    def get_custom_model(self) -> FittedModel | None:
        """Return the GAM of the selected features after `fit`, if `has_custom_model`."""
        return self.selector.model_.get_fit_state().model if self.has_custom_model else None

    @property
    def cv(self) -> Any:
        """The cross-validation for which `select_on_resample` needs folds, or None."""
        return None

    @property
    def relative_cost(self) -> int:
        """An ordinal estimate of the run time, for starting the slowest tasks first."""
        fits_models = self.kind not in ("baseline", "filter")
        return 2 * (self.kind == "search") + fits_models + hasattr(self.selector, "cv")

    def clone_with_seed(self, seed: int, *, overwrite: bool) -> Self:
        """Return an unfitted copy with ``seed`` in each ``random_state``, nested ones too.

        Without ``overwrite``, only those that are None are set.
        """
        selector = clone(self.selector)
        parameters = _find_nested_parameters(selector, "random_state")
        seeds = {name: seed for name, value in parameters.items() if overwrite or value is None}
        return replace(self, selector=selector.set_params(**seeds))

    @abstractmethod
    def check_data(self, space: SearchSpace) -> None:
        """Raise InputError if the selector or its parameters do not support ``space``."""

    @abstractmethod
    def fit(
        self, train: Dataset, space: SearchSpace, seed: int, checkpoint: Checkpoint | None
    ) -> Sequence[str]:
        """Fit the selector on ``train``, which ``space`` encodes, and return the selected names.

        ``seed`` controls the randomness that no ``random_state`` does. A search stores its fits in
        ``checkpoint``.
        """

    @abstractmethod
    def predict_response(self, test: Dataset, space: SearchSpace) -> FloatArray | None:
        """Predict ``test`` after `fit` on ``space``; None if the selector has no model for it."""

    def configure_for_resampling(
        self, dataset: Dataset, space: SearchSpace, max_features: int
    ) -> Self:
        """Return an adapter for resamples of ``dataset``, limited to ``max_features`` if it can be.

        Raises InputError if the selector cannot run on ``space``.
        """
        return self

    @abstractmethod
    def select_on_resample(self, resample: ResampleSource) -> Sequence[str]:
        """Return the names that the selector selects on ``resample``, without modifying it."""


@dataclass(frozen=True, eq=False)
class GamrAdapter(SelectorAdapter):
    """One of gamr's selection methods or searches.

    ``accepts_duplicate_rows`` holds only for the map's default algorithms. A GAM would fit a
    resample's duplicate rows as curvature, and a selector's own folds would leak them.
    ``splitters`` are the study's parameters that split the rows, which tell a search whether its
    ``groups`` are times.
    """

    accepts_duplicate_rows: bool = False
    splitters: Sequence[object] = ()

    @property
    def kind(self) -> str:
        """The method's own ``kind``, or "search"."""
        if isinstance(self.selector, BaseSelectionMethod):
            return self.selector.kind
        return "search" if isinstance(self.selector, BaseSearch) else super().kind

    @property
    def refit_fitter(self) -> str:
        """The ``fitter`` of a method. That of a search applies only to its own fits."""
        if isinstance(self.selector, BaseSelectionMethod):
            return self.selector.get_fitter()
        return super().refit_fitter

    @property
    def has_custom_model(self) -> bool:
        """Whether the selector is a search whose terms are not those of the standard GAM."""
        if not isinstance(search := self.selector, BaseSearch):
            return False
        has_forms = fill_default_rule(search.get_requested_rule()) != PAPER_RULE
        has_terms = search.base or search.interactions or search.joint is not None
        return bool(has_forms or has_terms or search.monotone or search.special_values is not None)

    @property
    def cv(self) -> Any:
        """The ``cv`` of a method; None for a search."""
        return self.selector.get_cv() if isinstance(self.selector, BaseSelectionMethod) else None

    def check_data(self, space: SearchSpace) -> None:
        """Check that ``family`` matches that of ``space``, and a method's preconditions."""
        if not space.family.accepts_name(self.selector.family):
            raise InputError(
                f"{type(self.selector).__name__} has family={self.selector.family!r}, but the "
                f"study has family={space.family.name!r}. Use the same family for both."
            )
        if isinstance(self.selector, BaseSelectionMethod):
            self.selector.validate(space)

    def fit(
        self, train: Dataset, space: SearchSpace, seed: int, checkpoint: Checkpoint | None
    ) -> Sequence[str]:
        """Fit the selector on ``train`` with the family of ``space``."""
        self.selector.set_params(family=space.family.name)
        arguments = train.frame, train.target, train.weights, train.offset, train.groups
        return _fit_gamr_selector(self.selector, arguments, checkpoint, self.splitters)

    def predict_response(self, test: Dataset, space: SearchSpace) -> FloatArray | None:
        """Predict ``test``, unless the selector is a method without its own model."""
        if isinstance(self.selector, BaseSelectionMethod) and not self.selector.has_own_model_:
            return None
        response: FloatArray = self.selector.predict_response(test.frame, test.offset)
        # A selector predicts the second of its sorted classes, and a study the modelled class.
        return 1 - response if self.selector.has_reversed_classes() else response

    def configure_for_resampling(
        self, dataset: Dataset, space: SearchSpace, max_features: int
    ) -> Self:
        """Return a copy with the lower of ``max_features`` and the selector's own value."""
        selector = clone(self.selector)
        if selector.max_features is not None:
            own_max_features = check_integer("max_features", selector.max_features, 1)
            max_features = min(max_features, own_max_features)
        default_classes = tuple(map(type, discovery.create_default_methods("map")))
        adapter = replace(
            self,
            selector=selector.set_params(max_features=max_features),
            accepts_duplicate_rows=isinstance(selector, default_classes),
        )
        adapter.check_data(space)
        if isinstance(selector, BaseSearch):
            selector.set_params(family=space.family.name, n_jobs=1, holdout=None)
            build_configured_space(dataset, selector.build_config())  # Validates the parameters.
        return adapter

    def select_on_resample(self, resample: ResampleSource) -> Sequence[str]:
        """Select on ``resample``: a method on the shared encoded data, a search by a full fit."""
        if isinstance(self.selector, BaseSelectionMethod):
            data = resample.get_selection_data(self.cv, self.accepts_duplicate_rows)
            return self.selector.select_features(data).features
        selector = self.clone_with_seed(resample.seed, overwrite=True).selector
        X, y = resample.take_distinct_rows()
        return _fit_gamr_selector(selector, (X, y, None, None, None), resample.checkpoint)


class SklearnAdapter(SelectorAdapter):
    """A scikit-learn selector, which may not support categories, offsets or families."""

    def check_data(self, space: SearchSpace) -> None:
        """Check that the selector's ``fit`` accepts the weights and offset of ``space``."""
        for name, values in _collect_fit_parameters(space).items():
            try:
                signature(self.selector.fit).bind_partial(**{name: values})
            except TypeError:
                raise InputError(
                    f"{type(self.selector).__name__} cannot take {name}: its fit method has no "
                    "such parameter."
                ) from None

    def fit(
        self, train: Dataset, space: SearchSpace, seed: int, checkpoint: Checkpoint | None
    ) -> Sequence[str]:
        """Fit on ``train``. A categorical feature is selected if any of its indicators is."""
        X, source_features = self._encode_features(train.frame, space)
        with seed_global_generator(seed):
            if space.data.groups is not None:
                _set_folds(self.selector, lambda cv: create_folds(space, cv, seed))
            self.selector.fit(X, space.data.y, **_collect_fit_parameters(space))
        return _list_selected_features(self.selector, source_features)

    def predict_response(self, test: Dataset, space: SearchSpace) -> FloatArray | None:
        """Predict ``test``, unless it has an offset or the selector cannot predict."""
        is_binary = space.family.is_binary
        predict = getattr(self.selector, "predict_proba" if is_binary else "predict", None)
        if predict is None or test.offset is not None:
            return None
        X, _ = self._encode_features(test.frame, space)
        predictions = np.asarray(predict(X), dtype=np.float64)
        return predictions[:, 1] if is_binary else predictions.ravel()

    def select_on_resample(self, resample: ResampleSource) -> Sequence[str]:
        """Fit a copy on the distinct rows of ``resample``, with the columns encoded as in `fit`."""
        frame, y = resample.take_distinct_rows()
        X, source_features = self._encode_features(frame, resample.space)
        selector = self.clone_with_seed(resample.seed, overwrite=True).selector
        if resample.is_grouped:
            _set_folds(selector, resample.create_distinct_row_folds)
        with seed_global_generator(resample.seed):
            selector.fit(X.set_axis(frame.index), y)
        return _list_selected_features(selector, source_features)

    def _encode_features(
        self, frame: pd.DataFrame, space: SearchSpace
    ) -> tuple[pd.DataFrame, list[str]]:
        """Return ``frame`` in a form that the selector accepts, and each column's feature."""
        input_tags = get_tags(self.selector).input_tags
        if input_tags.categorical or input_tags.string:
            return frame.copy(), list(frame)
        encoded_columns, source_features = [], []
        for column in space.data.columns:
            values = column.encode(frame[column.name])
            if isinstance(values, Factor):
                # One indicator encodes two levels.
                levels = list(enumerate(values.levels))[len(values.levels) == 2 :]
                series = [
                    pd.Series(values.codes == code, name=f"{column.name}={level}", dtype=float)
                    for code, level in levels
                ]
            else:
                series = [pd.Series(values, name=column.name)]
            encoded_columns += series
            source_features += [column.name] * len(series)
        return pd.concat(encoded_columns, axis="columns"), source_features


def create_adapter(selector: Any, splitters: Sequence[object] = ()) -> SelectorAdapter:
    """Return the adapter for the type of ``selector``, in a study with ``splitters``."""
    if isinstance(selector, BaseSelector):
        return GamrAdapter(selector, splitters=splitters)
    return SklearnAdapter(selector)


def _fit_gamr_selector(
    selector: BaseSelector,
    arguments: tuple[Any, Any, Any, Any, Any],
    checkpoint: Checkpoint | None,
    splitters: Sequence[object] = (),
) -> list[str]:
    """Fit ``selector`` on the positional ``arguments`` of ``fit``, and return ``selected_``."""
    if isinstance(selector, BaseSearch):
        selector.set_params(progress=False)
        if checkpoint is not None or splitters:
            return selector.fit_with_checkpoint(*arguments, checkpoint, splitters).selected_
    return selector.fit(*arguments).selected_


def _list_selected_features(selector: Any, source_features: Sequence[str]) -> list[str]:
    """Return the distinct ``source_features`` of the columns that the fitted ``selector`` keeps."""
    support = zip(source_features, selector.get_support(), strict=True)
    return list(dict.fromkeys(name for name, is_selected in support if is_selected))


def _find_nested_parameters(selector: Any, name: str) -> dict[str, Any]:
    """Return the parameters called ``name`` of ``selector`` and of its nested estimators."""
    parameters = selector.get_params().items()
    return {key: value for key, value in parameters if key.rpartition("__")[-1] == name}


def _set_folds(selector: Any, create_splits: Callable[[Any], list[Split]]) -> None:
    """Replace each ``cv`` of ``selector``, nested ones too, with ``create_splits(cv)``."""
    for name, cv in _find_nested_parameters(selector, "cv").items():
        folds = create_splits(cv or SKLEARN_DEFAULT_FOLD_COUNT)
        selector.set_params(**{name: [(fold.train, fold.test) for fold in folds]})


def _collect_fit_parameters(space: SearchSpace) -> dict[str, FloatArray]:
    parameters = {"sample_weight": space.data.weights, "offset": space.data.offset}
    return {name: values for name, values in parameters.items() if values is not None}
