"""Clusters of methods from their similarity matrix, with all outliers in one cluster."""

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import squareform

from gamr._utils.typing import BoolArray, FloatArray, IndexArray

# A member of a group needs one neighbor per this many methods, so that in a large study two
# variants of one algorithm are outliers and not a group.
METHODS_PER_NEIGHBOR = 10
# A smaller difference between similarities is rounding error.
SIMILARITY_TOLERANCE = 1e-12
OUTLIER_LABEL = -1


def cluster_methods(similarity: FloatArray, cluster_count: int) -> tuple[IndexArray, BoolArray]:
    """Return the cluster label of each method, and a mask of the cluster of outliers.

    The outliers are one of the ``cluster_count`` clusters, unless that is 1 or the other methods
    are too few to fill the remaining clusters. Methods of similarity 1 always share a cluster, so
    there can be fewer clusters than ``cluster_count``.
    """
    is_isolated = find_isolated_methods(similarity)
    if cluster_count > 1 and is_isolated.any():
        labels = np.full(len(similarity), OUTLIER_LABEL)
        labels[~is_isolated] = _find_groups(
            similarity[np.ix_(~is_isolated, ~is_isolated)],
            cluster_count - 1,
            min_size=_count_neighbors(len(similarity)) + 1,
        )
        if len(np.unique(labels)) == cluster_count:
            return labels, labels == OUTLIER_LABEL
    return _list_cuts(similarity)[:cluster_count][-1], np.zeros_like(is_isolated)


def find_isolated_methods(similarity: FloatArray) -> BoolArray:
    """Return a mask of the methods whose k-th highest similarity is below the mean of all pairs."""
    method_count = len(similarity)
    if method_count < 2:
        return np.zeros(method_count, dtype=bool)
    to_others = similarity[~np.eye(method_count, dtype=bool)].reshape(method_count, -1)
    to_neighbor = np.sort(to_others, axis=1)[:, -_count_neighbors(method_count)]
    return np.asarray(to_neighbor < to_others.mean() - SIMILARITY_TOLERANCE)


def _count_neighbors(method_count: int) -> int:
    return max(1, method_count // METHODS_PER_NEIGHBOR)


def _find_groups(similarity: FloatArray, group_count: int, min_size: int) -> IndexArray:
    """Return the coarsest cut with ``group_count`` clusters of at least ``min_size`` methods.

    Its smaller clusters get `OUTLIER_LABEL`. Without such a cut, clusters of any size are groups.
    """
    cuts = _list_cuts(similarity)
    for labels in cuts:
        is_group = np.bincount(labels) >= min_size
        if is_group.sum() == group_count:
            return np.where(is_group[labels], labels, OUTLIER_LABEL)
    return cuts[:group_count][-1]


def _list_cuts(similarity: FloatArray) -> list[IndexArray]:
    """Return the labels of 1, 2, ... clusters by average linkage, never splitting equal methods."""
    if len(similarity) < 2:
        return [np.zeros(len(similarity), dtype=np.intp)]
    tree = linkage(1 - squareform(similarity, checks=False), "average")
    return list(cut_tree(tree).T[::-1][: np.count_nonzero(tree[:, 2]) + 1])
