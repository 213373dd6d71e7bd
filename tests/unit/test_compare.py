"""``gamr.compare``: the split, scores, tables and failure handling."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator
from sklearn.feature_selection import RFE, SelectKBest, f_regression, mutual_info_regression
from sklearn.linear_model import LinearRegression
from sklearn.tree import ExtraTreeRegressor

from gamr import GamrWarning, HybridSearch, InputError, compare
from gamr.selection import FullModel, Stepwise
from gamr.studies.methods import resolve_methods


class RandomSelector(BaseEstimator):
    """Selects the first column, and the second with probability 0.5."""

    def __init__(self, random_state=None, can_fail=False):
        self.random_state = random_state
        self.can_fail = can_fail

    def fit(self, X, y):
        selects_second = np.random.default_rng(self.random_state).random() < 0.5
        if selects_second and self.can_fail:
            raise ZeroDivisionError("second column")
        self.support_ = np.arange(X.shape[1]) <= selects_second
        return self

    def get_support(self):
        return self.support_


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(300, 2)), columns=["a", "b"])
    X["a_noisy"] = X["a"] + rng.normal(0, 0.05, 300)
    X["group"] = rng.choice(list("xyz"), 300)
    y = np.sin(3 * X["a"]) + X["b"] + (X["group"] == "z") + rng.normal(0, 0.3, 300)
    return X, y


def run_compare(X, y, methods, **parameters):
    return compare(X, y, methods, **{"random_state": 0} | parameters)


def test_resolve_methods_accepts_names_classes_and_instances():
    instance = Stepwise(alpha=0.1)
    selectors = resolve_methods(
        ["fullMODEL", HybridSearch, Stepwise(), instance, instance], "compare"
    )
    assert list(selectors) == [
        "FullModel",
        "HybridSearch",
        "Stepwise(alpha=0.05)",
        "Stepwise(alpha=0.1)",
        "Stepwise(alpha=0.1) #2",
    ]
    assert instance not in selectors.values()
    assert list(resolve_methods({"custom": instance}, "compare")) == ["custom"]
    assert "HybridSearch" in resolve_methods(None, "compare")
    assert "HybridSearch" not in resolve_methods(None, "map")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"methods": "stepwize"}, "nearest names are 'Stepwise'"),
        ({"methods": []}, "empty"),
        ({"methods": LinearRegression()}, "not a feature selector"),
        ({"methods": RFE}, "Pass an instance"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"test_size": 30}, "test_size"),
        ({"test": "file.csv"}, "test must be"),
        ({"test": (), "test_size": 0.2}, "not both"),
        ({"max_concurvity": 2}, "max_concurvity"),
    ],
)
def test_compare_rejects_invalid_parameters(data, parameters, message):
    with pytest.raises(InputError, match=message):
        compare(*data, **{"methods": "FullModel"} | parameters)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "nb"])
def test_compare_scores_and_violators_match_plain_mgcv(data, family, rscript, tmp_path):
    X, y = data
    rng = np.random.default_rng(1)
    offset = rng.uniform(size=len(y)) * (family in ("poisson", "nb"))
    counts = rng.poisson(np.exp(y + offset))
    y = {"gaussian": y, "binomial": (y > y.median()).astype(int)}.get(family, counts)
    weights = rng.integers(1, 4, len(y))
    result = run_compare(
        X,
        y,
        FullModel,
        family=family,
        sample_weight=weights,
        offset=offset if any(offset) else None,
    )
    is_test = X.index.isin(result.test_rows).astype(int)
    X.assign(y=y, w=weights, o=offset, test=is_test).to_csv(path := tmp_path / "d.csv")
    script = """
        suppressMessages(library(mgcv))
        family <- commandArgs(TRUE)[2]
        d <- read.csv(commandArgs(TRUE)[1]); new <- d[d$test == 1, ]
        fit <- function(f) gam(f, family, d[d$test == 0, ], weights = w, method = "REML")
        m <- fit(y ~ group + s(a) + s(b) + s(a_noisy) + offset(o))
        null <- fit(y ~ offset(o))
        p <- as.vector(predict(m, new, type = "response"))
        compute_deviance <- function(mu) sum(null$family$dev.resids(new$y, mu, new$w))
        is_positive <- new$y == 1
        score <- switch(family,
          gaussian = cov.wt(cbind(new$y, p), new$w, cor = TRUE)$cor[1, 2]^2,
          binomial = weighted.mean(
            outer(p[is_positive], p[!is_positive], ">"),
            outer(new$w[is_positive], new$w[!is_positive])),
          1 - compute_deviance(p) / compute_deviance(predict(null, new, type = "response")))
        cat(score, c("a", "b", "a_noisy")[concurvity(m)["worst", -1] > 0.5])"""
    score, *violators = rscript(script, path, family).split()
    row = result.table.iloc[0]
    assert_allclose([row["test_score"], row["refit_score"]], float(score), rtol=1e-4)
    assert row["violators"] == tuple(violators) == ("a", "a_noisy")


def test_compare_default_split_is_stratified_70_30(data):
    X, _ = data
    y = np.where(np.arange(300) % 10 == 0, "rare", "common")
    result = run_compare(X, y, RandomSelector())
    assert (result.n_train, result.n_test, result.metric) == (210, 90, "AUC")
    assert (y[result.test_rows] == "rare").sum() == 9


def test_compare_selections_are_independent_of_test_rows(data):
    X, y = data
    methods = ["Stepwise", "MRMR", "CART", "Cosso", "HybridSearch", SelectKBest(f_regression, k=1)]
    before = run_compare(X, y, methods)
    X, y, rows = X.copy(), y.copy(), before.test_rows
    y.iloc[rows] = 1000 * X["a_noisy"].iloc[rows]
    X.loc[rows, "a"] = X.loc[rows, "a"].to_numpy()[::-1]
    after = run_compare(X, y, methods)
    assert before.table["failure"].isna().all()
    assert list(after.table["selected"]) == list(before.table["selected"])
    assert (after.table["test_score"] != before.table["test_score"]).all()


def test_compare_runs_are_independent_of_n_jobs_and_other_methods(data):
    tree = ExtraTreeRegressor(max_depth=2, max_features=1)
    methods = [RFE(tree, n_features_to_select=2), SelectKBest(mutual_info_regression, k=2), "CART"]
    serial, parallel = (
        run_compare(*data, method_list, n_repeats=3, n_jobs=n_jobs).runs.drop(
            columns=["seconds", "refit_seconds"]
        )
        for method_list, n_jobs in ((methods, 1), ([*methods, "FullModel"], 2))
    )
    assert serial["test_score"].head(3).nunique() > 1
    assert_frame_equal(serial, parallel.head(len(serial)))


def test_compare_repeats_vary_unset_seeds_and_are_aggregated(data):
    result = run_compare(
        *data, {"unseeded": RandomSelector(), "seeded": RandomSelector(random_state=1)}, n_repeats=7
    )
    unseeded, seeded = result.table.to_dict("records")
    runs = result.runs.query("method == 'unseeded'")
    counts = runs["selected"].value_counts()
    assert set(counts.index) == {("a",), ("a", "b")}
    assert (unseeded["selected"], unseeded["same_set"]) == (counts.index[0], counts.iloc[0] / 7)
    assert unseeded["test_score"] == pytest.approx(runs["test_score"].mean())
    assert unseeded["best_of_repeats"] == runs["test_score"].max() > unseeded["test_score"]
    assert unseeded["best_selected"] == ("a", "b")
    assert seeded["same_set"] == 1
    assert result.runs["refit_seconds"].nunique() == 2
    assert "Best of 7" in repr(result)


def test_compare_encodes_categories_for_sklearn_selector_and_scores_its_model(data):
    X, y = data
    train, test = X.index < 200, X.index >= 200
    selector = RFE(LinearRegression(), n_features_to_select=6)
    row = run_compare(X[train], y[train], selector, test=(X[test], y[test])).table.iloc[0]
    dummies = pd.get_dummies(X, dtype=float)
    linear_model = LinearRegression().fit(dummies[train], y[train])
    assert row["selected"] == tuple(X)
    assert row["test_r2"] == pytest.approx(linear_model.score(dummies[test], y[test]))
    assert row["refit_score"] > row["test_score"]
    assert not hasattr(selector, "support_")


def test_compare_records_failures_as_rows(data):
    X, y = data
    with pytest.warns(GamrWarning, match="will not run") as caught:
        result = run_compare(
            X, np.exp(y).round(), ["CART", RandomSelector()], family="poisson", offset=X["b"]
        )
    assert len(caught) == 2
    assert list(result.table["failure"].str.contains("cannot take")) == [True, True]
    assert "CART failed" in repr(result)
    with pytest.raises(InputError, match="nothing to draw"):
        result.plot_scores()

    row = run_compare(X, y, RandomSelector(can_fail=True), n_repeats=7).table.iloc[0]
    assert (row["selected"], row["failure"]) == (("a",), "ZeroDivisionError: second column")
    assert 0 < row["n_failed"] < 7
    assert row["test_score"] > 0


def test_compare_keeps_selection_and_score_when_refit_fails(data, monkeypatch):
    def raise_linalg_error(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr("gamr.studies.comparison.runs.tabulate_concurvity", raise_linalg_error)
    result = run_compare(*data, "CART")
    row = result.table.iloc[0]
    assert "group" in row["selected"]
    assert row["test_score"] > 0
    assert row["violators"] is None
    assert "The refit failed" in repr(result)
    assert result.plot_scores()._repr_png_()


def test_compare_scores_empty_selection_as_zero(data):
    result = run_compare(*data, SelectKBest(f_regression, k=0))
    row = result.table.iloc[0]
    assert (row["selected"], row["test_score"], row["n_violators"]) == ((), 0, 0)
    assert "(none)" in repr(result)


def test_compare_drops_unseen_categories_for_all_methods(data):
    X, y = data
    X_test = X[200:].copy()
    X_test.loc[200:204, "group"] = "unseen"
    methods = ["FullModel", "CART", RandomSelector()]
    result = run_compare(X[:200], y[:200], methods, test=(X_test, y[200:]))
    expected = run_compare(X[:200], y[:200], methods, test=(X[205:], y[205:]))
    assert (result.n_unseen, result.n_test) == (5, 95)
    assert list(result.table["test_score"]) == list(expected.table["test_score"])
    assert "5 test rows" in repr(result)
    with pytest.raises(InputError, match=r"Every test row.*'group'"):
        run_compare(X[:200], y[:200], methods, test=(X_test[:5], y[200:205]))


def test_compare_excludes_row_number_column_and_incomplete_rows(data):
    X, y = data
    X = X.assign(b=X["b"].mask(X.index < 10))
    X.insert(0, "row", range(300))
    result = run_compare(X, y, RandomSelector(), missing="drop")
    assert result.table.loc[0, "selected"][0] == "a"
    assert (list(result.set_aside), result.n_incomplete) == (["row"], 10)
    assert result.test_rows.min() >= 10


def test_comparison_plots_match_table(data):
    X, y = data
    methods = {"all $_": "FullModel", "one": SelectKBest(f_regression, k=1)}
    result = run_compare(X, y, methods)
    selections, scores = result.plot_selections(), result.plot_scores()
    non_violating, violating, *_ = (
        collection.get_offsets() for collection in selections.axes[0].collections
    )
    assert (list(non_violating[:, 0]), list(violating[:, 0])) == ([1, 3], [0, 2])
    points = {text.get_text(): text.xy for text in scores.axes[0].texts}
    assert points[r"all \$_ (2)"] == (4, result.table.loc[0, "test_score"])
    assert scores._repr_png_()


def test_paper_variant_uses_hmcr_and_mutation(data):
    def count_evaluations(**parameters):
        search = HybridSearch(variant="paper", memory_size=3, random_state=0, **parameters)
        return len(search.fit(*data).history_)

    assert count_evaluations(hmcr=(1, 1), mutation=(1e-9, 1e-9)) < count_evaluations()
    with pytest.raises(InputError, match="hmcr must be"):
        count_evaluations(hmcr=0.3)


def test_compare_scores_search_by_its_own_spec_and_refits_standard_gam(data):
    methods = {"standard": HybridSearch(grow_k=False), "small_k": HybridSearch(k=3, grow_k=False)}
    standard, small_k = run_compare(*data, methods, rule="paper").table.to_dict("records")
    assert standard["selected"] == small_k["selected"]
    assert standard["test_score"] == pytest.approx(standard["refit_score"])
    assert small_k["test_score"] != pytest.approx(small_k["refit_score"])
    assert small_k["refit_score"] == standard["refit_score"]
