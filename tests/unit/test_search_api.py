"""The search's entry point, objectives and stored records, without the estimators."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gamr import InputError
from gamr._execution.records import decode_records, encode_records
from gamr._execution.runner import TaskRunner
from gamr.data.dataset import validate_dataset
from gamr.search.api import run_search
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import ModelOptions, SearchConfig, SearchOptions
from gamr.search.evaluation import FailureKind
from gamr.search.evaluator import NON_FINITE_SCORE, SEPARATION, SubsetEvaluator
from gamr.search.objective import AdjustedDeviance, FitStatistics, MarginalLikelihood
from gamr.search.space_builder import build_configured_space, build_search_space
from gamr.search.storage import RECORD_FORMATS, decode_failure


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(300), "b": rng.random(300)})
    X["site"] = rng.choice(list("uvwxyz"), 300)
    return validate_dataset(X, np.sin(25 * X["a"]) + rng.normal(0, 0.2, 300))


def test_run_search_accepts_dataset_or_space(dataset):
    config = SearchConfig(random_state=0)
    space = build_configured_space(dataset, config)
    results = [run_search(data, config, TaskRunner()) for data in (dataset, space)]
    pd.testing.assert_frame_equal(*(result.tabulate_history() for result in results))


def test_result_spec_has_final_k(dataset):
    result = run_search(dataset, SearchConfig(random_state=0), TaskRunner())
    [[(term, k)]] = result.spec.predictors
    assert result.basis_sizes == {term.name: k}
    assert k > result.config.basis_size.k


def test_search_logs_start_and_finish(dataset, caplog):
    with caplog.at_level(logging.INFO, logger="gamr.search"):
        run_search(dataset, SearchConfig(random_state=0), TaskRunner())
    assert "Search started: 3 candidates, 300 rows." in caplog.text
    assert "Search finished" in caplog.text


@pytest.mark.parametrize(
    ("model", "objective_class", "fitter", "method"),
    [
        (ModelOptions(), AdjustedDeviance, "gam", "REML"),
        (ModelOptions(fitter="bam"), AdjustedDeviance, "bam", "REML"),
        (ModelOptions(base="s(site, bs='re')"), MarginalLikelihood, "gam", "ML"),
    ],
)
def test_space_resolves_objective_and_fit_options(dataset, model, objective_class, fitter, method):
    space = build_configured_space(dataset, SearchConfig(model=model, rule="paper"))
    assert space.objective == objective_class(300)
    assert (space.fit_options.fitter, space.fit_options.method) == (fitter, method)


def test_exact_search_rejects_bam_and_subsample(dataset):
    config = SearchConfig(options=SearchOptions(exact=True), model=ModelOptions(fitter="bam"))
    with pytest.raises(InputError, match="fitter='bam'"):
        build_configured_space(dataset, config)
    with pytest.raises(InputError, match="subsample=100"):
        config.with_options(subsample=100)


def test_adjusted_deviance_rates_match_score_differences():
    objective, statistics = AdjustedDeviance(10_000), FitStatistics(600, 1000, edf=5)
    score = objective.compute_score(statistics)
    edf_cost = score - objective.compute_score(replace(statistics, edf=6))
    deviance_gain = objective.compute_score(replace(statistics, deviance=599)) - score
    rate = objective.compute_score_per_sum_of_squares(
        score, scale=0.06, deviance_fraction=1 / 1000, coefficient_count=10
    )
    assert objective.compute_cost_per_edf(score) == pytest.approx(edf_cost, rel=1e-3)
    assert rate == pytest.approx(deviance_gain, rel=1e-3)


def test_marginal_likelihood_scores_aic_change():
    objective = MarginalLikelihood(100)
    assert objective.compute_score(FitStatistics(1, 2, 3, lambda: 0)) == 0
    score = objective.compute_score(FitStatistics(1, 2, 3, lambda: -100))
    assert score == pytest.approx(1 - np.exp(-1))


def test_stored_failure_keeps_kind_of_oversized_model(dataset):
    space = build_search_space(dataset).take_rows(np.arange(15))
    evaluation = SubsetEvaluator(space, BasisSizePolicy()).evaluate_subset((0, 1))
    stored = encode_records(evaluation, RECORD_FORMATS)
    assert evaluation.failure.kind is FailureKind.TOO_MANY_COEFFICIENTS
    assert stored["fields"]["failure"] == "it has 19 coefficients for 15 rows"
    assert decode_records(stored, RECORD_FORMATS).failure == evaluation.failure


def test_stored_failure_keeps_kind_of_mgcv_error(dataset):
    space = build_search_space(dataset, "gaussian", "log")
    space = replace(space, data=replace(space.data, y=np.full(300, np.inf)))
    failure = SubsetEvaluator(space, BasisSizePolicy()).evaluate_subset((0,)).failure
    assert failure.kind is FailureKind.MGCV_ERROR
    assert decode_failure(failure.message) == failure


@pytest.mark.parametrize("failure", [NON_FINITE_SCORE, SEPARATION])
def test_stored_failure_keeps_kind_of_constant_message(failure):
    assert decode_failure(failure.message) == failure


def test_unknown_stored_failure_raises():
    with pytest.raises(ValueError, match=re.escape("'other' matches none")):
        decode_failure("other")
