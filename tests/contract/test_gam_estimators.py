"""The GAM estimators work with scikit-learn's meta-estimators and with pickle."""

import pickle

import numpy as np
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gamr import GAMClassifier, GAMRegressor, InputError
from gamr.datasets import make_concurvity


@pytest.fixture(scope="module")
def data():
    X, y = make_concurvity(150, random_state=0)
    return X[["X1", "X5"]], y


def test_clone_keeps_parameters_and_discards_fit(data):
    model = GAMRegressor(link="log", k={"X1": 4}).fit(*data)
    assert clone(model).get_params() == GAMRegressor().get_params() | {
        "link": "log",
        "k": {"X1": 4},
    }
    with pytest.raises(NotFittedError):
        clone(model).predict(data[0])


def test_pipeline_scaling_preserves_predictions(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), GAMRegressor()).fit(X, y)
    assert_allclose(pipeline.predict(X), GAMRegressor().fit(X, y).predict(X), atol=1e-4)


def test_grid_search_selects_larger_k_for_sine(data):
    X, noise = data[0][["X1"]], np.random.default_rng(0).normal(0, 0.2, 150)
    grid = GridSearchCV(GAMRegressor(), {"k": [3, 12]}, cv=3).fit(X, np.sin(15 * X["X1"]) + noise)
    assert grid.best_params_ == {"k": 12}


def test_grid_search_selects_formula(data):
    grid = GridSearchCV(GAMRegressor(), {"formula": ["1", "s(X1) + s(X5)", "X1"]}, cv=3).fit(*data)
    assert grid.best_params_ == {"formula": "s(X1) + s(X5)"}


@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
def test_cross_validation_scores_are_independent_of_n_jobs(data):
    X, y = data
    model, labels = GAMClassifier("s(X1, k=4) + X5"), np.digitize(y, y.quantile([0.3, 0.7]))
    scores = [
        cross_val_score(model, X, labels, cv=2, scoring="neg_log_loss", n_jobs=n) for n in (1, 2)
    ]
    assert_allclose(*scores, equal_nan=False)


def test_fit_rejects_more_coefficients_than_rows():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="271 coefficients from 10 rows"):
        GAMRegressor().fit(rng.random((10, 30)), rng.random(10))


def test_pickle_loads_without_r_and_predicts_in_new_process(data, tmp_path):
    X, y = data
    model = GAMRegressor(family="tw", k=4).fit(X, y.clip(0), offset=X["X1"])
    expected = model.predict(X, offset=X["X1"]), model.coef_
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, expected)))
    run_code(
        """
        import pathlib, pickle, sys
        model, X, (predicted, coefficients) = pickle.loads(pathlib.Path("model").read_bytes())
        assert model.coef_.equals(coefficients)
        model = pickle.loads(pickle.dumps(model))
        assert "rpy2" not in sys.modules
        assert abs(model.predict(X, offset=X["X1"]) - predicted).max() < 1e-10
        """,
        cwd=tmp_path,
    )
