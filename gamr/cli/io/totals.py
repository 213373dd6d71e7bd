"""Detection of rows that are sums of other rows."""

import numpy as np
import pandas as pd

from gamr.errors import InputError

# Allows for totals that were rounded for display.
_RELATIVE_TOLERANCE = 1e-3
# A sum of fewer values, or in a smaller fraction of a row's numbers, occurs by coincidence.
_MIN_SUMMAND_COUNT = 5
_MIN_SUM_FRACTION = 0.25
# One sum suffices if it is this many times any other value. A doubling series has the ratio 2.
_MIN_OUTLIER_RATIO = 3
# Subtotals in one column suffice if it has this many values. Fewer small counts match by chance.
_MIN_GROUPED_COUNT = 20
# This many consecutive subtotals are no coincidence, so further groups are not examined.
_MAX_GROUP_COUNT = 20
_LABEL_PATTERN = r"(grand )?(total|sum|summe|gesamt)\b"


def check_no_totals_row(frame: pd.DataFrame) -> None:
    """Raise ``InputError`` if a row of ``frame``, in any position, is a total or a subtotal."""
    numbers = frame.select_dtypes("number")
    sum_counts, evidence = np.zeros((2, len(frame)), dtype=int)
    for name in numbers:
        values = np.nan_to_num(numbers[name].to_numpy(dtype=float), posinf=0, neginf=0)
        summand_count = np.count_nonzero(values) - 1
        # A total is half of the column's sum, or a third if there are subtotals too.
        for total in values.sum() / np.array([2, 3]):
            [indices] = np.nonzero(abs(values - total) < _RELATIVE_TOLERANCE / 2 * abs(total))
            if 0 < len(indices) <= 2 <= summand_count:
                sum_counts[indices] += 1
                is_outlier = (
                    abs(total) >= _MIN_OUTLIER_RATIO * abs(np.delete(values, indices)).max()
                )
                evidence[indices] += (summand_count >= _MIN_SUMMAND_COUNT) * (1 + is_outlier)
        # A subtotal is below its group or above it. Sums of mixed signs match by coincidence.
        if summand_count > _MIN_SUMMAND_COUNT and not values.min() < 0 < values.max():
            [nonzero] = np.nonzero(values)
            for order in (nonzero, nonzero[::-1]):
                indices = order[_find_subtotals(abs(values[order]))]
                sum_counts[indices] += 1
                evidence[indices] += 1 + (summand_count >= _MIN_GROUPED_COUNT)
    for index in np.flatnonzero(sum_counts):
        has_label = frame.iloc[index].astype("str").str.match(_LABEL_PATTERN, case=False).any()
        is_widespread = sum_counts[index] >= _MIN_SUM_FRACTION * numbers.iloc[index].count()
        if has_label or (evidence[index] >= 2 and is_widespread):
            raise InputError(
                f"Row {frame.index[index]} contains the totals of other rows. Delete it, or "
                "skip it and the rows below with --skip-footer. To keep it, give --skip-footer 0."
            )


def _find_subtotals(values: np.ndarray) -> list[int]:
    """Return the subtotals' indices, if positive ``values`` are groups that end in their sums."""
    sums, end = np.cumulative_sum(values, include_initial=True), len(values)
    indices: list[int] = []
    while end and len(indices) < _MAX_GROUP_COUNT:
        indices.append(end - 1)
        subtotal = values[end - 1]
        errors = abs(sums[:end] - (sums[end] - 2 * subtotal))
        end = int(errors.argmin())
        if errors[end] > _RELATIVE_TOLERANCE / 2 * subtotal:
            return []
    # A slowly changing series forms groups of one summand, and a cycle such as 1, 2, 3 repeats
    # its sum. Neither has subtotals.
    summand_count = len(values) - end - len(indices)
    return indices if summand_count >= 2 * len(indices) and np.ptp(values[indices]) else []
