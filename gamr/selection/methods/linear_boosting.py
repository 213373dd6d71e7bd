"""Componentwise linear boosting, by mboost."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gamr import _r
from gamr._utils.parameters import POSITIVE_FRACTION, Integer, SequenceOf
from gamr._utils.typing import FloatArray
from gamr.model.families import Family
from gamr.selection.cross_validation import select_best_index
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.sparse_linear import SparseLinearMethod, cross_validate_coefficients


@register(map={})
class GradientBoosting(SparseLinearMethod):
    """Boost with one linear base learner per feature, and select the largest absolute slopes.

    Parameters
    ----------
    steps : int, default=100
        The number of boosting steps.
    step_lengths : sequence of float, default=(0.01, 0.05, 0.1, 0.15, 0.2, 0.25)
        The candidate values of mboost's ``nu``.
    cv : int or splitter, default=10
        The cross-validation folds that select the step length.
    """

    kind = "penalised"
    parameter_constraints: ClassVar = {
        "steps": Integer(1),
        "step_lengths": SequenceOf(POSITIVE_FRACTION),
    }

    steps: int = 100
    step_lengths: Sequence[float] = (0.01, 0.05, 0.1, 0.15, 0.2, 0.25)
    cv: Any = 10

    def _select_features(self, data: SelectionData) -> SelectionResult:
        lengths = np.sort(np.asarray(self.step_lengths, dtype=np.float64))
        fit = partial(self._fit_coefficients, data.space.family)
        best = select_best_index(cross_validate_coefficients(data, partial(fit, lengths)))
        coefficients = fit(lengths[[best]], data.standardized, data.y)
        return self._select_from_coefficients(data, coefficients[:, 0])

    def _fit_coefficients(
        self, family: Family, step_lengths: FloatArray, x: FloatArray, y: FloatArray
    ) -> FloatArray:
        coefficients: FloatArray = _r.call(
            "fit_linear_boosting",
            x=x,
            y=y,
            mboost_family=family.mboost_family,
            is_binary=family.is_binary,
            step_count=self.steps,
            step_lengths=step_lengths,
        )
        return coefficients
