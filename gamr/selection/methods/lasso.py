"""The lasso, the elastic net and the adaptive lasso, by glmnet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gamr import _r
from gamr._utils.parameters import POSITIVE_FRACTION, SequenceOf
from gamr._utils.typing import FloatArray
from gamr.selection.cross_validation import select_best_index
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.sparse_linear import SparseLinearMethod, cross_validate_coefficients

# Columns can also leave a path, so it is followed to twice their maximum number plus this many.
PATH_SIZE_MARGIN = 10


@dataclass(eq=False, repr=False, kw_only=True)
class PenaltyPathMethod(SparseLinearMethod):
    """A method that cross-validates the points of glmnet's paths with at most `max_features`.

    Parameters
    ----------
    cv : int or splitter, default=10
        The cross-validation folds that select the penalty.
    """

    kind = "penalised"
    is_adaptive: ClassVar[bool] = False

    cv: Any = 10

    def _get_alphas(self) -> Sequence[float]:
        return [1.0]

    def _select_features(self, data: SelectionData) -> SelectionResult:
        max_features = self._resolve_max_features(data)
        max_path_size = 2 * self._resolve_max_columns(data) + PATH_SIZE_MARGIN
        is_indicator = np.array([column.level_code is not None for column in data.layout.columns])
        solutions, losses = [], []
        for alpha in self._get_alphas():
            fit_path = partial(
                _r.call,
                "fit_lasso_path",
                family=data.space.family.glmnet_family,
                alpha=alpha,
                is_adaptive=self.is_adaptive,
                is_indicator=is_indicator,
            )
            path = fit_path(x=data.standardized, y=data.y, max_features=max_path_size)
            sizes = data.layout.count_features(path["coefficients"][1:].T != 0)
            allowed = np.flatnonzero((sizes > 0) & (sizes <= max_features))
            if len(allowed):
                fit_fold = partial(_fit_at_penalties, fit_path, path["lambda"][: allowed[-1] + 1])
                losses.append(cross_validate_coefficients(data, fit_fold)[:, allowed])
                solutions.append(path["coefficients"][:, allowed])
        if solutions:
            coefficients = np.hstack(solutions)[:, select_best_index(np.hstack(losses))]
        else:  # The first non-empty solution already exceeds max_features.
            coefficients = path["coefficients"][:, np.argmax(sizes > 0)]
        return self._select_from_coefficients(data, coefficients)


def _fit_at_penalties(
    fit_path: Callable[..., Any], penalties: FloatArray, x: FloatArray, y: FloatArray
) -> FloatArray:
    """Return coefficients for all `penalties`, repeating the last solution that converged."""
    coefficients: FloatArray = fit_path(x=x, y=y, penalties=penalties)["coefficients"]
    return coefficients[:, np.minimum(np.arange(len(penalties)), coefficients.shape[1] - 1)]


@register(map={})
class Lasso(PenaltyPathMethod):
    """The lasso, at the best penalty that selects 1 to `max_features` features."""


@register(map={})
class AdaptiveLasso(PenaltyPathMethod):
    """`Lasso`, with each feature's penalty divided by its absolute ridge coefficient.

    The ridge regression is refitted in every fold.
    """

    is_adaptive = True


@register(map={})
class ElasticNet(PenaltyPathMethod):
    """`Lasso`, with a mixture of the lasso and ridge penalties.

    Parameters
    ----------
    alphas : sequence of float, default=(0.5, 0.75, 0.9)
        The lasso fractions of the penalty, from which cross-validation selects one.
    """

    parameter_constraints: ClassVar = {"alphas": SequenceOf(POSITIVE_FRACTION)}

    alphas: Sequence[float] = (0.5, 0.75, 0.9)

    def _get_alphas(self) -> Sequence[float]:
        return [float(alpha) for alpha in self.alphas]
