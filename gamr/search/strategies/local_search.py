"""Iterated local search on the surrogate."""

from functools import cached_property
from itertools import islice
from math import inf

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.search.pruning import SubsetPruner
from gamr.search.subsets import Subset, add_features
from gamr.search.surrogate.estimator import Surrogate
from gamr.search.tuning import MAX_MOVES_CHECKED, MAX_MOVES_ESTIMATED, PERTURBATION_DROP_PROBABILITY


class LocalSearch:
    """Adds, removes and swaps features among admissible subsets that contain ``kept``."""

    def __init__(self, pruner: SubsetPruner, surrogate: Surrogate, kept: Subset) -> None:
        self._pruner = pruner
        self._surrogate = surrogate
        self._kept = kept
        self._successors: dict[tuple[Subset, Subset], Subset] = {}

    def get_sort_key(self, subset: Subset) -> tuple[float, float]:
        """Return a key for ``subset`` that sorts the best estimate last."""
        return self._surrogate.estimate_subset(subset).sort_key

    def list_moves(
        self, subset: Subset, min_score: float = -inf, locked: Subset = ()
    ) -> list[tuple[float, Subset]]:
        """Return ``(score, neighbor)`` for neighbors above ``min_score`` that keep ``locked``."""
        scores = self._surrogate.estimate_neighbor_scores(subset)
        return scores.neighborhood.list_moves(
            scores.remainder_scores, scores.addition_scores, min_score, (*self._kept, *locked)
        )

    def find_local_optimum(self, subset: Subset, locked: Subset = ()) -> Subset:
        """Move from ``subset`` while the estimate improves, without removing ``locked``."""
        while True:
            if (subset, locked) not in self._successors:
                self._successors[subset, locked] = self._find_successor(subset, locked)
            if self._successors[subset, locked] == subset:
                return subset
            subset = self._successors[subset, locked]

    def perturb_and_optimize(self, parent: Subset, rng: np.random.Generator) -> Subset:
        """Force one or two features into ``parent``, drop others, and find a local optimum."""
        gains = self._marginal_gains.copy()
        gains[list(parent)] = 0
        if not gains.any():
            return parent
        # An equal mixture of sampling in proportion to gain and uniform sampling.
        probabilities = (gains / gains.sum() + (gains > 0) / np.count_nonzero(gains)) / 2
        drawn = rng.choice(len(gains), rng.integers(1, 3), p=probabilities)
        forced = add_features((), *drawn.tolist())
        retained = [
            feature
            for feature in parent
            if feature in self._kept or rng.random() > PERTURBATION_DROP_PROBABILITY
        ]
        child = self._pruner.repair_subset(
            add_features(forced, *retained), protected=add_features(forced, *self._kept)
        )
        if child is None:
            return parent
        return self.find_local_optimum(self.find_local_optimum(child, locked=forced))

    @cached_property
    def _marginal_gains(self) -> FloatArray:
        """Each feature's gain over the kept features; 0 only if it cannot be added to them."""
        scores = self._surrogate.estimate_neighbor_scores(self._kept)
        additions = scores.addition_scores[0]
        gains = np.maximum(additions - scores.remainder_scores[0], 1e-12)
        return np.asarray(np.where(additions > -inf, gains, 0))

    def _find_successor(self, subset: Subset, locked: Subset) -> Subset:
        """Return the first neighbor with a better estimate, or else ``subset``."""
        current = self._surrogate.estimate_subset(subset)
        if current.normalized_violation > 0:
            # Removals come first, because they are the most likely to restore feasibility.
            moves = self.list_moves(subset, -inf, locked)
            moves.sort(key=lambda move: len(move[1]) >= len(subset))
        else:
            moves = self.list_moves(subset, current.score, locked)
        neighbors = (neighbor for _, neighbor in islice(moves, MAX_MOVES_CHECKED))
        admissible = filter(self._pruner.is_subset_admissible, neighbors)
        for neighbor in islice(admissible, MAX_MOVES_ESTIMATED):
            if self.get_sort_key(neighbor) > current.sort_key:
                return neighbor
        return subset
