"""Exposures as weights of Poisson rates, and as an offset in ``base``."""

import subprocess
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson
from sklearn.model_selection import KFold

import gamr
from gamr import ExactSearch, GAMRegressor, HybridSearch, InputError

BASE = "offset(log(years))"


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(200, 3)), columns=["x", "z", "noise"])
    years = rng.uniform(0.2, 3, 200)
    return X, rng.poisson(years * np.exp(1 + np.sin(5 * X.x) + X.z)), years


@pytest.mark.parametrize(
    "options", [{}, {"fitter": "bam"}, {"method": "ML"}, {"monotone": {"z": "increasing"}}]
)
def test_rates_give_the_model_of_the_counts(data, options):
    X, counts, years = data
    rates, expected = (GAMRegressor(family="poisson", k=5, **options) for _ in range(2))
    rates.fit(X[["x", "z"]], counts / years, years)
    expected.fit(X[["x", "z"]], counts, offset=np.log(years))
    assert_allclose(rates.predict(X), expected.predict(X, offset=0 * years), rtol=2e-3)
    assert rates.aic_ == pytest.approx(expected.aic_, abs=0.05)
    assert rates.null_deviance_ == pytest.approx(expected.null_deviance_)


def test_aic_of_rates_is_that_of_the_counts(data):
    X, counts, years = data
    model = GAMRegressor("x + z", "poisson").fit(X, counts / years, years)
    log_likelihood = poisson.logpmf(counts, years * model.predict(X)).sum()
    assert model.aic_ == pytest.approx(2 * 3 - 2 * log_likelihood)


def test_simulated_rates_depend_on_the_exposure(data):
    X, counts, years = data
    model = GAMRegressor("s(x, k=6) + z", "poisson").fit(X, counts / years, years)
    draws = model.posterior_draws(X[:2], 4000, "observation", sample_weight=[0.1, 0.5])
    assert_allclose(draws.var(axis=1), model.predict(X[:2]) / [0.1, 0.5], rtol=0.15)
    band = model.residual_quantiles()
    assert band.residual.between(band.lower, band.upper).mean() > 0.7


def test_script_of_rates_runs(data, tmp_path):
    X, counts, years = data
    model = GAMRegressor("s(x, k=5)", "poisson").fit(X, counts / years, years)
    model.to_r_script(tmp_path / "fit.R")
    command = ["Rscript", "-e", "source('fit.R'); cat(AIC(model))"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(output.stdout.split()[-1]) == pytest.approx(model.aic_, abs=0.01)


def test_rates_with_other_weights_raise(data):
    X, counts, years = data
    with pytest.raises(InputError, match="exposure itself"):
        GAMRegressor("x", "poisson").fit(X, counts / years, years / years.sum())


def test_exposure_gives_one_search_result_in_every_form(data):
    X, counts, years = data
    options = {"family": "poisson", "k": 5, "holdout": KFold(3), "random_state": 0}
    expected = ExactSearch(**options).fit(X, counts, offset=np.log(years))
    rates = ExactSearch(**options).fit(X, counts / years, years)
    search = ExactSearch(base=BASE, **options).fit(X.assign(years=years), counts)
    for other in (rates, search):
        assert (other.selected_, other.proven_) == (["x", "z"], True)
        assert other.score_ == pytest.approx(expected.score_, abs=1e-4)
    assert search.holdout_score_ == pytest.approx(expected.holdout_score_)
    mean = years * counts.sum() / years.sum()
    null_deviance = 2 * (poisson.logpmf(counts, counts) - poisson.logpmf(counts, mean)).sum()
    assert search.model_.null_deviance_ == pytest.approx(null_deviance)
    assert_allclose(search.predict(X.assign(years=years)), expected.predict(X, np.log(years)))


def test_base_offset_adds_to_the_offset_argument(data):
    X, counts, years = data
    frame, half = X[["x", "z"]].assign(years=np.sqrt(years)), np.log(years) / 2
    expected = GAMRegressor("z + s(x, k=5)", "poisson").fit(X, counts, offset=2 * half)
    for cls in (GAMRegressor, partial(HybridSearch, rule="paper")):
        estimator = cls(family="poisson", base=f"{BASE} + z", k=5).fit(frame, counts, offset=half)
        assert_allclose(estimator.predict(frame, half), expected.predict(X, 2 * half), rtol=1e-4)


def test_base_offset_applies_to_a_test_set(data):
    X, counts, years = data
    frame, offset = X.assign(years=years), np.log(years)
    options = {"family": "poisson", "k": 4, "random_state": 0}
    path = gamr.concurvity_path(frame, counts, test=(frame, counts), base=BASE, **options)
    expected = gamr.concurvity_path(
        X, counts, offset=offset, test=(X, counts, None, offset), **options
    )
    assert_allclose(path.table.holdout_score, expected.table.holdout_score)
