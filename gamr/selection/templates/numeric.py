"""The base class of methods that operate on the standardized feature matrix."""

from collections.abc import Iterable
from typing import ClassVar

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.data import SelectionData
from gamr.selection.numerics.ranking import argsort_descending
from gamr.selection.result import SelectionResult

DEFAULT_MAX_FEATURES = 10
# The limit of methods whose run time is quadratic in the row count.
MAX_PAIRWISE_ROWS = 20_000


class NumericMethod(BaseSelectionMethod):
    """A method that operates on `SelectionData.standardized`.

    Parameters
    ----------
    max_features : int, optional
        The maximum number of features to select; 10 by default. A categorical column enters as
        indicators, is selected if any of them is, and counts as one feature.
    """

    compares_row_pairs: ClassVar[bool] = False

    def _check_preconditions(self, space: SearchSpace) -> None:
        if self.compares_row_pairs and space.n_rows > MAX_PAIRWISE_ROWS:
            raise InputError(
                f"{type(self).__name__} compares every pair of rows and accepts "
                f"{MAX_PAIRWISE_ROWS:,} at most, but X has {space.n_rows:,}. "
                "Pass a random sample of the rows."
            )

    def _resolve_max_features(self, data: SelectionData) -> int:
        return min(self.max_features or DEFAULT_MAX_FEATURES, len(data.feature_names))

    def _resolve_max_columns(self, data: SelectionData) -> int:
        return data.layout.count_max_columns(self._resolve_max_features(data))

    def _select_leading_features(
        self, data: SelectionData, columns: Iterable[int]
    ) -> SelectionResult:
        names = data.layout.get_feature_names(columns)
        return SelectionResult(names[: self._resolve_max_features(data)])

    def _select_top_scores(self, data: SelectionData, scores: FloatArray) -> SelectionResult:
        return self._select_leading_features(data, argsort_descending(scores))
