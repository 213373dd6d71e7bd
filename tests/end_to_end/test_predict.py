"""``gamr fit`` and ``gamr predict``, and the files that commands write."""

import io
import json
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from command_line import run_gamr
from numpy.testing import assert_allclose

from gamr import GAMRegressor, load

ROW_COUNT = 200


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"case {i}" for i in range(ROW_COUNT)],
            "größe": rng.random(ROW_COUNT).round(4),
            "region": rng.choice(["01", "02", "Süd", "Nord", "West"], ROW_COUNT),
            "day": pd.Timestamp("2024-01-13")
            + pd.to_timedelta(rng.integers(300, size=ROW_COUNT), "D"),
            "years": rng.uniform(1, 3, ROW_COUNT).round(2),
        }
    )
    rate = 2 * table["größe"] + (table["region"] == "01") + table["day"].dt.day_of_year / 200
    table["Claims"] = rng.poisson(table["years"] * np.exp(rate))
    table.to_csv("data.csv", index=False)
    return table


DATA_ARGUMENTS = ("data.csv", "--target", "claims", "--categorical", "region")
POISSON_ARGUMENTS = (*DATA_ARGUMENTS, "--family", "poisson", "--exposure", "years")


def run_predict(*arguments, **options):
    return pd.read_csv(io.StringIO(run_gamr("predict", *arguments, **options).stdout))


@pytest.mark.parametrize("command", ["select --rule paper", "fit"])
def test_predict_matches_python_api(command, table):
    run_gamr(*command.split(), *POISSON_ARGUMENTS, "--save", "m.gamr")
    X, offset = table[["größe", "region", "day"]], np.log(table["years"])
    expected = GAMRegressor(family="poisson").fit(X, table["Claims"], offset=offset)

    scored = run_predict("m.gamr", "data.csv", "--id", "ID")

    assert list(scored) == ["row", "id", "prediction", "problem"]
    assert_allclose(scored["prediction"], expected.predict(X, offset), rtol=1e-8)


FILE_WRITERS = {
    "semicolons.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "windows.csv": lambda table, path: table.to_csv(
        path, index=False, encoding="cp1252", lineterminator="\r\n"
    ),
    "byte_order_mark.csv": lambda table, path: table.to_csv(
        path, index=False, encoding="utf-8-sig"
    ),
    "tabs.tsv": lambda table, path: table.to_csv(
        path, index=False, sep="\t", date_format="%d.%m.%Y"
    ),
    "spaces.csv": lambda table, path: path.write_text(
        table.to_csv(index=False).replace(",", " , ")
    ),
    "title.csv": lambda table, path: path.write_text(
        "Claims\n\n" + table.to_csv(index=False) + ",,,,,\n\n"
    ),
    "uppercase.csv": lambda table, path: table.rename(columns={"years": "YEARS"}).to_csv(
        path, index=False
    ),
    "workbook.xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2),
    "columns.parquet": lambda table, path: table.to_parquet(path),
}


@pytest.mark.parametrize("name", FILE_WRITERS)
def test_select_and_predict_are_independent_of_file_format(name, table):
    FILE_WRITERS[name](table, Path(name))
    options = (*POISSON_ARGUMENTS[1:], "--k", 4, "--fixed-k")
    expected = run_gamr("select", "data.csv", *options, "--save", "m.gamr")

    source = (name, "--encoding", "cp1252") if name == "windows.csv" else (name,)
    assert run_gamr("select", *source, *options).stdout == expected.stdout
    pd.testing.assert_frame_equal(run_predict("m.gamr", *source), run_predict("m.gamr", "data.csv"))


def test_predict_reports_error_of_each_invalid_row(table):
    run_gamr(
        "fit", *POISSON_ARGUMENTS, "--formula", "log(größe) + region + s(day)", "--save", "m.gamr"
    )
    expected = run_predict("m.gamr", "data.csv")
    new_rows = table.drop(columns="Claims").astype(str)
    invalid_cells = [
        ("größe", "", "'größe' is empty"),
        ("größe", "unknown", "'unknown', which is not a number"),
        ("größe", "inf", "is infinite"),
        ("größe", "-0.01", "log(größe)"),
        ("region", "Ost", "'Ost', which is not in the training data"),
        ("day", "soon", "not a date"),
        ("größe", "true", "'true', which is not a number"),
        ("größe", "5%", "not in the unit of the other rows"),
        ("day", "2024-02-31", "not a date"),
        ("years", "0", "not positive"),
    ]
    for row, (column, cell, _) in enumerate(invalid_cells):
        new_rows.loc[row, column] = cell
    new_rows.to_csv("new.csv", index=False)

    scored = run_predict("m.gamr", "new.csv")

    assert list(scored["row"]) == list(range(1, ROW_COUNT + 1))
    assert scored["prediction"][: len(invalid_cells)].isna().all()
    assert all(message in scored["problem"][row] for row, (*_, message) in enumerate(invalid_cells))
    assert_allclose(
        scored["prediction"][len(invalid_cells) :], expected["prediction"][len(invalid_cells) :]
    )
    assert scored["problem"][len(invalid_cells) :].isna().all()


def test_predict_matches_numeric_text_to_levels(table):
    run_gamr("fit", *DATA_ARGUMENTS, "--formula", "region", "--save", "m.gamr")
    Path("new.csv").write_text("region\n01\n02\n")
    means = table.groupby("region")["Claims"].mean()
    assert_allclose(run_predict("m.gamr", "new.csv")["prediction"], means[["01", "02"]])


@pytest.mark.parametrize(
    "overrides",
    [
        {"x": ["0.5", "2"]},
        {"x": pd.Categorical(["0.5", "2"])},
        {"code": ["1", "2.0"]},
        {"flag": ["TRUE", "0"]},
        {"flag": [1, 0]},
        {"label": [7.0, 8.0]},
        {"region": ["Su\u0308d", "NA"]},
    ],
)
@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_predict_takes_column_types_from_model(overrides, name):
    rng = np.random.default_rng(0)
    values = {
        "x": [0.5, 2],
        "code": pd.Categorical([1, 2]),
        "flag": [True, False],
        "label": ["7", "8"],
        "region": ["Süd ", "NA"],
    }
    X = pd.DataFrame(
        {k: pd.Series(v).take(rng.integers(2, size=40)).array for k, v in values.items()}
    )
    model = GAMRegressor(" + ".join(X)).fit(X, rng.random(40))
    model.save("m.gamr")
    new_rows = pd.DataFrame(values | overrides)
    new_rows.to_parquet("new.parquet")
    new_rows.to_csv("new.csv", index=False, float_format="%g")

    assert_allclose(run_predict("m.gamr", name)["prediction"], model.predict(pd.DataFrame(values)))


def test_predict_names_invalid_column_in_each_row(table):
    run_gamr("fit", *POISSON_ARGUMENTS, "--formula", "größe + region + day", "--save", "m.gamr")
    for column, cell in product(["größe", "region", "day", "years"], ["", "soon"]):
        table.head(2).assign(**{column: cell}).to_csv("new.csv", index=False)
        assert run_predict("m.gamr", "new.csv", exit_code=2)["problem"].str.contains(column).all()


def test_predict_output_formats_ids_and_empty_rows():
    run_gamr("fit", *POISSON_ARGUMENTS, "--formula", "größe", "--save", "m.gamr")
    Path("new.csv").write_text("größe,years,day\n0.1,1,2024-01-13\n,,\n0.2,1,2024-01-14\n", "utf-8")
    arguments = ("predict", "m.gamr", "new.csv")

    result = run_gamr(*arguments, "--id", "day", "--id", "DAY", "-o", "out.tsv")

    assert list(pd.read_csv("out.tsv", sep="\t")) == ["row", "day", "prediction", "problem"]
    assert "skipped 1 row" in result.stderr
    assert "End its name in" in run_gamr(*arguments, "-o", "out.xls", exit_code=2).stderr
    assert "not a number" in run_gamr(*arguments, "--exposure", "day", exit_code=2).stderr


def test_fit_ignores_invalid_cell_in_unused_column(table):
    table.assign(years=["about 2", *table["years"][1:]]).to_csv("data.csv", index=False)

    assert "'about 2' in row 2" in run_gamr("fit", *DATA_ARGUMENTS, exit_code=2).stderr
    assert "years" not in run_gamr("fit", *DATA_ARGUMENTS, "--drop", "YEARS").stdout
    assert "größe" in run_gamr("fit", *DATA_ARGUMENTS, "--formula", "größe").stdout
    assert (
        "'about 2' in row 2"
        in run_gamr("fit", *POISSON_ARGUMENTS, "--drop", "years", exit_code=2).stderr
    )


def test_fit_report_counts_incomplete_rows(table):
    table.assign(years=table["years"][3:]).to_csv("data.csv", index=False)
    run_gamr("fit", *DATA_ARGUMENTS, "--formula", "years", "--report", "out.html")
    assert "Left out 3 rows" in Path("out.html").read_text("utf-8")


def test_compare_matches_test_columns_case_insensitively(table):
    table.rename(columns=str.upper).assign(note=["x", *range(1, ROW_COUNT)]).to_csv(
        "up.csv", index=False
    )
    arguments = ("compare", *DATA_ARGUMENTS, "--method", "mRMR", "--jobs", 1, "--json", "--test")

    original, uppercase = (
        json.loads(run_gamr(*arguments, name).stdout) for name in ("data.csv", "up.csv")
    )

    assert uppercase["table"][0]["test_score"] == original["table"][0]["test_score"] > 0


def test_predict_classifier_with_missing_values_reasons_and_new_levels(table):
    table["Claims"] = np.where(table["Claims"] > table["Claims"].median(), "many", "few")
    table.loc[:79, "größe"] = np.nan
    table.to_csv("data.csv", index=False)
    options = ("--missing", "indicator", "--base", "s(region, bs='re')", "--drop", "day", "--k", 4)
    run_gamr("fit", *DATA_ARGUMENTS, *options, "--save", "m.gamr", "--no-include-data")
    table.assign(region="elsewhere").to_csv("new.csv", index=False)

    assert (
        "--adverse" in run_gamr("predict", "m.gamr", "data.csv", "--reasons", 2, exit_code=2).stderr
    )
    assert run_predict("m.gamr", "new.csv")["problem"].isna().all()
    scored = run_predict(
        "m.gamr", "new.csv", "--exclude", "region", "--reasons", 2, "--adverse", "Many"
    )

    expected = load("m.gamr").predict_proba(table, exclude="s(region)")
    assert_allclose(scored[["probability_few", "probability_many"]], expected)
    assert set(scored["prediction"]) == {"few", "many"}
    assert set(scored["reason_1"].dropna()) == {"größe", "years"}


def test_fit_matches_plain_r(table, rscript):
    result = json.loads(
        run_gamr("fit", *DATA_ARGUMENTS, "--formula", "s(years) + region", "--json").stdout
    )
    code = """
        d <- read.csv(commandArgs(TRUE))
        cat(deviance(mgcv::gam(Claims ~ s(years) + region, data = d, method = "REML")))"""
    assert result["deviance"] == pytest.approx(float(rscript(code, "data.csv")), rel=1e-6)
    assert [term["term"] for term in result["terms"]] == ["region", "s(years)"]


def test_predict_escapes_spreadsheet_formulas(table):
    table["=name"] = "=1+1"
    table["Claims"] = np.where(table["größe"] + table["years"] % 1 > 1, "@SUM(A1)", "-cmd")
    table.to_csv("data.csv", index=False)
    run_gamr("fit", *DATA_ARGUMENTS, "--formula", "größe", "--save", "m.gamr")
    for name in ("out.csv", "out.xlsx"):
        run_gamr("predict", "m.gamr", "data.csv", "--id", "=name", "-o", name)

    written = pd.read_csv("out.csv")
    assert set(written["'=name"]) == {"'=1+1"}
    assert set(written["prediction"]) == {"'@SUM(A1)", "'-cmd"}
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == "=1+1"
    assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--report", "data.csv"], "is an input"),
        (["--save", "link.csv"], "is an input"),
        (["--script", "link.R"], "is an input"),
        (["--save", "out", "--report", "./out"], "Two outputs"),
        (["--report", "nowhere/out.html"], "Cannot write"),
        (["--record", "."], "is a directory"),
    ],
)
def test_job_rejects_invalid_output_path_before_reading_data(options, message):
    for name in ("link.csv", "link.data.csv"):
        Path(name).symlink_to("data.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    result = run_gamr("select", "data.csv", "--target", "no such column", *options, exit_code=2)

    assert message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
