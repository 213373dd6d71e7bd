"""The default strategy: explore on the surrogate, then evaluate the top candidates with mgcv."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from gamr.model.spec import FitterPolicy, choose_fitter
from gamr.model.terms import count_coefficients
from gamr.search.config import SearchOptions
from gamr.search.separation import compute_separation_threshold
from gamr.search.strategies.candidate_queue import CandidateQueue
from gamr.search.strategies.forward import ForwardSelection
from gamr.search.strategies.local_search import LocalSearch
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset, add_features
from gamr.search.tuning import EVALUATION_BATCH_SIZE, MAX_LINEARIZATIONS, MAX_NULL_MODEL_SCORE


@dataclass(frozen=True)
class StartingPoint:
    """The result of the deterministic first phase of a guided search.

    Attributes
    ----------
    incumbent : Subset
        A local optimum of the surrogate.
    single_additions : list of Subset
        The kept features with each candidate, the best first.
    is_surrogate_unreliable : bool
        Whether the classes are nearly separated, on a problem too large for many mgcv fits.
    fitter : str
        The fitter that suits the rest of the search.
    """

    incumbent: Subset
    single_additions: list[Subset]
    is_surrogate_unreliable: bool
    fitter: str


class GuidedSearch:
    """Adds the subsets that could be the best to ``state.cache``."""

    def __init__(self, state: SearchState) -> None:
        self._state, self._space, self._kept = state, state.space, state.kept
        self._cache, self._constraints = state.cache, state.constraints
        self._pruner, self._deadline = state.pruner, state.deadline
        self._get_initial_terms = state.resources.get_initial_terms
        self._linearize_at(())

    def find_starting_point(self) -> StartingPoint:
        """Alternate local search with linearization at its optimum."""
        space, kept = self._space, self._kept
        additions = [
            space.repair_subset(space.add_ancestors(add_features(kept, feature)), preferred=kept)
            for feature in range(len(space.candidates))
        ]
        additions.sort(key=self._local_search.get_sort_key, reverse=True)
        incumbent = self._local_search.find_local_optimum(kept)
        for _ in range(MAX_LINEARIZATIONS):
            if not self._relinearize_at(incumbent):
                break
            if self._is_surrogate_unreliable(incumbent):
                fitter = self._choose_fitter(space.requested_fitter, incumbent)
                return StartingPoint(incumbent, additions, True, fitter)
            incumbent = self._local_search.find_local_optimum(incumbent)
        return StartingPoint(incumbent, additions, False, space.fit_options.fitter)

    def run_search(
        self, start: StartingPoint, options: SearchOptions, rng: np.random.Generator
    ) -> None:
        """Search from ``start``, and evaluate subsets until no other is likely to be the best."""
        if start.is_surrogate_unreliable:
            ForwardSelection(self._state).run_search()
        else:
            pool = {start.incumbent, *start.single_additions[:1]}
            for restart in range(options.n_restarts):
                initial = self._kept if restart else start.incumbent
                pool |= self._evolve_population(initial, options, rng)
            self._evaluate_top_candidates(pool, options.n_alternatives)
        if not self._state.list_feasible():  # Only mgcv's fits can show that nothing is feasible.
            best_additions = start.single_additions[:EVALUATION_BATCH_SIZE]
            subsets = [self._kept] if self._kept else []
            subsets += filter(self._pruner.is_subset_admissible, best_additions)
            self._cache.evaluate_subsets(subsets or best_additions[:1])

    def _evolve_population(
        self, initial: Subset, options: SearchOptions, rng: np.random.Generator
    ) -> set[Subset]:
        """Return the best local optima from repeated perturbation, starting at ``initial``."""
        search = self._local_search
        population, stagnant_generations = [initial], 0
        for _ in range(options.n_generations):
            # Squaring the draws biases them towards the better members.
            draws = rng.random(ceil(options.memory_size / 3)) ** 2
            parents = [population[index] for index in (draws * len(population)).astype(int)]
            children = [search.perturb_and_optimize(parent, rng) for parent in parents]
            incumbent = population[0]
            population = sorted(
                {*population, *children},
                key=lambda subset: (search.get_sort_key(subset), subset),
                reverse=True,
            )[: options.memory_size]
            stagnant_generations = stagnant_generations + 1 if population[0] == incumbent else 0
            if stagnant_generations == options.patience or self._deadline.is_expired:
                break
        return set(population)

    def _evaluate_top_candidates(self, pool: set[Subset], n_alternatives: int) -> None:
        """Run a `CandidateQueue` on ``pool``, again whenever the best evaluation changes."""
        incumbent = max(sorted(pool), key=self._local_search.get_sort_key)
        self._relinearize_at(incumbent)
        for _ in range(MAX_LINEARIZATIONS):
            evaluated = {
                subset
                for subset, evaluation in self._cache.evaluations.items()
                if self._constraints.allows_evaluation(evaluation)
            }
            queue = CandidateQueue(self._state, self._surrogate, self._local_search, n_alternatives)
            queue.evaluate_best_subsets(pool | evaluated)
            feasible = self._state.list_feasible()
            if not (feasible and self._relinearize_at(feasible[0].subset)):
                break
        if incumbent and not feasible:
            self._cache.repair_infeasible_subsets([incumbent], self._constraints)
        if self._space.family.can_separate:
            self._evaluate_suspected_separation()

    def _evaluate_suspected_separation(self) -> None:
        """Evaluate the smallest subset with a far higher score but a large p-value, if any."""
        best_score = max((item.score for item in self._state.list_feasible()), default=0)
        threshold = compute_separation_threshold(self._space.objective, best_score)
        scores = self._surrogate.find_insignificant_subsets()
        if subsets := [subset for subset, score in scores.items() if score > threshold]:
            smallest = min(subsets, key=lambda subset: (len(subset), -scores[subset]))
            self._cache.evaluate_subsets([smallest])

    def _is_surrogate_unreliable(self, incumbent: Subset) -> bool:
        """Detect near separation, where gam is too slow to correct the surrogate by more fits."""
        return (
            self._space.family.is_binary
            and not self._space.base_formula
            and self._choose_fitter("auto", incumbent) == "bam"
            and self._surrogate.estimate_subset(()).score > MAX_NULL_MODEL_SCORE
        )

    def _choose_fitter(self, requested: str, subset: Subset) -> str:
        """Return the fitter for forward selection up to ``subset`` near separation."""
        coefficient_count = count_coefficients(self._get_initial_terms(subset))
        policy, row_count = FitterPolicy.NEAR_SEPARATION, self._space.n_rows
        return choose_fitter(requested, policy, row_count, coefficient_count, len(subset))

    def _relinearize_at(self, subset: Subset) -> bool:
        """Linearize at ``subset`` unless that changes nothing, and return whether it was done."""
        if self._space.family.is_least_squares or subset == self._surrogate.reference_subset:
            return False
        self._linearize_at(subset)
        return True

    def _linearize_at(self, subset: Subset) -> None:
        dispersion = None
        family = self._space.family
        is_known = family.has_known_scale and not family.estimates_theta
        if family.has_theta and not is_known and (subset or self._space.base_formula):
            dispersion = self._cache.evaluate_subsets([subset])[0].dispersion
        self._surrogate = self._state.create_surrogate(subset, dispersion)
        self._local_search = LocalSearch(self._pruner, self._surrogate, self._kept)
