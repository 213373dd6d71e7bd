"""Tables of models with enough rows for piecewise bases and several blocks, against plain mgcv."""

import numpy as np
import pandas as pd
import pytest
from r_code import evaluate_r
from scipy.signal import lfilter

import gamr

ROW_COUNT = 1100


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(4)
    x, errors = rng.gamma(3, size=ROW_COUNT), rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"x": x, "y": np.sin(x) + lfilter([1], [1, -0.5], errors)})


def test_estimated_rho_and_serial_leverage_match_bam(table):
    model = gamr.GAMRegressor("s(x)", correlation=gamr.AR1(time=None)).fit(table[["x"]], table.y)
    code = """
        fit <- function(rho) mgcv::bam(y ~ s(x), data = data.frame(x, y), rho = rho)
        design <- model.matrix(model <- fit(rho))
        design[-1, ] <- (design[-1, ] - rho * design[-length(x), ]) / sqrt(1 - rho^2)
        list(
          leverage = unname(rowSums((design %*% model$Vp) * design)) / model$sig2,
          scores = c(model$gcv.ubre, fit(rho - 0.01)$gcv.ubre, fit(rho + 0.01)$gcv.ubre)
        )"""
    expected = evaluate_r(code, x=table.x.to_numpy(), y=table.y.to_numpy(), rho=model.rho_)
    assert np.argmin(expected["scores"]) == 0
    np.testing.assert_allclose(model.leverage(), expected["leverage"], rtol=1e-5)


def test_location_scale_parameters_match_predict_gam(table):
    model = gamr.GAMRegressor(["s(x)", "1"], family="gaulss").fit(table[["x"]], table.y)
    code = """
        rows <- data.frame(x, y)
        model <- mgcv::gam(list(y ~ s(x), ~1), mgcv::gaulss(), rows)
        predicted <- predict(model, rows, se.fit = TRUE)
        list(mean = unname(predicted$fit[, 1]), se = unname(predicted$se.fit[, 1]))"""
    expected = evaluate_r(code, x=table.x.to_numpy(), y=table.y.to_numpy())
    means = model.predict_parameters(table[["x"]]).iloc[:, 0]
    np.testing.assert_allclose(means, expected["mean"], atol=1e-6)
    interval = model.predict_interval(table[["x"]])
    widths = interval["upper"] - interval["lower"]
    np.testing.assert_allclose(widths / (2 * 1.959964), expected["se"], atol=1e-6)


@pytest.mark.parametrize("class_count", [2, 5])
def test_multinomial_draws_and_residuals_match_mgcv(class_count):
    code = """
        family <- mgcv::multinom(class_count - 1)
        eta <- matrix(with_seed(1, round(rnorm(500 * (class_count - 1), sd = 2))), 500)
        y <- with_seed(2, family$rd(eta))
        model <- list(family = family, fitted.values = eta, y = y)
        list(
          y = y, draws = with_seed(2, get_generator(model)(eta)),
          expected = family$residuals(model), residuals = compute_residuals(model, "deviance")
        )"""
    reply = evaluate_r(code, class_count=class_count)
    np.testing.assert_array_equal(reply["draws"], reply["y"])
    np.testing.assert_array_equal(reply["residuals"], reply["expected"])


def test_summed_poisson_quantiles_match_qpois():
    code = """
        lambda <- c(with_seed(1, exp(runif(20000, -12, 5))), 0, 2, 2, 2, Inf)
        p <- c(with_seed(2, runif(20000)), 0.5, 0, 1, 1 - 1e-14, 0.5)
        suppressWarnings(list(compute_poisson_quantiles(p, lambda), qpois(p, lambda)))"""
    np.testing.assert_array_equal(*evaluate_r(code))


@pytest.mark.parametrize("weights", ["rep(2, 300)", "rep(1:3, 100)"])
def test_zero_inflated_draws_and_residuals_match_mgcv(weights):
    code = f"""
        rows <- with_seed(1, data.frame(x = runif(300), exposure = runif(300)))
        rows$y <- with_seed(2, rpois(300, exp(2 * rows$x)) * rbinom(300, 1, 0.7))
        formula <- y ~ s(x, k = 4) + offset(exposure)
        model <- suppressWarnings(mgcv::gam(formula, mgcv::ziP(), rows, {weights}))
        draw <- function(generate) with_seed(3, generate(model$fitted.values, 1, 1))
        types <- c("deviance", "response")
        list(
          c(draw(get_generator(model)), sapply(types, compute_residuals, model = model)),
          unname(c(draw(model$family$rd), sapply(types, residuals, object = model)))
        )"""
    np.testing.assert_allclose(*evaluate_r(code), atol=1e-10)
