"""``gamr.selection_map``: tables, reproducibility, failure handling and plots."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal
from sklearn.feature_selection import SelectKBest

from gamr import GamrWarning, InputError, selection_map
from gamr.cli.main import main
from gamr.datasets import make_concurvity
from gamr.reporting.plots.maps import plot_rank_against_diversity
from gamr.selection import discovery, registry
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.result import SelectionResult

FAST_METHODS = ["Correlation", "MRMR", "ForwardAIC", "FOSMOD"]
X, y = make_concurvity(120, random_state=0)


@registry.register()
class RandomSet(BaseSelectionMethod):
    kind = "baseline"

    def _select_features(self, data):
        return SelectionResult(
            np.random.default_rng(data.seed).permutation(data.feature_names).tolist()
        )


@registry.register()
class FailingSet(RandomSet):
    def _select_features(self, data):
        if data.seed % 2:
            raise ArithmeticError("odd seed")
        return super()._select_features(data)


@pytest.fixture(scope="module")
def study():
    return selection_map(X, {"Y": y, "other": y * X["X3"]}, FAST_METHODS, [2, 3], 4, random_state=0)


def test_map_at_equals_separate_study(study):
    separate = selection_map(X, y, FAST_METHODS, 3, 4, random_state=0)

    assert len(study.table) == 16
    for name in ("selections", "similarity", "frequencies"):
        assert_frame_equal(getattr(study.at("Y", 3), name), getattr(separate, name))
    assert_frame_equal(pickle.loads(pickle.dumps(separate)).layout(), study.at("Y", 3).layout())
    with pytest.raises(InputError, match=r"\.at\("):
        study.plot()


def test_map_tables_are_consistent(study):
    single_map = study.at("Y", 2)
    pair_similarity = single_map.similarity.set_index(["method", "other"]).loc[
        ("MRMR", "FOSMOD"), "similarity"
    ]

    assert np.diag(single_map.similarity_matrix().loc["MRMR", "FOSMOD"]).mean() == pytest.approx(
        pair_similarity
    )
    assert single_map.curve("mrmr", "FOSMOD")["similarity"].mean() == pytest.approx(pair_similarity)
    assert (
        single_map.frequencies["count"].sum()
        == len(single_map.selections)
        == single_map.runs["n_features"].sum()
    )
    assert single_map.clusters(2)["cluster"].nunique() == 2
    for _, runs in single_map.runs.groupby("resample"):
        assert runs["rank"].mean() == 2.5 / 4
        assert runs["rank"].idxmax() == runs["error"].idxmin()


def test_map_selections_are_independent_of_n_jobs_and_other_methods():
    methods = ["Lasso", "Genetic", "RandomForest"]
    serial, parallel = (selection_map(X, y, methods, 2, 3, None, 5, n_jobs) for n_jobs in (1, 2))
    separate, combined = (
        selection_map(X, y, m, 2, 3, None, 5) for m in (RandomSet, ["MRMR", RandomSet])
    )

    assert_frame_equal(serial.runs.drop(columns="seconds"), parallel.runs.drop(columns="seconds"))
    assert list(separate.runs["selected"]) == list(combined.runs["selected"][1::2])


def test_map_default_methods_are_reproducible():
    first, repeated = (selection_map(X, y, None, 3, 1, random_state=2) for _ in range(2))

    assert list(first.table["n_failed"]) == [0] * 23
    assert_frame_equal(first.selections, repeated.selections)


def test_map_counts_failures_and_continues():
    with pytest.warns(GamrWarning, match=r"FailingSet failed in \d of 8 runs.*odd seed"):
        result = selection_map(X, y, [FailingSet, "Correlation"], 2, 8, random_state=0)

    failed = result.runs.dropna(subset="failure")
    assert 0 < len(failed) < 8
    assert failed["rank"].isna().all()
    assert result.table.set_index("method")["n_failed"].to_dict() == {
        "FailingSet": len(failed),
        "Correlation": 0,
    }
    assert len(result.layout()) == 16 - len(failed)


def test_map_rejects_or_skips_unsupported_method(monkeypatch):
    mixed = X.assign(colour=np.resize(list("rgb"), len(X)))
    with pytest.raises(InputError, match=r"ForwardAIC cannot run.*binomial target"):
        selection_map(mixed, y > y.median(), ["ForwardAIC"])

    default_methods = [
        m
        for m in discovery.create_default_methods("map")
        if type(m).__name__ in ("PCR", "RandomForest")
    ]
    monkeypatch.setattr(discovery, "create_default_methods", lambda study: default_methods)
    with pytest.warns(GamrWarning, match="skips 1 method: 'PCR'"):
        result = selection_map(mixed, y > y.median(), n_resamples=2, random_state=0)
    assert list(result.skipped["method"]) == ["PCR"]
    assert result.runs["error"].between(0, 0.25).all()


def test_map_passes_distinct_rows_to_sklearn_selectors_and_searches():
    duplicate_counts = []

    def score_by_index(columns, target):
        duplicate_counts.append(len(target) - len(set(target)))
        return np.arange(columns.shape[1])

    methods = {"last": SelectKBest(score_by_index, k=1), "gam": "HybridSearch"}
    result = selection_map(X, y, methods, 2, 2, random_state=0)

    assert duplicate_counts == [0, 0]
    assert set(result.selections.query("method == 'last'")["feature"]) == {"X7"}
    assert result.runs.query("method == 'gam'")["n_features"].between(1, 2).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"groups": [1] * 120}, "at least two groups"),
        ({"groups": [1, 2]}, "one value for each"),
        ({"groups": [None, *range(119)]}, "missing value"),
        ({"max_features": []}, "empty"),
        ({"max_features": 2.5}, "an integer"),
        ({"n_resamples": 0}, "an integer"),
    ],
)
def test_map_rejects_invalid_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        selection_map(X, y, "Correlation", **parameters)


def test_map_ranks_penalized_above_random_and_backward_on_fred_md(shared):
    table = pd.read_csv(shared / "data" / "fred_md_transformed.csv", index_col="date")
    penalized, backward = ["Lasso", "AdaptiveLasso"], ["BackwardAIC", "BackwardLOOCV"]
    methods = [*penalized, *backward, RandomSet, "MRMR", "LaplacianScore", "FOSMOD"]
    features, years = table.filter(regex="^(?!lead_)"), table.index.str[:4]

    result = selection_map(features, table["lead_INDPRO"], methods, 10, 20, years, random_state=0)

    rank = result.table.set_index("method")["rank"]
    assert rank[penalized].min() > rank[["RandomSet", *backward]].max()
    assert result.table["rank"].corr(result.table["diversity"]) > 0


def test_map_plots_match_tables(study):
    single_map = study.at("Y", 2)

    [ax] = single_map.plot().axes
    assert {text.get_text() for text in ax.texts} == set(FAST_METHODS)
    labels = single_map.plot_scores().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == list(single_map.table["method"])
    [line] = single_map.plot_curve("MRMR", "FOSMOD").axes[0].lines
    assert list(line.get_ydata()) == list(single_map.curve("MRMR", "FOSMOD")["similarity"])
    assert single_map.plot_features().axes[0].images[0].get_array().sum() == pytest.approx(
        single_map.frequencies["frequency"].sum()
    )


def test_map_plot_labels_do_not_overlap():
    rank, diversity = np.random.default_rng(0).normal(size=(2, 23)) ** 3
    table = pd.DataFrame({"method": [f"$Method_{i}$" for i in range(23)], "rank": rank})
    table = table.assign(diversity=diversity, cluster=1, outlier=False, target="y", max_features=10)

    figure = plot_rank_against_diversity(table)

    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 23
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_map_command_matches_function(tmp_path):
    table = X.assign(Y=y, Z=y * X["X3"], year=np.arange(120) // 10)
    table.loc[3, "Z"] = table.loc[50, "year"] = np.nan
    table.to_csv(tmp_path / "d.csv", index=False)
    options = "--target y --target Z --group year --max-features 2 --max-features 3 --json"
    options += " --method mrmr --method Correlation --resamples 3 --jobs 1"
    rows = table.dropna()
    expected = selection_map(
        rows[list(X)], rows[["Y", "Z"]], ["MRMR", "Correlation"], [2, 3], 3, rows["year"], 0
    )

    invocation = CliRunner().invoke(main, ["map", str(tmp_path / "d.csv"), *options.split()])

    assert invocation.exit_code == 0, invocation.output
    assert "2 rows" in invocation.stderr
    runs = pd.DataFrame(json.loads(invocation.stdout)["runs"])
    assert list(runs["selected"].map(tuple)) == list(expected.runs["selected"])
    assert list(runs["error"]) == pytest.approx(list(expected.runs["error"]))
