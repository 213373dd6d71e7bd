"""CART and the forests against plain rpart and ranger, and the reference results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit
from timing import PROBLEMS

from gamr.data.dataset import validate_dataset
from gamr.errors import InputError
from gamr.search.space_builder import build_search_space
from gamr.selection import CART, HSICLasso, RandomForest, RandomForestRFE
from gamr.selection.data import SelectionData
from gamr.selection.methods.random_forest import list_subset_sizes
from gamr.selection.numerics.forest import fit_forest

parametrize_families = pytest.mark.parametrize("is_binary", [False, True])
R_PREAMBLE = """
    d <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE)
    train <- d[1:200, ]
    print_numbers <- function(p) cat(sprintf("%.17g", if (is.matrix(p)) p[, "yes"] else p))
"""


def write_mixed_data(is_binary, directory):
    """Write 200 training rows and 100 more, with categories that are unseen at some nodes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 128, (300, 3)) / 64, columns=["a", "b", "c"])
    codes = (X["a"] * 2 + X["c"] + rng.integers(0, 2, 300)).astype(int)
    codes[200:] = rng.choice(codes[:200], 100)
    X["g"] = [f"level {code}" for code in codes]
    y = np.round(64 * (6 * (X["a"] > 1) + 3 * (codes % 2) + rng.normal(size=300))) / 64
    y = (y % 6 > 2).map({True: "yes", False: "no"}) if is_binary else y
    X.assign(y=y).to_csv(directory / "table.csv", index=False)
    return X, y, directory / "table.csv"


def load_reference(shared, package, name):
    results = json.loads((shared / "reference" / "peer_results.json").read_text())
    return results["packages"][package][name]


def compute_test_cor2(method, shared, name):
    test = pd.read_csv(shared / "data" / f"{name}_test.csv")
    return (
        np.corrcoef(method.predict(test[method.selected_]), test[PROBLEMS[name].target])[0, 1] ** 2
    )


@pytest.mark.parametrize("name", ["concrete", "simulated"])
def test_cart_matches_reference(shared, name):
    expected = load_reference(shared, "cart", name)
    method = CART().fit(*PROBLEMS[name].load_data(shared))
    assert method.selected_ == expected["selected"]
    assert compute_test_cor2(method, shared, name) == pytest.approx(expected["test_cor2"], abs=1e-5)


@parametrize_families
def test_cart_predictions_match_plain_rpart(rscript, tmp_path, is_binary):
    X, y, path = write_mixed_data(is_binary, tmp_path)
    expected = rscript(R_PREAMBLE + "print_numbers(predict(rpart::rpart(y ~ ., train), d))", path)
    method = CART().fit(X[:200], y[:200])
    predicted = method.predict_proba(X)[:, 1] if is_binary else method.predict(X)
    assert "g" in method.selected_
    assert_allclose(predicted, np.array(expected.split(), float))


def test_cart_predicts_without_unused_categorical_columns(tmp_path):
    X, _, _ = write_mixed_data(False, tmp_path)
    y = 10.0 * (X["b"] > 1) + 5 * (X["b"] > 1.5)
    assert_allclose(CART().fit(X, y).predict(X[["b"]]), y)


def test_cart_without_splits_selects_nothing(tmp_path):
    X, y, _ = write_mixed_data(False, tmp_path)
    method = CART().fit(X[:15], y[:15])
    assert method.selected_ == []
    assert_allclose(method.predict(X[:2]), y[:15].mean())


@parametrize_families
def test_forest_matches_plain_ranger(rscript, tmp_path, is_binary):
    X, y, path = write_mixed_data(is_binary, tmp_path)
    script = """
        m <- ranger::ranger(y ~ ., train, num.trees = 30, importance = "permutation", seed = 5,
          respect.unordered.factors = "order", probability = is.factor(d$y), num.threads = 1)
        predictions <- cbind(predict(m, train)$predictions)[, 1 + is.factor(d$y)]
        numeric <- ranger::ranger(y ~ a + b + c, train, num.trees = 30, importance = "permutation",
          seed = 5, probability = is.factor(d$y), num.threads = 1)
        print_numbers(c(numeric$variable.importance, predictions))
    """
    expected = np.array(rscript(R_PREAMBLE + script, path).split(), float)
    space = build_search_space(validate_dataset(X[:200], y[:200]), sort_rows=False)
    data = SelectionData(space, 5)
    forest = fit_forest(data, data.feature_names, 30, compute_importance=True)
    assert_allclose(forest.predict(data.values, 200), expected[3:])
    # With an unordered category, ranger's own importance leaks the target.
    importance = fit_forest(data, ["a", "b", "c"], 30, compute_importance=True).importance
    assert_allclose([importance[name] for name in "abc"], expected[:3])


def test_forest_is_accurate_for_target_with_large_mean(tmp_path):
    X, y, _ = write_mixed_data(False, tmp_path)
    method = RandomForestRFE(n_trees=20, cv=2, random_state=0).fit(X[:200], y[:200] + 1e12)
    assert method.score(X[:200], y[:200] + 1e12) > 0.9


def test_forest_rfe_matches_reference(shared):
    expected = load_reference(shared, "forest_rfe", "concrete")
    method = RandomForestRFE(n_trees=150, random_state=0).fit(
        *PROBLEMS["concrete"].load_data(shared)
    )
    assert set(method.selected_) == set(expected["selected"])
    losses = {int(size): loss for size, loss in expected["cv_mse_by_size"].items()}
    assert method.cv_loss_ == pytest.approx(losses, rel=0.15)
    score = compute_test_cor2(method, shared, "concrete")
    assert score == pytest.approx(expected["test_cor2"], abs=0.01)


@pytest.mark.parametrize(
    ("feature_count", "max_features", "sizes"),
    [
        (4, None, [1, 2, 3, 4]),
        (8, 2, [1, 2]),
        (23, None, [1, 3, 5, 10, 15, 20, 23]),
        (26, 99, [1, 3, 5, 10, 15, 20, 25, 26]),
        (100, 7, [1, 3, 5, 7]),
    ],
)
def test_list_subset_sizes_returns_grid(feature_count, max_features, sizes):
    assert list_subset_sizes(feature_count, max_features) == sizes


def test_random_forest_overlaps_published_set(shared):
    table = pd.read_csv(shared / "data" / "fred_md_transformed.csv", index_col="date")
    published = pd.read_csv(shared / "reference" / "tidyfit_selections.csv", index_col="algorithm")
    method = RandomForest(random_state=0).fit(
        table.filter(regex="^(?!lead_)"), table["lead_INDPRO"]
    )
    assert len(method.selected_) == 10
    assert len(set(method.selected_) & set(published.loc["RF Importance", "feature"])) >= 7


@pytest.mark.parametrize("method", [RandomForestRFE(n_trees=20), HSICLasso()], ids=repr)
def test_cross_validation_skips_fold_with_only_unseen_categories(method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    X["kind"] = np.repeat(["rare", "p", "q"], [20, 50, 50])
    y = X["a"] + rng.normal(0, 0.3, 120)
    folds = np.r_[np.zeros(20), 1 + np.arange(100) % 2]

    def compute_losses(folds):
        return method.set_params(cv=PredefinedSplit(folds), random_state=0).fit(X, y).cv_loss_

    assert compute_losses(folds) == pytest.approx(compute_losses(np.where(folds == 0, -1, folds)))
    with pytest.raises(InputError, match="cannot score any fold"):
        compute_losses(np.where(folds == 0, 0, -1))
