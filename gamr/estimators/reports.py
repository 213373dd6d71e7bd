"""Computation of the content of HTML reports, including the refits that they require."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gamr._execution.runner import TaskRunner
from gamr.data.splitting import create_holdout_splitter
from gamr.errors import InputError
from gamr.estimators.feature_table import tabulate_features
from gamr.estimators.plot_data import compute_residual_tables, compute_term_effects
from gamr.estimators.state import FitState
from gamr.model.export.script import export_r_script
from gamr.model.inspection.bases import tabulate_concurvity, tabulate_k_check
from gamr.model.inspection.design import FittedTerm, list_fitted_terms
from gamr.model.inspection.holdout import HOLDOUT_FRACTION, calibrate_by_refit, find_group_column
from gamr.model.inspection.influence import compute_cooks_distance, compute_leverage
from gamr.model.inspection.residual_checks.checks import ResidualChecks, run_residual_checks
from gamr.model.inspection.summary import Summary, describe_training_target
from gamr.model.metrics import Calibration
from gamr.prediction.encoding import GROUP_COLUMN
from gamr.reporting.html.model import compose_model_page
from gamr.reporting.html.page import Page
from gamr.reporting.html.search import SearchReport, compose_search_page
from gamr.reporting.records import (
    InfluenceTables,
    ModelDescription,
    ModelDiagnostics,
    ModelReport,
)
from gamr.search.api import score_holdout
from gamr.search.context import SearchContext
from gamr.search.diagnostics.exclusion import tabulate_exclusions
from gamr.search.result import SearchResult

# With more terms the heat map is illegible, and the number of pairs to compute is large.
MAX_HEAT_MAP_TERMS = 30
# A fixed seed makes a report reproducible.
REPORT_SEED = 0
# The sample size of mgcv's k.check. It detects an autocorrelation of 0.04 with 80% power.
MAX_CHECKED_ROWS = 5000


def build_model_page(state: FitState, notes: Sequence[str] = ()) -> Page:
    """Build the page of the model in ``state``, with ``notes`` in its header."""
    model = state.model
    summary = Summary.from_model(model, state.target_name, state.classes)
    description = _describe_model(state)
    groups, has_rows = find_group_column(model), model.has_training_data
    report = ModelReport(
        model=description,
        feature_names=model.input_names,
        row_count=int(describe_training_target(model)["row_count"].item()),
        deviance_explained=1 - model.deviance / model.null_deviance,
        summary=summary,
        calibration=calibrate_by_refit(model) if description.is_binary and has_rows else None,
        holdout_fraction=HOLDOUT_FRACTION,
        holdout_group_name=None if groups is None else groups.name,
        diagnostics=_compute_diagnostics(state) if has_rows else None,
        notes=notes,
    )
    return compose_model_page(report)


def build_search_page(
    result: SearchResult, state: FitState | None, target_name: str, runner: TaskRunner
) -> Page:
    """Build the page of ``result``, whose final model is in ``state``.

    ``state`` is None for a Cox model without terms, whose page has neither effects nor a script.
    ``runner`` runs the additional fits, without a progress bar.
    """
    runner = replace(runner, progress=False)
    description = ModelDescription(target_name, result.family, [], {}, pd.DataFrame(), "")
    if state is not None:
        description = _describe_model(state)
    needs_calibration = description.is_binary and bool(result.selected)
    report = SearchReport(
        result=result,
        model=description,
        exclusions=tabulate_exclusions(result, runner),
        calibration=_calibrate_search(result, runner) if needs_calibration else None,
        diagnostics=_compute_diagnostics(state) if state and result.selected else None,
        base_score=_score_base_terms(result, runner),
    )
    return compose_search_page(report)


def _describe_model(state: FitState) -> ModelDescription:
    model = state.model

    def get_sort_key(term: FittedTerm) -> tuple[bool, int, bool]:
        """Sort in column order: each smooth and its indicators, then terms of several columns."""
        source_column = model.list_sources(term.columns[0])[0]
        # The random intercept for groups reads no input column, and is last.
        index = [*state.schema.column_names, GROUP_COLUMN].index(source_column)
        return len(term.columns) > 1, index, not term.is_smooth

    terms = sorted(list_fitted_terms(model), key=get_sort_key)
    return ModelDescription(
        target_name=state.target_name,
        family=model.family,
        classes=[] if state.classes is None else list(state.classes),
        effects={
            term.label: compute_term_effects(state, term.label, se_with_mean=True) for term in terms
        },
        features=tabulate_features(state) if model.has_training_data else pd.DataFrame(),
        r_script=export_r_script(model, None, state.classes) if model.has_training_data else "",
        adjustment_only=state.adjustment_only,
    )


def _compute_diagnostics(state: FitState) -> ModelDiagnostics:
    model = state.model
    full_concurvity = tabulate_concurvity(model, full=True)
    has_heat_map = 1 < len(full_concurvity) <= MAX_HEAT_MAP_TERMS
    influence = None
    if "pearson" in model.family.residual_types and model.family.predictor_count == 1:
        influence = InfluenceTables(compute_cooks_distance(model), compute_leverage(model))
    return ModelDiagnostics(
        full_concurvity=full_concurvity,
        pairwise_concurvity=tabulate_concurvity(model, full=False) if has_heat_map else None,
        residuals=compute_residual_tables(state, REPORT_SEED),
        influence=influence,
        residual_checks=_check_residuals(state),
        k_check=None if model.family.target_names else tabulate_k_check(model, REPORT_SEED),
    )


def _check_residuals(state: FitState) -> ResidualChecks | str:
    try:
        return run_residual_checks(state.model, max_rows=MAX_CHECKED_ROWS, random_state=REPORT_SEED)
    except InputError as error:  # The checks do not apply to this model, which the page reports.
        return str(error)


def _score_base_terms(result: SearchResult, runner: TaskRunner) -> float | None:
    if not result.space.base_formula:
        return None
    context = SearchContext(result.space, result.config, runner, evaluations=result.evaluations)
    (evaluation,) = context.evaluate_subsets([()])
    return None if evaluation.failure else evaluation.score


def _calibrate_search(result: SearchResult, runner: TaskRunner) -> Calibration | None:
    """Return the holdout calibration of ``result``, repeating the search if it had no holdout."""
    if result.holdout is not None:
        return result.holdout.calibration
    config, rng = result.config.with_options(exact=False), np.random.default_rng(REPORT_SEED)
    try:
        splitter = create_holdout_splitter(result.space.data, HOLDOUT_FRACTION)
        return score_holdout(result.space, config, splitter, rng, runner).calibration
    except InputError:  # There are too few rows to split, which the page reports.
        return None
