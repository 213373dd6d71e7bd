"""Similarity of two selections, with partial credit for correlated features.

At each cut of the features' dendrogram, a selection is expanded to the clusters of its features.
One vector, the *membership depth*, encodes all cuts: for each feature, the largest cluster count
at which the expanded selection contains it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances

from gamr._utils.typing import FloatArray

type ClusterMembershipDepth = NDArray[np.int32]

# With fewer clusters than this, nearly all expanded selections are equal.
MIN_CLUSTER_COUNT = 10
# Limits one chunk of expanded selections to 16 MB of floats.
MAX_CHUNK_ELEMENTS = 2**21


class FeatureDendrogram:
    """Complete linkage on the Euclidean distances between the rows of ``correlation``."""

    def __init__(self, correlation: FloatArray) -> None:
        feature_count = len(correlation)
        merge_steps = np.zeros((1, 1))
        if feature_count > 1:
            distances = squareform(euclidean_distances(correlation), checks=False)
            tree = linkage(distances, "complete")
            # Step numbers replace the heights, so that ties still yield every cluster count.
            tree[:, 2] = np.arange(1, feature_count)
            merge_steps = squareform(cophenet(tree))
        self._pairwise_depths = (feature_count - merge_steps).astype(np.int32)

    def compute_depth(self, feature_indices: Sequence[int]) -> ClusterMembershipDepth:
        """Return the membership depth of a selection; all zeros if ``feature_indices`` is empty."""
        return np.asarray(self._pairwise_depths[list(feature_indices)].max(axis=0, initial=0))


def get_averaged_cluster_counts(feature_count: int) -> range:
    """Return the cluster counts over which a similarity is averaged."""
    return range(MIN_CLUSTER_COUNT if feature_count > MIN_CLUSTER_COUNT else 1, feature_count + 1)


def compute_similarities(depths: ClusterMembershipDepth) -> FloatArray:
    """Return the mean cosine of the expanded selections for each pair of rows of ``depths``."""
    selection_count, feature_count = depths.shape
    cluster_counts = np.array(get_averaged_cluster_counts(feature_count))
    total = np.zeros((selection_count, selection_count))
    chunk_size = max(MAX_CHUNK_ELEMENTS // depths.size, 1)
    for start in range(0, len(cluster_counts), chunk_size):
        is_member = depths[:, None, :] >= cluster_counts[start : start + chunk_size, None]
        norms = np.sqrt(is_member.sum(axis=2, keepdims=True).clip(1))
        unit_vectors = (is_member / norms).reshape(selection_count, -1)
        total += unit_vectors @ unit_vectors.T
    total /= len(cluster_counts)
    # Equal selections, including empty ones, have a similarity of exactly 1.
    selection_ids = np.unique(depths, axis=0, return_inverse=True)[1]
    total[selection_ids[:, None] == selection_ids] = 1
    return total.clip(max=1, out=total)


def compute_similarity_curve(
    first: ClusterMembershipDepth, second: ClusterMembershipDepth
) -> FloatArray:
    """Return the cosine of two expanded selections at 1, 2, ... clusters."""
    if not (first.any() and second.any()):
        return np.full(len(first), float(first.any() == second.any()))
    intersection_sizes = _count_members(np.minimum(first, second))
    return intersection_sizes / np.sqrt(_count_members(first) * _count_members(second))


def _count_members(depth: ClusterMembershipDepth) -> FloatArray:
    """Return the size of the expanded selection at each cluster count."""
    return np.bincount(depth, minlength=len(depth) + 1)[:0:-1].cumsum(dtype=np.float64)[::-1]
