"""Running searches that share their bases and evaluations."""

import logging
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from gamr import _r
from gamr._execution.runner import TaskRunner
from gamr._utils.typing import IndexArray
from gamr.data.splitting import sample_rows
from gamr.search.cache import EvaluationCache, EvaluationCallback
from gamr.search.candidate import Composition
from gamr.search.config import SearchConfig, SearchOptions
from gamr.search.constraints import Constraints
from gamr.search.deadline import Deadline
from gamr.search.evaluation import Evaluation
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.pruning import SubsetPruner
from gamr.search.resources import SearchResources
from gamr.search.result import SearchResult
from gamr.search.space import SearchSpace
from gamr.search.strategies.branch_and_bound import BranchAndBound
from gamr.search.strategies.guided import GuidedSearch
from gamr.search.strategies.harmony import HarmonySearch
from gamr.search.strategies.interaction_search import InteractionSearch
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset
from gamr.search.surrogate.problem import Problem, create_problem
from gamr.search.tuning import N_ALTERNATIVES

logger = logging.getLogger(__name__)


class SearchContext:
    """The caches of one space, for searches with ``config`` under any limits.

    Every search must have the ``concurvity_scope`` of ``config``, on which evaluations depend.

    ``evaluations`` are those of an earlier search of ``space`` with the same basis size policy.
    ``on_evaluation`` is called with each new one.

    Attributes
    ----------
    space : SearchSpace
        Its fitter becomes "bam" if the first search finds that "gam" would be too slow.
        `search_interactions` appends candidates to it.
    subsample_context : SearchContext or None
        The context of the last subsample that was searched.
    """

    resources: SearchResources
    _evaluator: SubsetEvaluator
    _problem: Problem | None

    def __init__(
        self,
        space: SearchSpace,
        config: SearchConfig,
        runner: TaskRunner | None = None,
        on_evaluation: EvaluationCallback | None = None,
        evaluations: Iterable[Evaluation] = (),
    ) -> None:
        self.config = config
        self.subsample_context: SearchContext | None = None
        self._runner = runner or TaskRunner()
        self._on_evaluation = on_evaluation
        self._create_caches(space)
        self.evaluations.update((evaluation.subset, evaluation) for evaluation in evaluations)

    @property
    def evaluations(self) -> dict[Subset, Evaluation]:
        """Every evaluation so far, by subset."""
        return self._cache.evaluations

    def evaluate_subsets(self, subsets: Iterable[Subset]) -> list[Evaluation]:
        """Return the cached or new evaluation of each of ``subsets``."""
        return self._cache.evaluate_subsets(subsets)

    def fork(self) -> Self:
        """Return a context with the same bases, whose evaluations change no checkpoint or bar."""
        forked = copy(self)
        forked._cache = EvaluationCache(self._evaluator, TaskRunner())
        forked.evaluations.update(self.evaluations)
        return forked

    def create_state(self, constraints: Constraints, deadline: Deadline) -> SearchState:
        """Return the inputs of a strategy that searches under ``constraints`` to ``deadline``."""
        pruner = SubsetPruner(self.resources, constraints)
        return SearchState(self.resources, self._cache, constraints, pruner, deadline)

    def linearize_at(self, evaluation: Evaluation) -> Problem:
        """Return the surrogate's problem at the fit of ``evaluation``. The last one is cached."""
        if self._problem is None or self._problem.subset != evaluation.subset:
            subset, dispersion = evaluation.subset, evaluation.dispersion
            self._problem = create_problem(self.resources, subset, dispersion)
        return self._problem

    def search(
        self,
        rng: np.random.Generator,
        constraints: Constraints | None = None,
        options: SearchOptions | None = None,
    ) -> SearchResult:
        """Find the feasible subset with the highest score.

        ``constraints`` and ``options`` default to those of ``config``.
        """
        constraints, options = (
            constraints or self.config.constraints,
            options or self.config.options,
        )
        config = replace(self.config, constraints=constraints, options=options)
        candidate_count, row_count = len(self.space.candidates), self.space.n_rows
        logger.info("Search started: %d candidates, %d rows.", candidate_count, row_count)
        deadline = Deadline.from_time_limit(options.time_limit)
        with _r.limit_blas_threads():
            if self.space.base_formula and not self.evaluations:
                self._evaluator.check_base_model()
            if (rows := sample_rows(self.space.data, options.subsample, rng)) is None:
                self._run_heuristic(config, deadline, rng)
                self._run_interaction_search(config, deadline)
            else:
                self._search_subsample(rows, config, rng)
            return self._finish_search(config, deadline)

    def search_interactions(self, composition: Composition, deadline: Deadline) -> SearchResult:
        """Add the interactions in ``composition`` to the space, and continue the last search."""
        constraints = self.config.constraints
        with _r.limit_blas_threads():
            self._extend_space(self.space.compose(composition))
            if self.space.interaction_indices:
                self._update_dispersion()
            if self.subsample_context is None:
                self._run_interaction_search(self.config, deadline)
            elif self.space.interaction_indices:
                result = self.subsample_context.search_interactions(composition, deadline)
                self._evaluate_on_all_rows(result.feasible[:1], constraints)
            return self._finish_search(self.config, deadline)

    def _finish_search(self, config: SearchConfig, deadline: Deadline) -> SearchResult:
        """Prove the best evaluation if ``config`` requires that, and return the result."""
        constraints, open_bound = config.constraints, None
        if config.options.exact:
            open_bound = BranchAndBound(self.create_state(constraints, deadline)).run_search()
        if not constraints.sort_feasible(self.evaluations.values()):
            if self.space.base_formula:
                self.evaluate_subsets([()])  # The result is then the base terms alone.
            elif any(map(constraints.is_inconclusive, self.evaluations.values())):
                self._evaluator.check_base_model()
        logger.info("Search finished: %d subsets evaluated.", len(self.evaluations))
        return SearchResult(self.space, config, tuple(self.evaluations.values()), open_bound)

    def _extend_space(self, space: SearchSpace) -> None:
        """Replace the space with one that appends candidates; retain the bases and evaluations."""
        evaluator, resources = (
            self._evaluator.extend_space(space),
            self.resources.extend_space(space),
        )
        cache = EvaluationCache(evaluator, self._runner, self._on_evaluation)
        cache.evaluations |= {
            subset: evaluator.attach_limits(item) for subset, item in self.evaluations.items()
        }
        self.space, self.resources, self._problem = space, resources, None
        self._evaluator, self._cache = evaluator, cache

    def _update_dispersion(self) -> None:
        """Adopt a new scale or theta, if any. Only the best subset is evaluated again under it."""
        if (space := self.space.update_dispersion()) is self.space:
            return
        evaluations, resources = self.evaluations.values(), self.resources
        ranked = self.config.constraints.sort_feasible(evaluations) or sorted(
            evaluations, key=lambda evaluation: evaluation.sort_key
        )
        self._create_caches(space)
        self.resources = replace(resources.extend_space(space), workspace=self._evaluator.workspace)
        self.evaluate_subsets(evaluation.subset for evaluation in ranked[:1])

    def _run_interaction_search(self, config: SearchConfig, deadline: Deadline) -> None:
        if self.space.interaction_indices:
            state = self.create_state(config.constraints, deadline)
            InteractionSearch(state).run_search(config.options.n_alternatives)

    def _create_caches(self, space: SearchSpace) -> None:
        basis_size, constraints = self.config.basis_size, self.config.constraints
        compute_gains, scope = constraints.min_gain is not None, constraints.concurvity_scope
        evaluator = SubsetEvaluator(space, basis_size, compute_gains, scope)
        self.space, self._evaluator = space, evaluator
        self._problem = None
        self.resources = SearchResources(space, basis_size, evaluator.workspace, evaluator.k_check)
        self._cache = EvaluationCache(evaluator, self._runner, self._on_evaluation)

    def _run_heuristic(
        self, config: SearchConfig, deadline: Deadline, rng: np.random.Generator
    ) -> None:
        state = self.create_state(config.constraints, deadline)
        if not (self.space.candidates and state.pruner.is_subset_admissible(state.kept)):
            return
        if config.options.variant == "paper":
            HarmonySearch(state).run_search(config.options, rng)
            return
        strategy = GuidedSearch(state)
        start = strategy.find_starting_point()
        # Scores from different fitters are not comparable, so an evaluation fixes the fitter.
        if self.evaluations or start.fitter == self.space.fit_options.fitter:
            strategy.run_search(start, config.options, rng)
            return
        logger.info("The classes are nearly separated: restarting with %s.", start.fitter)
        del state, strategy  # Their bases would otherwise stay in memory beside the new ones.
        self._create_caches(replace(self.space, requested_fitter=start.fitter))
        self._run_heuristic(config, Deadline.from_time_limit(config.options.time_limit), rng)

    def _search_subsample(
        self, rows: IndexArray, config: SearchConfig, rng: np.random.Generator
    ) -> None:
        """Search ``rows``, then evaluate the top candidates on all rows and repair them."""
        constraints = config.constraints
        self.subsample_context = SearchContext(
            self.space.take_rows(rows),
            config.with_options(subsample=None),
            self._runner,
            self._on_evaluation,
        )
        evaluations = sorted(
            self.subsample_context.search(rng).evaluations,
            key=lambda evaluation: (not constraints.is_feasible(evaluation), evaluation.sort_key),
        )
        self._evaluate_on_all_rows(evaluations[: N_ALTERNATIVES + 1], constraints)

    def _evaluate_on_all_rows(
        self, evaluations: Iterable[Evaluation], constraints: Constraints
    ) -> None:
        """Evaluate and repair the subsets of ``evaluations``, which are from a subsample."""
        subsets = [
            self.space.find_subset([*constraints.keep, *evaluation.features])
            for evaluation in evaluations
        ]
        self._cache.repair_infeasible_subsets(subsets, constraints)
