"""The thin plate basis of one column equals mgcv's, including the sign of each column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

from gamr import GAMRegressor

COMPARE_BASES = """
    compare_bases <- function(spec, x) {
        actual <- construct_thin_plate(spec, x)
        expected <- mgcv::smooth.construct(spec, list(x = x), NULL)
        isTRUE(all.equal(actual, expected, tolerance = 1e-7))
    }
"""


def test_signs_match_mgcv_whether_or_not_rounding_determines_them():
    columns = np.random.default_rng(0).gamma(np.linspace(0.5, 9, 80), size=(800, 80))
    code = """
        is_sensitive <- function(x) is.null(decompose_kernel(sort(x - mean(x)), 10))
        list(apply(columns, 2, compare_bases, spec = mgcv::s(x)), apply(columns, 2, is_sensitive))
    """
    matches, is_sensitive = evaluate_r(COMPARE_BASES + code, columns=columns)
    assert np.all(matches)
    assert 0 < np.mean(is_sensitive) < 0.3


@pytest.mark.parametrize("row_count", [900, 2100])
@pytest.mark.parametrize("options", ["k = 3", "k = 20, fx = TRUE"])
@pytest.mark.parametrize("layout", ["grid", "ties", "outlier", "tiny"])
def test_basis_matches_mgcv(row_count, options, layout):
    x = np.random.default_rng(row_count).normal(size=row_count)
    x = {
        "grid": np.arange(row_count) / 7,
        "ties": np.r_[x, x[:300]],
        "outlier": np.r_[x, 1e4],
        "tiny": x * 1e-20,
    }[layout]
    assert np.all(evaluate_r(f"{COMPARE_BASES}compare_bases(mgcv::s(x, {options}), x)", x=x))


@pytest.mark.parametrize(
    ("terms", "knots"),
    [
        ("s(a, by = g) + s(b, bs = 'tp', k = 6, pc = 0)", "NULL"),
        ("s(a, bs = 'ts') + s(b, bs = 'ts', fx = TRUE)", "NULL"),
        ("s(a, id = 1) + s(b, id = 1, m = 2)", "NULL"),
        ("s(a, sp = 2) + s(b, k = 5)", "list(b = -4:4)"),
        ("s(a, m = 1) + s(b, bs = 'cr') + s(a, b, k = 12)", "NULL"),
        ("s(a) + te(a, b, m = list(NULL, 2), pc = NULL, k = 4)", "NULL"),
    ],
)
def test_rewritten_formula_has_the_design_of_mgcv(terms, knots):
    a, b, y = np.random.default_rng(1).normal(size=(3, 900))
    code = f"""
        data <- data.frame(a, b, y, g = factor(y > 0))
        set_up <- function(formula) mgcv::gam(formula, data = data, knots = {knots}, fit = FALSE)
        formula <- make_formula("y ~ {terms}")
        get_values <- function(formula) unlist(unname(set_up(formula)[c("X", "S", "rank")]))
        list(get_values(use_piecewise_splines(formula)), get_values(formula))
    """
    assert_allclose(*evaluate_r(code, a=a, b=b, y=y), atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_general_family_has_the_coefficients_of_mgcv(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, 900))
    y = rng.normal(np.sin(6 * a), 0.3 + b**2)
    code = """
        formulas <- list(y ~ s(a), ~ s(b))
        unname(coef(mgcv::gam(formulas, mgcv::gaulss(), data.frame(a, b, y))))
    """

    model = GAMRegressor(["s(a)", "s(b)"], "gaulss").fit({"a": a, "b": b}, y)

    assert_allclose(model.coef_, evaluate_r(code, a=a, b=b, y=y), rtol=0, atol=1e-10)
