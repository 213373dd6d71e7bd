"""Compressed fits against mgcv's own gam() on the same setup, field by field."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r

from gamr import GAMRegressor

ROW_COUNT = 240
COMPARE_FITS = """
    data <- list2DF(data)
    data$g <- gl(3, 1, nrow(data))
    data$site <- gl(12, nrow(data) / 12)
    family <- get(family)()
    setup <- eval(str2lang(sprintf("set_up_gam(make_formula(formula), data, family, %s)", options)))
    arguments <- c(list(G = setup), eval(str2lang(sprintf("list(%s)", arguments))))
    columns <- data[all.vars(setup$pred.formula)]
    list_numbers <- function(model) {
      tests <- summary(model)
      # These roots are unique only up to a rotation.
      model$R <- crossprod(model$R)
      model$rV <- tcrossprod(model$rV)
      fields <- c(unclass(model), outer = model$outer.info, test = tests[c("chi.sq", "p.t")])
      # The gradient is rounding error at an optimum, and merging changes the IRLS iteration count.
      fields[c("outer.grad", "iter")] <- NULL
      lapply(Filter(function(x) is.numeric(x) && length(x) > 0, fields), as.numeric)
    }
    compressed <- compress_rows(setup, arguments[-1], columns)
    actual <- if (is_compressed) {
      do.call(estimate_compressed, c(list(setup, compressed), arguments[-1]))
    } else {
      do.call(estimate_with_shortcuts, arguments)
    }
    expected <- do.call(mgcv::gam, arguments)
    list(
      actual = list_numbers(actual), expected = list_numbers(expected),
      has_same_fields = setequal(names(actual), names(expected))
    )
"""


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(size=(3, ROW_COUNT))
    y = np.sin(5 * a) + a * np.cos(4 * b) + rng.normal(0, 0.3, ROW_COUNT)
    return {"a": a, "b": b, "c": c, "y": y, ".weights": rng.uniform(0.2, 5, ROW_COUNT)}


def compare_fits(data, terms, arguments, options="", family="gaussian", is_compressed=True):
    """Return the numeric fields of both fits. With ``is_compressed``, a fallback is an error."""
    reply = evaluate_r(
        COMPARE_FITS,
        data=data,
        formula=f"y ~ {terms}",
        arguments=arguments,
        options=options or "knots = NULL",
        family=family,
        is_compressed=is_compressed,
    )
    assert reply["has_same_fields"].item()
    return reply["actual"], reply["expected"]


def assert_same_fields(actual, expected, tolerance=1e-7):
    assert {"hat", "aic", "gcv.ubre", "residuals", "Vc", "edf2"} <= set(expected)
    for name, values in expected.items():
        assert_allclose(actual[name], values, 0, tolerance * np.abs(values).max(), err_msg=name)


@pytest.mark.parametrize(
    ("terms", "arguments", "options"),
    [
        ("s(a) + s(b) + s(c) + g", "method = 'REML'", ""),
        ("s(a) + s(b) + s(c) + g", "method = 'ML'", ""),
        ("s(a) + s(c) + offset(b)", "method = 'REML', gamma = 1.4", "select = TRUE"),
        ("s(a) + c - 1 + offset(b)", "method = 'REML', scale = 0.2", ""),
        ("te(a, b, k=4)", "method = 'ML', gamma = 2", ""),
        ("te(a, b, c, k=3)", "method = 'REML'", ""),
        ("t2(a, b, k=4)", "method = 'REML'", ""),
        ("s(a, g, bs='fs', k=5)", "method = 'REML'", ""),
        ("s(a) + s(g, b, bs='sz', k=4)", "method = 'REML'", ""),
        ("s(a, bs='ad', k=15, m=3)", "method = 'REML'", ""),
        ("s(a) + s(site, bs='re') + s(b, site, bs='re')", "method = 'REML'", ""),
        ("g + s(a, by=g, id=1, k=5) + s(b, sp=0.1)", "method = 'REML'", ""),
        ("s(a) + s(b)", "method = 'REML'", "min.sp = c(0.1, 0)"),
        ("s(a) + g", "method = 'REML'", "paraPen = list(g = list(diag(2)))"),
        ("s(a) + s(b)", "method = 'REML', in.out = list(sp = c(1, 9), scale = 1)", ""),
    ],
)
def test_compressed_fit_has_every_field_of_plain_fit(data, terms, arguments, options):
    assert_same_fields(*compare_fits(data, terms, arguments, options))


@pytest.mark.parametrize(("origin", "unit"), [(1e5, 1), (0, 1e-9), (0, 1e9)])
def test_compression_keeps_precision_for_extreme_values(data, origin, unit):
    data |= {"y": origin + unit * data["y"], "a": np.exp(8 * data["a"])}

    assert_same_fields(*compare_fits(data, "s(a) + s(b)", "method = 'REML'"))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_merged_fit_has_every_field_of_plain_fit(data, family):
    rng = np.random.default_rng(1)
    a, b = np.round(data["a"], 1), np.round(data["b"])
    y = 1.0 * (rng.logistic(size=ROW_COUNT) < 2 * np.sin(5 * a) + b)
    data = {"a": a, "b": b, "y": y, ".weights": rng.choice([1.0, 2.0, 3.0], ROW_COUNT)}

    fits = compare_fits(data, "s(a, k=6) + offset(b)", "method = 'REML'", family=family)

    assert_same_fields(*fits, tolerance=1e-6)


@pytest.mark.filterwarnings("ignore::gamr.errors.GamrWarning")
@pytest.mark.parametrize(
    ("terms", "arguments", "noise_fraction"),
    [
        pytest.param("a + s(a)", "method = 'REML'", 1, id="rank-deficient"),
        pytest.param("s(a)", "method = 'REML'", 1e-11, id="interpolating"),
        ("s(a) + s(c)", "method = 'REML', control = list(edge.correct = TRUE)", 1),
        ("s(a)", "method = 'REML', optimizer = c('outer', 'bfgs')", 1),
    ],
)
def test_unsupported_fit_is_the_plain_fit(data, terms, arguments, noise_fraction):
    data["y"] = data["a"] + noise_fraction * data["y"]

    actual, expected = compare_fits(data, terms, arguments, is_compressed=False)

    for name, values in expected.items():
        assert_array_equal(actual[name], values, err_msg=name)


@pytest.mark.parametrize("method", ["REML", "ML"])
def test_optimizer_calls_gam_fit3_only_for_the_final_fit(data, method):
    frame = pd.DataFrame(data)
    evaluate_r("""
        options(gam_fit3_count = 0)
        count_call <- quote(options(gam_fit3_count = getOption("gam_fit3_count") + 1))
        trace("gam.fit3", count_call, where = asNamespace("mgcv"), print = FALSE)
    """)
    try:
        GAMRegressor("te(a, b, k=4) + s(c)", method=method).fit(frame[["a", "b", "c"]], frame.y)
    finally:
        evaluate_r("untrace('gam.fit3', where = asNamespace('mgcv'))")

    assert evaluate_r("options(gam_fit3_count = NULL)[[1]]").item() == 1


@pytest.mark.parametrize("smallest", [1e-1, 1e-5, 1e-10])
def test_gram_root_preserves_small_singular_values(smallest):
    rng = np.random.default_rng(2)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 8))).Q for rows in (500, 8))
    expected = np.geomspace(1, smallest, 8)

    actual = evaluate_r(
        "svd(compute_gram_root(cbind(0, matrix(x, 500))))$d",
        x=((left * expected) @ right).ravel("F"),
    )

    assert_allclose(actual, [*expected, 0], 1e-9, 1e-15)
