"""COSSO against the CRAN package: its stored results, and live runs if it is installed."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from gamr import InputError
from gamr.selection import Cosso
from gamr.selection.methods import cosso
from gamr.selection.r_packages import is_r_package_installed

TARGETS = {"concrete": "CompressiveStrength", "simulated": "Y"}


def load_data(shared, name, part="train"):
    table = pd.read_csv(shared / "data" / f"{name}_{part}.csv")
    return table.drop(columns=TARGETS[name]), table[TARGETS[name]]


def make_data(n=90):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(n), "b": rng.random(n), "few": rng.integers(3, size=n)})
    X["group"] = rng.choice(list("xyz"), n)
    return X, np.sin(6 * X["a"]) + X["few"] + (X["group"] == "y") + rng.normal(0, 0.3, n)


@pytest.fixture
def _cosso_package():
    if not is_r_package_installed("cosso"):
        pytest.skip("The R package cosso is not installed.")


@pytest.mark.parametrize(
    ("name", "case_index"),
    [("concrete", 0), ("concrete", 1), *(("simulated", i) for i in range(4))],
)
def test_cosso_weights_match_reference(shared, monkeypatch, name, case_index):
    results = json.loads((shared / "reference" / "peer_results.json").read_text())
    stored = results["packages"]["cosso_fixed"][name]
    case = stored["cases"][case_index]
    monkeypatch.setattr(
        cosso, "_sample_basis_rows", lambda *_: np.array(stored["basis_rows_1based"]) - 1
    )
    X, y = load_data(shared, name)
    if is_binary := case["case"].startswith("binomial"):
        y = y > 2
    if "category" in case["case"]:
        X["X1"] = pd.cut(X["X1"], [-np.inf, 1 / 3, 2 / 3, np.inf], labels=list("abc"))

    method = Cosso(penalty=2.0 ** case["log2_lambda"], budget=case["M"]).fit(X, y)

    assert method.weights_ == pytest.approx(case["theta"], abs=5e-3 if is_binary else 1e-6)
    assert method.selected_ == case["selected"]
    eta = logit(method.predict_proba(X[:5])[:, 1]) if is_binary else method.predict(X[:5])
    assert_allclose(eta, case["linear_predictor_train_rows_1_to_5"], atol=5e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TARGETS)
def test_cosso_tuned_results_are_in_package_range(shared, name, seed):
    method = Cosso(random_state=seed).fit(*load_data(shared, name))

    X, y = load_data(shared, name, "test")
    assert 0.84 < np.corrcoef(method.predict(X), y)[0, 1] ** 2 < 0.88
    if name == "concrete":
        assert {"Cement", "BlastFurnaceSlag", "FlyAsh", "Water", "Age"} <= set(method.selected_)
    else:
        assert set(method.selected_) <= {"X1", "X4", "X5", "X6"}
        assert len(method.selected_) >= 3


def test_cosso_clips_prediction_inputs_to_training_range():
    X, y = make_data()
    method = Cosso(random_state=0).fit(X, y)
    assert_allclose(method.predict(X.assign(a=9.0)), method.predict(X.assign(a=X["a"].max())))


@pytest.mark.parametrize("is_binary", [False, True])
def test_cosso_respects_budget_on_wide_collinear_data(is_binary):
    X = pd.DataFrame(np.random.default_rng(0).random((30, 40))).add_prefix("x")
    X["x1"] = 1 - X["x0"]
    y = X["x0"] + 0.3 * X["x2"]

    method = Cosso(budget=2, random_state=0).fit(X, y > 0.65 if is_binary else y)

    assert min(method.weights_.values()) == 0
    assert sum(method.weights_.values()) <= 2 + 1e-6
    assert method.ranked_[0] in {"x0", "x1"}


@pytest.mark.parametrize(
    ("parameters", "n", "message"),
    [
        ({"engine": "cran"}, 90, "engine must be"),
        ({"budget": 0}, 90, "budget must be"),
        ({"penalty": np.nan}, 90, "penalty must be"),
        ({"engine": "cosso", "cv": 3}, 90, "cv must be"),
        ({"engine": "cosso", "rule": "one_se"}, 90, "needs rule"),
        ({"engine": "cosso"}, 30, "40 rows"),
        ({"engine": "cosso"}, 10_000, "3.2 GB"),
    ],
)
def test_cosso_rejects_invalid_parameters(parameters, n, message):
    with pytest.raises(InputError, match=message):
        Cosso(**parameters).fit(*make_data(n))


def test_package_engine_rejects_high_cardinality_factor():
    X, y = make_data()
    with pytest.raises(InputError, match="as numbers: 'group'"):
        Cosso(engine="cosso").fit(X.assign(group=list("abcdefghi") * 10), y)


def test_package_engine_reports_missing_package():
    if is_r_package_installed("cosso"):
        pytest.skip("The R package cosso is installed.")
    with pytest.raises(InputError, match=r'install.packages\("cosso"\)'):
        Cosso(engine="cosso").fit(*make_data())


@pytest.mark.parametrize("variable", ["R_LIBS", "R_LIBS_USER"])
def test_r_library_path_includes_user_library(tmp_path, variable):
    code = "from gamr import _r; print(*_r.call('.libPaths'), sep='\\n')"
    environment = os.environ | {variable: str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert tmp_path.resolve().as_posix() in printed.splitlines()


@pytest.mark.usefixtures("_cosso_package")
@pytest.mark.parametrize("family", ["Gaussian", "Binomial"])
def test_package_engine_matches_plain_r(rscript, tmp_path, family):
    X, y = make_data()
    y = (y > y.median()).astype(int) if family == "Binomial" else y
    X.assign(y=y).to_csv(tmp_path / "d.csv", index=False)
    script = """
        arguments <- commandArgs(TRUE)
        d <- data.matrix(read.csv(arguments[1], stringsAsFactors = TRUE))
        set.seed(as.integer(arguments[3]))
        fit <- cosso::cosso(d[, 1:4], d[, 5], family = arguments[2], scale = TRUE)
        M <- cosso::tune.cosso(fit, 5, plot.it = FALSE)$OptM
        cat(sprintf("%.17g", c(M, cosso::predict.cosso(fit, fit$x, M, type = "fit"))))"""
    seed = np.random.default_rng(0).integers(2**31 - 1)
    budget, *expected = map(float, rscript(script, tmp_path / "d.csv", family, seed).split())

    method = Cosso(engine="cosso", random_state=np.random.default_rng(0)).fit(X, y)

    def predict_link(rows):
        is_binary = family == "Binomial"
        return logit(method.predict_proba(rows)[:, 1]) if is_binary else method.predict(rows)

    assert method.budget_ == pytest.approx(budget)
    assert_allclose(predict_link(X), expected, atol=1e-4)
    assert_allclose(predict_link(X[:1]), expected[:1], atol=1e-4)
    assert_allclose(predict_link(X.assign(few=X["few"] + X["a"] / 10)), expected, atol=1e-4)
