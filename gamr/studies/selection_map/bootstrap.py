"""Bootstrap resamples of rows or groups, and folds that keep the duplicates of a row together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from gamr._utils.seeds import MAX_SEED
from gamr._utils.typing import IndexArray
from gamr.data.dataset import check_no_missing, to_series
from gamr.data.splitting import Split
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection import cross_validation


@dataclass(frozen=True, eq=False)
class Resample:
    """The ascending indices of the in-bag rows (with duplicates) and of the out-of-bag rows.

    ``seed`` is the seed of every method on this resample.
    """

    in_bag_indices: IndexArray
    out_of_bag_indices: IndexArray
    seed: int


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """A sequence of resamples, each determined by its index and ``seed`` alone.

    ``unit_indices`` is the sampling unit of each row: its group if ``is_grouped``, else the row.
    """

    unit_indices: IndexArray
    is_grouped: bool
    seed: int

    @classmethod
    def from_groups(cls, groups: Any, row_count: int, rng: np.random.Generator) -> Self:
        """Validate ``groups``, which is None or one label per row, and draw a seed from ``rng``."""
        unit_indices = np.arange(row_count)
        if groups is not None:
            labels = to_series(groups, row_count, "groups")
            check_no_missing(labels, "groups")
            unit_indices = pd.factorize(labels)[0]
            if not unit_indices.any():
                raise InputError(
                    "groups has one distinct value, so no resample has out-of-bag rows. "
                    "Pass at least two groups, or groups=None to resample rows."
                )
        return cls(unit_indices, groups is not None, int(rng.integers(MAX_SEED)))

    def draw_resample(self, index: int) -> Resample:
        """Draw resample ``index``, repeating the draw until at least one unit is out of bag."""
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(index,)))
        unit_count = self.unit_indices.max() + 1
        unit_draws = np.ones(unit_count, dtype=np.intp)
        while unit_draws.all():
            unit_draws = np.bincount(
                rng.integers(unit_count, size=unit_count), minlength=unit_count
            )
        row_draws = unit_draws[self.unit_indices]
        return Resample(
            in_bag_indices=np.repeat(np.arange(len(row_draws)), row_draws),
            out_of_bag_indices=np.flatnonzero(row_draws == 0),
            seed=int(rng.integers(MAX_SEED)),
        )

    def create_folds(self, space: SearchSpace, cv: Any) -> list[Split]:
        """Split the rows of ``space``. With groups, an integer ``cv`` gives blocks of groups."""
        if self.is_grouped and isinstance(cv, Integral) and 2 <= int(cv) <= space.n_rows:
            group_sizes = np.bincount(self.unit_indices)
            midpoints = (group_sizes.cumsum() - group_sizes / 2) / space.n_rows
            cv = PredefinedSplit((midpoints * int(cv)).astype(int)[self.unit_indices])
        data = replace(space.data, groups=self.unit_indices if self.is_grouped else None)
        return cross_validation.create_folds(replace(space, data=data), cv, self.seed)


def map_folds_to_resample(folds: Sequence[Split], rows: IndexArray) -> list[Split]:
    """Convert ``folds`` of the original rows to indices into ``rows``, dropping empty folds."""
    mapped_folds = (
        Split(np.flatnonzero(np.isin(rows, fold.train)), np.flatnonzero(np.isin(rows, fold.test)))
        for fold in folds
    )
    usable_folds = [fold for fold in mapped_folds if fold.train.size and fold.test.size]
    if len(usable_folds) < 2:
        raise InputError(
            f"The resample has training and test rows in {len(usable_folds)} of the {len(folds)} "
            "folds of cv, but cross-validation needs 2. Use more groups."
        )
    return usable_folds
