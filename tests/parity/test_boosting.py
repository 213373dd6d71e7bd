"""GAMBoost against gamboost and cvrisk in plain R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

from gamr import GamrWarning, InputError
from gamr.selection import GAMBoost
from gamr.selection.methods import boosting

ROW_COUNT, STEP_COUNT = 240, 60
FOLDS = np.arange(ROW_COUNT) % 3

pytestmark = pytest.mark.filterwarnings("ignore:GAMBoost has its lowest")

PLAIN_MBOOST = """
    suppressMessages(library(mboost))
    arguments <- commandArgs(TRUE)
    for (name in c("gaussian", "binomial", "poisson", "nb")) {
      all <- read.csv(file.path(arguments[1], paste0(name, ".csv")), stringsAsFactors = TRUE)
      d <- all[seq_len(as.integer(arguments[2])), ]
      if (name == "binomial") d$y <- factor(d$y)
      family <- switch(name,
        gaussian = Gaussian(), binomial = Binomial(), poisson = Poisson(), nb = NBinomial())
      nu <- if (name %in% c("poisson", "nb")) min(0.1, 1 / max(d$y)) else 0.1
      model <- gamboost(
        y ~ bbs(a, df = 4) + bbs(b, df = 4) + bols(few) + bols(three) + bols(six, df = 4), d,
        weights = d$w, family = family, control = boost_control(as.integer(arguments[3]), nu))
      folds <- d$w * outer((seq_len(nrow(d)) - 1) %% 3, 0:2, "!=")
      risk <- cvrisk(model, folds, papply = lapply)
      predicted <- predict(model[mstop(risk)], all, type = "response")
      cat(sprintf("%.17g", c(t(risk), predicted)), "\\n")
    }"""
FAMILIES = ["gaussian", "binomial", "poisson", "nb"]


def make_data(family):
    """Return ROW_COUNT training rows, followed by 20 rows that extend outside their range."""
    rng, n = np.random.default_rng(0), ROW_COUNT + 20
    X = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "few": rng.integers(3, size=n)})
    X["three"], X["six"] = rng.choice(list("xyz"), n), rng.choice(list("abcdef"), n)
    eta = np.sin(6 * X["a"]) + 0.4 * X["few"] + 0.7 * (X["three"] == "y") - (X["six"] < "c")
    X.loc[ROW_COUNT:, "a"] = np.linspace(-0.5, 1.5, 20)
    y = {
        "gaussian": rng.normal(eta),
        "binomial": (rng.logistic(eta) > 0).astype(int),
        "poisson": rng.poisson(np.exp(eta)),
        "nb": rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
    }
    return X, y[family], rng.uniform(0.5, 2, n)


@pytest.fixture(scope="module")
def mboost_results(rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("boosting")
    for family in FAMILIES:
        X, y, w = make_data(family)
        X.assign(y=y, w=w).to_csv(directory / f"{family}.csv", index=False)
    lines = rscript(PLAIN_MBOOST, directory, ROW_COUNT, STEP_COUNT).splitlines()
    return {f: np.array(line.split(), float) for f, line in zip(FAMILIES, lines, strict=True)}


@pytest.mark.parametrize("family", FAMILIES)
def test_gamboost_matches_mboost_on_resumed_path(mboost_results, family, monkeypatch):
    monkeypatch.setattr(boosting, "INITIAL_STEP_COUNT", 10)
    X, y, w = make_data(family)
    method = GAMBoost(family=family, max_steps=STEP_COUNT, cv=PredefinedSplit(FOLDS))

    method.fit(X[:ROW_COUNT], y[:ROW_COUNT], sample_weight=w[:ROW_COUNT])

    risk, expected = np.split(mboost_results[family], [3 * (STEP_COUNT + 1)])
    predicted = method.predict_proba(X)[:, 1] if family == "binomial" else method.predict(X)
    assert_allclose(method.cv_risk_.ravel(), risk, rtol=1e-5)
    assert_allclose(predicted, expected, rtol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "nb"])
def test_gamboost_recovers_rate_of_large_counts_with_offset(family):
    rng = np.random.default_rng(0)
    X, exposure = pd.DataFrame({"x": rng.random(ROW_COUNT)}), rng.uniform(1, 10, ROW_COUNT)
    mean = exposure * np.exp(4 + np.sin(3 * X["x"]))
    method = GAMBoost(family=family, max_steps=100, cv=2, random_state=0)

    method.fit(X, rng.poisson(mean), offset=np.log(exposure))

    assert_allclose(method.predict(X, offset=np.log(exposure)), mean, rtol=0.1)


def test_gamboost_accepts_fold_with_missing_levels():
    X, y, _ = make_data("gaussian")
    X.loc[0, ["three", "six"]] = "rare"
    X.loc[:1, "few"] = [7, 8]
    X["spike"] = np.arange(len(X)) == 0

    method = GAMBoost(max_steps=STEP_COUNT, random_state=0).fit(X, y)

    assert np.isfinite(method.cv_risk_).all()
    assert method.ranked_[0] == "a"


def test_gamboost_warns_when_optimum_is_at_max_steps():
    with pytest.warns(GamrWarning, match="step 5 of 5"):
        GAMBoost(max_steps=5).fit(*make_data("gaussian")[:2])


@pytest.mark.parametrize(
    "parameters", [{"step": 0}, {"step": 2}, {"max_steps": 0}, {"rule": "best"}]
)
def test_gamboost_rejects_invalid_parameters(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        GAMBoost(**parameters).fit(*make_data("gaussian")[:2])


@pytest.mark.parametrize(
    ("name", "target", "rule"),
    [
        ("concrete", "CompressiveStrength", "min"),
        ("simulated", "Y", "min"),
        ("simulated", "Y", "one_se"),
    ],
)
def test_gamboost_matches_reference_on_reference_folds(shared, rscript, name, target, rule):
    results = json.loads((shared / "reference" / "peer_results.json").read_text())
    stored = results["packages"]["boosting"][name][-1][rule]
    train, test = (pd.read_csv(shared / "data" / f"{name}_{s}.csv") for s in ("train", "test"))
    code = f'set.seed(1); cat(max.col(-mboost::cv(rep(1, {len(train)}), "kfold", 5)))'
    folds = np.array(rscript(code).split(), int)

    method = GAMBoost(rule=rule, cv=PredefinedSplit(folds))
    method.fit(train.drop(columns=target), train[target])

    predicted = method.predict(test.drop(columns=target))
    assert (method.n_steps_, method.selected_) == (stored["mstop"], stored["selected"])
    assert np.corrcoef(predicted, test[target])[0, 1] ** 2 == pytest.approx(
        stored["test_cor2"], abs=1e-4
    )
