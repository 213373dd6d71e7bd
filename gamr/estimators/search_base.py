"""The base class of the search estimators."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gamr._execution.checkpoint import Checkpoint, compute_job_digest, open_checkpoint
from gamr._execution.hashing import get_changed_parameters
from gamr._execution.progress import Progress
from gamr._execution.runner import TaskRunner
from gamr._utils.typing import PathLike, Seed
from gamr._utils.validation import check_choice
from gamr.data.dataset import Dataset
from gamr.data.missing import SpecialValues
from gamr.data.series import AR1
from gamr.errors import warn
from gamr.estimators.refit import fit_result_model
from gamr.estimators.selector import BaseSelector
from gamr.estimators.state import get_target_name
from gamr.model.column_groups import ColumnGroups, ColumnTuples
from gamr.model.families import Family
from gamr.model.monotone import Monotone
from gamr.reporting.advice import describe_autocorrelation
from gamr.reporting.text.search import SearchSummary
from gamr.search.api import run_search
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import ModelOptions, SearchConfig, SearchOptions
from gamr.search.constraints import Constraints, parse_feature_names
from gamr.search.diagnostics.effect_shifts import add_effect_check
from gamr.search.diagnostics.explainer import explain_feature
from gamr.search.diagnostics.explanation import Explanation
from gamr.search.diagnostics.limit_cost import add_limit_cost
from gamr.search.findings import LimitCost
from gamr.search.result import SearchResult
from gamr.search.rule_resolution import PAPER_RULE, RULE_CHOICES, fill_default_rule, resolve_rules
from gamr.search.space_builder import build_configured_space
lazy from gamr.estimators.reports import build_search_page


class BaseSearch(BaseSelector):
    """A selector that translates its parameters to a `SearchConfig` and calls `run_search`."""

    supports_multiclass = True

    _supports_survival = True

    rule: str
    link: str | None
    max_concurvity: float
    measure: str
    concurvity_scope: str
    alpha: float
    k: int
    grow_k: bool
    keep: str | Sequence[str]
    max_features: int | None
    min_gain: float | None
    base: str | None
    monotone: Monotone
    special_values: SpecialValues
    holdout: Any
    random_state: Seed
    checkpoint: PathLike | None
    n_jobs: int | None
    progress: Progress
    correlation: AR1 | None
    treatment: str | Sequence[str] | None
    interactions: int
    joint: ColumnTuples

    def summary(self) -> SearchSummary:
        """Return the selected terms, the best alternatives and any notes, for printing.

        The first call runs `compute_limit_cost`, and the omitted-variable check on any terms in
        ``keep`` and ``base``.
        """
        self._run_deferred_checks()
        return SearchSummary(self.result_)

    def compute_limit_cost(self) -> LimitCost | None:
        """Measure what ``max_concurvity`` costs, by at most five evaluations, which are cached.

        Returns
        -------
        LimitCost or None
            A lower bound on the ``score`` without the limit, its ``features``, and the
            ``excluded`` features that would add most. None if ``max_concurvity`` is 1.
        """
        check_is_fitted(self)
        self.result_: SearchResult = add_limit_cost(self.result_)
        return self.result_.limit_cost

    def explain(self, feature: str | tuple[str, ...]) -> Explanation:
        """Explain why a column or a pair was or was not selected, using additional mgcv fits.

        Parameters
        ----------
        feature : str or tuple of str
            The name of any column of ``X``, a pair as "a:b" or ("a", "b") in either order, or a
            joint term as "a,b". A column's own name takes precedence.

        Returns
        -------
        Explanation
            ``table`` lists the fits, ``sentence`` describes them, and ``cause`` classifies them.
        """
        check_is_fitted(self)
        # A tuple may also be the label of one column, in a frame with a MultiIndex.
        is_group = (
            isinstance(feature, tuple | list) and str(feature) not in self._schema.column_names
        )
        query = feature if is_group else str(feature)
        return explain_feature(self.result_, query, TaskRunner(self.n_jobs))

    def report(self, path: PathLike) -> None:
        """Write a self-contained HTML page of the selection, its effects and the exclusions.

        Parameters
        ----------
        path : str or Path
            The output file.
        """
        self._run_deferred_checks()
        runner = TaskRunner(self.n_jobs)
        state = None if self._has_null_cox_model() else self.model_.get_fit_state()
        build_search_page(self.result_, state, self._target_name, runner).write(path)

    def get_requested_rule(self) -> str:
        """Return the rule that the parameters request, or "auto" if they leave it open."""
        return self.rule

    def get_hash_fields(self) -> tuple[str, dict[str, Any]]:
        """Return what a job digest hashes: the class name and the non-default parameters."""
        parameters = get_changed_parameters(self)
        if self.rule == PAPER_RULE:
            del parameters["rule"]
        return type(self).__name__, parameters

    def build_config(self) -> SearchConfig:
        """Validate the parameters, and return them as the configuration of `run_search`."""
        check_choice("rule", self.rule, RULE_CHOICES)
        return SearchConfig(
            rule=fill_default_rule(self.get_requested_rule()),
            constraints=Constraints(
                max_concurvity=self.max_concurvity,
                measure=self.measure,
                concurvity_scope=self.concurvity_scope,
                alpha=self.alpha,
                keep=self.keep,
                max_features=self.max_features,
                min_gain=self.min_gain,
            ),
            basis_size=BasisSizePolicy(k=self.k, grow_k=self.grow_k),
            options=self._build_search_options(),
            model=ModelOptions(
                family=self.family,
                link=self.link,
                base=self.base,
                special_values=self.special_values,
                monotone=self.monotone,
                fitter=self._get_fitter(),
                correlation=self.correlation,
            ),
            holdout=self.holdout,
            random_state=self.random_state,
            treatment=parse_feature_names(self.treatment, "treatment"),
            interactions=self.interactions,
            joint=ColumnGroups.from_parameters(None, self.joint).joint,
        )

    def fit_with_checkpoint(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        groups: Any,
        checkpoint: Checkpoint | None,
        splitters: Sequence[object] = (),
    ) -> Self:
        """Fit as one task of a study, storing the evaluations in the study's checkpoint.

        Parameters
        ----------
        X, y, sample_weight, offset, groups
            As for `fit`.
        checkpoint : Checkpoint or None
            An open checkpoint. The search's own ``checkpoint`` parameter takes precedence.
        splitters : sequence, default=()
            The study's parameters that split the rows, which tell whether ``groups`` are times.

        Returns
        -------
        self
        """
        dataset = self.validate_training_data(X, y, sample_weight, offset, groups)
        return self._set_selection(X, dataset, *self._fit_selector(dataset, checkpoint, splitters))

    @abstractmethod
    def _build_search_options(self) -> SearchOptions:
        """Return the algorithm and its budget."""

    def _run_deferred_checks(self) -> None:
        self.compute_limit_cost()
        self.result_ = add_effect_check(self.result_)

    def _get_fitter(self) -> str:
        return "auto"

    def _fit_selector(
        self,
        dataset: Dataset,
        study_checkpoint: Checkpoint | None = None,
        splitters: Sequence[object] = (),
    ) -> tuple[Sequence[str], Family]:
        search = copy(self)  # fit must not modify the parameters.
        job = search, dataset
        assign_rules([search], self.checkpoint, self.random_state, job)
        config = search.build_config()
        # Invalid input must raise before a checkpoint file is created.
        space = build_configured_space(dataset, config, splitters)
        with open_checkpoint(self.checkpoint, self.random_state, *job) as (checkpoint, seed):
            runner = TaskRunner(self.n_jobs, checkpoint or study_checkpoint, self.progress)
            result = run_search(space, replace(config, random_state=seed), runner)
        messages = result.failure, result.near_separation, describe_autocorrelation(result)
        for message in filter(None, messages):
            warn(message)
        self.model_ = fit_result_model(result, dataset)
        self._target_name = get_target_name(dataset)
        self._set_result(result)
        return result.selected, result.family

    def _set_result(self, result: SearchResult) -> None:
        self.result_ = result
        self.rule_ = result.rule
        self.interactions_ = result.interactions
        self.score_ = result.score
        self.rho_ = None if (series := result.space.data.series) is None else series.rho
        self.holdout_score_ = result.holdout and result.holdout.score
        self.holdout_selected_ = result.holdout and list(result.holdout.selected)
        self.family_ = result.family.name
        self.terms_: pd.DataFrame = result.tabulate_terms()
        self.alternatives_: pd.DataFrame = result.tabulate_alternatives()
        self.history_: pd.DataFrame = result.tabulate_history()
        self.treatment_effect_ = result.treatment_effect
        self.adjusted_for_ = result.adjusted_for
        self.artefacts_ = list(result.artefacts)
        self.set_aside_ = result.set_aside
        self.separating_ = result.separating
        self.n_rows_ = result.n_rows
        self.n_incomplete_ = result.n_incomplete


def assign_rules(
    searches: Sequence[BaseSearch],
    checkpoint_path: PathLike | None,
    random_state: Seed,
    job: Sequence[Any],
) -> None:
    """Set the ``rule`` of each of ``searches`` to the rule that it will use.

    ``job`` contains ``searches``, and is what `open_checkpoint` will receive after
    ``checkpoint_path`` and ``random_state``.
    """

    def set_rules(rules: Sequence[str]) -> None:
        for search, rule in zip(searches, rules, strict=True):
            search.rule = rule

    def compute_digests(rules: Sequence[str]) -> list[str]:
        set_rules(rules)
        return [compute_job_digest(random_state, *job)]

    requested = [search.get_requested_rule() for search in searches]
    set_rules(resolve_rules(requested, checkpoint_path, compute_digests))
