"""The columns of the linear methods' design matrix, and the feature to which each belongs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamr._r import Factor
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.data.columns import EncodedValues, to_floats
from gamr.search.space import SearchSpace


@dataclass(frozen=True)
class DesignColumn:
    """The encoded column `alias` as numbers or, with a `level_code`, that level's indicator."""

    name: str
    alias: str
    level_code: int | None = None

    def evaluate(self, values: Mapping[str, EncodedValues]) -> FloatArray:
        """Return the design column for the encoded `values`, which are keyed by alias."""
        floats = to_floats(values[self.alias])
        return floats if self.level_code is None else (floats == self.level_code).astype(np.float64)


class DesignLayout:
    """Maps design columns to features. A feature is selected if any of its columns is.

    A factor of more than two levels has an indicator for every level, because a method that tests
    single columns would miss the effect of a reference level. Any other feature is one column.
    """

    def __init__(self, feature_names: Sequence[str], values: Mapping[str, EncodedValues]) -> None:
        blocks = [
            _list_design_columns(name, alias, values[alias])
            for name, alias in zip(feature_names, values, strict=True)
        ]
        self._feature_names = feature_names
        self._widths = np.array([len(block) for block in blocks], dtype=np.intp)
        self.columns = [column for block in blocks for column in block]
        self.column_names = [column.name for column in self.columns]
        self.feature_indices: IndexArray = np.arange(len(blocks)).repeat(self._widths)

    def get_feature_names(self, columns: Iterable[int]) -> list[str]:
        """Return the names of the features of `columns`, in order of first occurrence."""
        indices = dict.fromkeys(self.feature_indices[column] for column in columns)
        return [self._feature_names[index] for index in indices]

    def count_features(self, is_selected: BoolArray) -> IndexArray:
        """Return the feature count of each row of `is_selected`, a mask of the design columns."""
        starts = self._widths.cumsum() - self._widths
        return np.asarray(np.logical_or.reduceat(is_selected, starts, axis=1).sum(axis=1))

    def count_max_columns(self, feature_count: int) -> int:
        """Return the largest number of columns that `feature_count` features can have."""
        return int(np.sort(self._widths)[::-1][:feature_count].sum())

    def mask_leading_features(self, columns: IndexArray, feature_count: int) -> BoolArray:
        """Return which of the ordered `columns` belong to their first `feature_count` features."""
        features = self.feature_indices[columns]
        return np.isin(features, list(dict.fromkeys(features))[:feature_count])


def _list_design_columns(name: str, alias: str, values: EncodedValues) -> list[DesignColumn]:
    if not isinstance(values, Factor) or len(values.levels) <= 2:
        return [DesignColumn(name, alias)]
    levels = enumerate(values.levels)
    return [DesignColumn(f"{name}={level}", alias, code) for code, level in levels]


def count_indicators(space: SearchSpace) -> dict[str, int]:
    """Return the number of indicators of each column of `space` that has several, by name."""
    columns = space.data.columns
    return {column.name: len(column.levels) for column in columns if len(column.levels) > 2}
