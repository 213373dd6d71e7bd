"""Comparisons of the predictions for two sets of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_boolean, check_choice
from gamr.data.columns import to_floats
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.delta_method import DeltaMethod, PartialDesign, Prediction, list_outputs
from gamr.model.inspection.posterior import check_level, compute_intervals, propagate_covariance
from gamr.model.inspection.training import EncodedRows, tabulate_rows, take_rows

SCALES = ("link", "difference", "ratio")

type EvaluatedRows = tuple[Prediction, PartialDesign]


def compute_contrasts(
    model: FittedModel,
    frame: pd.DataFrame,
    reference: pd.DataFrame,
    offset: Any,
    *,
    scale: str,
    average: bool,
    level: float,
    classes: pd.Index | None,
) -> pd.DataFrame:
    """Compare each row of ``frame`` with that of ``reference``, which may have one row for all.

    ``classes`` is as for `list_outputs`.
    """
    _check_arguments(model, len(frame), len(reference), scale, average)
    check_level(level)
    method, row_count = DeltaMethod.from_model(model), len(frame)
    # The prediction of a Cox model is the log of the hazard ratio, so the ratio is its exponential.
    is_link = scale == "link" or model.family.is_survival
    is_log_ratio = scale == "ratio" and not is_link
    if (
        offset is None
        and model.has_offset
        and (is_link or _is_offset_cancelled(model, scale, average))
    ):
        offset = np.zeros(row_count)
    data = model.encode_rows(frame, offset)
    reference_data = model.encode_rows_at_zero_offset(reference)
    model.check_inside_boundary(data, row_count, model.excluded_labels)
    model.check_inside_boundary(reference_data, len(reference), model.excluded_labels)
    if len(reference) != row_count:
        reference_data = take_rows(reference_data, np.zeros(row_count, dtype=np.intp))
    if model.has_offset:
        reference_data[".offset"] = data[".offset"]

    outputs = list_outputs(model, is_link, classes)
    shape = row_count, 1 if outputs is None else len(outputs)
    chunks = _iter_evaluated_pairs(method, data, reference_data, shape, is_link)
    if average:
        estimate, se = _compare_averages(method, chunks, row_count, is_log_ratio)
    else:
        parts = [_compare_rows(method, pair, is_log_ratio) for pair in chunks]
        estimate, se = np.concatenate([np.empty((2, 0, shape[1])), *parts], axis=1)
    columns = compute_intervals(estimate, se, level)
    if scale == "ratio":
        columns = {name: np.exp(values) for name, values in columns.items()}
        columns["se"] = columns["estimate"] * se
    table = tabulate_rows(columns, pd.RangeIndex(1) if average else frame.index, outputs)
    return table.reset_index(drop=True) if average else table


def _check_arguments(
    model: FittedModel, row_count: int, reference_count: int, scale: str, average: bool
) -> None:
    check_choice("scale", scale, SCALES)
    check_boolean("average", average)
    if average and not row_count:
        raise InputError("X has no rows to average over. Pass some, or average=False.")
    if reference_count not in (1, row_count):
        raise InputError(
            f"reference has {format_count(reference_count, 'row')}, but X has {row_count:,}. Pass "
            "one reference row for each row of X, or one for all."
        )
    if model.family.is_survival and scale == "difference":
        raise InputError(
            "scale='difference' does not apply to a Cox model, which estimates only ratios of "
            "hazards. Use scale='ratio', or predict_survival_interval for probabilities."
        )


def _is_offset_cancelled(model: FittedModel, scale: str, average: bool) -> bool:
    """Return whether each row's offset multiplies both means of a ratio by the same factor."""
    family = model.family
    return scale == "ratio" and not average and family.link == "log" and not family.is_censored


def _iter_evaluated_pairs(
    method: DeltaMethod,
    data: EncodedRows,
    reference: EncodedRows,
    shape: tuple[int, int],
    is_link: bool,
) -> Iterator[tuple[EvaluatedRows, EvaluatedRows]]:
    """Yield ``data`` and ``reference`` in chunks. ``shape`` is that of their predictions."""
    changed = {
        alias
        for alias, values in data.items()
        if not np.array_equal(to_floats(values), to_floats(reference[alias]))
    }
    # Every other term is the same in both, and cancels on the link scale. A soap film has an offset
    # of its own, which each design must include.
    terms = [t for t in method.terms if t.is_soap_film or changed & {c.alias for c in t.columns}]

    def predict_rows(values: EncodedRows, design: PartialDesign) -> EvaluatedRows:
        prediction = method.transform_links(method.compute_links(design), values, is_link)
        if not np.isfinite(prediction.values).all():
            raise InputError(
                "The model has no finite mean for some rows of X or reference, under link "
                f"{method.model.family.link!r}. Drop those rows, or use scale='link'."
            )
        return prediction, design

    for rows in iter_row_chunks(shape[0], len(method.posterior.mean) * shape[1]):
        high, low = take_rows(data, rows), take_rows(reference, rows)
        high_design = method.compute_design(
            high, rows.stop - rows.start, terms if is_link else None
        )
        partial = method.compute_design(low, rows.stop - rows.start, terms)
        matrix = high_design.matrix.copy()
        matrix[:, np.searchsorted(high_design.indices, partial.indices)] = partial.matrix
        low_design = PartialDesign(high_design.indices, matrix, partial.offsets)
        yield predict_rows(high, high_design), predict_rows(low, low_design)


def _compare_rows(
    method: DeltaMethod, pair: tuple[EvaluatedRows, EvaluatedRows], is_log_ratio: bool
) -> FloatArray:
    """Return the estimates and the standard errors of ``pair``, each as row × output."""
    (high, high_design), (low, low_design) = pair
    if is_log_ratio:
        high, low = _apply_logarithm(high), _apply_logarithm(low)
    gradients = method.compute_row_gradients(high.jacobian, high_design)
    gradients -= method.compute_row_gradients(low.jacobian, low_design)
    se = propagate_covariance(gradients, method.posterior[high_design.indices].covariance)
    return np.stack([high.values - low.values, se])


def _compare_averages(
    method: DeltaMethod,
    chunks: Iterator[tuple[EvaluatedRows, EvaluatedRows]],
    row_count: int,
    is_log_ratio: bool,
) -> FloatArray:
    """Return `_compare_rows` for one row: the means of the predictions in ``chunks``."""
    values, gradients = np.zeros((2, 1)), np.zeros((2, 1, 1))
    for pair in chunks:
        values = values + [prediction.values.sum(axis=0) for prediction, _ in pair]
        gradients = gradients + [method.sum_gradients(p.jacobian, design) for p, design in pair]
    means = Prediction(values / row_count, gradients / row_count)
    values, gradients = _apply_logarithm(means) if is_log_ratio else means
    se = propagate_covariance(gradients[0] - gradients[1], method.posterior.covariance)
    return np.stack([values[0] - values[1], se])[:, None]


def _apply_logarithm(prediction: Prediction) -> Prediction:
    values, jacobian = prediction
    if not (values > 0).all():
        raise InputError(
            f"scale='ratio' needs positive means, but the model predicts {values.min():.3g} for X "
            "or reference. Use scale='difference'."
        )
    return Prediction(np.log(values), jacobian / values[..., None])
