"""Evaluations, compared with the reference tables and plain R."""

import io

import numpy as np
import pandas as pd
import pytest
from generated import generate_problem
from numpy.testing import assert_allclose
from r_code import evaluate_r
from timing import PROBLEMS

from gamr.data.dataset import validate_dataset
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.constraints import Constraints
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.k_check import KCheck
from gamr.search.space_builder import build_search_space


def assert_matches_reference(space, table):
    evaluator = SubsetEvaluator(space, BasisSizePolicy())
    for row in table.fillna({"k": ""}).itertuples():
        evaluation = evaluator.evaluate_subset(space.find_subset(row.subset.split("+")))
        assert "+".join(str(term.k) for term in evaluation.terms if term.k) == row.k, row.subset
        assert evaluation.score == pytest.approx(row.score, abs=1e-6), row.subset
        assert max(term.worst for term in evaluation.terms) == pytest.approx(
            row.max_worst, abs=1e-6
        )
        assert max(term.p_value for term in evaluation.terms) == pytest.approx(row.max_p, abs=1e-4)
        assert Constraints().is_feasible(evaluation) == row.feasible, row.subset


@pytest.mark.parametrize(("name", "n_subsets"), [("concrete", 255), ("simulated", 127)])
def test_every_subset_matches_reference_table(shared, name, n_subsets):
    table = pd.read_csv(shared / "reference" / f"{name}_subsets.csv", dtype={"k": str})
    assert len(table) == n_subsets
    assert_matches_reference(
        build_search_space(validate_dataset(*PROBLEMS[name].load_data(shared))), table
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 18])
def test_each_family_matches_reference_script(shared, rscript, tmp_path, seed):
    case = generate_problem(seed, n_features=4, max_rows=400)
    case.X.assign(y=case.y).to_csv(path := tmp_path / "case.csv", index=False)
    subsets = ["x0", "x0+x1", "x2+x3", "x0+x1+x2+x3"]
    output = rscript(shared / "reference" / "judge.R", path, "y", case.family, *subsets)
    table = pd.read_csv(io.StringIO(output), dtype={"k": str})
    assert_matches_reference(
        build_search_space(validate_dataset(case.X, case.y), case.family), table
    )


PLAIN_FIT = """
    suppressMessages(library(mgcv))
    arguments <- commandArgs(TRUE)
    d <- read.csv(arguments[1], stringsAsFactors = TRUE)
    d <- d[d$w > 0, ]
    if (arguments[2] == "tw") d$w <- d$w / mean(d$w) # A search removes the unit of tw weights.
    family <- do.call(arguments[2], list(link = arguments[3]))
    m <- gam(y ~ g + s(a) + s(b) + offset(o), family, d, weights = w, method = "REML")
    score <- 1 - (nrow(d) - 1) / (nrow(d) - sum(m$edf)) * m$deviance / m$null.deviance
    tests <- summary(m)
    cat(sprintf("%.17g", c(score, tests$pTerms.pv, tests$s.pv, concurvity(m)[, -1])))"""


@pytest.mark.parametrize("seed", range(6))
def test_weights_offsets_and_measures_match_plain_mgcv(rscript, tmp_path, seed):
    case, rng = generate_problem(seed, max_rows=400), np.random.default_rng(seed)
    n = len(case.y)
    a = rng.integers(0, 12, n)  # Few values, so that many rows are equal.
    X = pd.DataFrame({"a": a, "g": rng.choice(["u", "v", "w"], n), "b": a + rng.integers(0, 9, n)})
    w, o = rng.integers(0, 4, n), rng.integers(0, 2, n) / 2
    X.assign(y=case.y, w=w, o=o).to_csv(path := tmp_path / "case.csv", index=False)
    space = build_search_space(validate_dataset(X, case.y, w, o), case.family, case.link)

    evaluation = SubsetEvaluator(space, BasisSizePolicy(grow_k=False)).evaluate_subset((0, 1, 2))

    actual = [evaluation.score, *(term.p_value for term in evaluation.terms)]
    actual += [
        x for term in evaluation.terms[1:] for x in (term.worst, term.observed, term.estimate)
    ]
    expected = rscript(PLAIN_FIT, path, case.family, space.family.link).split()
    assert_allclose(actual, np.array(expected, dtype=float), atol=1e-6)


def test_parametric_concurvity_equals_squared_correlation():
    rng = np.random.default_rng(0)
    a = rng.random(200) < 0.5
    X = pd.DataFrame({"a": a, "b": a ^ (rng.random(200) < 0.1)})
    space = build_search_space(validate_dataset(X, a + rng.normal(size=200)))
    evaluation = SubsetEvaluator(space, BasisSizePolicy()).evaluate_subset((0, 1))
    for term in evaluation.terms:
        assert_allclose([term.worst, term.observed, term.estimate], X.corr().iloc[0, 1] ** 2)


@pytest.mark.parametrize("n_rows", [150, 5200])
def test_k_check_p_values_match_mgcv(n_rows):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame({"a": rng.integers(0, 30, n_rows), "b": rng.integers(0, 40, n_rows)})
    space = build_search_space(
        validate_dataset(X, np.round(X["a"] / 30 + rng.normal(size=n_rows), 1))
    )
    code = """
        d <- data.frame(y, a, b)
        rows <- order(y, a, b)[with_seed(0, sample.int(nrow(d)))]
        m <- mgcv::gam(y ~ s(a) + s(b), data = d[rows, ], method = "REML")
        list(p = with_seed(0, mgcv::k.check(m))[, "p-value"], r = residuals(m)[order(rows)])"""
    a, b = space.data.values.values()
    expected = evaluate_r(code, y=space.data.y, a=a, b=b)
    terms = space.list_terms((0, 1))

    actual = KCheck(space).compute_p_values(
        BasisSizePolicy().assign_initial_k(terms), expected["r"], terms, threshold=2
    )

    assert_allclose(list(actual.values()), expected["p"])


@pytest.mark.parametrize("k", [10, 25])
def test_basis_on_sampled_knots_matches_mgcv(k):
    x = 1e6 + np.round(np.random.default_rng(k).lognormal(size=4000), 4)
    code = """
        spec <- mgcv::s(x, k = k)
        get_matrices <- function(smooth) list(smooth$X, smooth$S[[1]] / max(smooth$S[[1]]))
        reference <- mgcv::smooth.construct(spec, list(x = x), NULL)
        list(get_matrices(construct_thin_plate(spec, x)), get_matrices(reference))"""
    actual, expected = evaluate_r(code, x=x, k=k)
    assert len(np.unique(x)) > 2000
    for actual_matrix, expected_matrix in zip(actual, expected, strict=True):
        assert_allclose(actual_matrix, expected_matrix, atol=1e-8)
