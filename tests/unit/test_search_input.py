"""Searches on degenerate and invalid input."""

import numpy as np
import pandas as pd
import pytest

from gamr import ExactSearch, GamrWarning, HybridSearch, InputError

ROW_COUNT = 200


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).random((ROW_COUNT, 3)), columns=["a", "b", "c"])


@pytest.fixture
def y(X):
    return (
        np.sin(4 * X["a"]) + X["b"] + np.random.default_rng(1).normal(0, 0.2, ROW_COUNT)
    ).rename("t")


def fit_search(X, y, **options):
    return HybridSearch(random_state=0, alpha=0.001, **options).fit(X, y)


def replace_cell(series, value):
    return series.mask(series.index == 5, value)


@pytest.mark.parametrize(
    ("corrupt_data", "message"),
    [
        (lambda X, y: (X.assign(b=replace_cell(X["b"], np.inf)), y), "'b' has 1 infinite.*Replace"),
        (lambda X, y: (X, replace_cell(y, -np.inf)), "'t' has 1 infinite.*Replace"),
        (lambda X, y: (X.assign(b=replace_cell(X["b"], np.nan)), y), "'b' has 1 missing.*'drop'"),
        (lambda X, y: (X, replace_cell(y, np.nan)), "'t' has 1 missing.*'drop'"),
        (lambda X, y: (X, y * 0), "'t' is 0.0 in every row.*Choose a target"),
        (lambda X, y: (X, y.astype(str) + "kg"), r"'t' has \d+ classes.*Merge classes"),
        (lambda X, y: (X.set_axis(list("aba"), axis=1), y), "named 'a'. Rename"),
    ],
)
def test_invalid_data_error_names_column_and_remedy(X, y, corrupt_data, message):
    with pytest.raises(InputError, match=message):
        fit_search(*corrupt_data(X, y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["Aa"]}, "keep names 'Aa'.*Did you mean 'a'"),
        ({"keep": ["a", "square"]}, "'a', 'square' kept.*concurvity.*Keep fewer"),
        ({"keep": ["c"]}, "'c' kept.*p-value"),
        ({"keep": ["a", "b"], "max_features": 1}, "max_features is 1"),
        ({"family": "poisson"}, "'t' must be a count"),
        ({"link": "probit"}, "no link 'probit'"),
        ({"family": "normal"}, "no family 'normal'"),
        ({"measure": "best"}, "measure must be"),
        ({"max_concurvity": 50}, "max_concurvity must be"),
        ({"variant": "fast"}, "variant must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_invalid_parameter_error_names_parameter(X, y, options, message):
    with pytest.raises(InputError, match=message):
        fit_search(X.assign(square=X["a"] ** 2), y, **options)


def test_missing_drop_uses_same_rows_for_every_subset(X, y):
    incomplete = X.assign(c=X["c"].mask(X.index < 20))
    dropped, complete = fit_search(incomplete, y, missing="drop"), fit_search(X[20:], y[20:])
    assert (dropped.n_rows_, dropped.n_incomplete_) == (180, 20)
    assert dropped.selected_ == ["a", "b"]
    assert dropped.score_ == complete.score_


def test_constant_identifier_and_duplicate_columns_are_excluded(X, y):
    rng = np.random.default_rng(2)
    X = X.assign(
        b=(X["b"] * 1e9).astype(int),
        one=1,
        name=[f"id{i}" for i in range(ROW_COUNT)],
        row=rng.permutation(ROW_COUNT) + 1,
        copy=X["a"],
    )
    search = fit_search(X, y)
    assert search.selected_ == ["a", "b"]
    assert search.set_aside_ == {
        "one": "it is constant",
        "name": "it is an identifier, with different text in every row",
        "row": "it is a row number",
        "copy": "it is a copy of 'a'",
    }


@pytest.mark.parametrize("options", [{}, {"measure": "observed"}, {"max_concurvity": 1}])
def test_duplicate_columns_are_never_both_selected(X, y, options):
    search = fit_search(X.assign(same=X["a"], rescaled=3 * X["a"] + 1), y, **options)
    assert len({"a", "same", "rescaled"} & set(search.selected_)) == 1


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: y,
        lambda y: (y > 1).map({True: "yes", False: "no"}),
        lambda y: (
            (y - 1).clip(0) ** 0.5 * np.resize([1, -1], ROW_COUNT) + np.linspace(0, 1e-9, ROW_COUNT)
        ),
    ],
    ids=["threshold", "category", "band"],
)
def test_separating_column_is_reported(X, y, leak):
    with pytest.warns(GamrWarning, match="'leak'.*separates the classes perfectly"):
        search = fit_search(X.assign(leak=leak(y)), y > 1)
    assert search.separating_ == ["leak"]
    assert "leak: it separates" in str(search.summary())


def test_search_accepts_any_column_name(X, y):
    names = ["a b", "2x", "a-b", "größe", 'system("id")', "y"]
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.random((400, 6)), columns=names)
    search = fit_search(X, X.sum(axis=1) + rng.normal(0, 0.1, 400))
    assert search.selected_ == names
    assert list(search.terms_["term"]) == names


def test_no_feasible_subset_warns_and_fits_intercept(X, y):
    with pytest.warns(GamrWarning, match="No feasible set.*p-value"):
        search = fit_search(X[["c"]], y)
    assert search.selected_ == []
    assert search.predict(X) == pytest.approx(y.mean())


def test_too_many_coefficients_is_recorded_as_reason(X, y):
    with pytest.warns(GamrWarning, match="No feasible set"):
        search = fit_search(
            X[:15], y[:15].sample(frac=1, random_state=0).to_numpy(), variant="paper"
        )
    assert search.history_["reason"].str.contains("19 coefficients for 15 rows").any()


def test_row_number_is_excluded_after_dropping_rows(X, y):
    X = X.assign(c=X["c"].mask(X.index % 9 == 0), row=np.arange(ROW_COUNT) + 1)
    assert fit_search(X, y, missing="drop").set_aside_ == {"row": "it is a row number"}


def test_column_with_too_many_categories_is_excluded():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.random(1200), "name": (np.arange(1200) // 2).astype(str)})
    search = fit_search(X, X["a"] + rng.normal(0, 0.1, 1200))
    assert search.set_aside_ == {"name": "it has 600 categories, and the limit is 500"}


def test_mean_outside_link_domain_raises(X, y):
    with pytest.raises(InputError, match="link='log': the deviance is not finite at mean"):
        fit_search(X, y - 5, family="gaussian", link="log")


def test_exact_search_with_extreme_outlier(X, y):
    with pytest.raises(InputError, match=r"'c'.*special_values"):
        ExactSearch().fit(X.assign(c=replace_cell(X["c"], 1e9)), y)
    search = ExactSearch(alpha=0.001).fit(X.assign(c=replace_cell(X["c"], 100)), y)
    assert search.selected_ == ["a", "b"]


def test_near_separation_by_indicator_warns(X):
    rng = np.random.default_rng(0)
    X["flag"] = rng.random(ROW_COUNT) < 0.4
    with pytest.warns(GamrWarning, match="Near separation .* that of 'flag'"):
        fit_search(X, X["flag"] | (rng.random(ROW_COUNT) < 0.6 * X["b"] ** 2), rule="paper")


def test_joint_separation_warns(X):
    with pytest.warns(GamrWarning, match="'a', 'b'.*separat"):
        fit_search(X, X["a"] + X["b"] > 1, rule="paper")


@pytest.mark.filterwarnings("ignore::gamr.RWarning")
def test_near_separation_on_large_data_switches_to_bam():
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(30_000, 8))).add_prefix("x")
    effects = [X["x0"], np.sin(2 * X["x1"]), X["x2"] ** 2 - 1, *(X[f"x{j}"] / 2 for j in (3, 4, 5))]
    y = 4 * sum(effects) + rng.logistic(size=len(X)) > 0
    search = fit_search(X, y, rule="paper", grow_k=False)
    assert search.selected_ == list(X.columns[:6])
    assert search.model_.fitter == "bam"
