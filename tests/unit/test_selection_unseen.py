"""unseen="average" in the selection methods that predict with their own model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gamr import InputError
from gamr.selection import CART, DoublePenalty, GAMBoost, Lasso, averaging

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(size=80),
        "z": rng.uniform(size=80),
        "kind": rng.choice(["a", "b"], 80, p=[0.7, 0.3]),
    }
)
y = 3 * X["x"] + 2 * X["z"] + 2 * (X["kind"] == "b") + rng.normal(scale=0.2, size=80)
NEW_ROWS = X.head(5).assign(kind=["a", "new", "new", "new", None], x=[0.2, 0.4, np.nan, 0.6, 0.8])
UNSEEN_COLUMNS = [[], ["kind"], ["kind", "x"], ["kind"], ["kind"]]


def compute_marginal_predictions(method, offset=None):
    """Return each new row's mean prediction over the training values of its unseen columns."""
    means = []
    for index, columns in enumerate(UNSEEN_COLUMNS):
        rows = X.assign(**NEW_ROWS.iloc[index].drop(columns))
        row_offset = None if offset is None else np.full(len(X), offset[index])
        means.append(method.predict_response(rows, row_offset).mean())
    return means


@pytest.mark.parametrize("method_class", [Lasso, CART, GAMBoost])
def test_average_is_mean_over_training_values(method_class, monkeypatch):
    monkeypatch.setattr(averaging, "MAX_BATCH_ROWS", 4)
    method = method_class(random_state=0).fit(X, y)
    assert method.has_own_model_

    with pytest.raises(InputError, match='unseen="average"'):
        method.predict(X.assign(kind="new"))
    actual = method.predict(NEW_ROWS, unseen="average")
    assert_allclose(actual, compute_marginal_predictions(method))


def test_average_keeps_offset_of_each_row():
    method = DoublePenalty(family="poisson").fit(X, y.round().abs(), offset=X["z"] / 10)
    assert method.has_own_model_

    offset = np.arange(5) / 5
    actual = method.predict(NEW_ROWS, offset, unseen="average")
    assert_allclose(actual, compute_marginal_predictions(method, offset))


def test_average_accepts_arrays_and_empty_input_and_validates_choice():
    numbers = X[["x", "z"]].to_numpy()
    method = Lasso(random_state=0).fit(numbers, y)

    assert_allclose(method.predict([[np.nan, np.nan]], unseen="average"), y.mean())
    assert Lasso(random_state=0).fit(X, y).predict(X.head(0), unseen="average").shape == (0,)
    with pytest.raises(InputError, match="unseen"):
        method.predict(numbers, unseen="mean")
