"""One number for the effect of each feature, as summaries and reports show it."""

from collections.abc import Sequence

import pandas as pd

from gamr.model.families import Family
from gamr.model.fitted import FittedModel
from gamr.model.inspection.delta_method import DeltaMethod
from gamr.model.inspection.feature_changes import build_value_change, resolve_features
from gamr.model.inspection.marginal_effects import fetch_training_data, tabulate_average_effects
from gamr.model.inspection.posterior import ESTIMATE_COLUMNS


def compute_effect_sizes(
    model: FittedModel,
    names: Sequence[str] | None = None,
    level: float = 0.95,
    *,
    classes: pd.Index | None = None,
    quartile_model: FittedModel | None = None,
) -> pd.DataFrame:
    """Return the link-scale effect of each feature in ``names``, averaged over the training rows.

    A numeric feature is compared between its third and first quartile, and each level with the
    first. The columns are ``feature``, ``contrast`` and `ESTIMATE_COLUMNS`, with an interval at
    ``level``. If there are several linear predictors, ``contrast`` names the row's, by ``classes``
    if given. The estimate is NaN if a quartile puts a row outside the domain of an expression.
    The quartiles are those of the rows of any ``quartile_model``, which has the same aliases.
    """
    method, training = DeltaMethod.from_model(model), fetch_training_data(model)
    changes = [
        build_value_change(quartile_model or model, feature)
        for feature in resolve_features(model, method.terms, names)
    ]
    table = tabulate_average_effects(method, training, changes, True, level, classes)
    for name in table.columns.drop(["feature", "contrast", *ESTIMATE_COLUMNS]):
        prefix, outputs = "" if name == "parameter" else f"{name} ", table.pop(name)
        table["contrast"] = [
            f"{contrast} ({prefix}{output})"
            for contrast, output in zip(table["contrast"], outputs, strict=True)
        ]
    return table


def get_ratio_name(family: Family) -> str | None:
    """Return what the exponential of an effect size is; None if it has no such meaning."""
    if family.is_survival:
        return "hazard ratio"
    if family.is_multiclass or family.link_function.is_logit:
        return "odds ratio"
    return "ratio" if family.link == "log" and family.predictor_count == 1 else None
