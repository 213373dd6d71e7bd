"""The surrogate's estimates of the subsets near the best one, without the limit on concurvity."""

from dataclasses import replace

import numpy as np

from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.evaluation import Evaluation
from gamr.search.pruning import SubsetPruner
from gamr.search.strategies.local_search import LocalSearch
from gamr.search.subsets import Subset
from gamr.search.surrogate.estimator import Surrogate
from gamr.search.tuning import MAX_BLOCKED_MOVES


class UnconstrainedNeighborhood:
    """The neighbors of ``best``, estimated without ``constraints.max_concurvity``."""

    def __init__(self, context: SearchContext, constraints: Constraints, best: Evaluation) -> None:
        resources = self._resources = context.resources
        self._space, self._evaluations, self._best = context.space, context.evaluations, best
        self._constraints, self._pruner = constraints, SubsetPruner(resources, constraints)
        self._relaxed = replace(constraints, max_concurvity=1)
        problem = self._problem = context.linearize_at(best)
        relaxed_pruner = SubsetPruner(resources, self._relaxed)
        self._surrogate = Surrogate(resources, self._relaxed, relaxed_pruner, problem)
        tolerance = self._space.objective.compute_surrogate_tolerance(best.score)
        self._min_score = self._surrogate.estimate_subset(best.subset).score + tolerance

    def find_blocked_moves(self) -> list[tuple[int, Subset]]:
        """Return ``(added feature, neighbor)`` for improving moves that exceed the limit.

        Each feature's best move comes before any feature's second best.
        """
        scores = self._surrogate.estimate_neighbor_scores(self._best.subset)
        moves = []
        for feature, feature_scores in enumerate(scores.addition_scores.T):
            rank = 0
            for row in np.argsort(-feature_scores):
                if not feature_scores[row] > self._min_score:
                    break
                subset = scores.neighborhood.get_neighbor(row, feature)
                names, columns = self._space.get_names(subset), self._space.get_columns(subset)
                if self._constraints.allows_features(names, columns):
                    moves.append((rank, -feature_scores[row], feature, subset))
                    rank += 1
        # Some of these are within the limit, so more than MAX_BLOCKED_MOVES are tested.
        top_moves = sorted(moves)[: 2 * MAX_BLOCKED_MOVES]
        return [(feature, subset) for *_, feature, subset in top_moves if self._is_blocked(subset)]

    def list_top_blocked_moves(self, count: int) -> dict[int, Subset]:
        """Return a blocked move that `is_improvement` for up to ``count`` added features."""
        moves: dict[int, Subset] = {}
        for feature, subset in self.find_blocked_moves():
            if len(moves) < count and feature not in moves and self.is_improvement(subset):
                moves[feature] = subset
        return moves

    def find_local_optimum(self, start: Subset, max_additions: int) -> Subset:
        """Improve ``start``, up to ``max_additions`` more features than ``best`` has."""
        size, constraints = len(self._best.columns) + max_additions, self._relaxed
        if constraints.allows_size(size):
            size = max(size, len(self._space.get_columns(start)))
            constraints = replace(constraints, max_features=size)
        pruner = SubsetPruner(self._resources, constraints)
        surrogate = Surrogate(self._resources, constraints, pruner, self._problem)
        kept = self._space.find_with_ancestors(constraints.keep)
        return LocalSearch(pruner, surrogate, kept).find_local_optimum(start)

    def is_improvement(self, subset: Subset) -> bool:
        """Return whether ``subset`` appears better, and feasible apart from concurvity."""
        if evaluation := self._evaluations.get(subset):
            return evaluation.score > self._best.score and self._relaxed.is_feasible(evaluation)
        estimate = self._surrogate.estimate_subset(subset)
        return estimate.appears_feasible and estimate.score > self._min_score

    def _is_blocked(self, subset: Subset) -> bool:
        if evaluation := self._evaluations.get(subset):
            return self._constraints.exceeds_concurvity(evaluation)
        # Only a fit gives the measures other than "worst".
        return not (self._pruner.limits_concurvity and self._pruner.is_subset_admissible(subset))
