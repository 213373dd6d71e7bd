"""Detection of candidates that exceed ``max_concurvity`` only because of the base terms."""

from dataclasses import replace

import numpy as np

from gamr.model.terms import TermRole
from gamr.search.concurvity_scope import CANDIDATES, is_in_scope
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.findings import BaseOverlap
from gamr.search.pruning import SubsetPruner
from gamr.search.result import SearchResult
from gamr.search.subsets import Subset
from gamr.search.surrogate.estimator import Surrogate
from gamr.search.tuning import MAX_BLOCKED_MOVES


def find_base_overlap(context: SearchContext, constraints: Constraints) -> BaseOverlap | None:
    """Return what the base terms exclude from the search in ``context``; None if nothing."""
    space = context.space
    if not (
        space.candidates
        and constraints.max_concurvity < 1
        and is_in_scope(TermRole.BASE, constraints.concurvity_scope)
        and any(term.role is TermRole.BASE for term in space.base_terms)
    ):
        return None
    analyzer = BaseOverlapAnalyzer(context, constraints)
    overlap = BaseOverlap(analyzer.list_improving_features(), analyzer.excludes_all_candidates())
    return overlap if overlap.features or overlap.excludes_all else None


class BaseOverlapAnalyzer:
    """Compares the surrogate's estimates under the two scopes, without a fit by mgcv."""

    def __init__(self, context: SearchContext, constraints: Constraints) -> None:
        self._context, self._space, self._constraints = context, context.space, constraints
        config = replace(context.config, constraints=constraints)
        self._best = SearchResult(self._space, config, tuple(context.evaluations.values())).best
        self._relaxed = self._create_surrogate(replace(constraints, concurvity_scope=CANDIDATES))
        self._strict = self._create_surrogate(replace(constraints, min_gain=None))

    def excludes_all_candidates(self) -> bool:
        """Return whether each candidate exceeds the limit beside the base terms alone."""
        features = self._space.additive_indices
        return not self._best.subset and all(self._is_blocked((index,)) for index in features)

    def list_improving_features(self) -> tuple[str, ...]:
        """Return the features of blocked moves that the scope "candidates" would accept.

        They are in order of decreasing estimated gain.
        """
        best, space = self._best, self._space
        tolerance = space.objective.compute_surrogate_tolerance(best.score)
        min_score = self._relaxed.estimate_subset(best.subset).score + tolerance
        if not np.isfinite(min_score):
            return ()
        scores = self._relaxed.estimate_neighbor_scores(best.subset)
        moves = scores.neighborhood.list_moves(
            np.full_like(scores.remainder_scores, -np.inf),
            scores.addition_scores,
            min_score,
            protected=space.find_subset(self._constraints.keep),
        )
        gains: dict[int, float] = {}
        for _, subset in moves[: 2 * MAX_BLOCKED_MOVES]:
            [feature] = set(subset) - set(best.subset)
            if feature not in gains and self._is_blocked(subset):
                estimate = self._relaxed.estimate_subset(subset)
                if estimate.appears_feasible and estimate.score > min_score:
                    gains[feature] = estimate.score - min_score
        return space.get_names(tuple(sorted(gains, key=lambda feature: -gains[feature])))

    def _is_blocked(self, subset: Subset) -> bool:
        """Return whether ``subset`` exceeds the limit when the base terms count."""
        if evaluation := self._context.evaluations.get(subset):
            return self._constraints.exceeds_concurvity(evaluation)
        if self._strict.estimate_subset(subset).satisfies_other_constraints:
            return False
        # A subset with more coefficients than rows has no score under either scope.
        return bool(np.isfinite(self._relaxed.estimate_subset(subset).score))

    def _create_surrogate(self, constraints: Constraints) -> Surrogate:
        resources, problem = self._context.resources, self._context.linearize_at(self._best)
        return Surrogate(resources, constraints, SubsetPruner(resources, constraints), problem)
