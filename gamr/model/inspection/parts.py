"""The covariance, model matrix, smoothing parameters and variance components of a fit."""

import numpy as np
import pandas as pd

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.validation import check_boolean
from gamr.data.columns import replace_aliases
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import compute_design_rows
from gamr.model.inspection.posterior import check_level


def tabulate_covariance(model: FittedModel, unconditional: bool) -> pd.DataFrame:
    """Return the posterior covariance, corrected for smoothing uncertainty if ``unconditional``."""
    check_boolean("unconditional", unconditional)
    function = "get_unconditional_covariance" if unconditional else "get_posterior_covariance"
    if (covariance := model.call_r(function)) is None:
        raise InputError(
            "mgcv computed no correction for the smoothing parameters of this fit. Refit with "
            "method='REML' or 'ML', the default optimizer and no shape constraint, or pass "
            "unconditional=False."
        )
    return pd.DataFrame(covariance, model.coefficients.index, model.coefficients.index)


def build_model_matrix(model: FittedModel, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the matrix that maps the coefficients to the linear predictor at ``frame``."""
    data = model.encode_rows_at_zero_offset(frame)
    names = model.coefficients.index
    chunks = [
        compute_design_rows(model, data, rows)[0]
        for rows in iter_row_chunks(len(frame), len(names))
    ]
    return pd.DataFrame(np.vstack([np.empty((0, len(names))), *chunks]), frame.index, names)


def tabulate_smoothing_parameters(model: FittedModel) -> pd.Series:
    """Return the smoothing parameter of each penalty."""
    reply = model.call_r("get_smoothing_parameters")
    return pd.Series(reply["values"], _translate_labels(model, reply["labels"]))


def tabulate_variance_components(model: FittedModel, level: float) -> pd.DataFrame:
    """Return the result of mgcv's ``gam.vcomp``, with intervals at ``level``."""
    reply = model.call_r("compute_variance_components", level=check_level(level))
    table = pd.DataFrame(reply["values"], columns=["sd", "lower", "upper"])
    table.insert(0, "term", _translate_labels(model, reply["labels"]))
    return table


def _translate_labels(model: FittedModel, labels: list[str]) -> list[str]:
    return [replace_aliases(label, model.columns) for label in labels]
