"""Statistics that gamr computes differently from mgcv, against their mathematical definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import gamr
from gamr import GAMClassifier, GAMRegressor

ROW_COUNT = 200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame({"x": rng.uniform(size=ROW_COUNT)})


def test_multinomial_aic_matches_log_likelihood(X, rng):
    y = rng.binomial(3, X.x)
    model = GAMClassifier("x").fit(X, y)
    log_likelihood = np.log(model.predict_proba(X)[np.arange(ROW_COUNT), y]).sum()
    assert model.aic_ == pytest.approx(-2 * log_likelihood + 2 * 6)


DISTRIBUTIONS = {
    "gaussian": lambda mean, scale: stats.norm(mean, np.sqrt(scale)),
    "Gamma": lambda mean, scale: stats.gamma(1 / scale, scale=mean * scale),
    "inverse.gaussian": lambda mean, scale: stats.invgauss(mean * scale, scale=1 / scale),
}


def fit_with_precisions(family, X, rng):
    weights = rng.uniform(1, 30, ROW_COUNT)
    y = DISTRIBUTIONS[family](np.exp(1 + X.x), 0.3 / weights).rvs(random_state=rng)
    return GAMRegressor("x", family, link="log").fit(X, y, weights), y, weights


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_aic_reads_weights_as_precisions(X, rng, family):
    model, y, weights = fit_with_precisions(family, X, rng)
    mean = model.predict(X)
    minimum = optimize.minimize_scalar(
        lambda scale: -DISTRIBUTIONS[family](mean, scale / weights).logpdf(y).sum(),
        bounds=(0.01, 3),
    )
    assert model.aic_ == pytest.approx(2 * minimum.fun + 2 * 3, abs=1e-3)


def test_monotone_aic_counts_scale_parameter(X, rng):
    y = 3 * X.x + rng.normal(size=ROW_COUNT)
    model = GAMRegressor(monotone={"x": "increasing"}).fit(X, y)
    deviance = ROW_COUNT * (np.log(2 * np.pi * model.deviance_ / ROW_COUNT) + 1)
    assert model.aic_ >= deviance + 2 * (model.edf_.sum() + 1) - 1e-6


@pytest.mark.parametrize("family", ["inverse.gaussian", "tw"])
def test_aic_of_bam_is_near_that_of_gam(X, rng, family):
    y, weights = rng.gamma(5, np.exp(np.sin(5 * X.x)) / 5), rng.integers(1, 4, ROW_COUNT)
    gam, bam = (
        GAMRegressor("s(x, k=5)", family, link="log", fitter=fitter).fit(X, y, weights)
        for fitter in ("gam", "bam")
    )
    assert bam.aic_ == pytest.approx(gam.aic_, abs=3)


@pytest.mark.parametrize("options", [{}, {"monotone": {"x": "increasing"}}, {"fitter": "bam"}])
def test_beta_deviances_with_weights_and_offset(X, rng, options):
    offset, weights = rng.normal(size=ROW_COUNT), rng.integers(1, 4, ROW_COUNT)
    mean = special.expit(X.x + offset)
    y = rng.beta(30 * mean, 30 * (1 - mean))
    model = GAMRegressor(family="betar", family_params={"theta": 30}, k=5, **options)
    model.fit(X, y, weights, offset)

    def compute_log_densities(mean):
        return stats.beta.logpdf(y, 30 * mean, 30 * (1 - mean))

    saturated = compute_log_densities(np.linspace(0.001, 0.999, 2000)[:, None]).max(axis=0)

    def compute_deviance(mean):
        return 2 * weights @ (saturated - compute_log_densities(mean))

    null = optimize.minimize_scalar(
        lambda intercept: compute_deviance(special.expit(intercept + offset)), bounds=(-2, 2)
    )
    expected = compute_deviance(model.predict(X, offset=offset))
    assert model.deviance_ == pytest.approx(expected, rel=2e-3)
    assert (model.residuals() ** 2).sum() == pytest.approx(expected, rel=2e-3)
    assert model.null_deviance_ == pytest.approx(null.fun, rel=2e-3)


def assert_inside_band(model):
    band = model.residual_quantiles()
    assert band.residual.between(band.lower, band.upper).mean() > 0.7


@pytest.mark.parametrize("family", DISTRIBUTIONS)
def test_quantile_band_with_precisions(X, rng, family):
    assert_inside_band(fit_with_precisions(family, X, rng)[0])


def test_quantile_band_with_binomial_weights(X, rng):
    trials = rng.integers(5, 20, ROW_COUNT)
    mean = special.expit(2 * X.x - 1)
    proportions = rng.binomial(trials, mean) / trials
    assert_inside_band(GAMRegressor("x", "binomial").fit(X, proportions, trials))
    assert_inside_band(GAMClassifier("x").fit(X, rng.binomial(1, mean), trials))


def test_monotone_leverages_sum_to_edf(X, rng):
    y = 2 * (X.x > 0.5) - X.x + rng.normal(0, 0.1, ROW_COUNT)
    model = GAMRegressor(monotone={"x": "increasing"}).fit(X, y)
    assert model.leverage().sum() == pytest.approx(model.edf_.sum(), rel=1e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_derivatives_of_logarithm(rng, order):
    X = pd.DataFrame({"x": 10 ** rng.uniform(-4, 4, ROW_COUNT)})
    model = GAMRegressor("log(x)").fit(X, np.log(X.x) + rng.normal(size=ROW_COUNT))
    table = model.derivatives(order=order)
    expected = model.coef_.iloc[1] * (1 / table.x if order == 1 else -1 / table.x**2)
    assert_allclose(table.derivative, expected, rtol=1e-3 if order == 1 else 0.08)


def test_grid_is_even_on_transformed_scale(rng):
    X = pd.DataFrame({"x": 10 ** rng.uniform(-4, 4, ROW_COUNT), "z": rng.uniform(size=ROW_COUNT)})
    y = np.log(X.x) * X.z + rng.normal(size=ROW_COUNT)
    model = GAMRegressor("s(log(x), k=4) + s(cos(6 * z), k=4) + ti(log(x), z, k=3)").fit(X, y)
    monotone, periodic, surface = (
        table for _, table in model.partial_effects().groupby("term", sort=False)
    )
    assert_allclose(monotone.x, np.geomspace(X.x.min(), X.x.max(), 100), rtol=1e-3)
    assert_allclose(periodic.z, np.linspace(X.z.min(), X.z.max(), 100))
    assert surface.supported.mean() > 0.95


def test_anova_ranks_count_families_without_test(X, rng):
    y = rng.negative_binomial(1, 1 / (1 + np.exp(2 * X.x)))
    table = gamr.anova(*(GAMRegressor("x", family).fit(X, y) for family in ("poisson", "nb")))
    assert table.aic_rank.tolist() == [2, 1]
    assert table.p_value.isna().all()
    assert_allclose(table.residual_df, ROW_COUNT - 2)


@pytest.mark.parametrize(
    ("families", "weight"), [(("poisson", "gaussian"), 1), (("gaussian", "scat"), 2)]
)
def test_anova_omits_rank_of_incomparable_likelihoods(X, rng, families, weight):
    y, weights = rng.poisson(5, ROW_COUNT), np.full(ROW_COUNT, weight)
    models = [GAMRegressor("x", family).fit(X, y, weights) for family in families]
    with pytest.warns(gamr.GamrWarning, match="not comparable"):
        assert gamr.anova(*models).aic_rank.isna().all()


def test_formula_accepts_unicode_spaces(X):
    X = X.assign(**{"a\u00a0b": X.x**2})
    model = GAMRegressor("x\u00a0+\u202f`a\u00a0b`").fit(X, np.sin(X.x))
    assert len(model.coef_) == 3
