"""The training and test sets of a comparison, and the scoring of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.dataset import Dataset
from gamr.data.splitting import create_holdout_splitter
from gamr.errors import InputError
from gamr.model.families import ComparisonMetric
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.holdout import HoldoutScorer, Prediction
from gamr.search.space import SearchSpace
from gamr.studies.comparison.records import PredictionScore
from gamr.studies.families import build_study_space, check_has_candidates
from gamr.studies.holdout import encode_test_set, validate_test_set

DEFAULT_TEST_SIZE = 0.3


@dataclass(frozen=True, eq=False)
class TrainTestData:
    """The data of every run.

    Both sets have the candidates in ``train``, and then any other ``base_names``: the columns that
    the base terms of a search read.

    Attributes
    ----------
    space : SearchSpace
        The candidates, and the encoding of ``train``.
    encoded_test : EncodedDataset
        The encoding of ``test``.
    unseen_row_count : int
        The number of test rows that were dropped for a category that is not in ``train``.
    incomplete_row_count : int
        The number of rows of both sets that were dropped for a missing value.
    """

    train: Dataset
    test: Dataset
    space: SearchSpace
    encoded_test: EncodedDataset
    unseen_row_count: int
    incomplete_row_count: int

    @classmethod
    def from_split(
        cls,
        dataset: Dataset,
        family: str,
        rng: np.random.Generator,
        test_size: Any,
        base_names: Sequence[str] = (),
    ) -> Self:
        """Split ``dataset`` by ``test_size``: a fraction, or a splitter (its last split)."""
        # The candidates depend on the training rows, so the split encodes only the target.
        target_only = replace(dataset, frame=dataset.frame[[]])
        encoded = build_study_space(target_only, family).data
        split = create_holdout_splitter(encoded, test_size, "test_size").draw_split(rng)
        train, test = _take_rows(dataset, split.train), _take_rows(dataset, split.test)
        space = build_study_space(train, encoded.family.name)
        return cls._from_datasets(train, test, space, dataset.n_incomplete, base_names)

    @classmethod
    def from_test_set(
        cls, train: Dataset, family: str, test: Any, missing: str, base_names: Sequence[str] = ()
    ) -> Self:
        """Combine ``train`` with ``test``, a tuple ``(X, y, sample_weight, offset, groups)``."""
        space = build_study_space(train, family)
        test_set = validate_test_set(test, train, space.data, missing, base_names)
        incomplete_row_count = train.n_incomplete + test_set.n_incomplete
        return cls._from_datasets(train, test_set, space, incomplete_row_count, base_names)

    @classmethod
    def _from_datasets(
        cls,
        train: Dataset,
        test: Dataset,
        space: SearchSpace,
        incomplete_row_count: int,
        base_names: Sequence[str],
    ) -> Self:
        check_has_candidates(space)
        names = list(dict.fromkeys([*space.feature_names, *base_names]))
        train, test = (replace(dataset, frame=dataset.frame[names]) for dataset in (train, test))
        scored_test = _drop_unseen_categories(test, space)
        encoded_test = encode_test_set(scored_test, space.data)
        if np.ptp(encoded_test.y) == 0:
            raise InputError(
                f"The target is constant in the {format_count(encoded_test.n_rows, 'test row')}, "
                "so no prediction can be scored. Use more test rows."
            )
        unseen_row_count = len(test.frame) - len(scored_test.frame)
        return cls(train, scored_test, space, encoded_test, unseen_row_count, incomplete_row_count)

    def score_predictions(self, predictions: FloatArray) -> PredictionScore:
        """Score ``predictions``, the expected response of each test row."""
        y, weights = self.encoded_test.y, self.encoded_test.weights
        r2 = float(r2_score(y, predictions, sample_weight=weights))
        match self.space.family.comparison_metric:
            case ComparisonMetric.SQUARED_CORRELATION:
                value = _compute_squared_correlation(y, predictions, weights)
            case ComparisonMetric.AUC:
                value = float(roc_auc_score(y, predictions, sample_weight=weights))
            case ComparisonMetric.DEVIANCE_EXPLAINED:
                # Deviances are comparable only at one theta, so all methods use the null model's.
                prediction = Prediction(predictions, self._scorer.null_prediction.theta)
                value = self._scorer.compute_deviance_explained(prediction)
        return PredictionScore(value, r2)

    @cached_property
    def _scorer(self) -> HoldoutScorer:
        return HoldoutScorer(self.space, self.encoded_test)


def _take_rows(dataset: Dataset, rows: IndexArray) -> Dataset:
    return replace(
        dataset,
        frame=dataset.frame.iloc[rows],
        target=dataset.target.iloc[rows],
        weights=None if dataset.weights is None else dataset.weights[rows],
        offset=None if dataset.offset is None else dataset.offset[rows],
        original_row_indices=dataset.original_row_indices[rows],
        groups=None if dataset.groups is None else dataset.groups.iloc[rows],
    )


def _drop_unseen_categories(test: Dataset, space: SearchSpace) -> Dataset:
    """Drop the rows of ``test`` that have a category which is not a level in ``space``."""
    unseen_masks = {
        column.name: ~test.frame[column.name].astype(object).isin(column.levels).to_numpy()
        for column in space.data.columns
        if column.kind == "category"
    }
    rows = np.flatnonzero(~np.any([np.zeros(len(test.frame)), *unseen_masks.values()], axis=0))
    if not rows.size:
        names = format_list(name for name, mask in unseen_masks.items() if mask.any())
        raise InputError(
            f"Every test row has a category that is not in the training rows, in {names}. "
            "Recode or drop those columns."
        )
    return _take_rows(test, rows)


def _compute_squared_correlation(
    y: FloatArray, predictions: FloatArray, weights: FloatArray | None
) -> float:
    if np.ptp(predictions) == 0:
        return 0.0
    (y_variance, covariance), (_, prediction_variance) = np.cov(y, predictions, aweights=weights)
    return float(covariance / y_variance * covariance / prediction_variance)
