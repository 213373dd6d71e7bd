"""The exact search equals brute force, and its bounds hold."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from generated import generate_problem
from r_code import evaluate_r
from timing import PROBLEMS

from gamr import ExactSearch, GamrWarning
from gamr.data.dataset import validate_dataset
from gamr.datasets import make_concurvity
from gamr.search import deadline
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import SearchConfig
from gamr.search.context import SearchContext
from gamr.search.space_builder import build_search_space
from gamr.search.strategies.bounds import TRIVIAL_BOUND, ScoreBounds
from gamr.search.strategies.branch_and_bound import BranchAndBound
from gamr.search.surrogate.irls import LinearizedProblem


def compute_bound(context, subset, reference_subset):
    resources = context.resources
    problem = LinearizedProblem(resources, reference_subset)
    bounds = ScoreBounds(resources, problem)
    return bounds.compute_bound(resources.get_initial_terms(subset), min_edf=1)


@pytest.mark.parametrize("name", ["concrete", "simulated"])
@pytest.mark.parametrize("limit", [0.3, 0.5])
def test_exact_search_proves_reference_optimum(shared, name, limit):
    table = pd.read_csv(shared / "reference" / f"{name}_subsets.csv")
    best = table.query("max_worst <= @limit and max_p <= 0.05").iloc[0]
    search = ExactSearch(rule="paper", max_concurvity=limit).fit(*PROBLEMS[name].load_data(shared))
    assert "+".join(search.selected_) == best["subset"]
    assert search.proven_
    assert search.upper_bound_ == pytest.approx(best["score"], abs=1e-6)
    assert "Proven" in str(search.summary())


@pytest.mark.parametrize("seed", range(2000, 2008))
def test_branch_and_bound_matches_brute_force_with_valid_open_bounds(seed, monkeypatch):
    case = generate_problem(seed, n_features=4, max_rows=400)
    constraints = case.config.constraints
    best = constraints.sort_feasible(case.evaluate_all_subsets())[0]
    context = SearchContext(case.build_space(), case.config)
    monkeypatch.setattr(deadline, "time", count().__next__)  # Each call advances the clock by 1.
    for time_limit in (0, 2, 5, 10, 20, None):
        state = context.create_state(constraints, deadline.Deadline.from_time_limit(time_limit))
        bound = BranchAndBound(state).run_search()
        assert bound is None or bound >= best.score
        assert time_limit != 0 or bound is not None
    assert bound is None
    assert state.list_feasible()[0].features == best.features


@pytest.mark.parametrize(
    ("seed", "family", "link"),
    [
        (0, "gaussian", "identity"),
        (1, "binomial", "logit"),
        (2, "poisson", "log"),
        (3, "Gamma", "log"),
        (3, "Gamma", "inverse"),
    ],
)
def test_bound_slightly_exceeds_unpenalized_glm(seed, family, link):
    case, rng = generate_problem(seed, n_features=3, max_rows=1500), np.random.default_rng(seed)
    weights, offset = rng.integers(1, 4, len(case.y)), rng.uniform(0, 0.05, len(case.y))
    space = build_search_space(validate_dataset(case.X, case.y, weights, offset), family, link)
    context = SearchContext(space, SearchConfig(basis_size=BasisSizePolicy(k=6)))
    resources, subset = context.resources, (0, 1, 2)
    code = """
        m <- glm(y ~ X + offset(.offset), do.call(family, list(link = link)), weights = .weights)
        1 - m$deviance / m$null.deviance"""
    X = resources.bases.get_design(resources.get_initial_terms(subset)).evaluate_functions().T
    glm_score = evaluate_r(code, X=X, family=family, link=link, **space.data.response).item()

    assert glm_score <= compute_bound(context, subset, subset) < glm_score + 0.002
    assert glm_score <= compute_bound(context, subset, ())


def test_bound_is_trivial_for_family_with_theta():
    context = SearchContext(generate_problem(4, n_features=2).build_space(), SearchConfig())
    assert compute_bound(context, (0,), ()) == TRIVIAL_BOUND


def test_exact_search_timeout_returns_subset_and_bound():
    X, y = make_concurvity(400, random_state=0)
    timed_out, completed = (ExactSearch(time_limit=limit).fit(X, y) for limit in (0, None))
    assert timed_out.selected_
    assert not timed_out.proven_
    assert timed_out.upper_bound_ >= completed.score_ >= timed_out.score_
    assert "Not proven" in str(timed_out.summary())


def test_exact_search_proves_infeasibility():
    X, _ = make_concurvity(200, random_state=0)
    with pytest.warns(GamrWarning, match="No feasible set exists"):
        search = ExactSearch(alpha=1e-9).fit(X[["X1", "X2"]], X["X3"])
    assert search.proven_


def test_exact_search_without_grow_k(shared):
    search = ExactSearch(grow_k=False).fit(*PROBLEMS["concrete"].load_data(shared))
    assert all(k <= 10 for sizes in search.history_["k"] for k in sizes.values())
