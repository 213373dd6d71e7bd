"""Column types, names and levels, from ``fit`` to ``predict``."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gamr import GAMClassifier, GAMRegressor, GamrWarning, InputError, RWarning
from gamr.data.columns import Column, infer_kind, replace_aliases
from gamr.data.dataset import validate_dataset

ROW_COUNT = 90


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"a b": rng.uniform(size=ROW_COUNT), "größe": rng.choice(["S", "M", "L"], ROW_COUNT)}
    )


@pytest.fixture(scope="module")
def y(X):
    noise = np.random.default_rng(1).normal(0, 0.3, ROW_COUNT)
    return np.sin(5 * X["a b"]) + (X["größe"] == "M") + noise


@pytest.fixture(scope="module")
def model(X, y):
    return GAMRegressor(k=5).fit(X, y)


@pytest.mark.parametrize(
    ("values", "dtype", "kind"),
    [
        ([1, 2], "Int64", "number"),
        ([1.5, 2], object, "number"),
        ([1.5, 2], "double[pyarrow]", "number"),
        ([Decimal(1), Decimal(2)], object, "number"),
        ([True, False], bool, "category"),
        ([True, False], "boolean", "category"),
        (["1", "2"], "str", "category"),
        ([1, 2], "category", "category"),
        (["2020-01-01"], "datetime64[s]", "time"),
        ([dt.date(2020, 1, 1)], object, "time"),
    ],
)
def test_infer_kind_by_dtype(values, dtype, kind):
    assert infer_kind(pd.Series(values, dtype=dtype)) == kind


@pytest.mark.parametrize(
    "series",
    [
        pd.Series(["1970-01-02", "1970-01-11"], dtype="datetime64[s]"),
        pd.Series(["1970-01-02", "1970-01-11"], dtype="datetime64[ns]"),
        pd.Series(pd.to_datetime(["1970-01-02 01:00+01:00", "1970-01-11 01:00+01:00"])),
        pd.Series([dt.date(1970, 1, 2), dt.date(1970, 1, 11)]),
        pd.Series(pd.to_timedelta([24, 240], unit="h")),
        pd.Series(pd.PeriodIndex(["1970-01-02", "1970-01-11"], freq="D")),
    ],
)
def test_encode_converts_times_to_days(series):
    assert_array_equal(Column.from_series(series, 0).encode(series), [1, 10])


def test_replace_aliases_substitutes_once():
    columns = [Column("gamr1_", "gamr0_", "number"), Column(r"\1", "gamr1_", "number")]
    assert replace_aliases("s(gamr0_) + gamr1_2", columns) == r"s(gamr1_) + \12"


@pytest.mark.parametrize("name", ["2x", "a-b", "y", ".weights", "stop('ran')", ""])
def test_fit_accepts_any_column_name(model, X, y, name):
    renamed = X.rename(columns={"a b": name})
    other = GAMRegressor(k=5).fit(renamed, y)
    assert list(other.edf_.index) == ["(Intercept)", "größe", f"s({name})"]
    assert list(other.coef_.index[1:4]) == ["größeM", "größeS", f"s({name}).1"]
    assert_array_equal(other.predict(renamed), model.predict(X))


@pytest.mark.parametrize("levels", [("NA", "", "nan"), (10, 2, 1), ("é", "ß", "漢")])
def test_fit_accepts_any_level(model, X, y, levels):
    recoded = X["größe"].map(dict(zip("SML", levels, strict=True))).astype("category")
    other = X.assign(größe=recoded)
    assert_allclose(GAMRegressor(k=5).fit(other, y).predict(other), model.predict(X), atol=1e-8)


def test_fit_is_invariant_to_level_order(model, X, y):
    ordered = X.assign(größe=pd.Categorical(X["größe"], ["S", "M", "L"], ordered=True))
    assert_allclose(GAMRegressor(k=5).fit(ordered, y).predict(X), model.predict(X), atol=1e-8)


def test_predict_matches_frame_columns_by_name(model, X):
    shuffled = X.assign(extra=np.nan)[["extra", "größe", "a b"]]
    assert_array_equal(model.predict(shuffled), model.predict(X))
    assert_array_equal(model.predict(pa.Table.from_pandas(shuffled)), model.predict(X))
    with pytest.raises(InputError, match="X lacks 'größe'"):
        model.predict(X[["a b"]])


def test_predict_matches_array_columns_by_position(model, X, y):
    from_rows = GAMRegressor(k=5).fit(X.to_numpy().tolist(), y)
    assert_array_equal(from_rows.predict(X.to_numpy()), model.predict(X))
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.predict(X.to_numpy()), model.predict(X))


def test_predict_is_independent_of_other_rows(model, X):
    only_m = X["größe"] == "M"
    assert_allclose(model.predict(X[only_m]), model.predict(X)[only_m])
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("größe", "XL", "'größe' contains 'XL'.*one of 'L', 'M', 'S'"),
        ("größe", None, "'größe' has 1 missing value"),
        ("a b", np.nan, "'a b' has 1 missing value"),
        ("a b", np.inf, "'a b' has 1 infinite value"),
        ("a b", "high", "'a b' was a number"),
    ],
)
def test_predict_rejects_invalid_values(model, X, column, value, message):
    with pytest.raises(InputError, match=message):
        model.predict(X[:1].assign(**{column: [value]}))


def test_predict_rejects_unused_declared_level(X, y):
    declared = X.astype({"größe": pd.CategoricalDtype(["S", "M", "L", "XL"])})
    model = GAMRegressor(k=5).fit(declared, y)
    with pytest.raises(InputError, match="contains 'XL'"):
        model.predict(declared.assign(größe="XL"))


def test_predict_warns_about_extrapolation(model, X):
    with pytest.warns(GamrWarning, match="in 1 row, far outside the training range of 'a b'"):
        model.predict(X[:2].assign(**{"a b": [0.5, 4]}))


def test_predict_requires_offset_only_if_fitted(model, X, y):
    with pytest.raises(InputError, match="fitted without an offset"):
        model.predict(X, offset=np.ones(ROW_COUNT))
    with_offset = GAMRegressor(k=5).fit(X, y, offset=X["a b"])
    with pytest.raises(InputError, match="fitted with an offset"):
        with_offset.predict(X)
    with pytest.raises(InputError, match="offset has 90 missing values"):
        with_offset.predict(X, offset=np.full(ROW_COUNT, np.nan))


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 7), (0.5, 1.5)])
def test_classifier_accepts_any_two_labels(X, y, labels):
    high = (y > 0.5).to_numpy()
    model = GAMClassifier(k=4).fit(X, [labels[int(is_high)] for is_high in high])
    assert model.classes_.tolist() == list(labels)
    # The score equation of a logistic model's intercept.
    assert model.predict_proba(X)[:, 1].sum() == pytest.approx(high.sum())
    assert np.mean((model.predict(X) == labels[1]) == high) > 0.8


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GAMRegressor(k=2), "k must be an integer of at least 3"),
        (GAMRegressor(k={"a b": 4.5}), "k for 'a b' must be an integer"),
        (GAMRegressor(k={"ab": 4}), "Did you mean 'a b'"),
        (GAMRegressor(family="normal"), "no family 'normal'"),
        (GAMRegressor(link="logit"), "has no link 'logit'"),
        (GAMRegressor(family="Gamma"), "must be positive"),
        (GAMClassifier(), "90 continuous values"),
    ],
)
def test_fit_rejects_invalid_parameters(X, y, estimator, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, y)


def test_fit_rejects_invalid_data(X, y):
    with pytest.raises(InputError, match="More than one column is named 'a b'"):
        GAMRegressor().fit(X[["a b", "a b"]], y)
    with pytest.raises(InputError, match="nothing to explain"):
        GAMRegressor().fit(X, np.ones(ROW_COUNT))
    with pytest.raises(InputError, match="continuous values"):
        GAMClassifier().fit(X, y)
    with pytest.raises(InputError, match="'a b' has 1 missing value"):
        GAMRegressor().fit(X.assign(**{"a b": X["a b"].shift()}), y)


def test_fit_propagates_r_warnings(X, y):
    with pytest.warns(RWarning, match="non-integer #successes"):
        GAMRegressor(family="binomial", k=4).fit(X, X["a b"].round(1))


@pytest.mark.parametrize("seed", range(5))
def test_validate_dataset_keeps_complete_rows_of_positive_weight(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((40, 4)) < 0.1, np.nan, rng.random((40, 4)))
    weights, complete = rng.integers(3, size=40), ~np.isnan(values).any(axis=1)

    dataset = validate_dataset(values[:, :2], values[:, 2], weights, values[:, 3], missing="drop")

    actual = np.column_stack([dataset.frame, dataset.target, dataset.offset])
    assert_array_equal(actual, values[complete & (weights > 0)])
    assert dataset.n_incomplete == np.sum(~complete & (weights > 0))
