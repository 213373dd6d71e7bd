"""Rejection of columns whose extreme values make a spline basis numerically unusable."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gamr._r import call
from gamr._utils.text import format_count, format_list
from gamr.data.columns import Column, EncodedValues
from gamr.data.resolution import find_far_values
from gamr.errors import InputError


def check_far_values(
    formulas: Sequence[str], columns: Mapping[Column, EncodedValues], index: pd.Index
) -> None:
    """Raise InputError if a spline in ``formulas`` reads one of ``columns`` that has far values.

    mgcv fits such a column without a warning, as a straight line or as noise. ``index`` has the
    label of each row.
    """
    data = {column.alias: values for column, values in columns.items()}
    for column, values in columns.items():
        if not isinstance(values, np.ndarray):
            continue
        if not (is_far := find_far_values(values.ravel()).reshape(values.shape)).any():
            continue
        # A transformation such as a logarithm can bring the far values into range.
        arguments = call(
            "evaluate_spline_arguments", formulas=formulas, data=data, column=column.alias
        )
        if not any(find_far_values(argument).any() for argument in arguments or ()):
            continue
        details, far_rows = "", index[is_far.reshape(len(index), -1).any(axis=1)]
        if column.kind == "number":
            others = values[~is_far]
            details = (
                f": {format_list(np.unique(values[is_far]), 3)}, while the rest are between "
                f"{others.min():.10g} and {others.max():.10g}"
            )
        raise InputError(
            f"Column {column.name!r} has values too far from the rest to fit a smooth, in "
            f"{format_count(len(far_rows), 'row')} (index {format_list(far_rows, 5)})"
            f"{details}. If they are codes, declare them in special_values. Otherwise correct or "
            "drop those rows, or transform the column, as with a logarithm."
        )
