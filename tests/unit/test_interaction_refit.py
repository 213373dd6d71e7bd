"""A search's ``model_`` has the searched pairs and joint terms, and clones to the same fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from gamr import HybridSearch

ROW_COUNT = 400


@pytest.mark.parametrize("case", ["plain", "missing", "monotone"])
def test_model_has_the_searched_terms(case):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(ROW_COUNT, 4)), columns=["noise", "lon", "lat", "a"])
    X["g"] = rng.choice(["east", "north", "west"], ROW_COUNT)
    y = (X.g == "east") * np.sin(6 * X.a) + 2 * X.lon * X.lat + rng.normal(0, 0.2, ROW_COUNT)
    if case == "missing":
        X.loc[:19, "a"] = X.loc[10:29, "lon"] = np.nan
    parameters = {
        "plain": {},
        "missing": {"missing": "indicator"},
        "monotone": {"monotone": {"noise": "increasing"}},
    }[case]

    search = HybridSearch(k=5, interactions=1, joint=[("lon", "lat")], n_jobs=1, **parameters)
    model = search.fit(X, y).model_

    assert (model.interactions, model.joint) == ([("a", "g")], [("lon", "lat")])
    terms = search.terms_.set_index("term")
    assert_allclose(model.edf_[terms.index], terms["edf"], atol=1e-2)
    assert_allclose(clone(model).fit(X[search.selected_], y).predict(X), model.predict(X))
    if case == "plain":
        worst = model.concurvity().set_index("term")["worst"]
        assert_allclose(worst[terms.index], terms["concurvity"], atol=1e-6)
