"""General-to-specific selection, after Hoover and Perez."""

import numpy as np
from scipy.special import chdtri, stdtrit

from gamr._utils.typing import IndexArray
from gamr.search.space import SearchSpace
from gamr.selection.base import LEAST_SQUARES_FAMILIES
from gamr.selection.data import SelectionData
from gamr.selection.numerics.least_squares import (
    LeastSquaresFit,
    check_full_regression,
    fit_full_regression,
    select_top_by_t_statistic,
)
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

PATH_COUNT = 10
# The significance level of both the t-tests and the Wald test.
ALPHA = 0.001


@register(map={})
class GETS(NumericMethod):
    """Delete insignificant features along ten paths, and select the result with the lowest BIC.

    Each path starts by deleting one of the ten least significant features, and continues until all
    have p < 0.001 or one remains. A feature is protected if deleting it would make a Wald test at
    0.001 reject the deletions so far. Above `max_features`, the features with the largest
    t-statistics are kept. It needs two more rows than features. Of exactly collinear features, the
    last is dropped.
    """

    kind = "wrapper"
    supported_families = LEAST_SQUARES_FAMILIES

    def _check_preconditions(self, space: SearchSpace) -> None:
        super()._check_preconditions(space)
        check_full_regression(type(self).__name__, space)

    def _select_features(self, data: SelectionData) -> SelectionResult:
        full = fit_full_regression(type(self).__name__, data)
        terminal_fits = (
            LeastSquaresFit.from_columns(data, _follow_deletion_path(full, first_column))
            for first_column in full.ranked_columns[::-1][:PATH_COUNT]
        )
        best = min(terminal_fits, key=lambda fit: fit.bic)
        return select_top_by_t_statistic(data, best.columns, self._resolve_max_features(data))


def _follow_deletion_path(full: LeastSquaresFit, first_column: int) -> IndexArray:
    """Return the columns at the end of the path that starts at `first_column`, without refitting.

    Row j of `root` is the direction that only feature j spans, so deleting feature j projects
    that direction out of the other rows.
    """
    root, effects, full_rss = full.inverse_r, full.effects, full.nested_rss[-1]
    columns, is_protected = full.columns, np.zeros(len(root), dtype=bool)
    full_df = len(full.y) - len(columns) - 1
    index, rss_increase = int(np.argmax(columns == first_column)), 0.0
    while len(columns) > 1:
        direction = root[index] / np.linalg.norm(root[index])
        loss = (direction @ effects) ** 2
        critical_value = chdtri(len(effects) - len(columns) + 1, ALPHA)
        if (rss_increase + loss) * full_df > critical_value * full_rss:
            is_protected[index] = True
        else:
            mask = np.arange(len(columns)) != index
            root, columns, is_protected = root[mask], columns[mask], is_protected[mask]
            root -= np.outer(root @ direction, direction)
            rss_increase += loss
        losses = (root @ effects) ** 2 / np.einsum("ij,ij->i", root, root)
        losses[is_protected] = np.inf
        index, df = int(losses.argmin()), len(full.y) - len(columns) - 1
        if losses[index] * df > stdtrit(df, ALPHA / 2) ** 2 * (full_rss + rss_increase):
            break
    return columns
