"""`exclude`, `unconditional`, `se_with_mean` and the response scale, against plain mgcv."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from gamr import GAMClassifier, GAMRegressor, GAMSurvival, InputError

ROW_COUNT = 200
MULTIPLIER = NormalDist().inv_cdf(0.975)
rng = np.random.default_rng(0)
DATA = pd.DataFrame({name: rng.uniform(size=ROW_COUNT) for name in "xzw"})
DATA["g"] = rng.choice(list("abcde"), ROW_COUNT)
ETA = np.sin(5 * DATA.x) + DATA.z + DATA.w + DATA.g.map({"b": 1, "d": -1, "e": 0.5}).fillna(0)
DATA["count"] = rng.poisson(np.exp(ETA))
DATA["y"] = ETA + rng.normal(size=ROW_COUNT) * np.exp(DATA.z - 1)
DATA["time"] = rng.exponential(np.exp(-ETA))
DATA["event"] = rng.uniform(size=ROW_COUNT) < 0.8
X, NEW = DATA[list("xzwg")], DATA[list("xzwg")].head(4)
FORMULA = "s(x, k = 6) + s(z, k = 5) + w + s(g, bs = 're')"
REFERENCE = f"""
    suppressMessages(library(mgcv))
    data <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE)
    new <- data[1:4, ]
    report <- function(name, values) cat(name, sprintf("%.17g", unlist(values)), "\\n")
    predict_variant <- function(model, rows, type, exclude = "s(g)") {{
      predict(model, rows, type, se.fit = TRUE, exclude = exclude, unconditional = TRUE)
    }}
    pdf(NULL)
    counts <- gam(count ~ {FORMULA}, poisson, data, method = "REML")
    report("response", predict_variant(counts, new, "response"))
    report("link", predict_variant(counts, new, "link"))
    report("without_w", predict_variant(counts, new, "link", c("s(g)", "w")))
    report("term_se", predict_variant(counts, new, "terms", NULL)$se.fit[, "s(x)"])
    report("band", plot(counts, seWithMean = TRUE, unconditional = TRUE)[[2]]$se / qnorm(0.975))
    shift <- function(step) predict(counts, transform(new, x = x + step), "lpmatrix")
    slope <- (shift(1e-5) - shift(-1e-5)) / 2e-5
    report("slope_se", sqrt(rowSums(slope %*% counts$Vc * slope)))
    design <- matrix(colMeans(model.matrix(counts)), 4, length(coef(counts)), byrow = TRUE)
    columns <- startsWith(names(coef(counts)), "s(x)")
    design[, columns] <- predict(counts, new, "lpmatrix")[, columns]
    report("average", list(design %*% coef(counts), sqrt(rowSums(design %*% counts$Vp * design))))
    spread <- gam(list(y ~ s(x, k = 6) + w, ~ s(z, k = 5) + w), gaulss, data)
    report("spread_band", plot(spread, seWithMean = TRUE)[[2]]$se / qnorm(0.975))
    cox <- gam(time ~ {FORMULA}, cox.ph, data, weights = as.numeric(event == "True"))
    report("survival", predict_variant(cox, transform(new, time = data$time[1]), "response"))
"""


@pytest.fixture(scope="module")
def expected(rscript, tmp_path_factory):
    DATA.to_csv(path := tmp_path_factory.mktemp("effects") / "data.csv", index=False)
    lines = map(str.split, rscript(REFERENCE, path).splitlines())
    return {name: np.array(values, dtype=float) for name, *values in lines}


@pytest.fixture(scope="module")
def model():
    return GAMRegressor(FORMULA, family="poisson").fit(X, DATA["count"])


@pytest.fixture(scope="module")
def spread_model():
    return GAMRegressor(["s(x, k = 6) + w", "s(z, k = 5) + w"], family="gaulss").fit(X, DATA.y)


def test_interval_matches_mgcv_and_needs_no_excluded_column(model, expected):
    before = model.predict_interval(NEW)
    table = model.predict_interval(NEW.drop(columns="g"), exclude="g", unconditional=True)
    assert_allclose([*table.prediction, *table.se], expected["response"], rtol=1e-6)
    assert_allclose([*table.link, *table.link_se], expected["link"], rtol=1e-6)
    assert model.predict_interval(NEW).equals(before)


def test_draws_have_the_moments_of_mgcv(model, expected):
    options = {"exclude": ["g", "w"], "unconditional": True, "n_draws": 20_000}
    draws = model.posterior_draws(NEW, kind="link", **options)
    assert_allclose(draws.mean(axis=1), expected["without_w"][:4], atol=0.02)
    assert_allclose(draws.std(axis=1), expected["without_w"][4:], rtol=0.02)
    assert_allclose(model.build_model_matrix(NEW) @ model.posterior_draws(**options), draws)
    observations = model.posterior_draws(NEW, kind="observation", **options)
    assert_allclose(observations.mean(axis=1), np.exp(draws).mean(axis=1), rtol=0.05)


def test_unconditional_effects_and_derivatives_match_mgcv(model, expected):
    options = {"exclude": ["z", "w", "g"], "unconditional": True}
    assert_allclose(model.partial_effects(NEW, **options).se, expected["term_se"], rtol=1e-6)
    assert_allclose(model.derivatives(NEW, **options).se, expected["slope_se"], rtol=1e-5)


def test_se_with_mean_matches_plot_gam(model, spread_model, expected):
    table = model.partial_effects(terms="z", se_with_mean=True, unconditional=True)
    assert_allclose(table.se, expected["band"], rtol=1e-6)
    assert_allclose(table.effect, model.partial_effects(terms="z").effect, atol=1e-12)
    assert_allclose(table.upper - table.effect, MULTIPLIER * table.se)
    table = spread_model.partial_effects(terms="z", se_with_mean=True)
    assert_allclose(table.se, expected["spread_band"], rtol=1e-5)


def test_se_with_mean_of_a_slope_is_that_of_the_regression_line():
    line = GAMRegressor("w").fit(X, DATA.y)
    assert_allclose(line.partial_effects(NEW, se_with_mean=True).se, line.predict_interval(NEW).se)


def test_response_scale_holds_other_terms_at_their_averages(model, expected):
    link, se = expected["average"].reshape(2, -1)
    table = model.partial_effects(NEW, terms="x", scale="response")
    assert set(table.parameter) == {"mean"}
    assert_allclose(table.effect, np.exp(link), rtol=1e-6)
    assert_allclose(table.se, np.exp(link) * se, rtol=1e-6)
    assert_allclose(table.lower, np.exp(link - MULTIPLIER * se), rtol=1e-6)
    assert (table.lower_simultaneous < table.lower).all()


def test_response_scale_of_a_by_smooth_includes_its_level():
    model = GAMClassifier("g + s(x, by = g, k = 3)").fit(X, DATA.y > 1)
    table = model.partial_effects(terms="s(x):gb", scale="response", n_points=5)
    interval = model.predict_interval(table[["x", "g"]])
    assert_allclose(table.effect, expit(interval.link))
    assert_allclose(
        table[["se", "lower", "upper"]], interval[["se", "lower", "upper"]], 1e-5, 1e-10
    )


@pytest.mark.parametrize("family", ["multinom", "ocat"])
def test_response_scale_has_a_probability_for_each_class(family):
    model = GAMClassifier("s(x, k = 4)", family=family).fit(X, np.digitize(DATA.y, [0.5, 1.5]))
    table = model.partial_effects(NEW, scale="response")
    table = table[table.term == "s(x)"]
    assert_allclose(table.effect, model.predict_proba(NEW).T.ravel())
    assert_allclose(table.se, model.predict_interval(NEW).se.values.reshape(4, 3).T.ravel(), 1e-4)
    assert (table.lower.between(0, table.effect) & table.upper.between(table.effect, 1)).all()


def test_response_scale_names_the_parameter_that_a_term_changes(spread_model):
    table = spread_model.partial_effects(NEW, terms="z", scale="response")
    assert set(table.parameter) == {"standard_deviation"}
    parameters = spread_model.predict_parameters(NEW.assign(w=X.w.mean()))
    assert_allclose(table.effect, parameters.standard_deviation)


def test_parametric_term_of_a_later_predictor_is_excluded_alone(spread_model):
    assert_allclose(spread_model.predict(NEW, exclude="w.1"), spread_model.predict(NEW))
    table = spread_model.predict_interval(NEW, kind="prediction", exclude="w.1")
    assert_allclose(table.prediction, spread_model.predict(NEW))


def test_survival_keeps_the_baseline_of_the_whole_model(expected):
    model = GAMSurvival(FORMULA).fit(X, DATA[["event", "time"]])
    table = model.predict_survival_interval(NEW, DATA.time[:1], exclude="g", unconditional=True)
    assert_allclose([*table.survival, *table.se], expected["survival"], rtol=1e-5)
    curves = model.predict_survival_function(NEW, exclude="g")
    assert_allclose([curve(DATA.time[0]) for curve in curves], table.survival)
    ratios = model.partial_effects(terms="x", scale="response")
    assert_allclose(ratios.effect, np.exp(model.partial_effects(terms="x").effect))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": "ratio"}, "scale"),
        ({"exclude": "absent"}, "exclude names 'absent'"),
        ({"unconditional": "yes"}, "unconditional must be"),
        ({"se_with_mean": "yes"}, "se_with_mean must be"),
        ({"scale": "response", "residuals": True}, "link scale"),
    ],
)
def test_invalid_option_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        model.plot(**options)


def test_unconditional_needs_a_likelihood_method():
    model = GAMRegressor("s(x, k = 4)", method="GCV.Cp").fit(X, DATA.y)
    with pytest.raises(InputError, match="REML"):
        model.predict_interval(NEW, unconditional=True)


def test_effects_at_rows_are_for_a_typical_group():
    model = GAMRegressor("w").fit(X[["w"]], DATA.y, groups=X.g)
    assert_allclose(model.partial_effects(NEW[["w"]]).effect, model.coef_["w"] * NEW.w)
