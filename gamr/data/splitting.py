"""Partitioning of rows into training and test sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_fraction
from gamr.errors import InputError

# One smooth at the default k = 10, with the intercept, has this many coefficients.
MIN_TRAINING_ROWS = 10


class SplittableData(Protocol):
    """The row attributes that a split depends on."""

    @property
    def n_rows(self) -> int:
        """The number of rows."""

    @property
    def y(self) -> FloatArray:
        """The encoded response, which is passed to scikit-learn splitters."""

    @property
    def strata(self) -> FloatArray | None:
        """The class of each row for stratified sampling, or None."""

    @property
    def groups(self) -> IndexArray | None:
        """The rank of each row's group label, or None."""

    @property
    def time_ranks(self) -> IndexArray | None:
        """The rank of each row's time in a series with correlated errors, or None."""

    @property
    def original_row_indices(self) -> IndexArray:
        """The index of each row in the input."""


@dataclass(frozen=True, eq=False)
class Split:
    """The ascending row indices of a training set and a test set."""

    train: IndexArray
    test: IndexArray


class Splitter(Protocol):
    """A source of splits."""

    def draw_split(self, rng: np.random.Generator) -> Split:
        """Return one split, using ``rng`` for any random choice."""


@dataclass(frozen=True)
class OutOfTime:
    """A scikit-learn splitter whose test set is the latest rows.

    Pass the time of each row as ``groups``. Rows with the same time are in the same set.

    Parameters
    ----------
    test_size : float, default=0.25
        The fraction of the rows in the test set, as nearly as their times allow.

    Examples
    --------
    >>> years = [2023, 2020, 2022, 2021]
    >>> train, test = next(OutOfTime(test_size=0.25).split(years, groups=years))
    >>> train.tolist(), test.tolist()
    ([1, 2, 3], [0])
    """

    test_size: float = 0.25

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits, which is 1.

        Parameters
        ----------
        X, y, groups : object, optional
            Ignored.
        """
        return 1

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[IndexArray, IndexArray]]:
        """Yield the indices of the earlier rows and of the later rows.

        Parameters
        ----------
        X, y : object
            Ignored.
        groups : array-like of shape (n_samples,)
            The time of each row.
        """
        if groups is None:
            raise InputError("OutOfTime needs each row's time, but groups is None. Pass groups.")
        time_ranks = np.unique(groups, return_inverse=True)[1]
        train_fraction = 1 - check_fraction("test_size", self.test_size)
        is_train = time_ranks < _count_training_groups(np.bincount(time_ranks), train_fraction)
        yield np.flatnonzero(is_train), np.flatnonzero(~is_train)


class RandomSplitter:
    """Samples without replacement: whole groups if there are any, else rows within each stratum."""

    def __init__(self, data: SplittableData, train_fraction: float, label: str) -> None:
        """Check that ``train_fraction`` of ``data`` is enough; ``label`` names it in errors."""
        self._data = data
        self._train_fraction = train_fraction
        self._label = label
        self.draw_split(np.random.default_rng(0))

    def draw_split(self, rng: np.random.Generator) -> Split:
        """Return a random split drawn with ``rng``."""
        data = self._data
        if data.groups is not None:
            group_indices = np.unique(data.groups, return_inverse=True)[1]
            ranks = rng.permutation(group_indices.max() + 1)[group_indices]
            is_train = ranks < _count_training_groups(np.bincount(ranks), self._train_fraction)
        else:
            is_train = np.zeros(data.n_rows, dtype=bool)
            strata = np.zeros(data.n_rows) if data.strata is None else data.strata
            for stratum in np.unique(strata):
                rows = np.flatnonzero(strata == stratum)
                sample_size = max(round(self._train_fraction * len(rows)), 1)
                is_train[rng.choice(rows, sample_size, replace=False)] = True
        split = Split(np.flatnonzero(is_train), np.flatnonzero(~is_train))
        return _check_split_size(split, data.n_rows, self._label)


@dataclass(frozen=True)
class FixedSplitter:
    """Always returns the same split."""

    split: Split

    def draw_split(self, rng: np.random.Generator) -> Split:
        """Return the split. ``rng`` is not used."""
        return self.split


def is_splitter(value: object) -> bool:
    """Return whether ``value`` has the interface of a scikit-learn cross-validator."""
    return hasattr(value, "get_n_splits") and hasattr(value, "split")


def apply_splitter(splitter: Any, data: SplittableData) -> list[Split]:
    """Apply the scikit-learn ``splitter`` to the rows of ``data`` in input order.

    A split with a row or a group in both sets raises InputError.
    """
    name = type(splitter).__name__
    order = np.argsort(data.original_row_indices, kind="stable")
    groups = None if data.groups is None else data.groups[order]
    if groups is None and data.time_ranks is not None and isinstance(splitter, OutOfTime):
        groups = data.time_ranks[order]
    try:
        if hasattr(splitter, "test_fold"):  # PredefinedSplit also has entries for dropped rows.
            test_fold = splitter.test_fold[data.original_row_indices[order]]
            pairs = list(type(splitter)(test_fold).split())
        else:
            pairs = list(splitter.split(np.zeros(data.n_rows), data.y[order], groups))
    except (ValueError, IndexError) as error:
        raise InputError(f"{name} cannot split these rows: {error}") from error
    if not pairs:
        raise InputError(f"{name} returned no split.")
    units = np.arange(data.n_rows) if groups is None else groups
    if any(np.isin(units[test], units[train]).any() for train, test in pairs):
        raise InputError(
            f"{name} puts a {'row' if groups is None else 'group'} on both sides of a split. "
            "Use a splitter that keeps each group in one set, such as GroupKFold."
        )
    return [Split(np.sort(order[train]), np.sort(order[test])) for train, test in pairs]


def create_fixed_splitters(splitter: Any, data: SplittableData) -> list[FixedSplitter]:
    """Return each split of ``data`` by ``splitter``, after checking its size for a search."""
    return [
        FixedSplitter(_check_split_size(split, data.n_rows, type(splitter).__name__))
        for split in apply_splitter(splitter, data)
    ]


def create_holdout_splitter(
    data: SplittableData, holdout: object, name: str = "holdout"
) -> Splitter:
    """Return the splitter of ``data`` for the value ``holdout`` of the parameter ``name``.

    ``holdout`` is a test fraction, or a scikit-learn splitter whose last split is used.
    """
    # Random rows of a series would have correlated neighbors in the training set.
    if data.time_ranks is not None and data.groups is None and not is_splitter(holdout):
        holdout = OutOfTime(check_fraction(name, holdout))
    if is_splitter(holdout):
        return create_fixed_splitters(holdout, data)[-1]
    return RandomSplitter(data, 1 - check_fraction(name, holdout), f"{name}={holdout}")


def sample_rows(
    data: SplittableData, subsample: Any, rng: np.random.Generator
) -> IndexArray | None:
    """Return the indices of the rows of ``data`` to search on, or None for all rows.

    ``subsample`` is None, a row count, or a scikit-learn splitter whose last training set is used.
    """
    if is_splitter(subsample):
        return create_fixed_splitters(subsample, data)[-1].split.train
    if subsample is None or subsample >= data.n_rows:
        return None
    if data.groups is None:
        return np.sort(rng.choice(data.n_rows, int(subsample), replace=False))
    splitter = RandomSplitter(data, subsample / data.n_rows, f"subsample={subsample}")
    return splitter.draw_split(rng).train


def _count_training_groups(group_sizes: IndexArray, train_fraction: float) -> int:
    """Count the leading groups whose size is nearest to ``train_fraction``, excluding the last."""
    if len(group_sizes) < 2:
        raise InputError(
            "All rows are in one group, so there can be no test set. Pass groups with at least "
            "two distinct values."
        )
    errors = np.abs(np.cumsum(group_sizes)[:-1] - train_fraction * group_sizes.sum())
    return int(errors.argmin()) + 1


def _check_split_size(split: Split, row_count: int, label: str) -> Split:
    if len(split.train) < MIN_TRAINING_ROWS or not len(split.test):
        raise InputError(
            f"{label} leaves {len(split.train):,} of {format_count(row_count, 'row')} to search "
            f"on. A search needs at least {MIN_TRAINING_ROWS} training rows and one test row. "
            "Change the fraction, or use more rows."
        )
    return split
