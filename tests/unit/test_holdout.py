"""Splitting rows, and the held-out score of a whole search."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gamr
from gamr.data.dataset import validate_dataset
from gamr.data.splitting import RandomSplitter
from gamr.datasets import make_concurvity
from gamr.search.holdout import HoldoutScorer, Prediction
from gamr.search.space_builder import build_search_space


def test_random_split_partitions_rows_and_stratifies_classes():
    rng = np.random.default_rng(0)
    space = build_search_space(validate_dataset(rng.normal(size=(200, 1)), np.arange(200) < 20))
    splits = [RandomSplitter(space.data, 0.75, "").draw_split(rng) for _ in range(10)]
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(200))
        assert (len(split.test), space.data.y[split.test].sum()) == (50, 5)
    assert len({tuple(split.test) for split in splits}) == 10


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial", "nb", "tw"])
def test_holdout_score_matches_plain_mgcv(family, rscript, tmp_path):
    rng = np.random.default_rng(1)
    n = 400
    data = pd.DataFrame({"x": rng.uniform(size=n), "g": rng.choice(list("abc"), n)})
    data["w"], data["o"] = rng.integers(1, 4, n), rng.normal(0, 0.3, n)
    mean = np.exp(np.sin(5 * data.x) + 1.2 * (data.g == "b") + data.o)
    data["y"] = rng.poisson(mean * rng.gamma(4, 1 / 4, n))
    if family == "binomial":
        data["y"] = (data.y > 1).astype(int)
    data.loc[n - 7 :, "g"] = "new"
    data.to_csv(tmp_path / "data.csv", index=False)
    expected = rscript(
        """
        library(mgcv)
        d <- read.csv(commandArgs(TRUE)[1]); train <- d[1:300, ]; test <- d[-(1:300), ]
        # A search scales Tweedie weights to a mean of 1.
        if (commandArgs(TRUE)[2] == "tw") train$w <- train$w / mean(train$w)
        fit <- function(f) gam(f, get(commandArgs(TRUE)[2])(), train, weights = w, method = "REML")
        m <- fit(y ~ s(x) + g + offset(o)); null <- fit(y ~ offset(o))
        new <- test$g == "new"; test$g[new] <- "a"
        average <- weighted.mean(predict(m, type = "terms")[, "g"], train$w)
        deviance <- function(eta) sum(m$family$dev.resids(test$y, m$family$linkinv(eta), test$w))
        eta <- as.vector(predict(m, test)) + new * average
        cat(1 - deviance(eta) / deviance(as.vector(predict(null, test))))""",
        tmp_path / "data.csv",
        family,
    )
    train, test = data[:300], data[300:]

    [row] = gamr.concurvity_path(
        train[["x", "g"]],
        train.y,
        limits=[0.5],
        test=(test[["g", "x"]], test.y, test.w, test.o),
        sample_weight=train.w,
        offset=train.o,
        family=family,
        rule="paper",
        grow_k=False,
    ).table.itertuples()

    assert (row.holdout_selected, row.n_unseen) == (("x", "g"), 7)
    assert row.holdout_score == pytest.approx(float(expected), abs=1e-4)


def test_invalid_predictions_score_nan():
    X, y = make_concurvity(50, random_state=0)
    space = build_search_space(validate_dataset(X, np.exp(y)), "Gamma")
    assert np.isnan(
        HoldoutScorer(space, space.data).compute_deviance_explained(Prediction(-space.data.y))
    )


def test_holdout_preserves_selection_and_ignores_row_order():
    X, y = make_concurvity(400, random_state=0)
    without_holdout = gamr.HybridSearch(random_state=0).fit(X, y)
    with_holdout = gamr.HybridSearch(random_state=0, holdout=0.25).fit(X, y)
    reversed_rows = gamr.HybridSearch(random_state=0, holdout=0.25).fit(X[::-1], y[::-1])

    assert (with_holdout.selected_, with_holdout.score_) == (
        without_holdout.selected_,
        without_holdout.score_,
    )
    assert with_holdout.holdout_score_ == reversed_rows.holdout_score_
    assert without_holdout.holdout_score_ is None
    assert "optimistic; holdout=" in str(without_holdout.summary())
    assert f"Held-out score: {with_holdout.holdout_score_:.4f} on 100 rows" in str(
        with_holdout.summary()
    )


def test_noise_has_negative_holdout_score():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(120, 60)), rng.normal(size=120)
    search = gamr.HybridSearch(rule="paper", holdout=0.4, max_features=5, random_state=0).fit(X, y)
    assert search.holdout_selected_
    assert search.holdout_score_ < 0 < search.score_


@pytest.mark.parametrize("holdout", [0, 1, True, "a", 0.99, 0.001])
def test_invalid_holdout_fraction_raises(holdout):
    with pytest.raises(gamr.InputError, match="holdout"):
        gamr.ExactSearch(holdout=holdout).fit(*make_concurvity(100, random_state=0))


def test_cli_holdout_matches_estimator_without_sklearn(tmp_path):
    X, y = make_concurvity(300, random_state=0)
    X.assign(Y=y).to_parquet(file := tmp_path / "data.parquet")
    command = [sys.executable, "-X", "importtime", "-m", "gamr", "select", file, "--target", "Y"]
    process = subprocess.run(
        [*command, "--holdout", "0.3", "--json", "--jobs", "1"],
        capture_output=True,
        text=True,
        check=True,
    )
    search = gamr.HybridSearch(holdout=0.3, random_state=0).fit(X, y)

    holdout = json.loads(process.stdout)["holdout"]
    assert holdout["score"] == pytest.approx(search.holdout_score_)
    assert (holdout["selected"], holdout["n_test"]) == (search.holdout_selected_, 90)
    assert "optimistic" in process.stderr
    assert "sklearn" not in process.stderr
