"""Fits in which gamr overrides mgcv's defaults, input types, and refits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r

from gamr import GAMClassifier, GAMRegressor
from gamr.errors import InputError

ROW_COUNT = 400
FITTERS = pytest.mark.parametrize("fitter", ["gam", "bam"])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, ROW_COUNT),
            "n": rng.integers(20, size=ROW_COUNT),
            "flag": rng.random(ROW_COUNT) < 0.5,
            "g": rng.choice(["a", "b", "c"], ROW_COUNT),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(50, size=ROW_COUNT), "D"),
            "o": rng.normal(2, 1, ROW_COUNT),
        }
    )
    frame["y"] = np.sin(3 * frame.x) + frame.flag + rng.normal(0, 0.3, ROW_COUNT)
    frame["count"] = rng.poisson(np.exp(np.sin(3 * frame.x) + frame.o))
    return frame


def to_polars(frame):
    return pl.from_pandas(frame).with_columns(
        pl.col("day").cast(pl.Date), pl.col("g").cast(pl.Categorical)
    )


@pytest.mark.parametrize("convert", [to_polars, pd.DataFrame.convert_dtypes])
@pytest.mark.parametrize("formula", [None, "s(x) + factor(n) + I(flag * x) + g + s(day, k=4)"])
def test_fit_is_independent_of_frame_type(frame, convert, formula):
    X = frame[["x", "n", "flag", "g", "day"]]
    numeric = X.assign(flag=X.flag.astype(float), day=(X.day - pd.Timestamp(0)).dt.days)
    expected = GAMRegressor(formula).fit(numeric, frame.y).predict(numeric)

    model = GAMRegressor(formula).fit(convert(X), convert(frame)["y"])

    assert_allclose(model.predict(convert(X)), expected, atol=1e-8)
    assert_allclose(model.predict(X), expected, atol=1e-8)


def test_formula_names_array_columns_by_index(frame):
    array_model = GAMRegressor("s(x1)").fit(frame[["n", "x"]].to_numpy(), frame.y)
    assert_allclose(array_model.coef_, GAMRegressor("s(x)").fit(frame, frame.y).coef_)


def test_knots_accept_dates(frame):
    ends = pd.to_datetime(["2020-01-01", "2020-02-22"])
    model = GAMRegressor("s(day, bs='cc', k=5, fx=TRUE)", knots={"day": ends}).fit(frame, frame.y)
    assert_allclose(*model.predict(pd.DataFrame({"day": ends})))


def test_classifier_keeps_third_class(frame):
    model = GAMClassifier("1").fit(frame, frame.g)
    frequencies = frame.g.value_counts(normalize=True)[model.classes_]
    assert_allclose(model.predict_proba(frame[:1])[0], frequencies, rtol=1e-5)
    assert model.predict(frame[:1]) == [frequencies.idxmax()]
    assert model.predict_proba(frame[:0]).shape == (0, 3)


@pytest.mark.filterwarnings("ignore:The model extrapolates")
@FITTERS
def test_predict_applies_argument_and_formula_offsets(frame, fitter):
    model = GAMRegressor("s(x) + offset(o)", "poisson", fitter=fitter)
    model.fit(frame, frame["count"], offset=frame.x / 9)
    quadrupled = model.predict(frame.assign(o=frame.o + np.log(2)), offset=frame.x / 9 + np.log(2))
    assert_allclose(quadrupled.sum(), 4 * frame["count"].sum(), rtol=1e-3)


def test_bam_null_deviance_includes_offset_and_weights(frame):
    model = GAMRegressor("s(x)", "poisson", fitter="bam").fit(
        frame, frame["count"], frame.x, frame.o
    )
    null = "glm(y ~ offset(o), poisson, weights = w)$deviance"
    expected = evaluate_r(
        null, y=frame["count"].to_numpy(), o=frame.o.to_numpy(), w=frame.x.to_numpy()
    )
    assert_allclose(model.null_deviance_, expected, rtol=1e-8)


def test_bam_deviance_matches_predictions(frame):
    is_high = frame.y + frame.o > 2.5
    model = GAMClassifier("s(x) + flag", fitter="bam").fit(frame, is_high)
    probabilities = model.predict_proba(frame)[np.arange(ROW_COUNT), is_high.astype(int)]
    assert_allclose(model.deviance_, -2 * np.log(probabilities).sum(), rtol=1e-6)


def test_bam_prediction_is_independent_of_other_rows(frame):
    model = GAMRegressor("s(x, bs='cr')", fitter="bam").fit(frame, frame.y)
    many = pd.DataFrame({"x": np.random.default_rng(0).uniform(1, 3, 5000)})
    assert_allclose(model.predict(many[:5]), model.predict(many)[:5], rtol=1e-12)


@pytest.mark.parametrize(
    "parameters", [{"fitter": "bam"}, {"family": "gaulss"}], ids=["bam", "gaulss"]
)
@pytest.mark.parametrize(("origin", "unit"), [(1.7e18, 8.64e13), (0, 1e18), (0, 1e-18), (1e8, 1)])
def test_fit_keeps_effect_of_ill_scaled_linear_term(frame, parameters, origin, unit):
    reference, rescaled = (
        frame.assign(t=1.0 * frame.flag),
        frame.assign(t=origin + unit * frame.flag),
    )
    expected = GAMRegressor("s(x) + t", **parameters).fit(reference, frame.y).predict(reference)
    assert_allclose(
        GAMRegressor("s(x) + t", **parameters).fit(rescaled, frame.y).predict(rescaled),
        expected,
        atol=1e-4,
    )


def test_bam_rejects_ill_scaled_column_in_interaction(frame):
    with pytest.raises(InputError, match="t varies too little"):
        GAMRegressor("s(x) + t * g", fitter="bam").fit(frame.assign(t=1e8 + frame.o), frame.y)


def test_gaussian_fit_is_invariant_to_weight_scale(frame):
    model = GAMRegressor("s(x)")
    unweighted = model.fit(frame, frame.y).aic_, model.edf_.sum()
    assert_allclose(
        [model.fit(frame, frame.y, np.full(ROW_COUNT, 2)).aic_, model.edf_.sum()], unweighted, 1e-5
    )


def test_fit_leaves_theta_of_earlier_model_unchanged(frame):
    def get_theta(model):
        return evaluate_r("m$family$getTheta(TRUE)", m=model.get_fit_state().model.r_handle)

    first = GAMRegressor("s(x)", "nb").fit(frame, frame["count"])
    before = get_theta(first)
    second = GAMRegressor("s(x) + o", "nb").fit(frame, frame["count"])
    assert get_theta(first) == before < get_theta(second) / 5


@FITTERS
def test_model_stores_no_unused_columns_or_duplicate_rows(frame, fitter):
    def measure_size(table):
        model = GAMRegressor("s(n, k=4)", fitter=fitter).fit(table, table.y)
        return len(model.get_fit_state().model.r_handle.to_bytes())

    wide = frame.join(pd.DataFrame(np.ones((ROW_COUNT, 50))))
    assert measure_size(wide) == measure_size(frame)
    bytes_per_row = (measure_size(pd.concat([frame] * 11)) - measure_size(frame)) / (10 * ROW_COUNT)
    assert bytes_per_row < 8 * 16  # mgcv's own per-row vectors


@FITTERS
def test_refit_excluding_rows_matches_fit_of_remaining_rows(frame, fitter):
    frame = frame.set_axis(frame.index[::-1]).assign(w=frame.n)
    estimator = GAMRegressor("s(log(x)) + g + poly(o, 2)", fitter=fitter)
    model = estimator.fit(frame, frame.y, frame.w, frame.o / 9).get_fit_state().model
    remaining = frame[(frame.g != "a") & (frame.w > 0)]

    refit = model.refit_excluding_rows((frame.g == "a")[frame.w > 0])

    expected = estimator.fit(remaining, remaining.y, remaining.w, remaining.o / 9).coef_
    pd.testing.assert_series_equal(refit.coefficients, expected)
    assert_array_equal(refit.index, remaining.index)
    assert_array_equal(frame.index[refit.row_indices], remaining.index)


@pytest.mark.filterwarnings("ignore:The model extrapolates")
@pytest.mark.parametrize("formula", ["s(t, k=30)", "s(t, bs='ts', by=g)", "s(t, m=1) + s(x, m=3)"])
def test_piecewise_basis_matches_mgcv_on_skewed_column(frame, formula):
    frame = frame.assign(t=1e4 + np.exp(2 * frame.o))
    model = GAMRegressor(formula).fit(frame, frame.y).get_fit_state().model
    new = frame.assign(t=np.linspace(9e3, 1.1 * frame.t.max(), ROW_COUNT))
    expected = evaluate_r(
        "as.vector(mgcv::predict.gam(m, new))", m=model.r_handle, new=model.encode_rows(new)
    )
    assert_allclose(model.predict(new), expected, rtol=1e-6, atol=1e-7)
