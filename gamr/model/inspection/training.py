"""The training rows of a fitted model, and tables with one row for each observation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, EncodedValues, to_floats
from gamr.model.fitted import FittedModel

type EncodedRows = dict[str, EncodedValues]

MICROSECONDS_PER_DAY = 86_400e6


@dataclass(frozen=True, slots=True, eq=False)
class TrainingRows:
    """The training rows as R holds them, by alias, with the caller's index."""

    data: EncodedRows
    index: pd.Index

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        """Fetch the rows of ``model`` from R."""
        return cls(model.fetch_training_columns(), model.index)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(take_rows(self.data, rows), self.index[rows])

    def to_frame(self, columns: Iterable[Column]) -> pd.DataFrame:
        """Return ``columns``, decoded and under the user's names. A matrix gives NaN."""
        decoded = {
            column.name: decode_values(column, values) if to_floats(values).ndim == 1 else np.nan
            for column in columns
            for values in [self.data[column.alias]]
        }
        return pd.DataFrame(decoded, self.index)


def take_rows(data: EncodedRows, rows: Any) -> EncodedRows:
    """Return ``rows``, a slice, mask or array of indices, of each column in ``data``."""
    return {alias: values[rows] for alias, values in data.items()}


def decode_values(column: Column, values: EncodedValues) -> Any:
    """Invert ``column.encode``. Times are returned as naive UTC: see `restore_time_type`."""
    if isinstance(values, Factor):
        return pd.Categorical.from_codes(values.codes, column.levels, column.ordered)
    if column.kind == "time":
        return np.round(values * MICROSECONDS_PER_DAY).astype("datetime64[us]")
    return values


def tabulate_rows(
    matrices: Mapping[str, FloatArray], index: pd.Index, classes: pd.Index | None
) -> pd.DataFrame:
    """Tabulate the first column of each of ``matrices`` or, given ``classes``, a row a class."""
    if classes is None:
        return pd.DataFrame({name: matrix[:, 0] for name, matrix in matrices.items()}, index)
    columns = {name: matrix.ravel() for name, matrix in matrices.items()}
    return pd.DataFrame(
        {classes.name or "class": np.tile(classes, len(index)), **columns},
        index.repeat(len(classes)),
    )
