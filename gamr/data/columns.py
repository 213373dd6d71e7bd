"""Column metadata, and the encoding of columns for R."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.matrices import convert_dict_to_frame
from gamr.errors import InputError
from gamr.prediction.columns import InputColumn
from gamr.prediction.tables import (
    convert_to_pandas,
    index_column_names,
    is_array_dict,
    is_frame,
    to_array,
)
from gamr.prediction.vectors import Kind, TimeType, Vector

type EncodedValues = FloatArray | Factor

# R would parse a column name as code, so it receives only aliases. The trailing underscore
# separates an alias from the level that R appends to it in a coefficient name.
ALIAS = re.compile(r"gamr(\d+)_")
# Each level is a coefficient, and a fit with more would take hours.
MAX_MODEL_LEVELS = 5000
# The limit of R's contr.poly. An ordered column with more levels gets treatment contrasts, which
# give the same fit.
MAX_ORDERED_LEVELS = 95


class Column(InputColumn):
    """A training column, with its conversions from pandas and to R."""

    def restore_shape(self, values: EncodedValues) -> EncodedValues:
        """Return ``values`` with a row for each row. A matrix arrives as from `stack_members`."""
        if not self.members:
            return values
        return values[np.arange(len(values)).reshape(len(self.members), -1).T]

    @classmethod
    def from_series(cls, series: pd.Series, index: int) -> Self:
        """Describe ``series``, with only its observed levels. ``index`` numbers the alias."""
        vector = Vector(series.name, series)
        name, alias, kind = str(series.name), f"gamr{index}_", vector.kind
        if kind != "category":
            time_type = cast("TimeType", vector.value_type) if kind == "time" else None
            return cls(name, alias, kind, time_type=time_type)
        categories = series.astype("category").cat.remove_unused_categories().cat
        levels = tuple(categories.categories)
        is_ordered = bool(categories.ordered) and len(levels) <= MAX_ORDERED_LEVELS
        return cls(name, alias, kind, levels, is_ordered)

    def encode(self, series: pd.Series) -> EncodedValues:
        """Encode ``series`` for R: categories as codes, and times as days since 1970."""
        return self.convert_for_r(self.encode_vector(Vector(self.name, series)))

    def encode_new_rows(self, series: pd.Series) -> EncodedValues:
        """Like `encode`, for the user's values after training: times must have the same type."""
        return self.convert_for_r(self.encode_new_vector(Vector(self.name, series)))

    def convert_for_r(self, values: NDArray[Any]) -> EncodedValues:
        """Return ``values``, a result of `encode_vector`, with level codes as a factor."""
        return self.create_factor(values) if self.kind == "category" else values

    def drop_unused_levels(self, values: EncodedValues) -> tuple[Self, EncodedValues]:
        """Return the column and ``values``, without the levels that ``values`` does not contain."""
        if self.has_fixed_levels or not isinstance(values, Factor):
            return self, values
        used_codes, codes = np.unique(values.codes, return_inverse=True)
        column = replace(self, levels=tuple(self.levels[code] for code in used_codes))
        return column, column.create_factor(codes)

    def create_factor(self, codes: NDArray[np.integer]) -> Factor:
        """Return the factor for ``codes``, which are indices into ``levels``."""
        return Factor(codes.astype(np.int32), tuple(map(str, self.levels)), self.ordered)


def to_floats(values: EncodedValues) -> FloatArray:
    """Return ``values`` as floats. A factor gives its codes."""
    return values.codes.astype(np.float64) if isinstance(values, Factor) else values


def recode_factor(reference: Factor, values: Factor) -> Factor:
    """Recode ``values`` to the levels of ``reference``, with -1 for any other level."""
    codes = pd.Index(reference.levels).get_indexer(values.levels)[values.codes]
    return replace(reference, codes=codes.astype(np.int32))


def to_frame(X: Any) -> pd.DataFrame:
    """Return ``X`` as a DataFrame with unique string column names: x0, x1, ... for an array."""
    if is_array_dict(X):
        X = convert_dict_to_frame(X)
    else:
        X = convert_to_pandas(X) if is_frame(X) else _convert_array_to_frame(X)
    labels = X.columns.tolist()
    names = list(index_column_names(labels))
    return X if names == labels else X.set_axis(names, axis="columns")


def _convert_array_to_frame(X: Any) -> pd.DataFrame:
    array = to_array(X)
    return pd.DataFrame(array, columns=[f"x{index}" for index in range(array.shape[1])], copy=False)


def infer_kind(series: pd.Series) -> Kind:
    """Classify ``series`` as numbers, categories or times, by its values."""
    return Vector(series.name, series).kind


def is_boolean(series: pd.Series) -> bool:
    """Return whether the values of ``series`` are booleans, regardless of its dtype."""
    return bool(types.infer_dtype(series, skipna=True) == "boolean")


def check_level_counts(columns: Iterable[Column]) -> None:
    """Raise InputError if one of ``columns`` has more than ``MAX_MODEL_LEVELS`` levels."""
    for column in columns:
        if len(column.levels) > MAX_MODEL_LEVELS:
            raise InputError(
                f"Column {column.name!r} has {len(column.levels):,} categories, but the limit is "
                f"{MAX_MODEL_LEVELS:,}. Merge some or, if it is an identifier, drop the column."
            )


def replace_aliases(text: str, columns: Iterable[Column]) -> str:
    """Replace the aliases of ``columns`` in ``text`` with their labels or names."""
    names = {column.alias: column.label or column.name for column in columns}
    return ALIAS.sub(lambda match: names.get(match[0], match[0]), text)
