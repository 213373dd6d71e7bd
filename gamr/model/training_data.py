"""The encoded rows to which a model is fitted."""

from dataclasses import dataclass, field

import pandas as pd

from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import Column, EncodedValues
from gamr.data.missing import MissingValueEncoder


@dataclass(frozen=True, slots=True, eq=False)
class TrainingData:
    """The data argument of `FittedModel.fit`.

    Attributes
    ----------
    columns : dict
        Each column that the formulas read, with its encoded values.
    response : dict
        The target, weights and offset, from ``build_response_columns``.
    row_indices, index : ndarray, Index
        The position and the label of each row in the caller's data.
    missing_encoder : MissingValueEncoder
        The encoder that imputed ``columns`` and added their indicators.
    """

    columns: dict[Column, EncodedValues]
    response: dict[str, FloatArray]
    row_indices: IndexArray
    index: pd.Index
    missing_encoder: MissingValueEncoder = field(default_factory=MissingValueEncoder)

    def to_r(self) -> dict[str, EncodedValues]:
        """Return the columns by alias, followed by the response."""
        return {column.alias: values for column, values in self.columns.items()} | self.response
