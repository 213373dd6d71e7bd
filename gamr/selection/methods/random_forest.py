"""Selection by the permutation importance of ranger's random forests."""

from typing import Any, ClassVar

import numpy as np

from gamr._utils.parameters import Integer
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.cross_validation import RULE_CONSTRAINT, select_best_index
from gamr.selection.data import Fold, SelectionData
from gamr.selection.numerics.forest import Forest, fit_forest
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult

DEFAULT_FEATURE_COUNT = 10
# Each subset size costs one forest per fold, so larger tables use the sparse grid.
MAX_FEATURES_FOR_FULL_GRID = 10
SPARSE_SIZE_GRID = (1, 3, 5, 10, 15, 20, 25, 26)


@register(map={})
class RandomForest(BaseSelectionMethod):
    """Select the features with the highest out-of-bag permutation importance in one forest.

    Each split tries a third of the features. `predict` uses the standard GAM. With an unordered
    category, importance is measured under random level orders, as ranger's order leaks ``y``.

    Parameters
    ----------
    max_features : int, optional
        The number of features to select; by default 10, or all if there are fewer.
    n_trees : int, default=500
        The number of trees.

    Attributes
    ----------
    importance_ : dict
        The unscaled importance of each candidate, in descending order.
    """

    kind = "embedded"
    parameter_constraints: ClassVar = {"n_trees": Integer(1)}

    n_trees: int = 500

    def _select_features(self, data: SelectionData) -> SelectionResult:
        names = data.feature_names
        mtry = max(len(names) // 3, 1)
        importance = fit_forest(
            data, names, self.n_trees, compute_importance=True, keep_trees=False, mtry=mtry
        ).importance
        selected = list(importance)[: self.max_features or DEFAULT_FEATURE_COUNT]
        return SelectionResult(selected, fitted_attributes={"importance": importance})


@register(compare={})
class RandomForestRFE(BaseSelectionMethod):
    """Rank the features with a forest, and cross-validate how many of the top features to keep.

    With up to 10 features every size is tried; with more, 1, 3, 5, 10, 15, 20, 25, 26 and all.
    `predict` uses the forest of the selected features.

    Parameters
    ----------
    max_features : int, optional
        The largest subset size to try.
    n_trees : int, default=500
        The number of trees in each forest.
    cv : int or splitter, default=5
        The cross-validation folds.
    rule : {"min", "one_se"}, default="min"
        Use the size with the lowest error, or the smallest within one standard error of it.

    Attributes
    ----------
    importance_ : dict
        The permutation importance of each candidate in the full forest, in descending order.
    cv_loss_ : dict
        The held-out mean squared error, or misclassification rate, by subset size. Empty if there
        was only one size to try.
    """

    kind = "wrapper"
    parameter_constraints: ClassVar = {"n_trees": Integer(1), "rule": RULE_CONSTRAINT}

    n_trees: int = 500
    cv: Any = 5
    rule: str = "min"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        sizes = list_subset_sizes(len(data.feature_names), self.max_features)
        size, cv_loss = sizes[0], {}
        if len(sizes) > 1:
            losses = np.array([self._compute_fold_losses(fold, sizes) for fold in data.folds])
            size = sizes[select_best_index(losses, self.rule)]
            cv_loss = dict(zip(sizes, losses.mean(axis=0).tolist(), strict=True))
        full = self._fit_full_forest(data, size)
        return SelectionResult(
            list(full.importance)[:size],
            self._fit_top_features(data, full, size).predict,
            fitted_attributes={"importance": full.importance, "cv_loss": cv_loss},
        )

    def _fit_full_forest(self, data: SelectionData, max_size: int) -> Forest:
        """Fit the ranking forest; it keeps its trees only if `max_size` covers all features."""
        names = data.feature_names
        return fit_forest(
            data, names, self.n_trees, compute_importance=True, keep_trees=max_size >= len(names)
        )

    def _fit_top_features(self, data: SelectionData, full: Forest, size: int) -> Forest:
        if size >= len(data.feature_names):
            return full
        return fit_forest(data, list(full.importance)[:size], self.n_trees)

    def _compute_fold_losses(self, fold: Fold, sizes: list[int]) -> list[float]:
        train, test = fold.train, fold.test
        full = self._fit_full_forest(train, sizes[-1])

        def compute_loss(size: int) -> float:
            means = self._fit_top_features(train, full, size).predict(test.values, test.n_rows)
            # The mean squared error of 0/1 labels is the misclassification rate.
            predictions = means > 0.5 if train.is_binary else means
            return float(np.mean((test.y - predictions) ** 2))

        return [compute_loss(size) for size in sizes]


def list_subset_sizes(feature_count: int, max_features: int | None) -> list[int]:
    """Return the subset sizes that `RandomForestRFE` compares, in ascending order."""
    max_size = min(feature_count, max_features or feature_count)
    uses_full_grid = feature_count <= MAX_FEATURES_FOR_FULL_GRID
    sizes = range(1, feature_count) if uses_full_grid else SPARSE_SIZE_GRID
    return [*(size for size in sizes if size < max_size), max_size]
