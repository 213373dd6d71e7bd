"""Matrix arguments. A frame stores each matrix as a group of ordinary columns."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from gamr._utils.text import format_list
from gamr._utils.validation import check_column_names
from gamr.errors import InputError
from gamr.prediction.tables import format_member_name, split_array_dict

type Matrices = Mapping[str, Sequence[str]] | None
type MatrixMembers = dict[str, tuple[str, ...]]


def convert_dict_to_frame(arrays: Mapping[Any, Any]) -> pd.DataFrame:
    """Return ``arrays`` as a frame, matched by position. A 2-D array gives several columns."""
    columns = [pd.Series(values, name=name) for name, values in split_array_dict(arrays)]
    return pd.concat([series.reset_index(drop=True) for series in columns], axis="columns")


def resolve_matrices(
    names: Iterable[str], frame: pd.DataFrame, matrices: Matrices
) -> MatrixMembers:
    """Return the columns in ``frame`` of each of ``names`` that is a matrix.

    That is a key of ``matrices``, or an array that `convert_dict_to_frame` has expanded.
    """
    if not isinstance(matrices, Mapping | None):
        raise InputError(f"matrices must be a dict from names to lists of columns: {matrices!r}.")
    resolved = {}
    for name in names:
        if name in (matrices or {}):
            resolved[name] = _parse_members(name, (matrices or {})[name], frame)
        elif name not in frame and format_member_name(name, 0) in frame:
            candidates = (format_member_name(name, index) for index in count())
            resolved[name] = tuple(takewhile(frame.columns.__contains__, candidates))
    return resolved


def stack_members(frame: pd.DataFrame, name: str, members: Sequence[str]) -> pd.Series:
    """Return the columns ``members`` of ``frame`` end to end, as the series ``name``."""
    return pd.concat([frame[member] for member in members], ignore_index=True).rename(name)


def _parse_members(name: str, members: Any, frame: pd.DataFrame) -> tuple[str, ...]:
    if not is_list_like(members, allow_sets=False) or not len(members):
        raise InputError(f"matrices[{name!r}] must be a list of column names, not {members!r}.")
    names = tuple(map(str, members))
    check_column_names(names, list(frame.columns), f"matrices[{name!r}]")
    if name in frame and name not in names:
        raise InputError(
            f"{name!r} names both a column of X and the matrix of {format_list(names)}. Give the "
            "matrix another name."
        )
    return names
