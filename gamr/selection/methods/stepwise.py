"""Stepwise selection from the full GAM."""

from collections.abc import Callable, Collection
from functools import partial
from typing import ClassVar

import pandas as pd

from gamr._utils.parameters import POSITIVE_FRACTION, Choice
from gamr.model.fitted import FittedModel
from gamr.search.objective import compute_adjusted_score
from gamr.search.space import SearchSpace
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import fit_standard_gam
from gamr.selection.templates.full_gam import FullGAMMethod, index_by_feature, rank_by_effect_size

# A smaller increase of the score is within mgcv's convergence tolerance.
MIN_SCORE_GAIN = 1e-6

type FitFunction = Callable[[Collection[str]], FittedModel]
type Step = tuple[str, str, float]
"""The feature, the action and the value of the criterion."""


@register(compare={})
class Stepwise(FullGAMMethod):
    """Start from the GAM of all features, and drop or add one feature at a time.

    Parameters
    ----------
    criterion : {"p_value", "adjusted_r2"}, default="p_value"
        "p_value" drops the term with the largest p-value until none exceeds `alpha`.
        "adjusted_r2" makes the best addition or removal while that increases the adjusted fraction
        of deviance explained; each step costs one fit per candidate.
    alpha : float, default=0.05
        The largest p-value of a selected term. The levels of a factor are tested jointly.

    Attributes
    ----------
    steps_ : DataFrame
        One row per step: ``feature``, ``action`` ("drop" or "add"), and ``p_value`` (of the term,
        before the step) or ``adjusted_r2`` (of the model, after the step).
    dropped_ : list of str
        The features that the steps removed, in order of removal.
    p_values_ : Series
        The p-value of each term of the final model.
    score_ : float
        The adjusted fraction of deviance explained by the final model.
    """

    kind = "wrapper"
    parameter_constraints: ClassVar = {
        "criterion": Choice(("p_value", "adjusted_r2")),
        "alpha": POSITIVE_FRACTION,
    }

    criterion: str = "p_value"
    alpha: float = 0.05

    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        space = data.space
        fit = partial(fit_standard_gam, space, fitter=fitter)
        if self.criterion == "p_value":
            model, p_values, steps = _eliminate_by_p_value(space, fit, self.alpha)
        else:
            model, p_values, steps = _maximize_adjusted_r2(space, fit)
        selected = list(p_values.index)
        # mgcv rounds the smallest p-values to zero, so effect sizes break ties.
        effect_sds = index_by_feature(space, selected, model.call_r("compute_effect_sds"))
        history = pd.DataFrame(steps, columns=["feature", "action", self.criterion])
        changed = history["feature"].drop_duplicates(keep="last")
        return SelectionResult(
            sorted(rank_by_effect_size(effect_sds), key=p_values.__getitem__),
            model.predict_encoded,
            fitted_attributes={
                "steps": history,
                "dropped": [name for name in changed if name not in selected],
                "p_values": p_values,
                "score": _score_model(model),
            },
        )


def _eliminate_by_p_value(
    space: SearchSpace, fit: FitFunction, alpha: float
) -> tuple[FittedModel, pd.Series, list[Step]]:
    selected = list(space.feature_names)
    steps: list[Step] = []
    while True:
        model = fit(selected)
        p_values = _compute_p_values(space, selected, model)
        if (p_values <= alpha).all():
            return model, p_values, steps
        least_significant = str(p_values[::-1].idxmax())
        steps.append((least_significant, "drop", p_values[least_significant]))
        selected.remove(least_significant)


def _maximize_adjusted_r2(
    space: SearchSpace, fit: FitFunction
) -> tuple[FittedModel, pd.Series, list[Step]]:
    selected = frozenset(space.feature_names)
    model = fit(selected)
    steps: list[Step] = []
    # A rejected subset scores less than every later model, so it is not refitted.
    visited = {selected}
    while True:
        moves = [name for name in space.feature_names if selected ^ {name} not in visited]
        visited.update(selected ^ {name} for name in moves)
        fits = ((name, fit(selected ^ {name})) for name in moves)
        name, best = max(fits, key=lambda move: _score_model(move[1]), default=("", model))
        if not _score_model(best) > _score_model(model) + MIN_SCORE_GAIN:
            return model, _compute_p_values(space, selected, model), steps
        steps.append((name, "drop" if name in selected else "add", _score_model(best)))
        selected, model = selected ^ {name}, best


def _compute_p_values(space: SearchSpace, names: Collection[str], model: FittedModel) -> pd.Series:
    if not names:
        return pd.Series(dtype=float)
    # A term that is collinear with others has no test.
    return index_by_feature(space, names, model.call_r("compute_term_tests")["p_value"]).fillna(1.0)


def _score_model(model: FittedModel) -> float:
    row_count = len(model.row_indices)
    return compute_adjusted_score(model.deviance, model.null_deviance, model.edf.sum(), row_count)
