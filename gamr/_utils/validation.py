"""Checks of single arguments. Each raises InputError with the name and the value."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

lazy import numpy as np

from gamr._utils.parameters import BOOLEAN, Choice, Integer, Interval
from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray, Seed
from gamr.errors import InputError


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Check that ``value`` of the parameter ``name`` is one of ``choices``."""
    Choice(tuple(choices)).check_value(name, value)


def check_boolean(name: str, value: object) -> bool:
    """Return ``value`` of the parameter ``name`` as a bool."""
    if not BOOLEAN.is_satisfied_by(value):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_integer(name: str, value: Any, minimum: int) -> int:
    """Return ``value`` of the parameter ``name`` as an int of at least ``minimum``."""
    Integer(minimum).check_value(name, value)
    return int(value)


def check_fraction(name: str, value: Any) -> float:
    """Return ``value`` of the parameter ``name`` as a float strictly between 0 and 1."""
    Interval(0, 1).check_value(name, value)
    return float(value)


def check_n_jobs(n_jobs: int | None) -> int | None:
    """Return ``n_jobs`` if it is a valid worker count for joblib."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a nonzero integer, not {n_jobs!r}.")
    return n_jobs


def check_column_names(names: Iterable[str], column_names: Sequence[str], parameter: str) -> None:
    """Check that the ``names`` given in ``parameter`` are all in ``column_names``."""
    for name in names:
        if name not in column_names:
            by_folded_name = {column.casefold(): column for column in column_names}
            if matches := get_close_matches(name.casefold(), by_folded_name, 1):
                hint = f"Did you mean {by_folded_name[matches[0]]!r}?"
            else:
                hint = f"Choose from {format_list(column_names)}."
            raise InputError(f"{parameter} names {name!r}, which is not a column. {hint}")


def check_finite(values: FloatArray, label: str) -> None:
    """Check that ``values`` has no infinity. ``label`` names them in the error message."""
    if (indices := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{label} has {format_count(indices.size, 'infinite value')} ({values[indices[0]]}). "
            "Replace such values with finite ones, or drop those rows."
        )


def create_generator(random_state: Seed) -> np.random.Generator:
    """Return a Generator for ``random_state``.

    A RandomState is advanced by this call. A Generator is returned as it is.
    """
    if isinstance(random_state, np.random.RandomState):
        # The bit generator of a RandomState has no seed sequence, which spawn() requires.
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    is_seed = isinstance(random_state, Integral) and int(random_state) >= 0
    if not (is_seed or random_state is None or isinstance(random_state, np.random.Generator)):
        raise InputError(
            "random_state must be None, a non-negative integer, a RandomState or a Generator, "
            f"not {random_state!r}."
        )
    return np.random.default_rng(random_state)
