"""Minimum redundancy, maximum relevance."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from gamr import _r
from gamr._utils.parameters import Choice
from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.data import SelectionData
from gamr.selection.numerics.hsic import NormalizedHSIC, build_kernel_inputs
from gamr.selection.r_packages import is_r_package_installed
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult

DEFAULT_FEATURE_COUNT = 6
# Prevents division by zero for a feature that is independent of all selected features.
MIN_REDUNDANCY = 1e-12


@register(compare={}, map={"criterion": "pearson"})
class MRMR(BaseSelectionMethod):
    """Greedily add the feature with the best trade-off between relevance and redundancy.

    Parameters
    ----------
    max_features : int, optional
        The number of features to select; by default 6, or all if there are fewer.
    criterion : {"auto", "hsic", "pearson"}, default="auto"
        "hsic" detects any kind of dependence, and divides relevance by mean redundancy. "pearson"
        measures both by −½ log(1 − r²) and subtracts, as mRMRe does; a categorical column
        enters as indicators. "auto" is "hsic" unless `engine` is "mRMRe".
    engine : {"gamr", "mRMRe"}, default="gamr"
        "mRMRe" calls that R package, which must be installed separately.
    """

    kind = "filter"
    parameter_constraints: ClassVar = {
        "criterion": Choice(("auto", "hsic", "pearson")),
        "engine": Choice(("gamr", "mRMRe")),
    }

    criterion: str = "auto"
    engine: str = "gamr"

    def _check_preconditions(self, space: SearchSpace) -> None:
        uses_package = self.engine == "mRMRe"
        if uses_package and self.criterion == "hsic":
            raise InputError(
                "engine='mRMRe' has no criterion 'hsic'. Use criterion='pearson' or engine='gamr'."
            )
        if uses_package and not is_r_package_installed("mRMRe"):
            raise InputError(
                "engine='mRMRe' needs the R package mRMRe, which could not be loaded. In R, run "
                "install.packages(\"mRMRe\"), or use criterion='pearson' with engine='gamr', "
                "which selects the same features."
            )

    def _select_features(self, data: SelectionData) -> SelectionResult:
        count = min(self.max_features or DEFAULT_FEATURE_COUNT, len(data.feature_names))
        if self.engine == "gamr" and self.criterion != "pearson":
            hsic = NormalizedHSIC(build_kernel_inputs(data), data.seed)
            return SelectionResult(data.get_names(_select_greedily(hsic, _compute_quotient, count)))
        x, y = data.standardized, _standardize_target(data.y)
        column_count = data.layout.count_max_columns(count)
        if self.engine == "mRMRe":
            order = _r.call("select_by_mrmre", x=x, y=y, feature_count=column_count) - 1
        else:
            compute_information = partial(_compute_information, np.column_stack([x, y]))
            order = _select_greedily(compute_information, np.subtract, column_count)
        return SelectionResult(data.layout.get_feature_names(order)[:count])


def _select_greedily(
    compute_dependence: Callable[[int], FloatArray],
    compute_scores: Callable[[FloatArray, FloatArray], FloatArray],
    count: int,
) -> list[int]:
    """Return the indices of `count` features, in order of selection.

    `compute_dependence` compares every column with the column at an index; the target is last.
    `compute_scores` combines relevance and mean redundancy.
    """
    relevance = compute_dependence(-1)[:-1]
    selected = [int(relevance.argmax())]
    redundancy = np.zeros_like(relevance)
    while len(selected) < count:
        redundancy += compute_dependence(selected[-1])[:-1]
        scores = compute_scores(relevance, redundancy / len(selected))
        scores[selected] = -np.inf
        selected.append(int(scores.argmax()))
    return selected


def _compute_quotient(relevance: FloatArray, redundancy: FloatArray) -> FloatArray:
    return relevance / np.maximum(redundancy, MIN_REDUNDANCY)


def _standardize_target(y: FloatArray) -> FloatArray:
    return np.asarray((y - y.mean()) / (y.std(ddof=1) or 1))


def _compute_information(columns: FloatArray, index: int) -> FloatArray:
    """Return the Gaussian mutual information of the standardized `columns` with column `index`."""
    r = columns[:, index] @ columns / (len(columns) - 1)
    return np.asarray(-np.log(np.maximum(1 - r**2, np.finfo(float).eps)) / 2)
