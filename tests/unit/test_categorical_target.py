"""A Categorical target is modelled in category order, and predicted in sorted order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gamr
from gamr import GAMClassifier, HybridSearch
from gamr.selection import Lasso


@pytest.fixture
def data():
    """Return X, a target whose last category sorts first, and that category's indicator."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(250, 2)), columns=["x", "noise"])
    is_bad = rng.uniform(size=250) < 0.05 + 0.9 * X.x
    labels = pd.Categorical(np.where(is_bad, "bad", "good"), ["good", "unused", "bad"])
    return X, pd.Series(labels, name="loan"), is_bad


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_model_describes_the_last_category(data, link, tmp_path):
    X, y, is_bad = data
    fitted, expected = (GAMClassifier("x", link=link).fit(X, target) for target in (y, is_bad))
    fitted.save(tmp_path / "model.gamr")
    for model in (fitted, gamr.load(tmp_path / "model.gamr")):
        assert (model.classes_.tolist(), model.reference_class_) == (["bad", "good"], "good")
        assert_allclose(model.coef_, expected.coef_)
        assert_allclose(model.predict_proba(X), expected.predict_proba(X)[:, ::-1])
        assert_array_equal(model.predict(X) == "bad", expected.predict(X))
        assert model.reasons(X, 1, adverse="bad").equals(expected.reasons(X, 1))


def test_outputs_name_the_modelled_class(data):
    X, y, _ = data
    model = GAMClassifier("x").fit(X, y)
    assert "Modelled class: 'bad', against 'good'" in str(model.summary())
    assert 'classes <- c("good", "bad")' in model.to_r_script()
    assert "loan = bad" in " ".join(model.plot().axes[0].get_ylabel().split())


def test_default_adverse_class_is_one(data):
    X, _, is_bad = data
    model = GAMClassifier("x").fit(X, pd.Categorical(is_bad.astype(int), [1, 0]))
    assert_array_equal(model.reasons(X, 1).reason_1.notna(), X.x > X.x.mean())


@pytest.mark.parametrize("cls", [GAMClassifier, HybridSearch])
def test_monotone_refers_to_the_second_sorted_class(data, cls):
    X, y, _ = data
    estimator = cls(k=5, monotone={"x": "decreasing"}).fit(X[["x"]], y)
    probabilities = estimator.predict_proba(X.sort_values("x"))[:, 1]
    assert np.diff(probabilities).max() < 1e-9
    assert probabilities[0] - probabilities[-1] > 0.5


@pytest.mark.parametrize("selector", [HybridSearch(k=4, random_state=0), Lasso(random_state=0)])
def test_selectors_predict_in_sorted_order(data, selector):
    X, y, _ = data
    selector.fit(X, y)
    assert selector.classes_.tolist() == ["bad", "good"]
    assert selector.model_.reference_class_ == "good"
    assert np.corrcoef(selector.predict_proba(X)[:, 0], X.x)[0, 1] > 0.9
    assert selector.score(X, y) > 0.65
    table = gamr.compare(X, y, [selector], random_state=0).table
    assert table[["test_score", "refit_score"]].min(axis=None) > 0.65


def test_search_summary_names_the_modelled_class(data):
    X, y, _ = data
    assert "Modelled class: 'bad'" in str(HybridSearch(k=4, random_state=0).fit(X, y).summary())


def test_multiclass_reference_is_the_first_category(data):
    X, _, _ = data
    codes = np.digitize(3 * X.x + np.random.default_rng(1).logistic(size=len(X)), [1, 2])
    model = GAMClassifier("x").fit(X, pd.Categorical.from_codes(codes, ["low", "medium", "high"]))
    expected = GAMClassifier("x").fit(X, codes)
    assert model.classes_.tolist() == ["high", "low", "medium"]
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X)[:, [2, 0, 1]])
    table = model.fitted_values()
    assert_allclose(table.fitted[table["class"] == "high"], model.predict_proba(X)[:, 0])
