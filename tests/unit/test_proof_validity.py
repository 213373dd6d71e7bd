"""Proofs stay valid under ill-conditioned input and failed fits."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force import check_problem
from generated import generate_ill_conditioned_problem
from numpy.testing import assert_allclose
from r_code import evaluate_r

from gamr import ExactSearch, HybridSearch, InputError
from gamr.data.dataset import validate_dataset
from gamr.reporting.text.search import SearchSummary
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.diagnostics.exclusion import tabulate_exclusions
from gamr.search.evaluation import Evaluation
from gamr.search.pruning import ProofPruner, SubsetPruner
from gamr.search.space_builder import build_search_space
from gamr.search.storage import compute_evaluator_key, decode_failure
from gamr.search.strategies.bounds import ScoreBounds
from gamr.search.surrogate.irls import LinearizedProblem

ROW_COUNT = 150
CONFIG = SearchConfig(basis_size=BasisSizePolicy(5, grow_k=False)).with_options(exact=True)


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).random((ROW_COUNT, 3)), columns=list("abc"))


@pytest.fixture
def y(X):
    return np.sin(4 * X["a"]) + X["b"] + np.random.default_rng(1).normal(0, 0.2, ROW_COUNT)


def compute_full_bound(space):
    """Return the bound on the model of all candidates, and that model's design matrix."""
    resources = SearchContext(space, CONFIG).resources
    subset = tuple(range(len(space.candidates)))
    terms = resources.get_initial_terms(subset)
    bound = ScoreBounds(resources, LinearizedProblem(resources, subset)).compute_bound(terms, 1)
    return bound, resources.bases.get_design(terms).evaluate_functions().T


def search_with_failure(X, y, subset):
    """Search with a failure of ``subset`` in the form that released checkpoints store."""
    space = build_search_space(validate_dataset(X, y))
    failure = decode_failure("mgcv could not fit it: cannot allocate vector")
    failed = Evaluation(subset, space.get_names(subset), failure=failure)
    return SearchContext(space, CONFIG, evaluations=[failed]).search(np.random.default_rng(0))


def replace_first_values(space, value):
    """Put ``value`` in the first row of every column, after the validation that would refuse it."""
    values = {alias: np.r_[value, column[1:]] for alias, column in space.data.values.items()}
    return replace(space, data=replace(space.data, values=values))


@pytest.mark.parametrize("seed", [4, 5, 6, 10, 11])
def test_ill_conditioned_problem_matches_brute_force(seed):
    checks, properties = check_problem(generate_ill_conditioned_problem(seed, n_features=3))
    assert checks == dict.fromkeys(checks, True)
    assert properties["the proof is complete"]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("difference", [1e-3, 1e-5, 1e-8])
def test_bound_covers_difference_of_collinear_base_terms(X, family, difference):
    y = np.random.default_rng(1).poisson(np.exp(2 + 2 * X["c"]))
    frame = X.assign(c=X["b"] + difference * X["c"])
    bound, _ = compute_full_bound(
        build_search_space(validate_dataset(frame, y), family, base="b + c")
    )
    code = "m <- glm(y ~ X, family); 1 - m$deviance / m$null.deviance"
    linear_score = evaluate_r(code, X=X.to_numpy(), y=y.astype(float), family=family).item()
    # The dual is tight only where the surrogate's fit is, and that fit has a ridge.
    assert linear_score <= bound < (linear_score + 0.01 if family == "gaussian" else 1)


def test_bound_covers_direction_that_only_light_rows_determine(X):
    is_light = np.arange(ROW_COUNT) < 30
    y = 1e6 * is_light + np.random.default_rng(1).normal(size=ROW_COUNT)
    dataset = validate_dataset(X.assign(c=is_light), y, np.where(is_light, 1e-12, 1))
    space = build_search_space(dataset)
    bound, design = compute_full_bound(space)
    code = "summary(lm(y ~ X, weights = .weights, tol = 1e-12))$r.squared"
    expected = evaluate_r(code, X=design, **space.data.response).item()
    assert expected <= bound < expected + 1e-5


@pytest.mark.parametrize(("value", "is_admissible"), [(1.5, False), (1e5, True)])
def test_proof_prunes_only_nested_bases(X, y, value, is_admissible):
    space = build_search_space(validate_dataset(X.assign(b=X["a"] + 0.1 * X["b"]), y))
    resources = SearchContext(replace_first_values(space, value), SearchConfig()).resources
    assert not SubsetPruner(resources, Constraints()).is_subset_admissible((0, 1))
    assert ProofPruner(resources, Constraints()).is_subset_admissible((0, 1)) is is_admissible


def test_failed_optimum_leaves_proof_open(X, y):
    optimum = ExactSearch(k=5, grow_k=False, alpha=0.05).fit(X, y).result_.best
    result = search_with_failure(X, y, optimum.subset)
    assert not result.proven
    assert result.score < optimum.score <= result.upper_bound < 1
    assert "mgcv could not evaluate 1 set" in str(SearchSummary(result))


def test_failed_subset_with_low_bound_leaves_proof_complete(X, y):
    assert search_with_failure(X, y, (2,)).proven


def test_failed_fits_do_not_prove_infeasibility(X, y):
    result = search_with_failure(X[["a"]], y, (0,))
    assert not result.proven
    assert result.failure.startswith("No feasible set was found")


def test_unknown_gain_is_inconclusive(X, y):
    context = SearchContext(build_search_space(validate_dataset(X, y)), CONFIG)
    [evaluation] = context.evaluate_subsets([(0, 1)])  # CONFIG computes no gains.
    assert Constraints(min_gain=0.01).is_inconclusive(evaluation)
    assert not Constraints(min_gain=0.01, max_concurvity=1e-6).is_inconclusive(evaluation)


@pytest.mark.parametrize("value", [3e5, 1e7])  # Inaccurate predictions, and an R error.
def test_unusable_fit_is_neither_selected_nor_proof(X, y, value):
    space = replace_first_values(build_search_space(validate_dataset(X[["a"]], y)), value)
    config = SearchConfig().with_options(exact=True)
    result = SearchContext(space, config).search(np.random.default_rng(0))
    assert (result.selected, result.proven) == ([], False)
    assert [item.features for item in result.inconclusive] == [("a",)]


@pytest.mark.parametrize("base", ["I(1 / floor(2 * c))", "s(c, k=100) + s(b, k=100)"])
def test_unusable_base_model_raises(X, y, base):
    with pytest.raises(InputError, match="base"):
        HybridSearch(base=base).fit(X, y)


@pytest.mark.parametrize(
    ("base", "key_length"), [("s(c)", 4), ("t2(b, c)", 5), ("s(c, sp=1)", 5), ("s(c, id=1)", 5)]
)
def test_wrongly_compressed_evaluations_are_not_restored(X, y, base, key_length):
    space = build_search_space(validate_dataset(X, y), base=base)
    assert len(compute_evaluator_key(space, BasisSizePolicy(), False)) == key_length


@pytest.mark.parametrize("family", ["tw", "Gamma", "gaussian"])
def test_unit_of_weights_changes_nothing(X, y, family):
    rng = np.random.default_rng(2)
    weights = rng.uniform(0.2, 1, ROW_COUNT)
    target = rng.gamma(4 * weights, np.exp(y) / (4 * weights))
    search = HybridSearch(family, link="log", k=4, grow_k=False, random_state=0)
    results = []
    for unit in (1e-9, 365.25):
        search.fit(X[["a", "c"]], target, unit * weights)
        results.append([search.score_, *search.predict(X[["a", "c"]])])
    assert_allclose(*results, rtol=1e-3)


def test_unit_of_tweedie_weights_does_not_change_holdout(X, y):
    weights, target = np.random.default_rng(2).uniform(0.2, 1, ROW_COUNT), np.maximum(y, 0)
    search = HybridSearch("tw", k=4, grow_k=False, holdout=0.3, random_state=0)
    first, second = (
        search.fit(X[["a"]], target, unit * weights).result_.holdout for unit in (1, 365.25)
    )
    assert first == second


def test_exclusion_table_agrees_with_explain_on_too_many_coefficients(X, y):
    search = HybridSearch(rule="paper", random_state=0).fit(
        X[["a", "c"]][:18], y[:18] - X["b"][:18]
    )
    table = tabulate_exclusions(search.result_).set_index("feature")
    assert table.loc["c", "cause"] == search.explain("c").cause == "too few rows"
    assert "19 coefficients for 18 rows" in table.loc["c", "reason"]
