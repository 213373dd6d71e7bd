"""The searches find the best subset, for any seed, worker count and row order."""

import numpy as np
import pandas as pd
import pytest
from generated import generate_problem
from pandas.testing import assert_frame_equal
from timing import PROBLEMS

from gamr import HybridSearch
from gamr._execution import runner
from gamr.datasets import make_concurvity
from gamr.search.constraints import Constraints
from gamr.search.evaluation import Evaluation
from gamr.search.strategies import candidate_queue


@pytest.fixture(scope="module")
def data():
    return make_concurvity(500, random_state=1)


@pytest.mark.parametrize("name", PROBLEMS)
def test_search_reaches_reference_score(shared, name):
    search = HybridSearch(rule="paper", random_state=0).fit(*PROBLEMS[name].load_data(shared))
    assert PROBLEMS[name].is_reached_by(search.score_)
    assert search.family_ == PROBLEMS[name].family
    assert (search.terms_["concurvity"] <= 0.5).all()
    assert (search.terms_["p_value"] <= 0.05).all()


@pytest.mark.parametrize("seed", range(1000, 1010))
def test_search_matches_brute_force(seed):
    case = generate_problem(seed, n_features=4, max_rows=400)
    best = case.config.constraints.sort_feasible(case.evaluate_all_subsets())[0]
    search = HybridSearch(
        case.family, rule=case.rule, link=case.link, random_state=0, **case.constraint_arguments
    )
    assert search.fit(case.X, case.y, **case.fit_arguments).selected_ == list(best.features)


@pytest.mark.parametrize("options", [{}, {"variant": "paper", "patience": 2}, {"subsample": 300}])
def test_history_is_independent_of_workers_and_row_order(data, monkeypatch, options):
    X, y = data
    rows = np.argsort(y.to_numpy())
    serial = HybridSearch(random_state=3, **options).fit(X, y)
    monkeypatch.setattr(runner, "WORKER_START_SECONDS", -1)
    parallel = HybridSearch(random_state=3, n_jobs=2, **options).fit(X.iloc[rows], y.iloc[rows])
    assert serial.selected_
    assert_frame_equal(parallel.history_, serial.history_, check_exact=True)


@pytest.mark.parametrize("variant", ["guided", "paper"])
def test_keep_and_max_features_apply_to_every_subset(data, variant):
    search = HybridSearch(variant=variant, keep="X2", max_features=2, random_state=0).fit(*data)
    assert len(search.selected_) == 2
    assert all("X2" in names and len(names) <= 2 for names in search.history_["features"])


def test_history_is_unique_and_alternatives_are_feasible(data):
    search = HybridSearch(variant="paper", n_restarts=2, random_state=0).fit(*data)
    history = search.history_
    assert history["features"].is_unique
    feasible = history[history["feasible"]].sort_values("score", ascending=False)
    assert list(feasible["features"]) == [
        tuple(search.selected_),
        *search.alternatives_["features"],
    ]


def test_subsample_result_is_evaluated_on_all_rows(data):
    sampled = HybridSearch(subsample=350, random_state=0).fit(*data)
    kept = HybridSearch(keep=sampled.selected_, max_features=len(sampled.selected_)).fit(*data)
    assert sampled.score_ == kept.score_


def test_ties_prefer_fewer_features_then_column_order():
    tied = [Evaluation(subset, tuple(map(str, subset)), 0.5) for subset in [(0, 1), (2,), (1,)]]
    assert [item.subset for item in Constraints().sort_feasible(tied)] == [(1,), (2,), (0, 1)]


@pytest.mark.parametrize(
    "budget", ["MAX_SURROGATE_COST", "MAX_QUEUE_EVALUATIONS", "MAX_QUEUE_SIMULATIONS"]
)
def test_search_with_exhausted_budget_finds_true_features(budget, monkeypatch):
    monkeypatch.setattr(candidate_queue, budget, 0)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (500, 20))).add_prefix("x")
    y = rng.normal(np.sin(X["x0"]) + X["x1"] ** 2 + X["x2"])
    assert {"x0", "x1", "x2"} <= set(HybridSearch(random_state=0).fit(X, y).selected_)


def test_progress_bar_writes_to_stderr(data, capsys):
    HybridSearch(progress=True, random_state=0).fit(*data)
    captured = capsys.readouterr()
    assert "Searching" in captured.err
    assert not captured.out
