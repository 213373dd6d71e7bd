"""Input that would be misread is rejected: reordered indexes, time zones and integer groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr
from gamr import GAMClassifier, GAMRegressor, HybridSearch, InputError
from gamr.selection import Lasso

ROW_COUNT = 120


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(ROW_COUNT, 2)), columns=["x", "w"])
    return frame.assign(
        y=3 * frame.x + rng.normal(0, 0.2, ROW_COUNT),
        site=np.arange(ROW_COUNT) % 12,
        time=pd.Timestamp("2024-03-01") + pd.to_timedelta(frame.x, unit="D"),
    )


@pytest.mark.parametrize("name", ["y", "sample_weight", "offset", "groups"])
@pytest.mark.parametrize("fit", [HybridSearch().fit, gamr.compare, gamr.stability])
def test_reordered_argument_raises(frame, fit, name):
    arguments = {"y": frame.y, name: frame.w[::-1]}
    with pytest.raises(InputError, match=f"index of {name} "):
        fit(frame[["x"]], **arguments)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"row{number}" for number in range(ROW_COUNT)]),
        pd.Index(np.arange(ROW_COUNT) // 2),
        pd.MultiIndex.from_product([range(60), ["a", "b"]]),
        pd.date_range("2024", periods=ROW_COUNT, tz="UTC"),
    ],
)
def test_reordered_index_of_any_type_raises(frame, index):
    frame = frame.set_axis(index)
    with pytest.raises(InputError, match="index of y"):
        GAMRegressor("x").fit(frame, frame[["y"]][::-1])


def test_reordered_study_argument_raises(frame):
    X, y = frame[["x"]], frame.y
    with pytest.raises(InputError, match="index of y"):
        gamr.compare(X, y, ["Lasso"], test=(X, y[::-1]))
    with pytest.raises(InputError, match="index of y"):
        gamr.concurvity_path(X, y, test=(X, y[::-1]))
    with pytest.raises(InputError, match="index of y"):
        gamr.selection_map(X, {"first": y, "second": y[::-1]})
    with pytest.raises(InputError, match="index of groups"):
        gamr.selection_map(X, y, groups=frame.site[::-1])


def test_reordered_prediction_argument_raises(frame):
    X, offset = frame[["x"]], frame.w
    model = GAMRegressor("x").fit(X, frame.y, offset=offset)
    search = HybridSearch(k=4, random_state=0).fit(X, frame.y, offset=offset)
    methods = model.predict_interval, model.posterior_draws, model.contributions
    for method in (model.predict, search.predict, *methods):
        with pytest.raises(InputError, match="index of offset"):
            method(X, offset=offset[::-1])
    classifier = GAMClassifier("x").fit(X, frame.site > 5, offset=offset)
    for estimator in (model, search, classifier):
        with pytest.raises(InputError, match="index of y"):
            estimator.score(X, frame.y[::-1], offset=offset)


def test_other_indexes_are_matched_by_position(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    X, y, offset = shuffled[["x"]], shuffled.y, shuffled.w
    expected = np.polyfit(X.x, y, 1)[::-1]
    assert_allclose(GAMRegressor("x0").fit(X.to_numpy(), y).coef_, expected)
    assert_allclose(GAMRegressor("x").fit(X, y.set_axis(y.index + 1)).coef_, expected)
    search = HybridSearch(k=4, random_state=0).fit(X.to_numpy(), y, offset=offset)
    assert search.score(X.to_numpy(), y, offset=offset) > 0.7


@pytest.mark.parametrize("zones", [(None, "Asia/Tokyo"), ("Asia/Tokyo", None)])
def test_time_zone_mismatch_raises(frame, zones, tmp_path):
    X, other = (frame.time.dt.tz_localize(zone).to_frame() for zone in zones)
    model = GAMRegressor(k=4).fit(X, frame.y)
    model.save(tmp_path / "model.gamr", include_data=False)
    loaded, method = gamr.load(tmp_path / "model.gamr"), Lasso().fit(X, frame.y)
    for predict in (model.predict, model.partial_effects, loaded.predict, method.predict):
        with pytest.raises(InputError, match=r"'time'.* time zone"):
            predict(other)
    with pytest.raises(InputError, match="time zone"):
        gamr.compare(X, frame.y, ["Lasso"], test=(other, frame.y))
    assert np.ptp(loaded.predict(frame[["x"]], exclude="time")) == 0


def test_another_time_zone_gives_the_same_predictions(frame):
    X = frame.time.dt.tz_localize("Asia/Tokyo").to_frame()
    model = GAMRegressor(k=4).fit(X, frame.y)
    assert_allclose(model.predict(X.time.dt.tz_convert("UTC").to_frame()), model.predict(X))


@pytest.mark.parametrize(
    "formula",
    [
        "s(site, bs='re')",
        "s(site, x, bs='re')",
        "s(x, site, bs='fs')",
        "te(x, site, bs=c('cr', 're'))",
    ],
)
@pytest.mark.parametrize("dtype", [int, float, "Int64"])
def test_integer_identifiers_raise(frame, formula, dtype):
    with pytest.raises(InputError, match=r"factor\(site\)"):
        GAMRegressor(formula).fit(frame.astype({"site": dtype}), frame.y)


@pytest.mark.parametrize(
    ("formula", "coefficient_count"),
    [
        ("s(factor(site), day, bs='re')", 12),
        ("s(name, day, bs='re')", 12),
        ("s(x, bs='re')", 1),
    ],
)
def test_random_slopes_are_fitted(frame, formula, coefficient_count):
    X = frame.assign(day=np.arange(ROW_COUNT) // 12, name=frame.site.astype(str))
    assert len(GAMRegressor(formula).fit(X, frame.y).coef_) == 1 + coefficient_count
