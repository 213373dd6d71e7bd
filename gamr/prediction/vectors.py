"""One column of the user's data, with the same meaning whichever library holds it."""

import datetime as dt
import sys
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from numbers import Real
from typing import Any, Literal, Self
lazy from decimal import Decimal

import numpy as np
lazy import pandas as pd
lazy from numpy.typing import NDArray

from gamr._utils.text import format_list
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.errors import InputError

type Kind = Literal["number", "category", "time"]
type TimeType = Literal["naive", "aware", "duration"]
type ValueType = Literal["number", "boolean", "category"] | TimeType

KINDS: dict[ValueType, Kind] = {
    "number": "number",
    "boolean": "category",
    "category": "category",
    "naive": "time",
    "aware": "time",
    "duration": "time",
}
VALUE_TYPES_BY_DTYPE_KIND: dict[str, ValueType] = {
    "f": "number",
    "i": "number",
    "u": "number",
    "b": "boolean",
    "U": "category",
    "S": "category",
    "T": "category",
    "M": "naive",
    "m": "duration",
}
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
DAY = dt.timedelta(days=1)


class Vector:
    """A named one-dimensional array, list, or pandas or polars series.

    Attributes
    ----------
    name : hashable
        The name of the column in error messages.
    """

    def __init__(self, name: Hashable, source: Any, is_aware: bool = False) -> None:
        if type(source) is not np.ndarray:
            if hasattr(type(source), "to_pylist"):  # numpy would drop an Arrow array's time zone.
                source = source.to_pandas()
            dtype = getattr(source, "dtype", None)
            is_aware = any(getattr(dtype, key, None) is not None for key in ("tz", "time_zone"))
            source = _convert_source(source)
        self.name, self._source, self._is_aware = name, source, is_aware

    @classmethod
    def from_value(cls, name: Hashable, value: Any) -> Self:
        """Return the vector ``name`` whose only element is ``value``."""
        return cls(name, np.fromiter([value], object, 1))

    def __len__(self) -> int:
        return len(self._source)

    def select_rows(self, mask: BoolArray) -> Self:
        """Return the rows at which ``mask`` is True."""
        return type(self)(self.name, self._source[mask], self._is_aware)

    def get_plain_numbers(self) -> FloatArray | None:
        """Return the values as floats if they have one of numpy's numeric dtypes, and else None."""
        source = self._source
        if isinstance(source, np.ndarray) and source.dtype.kind in "fiu":
            return source.astype(np.float64, copy=False)
        return None

    @cached_property
    def value_type(self) -> ValueType:
        """The type of the values that are not missing. A mixture raises InputError."""
        dtype = self._source.dtype
        if self._is_aware:
            return "aware"
        if value_type := VALUE_TYPES_BY_DTYPE_KIND.get(dtype.kind):
            return value_type
        if not isinstance(dtype, np.dtype):
            if dtype.type in (str, pd.CategoricalDtype.type):
                return "category"
            if dtype.type is pd.Period:
                return "naive"
        return self._infer_object_type()

    @property
    def kind(self) -> Kind:
        """Whether the values are numbers, categories or times."""
        return KINDS[self.value_type]

    def find_missing(self) -> BoolArray:
        """Return the mask of the rows that are None, NaN, NaT or pandas' NA."""
        source = self._source
        if not isinstance(source, np.ndarray):
            return np.asarray(source.array.isna())
        if source.dtype.kind in "fmM":
            return np.isnan(source)
        if source.dtype.kind not in "OT":
            return np.zeros(len(source), dtype=bool)
        objects = source.astype(object, copy=False)
        if "pandas" in sys.modules:  # Only then can a value be NA, which has no truth value.
            return np.asarray(pd.isna(objects))
        return np.asarray((objects != objects) | (objects == np.array(None)))

    def find_value(self, value: Hashable) -> BoolArray:
        """Return the mask of the rows that equal ``value``, or that are missing if it is None."""
        if value is None:
            return self.find_missing()
        source = self._source
        if not isinstance(source, np.ndarray):
            return np.asarray(source.isin([value]), dtype=bool)
        if source.dtype.kind in "iu" and isinstance(value, int):  # Floats would round large ones.
            return np.asarray(source == value)
        if source.dtype.kind in "fiu" and isinstance(value, int | float):
            return np.asarray(self.to_floats() == value)
        if source.dtype.kind in "mM":
            reference = Vector.from_value(self.name, value)
            if reference.value_type == self.value_type:
                return np.asarray(self.to_floats() == reference.to_floats()[0])
        return self.find_codes({value: 0}) == 0

    def find_codes(self, codes: Mapping[Hashable, int]) -> IndexArray:
        """Return the item of ``codes`` for each row's value, or -1 if it has none."""
        source = self._source
        if not isinstance(source, np.ndarray) and source.dtype.type is pd.CategoricalDtype.type:
            with suppress(AttributeError):  # An Arrow dictionary has this type too.
                categories = Vector(self.name, source.array.categories.to_numpy(object))
                return np.asarray(
                    np.append(categories.find_codes(codes), -1).take(source.array.codes)
                )
        try:
            return np.fromiter(map(codes.get, self.to_list(), repeat(-1)), np.intp, len(source))
        except TypeError:  # A value is not hashable.
            raise self._create_type_error() from None

    def list_distinct_values(self) -> list[Any]:
        """Return the distinct values, in order of appearance."""
        return list(dict.fromkeys(self.to_list()))

    def to_list(self) -> list[Any]:
        """Return the values as Python objects."""
        source = self._source
        if source.dtype.kind not in "mM" or not isinstance(source, np.ndarray):
            return list(np.asarray(source, dtype=object).tolist())
        values: list[Any] = source.astype(f"{source.dtype.kind}8[us]").tolist()
        if self._is_aware:
            return [value and value.replace(tzinfo=dt.UTC) for value in values]
        return values

    def to_floats(self) -> FloatArray:
        """Return numbers and booleans as floats, and times as days since 1970."""
        source = self._source
        if self.kind != "time":
            if isinstance(source, np.ndarray):
                try:
                    return source.astype(np.float64, copy=False)
                except OverflowError:
                    raise InputError(
                        f"Column {self.name!r} has an integer beyond the range of float64. "
                        "Correct or rescale it."
                    ) from None
            return np.asarray(source.to_numpy(np.float64, na_value=np.nan))
        if not isinstance(source, np.ndarray):
            source = _convert_pandas_times(source)
        if source.dtype.kind == "O":
            return np.fromiter(map(_convert_to_days, source), np.float64, len(source))
        if source.dtype.kind == "M":
            source = source - np.datetime64(0, "s")
        return np.asarray(source / np.timedelta64(1, "D"))

    def _infer_object_type(self) -> ValueType:
        objects = np.asarray(self._source, dtype=object)
        if not len(values := objects[~self.find_missing()]):
            # NaN and NaT have a type, which None lacks.
            is_typed = len(objects) and isinstance(objects[0], float | dt.datetime)
            return (_classify_value(objects[0]) if is_typed else None) or "category"
        examples = dict(zip(map(type, values), values, strict=True)).values()
        value_types = set(map(_classify_value, examples))
        if value_types <= {"naive", "aware"}:
            is_naive = {getattr(value, "tzinfo", None) is None for value in values}
            value_types = {"naive" if flag else "aware" for flag in is_naive}
        if value_types == {"naive", "aware"}:
            raise InputError(
                f"Column {self.name!r} has times both with and without a time zone. Specify the "
                "zone of all of them, or of none."
            )
        if (value_type := value_types.pop()) is None or value_types:
            raise self._create_type_error()
        return value_type

    def _create_type_error(self) -> InputError:
        values = self.select_rows(~self.find_missing()).to_list()
        examples = {type(value): value for value in reversed(values)}
        return InputError(
            f"Column {self.name!r} contains values such as {format_list(examples.values())}. "
            "Convert it to real numbers, strings or dates only."
        )


def is_pandas_object(value: Any) -> bool:
    """Return whether ``value`` is a pandas Series or DataFrame, without importing pandas."""
    return hasattr(type(value), "iloc")


def convert_to_array(values: Any) -> NDArray[Any]:
    """Return ``values`` as an array, in which numbers beside strings remain numbers."""
    array = np.asarray(values)
    if isinstance(values, list | tuple) and array.dtype.kind in "SU":
        return np.array(values, dtype=object)
    if isinstance(values, np.ndarray) and np.any(mask := getattr(values, "mask", False)):
        return np.where(mask, np.nan, array if array.dtype.kind == "f" else array.astype(object))
    return array


def _convert_source(source: Any) -> Any:
    """Return ``source`` as an array, or as a pandas Series of times or of an extension dtype."""
    if hasattr(source, "isna"):  # A pandas Series, Index or array.
        series = source if is_pandas_object(source) else pd.Series(source)
        # Only pandas' own scalars keep the nanoseconds of a time that is a category.
        is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
        return series.to_numpy() if is_plain else series
    array = convert_to_array(source)
    # Each row of a nested polars column is one invalid value.
    return array if array.ndim == 1 else np.fromiter(array.tolist(), object, len(array))


def _classify_value(value: Any) -> ValueType | None:
    if isinstance(value, bool | np.bool_):
        return "boolean"
    if isinstance(value, str | bytes):
        return "category"
    if isinstance(value, dt.timedelta | np.timedelta64):  # numpy's is an integer too.
        return "duration"
    if isinstance(value, dt.date | np.datetime64) or hasattr(value, "to_timestamp"):
        return "naive" if getattr(value, "tzinfo", None) is None else "aware"
    return "number" if isinstance(value, Real) or isinstance(value, Decimal) else None  # noqa: SIM101


def _convert_pandas_times(series: pd.Series) -> NDArray[Any]:
    if isinstance(series.dtype, np.dtype):
        return np.asarray(series.to_numpy())
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype.kind == "m":
        return np.asarray(pd.to_timedelta(series).to_numpy())
    return np.asarray(pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy())


def _convert_to_days(value: Any) -> float:
    """Return the time ``value`` in days since 1970, from whole microseconds."""
    if isinstance(value, np.generic):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif hasattr(value, "to_timestamp"):  # A pandas Period.
        value = value.to_timestamp()
    if isinstance(value, dt.timedelta):
        return dt.timedelta(value.days, value.seconds, value.microseconds) / DAY
    if not isinstance(value, dt.datetime):
        return float((value - EPOCH.date()).days)
    time = dt.datetime.combine(value.date(), value.time(), dt.UTC)
    return (time - EPOCH - (value.utcoffset() or dt.timedelta())) / DAY
