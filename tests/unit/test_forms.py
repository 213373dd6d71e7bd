"""The estimators' forms, prior_precision, scale and groups, against plain mgcv."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError
from gamr.model.logarithm import Logarithm


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, site = rng.lognormal(size=200).clip(0.25), rng.integers(8, size=200)
    eta = 0.6 * np.log(x) + rng.normal(0, 0.5, 8)[site]
    return pd.DataFrame(
        {
            "x": x,
            "site": np.array(list("abcdefgh"))[site],
            "y": eta + rng.normal(0, 0.3, 200),
            "count": rng.poisson(np.exp(1 + eta + rng.normal(0, 0.5, 200))),
        }
    )


def fit_plain_mgcv(frame, code):
    """Evaluate `code` with the columns x, site, y and count in the R data frame d."""
    columns = {name: frame[name].to_numpy(float) for name in ("x", "y", "count")}
    setup = "d <- data.frame(x, y, count, site = factor(site)); gam <- mgcv::gam; "
    return evaluate_r(setup + code, site=pd.factorize(frame.site, sort=True)[0] * 1.0, **columns)


@pytest.mark.parametrize(
    ("form", "term"),
    [("line", "x"), ("log line", "log(x)"), ("smooth", "s(x)"), ("log smooth", "s(log(x))")],
)
def test_forms_match_mgcv(frame, form, term):
    X = frame[["x", "site"]]
    model = GAMRegressor(forms={"x": form, "site": "shrunken"}).fit(X, frame.y)
    code = f"fitted(gam(y ~ {term} + s(site, bs = 're'), data = d, method = 'REML'))"
    assert_allclose(model.predict(X), fit_plain_mgcv(frame, code), atol=1e-6)


def test_logarithm_is_clamped_only_below_its_floor(frame):
    model = GAMRegressor(forms={"x": "log line"}).fit(frame[["x"]], frame.y)
    with pytest.warns(gamr.GamrWarning, match="extrapolates"):
        predicted = model.predict(pd.DataFrame({"x": [-1, 0, 0.25, 1000]}))
    assert_allclose(
        predicted, model.coef_.iloc[0] + model.coef_.iloc[1] * np.log([0.25] * 3 + [1e3])
    )


@pytest.mark.parametrize("value", [1e-12, 1e-4, 1.23e-4, 0.001, 0.3, 12.3, 1e4, 1e5, 123e3, 1.2e22])
def test_logarithm_text_is_what_r_deparses(value):
    for logarithm in (Logarithm(value, 0), Logarithm(0, value)):
        text = logarithm.format_call("x")
        assert evaluate_r(f"deparse(quote({text}))")[0] == text


@pytest.mark.parametrize("unit", [1e-3, 1, 1e7])
def test_prior_is_standard_normal_on_a_standardized_slope(frame, unit):
    X, y = frame[["y"]] * unit, frame.y > 0  # Perfect separation.
    model = GAMClassifier(forms={"y": "line"}, prior_precision=1).fit(X, y)
    standardized = (X.y - X.y.mean()) / X.y.std(ddof=0)
    residuals = y - model.predict_proba(X)[:, 1]
    # The gradient of the log posterior is zero at its mode.
    assert residuals.sum() == pytest.approx(0, abs=1e-6)
    assert residuals @ standardized == pytest.approx(model.coef_.iloc[1] * X.y.std(ddof=0), 1e-6)


def test_scale_is_passed_to_mgcv(frame):
    model = GAMRegressor(family="quasipoisson", scale=2.5).fit(frame[["x"]], frame["count"])
    code = "sum(gam(count ~ s(x), quasipoisson, d, method = 'REML', scale = 2.5)$edf)"
    assert model.edf_.sum() == pytest.approx(fit_plain_mgcv(frame, code)[0], 1e-6)


@pytest.mark.parametrize("formula", [None, "s(x)"])
def test_groups_predict_for_a_typical_group(frame, formula, tmp_path):
    X = frame[["x"]]
    model = GAMRegressor(formula).fit(X, frame.y, groups=frame.site)
    code = """model <- gam(y ~ s(x) + s(site, bs = "re"), data = d, method = "REML")
        as.numeric(mgcv::predict.gam(model, d, exclude = "s(site)"))"""
    assert_allclose(model.predict(X), fit_plain_mgcv(frame, code), atol=1e-6)
    model.save(path := tmp_path / "model.gamr")
    assert_allclose(gamr.load(path).predict(X), model.predict(X))
    assert model.feature_importances_.tolist() == [1]


def test_indicator_in_forms_need_not_occur(frame):
    X = frame[["x"]].mask(frame.index.to_series() < 4, axis=0)
    model = GAMRegressor(forms={"x missing": "shrunken"}, missing="indicator")
    assert "s(x missing)" in model.fit(X, frame.y).edf_
    assert list(model.fit(X[4:], frame.y[4:]).edf_.index) == ["(Intercept)", "s(x)"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"forms": "line"}, "must be a dict"),
        ({"forms": {"x": "curve"}}, "forms for 'x'"),
        ({"forms": {"z": "line"}}, "'z'"),
        ({"forms": {"site": "line"}}, "is categorical"),
        ({"forms": {"x": "factor"}}, "not categorical"),
        ({"forms": {"y": "log line"}}, "not negative"),
        ({"forms": {"x": "line"}, "monotone": {"x": "increasing"}}, "needs a smooth"),
        ({"forms": {"x": "line"}, "formula": "x"}, "automatic terms"),
        ({"scale": 0}, "positive number"),
        ({"scale": 2, "family": "poisson"}, "quasipoisson"),
        ({"prior_precision": -1}, "prior_precision must"),
        ({"prior_precision": 1, "fitter": "bam"}, "needs fitter='gam'"),
        ({"prior_precision": 1, "monotone": {"x": "increasing"}}, "cannot have a prior"),
    ],
)
def test_invalid_parameters_are_rejected(frame, parameters, message):
    with pytest.raises(InputError, match=message):
        GAMRegressor(**parameters).fit(frame[["x", "site", "y"]], frame["count"])
