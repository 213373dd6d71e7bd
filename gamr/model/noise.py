"""Adaptation of a family's defaults to the size of the noise in the target."""

import warnings
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from gamr.errors import InputError, RError
from gamr.model.families import create_family
from gamr.model.families.distributional import MIN_RESIDUAL_SD_FOR_DEFAULT_B
from gamr.model.fitted import FittedModel
from gamr.model.spec import FitOptions, ModelSpec
from gamr.model.training_data import TrainingData

# This many rows estimate a standard deviation to about 4%, at a negligible cost.
SCREENING_ROW_COUNT = 300


def adapt_family_to_noise(spec: ModelSpec, data: TrainingData) -> ModelSpec:
    """Return ``spec`` with the family parameters whose defaults suit the target in ``data``."""
    family = spec.family.adapt_to_noise(partial(_estimate_residual_sd, spec, data))
    return spec if family is spec.family else replace(spec, family=family)


def _estimate_residual_sd(spec: ModelSpec, data: TrainingData) -> float:
    """Return the residual standard deviation, from a sample of the rows if it is clearly large."""
    y = data.response["y"]
    if len(y) > 2 * SCREENING_ROW_COUNT:
        sorted_indices = np.linspace(0, len(y) - 1, SCREENING_ROW_COUNT).astype(int)
        rows = np.argsort(y, kind="stable")[sorted_indices]
        sample = replace(
            data,
            columns={column: values[rows] for column, values in data.columns.items()},
            response={name: values[rows] for name, values in data.response.items()},
            row_indices=data.row_indices[rows],
            index=data.index[rows],
        )
        # The factor allows for the overfitting and the sampling error of a fit to few rows.
        if (sd := _fit_residual_sd(spec, sample) or 0) > 2 * MIN_RESIDUAL_SD_FOR_DEFAULT_B:
            return sd
    residual_sd = _fit_residual_sd(spec, data)
    return float(y.std()) if residual_sd is None else residual_sd


def _fit_residual_sd(spec: ModelSpec, data: TrainingData) -> float | None:
    """Return the root mean square residual of the first predictor's least squares fit, if any."""
    y = data.response["y"]
    pilot_spec = ModelSpec(
        create_family("gaussian"), spec.predictors[:1], FitOptions(), spec.knots, spec.objects
    )
    # The fit of spec reports any warning or invalid input.
    try:
        with warnings.catch_warnings(action="ignore"):
            deviance = FittedModel.fit(pilot_spec, data).deviance
    except InputError, RError:
        return None
    # An offset on the scale of another link can make the pilot worse than the mean.
    return min(sqrt(deviance / len(y)), float(y.std()))
