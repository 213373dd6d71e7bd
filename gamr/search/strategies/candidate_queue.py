"""A best-first queue that promotes subsets through the surrogate's fidelities to mgcv fits."""

from collections.abc import Iterable
from enum import IntEnum, auto
from heapq import heappop, heappush
from math import inf

from gamr.search.strategies.local_search import LocalSearch
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset
from gamr.search.surrogate.estimator import Surrogate
from gamr.search.tuning import (
    ALTERNATIVE_SCORE_MARGIN,
    EVALUATION_BATCH_SIZE,
    MAX_QUEUE_EVALUATIONS,
    MAX_QUEUE_SIMULATIONS,
    MAX_SURROGATE_COST,
)


class Fidelity(IntEnum):
    """The `Surrogate` method that gave a queued score."""

    LOW = auto()
    """``estimate_neighbor_scores``"""
    MEDIUM = auto()
    """``estimate_subset``"""
    HIGH = auto()
    """``simulate_evaluation``"""


class CandidateQueue:
    """Promotes the best subset by one level, until none can be the best or a runner-up."""

    def __init__(
        self,
        state: SearchState,
        surrogate: Surrogate,
        local_search: LocalSearch,
        n_alternatives: int,
    ) -> None:
        self._state, self._cache, self._deadline = state, state.cache, state.deadline
        self._constraints = state.constraints
        self._compute_tolerance = state.space.objective.compute_surrogate_tolerance
        self._has_theta = state.space.family.estimates_theta
        self._surrogate, self._local_search = surrogate, local_search
        self._n_alternatives = n_alternatives
        self._heap: list[tuple[float, Fidelity, Subset]] = []
        self._enqueued: set[Subset] = set()
        self._simulation_count = 0
        self._surrogate_cost = 0
        self._max_underestimate = 0.0
        min_score = state.constraints.resolve_min_score(state.cache.base_score)
        self._score_floor = min_score - self._compute_tolerance(max(min_score, 0))

    def evaluate_best_subsets(self, pool: Iterable[Subset], budget: int | None = None) -> None:
        """Evaluate the best subsets in ``pool`` and in its transitive neighborhood.

        ``budget`` limits their number; by default the batch that reaches the usual limit is last.
        """
        self._enqueued = set(pool)
        for subset in sorted(self._enqueued):
            self._push_estimate(subset)
        max_count = len(self._cache.evaluations) + (budget or MAX_QUEUE_EVALUATIONS)
        # A small budget is spent one fit at a time, so that each result informs the next choice.
        batch_size = 1 if budget else EVALUATION_BATCH_SIZE
        while len(self._cache.evaluations) < max_count and (batch := self._pop_batch(batch_size)):
            for evaluation in self._cache.evaluate_subsets(batch):
                if self._constraints.is_feasible(evaluation):
                    self._record_error(evaluation.score - batch[evaluation.subset])

    def _pop_batch(self, batch_size: int) -> dict[Subset, float]:
        """Return the next subsets for mgcv with their simulated scores, assumed to be exact."""
        scores = [evaluation.score for evaluation in self._state.list_feasible()]
        batch: dict[Subset, float] = {}
        while self._heap and len(batch) < batch_size:
            min_score = max(self._compute_min_score([*scores, *batch.values()]), self._score_floor)
            if -self._heap[0][0] <= min_score or ((scores or batch) and self._deadline.is_expired):
                break
            negative_score, fidelity, subset = heappop(self._heap)
            if self._is_over_budget and not self._appears_feasible(fidelity, subset):
                continue
            if fidelity is Fidelity.HIGH:
                batch[subset] = -negative_score
            elif self._simulation_count >= MAX_QUEUE_SIMULATIONS:
                continue
            elif fidelity is Fidelity.MEDIUM:
                self._push_neighbors(subset, -negative_score)
                self._push_simulation(subset, -negative_score)
            else:
                self._surrogate_cost += len(subset) ** 3
                self._push_estimate(subset)
        return batch

    @property
    def _is_over_budget(self) -> bool:
        return self._surrogate_cost >= MAX_SURROGATE_COST

    def _appears_feasible(self, fidelity: Fidelity, subset: Subset) -> bool:
        return fidelity > Fidelity.LOW and self._surrogate.estimate_subset(subset).appears_feasible

    def _push_neighbors(self, subset: Subset, estimated_score: float) -> None:
        if self._is_over_budget:
            return
        tolerance = self._compute_tolerance(estimated_score)
        for score, neighbor in self._local_search.list_moves(subset):
            if neighbor not in self._enqueued:
                self._enqueued.add(neighbor)
                heappush(self._heap, (-(score + tolerance), Fidelity.LOW, neighbor))

    def _push_estimate(self, subset: Subset) -> None:
        estimate = self._surrogate.estimate_subset(subset)
        if estimate.is_within_tolerance:
            heappush(self._heap, (-estimate.score, Fidelity.MEDIUM, subset))

    def _push_simulation(self, subset: Subset, estimated_score: float) -> None:
        if not subset or subset in self._cache.evaluations:
            return
        self._simulation_count += 1
        simulation = self._surrogate.simulate_evaluation(subset)
        if simulation.is_within_tolerance:
            self._record_error(simulation.score - estimated_score)
            heappush(self._heap, (-simulation.score, Fidelity.HIGH, subset))

    def _compute_min_score(self, scores: list[float]) -> float:
        """Return the estimate below which a subset is neither the best nor a runner-up."""
        if len(scores) <= min(self._n_alternatives, 1):
            return -inf
        best, *others = sorted(scores, reverse=True)
        min_score = best - self._compute_tolerance(best) - 2 * self._max_underestimate
        if not self._n_alternatives:
            return min_score
        cutoff = max([best - ALTERNATIVE_SCORE_MARGIN, *others[self._n_alternatives - 1 :]])
        return min(min_score, others[0], cutoff)

    def _record_error(self, error: float) -> None:
        # The surrogate fixes theta, so an overestimate there implies underestimates elsewhere.
        underestimate = abs(error) if self._has_theta else error
        self._max_underestimate = max(self._max_underestimate, underestimate)
