"""The argument ``nei`` of neighborhood cross validation. Its row numbers start at 1, as in R.

``a`` concatenates the rows that each fold omits, and ``d`` the rows that it predicts. ``ma`` and
``md`` have the cumulative length after each fold.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gamr._utils.text import format_list
from gamr._utils.typing import IndexArray
from gamr.errors import InputError

END_KEYS = {"a": "ma", "d": "md"}
SCALAR_KEYS = ("jackknife", "gamma", "sample")


def parse_neighborhoods(name: str, value: Any) -> dict[str, Any]:
    """Validate ``value``, the argument called ``name``, whose indices mgcv's C code trusts."""
    keys = (*END_KEYS, *END_KEYS.values(), *SCALAR_KEYS)
    if not isinstance(value, Mapping) or not value.keys() <= set(keys):
        raise InputError(f"{name} must be a dict with keys among {format_list(keys, len(keys))}.")
    parsed = {key: value[key] for key in SCALAR_KEYS if key in value}
    if not all(isinstance(item, Real) for item in parsed.values()):
        raise InputError(f"{format_list(parsed)} of {name} must be a number or a boolean.")
    for rows_key, ends_key in END_KEYS.items():
        if rows_key not in value and ends_key not in value:
            continue
        rows, ends = (_parse_row_numbers(name, value, key) for key in (rows_key, ends_key))
        if ends[-1] != len(rows) or (np.diff(ends) <= 0).any():
            raise InputError(
                f"{name}[{ends_key!r}] must increase, and end at {len(rows)}, the length of "
                f"{name}[{rows_key!r}]."
            )
        parsed |= {rows_key: rows, ends_key: ends}
    if "d" in parsed and len(parsed["md"]) != len(parsed.get("ma", ())):
        raise InputError(f"{name}['ma'] and {name}['md'] must each have one value for each fold.")
    return parsed


def reindex_neighborhoods(nei: Mapping[str, Any], row_indices: IndexArray) -> dict[str, Any]:
    """Renumber ``nei`` for a fit to the rows at ``row_indices`` of the caller's data.

    Rows that are not fitted are removed, and then so is each fold that omits or predicts no row.
    """
    if "a" not in nei:
        return dict(nei)
    row_count = max(row_indices.max() + 1, nei["a"].max())
    if "d" not in nei:  # mgcv's default, which must be resolved before any row is removed.
        numbers = np.arange(1, row_count + 1)
        has_fold_per_row = len(nei["ma"]) == row_count
        rows, ends = (numbers, numbers) if has_fold_per_row else (nei["a"], nei["ma"])
        nei = {**nei, "d": rows, "md": ends}
    new_numbers = np.zeros(max(row_count, nei["d"].max()), dtype=np.int32)
    new_numbers[row_indices] = np.arange(1, len(row_indices) + 1)
    folds = {
        key: [fold[fold > 0] for fold in np.split(new_numbers[nei[key] - 1], nei[ends_key][:-1])]
        for key, ends_key in END_KEYS.items()
    }
    kept_folds = [pair for pair in zip(*folds.values(), strict=True) if all(map(len, pair))]
    if not kept_folds:
        raise InputError("nei has no fold among the fitted rows. Its row numbers start at 1.")
    reindexed = dict(nei)
    for (key, ends_key), rows in zip(END_KEYS.items(), zip(*kept_folds, strict=True), strict=True):
        reindexed[key] = np.concatenate(rows)
        reindexed[ends_key] = np.cumsum(list(map(len, rows)), dtype=np.int32)
    return reindexed


def check_neighborhood_rows(nei: Any, row_count: int) -> None:
    """Raise InputError if ``nei`` has a row number above ``row_count``."""
    parsed = parse_neighborhoods("nei", nei)
    for key in END_KEYS.keys() & parsed.keys():
        if (largest := parsed[key].max()) > row_count:
            raise InputError(f"nei[{key!r}] has row {largest}, but the data has {row_count} rows.")


def _parse_row_numbers(name: str, nei: Mapping[str, Any], key: str) -> IndexArray:
    numbers = np.atleast_1d(nei.get(key, ()))
    is_vector = numbers.ndim == 1 and numbers.size and numbers.dtype.kind in "iuf"
    if not (is_vector and (numbers % 1 == 0).all() and (numbers >= 1).all()):
        raise InputError(
            f"{name}[{key!r}] must be a vector of integers that start at 1, as in R. Add 1 to "
            "zero-based row indices."
        )
    return np.asarray(numbers, dtype=np.intp)
