"""The interface through which other packages use fitted estimators."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gamr
from gamr import ExactSearch, GAMClassifier, GAMRegressor, HybridSearch, InputError
from gamr._execution.checkpoint import open_checkpoint
from gamr.prediction.tables import InputSchema

ROW_COUNT = 200


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((ROW_COUNT, 4)), columns=["noise", "x", "z", "depth"])
    y = np.sin(5 * X["x"]) + 2 * X["z"] + X["depth"] + rng.normal(0, 0.3, ROW_COUNT)
    return X, y.rename("price")


@pytest.mark.parametrize(
    ("X", "is_frame", "has_feature_names"),
    [
        (pd.DataFrame({"a": [1]}), True, True),
        (pd.DataFrame({0: [1]}), True, False),
        (np.ones((1, 1)), False, False),
    ],
)
def test_input_schema_describes_container(X, is_frame, has_feature_names):
    schema = InputSchema.from_data(X, pd.DataFrame({"a": [1]}))
    assert schema == InputSchema(("a",), is_frame, has_feature_names)


def test_get_fit_state_requires_fit():
    with pytest.raises(NotFittedError):
        GAMRegressor().get_fit_state()


def test_set_fit_state_transfers_fit(data):
    X, y = data
    original = GAMClassifier("x + z").fit(X, y > y.median())
    state = pickle.loads(pickle.dumps(original.get_fit_state()))
    restored = GAMClassifier().set_fit_state(state)
    assert state.target_name == "price"
    assert_array_equal(restored.classes_, original.classes_)
    assert_array_equal(restored.feature_names_in_, X.columns)
    assert_array_equal(restored.predict_response(X), original.predict_proba(X)[:, 1])


def test_source_is_saved_and_reset_by_fit(data, tmp_path):
    model = GAMRegressor("x").fit(*data)
    model.set_source({"offset": "depth"})
    model.save(tmp_path / "model.gamr")
    assert gamr.load(tmp_path / "model.gamr").get_fit_state().source == {"offset": "depth"}
    assert model.fit(*data).get_fit_state().source == {}


def test_build_config_maps_and_validates_parameters():
    config = HybridSearch(alpha=0.01, k=5, n_restarts=2, fitter="bam").build_config()
    assert (config.constraints.alpha, config.basis_size.k) == (0.01, 5)
    assert (config.options.n_restarts, config.model.fitter) == (2, "bam")
    assert ExactSearch().build_config().options.exact
    with pytest.raises(InputError, match="alpha"):
        HybridSearch(alpha=2).build_config()


@pytest.mark.parametrize(
    "parameters",
    [{}, {"base": "s(depth, k=4)"}, {"monotone": {"z": "increasing"}}, {"special_values": -9}],
    ids=["default", "base", "monotone", "special_values"],
)
def test_final_model_equals_fit_of_its_clone(data, parameters):
    X, y = data
    if "special_values" in parameters:
        X = X.assign(z=X["z"].mask(X["z"] > 0.8, -9))
    model = HybridSearch(k=5, random_state=0, **parameters).fit(X, y).model_
    expected = clone(model).fit(X[model.feature_names_in_], y)
    assert model.to_r_script() == expected.to_r_script()
    assert_allclose(model.coef_, expected.coef_)


def test_fit_with_checkpoint_stores_evaluations(data, tmp_path):
    path, search = tmp_path / "study.checkpoint", HybridSearch(k=4, random_state=0)
    with open_checkpoint(path, 0, "study") as (checkpoint, _):
        search.fit_with_checkpoint(*data, None, None, None, checkpoint)
    with closing(sqlite3.connect(path)) as connection:
        (stored_count,) = connection.execute("SELECT count(*) FROM work").fetchone()
    assert stored_count >= len(search.history_) > 0
    assert search.selected_ == clone(search).fit(*data).selected_
