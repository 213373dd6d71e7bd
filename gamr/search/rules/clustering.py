"""Moulton's design effect: how far correlated rows in a group inflate a test of a feature."""

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray


def compute_group_correlation(residuals: FloatArray, groups: IndexArray | None) -> float:
    """Return the correlation, from 0 to 1, of the ``residuals`` of two rows in one group."""
    if groups is None:
        return 0.0
    sizes, total = np.bincount(groups).astype(float), float(residuals @ residuals)
    if not (pair_count := sizes @ (sizes - 1)) or not total:
        return 0.0
    covariance = (np.sum(np.bincount(groups, residuals) ** 2) - total) / pair_count
    return float(np.clip(covariance * len(residuals) / total, 0, 1))


def compute_clustering(span: FloatArray, groups: IndexArray | None) -> float:
    """Return the design effect of the orthonormal ``span`` at a correlation of 1, less 1.

    It is the group size less 1 if the feature is constant in each group, and about 0 if the feature
    is unrelated to the groups.
    """
    if groups is None or not span.size:
        return 0.0
    squares = [np.sum(np.bincount(groups, function) ** 2) for function in span.T]
    return max(float(np.mean(squares)) - 1, 0.0)
