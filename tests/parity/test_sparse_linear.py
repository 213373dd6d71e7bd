"""The map's penalized and Bayesian regressions, against their R packages and exact posteriors."""

import io
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.model_selection import PredefinedSplit

from gamr import InputError
from gamr.selection import (
    BMA,
    AdaptiveLasso,
    BayesianLasso,
    ElasticNet,
    GradientBoosting,
    Lasso,
    SpikeAndSlab,
)
from gamr.selection.numerics.lasso_sampler import sample_posterior

ROW_COUNT = 120
FOLDS = PredefinedSplit(np.arange(ROW_COUNT) % 4)
FAST_METHODS = [
    Lasso(cv=3),
    ElasticNet(cv=3),
    AdaptiveLasso(cv=3),
    GradientBoosting(cv=2, step_lengths=[0.1]),
    BMA(burn_in=300, draws=1000),
    BayesianLasso(sweeps=400),
    SpikeAndSlab(burn_in=50, draws=200),
]
parametrize_methods = pytest.mark.parametrize(
    "method", FAST_METHODS, ids=lambda m: type(m).__name__
)
parametrize_families = pytest.mark.parametrize("family", ["gaussian", "binomial"])


def make_data(family="gaussian", n=ROW_COUNT, p=16):
    """Return correlated columns, of which the first two have the largest effects."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n, p)) + 0.7 * rng.normal(size=(n, 1))).add_prefix("x")
    y = 3 + 2 * X["x0"] - 1.5 * X["x1"] + 0.3 * X.iloc[:, -1] + rng.normal(size=n)
    return X, (y > 3 + rng.logistic(size=n)).astype(int) if family == "binomial" else y


def derive_seed(random_state):
    return np.random.default_rng(random_state).integers(np.iinfo(np.int32).max)


@pytest.fixture
def plain_r(rscript, tmp_path):
    """A function that evaluates R code with ``x``, ``y``, ``fold`` and ``args``."""

    def run_code(X, y, code, *args):
        X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
        script = f"""
            args <- commandArgs(TRUE)[-1]
            rows <- read.csv(commandArgs(TRUE)[1])
            x <- scale(rows[-ncol(rows)]); y <- rows$y; fold <- (seq_along(y) - 1) %% 4 + 1
            cat(sprintf("%.17g", local({{ {code} }})))"""
        return np.loadtxt(io.StringIO(rscript(script, tmp_path / "rows.csv", *args)))

    return run_code


@pytest.fixture(scope="module")
def fred(shared):
    rows = pd.read_csv(shared / "data" / "fred_md_transformed.csv", index_col="date")
    published = pd.read_csv(shared / "reference" / "tidyfit_selections.csv")
    X = rows.loc[:, ~rows.columns.str.startswith("lead_")]
    return X, rows["lead_INDPRO"], published.groupby("algorithm")["feature"].agg(set)


def test_lasso_with_ten_features_matches_published_set(fred):
    X, y, published = fred
    # Scored on a copy of its training rows, the last point within max_features has the lowest loss.
    copy_is_held_out = PredefinedSplit(np.repeat([-1, 0], len(y)))
    lasso = Lasso(cv=copy_is_held_out).fit(pd.concat([X, X]), pd.concat([y, y]))
    assert set(lasso.selected_) == published["LASSO"]


def test_bma_overlaps_published_set(fred):
    X, y, published = fred
    selected = BMA(random_state=0).fit(X, y).selected_
    assert len(selected) == 10
    assert len(published["BMA"].intersection(selected)) >= 7


@pytest.mark.parametrize(
    ("method", "family", "alphas"),
    [
        (Lasso, "gaussian", "1"),
        (ElasticNet, "binomial", "c(0.5, 0.75, 0.9)"),
        (AdaptiveLasso, "gaussian", "1"),
    ],
)
def test_penalized_methods_match_full_glmnet_paths(plain_r, method, family, alphas):
    X, y = make_data(family, p=40)
    code = f"""
        fit <- function(rows, ...) {{
          ridge <- glmnet::glmnet(x[rows, ], y[rows], args[1], alpha = 0, lambda = 0.1)
          w <- if (args[2] == "AdaptiveLasso") pmin(1 / abs(coef(ridge)[-1]), 1e4) else rep(1, 40)
          glmnet::glmnet(x[rows, ], y[rows], args[1], penalty.factor = w, ...)
        }}
        lowest <- Inf
        for (alpha in {alphas}) {{
          path <- fit(TRUE, alpha = alpha)
          loss <- rowMeans(sapply(1:4, function(f) {{
            part <- fit(fold != f, alpha = alpha, lambda = path$lambda)
            mu <- predict(part, x[fold == f, ], s = path$lambda, type = "response")
            apply(mu, 2, function(m) mean(get(args[1])()$dev.resids(y[fold == f], m, 1)))
          }}))
          for (i in which(path$df %in% 1:8)) if (loss[i] < lowest) {{
            lowest <- loss[i]
            best <- c(path$beta[, i], predict(path, x, type = "response")[, i])
          }}
        }}
        best"""
    expected = plain_r(X, y, code, family, method.__name__)

    fitted = method(max_features=8, cv=FOLDS).fit(X, y)

    assert_allclose(np.r_[fitted.coefficients_, predict_mean(fitted, X)], expected, atol=1e-8)
    assert fitted.selected_ == list(X.columns[expected[:40] != 0])


def predict_mean(method, X):
    return method.predict_proba(X)[:, 1] if method.family_ == "binomial" else method.predict(X)


@parametrize_families
def test_gradient_boosting_matches_glmboost(plain_r, family):
    X, y = make_data(family)
    code = """
        suppressMessages(library(mboost))
        is_binary <- args[1] == "binomial"
        rows <- data.frame(x, y = if (is_binary) factor(y) else y)
        fit <- function(keep, nu) glmboost(
          y ~ ., rows[keep, ], family = if (is_binary) Binomial() else Gaussian(),
          control = boost_control(100, nu))
        nus <- c(0.01, 0.1, 0.25)
        loss <- sapply(nus, function(nu) mean(sapply(1:4, function(f) {
          mu <- predict(fit(fold != f, nu), rows[fold == f, ], type = "response")
          mean(get(args[1])()$dev.resids(y[fold == f], as.vector(mu), 1))
        })))
        best <- fit(TRUE, nus[which.min(loss)])
        c((1 + is_binary) * coef(best, which = "")[-1], predict(best, type = "response"))"""
    expected = plain_r(X, y, code, family)

    fitted = GradientBoosting(max_features=3, step_lengths=[0.25, 0.01, 0.1], cv=FOLDS).fit(X, y)

    assert_allclose(np.r_[fitted.coefficients_, predict_mean(fitted, X)], expected, atol=1e-8)
    assert fitted.ranked_ == list(X.columns[np.argsort(-abs(expected[:16]))[:3]])


def test_bma_matches_bms_chain(plain_r):
    X, y = make_data()
    code = """
        bms <- BMS::bms
        environment(bms) <- list2env(list(set.seed = function(...) NULL), parent = environment(bms))
        set.seed(as.integer(args[1]))
        fit <- bms(cbind(y, x), 300, 3000, mcmc = "rev.jump", mprior.size = 4, start.value = 0,
                   user.int = FALSE)
        coef(fit, order.by.pip = FALSE)[, c("PIP", "Post Mean")]"""
    expected = plain_r(X, y, code, derive_seed(5))

    fitted = BMA(max_features=4, burn_in=300, draws=3000, random_state=5).fit(X, y)

    assert_allclose(np.r_[fitted.inclusion_, fitted.coefficients_], expected, atol=1e-10)


@pytest.mark.parametrize("p", [1, 2, 4])
def test_bma_enumerates_small_model_space(p):
    X, y = make_data(n=30)
    X, y = X.iloc[:, -p:], y - y.mean()
    x = ((X - X.mean()) / X.std()).to_numpy()
    totals, mass = np.zeros((2, p)), 0
    for size in range(p + 1):
        for model in map(list, combinations(range(p), size)):
            slopes = np.linalg.lstsq(x[:, model], y)[0]
            unexplained = np.sum((y - x[:, model] @ slopes) ** 2) / np.sum(y**2)
            weight = 31 ** ((29 - size) / 2) * (1 + 30 * unexplained) ** -14.5 / comb(p, size)
            totals[:, model] += weight * np.array([np.ones(size), slopes * 30 / 31])
            mass += weight

    fitted = BMA().fit(X, y)

    assert_allclose([fitted.inclusion_, fitted.coefficients_], totals / mass)


@parametrize_families
def test_spike_and_slab_matches_package(plain_r, family):
    X, y = make_data(family)
    code = """
        suppressMessages(library(BoomSpikeSlab))
        regress <- if (args[1] == "binomial") logit.spike else lm.spike
        beta <- regress(y ~ x, 400, expected.model.size = 4, ping = 0, seed = args[2])$beta
        c(colMeans(beta[-(1:50), -1] != 0), cbind(1, x) %*% colMeans(beta[-(1:50), ]))"""
    expected = plain_r(X, y, code, family, derive_seed(5))
    link = expit if family == "binomial" else np.asarray

    fitted = SpikeAndSlab(max_features=4, draws=400, burn_in=50, random_state=5).fit(X, y)

    assert_allclose(fitted.inclusion_, expected[:16])
    assert_allclose(predict_mean(fitted, X), link(expected[16:]), atol=1e-6)


def test_spike_and_slab_posterior_matches_on_wide_data(plain_r):
    X, y = make_data(p=105)
    code = """
        fit <- BoomSpikeSlab::lm.spike(y ~ x, 2000, expected.model.size = 10, ping = 0, seed = 1)
        colMeans(fit$beta[-(1:500), -1] != 0)"""
    fitted = SpikeAndSlab(draws=2000, random_state=0).fit(X, y)
    assert_allclose(fitted.inclusion_, plain_r(X, y, code), atol=0.1)


def test_bayesian_lasso_samples_posterior():
    """The expected values average each model's likelihood over prior draws, without MCMC."""
    rng, n, p, max_features = np.random.default_rng(0), 12, 3, 2
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    x = (x - x.mean(axis=0)) / np.linalg.norm(x - x.mean(axis=0), axis=0)
    y = 5 * x[:, 0] + rng.normal(size=n)
    y -= y.mean()
    lambda_squared = rng.gamma(2, 10, (100_000, 1))
    totals, mass = np.zeros((2, p)), (y @ y) ** ((1 - n) / 2)
    for size in range(1, max_features + 1):
        variances = rng.exponential(2 / lambda_squared, (len(lambda_squared), size))
        for model in map(list, combinations(range(p), size)):
            precision = x[:, model].T @ x[:, model] + np.eye(size) / variances[:, None]
            slopes = np.linalg.solve(precision, x[:, model].T @ y)
            weights = (y @ y - slopes @ x[:, model].T @ y) ** ((1 - n) / 2) / comb(p, size)
            weights /= np.sqrt(np.linalg.det(precision) * variances.prod(axis=1))
            totals[0, model] += weights @ slopes / len(weights)
            totals[1, model] += weights.mean()
            mass += weights.mean()

    slopes, inclusion = sample_posterior(x, y, np.arange(x.shape[1]), max_features, 40_000, rng)

    assert_allclose(slopes, totals[0] / mass, rtol=0.06, atol=0.01)
    assert_allclose(inclusion, totals[1] / mass, atol=0.015)


@parametrize_methods
@pytest.mark.parametrize("case", ["wide", "collinear", "mixed_types"])
def test_method_handles_ill_conditioned_columns(method, case):
    X, y = make_data(n=40, p=60) if case == "wide" else make_data(p=5)
    if case == "collinear":
        X = X.assign(copy=X["x2"], total=X["x3"] + X["x4"])
    if case == "mixed_types":
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["x1"], unit="D")
        X = X.assign(x0=X["x0"] + 1e9, x1=day, x2=np.where(X["x2"] > 0, "yes", "no"))

    method.set_params(random_state=0).fit(X, y)

    assert set(method.ranked_[:2]) == {"x0", "x1"}
    assert method.score(X, y) > 0.6


def test_elastic_net_truncates_path_that_skips_max_features():
    X, _ = make_data(p=3)
    X = (X - X.mean()) / X.std()
    assert len(ElasticNet(max_features=1).fit(X, X["x0"] + X["x1"]).selected_) == 1


@pytest.mark.parametrize(
    ("method", "parameter"),
    [
        (ElasticNet(alphas=[0]), "alphas"),
        (GradientBoosting(step_lengths=0.1), "step_lengths"),
        (BMA(draws=0), "draws"),
        (SpikeAndSlab(draws=500), "draws"),
        (BayesianLasso(sweeps=2.5), "sweeps"),
    ],
)
def test_method_rejects_invalid_parameters(method, parameter):
    with pytest.raises(InputError, match=parameter):
        method.fit(*make_data())


def test_bma_rejects_exact_fit():
    X, _ = make_data(p=20)
    with pytest.raises(InputError, match="fit the target exactly"):
        BMA(burn_in=300, draws=3000, random_state=0).fit(X, X["x0"] + X["x1"])
