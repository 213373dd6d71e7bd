"""The data of one target, and of one resample of it, which all methods share."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gamr._execution.checkpoint import Checkpoint
from gamr.data.dataset import Dataset
from gamr.data.splitting import Split
from gamr.search.row_samples import check_target_varies
from gamr.search.space import SearchSpace
from gamr.selection.data import SelectionData
from gamr.studies.selection_map.bootstrap import Bootstrap, Resample, map_folds_to_resample


@dataclass(frozen=True, eq=False)
class TargetData:
    """The target called ``name`` and its candidates: as given in ``dataset``, and in ``space``."""

    name: str
    dataset: Dataset
    space: SearchSpace
    bootstrap: Bootstrap
    _fold_cache: dict[str, list[Split]] = field(default_factory=dict, init=False, repr=False)

    def get_folds(self, cv: Any) -> list[Split]:
        """Return the folds of the original rows for ``cv``, creating them on the first call."""
        if cv is None:
            return []
        key = repr(cv)
        if key not in self._fold_cache:
            self._fold_cache[key] = self.bootstrap.create_folds(self.space, cv)
        return self._fold_cache[key]


class ResampleContext:
    """One ``resample`` of one ``target``, as the `ResampleSource` of every adapter."""

    def __init__(
        self, target: TargetData, resample: Resample, checkpoint: Checkpoint | None
    ) -> None:
        self.seed = resample.seed
        self.checkpoint = checkpoint
        self.space = target.space
        self.is_grouped = target.bootstrap.is_grouped
        self._target = target
        self._in_bag_indices = resample.in_bag_indices
        self._data_cache: dict[tuple[bool, str], SelectionData] = {}

    def take_distinct_rows(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return the unencoded candidates and target, with each in-bag row once."""
        dataset, rows = self._target.dataset, np.unique(self._in_bag_indices)
        names = list(self.space.feature_names)
        return dataset.frame[names].iloc[rows], dataset.target.iloc[rows]

    def create_distinct_row_folds(self, cv: Any) -> list[Split]:
        """Return the folds of ``cv``, as indices into `take_distinct_rows`."""
        return map_folds_to_resample(self._target.get_folds(cv), np.unique(self._in_bag_indices))

    def get_selection_data(self, cv: Any, with_duplicates: bool) -> SelectionData:
        """Return the encoded in-bag rows, with the folds of ``cv``.

        Methods that pass equal arguments share one object, and so its cached matrices.
        """
        key = with_duplicates, repr(cv)
        if key not in self._data_cache:
            rows = self._in_bag_indices if with_duplicates else np.unique(self._in_bag_indices)
            space = check_target_varies(self.space.take_rows(rows))
            create_splits = partial(map_folds_to_resample, self._target.get_folds(cv), rows)
            self._data_cache[key] = SelectionData(space, self.seed, create_splits)
        return self._data_cache[key]
