"""The square problems of shortcuts/irls.R and the pooled sums of nb(), against plain mgcv."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r

# Each design has at least 28 columns, so that 1,500 rows exceed min_irls_size.
SIMULATE = """
    data <- with_seed(1, {
      n <- 1500
      data <- data.frame(
        a = runif(n), b = exp(rnorm(n, 0, 1.5)), c = runif(n), g = factor(sample(12, n, TRUE)),
        o = rnorm(n, 0, 0.2), w = sample(3, n, TRUE)
      )
      eta <- with(data, sin(5 * a) + log(b) / 4 + cos(4 * c) + rnorm(12, 0, 0.3)[g])
      cbind(data, y = eval(str2lang(response), data), a_copy = data$a)
    })
    set_up <- function() {
      formula <- paste("y ~ s(a, bs = 'cr') + s(b, bs = 'cr') + s(c, bs = 'cr')", terms)
      family <- eval(str2lang(family), asNamespace("mgcv"))
      mgcv::gam(make_formula(formula), family, data, w, fit = FALSE)
    }
"""
COMPARE_FITS = """
    list_numbers <- function(model) {
      model$theta <- if (!is.null(model$family$getTheta)) model$family$getTheta()
      model$scores <- model$outer.info$score.hist
      # `rV` and `R` are unique only up to a rotation.
      fields <- model[setdiff(names(model), c("rV", "R"))]
      lapply(Filter(is.numeric, fields), as.numeric)
    }
    fit <- function(fitter) {
      list_numbers(suppressWarnings(fitter(G = set_up(), method = method, optimizer = optimizer)))
    }
    list(actual = fit(run_gam), expected = fit(mgcv::gam))
"""
BINARY = "rbinom(n, 1, plogis(eta))"
COUNTS = "rnbinom(n, 3, mu = exp(eta))"


def fit_both(family, response, terms="", method="REML", optimizer="outer"):
    reply = evaluate_r(
        SIMULATE + COMPARE_FITS,
        family=family,
        response=response,
        terms=terms,
        method=method,
        optimizer=optimizer,
    )
    assert set(reply["actual"]) == set(reply["expected"])
    return reply["actual"], reply["expected"]


@pytest.mark.parametrize(
    ("family", "response", "options"),
    [
        ("binomial()", BINARY, {}),
        ("binomial('cauchit')", BINARY, {"method": "ML"}),
        ("poisson()", COUNTS, {"terms": "+ s(g, bs = 're') + offset(o)"}),
        ("poisson()", COUNTS, {"method": "GCV.Cp"}),
        ("Gamma('log')", "rgamma(n, 3, 3 / exp(eta))", {}),
        ("nb()", COUNTS, {"terms": "+ g"}),
        ("nb()", COUNTS, {"optimizer": "efs"}),
        ("scat()", "eta + rt(n, 3)", {}),  # Some of its weights are negative.
        ("ocat(R = 3)", "findInterval(eta + rlogis(n), c(-1, 1)) + 1", {}),
    ],
)
def test_square_steps_match_plain_mgcv(family, response, options):
    actual, expected = fit_both(family, response, **options)

    for name, values in expected.items():
        tolerance = 1e-7 * np.nanmax(np.abs(values), initial=0)
        assert_allclose(actual[name], values, 0, tolerance, err_msg=name)
    # Equal bits would show that the fit fell back to plain mgcv.
    assert (actual["coefficients"] != expected["coefficients"]).any()


@pytest.mark.parametrize(
    ("family", "response", "terms"),
    [
        pytest.param("binomial()", f"{BINARY} * (g != 1)", "+ g", id="separation"),
        pytest.param("nb()", f"{COUNTS} * (a > 0.4)", "", id="interval-of-zeros"),
        pytest.param("nb()", COUNTS, "+ a_copy", id="rank-deficiency"),
    ],
)
def test_degenerate_fit_is_identical_to_plain_mgcv(family, response, terms):
    actual, expected = fit_both(family, response, terms)

    for name, values in expected.items():
        assert_array_equal(actual[name], values, err_msg=name)


def test_square_steps_restore_interpreter_settings_and_add_nothing_to_the_model():
    code = """
        previous_level <- compiler::enableJIT(1)
        models <- list(run_gam(set_up(), method = "REML"))
        jit_level <- compiler::enableJIT(previous_level)
        models[[2]] <- mgcv::gam(G = set_up(), method = "REML")
        sizes <- vapply(models, function(model) length(serialize_value(list(model))), 0)
        list(jit_level = jit_level, matprod = getOption("matprod"), ratio = sizes[1] / sizes[2])
    """

    reply = evaluate_r(SIMULATE + code, family="nb()", response=COUNTS, terms="")

    assert reply["jit_level"] == 1
    assert list(reply["matprod"]) == ["default"]
    assert_allclose(reply["ratio"], 1, 0.01)


@pytest.mark.parametrize("response", [COUNTS, "rgamma(n, 3)"])
@pytest.mark.parametrize("offset", ["0 * o", "o"])
def test_pooled_counts_match_plain_nb(response, offset):
    code = """
        evaluate <- function(family) {
          family$putTheta(0.7)
          offset <- eval(str2lang(offset), data)
          null <- family$postproc(
            family = family, y = data$y, prior.weights = data$w, fitted = exp(eta),
            linear.predictors = eta, offset = offset, intercept = TRUE
          )
          unname(c(null$null.deviance, unlist(family$ls(data$y, data$w, 0.7, 1))))
        }
        pooled <- make_family(list(name = "nb", arguments = list()))
        list(actual = evaluate(pooled), expected = evaluate(mgcv::nb()))
    """

    reply = evaluate_r(SIMULATE + code, response=response, offset=offset)

    assert_allclose(reply["actual"], reply["expected"], 1e-10)


@pytest.mark.parametrize("name", ["nb", "poisson", "Gamma"])
def test_family_object_does_not_contain_the_scripts(name):
    code = """
        family <- make_family(list(name = name, arguments = list(link = "log")))
        length(grepRaw("make_family", serialize_value(list(family)), fixed = TRUE))
    """

    assert evaluate_r(code, name=name) == 0
