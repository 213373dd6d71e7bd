"""Missing values and special codes as features."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import gamr
from gamr import GAMRegressor, HybridSearch, InputError
from gamr.search.evaluator import SubsetEvaluator

ROW_COUNT = 500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((ROW_COUNT, 3)), columns=list("abc"))


def fit_search(X, y, **options):
    return HybridSearch(missing="indicator", alpha=0.001, random_state=0, **options).fit(X, y)


def test_indicator_separates_missing_rows_from_curve(X, rng):
    is_missing = rng.random(ROW_COUNT) < 0.3
    y = np.where(is_missing, 7, np.sin(5 * X["a"])) + rng.normal(0, 0.1, ROW_COUNT)
    X = X[["a"]].mask(pd.Series(is_missing), axis=0)
    formula = "s(a, k = 8, fx = TRUE)"

    predicted = GAMRegressor(formula, missing="indicator").fit(X, y).predict(X)

    assert_allclose(predicted[is_missing], y[is_missing].mean())
    assert_allclose(
        predicted[~is_missing],
        GAMRegressor(formula).fit(X[~is_missing], y[~is_missing]).predict(X[~is_missing]),
    )


def test_indicator_acts_as_extra_level_of_category(rng):
    X = pd.DataFrame({"g": rng.choice(["x", "y", "z", None], ROW_COUNT)})
    y = pd.Series(rng.normal(size=ROW_COUNT))
    predicted = GAMRegressor(missing="indicator").fit(X, y).predict(X)
    assert_allclose(predicted, y.groupby(X["g"], dropna=False).transform("mean"))


def test_special_value_is_equivalent_to_missing_value(X, rng):
    is_missing, y = pd.Series(rng.random(ROW_COUNT) < 0.2), X["a"] + rng.normal(size=ROW_COUNT)
    coded, incomplete = (
        X.assign(a=X["a"].mask(is_missing, -999)),
        X.assign(a=X["a"].mask(is_missing)),
    )
    assert_allclose(
        GAMRegressor(special_values=-999).fit(coded, y).predict(coded),
        GAMRegressor(missing="indicator").fit(incomplete, y).predict(incomplete),
    )


def test_search_selects_column_informative_only_by_missingness(X, rng):
    is_missing = rng.random(ROW_COUNT) < 0.3
    X.loc[is_missing, "b"] = np.nan
    X["present"] = np.where(rng.random(ROW_COUNT) < 0.5, 1.0, np.nan)
    search = fit_search(
        X, X["a"] + is_missing + X["present"].isna() + rng.normal(0, 0.3, ROW_COUNT)
    )

    assert search.selected_ == ["a", "b", "present"]
    assert search.n_rows_ == ROW_COUNT
    assert list(search.terms_["term"]) == ["a", "b", "b missing", "present missing"]
    assert np.isfinite(search.predict(X)).all()


@pytest.mark.parametrize("differing_row_count", [0, 3])
def test_search_keeps_columns_with_shared_missing_rows(X, rng, differing_row_count):
    X["g"], X["h"] = rng.choice(["p", "q", "r"], (2, ROW_COUNT))
    y = X["a"] + X["b"] + (X["g"] == "q") + (X["h"] == "r") + rng.normal(0, 0.2, ROW_COUNT)
    X.loc[:199, ["a", "b", "c", "g", "h"]] = np.nan
    X.loc[200 : 199 + differing_row_count, "b"] = np.nan
    y[:200] += 2

    search = fit_search(X, y, holdout=0.25)

    assert search.selected_ == ["a", "b", "g", "h"]
    assert search.terms_["concurvity"].max() < 0.3
    assert search.explain("c").cause == "not significant"
    in_model = search.model_.concurvity().set_index("term")["worst"]
    in_search = search.terms_.dropna(subset="concurvity").set_index("term")["concurvity"]
    assert_allclose(in_model[in_search.index], in_search, atol=1e-8)


@pytest.mark.parametrize("order", ["abc", "cab", "acb"])
def test_aliased_indicator_does_not_make_column_significant(X, rng, order):
    y = X["a"] + X["b"] + 2 * (X.index < 100) + rng.normal(0, 0.3, ROW_COUNT)
    X.loc[:49, "a"] = X.loc[50:99, "b"] = X.loc[:99, "c"] = np.nan  # As for a ratio of a and b.
    search = fit_search(X[list(order)], y, k=4)
    result = search.result_

    evaluation = SubsetEvaluator(result.space, result.config.basis_size).evaluate_subset((0, 1, 2))

    violations = result.constraints.find_violations(evaluation)
    assert [violation.term.feature for violation in violations] == ["c"]
    assert search.selected_ == ["a", "b"]


def test_holdout_imputes_values_missing_only_in_test_rows(X, rng):
    X, y = X[["a"]].copy(), 2 * X["a"] + rng.normal(0, 0.3, ROW_COUNT)
    X.loc[:9, "a"] = np.nan
    split = PredefinedSplit(np.where(X.index < 100, 0, -1))
    imputed = X.fillna(X["a"].quantile(0.5, interpolation="lower"))
    expected = fit_search(imputed, y, holdout=split).holdout_score_
    assert fit_search(X, y, holdout=split).holdout_score_ == pytest.approx(expected)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string", "category", "datetime64[s, UTC]"])
def test_missing_encoder_survives_save_for_each_dtype(dtype, rng, tmp_path):
    is_missing = pd.Series(rng.random(ROW_COUNT) < 0.2)
    values = pd.Series(rng.integers(2 if dtype == "boolean" else 5, size=ROW_COUNT))
    X, y = (
        values.astype(dtype).mask(is_missing).to_frame("c"),
        3 * is_missing + rng.normal(size=ROW_COUNT),
    )
    fit_search(X, y).model_.save(tmp_path / "m", include_data=False)
    assert_allclose(
        gamr.load(tmp_path / "m").predict(X[is_missing]), y[is_missing].mean(), atol=1e-6
    )


def test_search_excludes_columns_with_concurvity_on_observed_rows(X, rng):
    X["b"] = X["a"] + rng.normal(0, 0.1, ROW_COUNT)
    y = X["a"] + X["b"] + rng.normal(0, 0.05, ROW_COUNT)
    X.loc[:199, ["a", "b"]] = np.nan
    assert len(fit_search(X, y).selected_) == 1


def test_predict_rejects_missing_codes_unseen_in_training(X, rng):
    model = GAMRegressor(missing="indicator", special_values=-999).fit(
        X, rng.normal(size=ROW_COUNT)
    )
    with pytest.raises(InputError, match="'a' has 1 missing value"):
        model.predict(X.head(1).assign(a=np.nan))
    with pytest.raises(InputError, match="'a' contains the special value -999"):
        model.predict(X.head(1).assign(a=-999))


def test_exact_search_uses_all_pima_rows(shared):
    X = pd.read_csv(shared / "data" / "pima.csv")
    y = X.pop("diabetes")
    unmeasured = dict.fromkeys(["glucose", "pressure", "triceps", "insulin", "mass"], 0)

    search = gamr.ExactSearch(special_values=unmeasured).fit(X, y)

    assert (search.n_rows_, search.proven_) == (768, True)
    assert {"glucose", "mass"} <= set(search.selected_)
    assert "s(glucose = 0)" in set(search.terms_["term"])
    assert search.predict_proba(X).shape == (768, 2)
