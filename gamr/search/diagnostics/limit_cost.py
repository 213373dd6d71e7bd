"""Measurement of the score that a result loses to ``max_concurvity``."""

from dataclasses import replace

import numpy as np

from gamr import _r
from gamr.data.splitting import sample_rows
from gamr.model.terms import count_coefficients
from gamr.search.constraints import ViolationKind
from gamr.search.context import SearchContext
from gamr.search.diagnostics.neighborhood import UnconstrainedNeighborhood
from gamr.search.evaluation import Evaluation
from gamr.search.findings import ExcludedFeature, LimitCost
from gamr.search.result import SearchResult
from gamr.search.row_samples import restrict_constraints
from gamr.search.subsets import Subset
from gamr.search.tuning import (
    MAX_LIMIT_COST_ADDITIONS,
    MAX_LIMIT_COST_FEATURES,
    MAX_LIMIT_COST_OPERATIONS,
)


def add_limit_cost(result: SearchResult, context: SearchContext | None = None) -> SearchResult:
    """Return ``result`` with its ``limit_cost``, unless it has one or there is no limit.

    ``context`` is that of the search, whose bases then need not be built again. The new
    evaluations are in neither ``context``, ``result.evaluations`` nor a checkpoint.
    """
    if result.limit_cost or result.constraints.max_concurvity == 1 or not result.space.candidates:
        return result
    if context is None:
        context = SearchContext(result.space, result.config, evaluations=result.evaluations)
    with _r.limit_blas_threads():
        return replace(result, limit_cost=LimitCostAnalyzer(result, context.fork()).compute_cost())


class LimitCostAnalyzer:
    """Evaluates a few subsets that the surrogate prefers to ``result.best`` without the limit."""

    def __init__(self, result: SearchResult, context: SearchContext) -> None:
        self._space, self._constraints, self._best = result.space, result.constraints, result.best
        self._context, self._operation_count = context, 0
        # A search of a subsample never builds the bases of all rows, so neither does this.
        subsample = result.config.options.subsample
        if (rows := sample_rows(self._space.data, subsample, np.random.default_rng(0))) is not None:
            context = SearchContext(self._space.take_rows(rows), result.config)
        space = self._surrogate_space = context.space
        best = replace(self._best, subset=space.find_subset(self._best.features))
        constraints = restrict_constraints(self._constraints, space)
        self._neighborhood = UnconstrainedNeighborhood(context, constraints, best)

    def compute_cost(self) -> LimitCost:
        """Evaluate the best moves and then a local optimum, as far as the budget allows."""
        moves = self._neighborhood.list_top_blocked_moves(MAX_LIMIT_COST_FEATURES)
        evaluations = {
            self._surrogate_space.candidates[feature].name: self._evaluate_move(subset)
            for feature, subset in moves.items()
        }
        if moves and all(evaluations.values()):
            self._evaluate_local_optimum(next(iter(moves.values())))
        excluded = (
            self._describe_move(name, evaluation)
            for name, evaluation in evaluations.items()
            if evaluation and self._is_better_without_limit(evaluation)
        )
        better = filter(self._is_better_without_limit, self._context.evaluations.values())
        highest = min(better, key=lambda evaluation: evaluation.sort_key, default=self._best)
        by_gain = sorted(excluded, key=lambda item: -item.gain)
        return LimitCost(highest.score, highest.features, tuple(by_gain))

    def _evaluate_local_optimum(self, start: Subset) -> None:
        """Evaluate the optimum from ``start``, then without the features that violate a limit."""
        optimum = self._neighborhood.find_local_optimum(start, MAX_LIMIT_COST_ADDITIONS)
        if (evaluation := self._evaluate_move(optimum)) is None:
            return
        violations = replace(self._constraints, max_concurvity=1).find_violations(evaluation)
        names = {violation.term.feature or "" for violation in violations}
        for feature in self._surrogate_space.find_subset(names - set(self._constraints.keep)):
            optimum = self._surrogate_space.drop_feature(optimum, feature)
        self._evaluate_move(optimum)

    def _evaluate_move(self, move: Subset) -> Evaluation | None:
        """Evaluate a subset of the surrogate's space on all rows; None if it is over the budget."""
        context, names = self._context, self._surrogate_space.get_names(move)
        subset = self._space.find_subset([*self._constraints.keep, *names])
        if subset not in context.evaluations:
            coefficient_count = count_coefficients(context.resources.get_initial_terms(subset))
            total = self._operation_count + self._space.n_rows * coefficient_count**2
            if self._operation_count and total > MAX_LIMIT_COST_OPERATIONS:
                return None
            self._operation_count = total
        return context.evaluate_subsets([subset])[0]

    def _is_better_without_limit(self, evaluation: Evaluation) -> bool:
        """Return whether ``evaluation`` scores higher, and only concurvity makes it infeasible."""
        constraints = self._constraints
        if evaluation.failure or not constraints.allows_evaluation(evaluation):
            return False
        kinds = {violation.kind for violation in constraints.find_violations(evaluation)}
        return evaluation.score > self._best.score and kinds == {ViolationKind.CONCURVITY}

    def _describe_move(self, name: str, evaluation: Evaluation) -> ExcludedFeature:
        return ExcludedFeature(
            feature=name,
            gain=evaluation.score - self._best.score,
            concurvity=evaluation.get_max_concurvity(self._constraints.measure),
            replaces=tuple(item for item in self._best.features if item not in evaluation.features),
        )
