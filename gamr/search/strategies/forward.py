"""Forward selection, for nearly separated classes, where a linearization holds for one step."""

from itertools import islice

from gamr.search.strategies.local_search import LocalSearch
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset
from gamr.search.tuning import MAX_MOVES_ESTIMATED, MIN_FORWARD_GAIN_EDF


class ForwardSelection:
    """Adds features greedily on the surrogate, then bisects the path with mgcv fits."""

    def __init__(self, state: SearchState) -> None:
        self._state, self._kept, self._objective = state, state.kept, state.space.objective
        self._cache, self._constraints = state.cache, state.constraints
        self._pruner, self._deadline = state.pruner, state.deadline

    def run_search(self) -> None:
        """Evaluate the end of the path and, if that is infeasible, bisect the path."""
        path = [self._kept]
        while not (len(path) > 1 and self._deadline.is_expired):
            if (extension := self._find_extension(path[-1])) is None:
                break
            path.append(extension)
        # The empty subset needs no evaluation.
        last_feasible = -1 if self._kept else 0
        first_infeasible, index = len(path), len(path) - 1
        while last_feasible < index < first_infeasible:
            [evaluation] = self._cache.evaluate_subsets([path[index]])
            if self._constraints.is_feasible(evaluation):
                last_feasible = index
            else:
                first_infeasible = index
            index = (last_feasible + first_infeasible) // 2

    def _find_extension(self, subset: Subset) -> Subset | None:
        """Return ``subset`` with one more feature, if one appears feasible and gains enough."""
        surrogate = self._state.create_surrogate(subset)
        score = surrogate.estimate_subset(subset).score
        min_score = score + MIN_FORWARD_GAIN_EDF * self._objective.compute_cost_per_edf(score)
        moves = LocalSearch(self._pruner, surrogate, kept=subset).list_moves(subset, min_score)
        admissible = filter(self._pruner.is_subset_admissible, (move for _, move in moves))
        for extension in islice(admissible, MAX_MOVES_ESTIMATED):
            if surrogate.estimate_subset(extension).appears_feasible:
                simulation = surrogate.simulate_evaluation(extension)
                if simulation.appears_feasible and simulation.score > min_score:
                    return extension
        return None
