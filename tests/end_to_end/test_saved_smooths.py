"""Predictions of a default model file, whose smooths have no knots from the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr


@pytest.mark.parametrize(
    ("formula", "fitter", "tolerance"),
    [
        ("s(a, g, bs='fs', k=4) + s(g, b, bs='sz', k=4) + ti(a, b, k=3)", "bam", 0),
        ("s(a) + t2(a, b, k=3)", "gam", 0),
        ("s(a, b, bs='ad', k=6, m=3)", "gam", 0),
        ("s(a, b, k=10)", "gam", 2e-3),
    ],
)
def test_a_default_file_predicts_as_the_fitted_model(tmp_path, formula, fitter, tolerance):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.random((300, 2)), columns=["a", "b"])
    X["g"] = generator.choice(list("uvw"), len(X))
    y = np.sin(4 * X.a) * (1 + X.b) + (X.g == "u") * X.a + generator.normal(0, 0.1, len(X))
    model = gamr.GAMRegressor(formula=formula, fitter=fitter).fit(X, y)
    model.save(tmp_path / "model.gamr")
    loaded = gamr.load(tmp_path / "model.gamr")
    assert_allclose(loaded.predict(X), model.predict(X), rtol=0, atol=tolerance * y.std())
    errors = [estimator.predict_interval(X).se for estimator in (loaded, model)]
    assert_allclose(*errors, rtol=max(10 * tolerance, 1e-5))


def test_a_basis_that_mgcv_cannot_extrapolate_predicts_within_its_range(tmp_path):
    x = np.linspace(1, 2, 40)
    y = np.floor(4 * x) + np.random.default_rng(0).normal(0, 0.1, len(x))
    model = gamr.GAMRegressor("s(x, bs='bs', m=c(0, 0), k=4, fx=TRUE)").fit({"x": x}, y)
    model.save(tmp_path / "model.gamr")
    # An unpenalized B-spline of degree 0 fits the mean of each interval.
    expected = y.reshape(4, -1).mean(axis=1).repeat(10)
    for estimator in (model, gamr.load(tmp_path / "model.gamr")):
        assert_allclose(estimator.predict({"x": x}), expected, atol=1e-10)


def test_residuals_that_read_a_field_by_a_prefix_require_the_rows(tmp_path):
    generator = np.random.default_rng(0)
    X = {"x": generator.random(80)}
    y = generator.poisson(3, 80) * generator.integers(0, 2, 80)
    gamr.GAMRegressor(["x", "1"], "ziplss").fit(X, y).save(tmp_path / "model.gamr")
    with pytest.raises(gamr.InputError, match="include_data=True"):
        gamr.load(tmp_path / "model.gamr").residuals()
