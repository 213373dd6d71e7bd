"""A column of consecutive integers, which may be an identifier or a quantity."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr

from gamr import HybridSearch

ROW_COUNT = 80
DATA_ARGUMENTS = ("data.csv", "--target", "y", "--json")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.random(ROW_COUNT)
    y = np.arange(ROW_COUNT) / 20 + 3 * x + rng.normal(0, 0.1, ROW_COUNT)
    return pd.DataFrame({"x": x, "y": y})


def write_data(table, name, start):
    table.assign(**{name: np.arange(ROW_COUNT) + start}).to_csv("data.csv", index=False)


@pytest.mark.parametrize("start", [-40, 0, 1950, 100_001])
def test_select_sets_column_aside_and_names_keep(table, start):
    write_data(table, "t", start)

    result = run_gamr("select", *DATA_ARGUMENTS, "--jobs", 1)
    kept = run_gamr("select", *DATA_ARGUMENTS, "--jobs", 1, "--keep", "t")

    assert list(json.loads(result.stdout)["set_aside"]) == ["t"]
    assert "--keep" in result.stderr
    assert set(json.loads(kept.stdout)["selected"]) == {"t", "x"}


def test_search_distinguishes_long_identifiers_from_integers_with_gaps(table):
    rows = np.arange(ROW_COUNT)
    X = table[["x"]].assign(long=rows + 10**17, gaps=2 * rows + 1000)
    assert list(HybridSearch(n_jobs=1).fit(X, table["y"]).set_aside_) == ["long"]


@pytest.mark.parametrize("start", [0, 1, 1950])
def test_fit_requires_keep_or_drop(table, start):
    write_data(table, "age", start)

    error = run_gamr("fit", *DATA_ARGUMENTS, exit_code=2).stderr

    assert "--keep age" in error
    assert "--drop age" in error
    for option, expected in [("--keep", ["s(x)", "s(age)"]), ("--drop", ["s(x)"])]:
        terms = json.loads(run_gamr("fit", *DATA_ARGUMENTS, option, "AGE").stdout)["terms"]
        assert [term["term"] for term in terms] == expected


@pytest.mark.parametrize("name", ["ID", "customer_id", "PassengerId", "row"])
def test_fit_reports_column_that_is_named_as_identifier(table, name):
    write_data(table, name, 100_001)
    assert f"Set aside {name}: " in run_gamr("fit", *DATA_ARGUMENTS).stderr
