"""The non-negative garrote for additive models (Cantoni, Flemming and Ronchetti 2011)."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gamr._utils.typing import FloatArray
from gamr.model.fitted import FittedModel
from gamr.selection.cross_validation import (
    RULE_CONSTRAINT,
    compute_mean_deviance,
    select_best_index,
)
from gamr.selection.data import Fold, SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import fit_standard_gam
from gamr.selection.templates.full_gam import (
    AdditivePredictor,
    FullGAMMethod,
    index_by_feature,
    rank_by_effect_size,
)


@register(compare={})
class Garrote(FullGAMMethod):
    """Multiply each term of the full GAM by a non-negative weight, under a lasso penalty.

    The GAM is refitted in every fold. A negative binomial fit keeps the theta of that GAM.

    Parameters
    ----------
    cv : int or splitter, default=5
        The cross-validation folds that select the penalty.
    rule : {"min", "one_se"}, default="min"
        Use the penalty with the lowest deviance, or the largest within one standard error of it.

    Attributes
    ----------
    weights_ : Series
        The multiplier of each candidate. Candidates with positive values are selected.
    penalty_ : float
        The selected penalty, on glmnet's scale.
    cv_results_ : DataFrame
        One row per penalty: ``penalty``, ``n_features``, and the held-out ``deviance`` per row.
    """

    kind = "penalised"
    parameter_constraints: ClassVar = {"rule": RULE_CONSTRAINT}

    cv: Any = 5
    rule: str = "min"

    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        space, names, folds = data.space, data.feature_names, data.folds
        model = fit_standard_gam(space, names, fitter)
        path = _fit_path(model)
        losses = [_compute_fold_deviances(fold, path["penalties"], fitter) for fold in folds]
        best = select_best_index(losses, self.rule)

        multipliers, intercept = path["multipliers"][:, best], path["intercepts"][best]
        weights = index_by_feature(space, names, multipliers)
        effect_sds = index_by_feature(space, names, multipliers * path["effect_sds"])
        cv_results = {
            "penalty": path["penalties"],
            "n_features": np.count_nonzero(path["multipliers"], axis=0),
            "deviance": np.mean(losses, axis=0),
        }
        return SelectionResult(
            rank_by_effect_size(effect_sds[weights > 0]),
            AdditivePredictor(
                model.call_r("build_garrote_model", multipliers=multipliers, intercept=intercept)
            ),
            fitted_attributes={
                "weights": weights,
                "penalty": float(path["penalties"][best]),
                "cv_results": pd.DataFrame(cv_results),
            },
        )


def _fit_path(model: FittedModel, penalties: FloatArray | None = None) -> Any:
    return model.call_r(
        "fit_garrote_path",
        glmnet_family=model.family.glmnet_family,
        is_binary=model.family.is_binary,
        penalties=penalties,
    )


def _compute_fold_deviances(fold: Fold, penalties: FloatArray, fitter: str) -> list[float]:
    test = fold.test
    model = fit_standard_gam(fold.train.space, fold.train.feature_names, fitter)
    path = _fit_path(model, penalties)
    predictions = model.call_r(
        "predict_garrote_path", path=path, data=test.values | test.response, row_count=test.n_rows
    )
    return [compute_mean_deviance(test, column, path["theta"]) for column in predictions.T]
