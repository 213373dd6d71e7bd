"""The rules that convert one column of the user's data to numbers or level codes."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from numpy.typing import NDArray

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.errors import InputError
from gamr.prediction.vectors import Kind, TimeType, Vector
lazy from gamr._utils.validation import check_finite

UNSEEN_HINT = 'predict(unseen="average") gives such a row the average effect of the column.'
TIME_TYPE_DESCRIPTIONS = {
    "naive": "times without a time zone",
    "aware": "times with a time zone",
    "duration": "durations",
}
# By the type in the training data and the type of the new values.
TIME_TYPE_REMEDIES = {
    ("aware", "naive"): "Specify their zone with .dt.tz_localize(zone).",
    ("naive", "aware"): "Convert them with .dt.tz_convert(training_zone).dt.tz_localize(None).",
}


@dataclass(frozen=True)
class InputColumn:
    """The metadata of one training column.

    A formula may encode a column in two ways, as in ``x + factor(x)``. Each encoding has its own
    ``alias``, and ``label`` is its text in the formula. ``time_type`` is None unless the column
    holds times, and if a model file does not record it. A matrix has the names of its columns in
    ``members``. With ``has_fixed_levels``, the levels are the regions of a map, and need not occur
    in the data.
    """

    name: str
    alias: str
    kind: Kind
    levels: tuple[Hashable, ...] = ()
    ordered: bool = False
    label: str | None = None
    time_type: TimeType | None = None
    members: tuple[str, ...] = ()
    has_fixed_levels: bool = False

    @property
    def frame_names(self) -> tuple[str, ...]:
        """The names of the frame's columns that hold the values."""
        return self.members or (self.name,)

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def encode_vector(self, vector: Vector, accepts_new_levels: bool = False) -> NDArray[Any]:
        """Return categories as codes, times as days since 1970, and numbers as floats.

        With ``accepts_new_levels``, a level that is not in ``levels`` gets the code -1.
        """
        if self.kind == "category":
            return self._encode_categories(vector, accepts_new_levels)
        if not len(vector):
            return np.empty(0)
        if vector.kind != self.kind and (self.kind, vector.value_type) != ("number", "boolean"):
            raise InputError(
                f"Column {self.name!r} was a {self.kind} in the training data, but is a "
                f"{vector.kind} here. Convert it to the type of the training column."
            )
        values = vector.to_floats()
        if np.isinf(values).any():
            check_finite(values, f"Column {self.name!r}")
        return values

    def encode_new_vector(self, vector: Vector, accepts_new_levels: bool = False) -> NDArray[Any]:
        """Like `encode_vector`, for values after training: times must have the same type."""
        values = self.encode_vector(vector, accepts_new_levels)
        if self.kind == "time" and self.time_type and len(vector):
            expected, actual = self.time_type, vector.value_type
            if actual != expected:
                remedy = TIME_TYPE_REMEDIES.get((expected, actual), "Convert it to that type.")
                raise InputError(
                    f"Column {self.name!r} had {TIME_TYPE_DESCRIPTIONS[expected]} in the "
                    f"training data, but has {TIME_TYPE_DESCRIPTIONS[actual]} here. {remedy}"
                )
        return values

    def _encode_categories(self, vector: Vector, accepts_new_levels: bool) -> IndexArray:
        codes = vector.find_codes(self._codes)
        if not (is_new := codes < 0).any():
            return codes
        new_levels = vector.select_rows(is_new).list_distinct_values()
        if not accepts_new_levels:
            raise InputError(
                f"Column {self.name!r} contains {format_list(new_levels)}, which did "
                "not occur in the training data, so the model has no estimate for it. Recode it "
                f"as one of {format_list(self.levels)}, or refit on data that includes it. "
                f"{UNSEEN_HINT}"
            )
        # Text for numeric levels, or the reverse, would make every level new.
        has_text = {isinstance(level, str) for level in self.levels}
        if mistyped := [level for level in new_levels if isinstance(level, str) not in has_text]:
            raise InputError(
                f"Column {self.name!r} contains {format_list(mistyped)}, but had levels of another "
                f"type in the training data: {format_list(self.levels)}. Convert it to that type."
            )
        return codes


def check_vector_shape(shape: tuple[int, ...], row_count: int, label: str) -> None:
    """Check that ``shape`` is that of ``row_count`` values. ``label`` names them in the error."""
    if shape not in ((row_count,), (row_count, 1)):
        raise InputError(
            f"{label} must have one value for each of the {row_count:,} rows of X, but has the "
            f"inconsistent shape {shape}."
        )


def encode_numbers(vector: Vector, label: str, *, allow_inf: bool = False) -> FloatArray:
    """Return a numeric or boolean ``vector`` as floats, which are finite unless ``allow_inf``.

    ``label`` names the vector in errors.
    """
    if len(vector) and vector.value_type not in ("number", "boolean"):
        values = vector.select_rows(~vector.find_missing()).list_distinct_values()
        raise InputError(f"{label} must be numbers, but contains {format_list(values, 3)}.")
    numbers = vector.to_floats()
    if not allow_inf:
        check_finite(numbers, label)
    return numbers


def encode_family_index(vector: Vector, name: str, family_count: int) -> FloatArray:
    """Return ``vector``, the column ``name``, as numbers from 1 to ``family_count``."""
    label = f"The family index {name!r}"
    index = encode_numbers(vector, label)
    if (invalid := index[~np.isin(index, np.arange(1, family_count + 1))]).size:
        raise InputError(
            f"{label} must be an integer from 1 to {family_count}, the position of the row's "
            f"family in fl, not {invalid[0]:g}."
        )
    return index


def describe_missing_values(missing_masks: Mapping[str, BoolArray], limit: int = 5) -> str:
    """Describe the ``limit`` labels in ``missing_masks`` that have the most missing values."""
    counts = Counter({label: int(mask.sum()) for label, mask in missing_masks.items()})
    parts = [
        f"{label} has {format_count(count, 'missing value')} (NaN)"
        for label, count in counts.most_common()
        if count
    ]
    suffix = f"; so do {len(parts) - limit} more" if len(parts) > limit else ""
    return "; ".join(parts[:limit]) + suffix


def check_complete(is_missing: BoolArray, label: str, hint: str = "") -> None:
    """Raise InputError if ``is_missing`` has a True, with ``label`` and then ``hint``."""
    if is_missing.any():
        description = describe_missing_values({label: is_missing})
        raise InputError(f"{description}. Impute them, or drop those rows. {hint}".rstrip())
