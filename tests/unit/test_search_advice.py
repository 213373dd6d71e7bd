"""What a search reports unasked: the cost of its limit, autocorrelation and near separation."""

import json
import logging
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from scipy.signal import lfilter
from scipy.special import expit

from gamr import ExactSearch, GamrWarning, HybridSearch, OutOfTime

pytestmark = pytest.mark.filterwarnings("error::gamr.GamrWarning", "ignore::gamr.RWarning")
both_rules = pytest.mark.parametrize("rule", ["adaptive", "paper"])
ROW_COUNT = 400


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def correlated_causes(rng):
    """Two pairs of correlated causes, and noise."""
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 5)), columns=["a", "a2", "b", "b2", "noise"])
    X = X.assign(a2=X.a + 0.6 * X.a2, b2=X.b + 0.6 * X.b2)
    return X, 3 * X.a + 2 * X.a2 + 2 * X.b + X.b2 + rng.normal(size=ROW_COUNT)


def make_series(rng, coefficient):
    series = lfilter([1], [1, -coefficient], rng.normal(size=(ROW_COUNT, 2)), axis=0)
    return pd.DataFrame({"x": series[:, 0]}), pd.Series(series.sum(axis=1))


def fit_search(X, y, groups=None, **parameters):
    return HybridSearch(k=4, random_state=0, **parameters).fit(X, y, groups=groups)


def count_fits(caplog, function):
    caplog.clear()
    with caplog.at_level(logging.DEBUG, "gamr"):
        function()
    return sum(message.startswith("Fitting") for message in caplog.messages)


@both_rules
@pytest.mark.parametrize("parameters", [{}, {"measure": "estimate"}, {"subsample": 300}])
def test_limit_cost_reaches_the_unconstrained_optimum(correlated_causes, rule, parameters):
    search = fit_search(*correlated_causes, rule=rule, **parameters)
    exact = ExactSearch(k=4, max_concurvity=1, rule=rule).fit(*correlated_causes)
    cost = search.compute_limit_cost()
    assert cost.features == ("a", "a2", "b", "b2")
    assert cost.score == pytest.approx(exact.score_)
    assert {item.feature for item in cost.excluded} == set(cost.features) - set(search.selected_)
    assert f"at least {exact.score_:.4f}" in str(search.summary())
    assert exact.compute_limit_cost() is None


def test_gain_and_concurvity_equal_plain_mgcv(correlated_causes, rscript, tmp_path):
    X, y = correlated_causes
    search = fit_search(X, y, rule="paper", grow_k=False)
    [item, _] = search.compute_limit_cost().excluded
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    code = """
        arguments <- commandArgs(TRUE)
        formula <- reformulate(sprintf("s(%s, k = 4)", arguments[-1]), "y")
        model <- mgcv::gam(formula, data = read.csv(arguments[1]), method = "REML")
        cat(summary(model)$r.sq, max(mgcv::concurvity(model)["worst", -1]))
    """
    output = rscript(code, tmp_path / "data.csv", *search.selected_, item.feature)
    expected = list(map(float, output.split()))
    assert [search.score_ + item.gain, item.concurvity] == pytest.approx(expected, rel=1e-5)


def test_limit_cost_is_bounded_cached_and_separate_from_history(correlated_causes, caplog):
    search = fit_search(*correlated_causes)
    history = search.history_
    assert 0 < count_fits(caplog, search.summary) <= 5
    restored = pickle.loads(pickle.dumps(search))
    assert count_fits(caplog, lambda: str(restored.summary())) == 0
    pd.testing.assert_frame_equal(restored.result_.tabulate_history(), history)


def test_limit_cost_of_a_large_table_takes_one_fit(rng, caplog):
    X = pd.DataFrame(rng.random((15_000, 4)).round(2), columns=["a", "a2", "b", "b2"])
    X = X.assign(a2=(X.a + X.a2 / 2).round(2), b2=(X.b + X.b2 / 2).round(2))
    y = X @ [3, 2, 2, 1] + rng.normal(size=len(X))
    search = HybridSearch(rule="paper", random_state=0).fit(X, y)
    assert count_fits(caplog, search.summary) == 1
    assert len(search.compute_limit_cost().excluded) == 1


def test_limit_cost_respects_max_features(correlated_causes):
    assert len(fit_search(*correlated_causes, max_features=3).compute_limit_cost().features) == 3


@both_rules
def test_limit_that_excludes_nothing_needs_no_fit(correlated_causes, rule, caplog):
    X, y = correlated_causes
    search = fit_search(X[["a", "b", "noise"]], y, rule=rule)
    assert count_fits(caplog, search.summary) == 0
    assert search.compute_limit_cost().score == search.score_
    assert "No higher score was found without the limit" in str(search.summary())


def test_command_line_reports_limit_cost_and_autocorrelation(correlated_causes, rng, tmp_path):
    X, y = correlated_causes
    X.assign(y=y + 2 * make_series(rng, 0.8)[1] / 3).to_csv(tmp_path / "data.csv", index=False)
    arguments = "select", tmp_path / "data.csv", "--target", "y", "--k", 4, "--jobs", 1
    output = json.loads(run_gamr(*arguments, "--json").stdout)
    cost = output["limit_cost"]
    assert cost["features"] == ["a", "a2", "b", "b2"]
    assert list(cost["excluded"][0]) == ["feature", "gain", "concurvity", "replaces"]
    assert output["autocorrelation"] > 0.2
    text = run_gamr(*arguments, "--report", tmp_path / "report.html").stdout
    for content in (text, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert f"at least {cost['score']:.4f}" in content
        assert "autocorrelated" in content


@both_rules
@pytest.mark.parametrize(
    ("coefficient", "parameters"), [(0.8, {}), (-0.6, {}), (0.8, {"subsample": 200})]
)
def test_autocorrelation_warns_with_the_value_of_the_model(rng, rule, coefficient, parameters):
    with pytest.warns(GamrWarning, match="autocorrelat.*OutOfTime.*--time"):
        search = fit_search(*make_series(rng, coefficient), rule=rule, **parameters)
    residuals = search.model_.residuals("pearson").to_numpy()
    expected = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    assert search.result_.autocorrelation == pytest.approx(expected, abs=1e-5)
    assert expected == pytest.approx(coefficient, abs=0.1)


@pytest.mark.parametrize("family", ["binomial", "poisson", "nb"])
def test_autocorrelation_of_other_families(rng, family):
    X, eta = make_series(rng, 0.9)
    y = eta > 0 if family == "binomial" else rng.poisson(np.exp(1 + eta / 3))
    with pytest.warns(GamrWarning, match="autocorrelat"):
        fit_search(X, y, family=family)


def test_autocorrelation_with_an_out_of_time_holdout(rng):
    with pytest.warns(GamrWarning, match="autocorrelat.*Rely on the held-out score"):
        fit_search(*make_series(rng, 0.8), np.arange(ROW_COUNT), holdout=OutOfTime())


@pytest.mark.parametrize("order", ["given", "x", "y", "descending y", "two sorted files"])
@pytest.mark.parametrize("is_binary", [False, True])
def test_independent_rows_do_not_warn(rng, order, is_binary):
    x = rng.normal(size=ROW_COUNT)
    y = rng.random(ROW_COUNT) < expit(1.5 * x - 2) if is_binary else x + rng.normal(size=ROW_COUNT)
    keys = {"given": [0 * x], "x": [x], "y": [y], "descending y": [-1.0 * y]}
    rows = np.lexsort(keys.get(order, [y, np.arange(ROW_COUNT) % 2]))
    assert fit_search(x[rows, None], y[rows]).selected_ == ["x0"]


def test_adjacent_outliers_do_not_warn(rng):
    x, errors = rng.normal(size=(2, ROW_COUNT))
    errors[[100, 101]] = 30
    assert fit_search(x[:, None], 3 * x + errors).selected_ == ["x0"]


@pytest.mark.parametrize(
    ("group_size", "parameters"), [(10, {}), (10, {"monotone": {"x": "increasing"}}), (4, {})]
)
def test_modelled_groups_do_not_warn(rng, group_size, parameters):
    groups = np.arange(240) // group_size
    X = pd.DataFrame({"x": rng.normal(size=240)})
    y = 2 * X.x + 2 * rng.normal(size=240)[groups] + rng.normal(size=240)
    fit_search(X, y, groups, **parameters)
    with pytest.warns(GamrWarning, match="autocorrelat.*pass groups"):
        fit_search(X, y, **parameters)


@both_rules
def test_shuffled_category_is_not_reported_as_separation(rng, rule):
    X = pd.DataFrame({"x": rng.normal(size=2000), "noise": rng.integers(25, size=2000).astype(str)})
    search = fit_search(X, rng.random(2000) < expit(X.x - 4.3), rule=rule)
    assert search.result_.near_separation is None


@pytest.mark.parametrize("seed", [0, 1], ids=["converged", "mgcv error"])
def test_jointly_separating_columns_are_named(seed):
    X = pd.DataFrame(np.random.default_rng(seed).random((200, 3)), columns=list("abc"))
    with pytest.warns(GamrWarning, match="subset 'a', 'b' has .*leaks the target"):
        HybridSearch(rule="paper", random_state=0).fit(X, X.a + X.b > 1)


def test_near_separation_names_only_its_cause(rng):
    X = pd.DataFrame({"flag": rng.random(ROW_COUNT) < 0.4, "noise": rng.random(ROW_COUNT)})
    with pytest.warns(GamrWarning) as caught:
        fit_search(X, X.flag | (rng.random(ROW_COUNT) < 0.2), rule="paper")
    [message] = [str(item.message) for item in caught if "Near separation" in str(item.message)]
    assert "that of 'flag':" in message
    assert "leak" not in message
