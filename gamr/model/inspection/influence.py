"""Fitted values, residuals and influence measures of the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.posterior import derive_r_seed
from gamr.model.inspection.training import tabulate_rows


def tabulate_fitted_values(model: FittedModel, classes: pd.Index | None) -> pd.DataFrame:
    """Tabulate the target, its mean and the linear predictor; a row for each of any ``classes``."""
    fit = model.call_r("get_training_fit")
    if model.family.is_survival:
        events = {"observed": fit["y"], "fitted": fit["expected_events"], "link": fit["link"][:, 0]}
        return pd.DataFrame(events, model.index)
    observed, link = fit["y"][:, None], fit["link"]
    fitted = model.call_r("apply_inverse_link", eta=link, index=fit["index"])
    if model.family.target_names:
        observed = observed.reshape(link.shape, order="F")
    elif classes is not None:
        observed = observed == np.arange(len(classes)) + model.family.first_class_code
        link = model.family.expand_link_to_classes(link)
    columns = {"observed": observed.astype(float), "fitted": fitted, "link": link}
    return tabulate_rows(columns, model.index, classes)


def compute_residuals(model: FittedModel, residual_type: str) -> pd.Series:
    """Return mgcv's residuals of ``residual_type``."""
    if residual_type == "standardized" and model.spec.options.rho is not None:
        residuals = model.call_r("compute_independent_residuals")
        return pd.Series(residuals, model.index, name="residual")
    if residual_type not in model.family.residual_types:
        raise InputError(
            f"Family {model.family.name!r} has no residuals of type {residual_type!r}. "
            f"Choose from {format_list(model.family.residual_types)}."
        )
    residuals = model.call_r("compute_residuals", type=residual_type)
    if names := model.family.target_names:
        table = pd.DataFrame(residuals.reshape(len(names), -1).T, model.index, list(names))
        return table.rename_axis(columns="target").stack().rename("residual")
    return pd.Series(residuals, model.index, name="residual")


def compute_weighted_working_residuals(model: FittedModel) -> FloatArray:
    """Return what ``plot.gam`` adds to a term's effect to get its partial residuals."""
    _check_single_predictor(model, "partial residuals")
    weights = model.call_r("get_training_fit")["working_weights"]
    return np.asarray(model.call_r("compute_fisher_residuals") * np.sqrt(weights))


def tabulate_residual_quantiles(model: FittedModel, random_state: Any) -> pd.DataFrame:
    """Tabulate the sorted deviance residuals, with their simulated mean and 95% band."""
    quantiles = model.call_r("compute_residual_quantiles", seed=derive_r_seed(random_state))
    return pd.DataFrame(quantiles).reindex(columns=["residual", "expected", "lower", "upper"])


def compute_leverage(model: FittedModel) -> pd.Series:
    """Return the diagonal of the influence matrix."""
    _check_single_predictor(model, "leverage")
    return pd.Series(model.call_r("compute_leverage"), model.index, name="leverage")


def compute_cooks_distance(model: FittedModel) -> pd.Series:
    """Return Cook's distance of each training row."""
    _check_single_predictor(model, "Cook's distance")
    if "pearson" not in model.family.residual_types:
        raise InputError(
            f"Family {model.family.name!r} has no Pearson residuals, so Cook's distance does not "
            "apply. Use residuals() and leverage() to find outliers instead."
        )
    return pd.Series(model.call_r("compute_cooks_distance"), model.index, name="cooks_distance")


def _check_single_predictor(model: FittedModel, statistic: str) -> None:
    if model.family.is_survival:
        raise InputError(
            f"mgcv defines no {statistic} for a Cox model. Use residuals() to find outliers."
        )
    if model.family.predictor_count > 1:
        raise InputError(
            f"Family {model.family.name!r} has several linear predictors, for which mgcv defines "
            f"no {statistic}. Use residuals() to find outliers instead."
        )
