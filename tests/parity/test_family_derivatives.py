"""Tall fits with gamr's faster derivatives of a family, against plain mgcv."""

import numpy as np
import pytest
from r_code import evaluate_r

TWO_FORMULAS = "y ~ s(x, k = 12) + s(z), ~ s(z, k = 6)"
CASES = {
    "gaulss()": ("rnorm(n, signal, exp(z))", TWO_FORMULAS),
    "gammals()": ("rgamma(n, 3 + 3 * z) * exp(signal) / (3 + 3 * z)", TWO_FORMULAS),
    "gumbls()": ("signal - exp(z) * log(rexp(n))", TWO_FORMULAS),
    "ziplss()": ("rpois(n, exp(1 + signal)) * rbinom(n, 1, 0.4 + z / 2)", TWO_FORMULAS),
    "gevlss()": ("signal - exp(z) * log(rexp(n))", f"{TWO_FORMULAS}, ~1"),
    "multinom(3)": ("rbinom(n, 3, plogis(signal))", f"{TWO_FORMULAS}, ~x"),
}


@pytest.mark.parametrize("family", CASES)
def test_fit_matches_plain_mgcv(family):
    target, formulas = CASES[family]
    code = f"""
        rows <- with_seed(3, local({{
          n <- 1500
          x <- runif(n)
          z <- runif(n)
          signal <- sin(7 * x) + cos(4 * z)
          data.frame(x, z, y = {target})
        }}))
        setup <- mgcv::gam(list({formulas}), mgcv::{family}, rows, fit = FALSE)
        fast <- run_gam(setup)
        stopifnot(identical(fast$family$ll, setup$family$ll))
        lapply(list(fast, mgcv::gam(G = setup)), function(model) {{
          unname(c(model$coefficients, model$Vc, model$edf2, model$outer.info$hess))
        }})"""
    np.testing.assert_allclose(*evaluate_r(code), rtol=1e-6, atol=1e-7)


def test_beta_fit_matches_plain_mgcv():
    code = """
        rows <- with_seed(3, data.frame(x = runif(2600)))
        mean <- plogis(sin(7 * rows$x))
        rows$y <- with_seed(4, rbeta(2600, 9 * mean, 9 * (1 - mean)))
        lapply(list(run_gam, mgcv::gam), function(fit) {
          setup <- mgcv::gam(y ~ s(x, bs = "cr", k = 20), mgcv::betar(), rows, fit = FALSE)
          model <- fit(G = setup, method = "REML")
          stopifnot(identical(model$family$Dd, setup$family$Dd))
          unname(c(model$coefficients, model$Vc, model$family$getTheta()))
        })"""
    np.testing.assert_allclose(*evaluate_r(code), rtol=1e-6, atol=1e-9)
