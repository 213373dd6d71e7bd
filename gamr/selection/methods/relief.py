"""RReliefF (Robnik-Šikonja and Kononenko)."""

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

NEIGHBOR_COUNT = 10
# The ramp function maps differences, as fractions of the range, from this interval to [0, 1].
RAMP_START, RAMP_END = 0.04, 0.10


@register(map={})
class RReliefF(NumericMethod):
    """Select the features that differ between neighboring rows where the target also differs.

    Each row is compared with its ten nearest neighbors. At most 20,000 rows are accepted.
    """

    kind = "filter"
    compares_row_pairs = True

    def _select_features(self, data: SelectionData) -> SelectionResult:
        return self._select_top_scores(data, compute_relief_scores(data.standardized, data.y))


def compute_relief_scores(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return each column's mean difference where `y` differs, minus that where `y` agrees."""
    x, y = x / np.ptp(x, axis=0), y / np.ptp(y)
    neighbor_count = min(NEIGHBOR_COUNT, len(x) - 1)
    sums, totals = np.zeros((2, x.shape[1])), np.zeros((2, 1))
    for i, row in enumerate(x):
        dx = _apply_ramp(x - row)
        distances = dx.sum(axis=1)
        distances[i] = np.inf
        radius = np.partition(distances, neighbor_count - 1)[neighbor_count - 1]
        within = np.flatnonzero(distances <= radius)
        nearest = within[np.argsort(distances[within], kind="stable")[:neighbor_count]]
        dy = _apply_ramp(y[nearest] - y[i])
        weights = np.stack([dy, 1 - dy])
        sums += weights @ dx[nearest]
        totals += weights.sum(axis=1, keepdims=True)
    differing, agreeing = sums / np.where(totals > 0, totals, 1)
    return np.asarray(differing - agreeing)


def _apply_ramp(differences: FloatArray) -> FloatArray:
    """Map `differences` to [0, 1]. The input is overwritten, because this dominates run time."""
    np.abs(differences, out=differences).clip(RAMP_START, RAMP_END, out=differences)
    differences -= RAMP_START
    differences /= RAMP_END - RAMP_START
    return differences
