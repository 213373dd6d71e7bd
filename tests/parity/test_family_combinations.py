"""``anova`` and ``save_rds`` of censored, survival, quantile, ordinal and grouped families."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gamr

PREDICT_FROM_RDS = """
suppressMessages(library(mgcv))
paths <- commandArgs(TRUE)
rows <- read.csv(paths[1], check.names = FALSE)
result <- predict(readRDS(paths[2]), rows, type = "response", se.fit = TRUE)
cat(sprintf("%.15g", c(result$fit, result$se.fit)))
"""


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(size=120), rng.integers(1, 3, 120)
    y = x + rng.normal(0, 0.5, 120)
    return pd.DataFrame(
        {
            "x": x,
            "income": rng.uniform(0, 1e5, 120),
            "y": y,
            "time": rng.exponential(np.exp(-x)) * site,
            "site id": site,
            "site name": np.array(["south", "north"])[site - 1],
            "mixed": np.where(site == 1, y, rng.poisson(np.exp(x))),
            "grade": np.digitize(y, [0.2, 0.8]),
        }
    )


@pytest.fixture
def predict_in_r(rscript, tmp_path):
    def predict(model, rows):
        model.save_rds(tmp_path / "model.rds")
        rows.to_csv(tmp_path / "rows.csv", index=False)
        output = rscript(PREDICT_FROM_RDS, tmp_path / "rows.csv", tmp_path / "model.rds")
        return np.array(output.split(), float).reshape(2, -1)

    return predict


def test_anova_of_uncensored_cnorm_is_the_normal_likelihood_ratio(data):
    models = [gamr.gam(f, data, "cnorm", method="ML") for f in ("y ~ 1", "y ~ x")]
    expected = -len(data) * np.log1p(-(stats.pearsonr(data.x, data.y).statistic ** 2))
    assert gamr.anova(*models)["statistic"][1] == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize("family", ["clog", "bcg"])
def test_anova_of_censored_family_agrees_with_aic(data, family):
    table = gamr.anova(*(gamr.gam(f, data, family) for f in ("exp(y) ~ 1", "exp(y) ~ x")))
    assert table["statistic"][1] == pytest.approx(table["aic"][0] - table["aic"][1] + 2)


def test_anova_rejects_partial_and_full_likelihoods(data):
    with pytest.raises(gamr.InputError, match="partial likelihood"):
        gamr.anova(gamr.gam("time ~ x", data, "cox.ph"), gamr.gam("time ~ x", data))


def test_anova_ranks_only_models_of_one_quantile(data):
    def fit_quantile(formula, quantile):
        return gamr.GAMQuantileRegressor(formula, quantile, lsig=-1).fit(data, data.y)

    upper = fit_quantile("x", 0.8)
    assert "Quantile: 0.8" in str(upper.summary())
    assert gamr.anova(upper, fit_quantile("x + income", 0.8))["p_value"].isna().all()
    with pytest.raises(gamr.InputError, match="same quantile"):
        gamr.anova(upper, fit_quantile("x", 0.2))


def test_anova_ranks_ordered_against_unordered_classes(data):
    ordered = gamr.GAMClassifier("x", family="ocat").fit(data, data.grade)
    table = gamr.anova(ordered, gamr.GAMClassifier("x").fit(data, data.grade))
    assert sorted(table["aic_rank"]) == [1, 2]
    with pytest.raises(gamr.InputError, match="values of the target"):
        gamr.anova(ordered, gamr.GAMClassifier("x").fit(data, data.grade.to_numpy()[::-1]))


@pytest.mark.parametrize("response", ["time", "cbind(time, `site id`)", "cbind(time, `site name`)"])
def test_rds_of_cox_model_predicts_survival(data, predict_in_r, response):
    model = gamr.gam(f"{response} ~ s(x, k=4) + income", data, "cox.ph")
    rows = data.head(8).assign(time=0.5)
    expected = model.predict_survival_interval(rows, [0.5])
    assert_allclose(predict_in_r(model, rows), expected[["survival", "se"]].T, 1e-6)


def test_rds_of_gfam_reads_the_family_index(data, predict_in_r):
    model = gamr.gam("cbind(mixed, `site id`) ~ x", data, "gfam(list(gaussian, poisson))")
    assert_allclose(predict_in_r(model, data)[0], model.predict(data), 1e-6)


def test_anova_of_gfam_with_different_members_has_no_test_or_rank(data):
    families = ("gfam(list(gaussian, poisson))", "gfam(list(gaussian, tw))")
    models = [gamr.gam("cbind(mixed, `site id`) ~ x", data, family) for family in families]
    with pytest.warns(UserWarning, match="not ranked"):
        table = gamr.anova(*models)
    assert table[["statistic", "aic_rank"]].isna().all(axis=None)
