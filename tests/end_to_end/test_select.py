"""``gamr select``, end to end."""

import json

import numpy as np
import pytest
from command_line import run_gamr
from fresh_python import run_python

from gamr import HybridSearch
from gamr.datasets import make_concurvity


@pytest.fixture
def table():
    X, y = make_concurvity(400, random_state=0)
    return X[["X1", "X3", "X5"]].assign(Y=y)


@pytest.fixture
def run_select(tmp_path):
    def run_on_table(table, *options, exit_code=0):
        table.to_csv(path := tmp_path / "data.csv", index=False)
        return run_gamr("select", path, "--target", "Y", *options, exit_code=exit_code)

    return run_on_table


def test_select_concrete_in_subprocess(shared):
    path = shared / "data" / "concrete_train.csv"
    options = "--target", "CompressiveStrength", "--rule", "paper", "--json"
    result = run_python("-m", "gamr", "select", path, *options)
    output = json.loads(result.stdout)
    assert output["selected"] == ["Cement", "BlastFurnaceSlag", "Water", "Age"]
    assert output["score"] == pytest.approx(0.855800, abs=1e-6)
    cost_note, exclusion_note, last_note = result.stderr.splitlines()
    assert "Without the limit" in cost_note
    assert "Superplasticizer" in exclusion_note
    assert "optimistic" in last_note


def test_select_help_loads_neither_pandas_nor_r():
    imported = run_python("-X", "importtime", "-m", "gamr", "select", "--help").stderr
    assert "click" in imported
    assert not any(name in imported for name in ("pandas", "rpy2", "sklearn"))


def test_select_prints_terms_and_alternatives(run_select, table):
    text = run_select(table.rename(columns={"X1": "größe\x1b[31m"})).stdout
    assert "Selected: größe\\x1b[31m, X5" in text
    assert text.splitlines()[4].split() == ["term", "k", "edf", "p-value", "concurvity"]
    assert "X3 instead of X5" in text


def test_select_options_match_python_api(run_select, table):
    rng = np.random.default_rng(0)
    weights, exposure = rng.integers(1, 4, 400), rng.uniform(1, 2, 400)
    table["Y"] = rng.poisson(exposure * np.exp(table["Y"] / 2))
    options = "--family poisson --weights w --exposure e --keep x3 --drop X1 --k 5 --json"
    output = json.loads(run_select(table.assign(w=weights, e=exposure), *options.split()).stdout)
    expected = HybridSearch("poisson", keep="X3", k=5)
    expected.fit(table[["X3", "X5"]], table["Y"], weights, np.log(exposure))
    assert output["selected"] == expected.selected_
    assert output["score"] == pytest.approx(expected.score_)


def test_select_drops_up_to_quarter_of_rows(run_select, table):
    table.loc[:99, "X3"] = np.nan
    result = run_select(table, "--json")
    assert json.loads(result.stdout)["n_incomplete"] == 100
    assert "Left out 100 rows" in result.stderr
    table.loc[100, "X3"] = np.nan
    assert "'X3' has 101 missing" in run_select(table, exit_code=2).stderr
    assert "299 rows" in run_select(table, "--missing", "drop").stdout


def test_select_requires_family_for_ambiguous_target(run_select, table):
    table["Y"] = table["Y"].round().clip(0, 4)
    assert "--family" in run_select(table, exit_code=2).stderr
    assert "poisson family" in run_select(table, "--family", "poisson").stdout


def test_select_nothing_feasible_exit_code(run_select, table):
    table["Y"] = np.random.default_rng(0).normal(size=400)
    output = json.loads(run_select(table, "--alpha", "1e-6", "--json", exit_code=3).stdout)
    assert output["selected"] == []
    assert "p-value" in output["failure"]
