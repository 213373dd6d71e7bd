"""The points at which a central difference evaluates a numeric column."""

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, fetch_term_rows
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows
from gamr.model.inspection.transformations import ColumnTransformation

# A step shrinks by at most this factor at a time, because the change over a long step says little
# about a short one. With the count, that resolves a column that spans 20 orders of magnitude.
MAX_STEP_REDUCTION = 100
STEP_REDUCTION_COUNT = 16


def build_stencil(
    values: FloatArray, step: FloatArray, low: float, high: float
) -> list[FloatArray]:
    """Return three points ``step`` apart at each of ``values``, given the training range."""
    # A term such as sqrt(x) can be undefined outside the training range, so near its ends the
    # stencil moves inwards.
    is_inside = (values >= low) & (values <= high)
    centre = np.where(is_inside, values.clip(low + step, high - step), values)
    bounds = np.where(is_inside, low, -np.inf), np.where(is_inside, high, np.inf)
    return [x.clip(*bounds) for x in (centre - step, centre, centre + step)]


@cache_row_summary("expression_spans")
def compute_expression_spans(model: FittedModel, term: FittedTerm) -> dict[str, FloatArray]:
    """Return, by alias, the width of the training range of each expression in ``term``."""
    data = fetch_term_rows(model, term).data
    return {
        c.alias: np.ptp(ColumnTransformation(model, term, c).evaluate_at(data), 1, keepdims=True)
        for c in term.columns
        if c in model.ranges
    }


def choose_steps(
    transformation: ColumnTransformation, data: EncodedRows, step_fraction: float
) -> FloatArray:
    """Return each row's step: about ``step_fraction`` of the range, on every scale of a term."""
    model, column = transformation.model, transformation.column
    (low, high), values = model.ranges[column], np.asarray(data[column.alias])
    step = np.full(len(values), step_fraction * (high - low))
    spans = compute_expression_spans(model, transformation.term).get(column.alias)
    if spans is None or not len(spans):
        return step
    # At a discontinuity no step is short enough, and the stencil must stay above rounding error.
    min_step = np.minimum(step, step_fraction**2 * np.abs(values))
    for _ in range(STEP_REDUCTION_COUNT):
        left, right = build_stencil(values, step, low, high)[::2]
        change = np.abs(
            transformation.evaluate_at(data, right) - transformation.evaluate_at(data, left)
        )
        excess = (change / np.where(spans > 0, spans, np.inf)).max(axis=0) / (2 * step_fraction)
        excess = np.nan_to_num(excess, nan=MAX_STEP_REDUCTION).clip(1, MAX_STEP_REDUCTION)
        if not (is_too_long := (excess > 2) & (step > min_step)).any():
            break
        step = np.where(is_too_long, np.maximum(step / excess, min_step), step)
    return step
