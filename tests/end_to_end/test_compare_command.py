"""``gamr compare``, end to end."""

import json

import pytest
from command_line import run_gamr

from gamr import compare
from gamr.datasets import make_concurvity


@pytest.fixture
def table():
    X, y = make_concurvity(300, random_state=0)
    return X[["X1", "X4", "X5"]].assign(Y=y)


@pytest.fixture
def run_compare(tmp_path):
    def run_on_table(table, *options, exit_code=0):
        table.to_csv(path := tmp_path / "data.csv", index=False)
        return run_gamr("compare", path, "--target=Y", "--jobs=1", *options, exit_code=exit_code)

    return run_on_table


def test_compare_json_matches_python_api(table, run_compare):
    options = "--method=cart", "--method=FullModel", "--repeats=2", "--seed=3", "--json"
    output = json.loads(run_compare(table, *options).stdout)
    expected = compare(table.drop(columns="Y"), table["Y"], ["CART", "FullModel"], random_state=3)
    scores = [row["test_score"] for row in output["table"]]
    assert scores == pytest.approx(list(expected.table["test_score"]))
    assert output["table"][1]["selected"] == ["X1", "X4", "X5"]
    assert (output["n_train"], output["n_test"], len(output["runs"])) == (210, 90, 4)


def test_compare_test_file_needs_only_used_columns(table, run_compare, tmp_path):
    test = table[200:].drop(columns="X4").assign(remark=None)
    test.loc[200, "X1"] = None
    test.iloc[:, ::-1].to_csv(path := tmp_path / "test.csv", index=False)
    output = run_compare(table[:200], "--method=FullModel", "--drop=X4", f"--test={path}").stdout
    assert "200 training and 99 test rows" in output
    assert "missing value: 1 row" in output
    assert "no column 'X4'" in run_compare(table[:200], f"--test={path}", exit_code=2).stderr


def test_compare_fails_if_all_methods_fail(table, run_compare):
    counts = table.assign(Y=table["Y"].abs().round())
    result = run_compare(counts, "--method=CART", "--family=poisson", "--json", exit_code=2)
    assert "poisson" in json.loads(result.stdout)["table"][0]["failure"]
    assert "'Stepwise'" in run_compare(table, "--method=stepwize", exit_code=2).stderr
