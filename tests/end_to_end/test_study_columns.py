"""The columns that ``compare`` and ``map`` take as candidates, and pass to other selectors."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from sklearn.feature_selection import SelectKBest, f_regression

from gamr import selection_map
from gamr.cli.io.reading import read_table

ROW_COUNT = 60
DATA_ARGUMENTS = ("data.csv", "--target", "y", "--json", "--jobs", 1, "--method", "Correlation")
MAP_ARGUMENTS = ("map", *DATA_ARGUMENTS, "--resamples", 2, "--max-features", 1)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    year = np.arange(ROW_COUNT) + 1950
    y = year / 10 + rng.normal(0, 0.1, ROW_COUNT)
    return pd.DataFrame({"x": rng.random(ROW_COUNT), "year": year, "y": y})


def test_compare_takes_kept_year_as_candidate_in_both_sets(table):
    table.to_csv("data.csv", index=False)
    table[::2].to_csv("test.csv", index=False)
    arguments = ("compare", *DATA_ARGUMENTS, "--test", "test.csv")

    default = json.loads(run_gamr(*arguments).stdout)
    kept = json.loads(run_gamr(*arguments, "--keep", "YEAR").stdout)

    assert (list(default["set_aside"]), kept["set_aside"]) == (["year"], {})
    # The noise has variance 0.01, and an error of half a year would add 0.0025.
    assert (1 - kept["table"][0]["test_r2"]) * table["y"][::2].var() < 0.011


def test_map_takes_kept_year_as_candidate(table):
    table.to_csv("data.csv", index=False)
    runs = json.loads(run_gamr(*MAP_ARGUMENTS, "--keep", "year").stdout)["runs"]
    assert [run["selected"] for run in runs] == [["year"], ["year"]]


@pytest.mark.parametrize("start", [1, 1950])
def test_map_detects_identifier_with_gaps_from_incomplete_rows(table, start):
    table = table.assign(year=np.arange(ROW_COUNT) + start)
    table.loc[[5, 20], "x"] = np.nan
    table.to_csv("data.csv", index=False)
    set_aside = json.loads(run_gamr(*MAP_ARGUMENTS).stdout)["set_aside"]
    assert [row["feature"] for row in set_aside] == ["year"]


def test_map_encodes_categories_for_sklearn_selector(table):
    X = table[["x"]].assign(region=np.resize(["north", "south", "west"], ROW_COUNT))
    y = 5 * (X["region"] == "south") + table["x"]
    result = selection_map(X, y, SelectKBest(f_regression, k=2), n_resamples=2, random_state=0)
    assert list(result.runs["selected"]) == [("region",), ("region",)]


def draw_global_scores(X, y):
    return np.random.random(X.shape[1])  # noqa: NPY002


def test_map_seeds_global_generator_for_sklearn_selector(table):
    X = np.random.default_rng(0).random((ROW_COUNT, 20))
    selector = SelectKBest(draw_global_scores, k=5)
    first, second = (
        selection_map(X, table["y"], selector, n_resamples=2, random_state=0) for _ in range(2)
    )
    assert list(first.runs["selected"]) == list(second.runs["selected"])


def test_map_at_filters_skipped_methods_by_max_features(table):
    result = selection_map(table[["x"]], table["y"], "Correlation", [1, 2], 1, random_state=0)
    skipped = pd.DataFrame({"target": "y", "max_features": [1, 2]})
    subset = replace(result, skipped=skipped).at(max_features=2)
    assert list(subset.skipped["max_features"]) == [2]


def test_reader_merges_full_width_labels_but_not_superscripts(tmp_path):
    labels = ["Yes", "Yes", "\uff39\uff45\uff53", "m2", "m\u00b2"]
    pd.DataFrame({"x": range(5), "label": labels}).to_csv(tmp_path / "data.csv", index=False)
    expected = ["Yes", "Yes", "Yes", "m2", "m\u00b2"]
    assert list(read_table(tmp_path / "data.csv")["label"]) == expected
