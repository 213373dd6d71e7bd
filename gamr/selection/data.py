"""The training data of a selection method, with cached representations and folds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues, recode_factor
from gamr.data.splitting import Split
from gamr.errors import InputError
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.space import SearchSpace
from gamr.selection.design import DesignLayout


@dataclass(frozen=True, eq=False)
class SelectionData:
    """The input of a selection algorithm. Methods that run on one instance share its caches.

    Parameters
    ----------
    space : SearchSpace
        The candidate features and the encoded rows.
    seed : int
        The seed of the algorithm's random draws.
    create_splits : callable
        Returns the cross-validation splits. It is called only if a method needs them.
    """

    space: SearchSpace
    seed: int
    create_splits: Callable[[], Sequence[Split]] = list

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the candidates, in column order."""
        return list(self.space.feature_names)

    @cached_property
    def values(self) -> dict[str, EncodedValues]:
        """The encoded candidates by alias, in the order of `feature_names`."""
        terms = (term for candidate in self.space.candidates for term in candidate.terms)
        return {term.alias: self.space.data.values[term.alias] for term in terms}

    @property
    def y(self) -> FloatArray:
        """The target, coded as 0 and 1 if it is binary."""
        return self.space.data.y

    @property
    def is_binary(self) -> bool:
        """Whether the target has two classes."""
        return self.space.family.is_binary

    @cached_property
    def layout(self) -> DesignLayout:
        """The columns of `standardized`, and their features."""
        return DesignLayout(self.feature_names, self.values)

    @cached_property
    def standardized(self) -> FloatArray:
        """The design matrix of `layout`, with each column scaled to mean 0 and variance 1."""
        columns = [column.evaluate(self.values) for column in self.layout.columns]
        centered = np.column_stack([column - np.mean(column) for column in columns])
        return np.asarray(centered / centered.std(axis=0, ddof=1))

    @cached_property
    def splits(self) -> Sequence[Split]:
        """The row indices of each cross-validation fold."""
        return self.create_splits()

    @cached_property
    def folds(self) -> list[Fold]:
        """The cross-validation folds that have at least one test row to score."""
        folds = [self._build_fold(split) for split in self.splits]
        if scorable := [fold for fold in folds if fold.test.n_rows]:
            return scorable
        raise InputError(
            "Cross-validation cannot score any fold of cv: every test row has a category that is "
            "absent from its training rows. Merge rare categories, or drop that column."
        )

    def get_names(self, indices: Iterable[int]) -> list[str]:
        """Return the names of the candidates at `indices`, in that order."""
        return [self.feature_names[index] for index in indices]

    def _build_fold(self, split: Split) -> Fold:
        train = self.space.take_rows(split.train)
        values = dict(self.space.data.values)
        for alias, training in train.data.values.items():
            if isinstance(training, Factor) and isinstance(factor := values[alias], Factor):
                values[alias] = recode_factor(training, factor)
        codes = [v.codes[split.test] for v in values.values() if isinstance(v, Factor)]
        rows = split.test[np.min(codes, axis=0) >= 0] if codes else split.test
        test_values = {alias: column[rows] for alias, column in values.items()}
        test = replace(self.space.data.take_rows(rows), values=test_values)
        return Fold(SelectionData(train, self.seed), test)


@dataclass(frozen=True, eq=False)
class Fold:
    """One cross-validation fold.

    Attributes
    ----------
    train : SelectionData
        The training rows, without the candidates that are constant on them.
    test : EncodedDataset
        The test rows, coded with the training levels. Rows with an unseen level are dropped.
    """

    train: SelectionData
    test: EncodedDataset
