"""The linear selection methods on categorical columns, which enter as indicators."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from gamr import InputError, _r, selection_map
from gamr.selection import BackwardAIC, BayesianLasso, Correlation, ForwardAIC, Genetic, Lasso
from gamr.selection.discovery import create_default_methods

ROW_COUNT = 160
FAST_PARAMETERS = {
    "BayesianLasso": {"sweeps": 300},
    "BMA": {"burn_in": 100, "draws": 1000},
    "Genetic": {"population": 100, "n_generations": 15},
    "GradientBoosting": {"step_lengths": [0.2], "cv": 3},
    "SpikeAndSlab": {"draws": 300, "burn_in": 50},
    **{name: {"cv": 3} for name in ("Lasso", "AdaptiveLasso", "ElasticNet")},
}
METHODS = {
    name: clone(method).set_params(random_state=0, **FAST_PARAMETERS.get(name, {}))
    for method in create_default_methods("map")
    if (name := type(method).__name__) != "RandomForest"
}
REGION_EFFECTS = {"a": -6, "b": -3, "c": 0, "d": 3, "e": 6}


def make_data():
    """Return a table in which several indicators of ``region`` are more informative than ``x``."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "noise": rng.normal(size=ROW_COUNT),
            "region": rng.choice(list(REGION_EFFECTS), ROW_COUNT),
            "colour": ["rare", *rng.choice(["red", "green", "blue"], ROW_COUNT - 1)],
            "x": rng.normal(size=ROW_COUNT),
        }
    )
    return X, X["region"].map(REGION_EFFECTS) + 1.5 * X["x"] + rng.normal(0, 0.3, ROW_COUNT)


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_max_features_counts_features_and_not_indicators(method):
    X, y = make_data()

    method = clone(method).set_params(max_features=2).fit(X, y)

    assert len(method.ranked_) == len(set(method.ranked_)) == 2
    # These two need not find x: the first ignores y, and the second ranks by components of X.
    if method.kind != "unsupervised" and type(method).__name__ != "PCR":
        assert method.selected_ == ["region", "x"]


@pytest.mark.parametrize("cls", [ForwardAIC, BackwardAIC, Genetic])
def test_wrapper_predicts_as_least_squares_on_all_indicators(cls):
    X, y = make_data()
    design = pd.get_dummies(X[["region", "x"]])

    method = clone(METHODS[cls.__name__]).set_params(max_features=2).fit(X, y)

    expected = LinearRegression().fit(design, y).predict(design)
    assert_allclose(method.predict(X), expected, atol=1e-8)
    assert_allclose(method.predict(X.iloc[[5]]), expected[[5]], atol=1e-8)


@pytest.mark.parametrize("cls", [Lasso, BayesianLasso])
def test_sparse_method_equals_fit_on_explicit_indicators(cls):
    X, y = make_data()
    design = pd.get_dummies(X[["x", "region"]], prefix_sep="=", dtype=float)
    method = clone(METHODS[cls.__name__])

    expected = clone(method).fit(design, y)
    method.fit(X[["x", "region"]], y)

    pd.testing.assert_series_equal(method.coefficients_, expected.coefficients_)
    assert_allclose(method.predict(X[["x", "region"]]), expected.predict(design))


@pytest.mark.parametrize("level", [0, 4, 9])
def test_filter_finds_effect_of_any_single_level(level):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(10, size=400), rng.normal(size=400)
    X = pd.DataFrame({"x": x, "group": pd.Categorical(codes, categories=range(11))})

    assert Correlation(max_features=1).fit(X, 4 * (codes == level) + x).selected_ == ["group"]


def test_unseen_level_is_rejected_or_averaged():
    X, y = make_data()
    method, row = ForwardAIC(max_features=2).fit(X, y), X.iloc[[1]].assign(region="new")

    with pytest.raises(InputError, match="new"):
        method.predict(row)
    expected = method.predict(X.assign(x=row["x"].item())).mean()
    assert_allclose(method.predict(row, unseen="average"), [expected])


def test_backward_method_counts_slopes_of_indicators():
    X = pd.DataFrame({name: np.resize(list("abcde"), 12) for name in "uvw"})
    X = X.apply(np.random.default_rng(0).permutation)

    with pytest.raises(InputError, match="12 slopes, which 12 rows cannot support"):
        BackwardAIC().fit(X, np.sin(np.arange(12)))


def test_absent_level_does_not_change_adaptive_lasso_penalty():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    fit_path = partial(
        _r.call,
        "fit_lasso_path",
        y=x @ [1, 0.5, 0.2] + rng.normal(size=60),
        family="gaussian",
        alpha=1.0,
        is_adaptive=True,
        penalties=np.array([0.5, 0.1]),
    )

    padded = fit_path(x=np.column_stack([x, np.zeros(60)]), is_indicator=np.arange(4) == 3)

    assert_allclose(padded["coefficients"][:-1], fit_path(x=x)["coefficients"], atol=1e-8)


def test_map_runs_every_linear_method_on_categorical_table():
    X, y = make_data()

    study = selection_map(X.assign(id=[f"r{i}" for i in X.index]), y, METHODS, 2, 2, random_state=0)

    assert list(study.table["n_failed"]) == [0] * len(METHODS)
    assert study.runs["n_features"].between(1, 2).all()
    assert set(study.selections["feature"]) <= set(X)
