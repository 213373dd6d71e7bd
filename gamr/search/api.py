"""The entry points of the search, for the estimators, the studies and the command line."""

from dataclasses import replace

import numpy as np

from gamr import _r
from gamr._execution.runner import TaskRunner
from gamr._utils.text import format_list
from gamr._utils.validation import create_generator
from gamr.data.dataset import Dataset
from gamr.data.splitting import Splitter, create_holdout_splitter
from gamr.errors import InputError
from gamr.search.candidate import Composition
from gamr.search.concurvity_scope import CANDIDATES
from gamr.search.config import SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.diagnostics.autocorrelation import find_autocorrelation
from gamr.search.diagnostics.base_overlap import find_base_overlap
from gamr.search.diagnostics.effect_shifts import add_effect_check
from gamr.search.diagnostics.limit_cost import add_limit_cost
from gamr.search.diagnostics.spurious_concurvity import find_spurious_concurvity
from gamr.search.evaluation import Evaluation
from gamr.search.findings import SCOPE_ADVICE, HoldoutResult
from gamr.search.holdout import HoldoutScorer
from gamr.search.interactions.stages import search_in_stages
from gamr.search.progress import track_evaluations
from gamr.search.pruning import SubsetPruner
from gamr.search.result import SearchResult
from gamr.search.row_samples import check_target_varies, restrict_constraints
from gamr.search.separation import describe_separation
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_configured_space
from gamr.search.treatment.confounders import constrain_to_adjustment
lazy from gamr.search.treatment.effects import compute_treatment_effect


class SearchInterrupted(KeyboardInterrupt):
    """A KeyboardInterrupt during a search. ``result`` has the evaluations completed so far."""

    def __init__(self, result: SearchResult) -> None:
        super().__init__()
        self.result = result


def run_search(
    dataset: Dataset | SearchSpace,
    config: SearchConfig,
    runner: TaskRunner,
    *,
    with_summary_checks: bool = False,
) -> SearchResult:
    """Search all rows and, with ``config.holdout``, score a second search on held-out rows.

    Parameters
    ----------
    dataset : Dataset or SearchSpace
        The data, or its `build_configured_space`. Building the space first lets a caller reject
        invalid input before it creates a checkpoint.
    config : SearchConfig
        Everything else that the result depends on.
    runner : TaskRunner
        The workers, checkpoint and progress option.
    with_summary_checks : bool, default=False
        Whether to run the checks that only a summary needs: `add_limit_cost`, which can reuse the
        search's bases now, and `add_effect_check`.

    Raises
    ------
    InputError
        If the input is invalid, or no subset is feasible because the kept features are not.
    SearchInterrupted
        On a KeyboardInterrupt.
    """
    space = dataset if isinstance(dataset, SearchSpace) else build_configured_space(dataset, config)
    config = constrain_to_adjustment(config, space)
    rng, holdout = create_generator(config.random_state), config.holdout
    splitter = None if holdout is None else create_holdout_splitter(space.data, holdout)
    result = _search_all_rows(space, config, rng, runner, with_summary_checks)
    if splitter is None:
        return result
    # The split must not depend on the number of draws that the first search made.
    [holdout_rng] = rng.spawn(1)
    try:
        return replace(result, holdout=score_holdout(space, config, splitter, holdout_rng, runner))
    except KeyboardInterrupt:
        raise SearchInterrupted(result) from None


def search_partition(
    space: SearchSpace, config: SearchConfig, rng: np.random.Generator, runner: TaskRunner
) -> SearchResult:
    """Search ``space``, a sample of rows, without runners-up, diagnostics or a holdout."""
    # Pairs that were screened on other rows must not be candidates.
    space = space.compose(Composition(joint=space.composition.joint))
    config = constrain_to_adjustment(config, space)
    constraints = restrict_constraints(config.constraints, check_target_varies(space))
    config = replace(config, constraints=constraints).with_options(n_alternatives=0)
    with track_evaluations(runner.progress, constraints) as on_evaluation:
        return search_in_stages(SearchContext(space, config, runner, on_evaluation), rng)


def score_holdout(
    space: SearchSpace,
    config: SearchConfig,
    splitter: Splitter,
    rng: np.random.Generator,
    runner: TaskRunner,
) -> HoldoutResult:
    """Search the training rows of one split by ``splitter``, and score on its test rows."""
    split = splitter.draw_split(rng)
    scorer = HoldoutScorer(space.take_rows(split.train), space.data.take_rows(split.test))
    result = search_partition(scorer.train, config, rng, runner)
    return scorer.score_evaluation(result.best, result.space)


def _search_all_rows(
    space: SearchSpace,
    config: SearchConfig,
    rng: np.random.Generator,
    runner: TaskRunner,
    with_summary_checks: bool,
) -> SearchResult:
    constraints = config.constraints
    with _r.limit_blas_threads(), track_evaluations(runner.progress, constraints) as on_evaluation:
        context = SearchContext(space, config, runner, on_evaluation)
        try:
            result = search_in_stages(context, rng)
        except KeyboardInterrupt:
            unproven, evaluations = config.with_options(exact=False), context.evaluations.values()
            partial_result = SearchResult(context.space, unproven, tuple(evaluations))
            raise SearchInterrupted(partial_result) from None
        if constraints.keep and not result.feasible:
            _check_kept_features(context, constraints)
        artefacts = find_spurious_concurvity(context.subsample_context or context, constraints)
        base_overlap = find_base_overlap(context.subsample_context or context, constraints)
        near_separation = describe_separation(context.resources, result)
        autocorrelation = find_autocorrelation(context, result.best) if result.selected else None
    unselected = (item for item in artefacts if item.feature not in result.best.features)
    result = replace(
        result,
        artefacts=tuple(unselected),
        near_separation=near_separation,
        autocorrelation=autocorrelation,
        base_overlap=base_overlap,
    )
    try:
        if config.treatment:
            result = replace(result, treatment_effect=compute_treatment_effect(result))
        return add_effect_check(add_limit_cost(result, context)) if with_summary_checks else result
    except KeyboardInterrupt:
        raise SearchInterrupted(result) from None


def _check_kept_features(context: SearchContext, constraints: Constraints) -> None:
    """Raise InputError if the features in ``constraints.keep`` are infeasible by themselves."""
    space = context.space
    [evaluation] = context.evaluate_subsets([space.find_with_ancestors(constraints.keep)])
    if not (reason := constraints.describe_infeasibility(evaluation)):
        return
    if space.adjustment:
        raise InputError(
            f"The model of the treatment, its predictors and keep ({format_list(constraints.keep)})"
            f" fails because {reason}. Drop some of those columns, lower k, or use more rows."
        )
    advice = f" {SCOPE_ADVICE}" if _is_excluded_by_base(context, constraints, evaluation) else ""
    raise InputError(
        f"No feasible set was found with {format_list(constraints.keep)} kept: by themselves, "
        f"{reason}. Keep fewer features, or relax max_concurvity or alpha.{advice}"
    )


def _is_excluded_by_base(
    context: SearchContext, constraints: Constraints, evaluation: Evaluation
) -> bool:
    """Return whether ``evaluation`` exceeds the limit on concurvity only with the base terms."""
    if constraints.concurvity_scope == CANDIDATES or not context.space.base_formula:
        return False
    if not constraints.exceeds_concurvity(evaluation):
        return False
    relaxed = SubsetPruner(context.resources, replace(constraints, concurvity_scope=CANDIDATES))
    return relaxed.is_subset_admissible(evaluation.subset)
