"""Ordinal, zero-inflated, censored, grouped and fixed-shape families against plain mgcv."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from numpy.testing import assert_allclose
from plain_mgcv import REPORT, assert_same_fit, read_reports
from scipy import stats
from scipy.special import inv_boxcox

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError

FORMULA = "s(x, k=6) + z"
GRADES = ["poor", "fair", "good", "best"]
# The estimator's parameters, the target's columns, and the same in R.
CASES = {
    "ocat": ({}, "grade", "ocat(R = 4)", "code"),
    "ziP": ({}, "inflated", "ziP()", "inflated"),
    "cnorm": ({}, ["value", "limit"], "cnorm()", "cbind(value, limit)"),
    "clog": ({}, ["value", "limit"], "clog()", "cbind(value, limit)"),
    "cpois": ({}, ["capped", "cap"], "cpois()", "cbind(capped, cap)"),
    "bcg": ({}, ["size", "size_limit"], "bcg()", "cbind(size, size_limit)"),
    "gfam": (
        {"family_params": {"fl": ["gaussian", "nb", {"family": "Gamma", "link": "log"}]}},
        ["mixed", "source"],
        "gfam(list(gaussian, nb, Gamma(link = 'log')))",
        "y",
    ),
    "Tweedie": (
        {"family_params": {"p": 1.4}, "link": "power(0.1)"},
        "count",
        "Tweedie(1.4, power(0.1))",
        "count",
    ),
    "negbin": ({"family_params": {"theta": 3}}, "count", "negbin(3)", "count"),
}


@pytest.fixture(scope="module")
def table():
    rng, row_count = np.random.default_rng(0), 240
    x, z = rng.uniform(size=(2, row_count))
    eta = np.sin(5 * x) + z
    latent, count = eta + rng.normal(0, 0.5, row_count), rng.poisson(np.exp(eta))
    code = np.digitize(2 * eta + rng.logistic(size=row_count), [0, 1.5, 3])
    size, source = (3 + latent / 2) ** 2, rng.integers(1, 4, row_count)
    overdispersed = rng.poisson(rng.gamma(2, np.exp(eta) / 2))
    columns = {
        "x": x,
        "z": z,
        "code": code + 1,
        "grade": pd.Categorical.from_codes(code, GRADES, ordered=True),
        "count": count,
        "inflated": count * (rng.uniform(size=row_count) < 0.7),
        "value": latent.clip(-0.3, 2),
        "limit": np.select([latent < -0.3, latent > 2], [-np.inf, np.inf], latent),
        "capped": np.minimum(count, 4.5),
        "cap": np.where(count > 4, np.inf, count),
        "size": np.minimum(size, 16),
        "size_limit": np.where(size > 16, np.inf, size),
        "source": source,
        "mixed": np.choose(source - 1, [latent, overdispersed, rng.gamma(4, np.exp(eta) / 4)]),
    }
    return pd.DataFrame(columns)


def fit_case(name, table, **parameters):
    estimator = GAMClassifier if name == "ocat" else GAMRegressor
    model = estimator(FORMULA, family=name, **CASES[name][0] | parameters)
    return model.fit(table, table[CASES[name][1]])


@pytest.fixture(scope="module")
def models(table):
    return {name: fit_case(name, table) for name in CASES}


@pytest.fixture(scope="module")
def reports(table, models, tmp_path_factory):
    """The statistics of each plain R call, and of each exported script as "<name> script"."""
    directory = tmp_path_factory.mktemp("families")
    table.to_csv(directory / "table.csv", index=False)
    lines = [REPORT, "d <- read.csv('table.csv'); d$y <- cbind(d$mixed, d$source)"]
    for name, (_, _, family, target) in CASES.items():
        models[name].to_r_script(directory / f"{name}.R")
        lines += [
            f"m <- gam({target} ~ {FORMULA}, {family}, d, method = 'REML')",
            f"report('{name}', m, d)",
            f"cat('figure', '{name}', 'aic', sprintf('%.17g\\n', AIC(m)), sep = '\\t')",
            f"cat('figure', '{name}', 'df', attr(logLik(m), 'df'), sep = '\\t'); cat('\\n')",
            f"cat('figure', '{name}', 'residuals', residuals(m), sep = '\\t'); cat('\\n')",
            f"source('{name}.R'); report('{name} script', model, data)",
        ]
    (directory / "reference.R").write_text("\n".join(lines))
    result = subprocess.run(
        ["Rscript", "reference.R"], cwd=directory, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    return read_reports(result.stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_fit_and_its_script_equal_plain_mgcv(name, table, models, reports):
    model, expected = models[name], reports[name]
    assert_allclose(model.coef_, expected["coef"], rtol=1e-6, atol=1e-8)
    assert_allclose(reports[f"{name} script"]["coef"], expected["coef"], rtol=1e-6, atol=1e-8)
    assert_allclose(model.residuals(), expected["residuals"], rtol=1e-5, atol=1e-6)
    if name not in ("cnorm", "clog", "bcg"):
        assert_allclose(model.aic_, expected["aic"], rtol=1e-6)
    if name == "ocat":
        probabilities = expected["predicted"].reshape(4, -1).T
        assert model.classes_.tolist() == sorted(GRADES)
        assert_allclose(model.predict_proba(table), probabilities[:, np.argsort(GRADES)], rtol=1e-6)
        assert_allclose(model.fitted_values()["fitted"], probabilities.ravel(), rtol=1e-6)
        se = expected["se"].reshape(4, -1).T[:2].ravel()
        assert_allclose(model.predict_interval(table[:2])["se"], se, rtol=1e-6)
    elif name != "bcg":
        assert_same_fit(model, table, expected)
        assert_allclose(model.fitted_values()["fitted"], expected["predicted"], rtol=1e-6)


@pytest.mark.parametrize("name", ["cnorm", "clog", "bcg"])
def test_the_aic_uses_the_full_censored_likelihood(name, table, models, reports):
    model, (first, second) = models[name], table[CASES[name][1]].to_numpy().T
    location, theta = model.fitted_values()["link"], model.family_params_["theta"]
    values, log_jacobian = first, 0
    if name == "bcg":
        power, theta = theta
        values, log_jacobian = (first**power - 1) / power, (power - 1) * np.log(first)
    distribution = (stats.logistic if name == "clog" else stats.norm)(location, theta)
    terms = np.select(
        [second == first, second == np.inf],
        [distribution.logpdf(values) + log_jacobian, distribution.logsf(values)],
        distribution.logcdf(values),
    )
    assert_allclose(model.aic_, 2 * (reports[name]["df"] - terms.sum()), rtol=1e-6)


def test_bcg_predicts_the_mean_of_the_untransformed_target(table, models):
    model = models["bcg"]
    power, sd = model.family_params_["theta"]
    location = model.fitted_values()["link"].iloc[0]
    expected = stats.norm(location, sd).expect(
        lambda z: inv_boxcox(z, power), lb=location - 6 * sd, ub=location + 6 * sd
    )
    assert_allclose(model.predict(table[:1]), expected, rtol=1e-6)


@pytest.mark.parametrize("name", [name for name in CASES if name != "ocat"])
def test_draws_and_intervals_are_on_the_scale_of_the_prediction(name, table, models):
    model, rows = models[name], table[:6]
    draws = model.posterior_draws(rows, 4000, "observation")
    errors = (draws.mean(axis=1) - model.predict(rows)) / draws.std(axis=1)
    assert errors.abs().max() < 0.1
    confidence = model.predict_interval(rows)
    assert confidence["prediction"].between(confidence["lower"], confidence["upper"]).all()
    prediction = model.predict_interval(rows, kind="prediction")
    assert (prediction["upper"] > confidence["upper"]).all()


def test_ocat_draws_labels_with_their_probabilities(table, models):
    model = models["ocat"]
    draws = model.posterior_draws(table[:1], 4000, "observation").iloc[0]
    frequencies = draws.value_counts(normalize=True).reindex(model.classes_, fill_value=0)
    assert_allclose(frequencies, model.predict_proba(table[:1])[0], atol=0.04)
    assert "'poor' < 'fair' < 'good' < 'best'" in model.summary().text
    with pytest.raises(InputError, match="does not apply"):
        model.predict_interval(table[:1], kind="prediction")


@pytest.mark.parametrize("name", CASES)
def test_a_saved_model_predicts_and_scores_without_its_rows(name, table, models, tmp_path):
    model, y = models[name], table[CASES[name][1]]
    model.save(tmp_path / "model.gamr", include_data=False)
    loaded = gamr.load(tmp_path / "model.gamr")
    assert_allclose(loaded.predict_response(table[:7]), model.predict_response(table)[:7])
    assert 0.2 < loaded.score(table, y) == pytest.approx(model.score(table, y))


def test_the_censored_score_of_the_training_rows_is_the_deviance_explained(table, models):
    model = models["cnorm"]
    expected = 1 - model.deviance_ / model.null_deviance_
    assert model.score(table, table[["value", "limit"]]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", ["ocat", "cnorm", "gfam"])
def test_the_report_is_written(name, models, tmp_path):
    models[name].report(tmp_path / "report.html")
    assert "s(x)" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("ocat", {"grade": lambda t: t["grade"].astype(str)}, "order is ambiguous"),
        ("ocat", {"grade": lambda t: t["code"] > 2}, "at least 3 classes"),
        ("ziP", {"inflated": lambda t: t["inflated"].clip(upper=1)}, "only 0 and 1"),
        ("cnorm", {"limit": np.inf}, "same side in every row"),
        ("cpois", {"cap": lambda t: t["capped"]}, "must be a count"),
        ("bcg", {"size_limit": lambda t: t["limit"]}, "0 for left censoring"),
        ("gfam", {"source": lambda t: t["source"] - 1}, "integer from 1 to 3"),
        ("gfam", {"mixed": lambda t: t["value"]}, "at family index 2"),
    ],
)
def test_an_invalid_target_is_rejected(name, changes, message, table):
    with pytest.raises(InputError, match=message):
        fit_case(name, table.assign(**changes))


def test_weights_that_mgcv_would_misapply_are_rejected(table):
    with pytest.raises(InputError, match="ignores weights"):
        GAMRegressor(FORMULA, family="ziP").fit(table, table["inflated"], 1 + table["x"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ocat", ["--target", "grade", *(f"--class-order={grade}" for grade in GRADES)]),
        ("cnorm", ["--target", "value", "--extra-target", "limit"]),
        (
            "gfam",
            [
                *("--target", "mixed", "--extra-target", "source"),
                *("--family-param", "fl=[gaussian, nb, {family: Gamma, link: log}]"),
            ],
        ),
    ],
)
def test_the_command_line_fits_and_predicts(name, options, table, models, tmp_path):
    data_path, model_path = tmp_path / "table.csv", tmp_path / "model.gamr"
    table.to_csv(data_path, index=False)
    options = [*options, "--family", name, "--formula", FORMULA, "--save", model_path]
    run_gamr("fit", data_path, *options)
    run_gamr("predict", model_path, data_path, "--output", tmp_path / "predictions.csv")
    output = pd.read_csv(tmp_path / "predictions.csv")
    actual = output.filter(like="probability_") if name == "ocat" else output["prediction"]
    assert_allclose(actual, models[name].predict_response(table), rtol=1e-6)


def test_the_null_deviance_of_zip_is_that_of_the_best_constant_rate(table):
    # The log of these counts is outside the interval in which mgcv searches.
    y = np.where(table["inflated"] > 0, table["count"] + 60, 0)
    model = GAMRegressor("z", family="ziP", family_params={"theta": (-3, 0)}).fit(table, y)
    constant = GAMRegressor("1", family="ziP", family_params={"theta": (-3, 0)}).fit(table, y)
    assert model.null_deviance_ == pytest.approx(constant.deviance_, rel=1e-4)


def test_the_null_deviance_of_gfam_has_the_scale_of_its_deviance(table):
    model = GAMRegressor("factor(source)", family="gfam", **CASES["gfam"][0])
    model.fit(table, table[["mixed", "source"]])
    assert model.null_deviance_ == pytest.approx(model.deviance_, rel=1e-6)
