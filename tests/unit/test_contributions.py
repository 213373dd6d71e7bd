"""Per-row contributions and reasons, and models saved without training data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r
from scipy.special import logit
from scipy.stats import ks_2samp
from sklearn.metrics import brier_score_loss, roc_auc_score

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError
from gamr.model.metrics import Calibration

ROW_COUNT = 2347
# The maximum row count in an R object, including its attributes and its closures' environments.
MAX_LENGTH_SCRIPT = """
    visited <- list()
    get_max_length <- function(x) {
      if (is.function(x)) x <- environment(x)
      if (is.environment(x)) {
        if (nzchar(environmentName(x)) || any(vapply(visited, identical, NA, x))) return(0)
        visited <<- c(visited, x)
        x <- c(mget(ls(x, all.names = TRUE), x), parent.env(x))
      }
      parts <- c(if (is.list(x)) unclass(x), attributes(x)[names(attributes(x)) != "names"])
      max(if (is.atomic(x)) NROW(x), 0, vapply(parts, get_max_length, 0))
    }
    get_max_length(model)"""


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((ROW_COUNT, 2)).round(2), columns=["debt", "income"])
    X["job"] = rng.choice(["clerk", "nurse", "smith"], ROW_COUNT)
    is_missing = rng.random(ROW_COUNT) < 0.2
    risk = 4 * X["debt"] - 3 * X["income"] + (X["job"] == "smith") + 3 * is_missing - 2
    return X.assign(income=X["income"].mask(is_missing)), (
        rng.logistic(size=ROW_COUNT) < risk
    ).astype(int)


@pytest.fixture(scope="module")
def model(data):
    return GAMClassifier(missing="indicator", k=5).fit(*data)


def test_contributions_sum_to_linear_predictor(model, data):
    X = data[0][::-7]
    contributions = model.contributions(X)
    assert list(contributions) == ["(Intercept)", "job", "income missing", "s(debt)", "s(income)"]
    assert list(contributions.index) == list(X.index)
    assert_allclose(contributions.sum(axis=1), logit(model.predict_proba(X)[:, 1]), atol=1e-10)


def test_contributions_include_offset(data):
    X, y = data
    model = GAMRegressor("debt + job", "poisson").fit(X, y, offset=X["debt"] ** 2)
    contributions = model.contributions(X, offset=X["debt"] ** 2)
    assert_allclose(contributions["(offset)"], X["debt"] ** 2)
    assert_allclose(np.exp(contributions.sum(axis=1)), model.predict(X, X["debt"] ** 2))


def test_reasons_rank_features_by_deviation_from_mean(model):
    rows = pd.DataFrame(
        {"debt": [1, 0.7, 0], "income": [0.9, np.nan, 1], "job": ["smith", "clerk", "clerk"]}
    )
    reasons = model.reasons(rows, 2).fillna("").to_numpy().tolist()
    assert reasons == [["debt", "job"], ["income", "debt"], ["", ""]]
    assert set(model.reasons(rows, 3, adverse=0).iloc[2]) == {"debt", "income", "job"}


def test_reasons_require_adverse_for_text_labels(data):
    X, y = data[0][["debt"]], data[1].map({1: "bad", 0: "good"})
    model = GAMClassifier(k=3).fit(X, y)
    with pytest.raises(InputError, match=r"adverse .* must name the unfavorable outcome"):
        model.reasons(X)
    assert model.reasons(pd.DataFrame({"debt": [1.0]}), 1, "bad").iloc[0, 0] == "debt"


@pytest.mark.parametrize(
    "estimator",
    [
        GAMClassifier(k=5),
        GAMClassifier(k=5, fitter="bam"),
        GAMClassifier(k=5, monotone={"debt": "increasing"}),
        GAMRegressor("te(debt, income, k = 3) + s(debt, job, bs = 'fs', k = 3)", "nb"),
        GAMRegressor("poly(debt, 2) + income + s(job, bs = 're')"),
    ],
)
@pytest.mark.filterwarnings("ignore::gamr.RWarning")
def test_save_without_data_drops_rows_and_preserves_predictions(estimator, data, tmp_path):
    X, y = data[0].set_axis([f"customer {i}" for i in range(ROW_COUNT)]), data[1]
    estimator.set_params(missing="indicator").fit(X, y).save(tmp_path / "m", include_data=False)

    loaded = gamr.load(tmp_path / "m")

    assert_array_equal(loaded.predict_response(X), estimator.predict_response(X))
    pd.testing.assert_frame_equal(loaded.reasons(X), estimator.reasons(X))
    original, stripped = estimator.get_fit_state().model, loaded.get_fit_state().model
    assert (
        evaluate_r(MAX_LENGTH_SCRIPT, model=original.r_handle)
        >= ROW_COUNT
        > evaluate_r(MAX_LENGTH_SCRIPT, model=stripped.r_handle)
    )
    assert len(stripped.index) == len(stripped.row_indices) == 0
    with pytest.raises(InputError, match="include_data=True"):
        loaded.residuals()


@pytest.mark.parametrize("seed", range(5))
def test_calibration_metrics_match_reference_implementations(seed):
    rng = np.random.default_rng(seed)
    probability, weights = rng.random(300).round(seed + 1), rng.integers(1, 4, 300)
    y = (rng.random(300) < probability).astype(float)

    calibration = Calibration.from_predictions(y, probability, weights)

    y, probability = np.repeat(y, weights), np.repeat(probability, weights)
    assert calibration.brier == pytest.approx(brier_score_loss(y, probability))
    assert calibration.gini == pytest.approx(2 * roc_auc_score(y, probability) - 1)
    assert calibration.ks == pytest.approx(
        ks_2samp(probability[y == 0], probability[y == 1], method="asymp").statistic
    )
    assert sum(band.row_count for band in calibration.bands) == 300
