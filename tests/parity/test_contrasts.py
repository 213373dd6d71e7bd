"""Contrasts, marginal effects and smooth differences, against the delta method in plain mgcv."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr
from gamr.model.inspection.effect_sizes import compute_effect_sizes

pytestmark = pytest.mark.filterwarnings("ignore::gamr.GamrWarning")

# By name: the formulas and the family.
MODELS = {
    "gaussian": (["real ~ f + s(x, by = f, k = 5) + log(z) * flag"], "gaussian"),
    "poisson": (["count ~ f + te(x, z, k = 3) + flag + offset(log(z))"], "poisson"),
    "binomial": (["flag ~ f * z + s(x, k = 5)"], 'binomial("probit")'),
    "gamma": (["positive ~ f + s(x, k = 5) + poly(z, 2)"], "Gamma"),
    "ordinal": (["grade ~ f + s(x, k = 5) + z"], "ocat(R = 3)"),
    "multinomial": (["label ~ f + s(x, k = 4)", "~ z + x"], "multinom(K = 2)"),
    "location_scale": (["positive ~ f + s(x, k = 4)", "~ z"], "gumbls"),
}
# The gradients are numerical, so that the reference shares no derivative with the product.
REFERENCE_SCRIPT = """
    suppressMessages(library(mgcv))
    invisible(compiler::enableJIT(0))
    d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    report <- function(name, statistic, values) {
      cat(sprintf('["%s", "%s", [%s]]\\n', name, statistic, toString(sprintf("%.17g", values))))
    }
    make_predictor <- function(m, rows, exclude = NULL) {
      design <- predict(m, rows, type = "lpmatrix", exclude = exclude)
      columns <- attr(design, "lpi") %||% list(seq_along(coef(m)))
      offset <- if (length(columns) == 1) attr(design, "model.offset") else 0
      design <- unname(design)
      offset <- unname(offset)
      function(beta) {
        eta <- sapply(columns, function(i) design[, i] %*% beta[i]) + c(offset)
        switch(substr(m$family$family, 1, 6),
          Ordere = t(diff(plogis(outer(c(-Inf, m$family$getTheta(TRUE), Inf), c(eta), "-")))),
          multin = exp(cbind(0, eta)) / rowSums(exp(cbind(0, eta))),
          gumbls = cbind(eta[, 1] - digamma(1) * exp(m$family$linfo[[2]]$linkinv(eta[, 2]))),
          m$family$linkinv(eta)
        )
      }
    }
    apply_delta_method <- function(m, statistic, covariance = vcov(m)) {
      beta <- coef(m)
      gradient <- sapply(seq_along(beta), function(i) {
        step <- replace(0 * beta, i, 3e-4 * sqrt(covariance[i, i]))
        (statistic(beta + step) - statistic(beta - step)) / (2 * step[i])
      })
      gradient <- matrix(gradient, ncol = length(beta))
      c(statistic(beta), sqrt(rowSums(gradient %*% covariance * gradient)))
    }
    analyse_model <- function(name, m) {
      compare <- function(label, high, low, combine, ..., exclude = NULL) {
        high <- make_predictor(m, high, exclude)
        low <- make_predictor(m, low, exclude)
        report(name, label, apply_delta_method(m, function(b) c(t(combine(high(b), low(b)))), ...))
      }
      average <- function(high, low) colMeans(high - low)
      rows <- d[1:4, ]
      reference <- transform(rows, x = 0.5, f = "a")
      compare("difference", rows, reference, `-`)
      compare("ratio", rows, reference, `/`)
      compare("average", rows, reference, function(high, low) colMeans(high) / colMeans(low))
      compare("unconditional", rows, reference, `-`, vcov(m, unconditional = TRUE))
      compare("exclude", rows, reference, `-`, exclude = m$smooth[[1]]$label)
      for (column in c("x", "z")) {
        shift <- function(step) replace(d, column, d[[column]] + step)
        compare(column, shift(1e-4), shift(-1e-4), function(...) average(...) / 2e-4)
      }
      compare("f", transform(d, f = "c"), transform(d, f = "a"), average)
      if (name != "gaussian") return(invisible())
      quartiles <- quantile(d$z, c(0.75, 0.25), names = FALSE)
      compare("size", transform(d, z = quartiles[1]), transform(d, z = quartiles[2]), average)
      compare("flag", transform(d, flag = 1), transform(d, flag = 0), average)
      compare("smooth", transform(rows, f = "c"), transform(rows, f = "b"), `-`)
      compare("centred", transform(rows, f = "c"), transform(rows, f = "b"), `-`, exclude = "f")
    }
"""


@pytest.fixture(scope="module")
def data():
    generator, row_count = np.random.default_rng(0), 150
    x, z = generator.uniform(0, 1, row_count), generator.uniform(1, 3, row_count)
    f = generator.choice(list("abc"), row_count)
    signal = np.sin(4 * x) * (1 + 0.5 * (f == "c")) + 0.3 * z + 0.4 * (f == "b")
    latent = signal + generator.logistic(size=row_count)
    columns = {
        "real": signal + generator.normal(0, 0.4, row_count),
        "count": generator.poisson(z * np.exp(signal / 2)),
        "flag": (latent > 1).astype(int),
        "positive": generator.gamma(20, (3 + signal) / 20),
        "grade": np.digitize(latent, [0.3, 2]) + 1,
        "label": np.digitize(latent, [0.3, 2]),
    }
    return pd.DataFrame({"x": x, "z": z, "f": f} | columns).round(6)


@pytest.fixture(scope="module")
def models(data):
    return {
        name: gamr.gam(formulas if len(formulas) > 1 else formulas[0], data, family, method="REML")
        for name, (formulas, family) in MODELS.items()
    }


@pytest.fixture(scope="module")
def expected(data, rscript, tmp_path_factory):
    data.to_csv(path := tmp_path_factory.mktemp("contrasts") / "data.csv", index=False)
    calls = [
        f'analyse_model("{name}", gam({"list" * (len(formulas) > 1)}({", ".join(formulas)}), '
        f'{family}, d, method = "REML"))'
        for name, (formulas, family) in MODELS.items()
    ]
    lines = rscript(REFERENCE_SCRIPT + "\n".join(calls), path).splitlines()
    return {(name, statistic): values for name, statistic, values in map(json.loads, lines)}


def assert_estimates(table, expected, tolerance=1e-6):
    assert_allclose(np.r_[table.estimate, table.se], expected, rtol=tolerance, atol=1e-8)


@pytest.mark.parametrize("name", MODELS)
def test_contrasts_match_mgcv(name, models, data, expected):
    model, rows, reference = models[name], data[:4], {"x": 0.5, "f": "a"}
    first_smooth = next(label for label in model.edf_.index if label.startswith(("s(", "te(")))
    cases = {
        "difference": {"scale": "difference"},
        "average": {"scale": "ratio", "average": True},
        "ratio": {"scale": "ratio"},
        "unconditional": {"scale": "difference", "unconditional": True},
        "exclude": {"scale": "difference", "exclude": first_smooth},
    }
    for case, options in cases.items():
        assert_estimates(model.estimate_contrasts(rows, reference, **options), expected[name, case])


@pytest.mark.parametrize("name", MODELS)
def test_marginal_effects_match_mgcv(name, models, expected):
    table = models[name].estimate_marginal_effects()
    for feature, contrast in {"x": "slope", "z": "slope", "f": "c vs a"}.items():
        rows = table[(table.feature == feature) & (table.contrast == contrast)]
        assert_estimates(rows, expected[name, feature], 1e-5)


def test_two_valued_column_is_compared_between_its_values(models, expected):
    table = models["gaussian"].estimate_marginal_effects(features="flag")
    assert table.contrast.tolist() == ["1 vs 0"]
    assert_estimates(table, expected["gaussian", "flag"])


def test_effect_size_is_averaged_over_an_interaction(models, expected):
    table = compute_effect_sizes(models["gaussian"].get_fit_state().model, ["z"])
    assert list(table) == ["feature", "contrast", "estimate", "se", "lower", "upper"]
    assert_estimates(table, expected["gaussian", "size"])


@pytest.mark.parametrize(("case", "include_means"), [("smooth", True), ("centred", False)])
def test_smooth_differences_match_mgcv(case, include_means, models, data, expected):
    table = models["gaussian"].estimate_smooth_differences(
        "s(x)", data[["x"]][:4], include_means=include_means
    )
    assert_estimates(table.query("level == 'c' and reference == 'b'"), expected["gaussian", case])
