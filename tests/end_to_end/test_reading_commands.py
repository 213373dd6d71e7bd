"""The types that the reader infers hold across training, test and prediction files."""

import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from command_line import run_gamr


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"x": rng.random(60).round(4), "zip": ["02134", "94110", "60614"] * 20})
    return frame.assign(y=(3 * frame.x + (frame.zip == "94110") + rng.normal(0, 0.1, 60)).round(4))


def predict_values(*arguments):
    output = run_gamr("predict", "model.gamr", *arguments).stdout
    return pd.read_csv(io.StringIO(output)).prediction.to_numpy()


def list_checkpoint_keys(path):
    with closing(sqlite3.connect(path)) as connection:
        return {key for (key,) in connection.execute("SELECT key FROM work")}


def test_predict_reads_codes_dates_and_labels_as_in_training(table):
    days = pd.date_range("2024-01-01", periods=60, freq="5D").strftime("%Y%m%d").astype(int)
    table = table.assign(day=np.random.default_rng(0).permutation(days), sex=["f", "m"] * 30)
    table.to_csv("train.csv", index=False)
    run_gamr("fit", "train.csv", "--target=y", "--k=3", "--save=model.gamr")
    expected = predict_values("train.csv")[[1, 2]]
    assert np.isfinite(expected).all()

    rows = table.loc[[1, 2]]
    rows.assign(sex=rows.sex.str.upper()).to_csv("new.csv", index=False)
    assert predict_values("new.csv", "--letter-case=merge") == pytest.approx(expected)
    labels = {"sex": {1: "m", 2: "f"}}
    pyreadstat.write_sav(rows.assign(sex=[1, 2]), "new.sav", variable_value_labels=labels)
    assert predict_values("new.sav") == pytest.approx(expected)


def test_predict_reuses_letter_case_of_fit(table):
    table[["x", "y"]].assign(smoker=["No", "Yes", "Yes", "yes"] * 15).to_csv("a.csv", index=False)
    run_gamr("fit", "a.csv", "--target=y", "--k=3", "--letter-case=merge", "--save=model.gamr")
    Path("new.csv").write_text("x,smoker\n0.5,Yes\n0.5,yes\n")
    first, second = predict_values("new.csv")
    assert second == pytest.approx(first)
    assert np.isnan(predict_values("new.csv", "--letter-case=keep")[1])


def test_predict_keeps_labelled_ids_and_rejects_only_unlabelled_codes(table):
    table[["x", "y"]].assign(sex=["f", "m"] * 30).to_csv("train.csv", index=False)
    run_gamr("fit", "train.csv", "--target=y", "--k=3", "--save=model.gamr")
    rows = pd.DataFrame({"site": [7, 8, 9], "x": 0.5, "sex": [1, 2, 3]})
    labels = {"sex": {1: "m", 2: "f"}, "site": {7: "clinic", 8: "clinic", 9: "home"}}
    pyreadstat.write_sav(rows, "new.sav", variable_value_labels=labels)
    output = run_gamr("predict", "model.gamr", "new.sav", "--id=site").stdout
    scores = pd.read_csv(io.StringIO(output))
    assert list(scores.site) == [7, 8, 9]
    assert list(scores.prediction.notna()) == [True, True, False]


def test_training_and_prediction_number_rows_alike(table):
    table.loc[30, "y"] = 50
    header, *lines = table[["x", "y"]].to_csv(index=False).splitlines()
    Path("data.csv").write_text("\n".join(["Title", header, *lines[:5], "", ",", *lines[5:]]))
    run_gamr("fit", "data.csv", "--target=y", "--k=3", "--save=model.gamr", "--report=fit.html")
    output = run_gamr("predict", "model.gamr", "data.csv", "--id=y").stdout
    assert pd.read_csv(io.StringIO(output)).set_index("y").row[50] == 33
    influence_table = Path("fit.html").read_text().partition("Deviance residual</th>")[2]
    assert re.search(r">(\d+)<", influence_table)[1] == "33"


def test_compare_keeps_codes_if_the_test_file_has_no_leading_zero(table):
    table.to_csv("train.csv", index=False)
    table[table.zip != "02134"].to_csv("test.csv", index=False)
    table[table.zip != "02134"].to_parquet("test.parquet")
    options = ["train.csv", "--target=y", "--method=Stepwise", "--jobs=1", "--json"]
    outputs = [run_gamr("compare", *options, f"--test=test.{kind}") for kind in ("csv", "parquet")]
    first, second = (json.loads(output.stdout)["table"][0] for output in outputs)
    assert first["test_r2"] == second["test_r2"] > 0.9


@pytest.mark.parametrize(("command", "limit"), [("select", "1,000"), ("fit", "of 3 rows")])
def test_too_many_columns(table, command, limit):
    pd.DataFrame(np.eye(3, 1002)).add_prefix("c").to_csv("wide.csv", index=False)
    assert limit in run_gamr(command, "wide.csv", "--target=c0", exit_code=2).stderr


def test_checkpoint_keys_differ_for_a_reinterpreted_column(table):
    table.to_csv("codes.csv", index=False)
    table.assign(zip="z" + table.zip).to_csv("text.csv", index=False)
    for name in ("codes", "text"):
        options = ["--target=y", "--method=Stepwise", "--jobs=1", f"--checkpoint={name}.db"]
        run_gamr("compare", f"{name}.csv", *options)
    assert list_checkpoint_keys("codes.db")
    assert list_checkpoint_keys("codes.db").isdisjoint(list_checkpoint_keys("text.db"))


def test_checkpoint_without_encoding_resumes_with_cp1252(table):
    table[["x", "y"]].to_csv("data.csv", index=False)
    arguments = ["select", "data.csv", "--target=y", "--k=3", "--jobs=1", "--checkpoint=job.db"]
    run_gamr(*arguments)
    content = Path("job.db").read_bytes()
    run_gamr(*arguments, "--encoding=cp1252")
    assert Path("job.db").read_bytes() == content
    assert "other data" in run_gamr(*arguments, "--encoding=cp1250", exit_code=2).stderr
