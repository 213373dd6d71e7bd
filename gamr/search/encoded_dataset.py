"""The rows of a search, encoded for R."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamr._r import Factor
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import Column, EncodedValues
from gamr.data.missing import MissingValueEncoder
from gamr.data.series import SeriesIndex
from gamr.model.families import Family
from gamr.search.whitening import Whitener


@dataclass(frozen=True, eq=False)
class EncodedDataset:
    """Encoded columns, and a response that is encoded for ``family``.

    Attributes
    ----------
    values : dict
        The values of ``columns`` by alias, in the input's column order.
    row_labels : Index
        The label of each row in the input.
    original_row_indices : ndarray
        The index of each row in the input.
    groups : ndarray or None
        The rank of each row's group label.
    offset : ndarray or None
        The sum of the ``offset`` argument and of ``base_offsets``.
    base_offsets : tuple of str
        The compiled argument of each ``offset()`` in ``base``.
    classes : ndarray or None
        The labels of the codes in ``y``, in ascending order, if the target has classes.
    n_incomplete : int
        The number of input rows that were dropped for a missing value.
    series : SeriesIndex or None
        The order of the rows, if they have AR(1) errors.
    """

    family: Family
    columns: tuple[Column, ...]
    values: dict[str, EncodedValues]
    y: FloatArray
    row_labels: pd.Index
    original_row_indices: IndexArray
    groups: IndexArray | None = None
    weights: FloatArray | None = None
    offset: FloatArray | None = None
    missing_encoder: MissingValueEncoder = field(default_factory=MissingValueEncoder)
    n_incomplete: int = 0
    base_offsets: tuple[str, ...] = ()
    classes: NDArray[Any] | None = None
    series: SeriesIndex | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y)

    @property
    def total_weight(self) -> float:
        """The sum of the prior weights."""
        return self.n_rows if self.weights is None else float(self.weights.sum())

    @property
    def offset_or_zero(self) -> FloatArray | float:
        """``offset``, or 0 if there is none."""
        return 0.0 if self.offset is None else self.offset

    @property
    def response(self) -> dict[str, FloatArray]:
        """The target, weights, offset and series index, under their names in R."""
        response = self.family.build_response(self.y, self.weights, self.offset)
        return response if self.series is None else response | self.series.to_r()

    @property
    def time_ranks(self) -> IndexArray | None:
        """The rank of each row's time, if the rows have AR(1) errors."""
        return None if self.series is None else self.series.time_ranks

    @cached_property
    def whitener(self) -> Whitener | None:
        """The map that makes AR(1) errors independent; None without them."""
        if self.series is None:
            return None
        assert self.series.rho is not None
        return Whitener(self.series, self.series.rho, self.weights)

    @property
    def strata(self) -> FloatArray | None:
        """Each row's class or event indicator, if it has one, for stratified splits."""
        if self.family.is_survival:
            return self.y[:, 1]
        return self.y if self.family.is_binary or self.family.is_multiclass else None

    def get_row_labels(self, rows: Sequence[int]) -> tuple[Hashable, ...]:
        """Return the input's labels of ``rows``."""
        return tuple(self.row_labels[list(rows)].tolist())

    def select_columns(self, aliases: Collection[str]) -> dict[str, EncodedValues]:
        """Return the columns with ``aliases`` and the response, as data for R."""
        columns = {alias: values for alias, values in self.values.items() if alias in aliases}
        return columns | self.response

    def sample_row_indices(self, max_count: int) -> IndexArray:
        """Return up to ``max_count`` evenly spaced row indices.

        A search sorts its rows by a hash of their content, so this sample is random.
        """
        return np.linspace(0, self.n_rows - 1, min(self.n_rows, max_count)).astype(np.intp)

    def take_rows(self, rows: IndexArray) -> Self:
        """Return the dataset at the indices ``rows``, without unused factor levels."""
        return replace(
            self,
            values={
                alias: _drop_unused_levels(values[rows]) for alias, values in self.values.items()
            },
            y=self.y[rows],
            row_labels=self.row_labels[rows],
            original_row_indices=self.original_row_indices[rows],
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            offset=None if self.offset is None else self.offset[rows],
            series=None if self.series is None else self.series.take_rows(rows),
        )


def _drop_unused_levels(values: EncodedValues) -> EncodedValues:
    if not isinstance(values, Factor):
        return values
    used_codes, codes = np.unique(values.codes, return_inverse=True)
    levels = tuple(values.levels[code] for code in used_codes)
    return Factor(codes.astype(np.int32), levels, values.ordered)
