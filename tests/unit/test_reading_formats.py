"""Archives, the formats of statistical software, and the limits on their size."""

import bz2
import gzip
import struct
import subprocess
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from gamr.cli.io import limits
from gamr.cli.io.file_formats import read_raw_table
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reading import read_table
from gamr.errors import InputError

TABLE = pd.DataFrame({"x": [0.5, None, 2.25], "name": ["ab", "cd", "ab"]}, index=[1, 2, 3])
WRITERS = {
    **{
        f"csv.{codec}": lambda frame, path: frame.to_csv(path, index=False)
        for codec in ("gz", "bz2", "xz", "zip")
    },
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_format_round_trip_and_truncation(tmp_path, suffix):
    WRITERS[suffix](TABLE, path := tmp_path / f"data.{suffix}")
    assert_frame_equal(read_table(path), TABLE)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match="Save it again"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(tmp_path, suffix):
    codes = pd.DataFrame({"answer": [2, 1, 9], "income": [10, 999, 25]})
    labels = {"answer": {1: "yes", 2: "no", 9: "refused"}, "income": {999: "refused"}}
    path = tmp_path / f"data.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(codes, path, variable_value_labels=labels)
    with pytest.warns(UserWarning, match="'income' keeps its codes.*refused"):
        frame = read_table(path)
    assert frame.to_dict("list") == {"answer": ["no", "yes", "refused"], "income": [10, 999, 25]}
    frame = read_table(path, ReadOptions(na=("refused",)))
    assert frame.isna().to_numpy().tolist() == [[False, False], [False, True], [True, False]]
    assert list(read_table(path, ReadOptions(numeric=("answer", "income"))).answer) == [2, 1, 9]
    frame = read_table(path, ReadOptions(categorical=("income",)))
    assert list(frame.income) == ["10", "refused", "25"]


def test_rds_written_by_r(tmp_path):
    code = """
    frame <- data.frame(
      count = c(1L, NA, 5L), flag = c(TRUE, NA, FALSE), country = c("NA", NA, "ZA"),
      size = factor(c("small", NA, "big"), c("small", "big")),
      day = as.Date(c("2024-01-31", NA, "1960-02-03")),
      time = as.POSIXct(c("2024-01-31 12:00:00", NA, NA), tz = "Europe/Berlin")
    )
    frame$sex <- structure(c(2, 1, NA), labels = c(m = 1, f = 2), class = "haven_labelled")
    class(frame) <- c("tbl_df", "tbl", "data.frame")
    saveRDS(frame, "frame.rds")
    saveRDS(1:3, "vector.rds", compress = "xz")"""
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True)
    frame = read_table(tmp_path / "frame.rds")
    assert {name: frame[name].dropna().tolist() for name in frame} == {
        "count": [1, 5],
        "flag": [True, False],
        "country": ["NA", "ZA"],
        "size": ["small", "big"],
        "day": [pd.Timestamp("2024-01-31"), pd.Timestamp("1960-02-03")],
        "time": [pd.Timestamp("2024-01-31 11:00", tz="UTC")],
        "sex": ["f", "m"],
    }
    options = ReadOptions(numeric=("sex",))
    assert read_table(tmp_path / "frame.rds", options).sex.dropna().tolist() == [2, 1]
    with pytest.raises(InputError, match="not hold a data frame"):
        read_table(tmp_path / "vector.rds")


def test_zip_needs_exactly_one_visible_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("export/data.parquet", TABLE.to_parquet())
        archive.writestr("__MACOSX/export/._data.parquet", "metadata")
    assert_frame_equal(read_table(path), TABLE)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", "x\n1\n")
    with pytest.raises(InputError, match="2 files"):
        read_table(path)


def test_archive_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    content = b"x\n" + b"1" * 1_000_000
    (tmp_path / "data.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    for name in ("data.gz", "data.zip"):
        with pytest.raises(InputError, match="unpacks to"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(("column", "row"), [(16_384, 1_048_576), (26, 900_000)])
def test_distant_workbook_cell(tmp_path, column, row):
    workbook = openpyxl.Workbook()
    workbook.active.append(["x", "y"])
    workbook.active.append([1, 2])
    workbook.active.cell(row, column).number_format = "0.0"
    workbook.save(path := tmp_path / "data.xlsx")
    assert len(read_table(path)) == 1
    workbook.active.cell(row, column, "distant")
    workbook.save(path)
    with pytest.raises(InputError, match=f"row {row:,} and column {column:,}"):
        read_table(path)


def test_distant_ods_cell(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    with zipfile.ZipFile(path := tmp_path / "data.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            f"<table:table><table:table-row>{cell}</table:table-row>"
            '<table:table-row table:number-rows-repeated="999998"/><table:table-row>'
            f'<table:table-cell table:number-columns-repeated="89"/>{cell}</table:table-row>'
            "</table:table>",
        )
    with pytest.raises(InputError, match="row 1,000,000 and column 90"):
        read_table(path)


def encode_xlsb_record(record_type, payload=b""):
    def encode_integer(value):
        return bytes([value] if value < 128 else [value & 127 | 128, value >> 7])

    return encode_integer(record_type) + encode_integer(len(payload)) + payload


def write_xlsb(path, cells):
    """Write the text ``cells``, which are keyed by 0-based row and column, as one sheet."""

    def encode_text(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = encode_xlsb_record(148, bytes(16)) + encode_xlsb_record(145)
    for (row, column), text in cells.items():
        sheet += encode_xlsb_record(0, struct.pack("<I13x", row))
        sheet += encode_xlsb_record(6, struct.pack("<I4x", column) + encode_text(text))
    sheet_entry = encode_xlsb_record(156, bytes(8) + encode_text("r1") + encode_text("data"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.bin", sheet + encode_xlsb_record(146))
        archive.writestr(
            "xl/workbook.bin", sheet_entry + encode_xlsb_record(144) + encode_xlsb_record(132)
        )
        for name, kind, target in [
            ("_rels/.rels", "officeDocument", "xl/workbook.bin"),
            ("xl/_rels/workbook.bin.rels", "worksheet", "worksheets/sheet1.bin"),
        ]:
            archive.writestr(
                name,
                f'<Relationships><Relationship Id="r1" Target="{target}" Type="http://schemas.'
                f'openxmlformats.org/officeDocument/2006/relationships/{kind}"/></Relationships>',
            )


def test_distant_xlsb_cell(tmp_path):
    cells = {(0, 0): "x", (0, 1): "y", (1, 0): "1", (1, 1): "long" * 50}
    write_xlsb(path := tmp_path / "data.xlsb", cells)
    assert read_table(path).to_dict("list") == {"x": [1], "y": ["long" * 50]}
    write_xlsb(path, cells | {(899_999, 25): "distant"})
    with pytest.raises(InputError, match="row 900,000 and column 26"):
        read_table(path)


def test_zip_of_bzip2_with_small_blocks(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv.bz2", bz2.compress(TABLE.to_csv(index=False).encode(), 1))
    assert_frame_equal(read_table(path), TABLE)


def test_labelled_text_codes_with_missing_value(tmp_path):
    codes, labels = pd.DataFrame({"sex": ["m", "", "f"]}), {"sex": {"m": "male", "f": "female"}}
    pyreadstat.write_sav(codes, path := tmp_path / "data.sav", variable_value_labels=labels)
    assert read_table(path).sex.dropna().to_dict() == {1: "male", 3: "female"}


def test_nested_column_is_an_error_only_if_used(tmp_path):
    TABLE.assign(tags=[[1], [], [2, 3]]).to_parquet(path := tmp_path / "data.parquet")
    with pytest.raises(InputError, match=r"'tags' has lists.*--drop"):
        read_table(path)
    assert_frame_equal(
        read_table(path, ReadOptions(na=("?",)), lambda _: ["tags"])[[*TABLE]], TABLE
    )


def test_too_many_cells_in_a_late_row(tmp_path):
    (path := tmp_path / "data.csv").write_text("x,y\n" + "1,2\n" * 100 + "," * 20_000)
    with pytest.raises(InputError, match="16,384 columns"):
        read_table(path)


def test_source_cells_are_unaltered(tmp_path):
    (path := tmp_path / "data.csv").write_text("id,x\n 007 ,1\n,\nNA,2\n")
    with pytest.warns(UserWarning, match="1 row with only empty cells"):
        assert read_raw_table(path, ReadOptions()).source.id.to_dict() == {2: " 007 ", 4: "NA"}
    ids = pa.array([2**62 + 1, None])
    pq.write_table(pa.table({"id": ids}), path := tmp_path / "data.parquet")
    assert pa.array(read_raw_table(path, ReadOptions()).source.id).to_pylist() == ids.to_pylist()
