"""Fits of a target whose noise is small in its own unit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr
from gamr import GAMRegressor

FORMULAS = ["s(x, k=6)", "z"]


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(size=(150, 2)), columns=["x", "z"])


@pytest.fixture
def noise(X):
    return np.random.default_rng(1).normal(0, np.exp(2 * X.z - 2))


@pytest.mark.parametrize("unit", [1e-3, 1e-7])
def test_gaulss_fit_is_equivariant_to_a_small_unit(X, noise, unit):
    y = np.sin(6 * X.x) + noise
    expected = GAMRegressor(FORMULAS, "gaulss").fit(X, y)
    model = GAMRegressor(FORMULAS, "gaulss").fit(X, y * unit)
    assert_allclose(model.predict(X) / unit, expected.predict(X), atol=0.01)
    assert model.aic_ - 2 * len(X) * np.log(unit) == pytest.approx(expected.aic_, abs=1)


def test_gaulss_estimates_small_noise_around_a_large_signal(X, noise, tmp_path):
    model = GAMRegressor(["x", "z"], "gaulss").fit(X, 10 * X.x + noise / 1000)
    assert model.coef_.iloc[-1] == pytest.approx(2, abs=0.5)
    model.save(tmp_path / "model.gamr", include_data=True)
    assert "b = 1e-05" in gamr.load(tmp_path / "model.gamr").to_r_script()


def test_gaulss_keeps_an_explicit_b(X, noise):
    model = GAMRegressor(["x", "1"], "gaulss", family_params={"b": 0.0}).fit(X, noise / 1000)
    residuals = noise / 1000 - model.predict(X)
    assert np.exp(model.coef_.iloc[-1]) == pytest.approx(residuals.std(), rel=1e-3)
