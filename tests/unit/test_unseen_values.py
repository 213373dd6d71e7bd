"""``unseen="average"``: a term that reads an unseen value takes its mean over the training rows."""

import io

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from numpy.testing import assert_allclose
from scipy.special import softmax

import gamr
from gamr import GAMClassifier, GAMRegressor, HybridSearch, InputError

ROW_COUNT = 240
KNOWN_ROWS = pd.DataFrame({"x": [0.3, 0.5, 0.7, 0.9], "z": 1.5, "group": list("abcb")})
ROWS = KNOWN_ROWS.assign(x=[0.3, np.nan, 0.7, 0.9], group=["a", "b", "new", None])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x, z = rng.random((2, ROW_COUNT))
    codes = rng.choice(3, ROW_COUNT, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"x": x, "z": z + 1, "group": np.take(list("abc"), codes)})
    return X, 3 + np.sin(4 * x) + z + codes + rng.normal(0, 0.4, ROW_COUNT)


def compute_expected_terms(model, X, **arguments):
    expected = model.contributions(KNOWN_ROWS, **arguments)
    offset = np.zeros(len(X)) if arguments else None
    for label, mean in model.contributions(X, offset).mean().items():
        expected.loc[[1] * ("x" in label) + [2, 3] * ("group" in label), label] = mean
    return expected


@pytest.mark.parametrize("fitter", ["gam", "bam"])
@pytest.mark.parametrize(
    "formula", [None, "s(log(x), by=group, k=4) + group + z", "te(x, z, k=3) + group + offset(z)"]
)
def test_terms_take_their_training_mean(data, formula, fitter, tmp_path):
    model = GAMRegressor(formula, fitter=fitter, link="log").fit(*data)
    expected = compute_expected_terms(model, data[0])
    model.save(tmp_path / "model.gamr", include_data=False)
    for estimator in (model, gamr.load(tmp_path / "model.gamr")):
        assert_allclose(estimator.contributions(ROWS, unseen="average"), expected, atol=1e-8)
        assert_allclose(estimator.predict(ROWS, unseen="average"), np.exp(expected.sum(axis=1)))
        for adverse in ("high", "low"):
            reasons = estimator.reasons(ROWS, adverse=adverse, unseen="average")
            assert "group" not in reasons.iloc[2:].to_numpy()


@pytest.mark.parametrize("family", ["gaussian", "gaulss"])
def test_average_in_a_linear_model_gives_the_mean_target(data, family):
    X, y = data
    model = GAMRegressor("x + group", family).fit(X, y)
    rows = pd.DataFrame({"x": [None], "group": ["new"]})
    assert_allclose(model.predict(rows, unseen="average"), y.mean())


def test_reasons_of_bam_are_relative_to_the_training_mean(data):
    X, y = data
    # The effects are 0, 0.6 and 2, with a mean of 0.38 over the rows and 0.87 over the levels.
    model = GAMRegressor("s(x) + z + group", fitter="bam").fit(X, y - 0.4 * (X.group == "b"))
    assert "group" in model.reasons(KNOWN_ROWS).iloc[1].tolist()


def test_offset_and_exclude(data):
    model = GAMRegressor().fit(*data, offset=data[0].z)
    expected = compute_expected_terms(model, data[0], offset=np.arange(4)).drop(columns="s(z)")
    predictions = model.predict(ROWS.drop(columns="z"), np.arange(4), "z", unseen="average")
    assert_allclose(predictions, expected.sum(axis=1))


def test_missing_offset_column_raises(data):
    model = GAMRegressor("z + offset(x)").fit(*data)
    with pytest.raises(InputError, match="'x' has 1 missing value"):
        model.predict(ROWS, unseen="average")


@pytest.mark.parametrize("class_count", [2, 3])
def test_probabilities_average_the_log_odds(data, class_count):
    X, y = data
    noise = np.random.default_rng(1).normal(size=ROW_COUNT)
    model = GAMClassifier("x + group").fit(X, pd.qcut(y + 2 * noise, class_count, labels=False))
    expected = softmax(np.log(model.predict_proba(X.assign(x=0.7))).mean(axis=0))
    assert_allclose(model.predict_proba(ROWS, unseen="average")[2], expected)
    assert model.predict(ROWS[2:3], unseen="average") == expected.argmax()


def test_unseen_special_value_averages_the_curve_and_its_indicator(data):
    X, y = data
    X.loc[:19, "x"] = np.nan
    model = GAMRegressor(missing="indicator", special_values=-999).fit(X, y)
    rows = KNOWN_ROWS.assign(x=[-999, np.nan, 0.5, 0.5])
    expected = model.predict(X.assign(z=1.5, group="a")).mean(), *model.predict(rows[1:])
    assert_allclose(model.predict(rows, unseen="average"), expected)
    with pytest.raises(InputError, match=r'special value -999.*unseen="average"'):
        model.predict(rows)


def test_missing_time(data):
    X = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=ROW_COUNT, tz="UTC")})
    model = GAMRegressor(k=4).fit(X, data[1])
    rows = X[:2].mask(X[:2].index.to_frame().to_numpy() == 0)
    expected = data[1].mean(), model.predict(X)[1]
    assert_allclose(model.predict(rows, unseen="average"), expected)


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_search_averages_and_its_errors_name_the_option(data, rule):
    search = HybridSearch(k=4, rule=rule, random_state=0).fit(*data)
    expected = compute_expected_terms(search.model_, data[0]).sum(axis=1)
    assert_allclose(search.predict(ROWS, unseen="average"), expected)
    for row in (1, 2, 3):
        with pytest.raises(InputError, match='unseen="average"'):
            search.predict(ROWS.iloc[[row]])
    with pytest.raises(InputError, match="unseen"):
        search.predict(ROWS, unseen="mean")


def test_search_of_an_array_accepts_missing_values(data):
    X, y = data[0][["x", "z"]].to_numpy(), data[1]
    search = HybridSearch(k=4, random_state=0).fit(X, y)
    assert_allclose(search.predict([[np.nan, np.nan]], unseen="average"), y.mean())


@pytest.mark.parametrize("unseen", ["raise", "average"])
def test_new_level_of_a_shrunken_factor_gets_the_population_effect(data, unseen):
    X, y = data
    X.loc[:1, "group"] = "rare"
    search = HybridSearch(k=4, random_state=0).fit(X, y)
    assert search.model_.forms["group"] == "shrunken"
    expected = search.predict(ROWS[2:3], exclude="group")
    assert_allclose(search.predict(ROWS[2:3], unseen=unseen), expected)


def test_command_line(data, tmp_path):
    model = GAMRegressor(k=4).fit(*data)
    model.save(tmp_path / "model.gamr", include_data=False)
    pd.concat([ROWS, ROWS[:1].assign(x="text")]).to_csv(tmp_path / "rows.csv", index=False)
    arguments = "predict", tmp_path / "model.gamr", tmp_path / "rows.csv", "--reasons", 1
    table = pd.read_csv(io.StringIO(run_gamr(*arguments).stdout))
    assert table.problem[1:4].str.contains("--unseen average").tolist() == [True] * 3
    table = pd.read_csv(io.StringIO(run_gamr(*arguments, "--unseen", "average").stdout))
    assert_allclose(table.prediction[:4], compute_expected_terms(model, data[0]).sum(axis=1))
    assert table.problem.notna().tolist() == [False] * 4 + [True]
