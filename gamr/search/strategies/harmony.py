"""The published hybrid of harmony search and a genetic algorithm: ``variant="paper"``."""

import numpy as np

from gamr._utils.typing import BoolArray
from gamr.search.config import SearchOptions
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset, add_features


class HarmonySearch:
    """Takes the paper's steps, but skips the fits that cannot affect the next generation."""

    def __init__(self, state: SearchState) -> None:
        self._space, self._kept = state.space, state.kept
        self._cache, self._constraints = state.cache, state.constraints
        self._pruner, self._deadline = state.pruner, state.deadline

    def run_search(self, options: SearchOptions, rng: np.random.Generator) -> None:
        """Evolve ``options.n_restarts`` independent populations."""
        for _ in range(options.n_restarts):
            self._evolve_population(options, rng)
            if self._deadline.is_expired:
                break

    def _evolve_population(self, options: SearchOptions, rng: np.random.Generator) -> None:
        population = [self._draw_subset(rng) for _ in range(options.memory_size)]
        survivors = self._select_survivors(population)
        inheritance_rates = np.geomspace(*options.hmcr, options.n_generations)
        mutation_rates = np.geomspace(*options.mutation, options.n_generations)
        stagnant_generations = 0
        for inheritance_rate, mutation_rate in zip(inheritance_rates, mutation_rates, strict=True):
            children = [
                self._mutate_subset(survivors[rng.integers(len(survivors))], mutation_rate, rng)
                if rng.random() < inheritance_rate
                else self._draw_subset(rng)
                for _ in range(options.memory_size - len(survivors))
            ]
            incumbent, survivors = survivors[0], self._select_survivors(survivors + children)
            stagnant_generations = stagnant_generations + 1 if survivors[0] == incumbent else 0
            if stagnant_generations == options.patience or self._deadline.is_expired:
                break

    def _select_survivors(self, population: list[Subset]) -> list[Subset]:
        """Return the best eligible member, then the others that score above their mean.

        The feasible members of ``population`` are eligible, or all if none is feasible.
        """
        members = [member for member in population if member]
        admissible = filter(self._pruner.is_subset_admissible, members)
        eligible = self._constraints.sort_feasible(self._cache.evaluate_subsets(admissible))
        if not eligible:
            eligible = sorted(self._cache.evaluate_subsets(members), key=lambda item: item.sort_key)
        mean_score = np.mean([item.score for item in eligible if item.terms] or [np.inf])
        above_mean = [item for item in eligible[1:] if item.score > mean_score]
        return [item.subset for item in eligible[:1] + above_mean] or population[:1]

    def _draw_subset(self, rng: np.random.Generator) -> Subset:
        return self._mutate_subset((), 0.5, rng)

    def _mutate_subset(self, parent: Subset, rate: float, rng: np.random.Generator) -> Subset:
        """Flip each feature of ``parent`` with probability ``rate``, and restore validity."""
        candidate_count = len(self._space.candidates)
        mask: BoolArray = rng.random(candidate_count) < rate
        mask[list(parent)] ^= True
        mask[list(self._kept)] = False
        max_features = self._constraints.max_features or candidate_count
        remaining_capacity = max(max_features - len(self._kept), 0)
        features = rng.permutation(np.flatnonzero(mask))[:remaining_capacity].tolist()
        subset = add_features(self._kept, *features)
        return self._space.repair_subset(subset, preferred=self._kept)
