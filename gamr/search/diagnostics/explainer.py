"""The counterfactual fits that show why one feature is selected or excluded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from math import comb

import numpy as np

from gamr import _r
from gamr._execution.runner import TaskRunner
from gamr._utils.text import format_list
from gamr.errors import InputError
from gamr.model.terms import MIN_K, SizedTerms, TermRole
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.concurvity_scope import is_in_scope
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.diagnostics.causes import Cause, classify_exclusion, extend_subset
from gamr.search.diagnostics.concurvity_analysis import (
    ConcurvityAnalysis,
    diagnose_concurvity,
    find_max_admissible_k,
)
from gamr.search.diagnostics.explanation import Explanation
from gamr.search.diagnostics.feature_lookup import (
    NO_INTERACTIONS_MESSAGE,
    FeatureQuery,
    add_pair_candidate,
    find_candidate,
    find_pair_exclusion,
    parse_query,
)
from gamr.search.diagnostics.scenario import Scenario
from gamr.search.evaluation import Evaluation, Failure, FailureKind
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.interaction_forms import find_form_decision
from gamr.search.pruning import SubsetPruner
from gamr.search.result import SearchResult
from gamr.search.subsets import Subset, add_features, remove_feature
from gamr.search.tuning import MAX_FITTED_GROUPS, MAX_MEASURED_GROUPS


def explain_feature(
    result: SearchResult, feature: str | Sequence[str], runner: TaskRunner | None = None
) -> Explanation:
    """Explain why ``feature`` is in or out of ``result``, which is not modified.

    ``feature`` is the name of a column, a pair or a joint term, or the columns of one.
    """
    query = parse_query(result, feature)
    if (index := find_candidate(result, query)) is None:
        return _explain_non_candidate(result, query, runner)
    is_selected = index in result.best.subset
    explain = (
        FeatureExplainer.explain_selected if is_selected else FeatureExplainer.explain_excluded
    )
    return _run_explainer(result, query, index, runner, explain)


def _explain_non_candidate(
    result: SearchResult, query: FeatureQuery, runner: TaskRunner | None
) -> Explanation:
    name = ":".join(query.columns)
    if query.is_joint:
        raise InputError(
            f"explain names a joint term of {format_list(query.columns)}, which is not a "
            "candidate. Add those columns to joint (--joint), or explain a pair as 'a:b'."
        )
    if not query.is_pair:
        reason = result.space.excluded_columns[name].description
    elif not result.config.interactions:
        raise InputError(NO_INTERACTIONS_MESSAGE.format(name))
    elif not (reason := find_pair_exclusion(result, query.columns) or ""):
        result = add_pair_candidate(result, query.columns)
        index = find_candidate(result, query)
        assert index is not None
        return _run_explainer(result, query, index, runner, FeatureExplainer.explain_screened_out)
    evaluation = Evaluation((), (name,), failure=Failure(FailureKind.EXCLUDED_COLUMN, reason))
    scenario = Scenario(evaluation, result.constraints, result.config.basis_size)
    return Explanation(name, Cause.SET_ASIDE.value, {"set aside": scenario}, result.rule)


def _run_explainer(
    result: SearchResult,
    query: FeatureQuery,
    index: int,
    runner: TaskRunner | None,
    explain: Callable[[FeatureExplainer], Cause],
) -> Explanation:
    candidate = result.space.candidates[index]
    with _r.limit_blas_threads():
        explainer = FeatureExplainer(result, candidate.name, runner)
        cause = explain(explainer)
    decisions = {term.label: find_form_decision(result.space, term) for term in candidate.terms}
    forms = {label: decision for label, decision in decisions.items() if decision}
    is_joint_column = len(query.columns) == 1 and candidate.is_joint
    return Explanation(
        feature=query.columns[0] if is_joint_column else candidate.name,
        cause=cause.value,
        scenarios=explainer.scenarios,
        rule=result.rule,
        forms=forms,
        joint_term=candidate.name if is_joint_column else None,
    )


class FeatureExplainer:
    """Collects the ``scenarios`` of the candidate ``name``, under their documented names."""

    def __init__(self, result: SearchResult, name: str, runner: TaskRunner | None) -> None:
        self._space, self._config, self._best = result.space, result.config, result.best
        self._constraints, self._basis_size = result.constraints, result.config.basis_size
        self._name, self._feature = name, result.space.feature_indices[name]
        self._scope = result.constraints.concurvity_scope
        self._runner = runner or TaskRunner()
        self._context = SearchContext(
            self._space, self._config, self._runner, evaluations=result.evaluations
        )
        self.scenarios = {"selected": self._create_scenario(self._best)}

    def explain_selected(self) -> Cause:
        """Fit and search without the selected feature, and return why it is selected."""
        constraints, space = self._constraints, self._space
        remainder = space.drop_feature(self._best.subset, self._feature)
        self.scenarios["dropped"] = self._evaluate_scenario(remainder)
        if adjustment := space.adjustment:  # No score can make a search omit these.
            if self._name in adjustment.treatment:
                return Cause.TREATMENT
            if self._name in adjustment.predictors:
                return Cause.CONFOUNDER
        keep = [name for name in constraints.keep if space.find_subset([name]) != (self._feature,)]
        exclude = [*constraints.exclude, self._name]
        self._add_search_scenario("best without", replace(constraints, keep=keep, exclude=exclude))
        if alternative := self.scenarios.get("best without"):
            subset = alternative.evaluation.subset
            if not set(subset) <= set(self._best.subset):
                self.scenarios["put back"] = self._evaluate_addition(subset)
        if len(keep) < len(constraints.keep):
            return Cause.KEPT
        return Cause.NEEDED_BY_PAIR if self._needs_pair_exemption() else Cause.CHOSEN

    def explain_screened_out(self) -> Cause:
        """Fit the selected features with a pair that the screening did not offer."""
        self.scenarios["added"] = self._evaluate_addition(self._best.subset)
        return Cause.SCREENED_OUT

    def explain_excluded(self) -> Cause:
        """Fit and search with the excluded feature, and return why it is excluded."""
        constraints = self._constraints
        added = self.scenarios["added"] = self._evaluate_addition(self._best.subset)
        spurious_cause = self._find_spurious_cause(added)
        cause = classify_exclusion(added.evaluation, self._best, self._config, spurious_cause)
        if cause is Cause.REDUNDANT:
            self.scenarios["smallest group"] = self._find_smallest_group(added)
        keep = sorted({*constraints.keep, self._name})
        kept = self._space.find_with_ancestors(keep)
        size = max(len(keep), len(self._space.get_columns(kept)))
        if self._space.is_valid_subset(kept) and constraints.allows_size(size):
            exclude = [name for name in constraints.exclude if name != self._name]
            self._add_search_scenario("best with", replace(constraints, keep=keep, exclude=exclude))
        return cause

    def _needs_pair_exemption(self) -> bool:
        """Return whether the feature is a selected pair's parent, and is not significant itself."""
        significance = self._best.significance
        if not any(
            self._name in significance.interactions[n] for n in self._best.interaction_names
        ):
            return False
        p_values = {str(term.feature): p for term, p in self._best.compute_feature_p_values()}
        limits = significance.list_limits(self._constraints.alpha, list(p_values))
        return not p_values[self._name] <= limits[list(p_values).index(self._name)]

    def _evaluate_addition(self, subset: Subset) -> Scenario:
        """Evaluate ``subset`` with the feature, even if that exceeds ``interactions``."""
        scenario = self._evaluate_scenario(extend_subset(self._space, subset, self._feature))
        return replace(scenario, max_interactions=self._config.interactions)

    def _find_spurious_cause(self, added: Scenario) -> Cause | None:
        """Return TOO_FEW_ROWS or EXTREME_ROWS if that is what makes ``added`` infeasible."""
        evaluation, limit = added.evaluation, self._constraints.max_concurvity
        if evaluation.failure:
            if evaluation.failure.kind is FailureKind.TOO_MANY_COEFFICIENTS:
                self._add_smaller_k_scenario(self._context, evaluation.subset)
            return None
        if not (added.concurvity_violations and self._constraints.measure == "worst"):
            return None
        resources = self._context.resources
        analysis = ConcurvityAnalysis.from_subset(
            resources, evaluation.subset, evaluation, self._scope
        )
        self.scenarios["added"] = self._add_permutation_thresholds(added, analysis)
        if (diagnosis := diagnose_concurvity(analysis, limit)) is None:
            return None
        if not diagnosis.extreme_rows:
            self._add_smaller_k_scenario(self._context, evaluation.subset)
        elif not self._confirm_extreme_rows(evaluation.features, diagnosis.extreme_rows):
            return None
        return diagnosis.cause

    def _confirm_extreme_rows(self, features: tuple[str, ...], rows: tuple[int, ...]) -> bool:
        """Refit ``features`` without ``rows``; return whether no redundancy remains."""
        space = self._space.take_rows(np.delete(np.arange(self._space.n_rows), rows))
        context = SearchContext(space, self._config, replace(self._runner, n_jobs=None))
        [refit] = context.evaluate_subsets([space.find_subset(features)])
        if refit.failure:
            return False
        labels = self._space.data.get_row_labels(rows)
        scenario = replace(self._create_scenario(refit), excluded_rows=labels)
        self.scenarios["without rows"] = scenario
        if scenario.concurvity_violations:
            analysis = ConcurvityAnalysis.from_subset(
                context.resources, refit.subset, refit, self._scope
            )
            self.scenarios["without rows"] = self._add_permutation_thresholds(scenario, analysis)
            if not analysis.is_explained_by_chance(self._constraints.max_concurvity):
                return False
            self._add_smaller_k_scenario(context, refit.subset)
        return True

    def _add_permutation_thresholds(
        self, scenario: Scenario, analysis: ConcurvityAnalysis
    ) -> Scenario:
        """Return ``scenario`` with the thresholds of the feature and of each violating term."""
        violating = [violation.term for violation in scenario.concurvity_violations]
        terms = (term for term in scenario.evaluation.terms if is_in_scope(term.role, self._scope))
        thresholds = {
            term.label: analysis.compute_permutation_threshold(index)
            for index, term in enumerate(terms)
            if term in violating or (term.feature == self._name and term.role is TermRole.FEATURE)
        }
        return replace(scenario, permutation_thresholds=thresholds)

    def _add_smaller_k_scenario(self, context: SearchContext, subset: Subset) -> None:
        """Add the largest ``k`` at which ``subset`` is within the limit, if there is one.

        A ``k`` that may grow is preferred to a fixed one.
        """
        constraints = self._constraints
        max_k = find_max_admissible_k(context.resources, constraints, subset) or 0
        without_rows = self.scenarios.get("without rows")
        excluded_rows = without_rows.excluded_rows if without_rows else ()
        compute_gains = constraints.min_gain is not None
        for grow_k in dict.fromkeys([self._basis_size.grow_k, False]):
            for k in range(max_k, MIN_K - 1, -1):
                basis_size = BasisSizePolicy(k, grow_k)
                evaluator = SubsetEvaluator(context.space, basis_size, compute_gains, self._scope)
                refit = evaluator.evaluate_subset(subset)
                scenario = Scenario(refit, constraints, basis_size, excluded_rows=excluded_rows)
                if not (refit.failure or scenario.concurvity_violations):
                    self.scenarios["smaller k"] = scenario
                    return

    def _find_smallest_group(self, added: Scenario) -> Scenario:
        """Find the fewest selected features with which the feature exceeds the limit.

        If it is within the limit in ``added``, find those with which another term exceeds it.
        """

        def violates_itself(scenario: Scenario) -> bool:
            return any(item.term.feature == self._name for item in scenario.concurvity_violations)

        own_terms_only = violates_itself(added)
        for subset in self._iter_groups(added.evaluation.subset, own_terms_only):
            group = self._evaluate_scenario(subset)
            if violates_itself(group) if own_terms_only else group.concurvity_violations:
                return group
        return added

    def _iter_groups(self, added: Subset, own_terms_only: bool) -> Iterator[Subset]:
        """Yield the feature with groups that could exceed the limit, by size and then concurvity.

        The groups are from ``added``. With ``own_terms_only``, only the concurvity of the feature's
        own terms counts.
        """
        feature, selected = self._feature, remove_feature(added, self._feature)
        resources, limit = self._context.resources, self._constraints.max_concurvity
        pruner = SubsetPruner(resources, self._constraints)
        own_terms = self._space.candidates[feature].terms

        def compute_concurvity(sized_terms: SizedTerms) -> float:
            mask = [term in own_terms or not own_terms_only for term, _ in sized_terms]
            return float(pruner.compute_worst_concurvity(sized_terms)[mask].max())

        def can_exceed_limit(subset: Subset) -> bool:
            # No measure exceeds the worst concurvity of the largest bases.
            largest = self._basis_size.maximize_k(resources.get_initial_terms(subset))
            has_parents = self._space.add_ancestors(subset) == subset
            return has_parents and compute_concurvity(largest) > limit

        top_group: Subset = (feature,)
        for size in range(0 if self._space.base_formula else 1, len(selected)):
            if comb(len(selected), size) <= MAX_MEASURED_GROUPS:
                groups = [add_features(group, feature) for group in combinations(selected, size)]
            else:
                groups = [add_features(top_group, f) for f in selected if f not in top_group]
            groups.sort(
                key=lambda group: compute_concurvity(resources.get_initial_terms(group)),
                reverse=True,
            )
            top_group = groups[0]
            yield from islice(filter(can_exceed_limit, groups), MAX_FITTED_GROUPS)

    def _add_search_scenario(self, name: str, constraints: Constraints) -> None:
        """Add the best subset under ``constraints`` as the scenario ``name``, if there is one."""
        options = replace(self._config.options, n_alternatives=0)
        result = self._context.search(np.random.default_rng(0), constraints, options)
        if result.feasible:
            self.scenarios[name] = replace(self._create_scenario(result.best), proven=result.proven)

    def _evaluate_scenario(self, subset: Subset) -> Scenario:
        # A later search would rank a subset with too many interactions if it found its evaluation.
        context = self._context if self._space.is_valid_subset(subset) else self._context.fork()
        return self._create_scenario(context.evaluate_subsets([subset])[0])

    def _create_scenario(self, evaluation: Evaluation) -> Scenario:
        return Scenario(evaluation, self._constraints, self._basis_size)
