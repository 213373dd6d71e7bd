"""Scores of predictions for a target whose second column is not a value to predict."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from gamr.data.dataset import Dataset, validate_dataset
from gamr.model.fitted import FittedModel
from gamr.prediction.columns import encode_family_index
from gamr.prediction.vectors import Vector


def score_censored_target(
    model: FittedModel, frame: pd.DataFrame, y: Any, sample_weight: Any, offset: Any
) -> float:
    """Return the fraction of the deviance of the censored ``y`` that the model explains."""
    dataset = _validate_target(frame, y, sample_weight, offset)
    rows = frame.iloc[dataset.original_row_indices]
    response, row_count = model.family.encode_response(dataset), len(rows)
    data = model.encode_rows(rows, dataset.offset)
    score = model.call_r(
        "compute_censored_score",
        y=response,
        eta=model.call_r("predict_links", data=data, n_rows=row_count)[:, 0],
        weights=np.ones(row_count) if dataset.weights is None else dataset.weights,
    )
    return float(score.item())


def score_grouped_target(
    model: FittedModel, frame: pd.DataFrame, y: Any, sample_weight: Any, offset: Any
) -> float:
    """Return the mean R² of the families that the index column of ``frame`` selects."""
    dataset = _validate_target(frame, y, sample_weight, offset)
    rows, observed = frame.iloc[dataset.original_row_indices], dataset.encode_numeric_target()
    name = str(model.family.index_column)
    index = encode_family_index(Vector(name, rows[name]), name, model.family.member_count)
    predicted = model.predict(rows, dataset.offset)
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights
    scores = [
        r2_score(observed[mask], predicted[mask], sample_weight=weights[mask])
        for mask in (index == number for number in np.unique(index))
    ]
    return float(np.mean(scores))


def _validate_target(frame: pd.DataFrame, y: Any, sample_weight: Any, offset: Any) -> Dataset:
    # A placeholder column, because ``frame`` may have missing values in columns without a term.
    placeholder = np.zeros((len(frame), 1))
    return validate_dataset(placeholder, y, sample_weight, offset, None, allow_matrix_target=True)
