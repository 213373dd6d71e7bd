"""The report's table of unselected columns, at the cost of at most one evaluation each."""

import pandas as pd

from gamr import _r
from gamr._execution.runner import TaskRunner
from gamr.data.exclusions import ExclusionReason
from gamr.model.terms import count_coefficients
from gamr.search.context import SearchContext
from gamr.search.diagnostics.causes import (
    VIOLATION_KINDS,
    Cause,
    classify_exclusion,
    extend_subset,
)
from gamr.search.diagnostics.concurvity_analysis import ConcurvityAnalysis, diagnose_concurvity
from gamr.search.diagnostics.spurious_concurvity import format_row_labels
from gamr.search.evaluation import Evaluation
from gamr.search.pruning import SubsetPruner
from gamr.search.result import SearchResult
from gamr.search.subsets import Subset, add_features


def tabulate_exclusions(result: SearchResult, runner: TaskRunner | None = None) -> pd.DataFrame:
    """Return the ``cause`` and ``reason`` for each ``feature`` that is not in ``result``.

    Unlike `explain_feature`, this makes no further fits to test a smaller ``k`` or fewer rows.
    """
    with _r.limit_blas_threads():
        rows = ExclusionAnalyzer(result, runner).list_rows()
    rows += [
        (name, Cause.SET_ASIDE.value, f"{item.description[0].upper()}{item.description[1:]}.")
        for name, item in result.space.excluded_columns.items()
        if item.reason is not ExclusionReason.BASE_TERM
    ]
    return pd.DataFrame(rows, columns=["feature", "cause", "reason"])


class ExclusionAnalyzer:
    """Adds each unselected candidate to the best subset of ``result``."""

    def __init__(self, result: SearchResult, runner: TaskRunner | None) -> None:
        self._space, self._constraints, self._best = result.space, result.constraints, result.best
        self._config = result.config
        self._features = *result.omitted_indices, *result.space.interaction_indices
        self._context = SearchContext(
            result.space, result.config, runner, evaluations=result.evaluations
        )
        self._resources = self._context.resources
        self._pruner = SubsetPruner(self._resources, self._constraints)

    def list_rows(self) -> list[tuple[str, str, str]]:
        """Return the name, cause and reason of each unselected candidate."""
        subsets = {
            feature: extend_subset(self._space, self._best.subset, feature)
            for feature in self._features
            if feature not in self._best.subset
        }
        self._context.evaluate_subsets(filter(self._needs_evaluation, subsets.values()))
        rows = []
        for feature, subset in subsets.items():
            cause, reason = self._analyze_addition(feature, subset)
            rows.append((self._space.candidates[feature].name, cause.value, reason))
        return rows

    def _needs_evaluation(self, subset: Subset) -> bool:
        """Return whether worst concurvity alone does not explain the exclusion of ``subset``."""
        sized_terms = self._resources.get_initial_terms(subset)
        is_too_large = count_coefficients(sized_terms) > self._space.n_rows
        return is_too_large or self._pruner.is_model_admissible(sized_terms)

    def _analyze_addition(self, feature: int, subset: Subset) -> tuple[Cause, str]:
        constraints, added = self._constraints, self._context.evaluations.get(subset)
        if added and not self._violates_worst_concurvity(added):
            cause = classify_exclusion(added, self._best, self._config)
            return cause, self._describe_evaluation(cause, added)

        limit = constraints.max_concurvity
        analysis = ConcurvityAnalysis.from_subset(
            self._resources, subset, added, constraints.concurvity_scope
        )
        diagnosis = diagnose_concurvity(analysis, limit)
        spurious_cause = diagnosis.cause if diagnosis else None
        cause = classify_exclusion(added, self._best, self._config, spurious_cause)
        if diagnosis is None:
            detail = self._describe_redundancy(feature, subset)
        elif diagnosis.extreme_rows:
            labels = self._space.data.get_row_labels(diagnosis.extreme_rows)
            detail = f"That is owed to {format_row_labels(labels)}."
        else:
            detail = "On so few rows, shuffled columns reach that too."
        term, _ = analysis.sized_terms[int(analysis.worst.argmax())]
        violation = f"{term.label} has concurvity {analysis.worst.max():.3f}, above {limit:g}"
        return cause, f"With it, {violation}. {detail}"

    def _violates_worst_concurvity(self, added: Evaluation) -> bool:
        if added.failure or self._constraints.measure != "worst":
            return False
        return self._constraints.exceeds_concurvity(added)

    def _describe_evaluation(self, cause: Cause, added: Evaluation) -> str:
        if added.failure:
            return f"With it there is no usable fit: {added.failure}."
        if kind := VIOLATION_KINDS.get(cause):
            violations = self._constraints.find_violations(added)
            return f"With it, {next(item for item in violations if item.kind is kind)}."
        endings = {
            Cause.MAX_FEATURES: "but there are too many features.",
            Cause.INTERACTIONS: f"but interactions is {self._config.interactions}.",
            Cause.MISSED: "which the search missed. Search with more restarts.",
            Cause.LOWER_SCORE: f"against {self._best.score:.4f} without.",
        }
        return f"With it the score is {added.score:.4f}, {endings[cause]}"

    def _describe_redundancy(self, feature: int, subset: Subset) -> str:
        required = self._space.add_ancestors((feature,))

        def compute_concurvity_with(*others: int) -> float:
            sized_terms = self._resources.get_initial_terms(add_features(required, *others))
            return float(self._pruner.compute_worst_concurvity(sized_terms).max())

        others = set(subset).difference(required)
        if compute_concurvity_with() > self._constraints.max_concurvity or not others:
            if self._space.candidates[feature].is_pair:
                return "It and its two main effects exceed the limit without any other feature."
            return "The base terms alone can explain it."
        nearest = max(sorted(others), key=compute_concurvity_with)
        return f"It overlaps most with {self._space.candidates[nearest].name}."
