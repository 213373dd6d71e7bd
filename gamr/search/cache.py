"""Memoization of evaluations, in memory and in the checkpoint."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

from gamr._execution.runner import TaskRunner
from gamr.model.terms import SizedTerms
from gamr.search.constraints import Constraints
from gamr.search.deadline import Deadline
from gamr.search.evaluation import Evaluation, FailureKind
from gamr.search.evaluator import BasisSizes, SubsetEvaluator
from gamr.search.storage import (
    EVALUATION_KEY_PREFIX,
    FIT_STEP_KEY_PREFIX,
    RECORD_FORMATS,
    compute_evaluator_key,
)
from gamr.search.subsets import Subset

type FitRequest = tuple[Subset, BasisSizes]
"""A subset, and the basis sizes of its next fit."""

type FitOutcome = Evaluation | FitRequest
type EvaluationCallback = Callable[[Evaluation], None]


class EvaluationCache:
    """Evaluates each subset at most once, through ``runner``.

    ``on_evaluation`` is called with each evaluation that is computed rather than restored.

    Attributes
    ----------
    evaluations : dict
        The evaluations by subset, in the order of request, which is independent of ``n_jobs``.
    """

    def __init__(
        self,
        evaluator: SubsetEvaluator,
        runner: TaskRunner,
        on_evaluation: EvaluationCallback | None = None,
    ) -> None:
        self.evaluations: dict[Subset, Evaluation] = {}
        self._evaluator = evaluator
        self._space = evaluator.space
        self._dispatcher = runner.create_dispatcher(evaluator, defer_workers=True)
        self._on_evaluation = on_evaluation
        self._next_sizes: dict[Subset, BasisSizes] = {}

    @property
    def base_score(self) -> float:
        """`SubsetEvaluator.base_score`."""
        return self._evaluator.base_score

    def get_next_terms(self, subset: Subset) -> SizedTerms:
        """Return the terms of the next fit of ``subset``, which has no evaluation yet."""
        return self._evaluator.get_sized_terms(subset, self._next_sizes.get(subset))

    def evaluate_subsets(self, subsets: Iterable[Subset]) -> list[Evaluation]:
        """Return the cached or new evaluation of each of ``subsets``."""
        subsets = list(subsets)
        self._run_requests(EVALUATION_KEY_PREFIX, _evaluate_request, subsets)
        return [self.evaluations[subset] for subset in subsets]

    def run_fit_step(self, subsets: Iterable[Subset], deadline: Deadline) -> None:
        """Fit each of ``subsets`` once, until ``deadline``. A fit may only increase ``k``."""
        self._run_requests(FIT_STEP_KEY_PREFIX, partial(_fit_request, deadline=deadline), subsets)

    def repair_infeasible_subsets(self, subsets: list[Subset], constraints: Constraints) -> None:
        """Evaluate ``subsets``, removing one violating feature per iteration.

        Features in ``constraints.keep`` are never removed. Iteration stops when a subset is empty
        or has no removable violation. All evaluations are cached.
        """
        space = self._space
        kept = space.find_with_ancestors(constraints.keep)

        def drop_violating_feature(evaluation: Evaluation) -> Subset:
            for violation in constraints.find_violations(evaluation):
                name = violation.term.feature
                if name and (feature := space.feature_indices[name]) not in kept:
                    return space.drop_feature(evaluation.subset, feature)
            return ()

        while subsets:
            subsets = list(
                filter(None, map(drop_violating_feature, self.evaluate_subsets(subsets)))
            )

    def _run_requests(
        self,
        key_prefix: str,
        function: Callable[[SubsetEvaluator, FitRequest], FitOutcome],
        subsets: Iterable[Subset],
    ) -> None:
        requests = [
            (subset, tuple(k for _, k in self.get_next_terms(subset)))
            for subset in dict.fromkeys(subsets)
            if subset not in self.evaluations
        ]
        outcomes, completions = self._dispatcher.submit_tasks(
            function,
            requests,
            get_key=lambda index: (key_prefix, self._evaluator_key, requests[index]),
            formats=RECORD_FORMATS,
            should_store=_should_store,
        )
        try:
            for index, outcome in completions:
                if self._on_evaluation and isinstance(outcome, Evaluation):
                    self._on_evaluation(outcome)
                outcomes[index] = outcome
        finally:  # Completed fits are kept after a KeyboardInterrupt too.
            for index in sorted(outcomes):
                if isinstance(outcome := outcomes[index], Evaluation):
                    self.evaluations[outcome.subset] = self._evaluator.attach_limits(outcome)
                else:
                    subset, sizes = outcome
                    self._next_sizes[subset] = sizes

    @cached_property
    def _evaluator_key(self) -> tuple[object, ...]:
        evaluator = self._evaluator
        return compute_evaluator_key(
            self._space, evaluator.basis_size, evaluator.compute_gains, evaluator.concurvity_scope
        )


def _should_store(request: FitRequest, outcome: FitOutcome) -> bool:
    """Reject a skipped fit, and an R error, whose cause (such as memory) may be temporary."""
    failure = outcome.failure if isinstance(outcome, Evaluation) else None
    return outcome != request and not (failure and failure.kind is FailureKind.MGCV_ERROR)


def _evaluate_request(evaluator: SubsetEvaluator, request: FitRequest) -> FitOutcome:
    return evaluator.evaluate_subset(*request)


def _fit_request(evaluator: SubsetEvaluator, request: FitRequest, deadline: Deadline) -> FitOutcome:
    """Fit once, or return ``request`` unchanged if ``deadline`` has expired."""
    if deadline.is_expired:
        return request
    outcome = evaluator.fit_once(*request)
    return outcome if isinstance(outcome, Evaluation) else (request[0], outcome)
