"""The survival curves of a Cox model, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamr._utils.typing import FloatArray, IndexArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import compute_design_rows
from gamr.model.inspection.posterior import compute_normal_multiplier
from gamr.prediction.survival import BaselineHazard, parse_times


def tabulate_survival(
    model: FittedModel,
    rows: pd.DataFrame,
    offset: Any,
    strata: IndexArray,
    times: ArrayLike | None,
    level: float,
) -> pd.DataFrame:
    """Tabulate the survival of ``rows`` at ``times``, with mgcv's standard error.

    The interval of probability ``level`` is normal in the log of the cumulative hazard.
    """
    multiplier = compute_normal_multiplier(level)
    model.require_training_data()
    covariance, reply = (
        model.call_r("get_posterior_covariance"),
        model.call_r("get_baseline_hazard"),
    )
    baseline = BaselineHazard(**reply | {"centre": reply["centre"].item()})
    assert baseline.variance is not None
    assert baseline.gradient is not None
    grid = np.unique(baseline.time) if times is None else parse_times(times)
    indices, data = baseline.find_indices(strata, grid), model.encode_rows(rows, offset)
    hazard: FloatArray = np.zeros(indices.shape)
    log_se: FloatArray = np.zeros(indices.shape)
    if len(rows):
        design, (offsets,) = compute_design_rows(model, data, slice(0, len(rows)))
        hazard = baseline.compute_hazards(design @ model.coefficients.to_numpy() + offsets, indices)
        for row, is_positive in enumerate(hazard > 0):
            elements = indices[row, is_positive]
            gradient = design[row] - baseline.gradient[elements] / baseline.hazard[elements, None]
            variance = baseline.variance[elements] / baseline.hazard[elements] ** 2
            log_se[row, is_positive] = np.sqrt(variance + (gradient @ covariance * gradient).sum(1))
    hazard, log_se = hazard.ravel(), log_se.ravel()
    columns = {
        "time": np.tile(grid, len(rows)),
        "survival": np.exp(-hazard),
        "se": np.exp(-hazard) * hazard * log_se,
        "lower": np.exp(-hazard * np.exp(multiplier * log_se)),
        "upper": np.exp(-hazard * np.exp(-multiplier * log_se)),
        "cumulative_hazard": hazard,
    }
    return pd.DataFrame(columns, rows.index.repeat(len(grid)))
