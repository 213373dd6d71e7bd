"""The arguments ``exclude`` and ``unconditional`` of every interval and draw."""

from dataclasses import replace
from typing import Any

import pandas as pd

from gamr.data.columns import Column
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.parts import tabulate_covariance


def create_variant(
    model: FittedModel, exclude: TermSelector = None, unconditional: bool = False
) -> FittedModel:
    """Return ``model`` as intervals and draws must see it; the fit is not repeated.

    The terms in ``exclude`` are zero in the design and absent from `list_fitted_terms`. If
    ``unconditional``, the posterior covariance includes the smoothing parameters' uncertainty.
    """
    labels = model.predictor.resolve_excluded_terms(exclude)[0] if exclude else []
    covariance = None
    if unconditional is not False:
        covariance = tabulate_covariance(model, unconditional).to_numpy()
    elif not labels:
        return model
    handle = model.call_r("create_variant", exclude=labels or None, covariance=covariance)
    return replace(model, r_handle=handle, excluded_labels=tuple(labels))


def add_placeholder_columns(model: FittedModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Add to ``frame`` the columns that only excluded terms read, which mgcv still requires."""
    frame = frame.copy(deep=False)
    for column in model.columns:
        for name in [name for name in column.frame_names if name not in frame]:
            value = column.levels[0] if column.levels else model.ranges[column][0]
            frame[name] = _create_time(value, column) if column.kind == "time" else value
    return frame


def _create_time(days: Any, column: Column) -> Any:
    if column.time_type == "duration":
        return pd.Timedelta(days, unit="D")
    return pd.Timestamp(days, unit="D", tz="UTC" if column.time_type == "aware" else None)
