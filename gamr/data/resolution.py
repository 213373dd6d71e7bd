"""The values of a numeric column that are too close, or too far apart, for a spline basis."""

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray

# Relative to a value: the rounding of single precision, and that of a few double operations.
SINGLE_ROUNDING = float(np.finfo(np.float32).eps)
DOUBLE_ROUNDING = 8 * float(np.finfo(np.float64).eps)
# Relative to the range. A thin plate basis cannot resolve a smaller difference.
MIN_RESOLVED_FRACTION = 1e-6
# Cancellation, as in 0.1 + 0.2 - 0.3, leaves an error relative to its operands. They are taken to
# be no larger than this, so that one huge value does not make all the others count as zero.
MAX_OPERAND = 1e4
# In ranges of the other values. From about 300, a thin plate basis differs between fitting and
# prediction; from about 3,000, it can only fit a straight line.
MAX_DISTANCE = 200
# In ranges of the other values. A long tail has no such gap, and the basis can represent it.
MIN_GAP = 10
# On the log scale, in distances from the median of the other values to their maximum. The largest
# value of a Pareto sample is rarely farther; a code such as 999999 in a bounded column is.
MAX_TAIL_DISTANCE = 2
# Far values in a larger fraction of the rows are a second cluster, and not a tail.
MAX_TAIL_FRACTION = 0.05


def find_distinct_values(values: FloatArray) -> FloatArray:
    """Return the sorted distinct ``values``, with one for each set that differs by rounding."""
    distinct = np.unique(np.asarray(values, dtype=np.float64))
    if len(distinct) < 2:
        return distinct
    max_magnitude = max(-distinct[0], distinct[-1])
    resolution = MIN_RESOLVED_FRACTION * (distinct[-1] - distinct[0])

    def compute_tolerances(magnitudes: FloatArray) -> FloatArray:
        return np.maximum(
            np.minimum(SINGLE_ROUNDING * magnitudes, resolution),
            DOUBLE_ROUNDING * np.maximum(magnitudes, min(max_magnitude, MAX_OPERAND)),
        )

    # The indices of the values that are within the tolerance of the previous one. The largest
    # tolerance excludes most values at a fraction of the cost.
    gaps = np.diff(distinct)
    close = np.flatnonzero(gaps <= compute_tolerances(np.array([max_magnitude]))) + 1
    close = close[gaps[close - 1] <= compute_tolerances(np.abs(distinct[close]))]
    is_start = np.diff(close, prepend=-1) > 1
    firsts, lasts = distinct[close[is_start] - 1], distinct[close[np.roll(is_start, -1)]]
    # A run of small steps that spans more than the tolerance is dense data, not rounding.
    is_dense = lasts - firsts > compute_tolerances(np.abs(firsts))
    return np.delete(distinct, close[~is_dense[np.cumsum(is_start) - 1]])


def find_far_values(values: FloatArray) -> BoolArray:
    """Return the mask of ``values`` that are so far from most others that a spline fails."""
    distinct = find_distinct_values(values)
    middle = (len(distinct) - 1) // 2
    # The other values include at least half of all, and so span at least this range.
    min_range = (distinct[middle:] - distinct[: len(distinct) - middle]).min()
    if distinct[-1] - distinct[0] <= MAX_DISTANCE * min_range:
        return np.zeros(len(values), dtype=bool)
    centre = distinct[middle]
    nearest = distinct[np.argsort(np.abs(distinct - centre), kind="stable")]
    distances = np.abs(nearest - centre)
    # Item i describes the split into the nearest i + 1 values and the rest.
    ranges = (np.maximum.accumulate(nearest) - np.minimum.accumulate(nearest))[:-1]
    is_split = (np.diff(distances) > MIN_GAP * ranges) & (distances[-1] > MAX_DISTANCE * ranges)
    is_split[: max(1, middle)] = False
    if not is_split.any():
        return np.zeros(len(values), dtype=bool)
    index = is_split.argmax()
    return np.asarray(np.abs(values - centre) > distances[index : index + 2].mean())


def has_far_tail(values: FloatArray) -> bool:
    """Return whether ``values`` has far values that continue its upper tail on the log scale."""
    if values.min() < 0 or not 0 < (is_far := find_far_values(values)).mean() <= MAX_TAIL_FRACTION:
        return False
    others = np.log(values[~is_far & (values > 0)])
    distance = np.log(values.max()) - others.max()
    return bool(0 < distance <= MAX_TAIL_DISTANCE * (others.max() - np.median(others)))
