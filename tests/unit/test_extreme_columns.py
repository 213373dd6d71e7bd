"""Columns with a long tail, and columns that separate the classes only together."""

import numpy as np
import pandas as pd
import pytest

from gamr import ExactSearch, GAMClassifier, GamrWarning, InputError


@pytest.fixture
def X():
    rng = np.random.default_rng(5)
    return pd.DataFrame(rng.uniform(size=(200, 3)), columns=["x", "z", "noise"])


@pytest.mark.parametrize("zero_fraction", [0, 0.5])
def test_adaptive_search_takes_logarithm_of_far_tail(X, zero_fraction):
    rng = np.random.default_rng(0)
    amount = rng.lognormal(0, 2, len(X)) * (zero_fraction <= X.z)
    amount[0] = 300 * amount.max()
    X, mean = X[["x", "noise"]].assign(amount=amount), np.log1p(amount)
    y = mean + rng.normal(0, 0.3, len(X))
    search = ExactSearch(rule="adaptive").fit(X, y)
    assert search.selected_ == ["amount"]
    assert search.score(X, mean) > 0.98
    for options in ({"rule": "paper"}, {"monotone": {"amount": "increasing"}}):
        with pytest.raises(InputError, match="'amount' has values too far"):
            ExactSearch(**options).fit(X, y)


@pytest.mark.parametrize("code", [999, 999999, -999])
def test_adaptive_search_rejects_code_in_bounded_column(X, code):
    y = X.x + X.noise
    X.loc[3, "x"] = code
    with pytest.raises(InputError, match="'x' has values too far"):
        ExactSearch(rule="adaptive").fit(X, y)


@pytest.mark.filterwarnings("ignore::gamr.RWarning")
@pytest.mark.filterwarnings("error:Together")
@pytest.mark.parametrize("formula", ["x + z + noise", "s(x, k=5) + s(z, k=5)"])
def test_fit_names_jointly_separating_columns(X, formula):
    # Whether mgcv fails under separation depends on rounding.
    with pytest.raises((InputError, GamrWarning), match="Together, the columns 'x', 'z' separate"):
        GAMClassifier(formula).fit(X, X.x > X.z)


def test_prior_fits_jointly_separating_columns(X):
    assert GAMClassifier(k=5, prior_precision=1).fit(X, X.x > X.z).score(X, X.x > X.z) > 0.9
