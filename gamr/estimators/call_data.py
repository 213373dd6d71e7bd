"""The rows that a call in mgcv's style reads from its ``data``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gamr._utils.text import format_count
from gamr.data.columns import to_frame
from gamr.data.dataset import to_series
from gamr.data.matrices import Matrices, resolve_matrices
from gamr.errors import InputError, warn
from gamr.model.formula.response import evaluate_response, evaluate_vector
from gamr.model.formula.syntax import parse_formula
from gamr.model.spec_builder import parse_formulas, select_formula_columns
from gamr.prediction.columns import describe_missing_values
from gamr.prediction.tables import check_row_order, is_frame


@dataclass(frozen=True, slots=True, eq=False)
class CallData:
    """The rows in ``subset``, which may have missing values.

    Attributes
    ----------
    features : DataFrame
        The columns that the right sides read.
    response : DataFrame
        The values of the left sides.
    vectors : dict
        By argument name, the values of those such as ``weights`` that are not None.
    frame : DataFrame
        The columns of ``data``.
    """

    features: pd.DataFrame
    response: pd.DataFrame
    vectors: dict[str, pd.Series]
    frame: pd.DataFrame

    @classmethod
    def from_arguments(
        cls,
        data: Any,
        responses: Sequence[str],
        right_sides: Sequence[str],
        matrices: Matrices,
        vectors: Mapping[str, Any],
    ) -> Self:
        """Evaluate ``responses``, and ``vectors``: by argument name, a text, an array or None."""
        if not is_frame(data):
            raise InputError(
                f"data must be a DataFrame or a dict of arrays, not a {type(data).__name__}."
            )
        vectors = {name: value for name, value in vectors.items() if value is not None}
        trees = parse_formulas(right_sides)
        labels = list(data) if isinstance(data, Mapping | pd.DataFrame) else to_frame(data).columns
        texts = [value for value in vectors.values() if isinstance(value, str)]
        expressions = [*responses, *(text for text in texts if text not in labels)]
        row_names = {*texts, *(n for text in expressions for n in parse_formula(text).list_names())}
        if isinstance(data, Mapping):  # As in R, the other entries may have any shape.
            names = row_names.union(*(tree.list_names() for tree in trees))
            names |= {str(member) for group in dict(matrices or {}).values() for member in group}
            data = {name: data[name] for name in data if name in names} or data
        frame = to_frame(data)
        columns: dict[str, Any] = {str(name): series for name, series in frame.items()} | {
            name: frame[list(members)].to_numpy()
            for name, members in resolve_matrices(row_names, frame, matrices).items()
        }
        check_row_order(data, **vectors)
        values = {
            name: evaluate_vector(value, columns, frame.index, name)
            if isinstance(value, str)
            else to_series(value, len(frame), name).set_axis(frame.index)
            for name, value in vectors.items()
        }
        rows = _select_subset(values.pop("subset")) if "subset" in values else slice(None)
        targets = [s for text in responses for s in evaluate_response(text, columns, frame.index)]
        return cls(
            select_formula_columns(trees, frame, matrices).iloc[rows],
            pd.concat(targets, axis="columns").iloc[rows],
            {name: series.iloc[rows] for name, series in values.items()},
            frame.iloc[rows],
        )

    def warn_of_incomplete_rows(self) -> None:
        """Warn with the number of rows that ``missing="drop"`` omits, and their columns."""
        columns = (*self.features.items(), *self.response.items())
        labeled = {f"Column {name!r}": series for name, series in columns} | self.vectors
        masks = {label: series.isna().to_numpy() for label, series in labeled.items()}
        if count := int(np.any(list(masks.values()), axis=0).sum()):
            warn(
                f"Omitted {count:,} of {format_count(len(self.response), 'row')}, as R's na.omit "
                f"does. {describe_missing_values(masks)}."
            )


def _select_subset(subset: pd.Series) -> Any:
    """Return the mask of ``subset``, in which a missing value is False."""
    if pd.api.types.infer_dtype(subset) != "boolean":
        raise InputError(
            "subset must be True or False for each row: a boolean array or column, or a condition "
            "such as 'age > 18'."
        )
    if not (mask := subset.to_numpy(bool, na_value=False)).any():
        raise InputError("subset is False in every row. Select at least one row.")
    return mask
