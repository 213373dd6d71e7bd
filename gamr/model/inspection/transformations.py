"""The scale, such as ``log(x)``, on which a term reads a numeric column."""

from dataclasses import dataclass

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.data.columns import Column
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm
from gamr.model.inspection.training import EncodedRows


@dataclass(frozen=True, slots=True, eq=False)
class ColumnTransformation:
    """The expressions of ``column`` in ``term``."""

    model: FittedModel
    term: FittedTerm
    column: Column

    def evaluate_at(self, data: EncodedRows, values: FloatArray | None = None) -> FloatArray:
        """Return one row per expression, at ``data`` with any ``values`` in place of the column's.

        The result has no rows if the term reads the column untransformed.
        """
        alias = self.column.alias
        values = np.asarray(data[alias]) if values is None else values
        expressions = self.model.call_r(
            "evaluate_transformations",
            term_start=self.term.r_start,
            alias=alias,
            data={c.alias: data[c.alias] for c in self.term.columns}
            | {c.alias: np.zeros(values.size) for c in self.term.indicators}
            | {alias: values},
        )
        return np.array(expressions or [], dtype=float).reshape(len(expressions or []), values.size)
