"""Methods that do not use the target."""

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.spatial.distance import cdist

from gamr._utils.typing import FloatArray
from gamr.selection.data import SelectionData
from gamr.selection.numerics.ranking import argsort_descending
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

NEIGHBOR_FRACTION = 0.1
# The number of rows per block of pairwise distances, which bounds memory use.
BLOCK_SIZE = 256
# A smaller fraction of a feature's variance is rounding error.
VARIANCE_TOLERANCE = 1e-10


@register(map={})
class LaplacianScore(NumericMethod):
    """Select the features that vary least between neighboring rows (He, Cai and Niyogi).

    Two rows are connected if either is among the nearest tenth of the other, ties included. An edge
    has weight exp(−d²/t), where t is the median nonzero d² of the edges. At most 20,000 rows are
    accepted.
    """

    kind = "unsupervised"
    compares_row_pairs = True

    def _select_features(self, data: SelectionData) -> SelectionResult:
        return self._select_top_scores(data, -compute_laplacian_scores(data.standardized))


def compute_laplacian_scores(x: FloatArray) -> FloatArray:
    """Return the variation of each column of `x` along graph edges, divided by its variance."""
    graph = _build_neighbor_graph(x)
    squares = graph.data
    bandwidth = np.median(squares[squares > 0], overwrite_input=True) if squares.any() else 1.0
    graph.data = np.exp(-squares / bandwidth)
    degrees = graph.sum(axis=0) + graph.sum(axis=1)
    centered = x - np.average(x, axis=0, weights=degrees)
    variances = degrees @ centered**2
    covariances = 2 * (centered * (graph @ centered)).sum(axis=0)
    # A column that varies only in outlying rows with negligible weight is ranked last.
    has_variance = variances > VARIANCE_TOLERANCE * degrees.sum()
    scores = 1 - covariances / np.where(has_variance, variances, 1)
    return np.asarray(np.where(has_variance, scores, np.inf))


def _build_neighbor_graph(x: FloatArray) -> csr_array:
    """Return the squared edge lengths as an upper triangular matrix with explicit zeros."""
    neighbor_count = max(1, round(NEIGHBOR_FRACTION * len(x)))
    radii, blocks = np.empty(len(x)), []
    # Blocks are processed in reverse, so that the radii of all later rows are known.
    for start in reversed(range(0, len(x), BLOCK_SIZE)):
        rows = slice(start, start + BLOCK_SIZE)
        squares = cdist(x[rows], x, "sqeuclidean")
        radii[rows] = np.partition(squares, neighbor_count, axis=1)[:, neighbor_count]
        thresholds = np.maximum(radii[rows, None], radii[start:])
        i, j = np.nonzero(np.triu(squares[:, start:] <= thresholds, 1))
        edges = i.astype(np.int32), (j + start).astype(np.int32)
        blocks.append(csr_array((squares[edges], edges), shape=squares.shape))
    return vstack(blocks[::-1], format="csr")


@register(map={})
class FOSMOD(NumericMethod):
    """Greedily add the feature that explains the most variance of all features (Wei and Billings).

    It stops early if no residual variance remains.
    """

    kind = "unsupervised"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        x = data.standardized
        # The covariance of the residuals after regression on the selected features.
        covariance = x.T @ x / (len(x) - 1)
        selected: list[int] = []
        for _ in range(self._resolve_max_columns(data)):
            variances = covariance.diagonal()
            if not (candidates := np.flatnonzero(variances > VARIANCE_TOLERANCE)).size:
                break
            gains = (covariance[candidates] ** 2).sum(axis=1) / variances[candidates]
            selected.append(best := candidates[argsort_descending(gains)[0]])
            covariance -= np.outer(covariance[best], covariance[best] / variances[best])
        return self._select_leading_features(data, selected)
