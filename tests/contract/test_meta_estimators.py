"""The estimators work inside scikit-learn's feature selectors and calibrators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, SelectFromModel

from gamr import GAMClassifier, GAMRegressor, HybridSearch


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(200, 4)), columns=list("abcd"))
    return X, 2 * X.b + np.sin(6 * X.d) + rng.normal(0, 0.2, 200)


def test_importances_are_shares_of_standard_deviations(data):
    X, y = data
    weights = X.a + 0.1
    model = GAMRegressor("d + b + I(b^2)").fit(X, y, weights)
    _, d, b, square = model.coef_
    effects = [0 * X.a, b * X.b + square * X.b**2, 0 * X.c, d * X.d]
    deviations = np.sqrt(np.diag(np.cov(effects, aweights=weights)))
    assert_allclose(model.feature_importances_, deviations / deviations.sum(), atol=1e-12)


def test_importances_of_several_linear_predictors(data):
    X, y = data
    model = GAMClassifier("a + b").fit(X, pd.qcut(y, 3, labels=False))
    assert model.feature_importances_.argmax() == 1


@pytest.mark.parametrize("estimator", [GAMRegressor(k=5), HybridSearch(k=5, random_state=0)])
@pytest.mark.parametrize("cls", [SelectFromModel, RFE])
def test_default_getter_reads_columns(data, cls, estimator):
    assert cls(estimator).fit(*data).get_feature_names_out().tolist() == ["b", "d"]


def test_coefficients_as_importances_raise(data):
    with pytest.raises(AttributeError, match="per basis function"):
        RFE(GAMRegressor(k=3), importance_getter="coef_").fit(*data)


@pytest.mark.parametrize("ensemble", [True, False])
def test_calibration_of_a_default_search(data, ensemble):
    X, y = data
    labels = np.where(y + np.random.default_rng(1).normal(0, 0.7, 200) > 1, "yes", "no")
    search = HybridSearch(k=4, random_state=0)
    calibrated = CalibratedClassifierCV(search, cv=2, ensemble=ensemble).fit(X, labels)
    assert calibrated.score(X, labels) > 0.7
