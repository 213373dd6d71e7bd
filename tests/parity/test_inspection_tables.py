"""A model's inspection tables, against plain R on a CSV file that R parses independently."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_mgcv import read_reports

import gamr
from gamr import GAMClassifier, GAMRegressor

RICH = "s(x, by = g, k = 5) + te(z, v, k = 3) + s(h, bs = 're') + g + u"
PLAIN = "s(x, k = 6) + s(z, k = 5) + g"
CASES = {
    "rich": ("y", {"formula": RICH}),
    "plain": ("y", {"formula": "s(x, k = 6) + s(z, k = 5) + s(v, k = 5)"}),
    "small": ("y", {"formula": "s(x, k = 6)"}),
    "poisson": ("count", {"formula": PLAIN, "family": "poisson"}),
    "nb": ("count", {"formula": PLAIN, "family": "nb"}),
    "nb_small": ("count", {"formula": "s(x, k = 6)", "family": "nb"}),
    "gaulss": ("y", {"formula": [PLAIN, "s(x, k = 4) + u"], "family": "gaulss"}),
    "multinom": ("label", {"formula": "s(x, k = 4) + g"}),
    "bam": ("count", {"formula": PLAIN, "family": "poisson", "fitter": "bam"}),
}
SCRIPT = r"""
    suppressMessages(library(mgcv))
    d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    print_values <- function(case, name, x) {
      cat(paste(c("figure", case, name, sprintf("%%.17g", as.numeric(x))), collapse = "\t"), "\n")
    }
    fit <- function(f, ...) gam(f, data = d, method = "REML", ...)
    m <- list(
      rich = fit(y ~ %(rich)s),
      plain = fit(y ~ s(x, k = 6) + s(z, k = 5) + s(v, k = 5)),
      small = fit(y ~ s(x, k = 6)),
      poisson = fit(count ~ %(plain)s, family = poisson),
      nb = fit(count ~ %(plain)s, family = nb),
      nb_small = fit(count ~ s(x, k = 6), family = nb),
      gaulss = fit(list(y ~ %(plain)s, ~ s(x, k = 4) + u), family = gaulss),
      multinom = fit(list(label ~ s(x, k = 4) + g, ~ s(x, k = 4) + g), family = multinom(2)),
      bam = bam(count ~ %(plain)s, family = poisson, data = d, discrete = TRUE)
    )
    for (case in names(m)) {
      b <- m[[case]]
      tests <- summary(b)
      print_values(case, "parametric", tests$p.table)
      print_values(case, "smooth", tests$s.table)
      print_values(case, "term_p", c(tests$pTerms.pv, tests$s.pv))
      # multinom()'s log likelihood is too high by 1 for each row of the first class.
      print_values(case, "aic", AIC(b) + 2 * (b$family$family == "multinom") * sum(b$y == 0))
      print_values(case, "deviance", deviance(b))
      print_values(case, "residuals", residuals(b))
      print_values(case, "se", predict.gam(b, d, type = "response", se.fit = TRUE)$se.fit)
      terms <- predict.gam(b, d, type = "terms", se.fit = TRUE)
      labels <- c(rownames(tests$pTerms.table), rownames(tests$s.table))
      print_values(case, "effect", terms$fit[, labels])
      print_values(case, "effect_se", terms$se.fit[, labels])
      if (case %%in%% c("rich", "poisson", "nb")) {
        print_values(case, "hat", influence(b))
        print_values(case, "cook", cooks.distance(b))
      }
    }
    b <- m$poisson
    partial <- predict(b, type = "terms")[, "s(x)"] + b$residuals * sqrt(b$weights)
    print_values("poisson", "partial", partial)
    print_values("plain", "full", concurvity(m$plain)[, -1])
    print_values("plain", "pairs", sapply(concurvity(m$plain, FALSE), function(p) {
      p[-1, -1][row(diag(3)) != col(diag(3))]
    }))
    print_values("plain", "anova", unlist(anova(m$small, m$plain, test = "F")[2, c(1, 3, 5, 6)]))
    print_values("nb", "anova", unlist(anova(m$nb_small, m$nb, test = "Chisq")[2, c(1, 3, 4, 5)]))
    line <- lm(y ~ x + g, d, weights = u)
    interval <- predict(line, d, interval = "prediction", level = 0.9, weights = d$u)
    print_values("lm", "interval", interval)
    options(useFancyQuotes = FALSE)
    writeLines(capture.output(summary(m$poisson)), commandArgs(TRUE)[2])

    sorted <- d[order(d$y), ]
    set.seed(0)
    d <- sorted[sample.int(nrow(d)), ]
    b <- fit(y ~ s(x, k = 6) + s(z, k = 5) + s(v, k = 5))
    set.seed(0)
    print_values("plain", "k", k.check(b))
"""


@cache
def create_data():
    rng, n = np.random.default_rng(0), 200
    x, v, u = rng.uniform(0.2, 1.2, (3, n))
    z, g, h = x + rng.normal(0, 0.4, n), rng.choice(list("abc"), n), rng.choice(list("pqrst"), n)
    signal = np.sin(5 * x) + z * v + (g == "b") + 0.5 * (h == "q")
    frame = pd.DataFrame({"x": x, "z": z, "v": v, "u": u, "g": g, "h": h}).assign(
        y=signal + rng.normal(0, 0.5, n),
        count=rng.poisson(np.exp(0.5 * signal) * rng.gamma(4, 0.5, n)),
        label=np.digitize(signal + rng.logistic(size=n), [0, 1.5]),
    )
    return frame.set_axis(rng.permutation(n) + 1000)


@cache
def fit_case(case):
    target, parameters = CASES[case]
    estimator_class = GAMClassifier if target == "label" else GAMRegressor
    return estimator_class(**parameters).fit(create_data(), create_data()[target])


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("inspection")


@pytest.fixture(scope="module")
def r_results(rscript, output_directory):
    create_data().to_csv(output_directory / "data.csv", index=False)
    script = SCRIPT % {"rich": RICH, "plain": PLAIN}
    return read_reports(
        rscript(script, output_directory / "data.csv", output_directory / "summary.txt")
    )


def assert_matches_r(actual, expected):
    assert_allclose(np.ravel(np.asarray(actual, dtype=float), "F"), expected, 1e-6, 1e-7)


@pytest.mark.parametrize("case", CASES)
def test_tests_residuals_and_effects_match_r(r_results, case):
    model, expected = fit_case(case), r_results[case]
    summary, effects = model.summary(), model.partial_effects(create_data())
    assert_matches_r(summary.parametric.iloc[:, 1:], expected["parametric"])
    assert_matches_r(summary.smooth.iloc[:, 1:], expected["smooth"])
    assert_matches_r(summary.terms["p_value"], expected["term_p"])
    assert_matches_r(model.aic_, expected["aic"])
    assert_matches_r(model.deviance_, expected["deviance"])
    assert_matches_r(model.residuals(), expected["residuals"])
    assert_matches_r(effects["effect"], expected["effect"])
    assert_matches_r(effects["se"], expected["effect_se"])
    assert model.residuals().index.equals(create_data().index)
    se = model.predict_interval(create_data())["se"].to_numpy().reshape(len(create_data()), -1)
    assert_matches_r(se, expected["se"][: se.size])


@pytest.mark.parametrize("case", CASES)
def test_grids_checks_and_draws_are_consistent(case):
    model = fit_case(case)
    labels = list(model.summary().terms["term"])
    grid = model.partial_effects(n_points=4)
    assert list(grid["term"].unique()) == list(model.concurvity()["term"]) == labels
    assert np.isfinite(grid.loc[:, "effect":"upper_simultaneous"]).all(axis=None)
    assert_allclose(model.k_check()["edf"], model.summary().smooth["edf"])
    predict = getattr(model, "predict_proba", model.predict)
    if case != "bam":  # Its fit is at the discretized rows.
        assert_allclose(model.fitted_values()["fitted"], predict(create_data()).ravel(), atol=1e-8)
    interval, draws = (
        model.predict_interval(create_data()[:5]),
        model.posterior_draws(create_data()[:5], 4000),
    )
    assert_allclose(draws.std(axis=1), interval["se"], rtol=0.15)
    assert_allclose(
        draws.quantile(0.975, axis=1), interval["upper"], atol=0.3 * max(interval["se"])
    )


@pytest.mark.parametrize("case", ["rich", "poisson", "nb"])
def test_leverage_and_cooks_distance_match_r(r_results, case):
    assert_matches_r(fit_case(case).leverage(), r_results[case]["hat"])
    assert_matches_r(fit_case(case).cooks_distance(), r_results[case]["cook"])


def test_bam_influence_approximates_gam(r_results):
    bam = fit_case("bam")
    assert_allclose(bam.leverage(), r_results["poisson"]["hat"], rtol=0.05)
    assert_allclose(bam.cooks_distance(), r_results["poisson"]["cook"], rtol=0.05, atol=1e-4)
    assert_allclose(bam.residuals("working"), fit_case("poisson").residuals("working"), atol=0.03)


def test_partial_residuals_match_r(r_results):
    table = fit_case("poisson").partial_residuals(terms="x")
    assert_matches_r(table["partial_residual"], r_results["poisson"]["partial"])


def test_summary_text_matches_r(r_results, output_directory):
    assert str(fit_case("poisson").summary()).splitlines() == [
        line.rstrip()
        for line in (output_directory / "summary.txt").read_text().strip().splitlines()
    ]


def test_concurvity_matches_r(r_results):
    assert_matches_r(fit_case("plain").concurvity().iloc[:, 1:].T, r_results["plain"]["full"])
    assert_matches_r(
        fit_case("plain").concurvity(full=False).iloc[:, 2:], r_results["plain"]["pairs"]
    )


def test_k_check_matches_r_in_canonical_order(r_results):
    assert_matches_r(fit_case("plain").k_check().iloc[:, 1:], r_results["plain"]["k"])


@pytest.mark.parametrize(("small", "large"), [("small", "plain"), ("nb_small", "nb")])
def test_anova_matches_r(r_results, small, large):
    table = gamr.anova(fit_case(small), fit_case(large))
    assert_matches_r(
        table.loc[1, ["residual_df", "df", "statistic", "p_value"]], r_results[large]["anova"]
    )
    assert_matches_r(table["aic"], [*r_results[small]["aic"], *r_results[large]["aic"]])
    assert list(table["aic_rank"]) == [2, 1]


def test_prediction_interval_of_linear_model_matches_lm(r_results):
    data = create_data()
    model = GAMRegressor("x + g").fit(data, data["y"], sample_weight=data["u"])
    table = model.predict_interval(data, 0.9, "prediction", sample_weight=data["u"])
    assert_matches_r(table[["prediction", "lower", "upper"]], r_results["lm"]["interval"])
