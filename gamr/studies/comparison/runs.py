"""The worker tasks of a comparison: one run of a method, and the refit of one selected set."""

from dataclasses import dataclass, replace
from time import perf_counter

import pandas as pd

from gamr import _r
from gamr._execution.runner import TaskRunner
from gamr.data.columns import replace_aliases
from gamr.model.concurvity import MEASURES
from gamr.model.fitted import FittedModel
from gamr.model.inspection.bases import tabulate_concurvity
from gamr.model.inspection.design import list_fitted_terms
from gamr.model.terms import TermRole
from gamr.search.result import SearchResult
from gamr.selection.standard_gam import fit_standard_gam, list_term_features, resolve_fitter
from gamr.studies.adapters import SelectorAdapter
from gamr.studies.comparison.data import TrainTestData
from gamr.studies.comparison.records import ComparisonRun, RefitKey, RefitResult


@dataclass(frozen=True, eq=False)
class RunInputs:
    """The inputs that all runs share. A search stores its fits in the checkpoint of ``runner``."""

    data: TrainTestData
    runner: TaskRunner


def run_method(inputs: RunInputs, task: tuple[SelectorAdapter, int]) -> ComparisonRun:
    """Fit a copy of the selector in ``task``, with the task's seed in each unset random_state."""
    template, seed = task
    data, space = inputs.data, inputs.data.space
    _r.call("get_versions")  # Starts R outside the timed section.
    run = ComparisonRun()
    with run.capture_errors():
        adapter = template.clone_with_seed(seed, overwrite=False)
        adapter.check_data(space)  # Loads the method's R package outside the timed section.
        columns = list(
            dict.fromkeys([*space.feature_names, *adapter.list_base_columns(data.train.frame)])
        )
        train, test = (replace(rows, frame=rows.frame[columns]) for rows in (data.train, data.test))
        start_time = perf_counter()
        names = adapter.fit(train, space, seed, inputs.runner.checkpoint)
        run.seconds = perf_counter() - start_time
        selected = space.get_names(space.find_subset(names))
        run.refit_key = selected, resolve_fitter(space, selected, adapter.refit_fitter)
        predictions = adapter.predict_response(test, space)
        run.score = None if predictions is None else data.score_predictions(predictions)
        if (model := adapter.get_custom_model()) is not None and run.score is not None:
            run.refit_key = selected, model.spec.options.fitter
            result: SearchResult = adapter.selector.result_
            if result.pairs or result.joint:
                concurvity = _tabulate_search_concurvity(result)
            else:
                concurvity = _tabulate_feature_concurvity(model, selected)
            run.custom_refit = RefitResult(seconds=0.0, score=run.score, concurvity=concurvity)
    return run


def _tabulate_search_concurvity(result: SearchResult) -> pd.DataFrame:
    """Return the search's own measures, for which it projects each pair's parents out of it."""
    terms = [term for term in result.best.terms if term.role is TermRole.FEATURE]
    rows = [(term.label, *map(term.get_concurvity, MEASURES)) for term in terms]
    return pd.DataFrame(rows, [term.feature for term in terms], ["term", *MEASURES])


def _tabulate_feature_concurvity(model: FittedModel, selected: tuple[str, ...]) -> pd.DataFrame:
    """Measure each of ``selected`` as a search does: against all but base random effects."""
    random_labels = {
        replace_aliases(label, model.columns) for label in model.call_r("list_random_effect_labels")
    }
    # A shrunken factor or indicator is a random effect to mgcv, but counts with its full span.
    feature_columns = {*selected, *model.missing_encoder.indicators}
    terms = [
        term
        for term in list_fitted_terms(model)
        if term.label not in random_labels or term.columns[0].name in feature_columns
    ]
    table = tabulate_concurvity(model, full=True, terms=terms)
    table = table.set_axis([term.columns[0].name for term in terms])
    # A feature may have only indicators, to which the limit does not apply.
    return table.loc[[name for name in selected if name in table.index]]


def refit_selection(data: TrainTestData, key: RefitKey) -> RefitResult:
    """Fit the standard GAM that ``key`` specifies, and compute its concurvity and test score."""
    selected, fitter = key
    refit = RefitResult()
    with refit.capture_errors():
        start_time = perf_counter()
        model = fit_standard_gam(data.space, selected, fitter)
        term_features = list_term_features(data.space, selected)
        concurvity = tabulate_concurvity(model, full=True).set_axis(term_features)
        refit.concurvity = concurvity.loc[list(selected)]
        refit.score = data.score_predictions(model.predict(data.test.frame, data.test.offset))
        refit.seconds = perf_counter() - start_time
    return refit
