"""The faster steps of a bam fit give the model of plain bam()."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

ROW_COUNT = 3001


@pytest.mark.parametrize(
    ("terms", "family", "options"),
    [
        ("s(a) + s(b, k = 5) + halves + g", "gaussian()", ""),
        ("te(a, b) + s(halves, by = g) + g", "gaussian()", "rho = 0.3"),
        ("s(a, b, k = 12) + s(halves, by = w) + s(g, bs = 're')", "poisson()", ""),
        ("s(a) + s(b) + s(halves, bs = 'cr') + g", "binomial()", "weights = w"),
        ("s(a) + s(b) + halves", "nb()", "weights = w"),
        ("s(a) + s(g, bs = 're') + offset(a / 3)", "nb()", "rho = 0.2"),
        ("s(a) + s(b)", "nb(theta = 2)", "select = TRUE"),
        ("s(b) + a + I(2 * a)", "nb()", ""),
        ("s(a)", "nb(link = 'sqrt')", ""),
    ],
)
def test_discrete_fit_matches_plain_bam(terms, family, options):
    rng = np.random.default_rng(0)
    a, b = rng.random(ROW_COUNT), rng.lognormal(size=ROW_COUNT)
    y = rng.negative_binomial(3, 3 / (3 + np.exp(np.sin(5 * a) + np.log1p(b) / 2)))
    code = f"""
        # Every second value of `halves` is midway between two points of the grid.
        halves <- rep_len(0:1998, length(y)) / 2
        data <- data.frame(a, b, halves, y, w, g = factor(g))
        if ({family.startswith("binomial"):d}) data$y <- 1 * (y > 1)
        formula <- make_formula("y ~ {terms}")
        make <- function() evalq({family}, asNamespace("mgcv"))
        fit <- function(bam) {{
            model <- bam(formula, make(), data, discrete = TRUE, {options or "gamma = 1"})
            model$family <- c(model$family$family, names(model$family))
            model[setdiff(names(model), c("call", "outer.info"))]
        }}
        as.character(all.equal(fit(make_discrete_bam()), fit(mgcv::bam), tolerance = 1e-7))
    """
    w, g = rng.integers(4, size=(2, ROW_COUNT))
    assert evaluate_r(code, a=a, b=b, y=y, w=w, g=g) == ["TRUE"]


def test_fit_without_discretization_matches_plain_bam():
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 1000))
    code = """
        formula <- make_formula("y ~ s(a) + s(b, bs = 'ts')")
        fit <- function(bam) bam(formula, poisson(), data.frame(a, b, y), chunk.size = 900)
        lapply(list(make_piecewise_bam(), mgcv::bam), function(bam) coef(fit(bam)))
    """
    y = rng.poisson(np.exp(np.sin(2 * a) + np.cos(2 * b)))
    assert_allclose(*evaluate_r(code, a=a, b=b, y=y), atol=1e-7)
