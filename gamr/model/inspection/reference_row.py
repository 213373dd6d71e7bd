"""The values of the columns that stay fixed while a term is evaluated along its own columns."""

from contextlib import suppress

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.encoding import check_expressions_finite
from gamr.model.fitted import FittedModel
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows, TrainingRows


def repeat_reference_row(model: FittedModel, row_count: int) -> EncodedRows:
    """Return ``row_count`` copies of a row at which every expression of ``model`` is finite."""
    if (values := choose_reference_values(model)) is None:
        return TrainingRows.from_model(model)[np.zeros(row_count, dtype=np.intp)].data
    return _build_rows(model, values, row_count)


@cache_row_summary("reference_values")
def choose_reference_values(model: FittedModel) -> FloatArray | None:
    """Return the mean, minimum or maximum of each column in ``model.ranges``.

    The result is None if none of those is in the domain of all expressions.
    """
    data = model.fetch_training_columns()
    columns = [column for column in model.columns if column in model.ranges]
    means = [np.asarray(data[column.alias]).mean() for column in columns]
    for values in (np.array(means), *np.transpose([model.ranges[column] for column in columns])):
        with suppress(InputError):
            check_expressions_finite(model.formulas, _build_rows(model, values, 1), model.columns)
            return np.asarray(values)
    return None


def _build_rows(model: FittedModel, values: FloatArray, row_count: int) -> EncodedRows:
    data: EncodedRows = {".offset": np.zeros(row_count)} if model.has_offset else {}
    numbers = iter(values)
    for column in model.columns:
        if column in model.ranges:
            shape = (row_count, len(column.members)) if column.members else (row_count,)
            data[column.alias] = np.broadcast_to(next(numbers), shape)
        else:
            data[column.alias] = column.create_factor(np.zeros(row_count, dtype=np.int32))
    return data
