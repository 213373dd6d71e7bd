"""Harrell's concordance index of risk scores for right-censored times."""

from math import nan

import numpy as np
from numpy.typing import NDArray

from gamr._utils.typing import FloatArray, IndexArray

# scikit-survival's tolerance, within which two risk scores are tied.
TIE_TOLERANCE = 1e-8


def compute_concordance(
    y: FloatArray, risk: FloatArray, weights: FloatArray | None = None
) -> float:
    """Return the fraction of comparable pairs that ``risk`` orders correctly; NaN without any.

    ``y`` has the columns time, event and, optionally, stratum. An event is comparable with each row
    of its stratum that has a later time or is censored at the same time. A tie in ``risk`` counts
    as half, and a pair has the product of its ``weights``.
    """
    strata = y[:, 2] if y.shape[1] > 2 else np.zeros(len(y))
    keys = np.column_stack([strata, y[:, 0], 1 - y[:, 1]])
    order = np.lexsort(keys.T[::-1])
    keys, risk = keys[order], risk[order]
    weights = np.ones(len(y)) if weights is None else weights[order]
    run_indices = np.cumsum(np.diff(keys, axis=0, prepend=keys[:1]).any(axis=1))
    is_event = keys[:, 2] == 0
    starts = np.searchsorted(run_indices, run_indices[is_event], "right")
    stops = np.searchsorted(keys[:, 0], keys[is_event, 0], "right")
    levels, ranks = np.unique(risk, return_inverse=True)
    cumulative_weights = np.cumulative_sum(weights, include_initial=True)
    total = weights[is_event] @ (cumulative_weights[stops] - cumulative_weights[starts])
    limits = (
        np.searchsorted(levels, risk[is_event] - TIE_TOLERANCE, "left"),
        np.searchsorted(levels, risk[is_event] + TIE_TOLERANCE, "right"),
    )
    concordant = sum(
        weights[is_event] @ _sum_weights_below(ranks, weights, starts, stops, limit)
        for limit in limits
    )
    return float(concordant / (2 * total)) if total else nan


def _sum_weights_below(
    ranks: NDArray[np.intp],
    weights: FloatArray,
    starts: IndexArray,
    stops: IndexArray,
    limits: IndexArray,
) -> FloatArray:
    """Sum the ``weights`` of each slice ``starts:stops`` whose ``ranks`` are below its limit.

    This is a range query on a wavelet matrix: one stable partition for each bit of the ranks.
    """
    sums, bounds = np.zeros(len(limits)), np.array([starts, stops])
    for bit in reversed(range(len(ranks).bit_length())):
        is_zero, is_limit_one = (ranks >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        zero_counts = np.cumulative_sum(is_zero, include_initial=True)
        zero_weights = np.cumulative_sum(weights * is_zero, include_initial=True)
        sums += is_limit_one * (zero_weights[bounds[1]] - zero_weights[bounds[0]])
        counts = zero_counts[bounds]
        bounds = np.where(is_limit_one, zero_counts[-1] + bounds - counts, counts)
        order = np.argsort(~is_zero, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return sums
