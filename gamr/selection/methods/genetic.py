"""A genetic algorithm over linear regressions."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gamr._utils.parameters import Integer
from gamr._utils.typing import FloatArray
from gamr.selection.base import LEAST_SQUARES_FAMILIES
from gamr.selection.data import SelectionData
from gamr.selection.numerics.least_squares import (
    compute_bic,
    compute_max_model_size,
    select_top_by_t_statistic,
)
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

type Population = NDArray[np.bool_]
"""One row per subset and one column per design column."""

ELITE_COUNT = 10
MIN_SUBSET_SIZE = 3
# Added to the diagonal of the correlation matrix, so that collinear subsets can be factorized.
RIDGE = 1e-12


@register(map={})
class Genetic(NumericMethod):
    """Minimize the BIC over subsets of three to `max_features` features by a genetic algorithm.

    Parents are drawn by binary tournament. A child is made by uniform crossover and by mutation
    with probability 1/p, and then gains or loses random features to reach a permitted size. The
    ten best subsets always survive.

    Parameters
    ----------
    population : int, default=1000
        The number of subsets per generation; more than ten.
    n_generations : int, default=50
        The number of generations after the random initial one.
    """

    kind = "wrapper"
    supported_families = LEAST_SQUARES_FAMILIES
    parameter_constraints: ClassVar = {
        "population": Integer(ELITE_COUNT + 1),
        "n_generations": Integer(1),
    }

    population: int = 1000
    n_generations: int = 50

    def _select_features(self, data: SelectionData) -> SelectionResult:
        max_features = self._resolve_max_features(data)
        rng, scorer = np.random.default_rng(data.seed), CachedBICScorer(data, max_features)
        max_size = min(self._resolve_max_columns(data), compute_max_model_size(data))
        min_size = min(MIN_SUBSET_SIZE, max_features, max_size)
        subsets = np.zeros((self.population, len(data.layout.columns)), dtype=bool)
        # With at most max_features columns, every initial subset has a finite score.
        initial_sizes = rng.integers(min_size, min(max_features, max_size) + 1, len(subsets))
        _resize_subsets(subsets, initial_sizes, rng)
        for _ in range(self.n_generations):
            ranked = subsets[np.argsort(scorer.score_subsets(subsets), kind="stable")]
            children = _create_children(ranked, len(ranked) - ELITE_COUNT, rng)
            _resize_subsets(children, children.sum(axis=1).clip(min_size, max_size), rng)
            subsets = np.vstack([ranked[:ELITE_COUNT], children])
        best_subset = subsets[scorer.score_subsets(subsets).argmin()]
        return select_top_by_t_statistic(data, np.flatnonzero(best_subset), max_features)


class CachedBICScorer:
    """Computes the BIC of subsets in batches, with memoization.

    A subset of more than `max_features` features has an infinite score.
    """

    def __init__(self, data: SelectionData, max_features: int) -> None:
        self._layout, self._max_features = data.layout, max_features
        table = np.column_stack([data.standardized, data.y])
        self._correlations = np.corrcoef(table, rowvar=False) + RIDGE * np.eye(table.shape[1])
        self._row_count = len(table)
        self._cache: dict[bytes, float] = {}

    def score_subsets(self, subsets: Population) -> FloatArray:
        """Return the BIC, up to a constant, of each of `subsets`."""
        packed = np.packbits(subsets, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel().tolist()
        misses = {key: row for row, key in enumerate(keys) if key not in self._cache}
        scores = self._compute_scores(subsets[list(misses.values())])
        self._cache.update(zip(misses, scores.tolist(), strict=True))
        return np.array([self._cache[key] for key in keys])

    def _compute_scores(self, subsets: Population) -> FloatArray:
        sizes, scores = subsets.sum(axis=1), np.full(len(subsets), np.inf)
        is_allowed = self._layout.count_features(subsets) <= self._max_features
        with_target = np.column_stack([subsets, np.ones(len(subsets), dtype=bool)])
        width = with_target.shape[1]
        for size in np.unique(sizes[is_allowed]):
            rows = is_allowed & (sizes == size)
            columns = np.flatnonzero(with_target[rows]).reshape(-1, size + 1) % width
            blocks = self._correlations.take(width * columns[:, :, None] + columns[:, None, :])
            # With the target last, the last Cholesky pivot is the norm of the residuals.
            rss = np.linalg.cholesky(blocks)[:, -1, -1] ** 2
            scores[rows] = compute_bic(rss, self._row_count, size)
        return scores


def _create_children(ranked: Population, child_count: int, rng: np.random.Generator) -> Population:
    """Apply tournament selection, crossover and mutation to `ranked`, which has the best first."""
    first, second = ranked[rng.integers(len(ranked), size=(2, 2, child_count)).min(axis=0)]
    children: Population = first ^ (
        (first ^ second) & rng.integers(2, size=first.shape, dtype=bool)
    )
    flip_count = rng.binomial(children.size, 1 / children.shape[1])
    children.flat[rng.choice(children.size, flip_count, replace=False)] ^= True
    return children


def _resize_subsets(
    subsets: Population, sizes: NDArray[np.int64], rng: np.random.Generator
) -> None:
    """Add or drop random features, mutating `subsets`, until their sizes equal `sizes`."""
    excess = subsets.sum(axis=1) - sizes
    while (rows := np.flatnonzero(excess)).size:
        can_flip = subsets[rows] == (excess[rows, None] > 0)
        counts = can_flip.sum(axis=1)
        flips = np.flatnonzero(can_flip)[counts.cumsum() - 1 - rng.integers(counts)]
        subsets[rows, flips % subsets.shape[1]] ^= True
        excess -= np.sign(excess)
