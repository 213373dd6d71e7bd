"""Evaluation of terms and means by mgcv: a predictor's reference, and its fallback."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gamr._utils.text import format_count
from gamr._utils.typing import BoolArray, FloatArray
from gamr.data.columns import Column, EncodedValues
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.prediction.expressions import Columns
from gamr.prediction.terms import find_nonfinite_rows


@dataclass(frozen=True, eq=False)
class REvaluator:
    """The `gamr.prediction.predictor.Fallback` of a model that R holds.

    Attributes
    ----------
    call_r, family, columns, ranges
        Those of the `FittedModel`.
    """

    call_r: Callable[..., Any]
    family: Family
    columns: tuple[Column, ...]
    ranges: Mapping[Column, tuple[float, float]]

    def convert_columns(self, data: Columns, row_count: int) -> dict[str, EncodedValues]:
        """Return the ``row_count`` rows of ``data`` for R, which needs every column."""
        converted: dict[str, EncodedValues] = {".offset": data.get(".offset", np.zeros(row_count))}
        for column in self.columns:
            if (values := data.get(column.alias)) is None:
                shape = (row_count, len(column.members)) if column.members else (row_count,)
                values = np.full(shape, 0 if column.levels else self.ranges[column][1])
            converted[column.alias] = column.create_factor(values) if column.levels else values
        return converted

    def compute_terms(
        self, labels: Sequence[str], data: Columns, row_count: int
    ) -> dict[str, FloatArray]:
        """Return the terms ``labels`` at ``data``, with NaN outside a soap film's boundary."""
        reply = self.call_r(
            "evaluate_terms",
            data=self.convert_columns(data, row_count),
            n_rows=row_count,
            labels=list(labels),
        )
        return dict(zip(labels, reply.T, strict=True))

    def evaluate_terms(
        self, labels: Sequence[str], data: Columns, row_count: int
    ) -> dict[str, FloatArray]:
        """Return `compute_terms` of ``labels``, ``data`` and ``row_count``, which has no NaN."""
        terms = self.compute_terms(labels, data, row_count)
        check_no_row_outside(find_nonfinite_rows(np.column_stack(list(terms.values()))))
        return terms

    def compute_mean(self, eta: FloatArray, family_index: FloatArray | None) -> FloatArray:
        """Return R's result of `Mean.evaluate` for ``eta`` and ``family_index``."""
        if not eta.size:
            return self.family.create_empty_prediction()
        response = self.call_r("apply_inverse_link", eta=eta.T, index=family_index)
        return self.family.extract_prediction(response)


def check_no_row_outside(is_outside: BoolArray) -> None:
    """Raise InputError if ``is_outside`` marks a row as outside the boundary of a soap film."""
    if (rows := np.flatnonzero(is_outside)).size:
        raise InputError(
            f"The soap film is undefined outside its boundary, in "
            f"{format_count(rows.size, 'row')}, the first at position {rows[0]}. Correct or "
            "drop those rows."
        )
