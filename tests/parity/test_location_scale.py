"""Families with several linear predictors equal plain mgcv, and predict the target's mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError

ROW_COUNT = 200
SMOOTH = "s(x, k = 4)"
# The target, R's family, the formulas and further parameters.
CASES = {
    "ziplss": ("count", "ziplss()", [f"{SMOOTH} + offset(z / 2)", "z + offset(x)"], {}),
    "gammals": (
        *("positive", 'gammals(list("identity", "identity"))', [f"{SMOOTH} + offset(z)", "z"]),
        {"link": ["identity", "identity"]},
    ),
    "gevlss": ("real", "gevlss()", [f"{SMOOTH} + offset(z)", "z", "1"], {}),
    "gumbls": ("real", "gumbls(b = -5)", [SMOOTH, "z + offset(x)"], {"family_params": {"b": -5}}),
    "shash": ("real", "shash()", [SMOOTH, "z", "1", "1"], {}),
    "twlss": ("amount", "twlss(a = 1.1)", [SMOOTH, "1", "z"], {"family_params": {"a": 1.1}}),
    "mvn": (["real", "other"], "mvn(2)", [SMOOTH, "x", "1 + 2 ~ s(z, k = 4) - 1"], {}),
}
each_family = pytest.mark.parametrize("name", CASES)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, ROW_COUNT))
    signal, noise = np.sin(3 * x), rng.gumbel(size=ROW_COUNT)
    targets = {
        "count": rng.poisson(np.exp(1 + signal)) * rng.binomial(1, 0.4 + 0.4 * z),
        "positive": rng.gamma(4, np.exp(signal) / 4),
        "real": 2 * signal + noise * (1 + z) / 2,
        "other": x + z**2 + noise / 2 + rng.normal(size=ROW_COUNT),
        "amount": rng.gamma(2 * rng.poisson(np.exp(signal))),
    }
    return pd.DataFrame({"x": x, "z": z, **targets})


@pytest.fixture(scope="module")
def models(data):
    return {
        name: GAMRegressor(formulas, name, **parameters).fit(data, data[target])
        for name, (target, _, formulas, parameters) in CASES.items()
    }


@pytest.fixture(scope="module")
def references(data, rscript, tmp_path_factory):
    path = tmp_path_factory.mktemp("location_scale") / "data.csv"
    data.to_csv(path, index=False)
    lines = ["suppressMessages(library(mgcv)); d <- read.csv(commandArgs(TRUE))"]
    for name, (target, family, formulas, _) in CASES.items():
        left_sides = [*np.atleast_1d(target), "", "", ""]
        formula = ", ".join(map("{} ~ {}".format, left_sides, formulas, strict=False)).replace(
            " ~ 1 + 2", "1+2"
        )
        lines += [
            f"m <- gam(list({formula}), {family}, d)",
            "p <- predict(m, d[1:5, ], se.fit = TRUE)",
            "v <- c(coef(m), sum(m$edf), AIC(m), summary(m)$s.pv, abs(residuals(m)), p$fit[, 1])",
            f'cat("{name}", sprintf("%.17g", c(v, p$se.fit[, 1])), "\\n")',
        ]
    rows = (line.split() for line in rscript("\n".join(lines), path).splitlines())
    return {name: np.array(values, dtype=float) for name, *values in rows}


@each_family
def test_fit_equals_mgcv(name, data, models, references):
    model, width = models[name], np.size(CASES[name][0])
    residuals = model.residuals().abs().to_numpy().reshape(-1, width).ravel("F")
    interval = model.predict_interval(data[:5])[::width]
    actual = [*model.coef_, model.edf_.sum(), model.aic_]
    actual += [*model.summary().smooth.p_value, *residuals, *interval.link, *interval.link_se]
    assert_allclose(actual, references[name], rtol=1e-6, atol=1e-7)


def compute_shash_mean(row):
    def transform(z):
        return np.sinh((np.arcsinh(z) + row.skewness) / row["kurtosis"]) * stats.norm.pdf(z)

    return row.location + row.scale * row["kurtosis"] * integrate.quad(transform, -12, 12)[0]


@pytest.mark.parametrize(
    ("name", "compute_mean"),
    [
        ("ziplss", lambda row: row.presence_probability * row.rate / (1 - np.exp(-row.rate))),
        ("gevlss", lambda row: stats.genextreme.mean(-row["shape"], row.location, row.scale)),
        ("gumbls", lambda row: stats.gumbel_r.mean(row.location, row.scale)),
        ("shash", compute_shash_mean),
    ],
)
def test_prediction_is_the_mean_of_the_parameters(name, compute_mean, data, models):
    expected = models[name].predict_parameters(data[:3]).apply(compute_mean, axis=1)
    assert_allclose(models[name].predict(data[:3]), expected, rtol=1e-7)


@each_family
def test_residuals_intervals_and_draws_describe_the_mean(name, data, models):
    model, y = models[name], data[CASES[name][0]].to_numpy().ravel()
    mean = model.predict(data).ravel()
    assert_allclose(model.residuals("response"), y - mean, atol=1e-8)
    assert_allclose(model.fitted_values()[["observed", "fitted"]].T, [y, mean])
    interval = model.predict_interval(data[:2])
    assert_allclose((interval.upper - interval.lower) / 3.92, interval.se, rtol=0.1)
    draws = model.posterior_draws(data[:2], 10_000, "observation")
    assert_allclose(draws.mean(axis=1), interval.prediction, atol=0.1, rtol=0.05)
    bounds = model.predict_interval(data[:20], 0.8, "prediction")
    assert (
        pd.Series(y[: len(bounds)], bounds.index).between(bounds.lower, bounds.upper).mean() >= 0.55
    )


@each_family
def test_saved_model_predicts_without_its_rows(name, data, models, tmp_path):
    models[name].save(tmp_path / "model.gamr", include_data=False)
    loaded = gamr.load(tmp_path / "model.gamr")
    assert_allclose(loaded.predict(data), models[name].predict(data))
    assert_allclose(loaded.predict_parameters(data), models[name].predict_parameters(data))
    assert loaded.predict_parameters(data[:0]).empty


def test_scripts_repeat_the_fits(models, rscript, tmp_path):
    for name, model in models.items():
        model.to_r_script(tmp_path / f"{name}.R")
    code = """for (path in commandArgs(TRUE)) {
        capture.output(source(path)); cat(sprintf("%.17g", coef(model)), "\\n") }"""
    lines = rscript(code, *(tmp_path / f"{name}.R" for name in models)).splitlines()
    for line, model in zip(lines, models.values(), strict=True):
        assert_allclose(np.array(line.split(), dtype=float), model.coef_, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("name", "label"), [("gevlss", "log scale"), ("mvn", "other")])
def test_report_and_plot_name_the_predictors(name, label, models, tmp_path):
    models[name].report(tmp_path / "model.html")
    assert "nan%" not in (tmp_path / "model.html").read_text()
    assert any(label in ax.get_ylabel() for ax in models[name].plot().axes)


def test_shared_linear_term_has_one_slope(data):
    model = gamr.gam([f"real ~ {SMOOTH}", "other ~ 1", "1 + 2 ~ z - 1"], data, family="mvn(d = 2)")
    change = model.predict(data[:1].assign(z=0.8)) - model.predict(data[:1].assign(z=0.3))
    assert_allclose(change[0], model.coef_["z.2"] / 2)


def test_parameters_of_other_families(data):
    gaussian = GAMRegressor("x").fit(data, data.real)
    sd = np.sqrt(gaussian.deviance_ / (ROW_COUNT - 2))
    assert_allclose(gaussian.predict_parameters(data).standard_deviation, sd)
    gaulss = GAMRegressor(["1", "1"], "gaulss").fit(data, data.real).predict_parameters(data[:1])
    assert_allclose(gaulss.iloc[0], [data.real.mean(), data.real.std(ddof=0)], rtol=1e-5)
    targets = data[["real", "other"]]
    mvn = GAMRegressor("1", "mvn").fit(data, targets).predict_parameters(data[:1])
    assert_allclose(mvn.correlation_real_other, targets.corr().iloc[0, 1], rtol=1e-4)
    binary = GAMClassifier("1").fit(data, data.x > 0.3).predict_parameters(data[:1])
    assert_allclose(binary.probability_True, (data.x > 0.3).mean())


@pytest.mark.parametrize("name", ["shash", "gumbls"])
def test_small_unit_scales_the_fit(name, data):
    expected = GAMRegressor("x", name).fit(data, data.real).predict(data)
    actual = GAMRegressor("x", name).fit(data, data.real * 1e-4).predict(data) * 1e4
    assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize(
    ("name", "parameters", "arguments", "message"),
    [
        *((name, {}, {"sample_weight": np.full(ROW_COUNT, 2)}, "weights") for name in CASES),
        ("shash", {}, {"offset": np.ones(ROW_COUNT)}, "no offset"),
        ("mvn", {"formula": ["x", "offset(z)"]}, {}, "no offset"),
        ("mvn", {"formula": ["x", "x", "1 + 3 ~ z - 1"]}, {}, "from 1 to 2"),
        ("mvn", {"formula": ["x", "1 + 2 ~ z - 1", "x"]}, {}, "must follow"),
        ("mvn", {"formula": ["x", "x", "1 + 2 ~ s(z)"]}, {}, "- 1"),
        ("gevlss", {"link": ["identity", "identity"]}, {}, "takes 3 links"),
        ("gevlss", {"link": ["identity", "log", "logit"]}, {}, "for the log scale"),
        ("twlss", {"method": "NCV"}, {}, "method must be"),
        ("twlss", {"family_params": {"b": 2}}, {}, "1 < a < b < 2"),
    ],
)
def test_invalid_input_is_refused(name, parameters, arguments, message, data):
    model = GAMRegressor(**{"formula": "x", "family": name} | parameters)
    with pytest.raises(InputError, match=message):
        model.fit(data, data[CASES[name][0]], **arguments)
