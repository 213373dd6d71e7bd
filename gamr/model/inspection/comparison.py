"""Comparison of models that were fitted to the same rows."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gamr._r import call
from gamr.errors import InputError, warn
from gamr.model.fitted import FittedModel
from gamr.model.inspection.summary import compute_aic


def compare_models(models: Sequence[FittedModel]) -> pd.DataFrame:
    """Test each of ``models`` against the one before it, and rank all by AIC."""
    if len(models) < 2:
        raise InputError("anova compares two models or more. For one, see summary().terms.")
    for model in models:
        model.require_training_data()
    for index, model in enumerate(models[1:], 1):
        if (difference := _find_data_difference(models[0], model)) is not None:
            raise InputError(
                f"Models 0 and {index} were fitted on different {difference}, so their "
                "likelihoods cannot be compared. Fit both on the same rows, in the same order."
            )
    if len({_describe_objective(model) for model in models}) > 1:
        raise InputError(
            "The models cannot be compared, because a Cox model's partial likelihood and a "
            "quantile's loss are on scales of their own. Compare a Cox model only with Cox "
            "models, and a quantile model only with models of the same quantile."
        )
    residual_df = pd.Series([model.call_r("compute_test_residual_df").item() for model in models])
    table = pd.DataFrame(
        {
            "terms": [" + ".join(model.edf.index) for model in models],
            "family": [model.family.name for model in models],
            "edf": [model.edf.sum() for model in models],
            "deviance": [model.deviance for model in models],
            "residual_df": residual_df,
            "df": -residual_df.diff(),
            **_compute_tests(models),
            "aic": [compute_aic(model) for model in models],
        }
    ).rename_axis("model")
    finite_aic = table["aic"].where(np.isfinite(table["aic"]))
    if not _have_comparable_likelihoods(list(compress(models, finite_aic.notna()))):
        warn(
            "The models are not ranked, because their AICs are not comparable: the families mix "
            "probabilities with densities, or give sample_weight different meanings. Compare "
            "their predictions on held-out rows instead."
        )
        finite_aic[:] = np.nan
    return table.assign(
        delta_aic=finite_aic - finite_aic.min(),
        aic_rank=finite_aic.rank(method="min").astype("Int64"),
    )


def _describe_objective(model: FittedModel) -> tuple[bool, float | None]:
    """Return whether ``model`` maximizes a partial likelihood, and any quantile that it fits."""
    family = model.family
    return family.is_survival, family.quantile


def _compute_tests(models: Sequence[FittedModel]) -> dict[str, Any]:
    # mgcv takes the scale of every test from one model, so a second family invalidates them all.
    # A fixed theta is nested in an estimated one, but other parameters define another deviance.
    # The parameters of a family with an index column are its members.
    families = {
        (f.name, f.link, (f.has_theta and not f.index_column) or f.parameters)
        for f in (m.family for m in models)
    }
    # A quantile's loss is calibrated for each model, so a difference is no likelihood ratio.
    if len(families) > 1 or models[0].family.is_quantile:
        return dict.fromkeys(("statistic", "p_value", "test"), np.nan)
    tests = call("compare_models", models=[model.r_handle for model in models])
    return {"statistic": tests["statistic"], "p_value": tests["p_value"], "test": tests["test"][0]}


def _have_comparable_likelihoods(models: Sequence[FittedModel]) -> bool:
    descriptions = (model.call_r("describe_likelihood").values() for model in models)
    return len({tuple(value.item() for value in values) for values in descriptions}) <= 1


def _find_data_difference(first: FittedModel, second: FittedModel) -> str | None:
    if len(first.index) != len(second.index):
        return f"numbers of rows ({len(first.index):,} and {len(second.index):,})"
    # A positional index, such as an array's, does not identify the rows.
    is_positional = any(np.array_equal(model.index, model.row_indices) for model in (first, second))
    if not (
        first.index.equals(second.index)
        or (is_positional and np.array_equal(first.row_indices, second.row_indices))
    ):
        return "rows, going by their index"
    first_data, second_data = first.fetch_training_columns(), second.fetch_training_columns()
    first_y, second_y = np.asarray(first_data["y"]), np.asarray(second_data["y"])
    if first.family.is_multiclass and second.family.is_multiclass:
        # The codes of the same classes depend on the family and on the reference class.
        first_y, second_y = pd.factorize(first_y)[0], pd.factorize(second_y)[0]
    if not np.array_equal(first_y, second_y):
        return "values of the target"
    has_same_weights = np.all(first_data.get(".weights", 1) == second_data.get(".weights", 1))
    return None if has_same_weights else "weights"
