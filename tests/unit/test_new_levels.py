"""A new level of a random effect gets the population effect: the term is 0 in that row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr
from gamr import GAMClassifier, GAMRegressor, HybridSearch, InputError

ROWS = pd.DataFrame({"x": [0.2, 0.4, 0.6, 0.8], "site": list("bzza"), "year": [1, 1, 9, 9]})
KNOWN_ROWS = ROWS.replace({"z": "c", 9: 2})


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    site, year, x = rng.integers(6, size=200), rng.integers(5, size=200), rng.uniform(size=200)
    y = 2 * x + rng.normal(size=6)[site] * (1 + x) + rng.normal(size=5)[year]
    X = pd.DataFrame({"x": x, "site": np.array(list("abcdef"))[site], "year": year})
    return X, y + rng.normal(0, 0.3, 200)


@pytest.mark.parametrize(
    "term",
    [
        "s(site, bs='re')",
        "s(site, x, bs='re')",
        "s(x, site, bs='fs', k=4)",
        "ti(x, site, bs=c('cr', 're'), k=4)",
    ],
)
@pytest.mark.parametrize("fitter", ["gam", "bam"])
def test_each_term_is_zero_for_its_new_levels(data, term, fitter, tmp_path):
    model = GAMRegressor(f"x + {term} + s(factor(year), bs='re')", fitter=fitter).fit(*data)
    expected = model.contributions(KNOWN_ROWS)
    expected.loc[[1, 2], expected.columns.str.contains("site")] = 0
    expected.loc[[2, 3], expected.columns.str.contains("year")] = 0
    model.save(tmp_path / "model.gamr", include_data=False)
    for estimator in (model, gamr.load(tmp_path / "model.gamr")):
        assert_allclose(estimator.contributions(ROWS), expected, atol=1e-9)
        assert_allclose(estimator.predict(ROWS), expected.sum(axis=1))
    assert_allclose(model.predict_interval(ROWS).prediction, expected.sum(axis=1))


def test_uncertainty_is_that_of_the_fixed_effects(data):
    model = GAMRegressor("x + s(site, bs='re')").fit(*data)
    coefficients = model.posterior_draws(n_draws=4000).to_numpy()
    expected = coefficients[0] + ROWS.x[1] * coefficients[1]
    assert_allclose(model.posterior_draws(ROWS, 4000).iloc[1], expected)
    assert model.predict_interval(ROWS).se[1] == pytest.approx(expected.std(), rel=0.05)
    assert model.partial_effects(ROWS, terms="site").effect[[1, 2]].tolist() == [0, 0]


def test_new_level_in_a_multiclass_model(data):
    X, y = data
    model = GAMClassifier("x + s(site, bs='re')").fit(X, pd.qcut(y, 3, labels=False))
    assert_allclose(model.predict_proba(ROWS)[1], model.predict_proba(ROWS, exclude="site")[1])


def test_new_level_in_base(data):
    X, y = data
    search = HybridSearch(base="s(site, bs='re')", k=4, random_state=0).fit(X[["x", "site"]], y)
    assert_allclose(search.predict(ROWS)[1:3], search.predict(ROWS[["x"]], exclude="site")[1:3])


@pytest.mark.parametrize("term", ["site:x", "s(x, by=site, k=3)", "I(site == 'a')"])
def test_new_level_of_a_fixed_term_raises(data, term):
    model = GAMRegressor(f"{term} + s(site, bs='re')").fit(*data)
    with pytest.raises(InputError, match="'z', which did not occur"):
        model.predict(ROWS)


def test_levels_of_another_type_raise(data):
    model = GAMRegressor("s(factor(year), bs='re')").fit(*data)
    with pytest.raises(InputError, match="another type"):
        model.predict(KNOWN_ROWS.astype({"year": str}))
