"""``unseen="average"`` for a selection method's own predictor, which need not be additive."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, EncodedValues, to_floats
from gamr.model.encoding import encode_rows
from gamr.prediction.encoding import RowEncoder
from gamr.selection.result import Predictor

# The rows per predictor call. At 8 MB per 10 columns, this bounds memory and amortizes a call to R.
MAX_BATCH_ROWS = 100_000


def predict_with_averages(
    predictor: Predictor,
    training_values: Mapping[Column, EncodedValues],
    frame: pd.DataFrame,
    offset: Any,
    has_offset: bool,
) -> FloatArray:
    """Return the predictions for ``frame``, marginalized over each row's unseen values.

    A row with new levels or missing values gets the mean of its predictions with those columns
    set to each training row's values. ``training_values`` has the columns that ``predictor`` reads.
    """
    columns = tuple(training_values)
    encoder = RowEncoder(columns, has_offset=has_offset)
    values, placeholders = encode_rows(encoder, frame, offset, "average")
    if not len(frame):
        return np.empty(0)
    floats = {column: to_floats(training_values[column]) for column in columns}
    is_unseen = np.zeros((len(frame), len(columns)), dtype=bool)
    for index, column in enumerate(columns):
        is_unseen[:, index] = placeholders.get(column.alias, False)
        if column.kind != "category":
            values[column.alias] = np.where(
                is_unseen[:, index], floats[column].min(), to_floats(values[column.alias])
            )

    response = np.array(predictor(values, len(frame)), dtype=np.float64)
    for pattern in np.unique(is_unseen[is_unseen.any(axis=1)], axis=0):
        unseen_columns = [columns[index] for index in np.flatnonzero(pattern)]
        _, training_rows, counts = np.unique(
            np.column_stack([floats[column] for column in unseen_columns]),
            axis=0,
            return_index=True,
            return_counts=True,
        )
        rows = np.flatnonzero((is_unseen == pattern).all(axis=1))
        batch_size = max(MAX_BATCH_ROWS // len(counts), 1)
        for batch in np.split(rows, range(batch_size, len(rows), batch_size)):
            row_indices = batch.repeat(len(counts))
            training_indices = np.tile(training_rows, len(batch))
            grid = {alias: array[row_indices] for alias, array in values.items()}
            for column in unseen_columns:
                grid[column.alias] = training_values[column][training_indices]
            predictions = predictor(grid, len(row_indices)).reshape(len(batch), -1)
            response[batch] = np.average(predictions, axis=1, weights=counts)
    return response
