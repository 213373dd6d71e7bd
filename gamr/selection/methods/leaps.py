"""Forward, backward and replacement searches over linear regressions, by R's leaps."""

from abc import abstractmethod
from typing import ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np

from gamr import _r
from gamr._utils.typing import IndexArray
from gamr.search.space import SearchSpace
from gamr.selection.base import LEAST_SQUARES_FAMILIES
from gamr.selection.data import SelectionData
from gamr.selection.numerics.least_squares import (
    LeastSquaresFit,
    check_full_regression,
    compute_max_model_size,
    fit_full_regression,
    select_top_by_t_statistic,
)
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

# Methods that run on the same data reuse its forward and backward paths.
_path_cache: WeakKeyDictionary[SelectionData, dict[str, LeastSquaresFit]] = WeakKeyDictionary()


class NestedPathMethod(NumericMethod):
    """A method that selects a subset from a path of nested regressions."""

    kind = "wrapper"
    supported_families = LEAST_SQUARES_FAMILIES
    direction: ClassVar[Literal["forward", "backward"]] = "forward"

    @abstractmethod
    def _select_columns(self, data: SelectionData, path: LeastSquaresFit) -> IndexArray:
        """Select column indices, given the fit `path` on the columns in path order."""

    def _check_preconditions(self, space: SearchSpace) -> None:
        super()._check_preconditions(space)
        if self.direction == "backward":
            check_full_regression(type(self).__name__, space)

    def _select_features(self, data: SelectionData) -> SelectionResult:
        paths = _path_cache.setdefault(data, {})
        if self.direction not in paths:
            paths[self.direction] = self._fit_path(data)
        columns = self._select_columns(data, paths[self.direction])
        return select_top_by_t_statistic(data, columns, self._resolve_max_features(data))

    def _fit_path(self, data: SelectionData) -> LeastSquaresFit:
        columns = np.arange(len(data.layout.columns))
        if self.direction == "backward":
            columns = fit_full_regression(type(self).__name__, data).columns
        if len(columns) > 1:
            x = data.standardized[:, columns]
            order = _r.call("find_stepwise_order", x=x, y=data.y, method=self.direction)
            columns = columns[order - 1]
        return LeastSquaresFit.from_columns(data, columns[: compute_max_model_size(data)])


@register(map={})
class ForwardAIC(NestedPathMethod):
    """Add features one at a time, and select the lowest AIC with at most `max_features`."""

    def _select_columns(self, data: SelectionData, path: LeastSquaresFit) -> IndexArray:
        is_allowed = data.layout.mask_leading_features(
            path.columns, self._resolve_max_features(data)
        )
        rss = path.nested_rss[np.logical_and.accumulate(is_allowed)]
        aic = len(data.y) * np.log(rss) + 2 * np.arange(len(rss))
        return path.columns[: aic.argmin() + 1]


@register(map={})
class BackwardAIC(ForwardAIC):
    """Drop features one at a time, and select the lowest AIC with at most `max_features`.

    It needs two more rows than features. Of exactly collinear features, the last is dropped.
    """

    direction = "backward"


@register(map={})
class ForwardLOOCV(NestedPathMethod):
    """Add features one at a time, and select the regression with the lowest leave-one-out error.

    Above `max_features`, the features with the largest t-statistics are kept.
    """

    def _select_columns(self, data: SelectionData, path: LeastSquaresFit) -> IndexArray:
        return path.columns[: path.nested_press.argmin() + 1]


@register(map={})
class BackwardLOOCV(ForwardLOOCV):
    """Drop features one at a time, and select the regression with the lowest leave-one-out error.

    Above `max_features`, the features with the largest t-statistics are kept. It needs two more
    rows than features. Of exactly collinear features, the last is dropped.
    """

    direction = "backward"


@register(map={})
class SequentialReplacement(NestedPathMethod):
    """At each size swap features while the fit improves; select the size with the lowest BIC."""

    def _select_columns(self, data: SelectionData, path: LeastSquaresFit) -> IndexArray:
        if (max_columns := min(self._resolve_max_columns(data), len(path.columns))) == 1:
            return path.columns[:1]
        # At some sizes leaps returns the leading columns, so those are put in forward-path order.
        remaining = np.setdiff1d(np.arange(len(data.layout.columns)), path.columns)
        order = np.r_[path.columns, remaining]
        x = data.standardized[:, order]
        subsets = _r.call("find_replacement_subsets", x=x, y=data.y, max_features=max_columns)
        max_features = self._resolve_max_features(data)
        fits = (
            LeastSquaresFit.from_columns(data, columns)
            for columns in (order[subset - 1] for subset in subsets)
            if len(data.layout.get_feature_names(columns)) <= max_features
        )
        return min(fits, key=lambda fit: fit.bic).columns
