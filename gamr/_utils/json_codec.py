"""A type-preserving JSON encoding of labels, levels and parameter values.

None, booleans, integers, strings, lists and finite floats map to JSON directly. Any other value
becomes ``{"type": TAG, "value": ...}``. The tags are part of the file formats: never change one.
"""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple
lazy from decimal import Decimal
lazy from uuid import UUID
lazy from zoneinfo import ZoneInfo

import numpy as np
lazy import pandas as pd

from gamr.errors import InputError


class Codec(NamedTuple):
    """The conversion of ``value_type`` to and from simpler values."""

    value_type: Any
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _encode_array(array: Any) -> list[Any]:
    flat = np.ravel(array)
    items = flat.astype(np.int64) if flat.dtype.kind in "mM" else flat
    return [flat.dtype.str, list(np.shape(array)), items.tolist()]


def _decode_array(parts: list[Any]) -> Any:
    dtype, shape, items = parts
    return np.fromiter(items, dtype, len(items)).reshape(shape)


def _encode_timestamp(value: Any) -> list[Any]:
    timestamp = pd.Timestamp(value)
    return [timestamp.isoformat(), timestamp.unit, getattr(timestamp.tz, "key", None)]


def _decode_timestamp(parts: list[Any]) -> pd.Timestamp:
    text, unit, time_zone = parts
    timestamp = pd.Timestamp(text).as_unit(unit)
    return timestamp.tz_convert(time_zone) if time_zone else timestamp


def _decode_datetime(parts: list[Any]) -> dt.datetime:
    text, _, time_zone = parts
    time = dt.datetime.fromisoformat(text)
    return time.astimezone(ZoneInfo(time_zone)) if time_zone else time


def _decode_plain_timestamp(parts: list[Any]) -> dt.datetime:
    time = dt.datetime.fromisoformat(parts[0])
    has_nanoseconds = time.isoformat() != parts[0]
    return _decode_timestamp(parts) if has_nanoseconds else time


def _decode_plain_duration(duration: np.timedelta64) -> Any:
    microseconds = duration.astype("m8[us]")
    return microseconds.item() if microseconds == duration else pd.Timedelta(duration)


# These give the standard library's equal of a pandas value.
PLAIN_DECODERS: dict[str, Callable[[Any], Any]] = {
    "timestamp": _decode_plain_timestamp,
    "duration": _decode_plain_duration,
}


@cache
def _build_standard_codecs() -> dict[str, Codec]:
    """Return the codecs that decode without pandas. Subclasses precede their base classes."""
    return {
        "array": Codec(np.ndarray, _encode_array, _decode_array),
        "scalar": Codec(np.generic, _encode_array, lambda parts: _decode_array(parts)[()]),
        "float": Codec(float, repr, float),
        "bytes": Codec(bytes, bytes.hex, bytes.fromhex),
        "tuple": Codec(tuple, list, tuple),
        "set": Codec(set, list, set),
        "range": Codec(
            range, lambda value: [value.start, value.stop, value.step], lambda parts: range(*parts)
        ),
        "dict": Codec(Mapping, lambda mapping: list(map(list, mapping.items())), dict),
        "datetime": Codec(dt.datetime, _encode_timestamp, _decode_datetime),
        "date": Codec(dt.date, dt.date.isoformat, dt.date.fromisoformat),
        "time": Codec(dt.time, dt.time.isoformat, dt.time.fromisoformat),
        "timedelta": Codec(
            dt.timedelta,
            lambda duration: [duration.days, duration.seconds, duration.microseconds],
            lambda parts: dt.timedelta(*parts),
        ),
    }


@cache
def _build_rare_codecs() -> dict[str, Codec]:
    """Return the codecs whose modules in the standard library are slow to import."""
    return {"decimal": Codec(Decimal, str, Decimal), "uuid": Codec(UUID, str, UUID)}


@cache
def _build_all_codecs() -> dict[str, Codec]:
    """Return every codec. The first matching type is used, so pandas' subclasses come first."""
    return {
        "na": Codec(type(pd.NA), lambda _: None, lambda _: pd.NA),
        "nat": Codec(type(pd.NaT), lambda _: None, lambda _: pd.NaT),
        "timestamp": Codec(pd.Timestamp, _encode_timestamp, _decode_timestamp),
        "duration": Codec(pd.Timedelta, lambda duration: duration.asm8, pd.Timedelta),
        "period": Codec(
            pd.Period, lambda period: [str(period), period.freqstr], lambda parts: pd.Period(*parts)
        ),
        "interval": Codec(
            pd.Interval,
            lambda interval: [interval.left, interval.right, interval.closed],
            lambda parts: pd.Interval(*parts),
        ),
        "range_index": Codec(
            pd.RangeIndex,
            lambda index: [range(index.start, index.stop, index.step), index.name],
            lambda parts: pd.RangeIndex(parts[0], name=parts[1]),
        ),
        "multi_index": Codec(
            pd.MultiIndex,
            lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
            pd.MultiIndex.from_arrays,
        ),
        "index": Codec(
            pd.Index,
            lambda index: [index.to_numpy(), index.name],
            lambda parts: pd.Index(parts[0], name=parts[1], tupleize_cols=False),
        ),
        "frame": Codec(
            pd.DataFrame,
            lambda frame: [
                {name: column.to_numpy() for name, column in frame.items()},
                frame.index,
            ],
            lambda parts: pd.DataFrame(*parts),
        ),
        "series": Codec(
            pd.Series,
            lambda series: [series.to_numpy(), series.index, series.name],
            lambda parts: pd.Series(parts[0], parts[1], name=parts[2]),
        ),
        **_build_standard_codecs(),
        **_build_rare_codecs(),
    }


def to_json(value: Any) -> Any:
    """Encode ``value`` with JSON types only."""
    if isinstance(value, list):
        return [to_json(item) for item in value]
    is_native = value is None or isinstance(value, int | str)
    if is_native or (isinstance(value, float) and math.isfinite(value)):
        return value
    for tag, codec in _build_all_codecs().items():
        if isinstance(value, codec.value_type):
            return {"type": tag, "value": to_json(codec.encode(value))}
    raise InputError(
        f"{value!r}, of type {type(value).__name__}, cannot go into a model file. Use strings, "
        "numbers or dates for labels, categories and parameters, or pickle the model."
    )


def from_json(value: Any, *, plain_times: bool = False) -> Any:
    """Decode ``value``, a result of `to_json`. pandas is imported only for one of its types.

    With ``plain_times``, a Timestamp or Timedelta becomes the equal datetime or timedelta.
    """
    if isinstance(value, list):
        return [from_json(item, plain_times=plain_times) for item in value]
    if not isinstance(value, dict):
        return value
    tag, parts = value["type"], from_json(value["value"], plain_times=plain_times)
    if plain_times and tag in PLAIN_DECODERS:
        return PLAIN_DECODERS[tag](parts)
    codec = _build_standard_codecs().get(tag) or _build_rare_codecs().get(tag)
    return (codec or _build_all_codecs()[tag]).decode(parts)
