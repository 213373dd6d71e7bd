"""The search for pairs and joint terms, from the best subset so far and with few mgcv fits."""

from collections.abc import Iterator

from gamr.model.terms import count_coefficients
from gamr.search.strategies.candidate_queue import CandidateQueue
from gamr.search.strategies.local_search import LocalSearch
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset, add_features, remove_feature
from gamr.search.tuning import (
    MAX_INTERACTION_EVALUATIONS,
    MAX_INTERACTION_OPERATIONS,
    MAX_INTERACTION_PASSES,
    MIN_INTERACTION_RETRIES,
)


class InteractionSearch:
    """Adds the best subset with interactions, by the surrogate, to ``state.cache``."""

    def __init__(self, state: SearchState) -> None:
        self._state, self._space, self._kept = state, state.space, state.kept
        self._pruner, self._cache = state.pruner, state.cache
        feasible = state.list_feasible()
        self._start = feasible[0].subset if feasible else state.kept
        self._dispersion = feasible[0].dispersion if feasible else None

    def run_search(self, n_alternatives: int) -> None:
        """Optimize on the surrogate, then evaluate the optimum and its best neighbors.

        Those include up to ``n_alternatives`` runners-up, as far as the fits are cheap.
        """
        if not self._pruner.is_subset_admissible(self._start):
            return
        self._linearize_at(self._start)
        optima = self._find_local_optima(self._start)
        if not self._space.family.is_least_squares and optima[0] != self._start:
            self._linearize_at(optima[0])
            optima = self._find_local_optima(optima[0])
        if incumbent := optima[0]:
            self._cache.repair_infeasible_subsets([incumbent], self._state.constraints)
        coefficient_count = count_coefficients(self._state.resources.get_initial_terms(incumbent))
        operation_count = self._space.n_rows * coefficient_count**2
        budget = min(int(MAX_INTERACTION_OPERATIONS / operation_count), MAX_INTERACTION_EVALUATIONS)
        if feasible := self._state.list_feasible():
            optima.append(feasible[0].subset)
        if not (feasible and feasible[0].subset == incumbent):  # mgcv contradicts the surrogate.
            budget = max(budget, MIN_INTERACTION_RETRIES)
        if budget:
            queue = CandidateQueue(self._state, self._surrogate, self._local_search, n_alternatives)
            queue.evaluate_best_subsets(optima, budget)

    def _linearize_at(self, subset: Subset) -> None:
        self._surrogate = self._state.create_surrogate(subset, self._dispersion)
        self._local_search = LocalSearch(self._pruner, self._surrogate, self._kept)

    def _find_local_optima(self, start: Subset) -> list[Subset]:
        """Force each absent interaction into the incumbent; return the optima, the best first."""
        search = self._local_search
        incumbent = search.find_local_optimum(start)
        optima, attempts = {incumbent}, set()
        for feature in self._space.interaction_indices * MAX_INTERACTION_PASSES:
            if self._state.deadline.is_expired:
                break
            if feature in incumbent or (incumbent, feature) in attempts:
                continue
            attempts.add((incumbent, feature))
            if insertions := list(self._iter_insertions(incumbent, feature)):
                child = max(insertions, key=search.get_sort_key)
                optima.add(child := search.find_local_optimum(child, locked=(feature,)))
                if search.get_sort_key(child) > search.get_sort_key(incumbent):
                    optima.add(incumbent := search.find_local_optimum(child))
        return sorted(sorted(optima), key=search.get_sort_key, reverse=True)

    def _iter_insertions(self, subset: Subset, feature: int) -> Iterator[Subset]:
        """Yield admissible subsets with ``feature``, its parents and most of ``subset``.

        If ``subset`` has the maximum number of interactions, each result lacks one of them.
        """
        space, remainders = self._space, [subset]
        interactions = [member for member in subset if member in space.interaction_indices]
        if len(interactions) >= space.composition.max_interactions:
            remainders = [remove_feature(subset, member) for member in interactions]
        protected = add_features(self._kept, feature)
        for remainder in remainders:
            extended = space.add_ancestors(add_features(remainder, *protected))
            if (repaired := self._pruner.repair_subset(extended, protected)) is not None:
                yield repaired
