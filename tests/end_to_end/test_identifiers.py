"""``predict --id`` copies each value exactly, between all input and output formats."""

import csv
import json
import unicodedata
import uuid
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from command_line import run_gamr
from pyarrow import feather
from python_calamine import CalamineWorkbook

from gamr import GAMRegressor

ROW_COUNT = 24
OUTPUT_FORMATS = ("csv", "tsv", "xlsx", "parquet", "stdout", "json")
SPECIAL_TEXTS = ["NA", "nan", "null", " a\u3000b\u00a0", "e\u0301", 'a,"b"\t;', "#N/A", "a\nb"]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("identifiers") / "model.gamr"
    x = np.linspace(0, 1, 20)
    GAMRegressor("x").fit(pd.DataFrame({"x": x}), np.sin(x)).save(path)
    return path


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw_identifiers(rng):
    """Return the text of random identifiers of each kind."""
    characters = [
        character
        for character in map(chr, rng.integers(0xA0, 0x20000, 1000))
        if unicodedata.category(character) not in ("Cs", "Cn")
    ]
    integers = rng.integers(10**18, 2**63, ROW_COUNT).tolist()
    texts = ["".join(rng.choice(characters, 6)) for _ in range(ROW_COUNT - len(SPECIAL_TEXTS))]
    return {
        "long_id": [str(value) for value in integers],
        "short_id": [str(value % 10**9) for value in integers],
        "decimal_id": [f"{value}.{value % 100:02}0" for value in integers],
        "uuid_id": [str(uuid.UUID(bytes=rng.bytes(16))) for _ in integers],
        "padded_id": [f"{value % 1000:06}" for value in integers],
        "text_id": rng.permutation(np.array([*SPECIAL_TEXTS, *texts], object)).tolist(),
    }


def build_arrow_table(frame):
    types = {
        "long_id": (int, pa.int64()),
        "short_id": (int, pa.int32()),
        "decimal_id": (Decimal, pa.decimal128(30, 3)),
        "uuid_id": (lambda text: uuid.UUID(text).bytes, pa.uuid()),
    }
    typed = {name: pa.array(map(parse, frame[name]), kind) for name, (parse, kind) in types.items()}
    return pa.table({name: list(column) for name, column in frame.items()} | typed)


def write_input(frame, path, rscript):
    """Write ``frame`` in the format of ``path``, with that format's own types where it has them."""
    with_doubles = frame.astype({"short_id": float})
    match path.suffix:
        case ".csv" | ".gz" | ".zip":
            frame.to_csv(path, index=False)
        case ".tsv":
            frame.to_csv(path, index=False, sep="\t")
        case ".xlsx":
            workbook = openpyxl.Workbook()
            for row in [frame.columns, *with_doubles.itertuples(index=False)]:
                workbook.active.append(list(row))
            for cell in workbook.active["F"]:
                cell.data_type = "s"  # openpyxl takes "#N/A" for an error value.
            workbook.save(path)
        case ".parquet":
            pq.write_table(build_arrow_table(frame), path)
        case ".feather":
            feather.write_feather(build_arrow_table(frame), path)
        case ".dta":
            with_doubles.to_stata(path, write_index=False, version=118)
        case ".sav":
            pyreadstat.write_sav(with_doubles, path)
        case ".xpt":
            pyreadstat.write_xport(with_doubles, path)
        case ".rds":
            frame.to_csv("source.csv", index=False)
            code = """
                classes <- c("character", "numeric", rep("character", 4), "numeric")
                data <- read.csv(
                  "source.csv", colClasses = classes, na.strings = NULL, encoding = "UTF-8")
                saveRDS(data, commandArgs(TRUE))"""
            rscript(code, path)


def run_predict(model_path, input_path, names, output_format):
    """Return the columns of the output, read without gamr's readers."""
    arguments = ["predict", model_path, input_path, *(f"--id={name}" for name in names)]
    path = Path(f"out.{output_format}")
    if output_format == "json":
        rows = json.loads(run_gamr(*arguments, "--json").stdout)["predictions"]
        return {name: [row[name] for row in rows] for name in rows[0]}
    if output_format == "stdout":
        path.write_bytes(run_gamr(*arguments).stdout_bytes)
    else:
        run_gamr(*arguments, "--output", path)
    if output_format == "parquet":
        return pq.read_table(path).to_pydict()
    if output_format == "xlsx":
        workbook = CalamineWorkbook.from_path(path)
        rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file, delimiter="\t" if output_format == "tsv" else ","))
    return {name: values for name, *values in zip(*rows, strict=True)}


@pytest.mark.parametrize(
    ("seed", "suffix"),
    list(enumerate("csv tsv csv.gz csv.zip xlsx parquet feather dta sav xpt rds".split())),  # noqa: SIM905
)
def test_identifiers_round_trip_between_formats(seed, suffix, model_path, rscript):
    rng = np.random.default_rng(seed)
    expected = draw_identifiers(rng)
    path = Path(f"in.{suffix}")
    write_input(pd.DataFrame(expected | {"x": rng.random(ROW_COUNT)}), path, rscript)

    for output_format in OUTPUT_FORMATS:
        output = run_predict(model_path, path, expected, output_format)

        # A workbook stores every number as a double, as do some of the input formats.
        if output_format in ("xlsx", "parquet"):
            output["short_id"] = [
                f"{value:.15g}" if isinstance(value, float) else value
                for value in output["short_id"]
            ]
        actual = {name: list(map(str, output[name])) for name in expected}
        assert actual == expected, output_format


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([2**64 - 1, None], pa.uint64()), ["18446744073709551615", ""]),
        (pa.array([-(10**18) - 1, 7]), ["-1000000000000000001", "7"]),
        (pa.array([Decimal("1E-10"), None]), ["0.0000000001", ""]),
        (pa.array([b"\xff\x00", None]), ["ff00", ""]),
        (pa.array(["007", None]).dictionary_encode(), ["007", ""]),
        (pa.array(["a\rb\x1b[0m", "_x000D_"]), ["a\rb\x1b[0m", "_x000D_"]),
        (pa.array([datetime(2024, 1, 2, tzinfo=UTC), None]), ["2024-01-02 00:00:00+00:00", ""]),
        (pa.array([date(1850, 1, 2), date(2024, 1, 2)]), ["1850-01-02", "2024-01-02"]),
    ],
)
def test_arrow_types_are_exact_text_in_csv_and_xlsx(array, expected, model_path):
    pq.write_table(pa.table({"x": [0.1, 0.2], "id": array}), "in.parquet")

    for output_format in ("csv", "xlsx"):
        assert run_predict(model_path, "in.parquet", ["id"], output_format)["id"] == expected
    assert run_predict(model_path, "in.parquet", ["id"], "parquet")["id"] == array.to_pylist()
    assert len(pd.read_parquet("out.parquet")) == 2


def test_parquet_output_keeps_types_and_nullable_integers(model_path):
    table = pa.table({"x": [0.1, 0.2], "id": [2**62 + 1, None], "code": [Decimal("1.50")] * 2})
    pq.write_table(table, "in.parquet")

    run_predict(model_path, "in.parquet", ["id", "code"], "parquet")

    assert pq.read_table("out.parquet", columns=["id", "code"]) == table.select(["id", "code"])
    assert int(pd.read_parquet("out.parquet")["id"][0]) == 2**62 + 1


def test_floats_keep_their_shortest_digits(model_path):
    columns = {"double": [0.1 + 0.2, 1e-7], "single": pa.array([0.1, 3], pa.float32())}
    pq.write_table(pa.table({"x": [0.1, 0.2]} | columns), "in.parquet")

    text, cells = (run_predict(model_path, "in.parquet", columns, name) for name in ("csv", "xlsx"))

    assert (text["double"], text["single"]) == (["0.30000000000000004", "0.0000001"], ["0.1", "3"])
    assert (cells["double"], cells["single"]) == ([0.1 + 0.2, 1e-7], [0.1, 3])


def test_workbook_column_of_mixed_types(model_path):
    pd.DataFrame({"x": [0.1, 0.2, 0.3], "id": [12, "A7", None]}).to_excel("in.xlsx", index=False)
    expected = {"xlsx": [12, "A7", ""], "csv": ["12", "A7", ""], "parquet": ["12", "A7", None]}

    assert {
        key: run_predict(model_path, "in.xlsx", ["id"], key)["id"] for key in expected
    } == expected


def test_formulas_stay_text_and_signed_numbers_are_unchanged(model_path):
    formulas, numbers = ["=1+1", "\t=1", "@A1", "-1+A1", "+A1"], ["-5", "+1.5", "-1e5", "-"]
    pd.DataFrame({"x": 0.5, "id": formulas + numbers}).to_parquet("in.parquet")

    text, cells = (run_predict(model_path, "in.parquet", ["id"], name) for name in ("csv", "xlsx"))

    assert text["id"] == [f"'{formula}" for formula in formulas] + numbers
    assert cells["id"] == formulas + numbers
    assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")


def test_text_that_exceeds_a_cell_is_rejected(model_path):
    pd.DataFrame({"x": [0.5], "id": "a" * 40_000}).to_parquet("in.parquet")
    result = run_gamr("predict", model_path, "in.parquet", "--id=id", "-o", "o.xlsx", exit_code=2)
    assert "40,000 characters" in result.stderr


def test_id_names_do_not_collide_with_output_columns(model_path):
    Path("in.csv").write_text("x,row,row_\n0.1,a,b\n")
    output = run_predict(model_path, "in.csv", ["row", "row_"], "csv")
    assert (output["row"], output["row__"], output["row_"]) == (["1"], ["a"], ["b"])


def test_every_input_row_is_scored_rejected_or_counted_as_empty(model_path):
    Path("in.csv").write_text("x,id\n,\n0.1,a\n\n,b\n,\n0.2,c\n")

    result = run_gamr("predict", model_path, "in.csv", "--id=id", "--json")

    rows = json.loads(result.stdout)["predictions"]
    assert [(row["row"], row["id"]) for row in rows] == [(2, "a"), (4, "b"), (6, "c")]
    assert "skipped 3 rows" in result.stderr
    assert "1 of 3 rows could not be scored. Row 4:" in result.stderr
