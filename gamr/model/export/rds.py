"""Export of a fitted model as an RDS file that plain R uses without gamr."""

import gzip
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.files import open_atomic
from gamr._utils.typing import PathLike
from gamr.model.fitted import FittedModel
from gamr.prediction.tables import format_member_name

# mgcv reads by = "NA" as no variable, R has no empty symbol, and the others are gamr's columns.
RESERVED_NAMES = ("", "NA", "...", ".weights", ".offset")
# Has the form of a column's alias, with an index that no column has.
RESPONSE_ALIAS = "gamr00_"


def export_rds(
    model: FittedModel,
    path: PathLike,
    target_name: str,
    strata_column: str | None = None,
    strata: Sequence[Any] = (),
) -> None:
    """Write mgcv's object of ``model`` to ``path``, under the user's names instead of aliases.

    ``strata`` has the labels of a survival model's ``strata_column``, in the order of their codes.
    """
    r_names = {column.name: column.name for column in model.columns}
    for name in r_names.keys() & RESERVED_NAMES:
        r_names[name] = _make_unique_name(name, list(r_names.values()))
    names = {column.alias: r_names[column.name] for column in model.columns}
    # A matrix target has the name of its first column.
    target_name = target_name.removesuffix(format_member_name("", 0))
    names[RESPONSE_ALIAS] = _make_unique_name(target_name, list(r_names.values()))
    conversions = {
        column.alias: column.label.partition("(")[0]
        for column in model.columns
        if column.label not in (None, column.name)
    }
    is_stratified = len(strata) > 1
    index_column = strata_column if is_stratified else model.family.index_column
    exported = model.call_r(
        "export_model",
        names=names,
        conversions=conversions,
        response_alias=RESPONSE_ALIAS,
        index_name=index_column and r_names.get(index_column, index_column),
        index_labels=_encode_labels(strata) if is_stratified else None,
    )
    with open_atomic(path) as file:
        file.write(gzip.compress(exported.to_bytes(), mtime=0))


def _encode_labels(labels: Sequence[Any]) -> Any:
    """Return numeric ``labels`` as numbers, since Python and R format them differently."""
    if pd.api.types.infer_dtype(labels) in ("integer", "floating"):
        return np.asarray(labels, float)
    return [str(label) for label in labels]


def _make_unique_name(name: str, used_names: list[str]) -> str:
    while name in used_names or name in RESERVED_NAMES:
        name += "_"
    return name
