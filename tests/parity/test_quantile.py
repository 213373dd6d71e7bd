"""GAMQuantileRegressor equals R's qgam."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gamr
from gamr import GAMQuantileRegressor, InputError

FORMULAS = {"constant": ["s(x, k = 5) + g + offset(z)"], "varying": ["s(x, k = 5) + g", "x"]}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 200))
    y = np.sin(4 * x) + (0.2 + x) * rng.normal(size=200)
    return pd.DataFrame({"x": x, "z": z, "g": rng.choice(["a", "b"], 200), "y": y})


@pytest.fixture(scope="module", params=FORMULAS)
def model(request, data):
    return GAMQuantileRegressor(FORMULAS[request.param], 0.8).fit(data, data.y)


def test_fit_and_script_equal_qgam(model, data, rscript, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    model.to_r_script(tmp_path / "model.R")
    formula = "y ~ " + ", ~ ".join(model.formula)
    formula = f"list({formula})" if len(model.formula) > 1 else formula
    code = f"""
        paths <- commandArgs(TRUE)
        invisible(capture.output(source(paths[2])))
        d <- read.csv(paths[1], stringsAsFactors = TRUE)
        m <- qgam({formula}, d, 0.8, control = list(progress = FALSE))
        p <- predict(m, d, se.fit = TRUE)
        cat(sprintf("%.17g", c(coef(model), coef(m), AIC(m), p$fit, p$se.fit, residuals(m))))"""
    expected = np.array(rscript(code, tmp_path / "data.csv", tmp_path / "model.R").split(), float)
    actual = [*model.coef_, *model.coef_, model.aic_, *model.predict(data)]
    actual += [*model.predict_interval(data).se, *model.residuals()]
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def test_fit_is_independent_of_row_order(model, data):
    shuffled = data.sample(frac=1, random_state=0)
    refit = clone(model).fit(shuffled, shuffled.y)
    assert_array_equal(refit.coef_, model.coef_)
    assert_allclose(refit.residuals().sort_index(), model.residuals())
    assert_allclose(refit.leverage().sort_index(), model.leverage())


def test_score_is_the_explained_pinball_loss(model, data):
    def compute_loss(prediction):
        return np.maximum(0.8 * (data.y - prediction), 0.2 * (prediction - data.y)).mean()

    expected = 1 - compute_loss(model.predict(data)) / compute_loss(data.y.quantile(0.8))
    assert model.score(data, data.y) == pytest.approx(expected)
    assert (data.y < model.predict(data)).mean() == pytest.approx(0.8, abs=0.06)


def test_model_is_saved(model, data, tmp_path):
    model.save(tmp_path / "model.gamr", include_data=False)
    loaded = gamr.load(tmp_path / "model.gamr")
    assert isinstance(loaded, GAMQuantileRegressor)
    assert_allclose(loaded.predict_parameters(data)["quantile"], model.predict(data))


def test_invalid_input_is_refused(model, data):
    with pytest.raises(InputError, match="no distribution"):
        model.predict_interval(data, kind="prediction")
    with pytest.raises(InputError, match="sample_weight"):
        clone(model).fit(data, data.y, data.z)
    with pytest.raises(InputError, match="quantile must be"):
        GAMQuantileRegressor("x", 1).fit(data, data.y)
    with pytest.raises(InputError, match="fit the target exactly"):
        GAMQuantileRegressor("x").fit(data, data.x)
    with pytest.raises(InputError, match="could not build"):
        GAMQuantileRegressor("s(x, k = 300)").fit(data, data.y)


def test_fit_command_takes_a_quantile(data, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["fit", str(tmp_path / "data.csv"), "--target", "y", "--formula", "x"]
    arguments += ["--quantile", "0.8", "--json", "--report", str(tmp_path / "model.html")]
    result = run_gamr(*arguments)
    estimates = [row["estimate"] for row in json.loads(result.stdout)["parametric"]]
    assert_allclose(estimates, GAMQuantileRegressor("x", 0.8).fit(data, data.y).coef_)
    assert "0.8 quantile of y" in (tmp_path / "model.html").read_text()
    assert "--family" in run_gamr(*arguments, "--family", "poisson", exit_code=2).output
