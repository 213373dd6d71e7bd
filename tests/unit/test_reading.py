import csv
import io
import random
import subprocess
import sys
from datetime import date
from decimal import Decimal

import click
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

from gamr._utils.name_matching import find_column
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reading import read_table
from gamr.cli.options.reading import reading_options
from gamr.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*and skipped")

STANDARD_CSV = """a b,größe,2x,a-b
Köln,1.75,3,2024-01-15
Zürich,,1200,2024-02-03
None,-0.5,17,2023-12-31
Wien,1234.5,0,2024-04-01
"""
GERMAN_CSV = STANDARD_CSV.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "a b": ["Köln", "Zürich", "None", "Wien"],
        "größe": [1.75, np.nan, -0.5, 1234.5],
        "2x": [3, 1200, 17, 0],
        "a-b": pd.to_datetime(["2024-01-15", "2024-02-03", "2023-12-31", "2024-04-01"]),
    }
)


@pytest.fixture
def table_reader(tmp_path):
    def read_content(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options)).reset_index(drop=True)

    return read_content


def format_column_csv(cells):
    return "x,id\n" + "".join(f'"{cell}",r\n' for cell in cells)


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def build_parquet(table):
    pq.write_table(table, content := io.BytesIO())
    return content.getvalue()


TEXT_VARIANTS = {
    "standard": STANDARD_CSV,
    "tabs": STANDARD_CSV.replace(",", "\t"),
    "pipes": STANDARD_CSV.replace(",", "|"),
    "decimal commas": GERMAN_CSV,
    "thousands": GERMAN_CSV.replace("1234", "1.234").replace("1200", "1.200"),
    "byte-order mark": STANDARD_CSV.encode("utf-8-sig"),
    "windows": GERMAN_CSV.replace("\n", "\r\n"),
    "old mac": STANDARD_CSV.replace("\n", "\r"),
    "excel unicode": STANDARD_CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "separator hint": "sep=;\n" + GERMAN_CSV,
    "title": "Sizes, by town\n\n" + STANDARD_CSV,
    "padded title": "Sizes;;;\n;;;\n" + GERMAN_CSV,
    "empty rows": STANDARD_CSV.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},\n" for line in STANDARD_CSV.splitlines()),
    "spaces": STANDARD_CSV.replace(",", " , ").replace("Wien", ' "Wien"'),
    "no last line end": STANDARD_CSV.rstrip(),
    "NA": STANDARD_CSV.replace(",,", ",NA,"),
    "row labels": EXPECTED.to_csv(),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_read_table_text_variants_give_same_frame(table_reader, variant):
    assert_frame_equal(table_reader(TEXT_VARIANTS[variant]), EXPECTED)


def test_read_table_workbook(table_reader):
    EXPECTED.to_excel(content := io.BytesIO(), index=False, startrow=2, startcol=1)
    assert_frame_equal(table_reader(content.getvalue(), "data.XLSX"), EXPECTED)


def test_read_table_parquet(table_reader):
    assert_frame_equal(
        table_reader(EXPECTED.set_axis([9, 2, 5, 1]).to_parquet(), "d.parquet"), EXPECTED
    )


def test_read_table_keeps_parquet_types(table_reader):
    table = pa.table({"zip": ["01067"], "price": [Decimal("1.10")], "day": [date(2024, 1, 2)]})
    row = table_reader(build_parquet(table), "d.parquet").iloc[0].tolist()
    assert row == ["01067", 1.1, pd.Timestamp("2024-01-02")]


def test_read_table_sheet_selection(table_reader):
    table = [["x", "y"], [1.234, 2]]
    assert table_reader(build_workbook(notes=[["Read me"]], data=table), "d.xlsx")[
        "x"
    ].tolist() == [1.234]
    two_sheets = build_workbook(old=table, new=[["x", "y"], [5.125, 6]])
    with pytest.raises(InputError, match=r"'old', 'new'.*--sheet"):
        table_reader(two_sheets, "d.xlsx")
    assert table_reader(two_sheets, "d.xlsx", sheet="New", decimal=",")["x"].tolist() == [5.125]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1 234,5", "\u22122"], [1234.5, -2]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["(1.5)", "2.5-", "1e-3"], [-1.5, -2.5, 0.001]),
        (["1.1%", "50 %"], [0.011, 0.5]),
        (["1.234", "Inf"], [1.234, np.inf]),
        (["TRUE", "false"], [True, False]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["=1+1", "#3", "it's"], ["=1+1", "#3", "it's"]),
    ],
)
def test_read_table_value_formats(table_reader, cells, expected):
    assert table_reader(format_column_csv(cells))["x"].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (["1/2/24", "2/13/99"], ["2024-01-02", "1999-02-13"]),
        (["01-Feb-24", "March 3, 2024"], ["2024-02-01", "2024-03-03"]),
        (["31.1.2024 14:30", "1.2.2024"], ["2024-01-31 14:30", "2024-02-01"]),
        (["2024-01-02T03:00:00+01:00", "2024-03"], ["2024-01-02 02:00", "2024-03-01"]),
    ],
)
def test_read_table_date_formats(table_reader, cells, expected):
    assert table_reader(format_column_csv(cells))["x"].tolist() == [
        pd.Timestamp(day) for day in expected
    ]


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("x;y\n1.234;1\n", "'1.234' in row 2.*--decimal", {"decimal": ","}, [1234]),
        ('x,y\n"1,234",1\n', "'1,234' in row 2.*--decimal", {"decimal": ","}, [1.234]),
        (
            "x,y\n01/02/2024,1\n",
            "--date-order",
            {"date_order": "mdy"},
            [pd.Timestamp("2024-01-02")],
        ),
        ("x,y\n1,1\n\n?,2\n", r"'x' has '\?' in row 4.*--na", {"na": ("?",)}, [1]),
        ("x,y\n1,1\n2+,2\n", "--categorical", {"categorical": (" X",)}, ["1", "2+"]),
        ("x,2020\n5,6\n", "Row 1.*--skip-rows", {"skip_rows": 0}, [5]),
        ("by,me\nx,y\n5,6\n", "'x' in row 2", {"skip_rows": 1}, [5]),
        ("k,x\na,1\nb,2\nTotal,3\n", "Row 4.*--skip-footer", {"skip_footer": 1}, [1, 2]),
        ("x,y\n" + "1,2\n" * 5 + "5,10\n", "totals", {"skip_footer": 0}, [1] * 5 + [5]),
        ("x;é\n1;2\n".encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}, [1]),
    ],
)
def test_read_table_option_resolves_ambiguity(table_reader, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        table_reader(content)
    assert table_reader(content, **options)["x"].dropna().tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("x,y, x\n1,2,3\n", "named 'x'"),
        ("1,2\n3,4\n", "column names"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Row 3 has '5' in column 3"),
        (",y\n1.5,2\n2.5,4\n", "column 1, which has no name"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Row 3 opens a quotation mark"),
        (format_column_csv(["?", "?", "?", "?", 1, 2]), r"'\?' in row 2"),
        (format_column_csv(["1.5", "2.5", "3,5"]), "'3,5' in row 4"),
        (format_column_csv(["$1", "$2", "€3"]), "'€3' in row 4"),
        (format_column_csv([f"{n} kg" for n in range(20)]), "unit"),
        (format_column_csv(["2024-01-01", "2024-02-30"]), "'2024-02-30' in row 3"),
        (format_column_csv(["2024-01-01", "soon"]), "'soon' in row 3"),
        (format_column_csv(["13/01/2024", "14/01/2024", "01/15/2024"]), "'01/15/2024' in row 4"),
        (bytes(range(256)), "--encoding"),
    ],
)
def test_read_table_error_names_cause(table_reader, content, message):
    with pytest.raises(InputError, match=message):
        table_reader(content)


@pytest.mark.parametrize("name", ["d.xlsx", "d.parquet"])
def test_read_table_rejects_corrupt_file(table_reader, name):
    with pytest.raises(InputError, match="Save it again"):
        table_reader("x,y\n1,2\n", name)


def test_read_table_rejects_duplicate_parquet_names(table_reader):
    with pytest.raises(InputError, match="named 'x'"):
        table_reader(build_parquet(pa.table([[1], [2]], names=["x", "x"])), "d.parquet")


def test_read_table_encoding_option(table_reader):
    assert list(table_reader("łąka,y\n1,2\n".encode("cp1250"), encoding="cp1250")) == ["łąka", "y"]
    for encoding in ["utf-8", "nonsense"]:
        with pytest.raises(InputError, match="--encoding"):
            table_reader(STANDARD_CSV.encode("cp1252"), encoding=encoding)


def test_read_table_does_not_expand_glob(table_reader, tmp_path):
    assert_frame_equal(table_reader(STANDARD_CSV, "[a]*.csv"), EXPECTED)
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "*.csv")


def test_read_table_keeps_rows_with_missing_values(table_reader):
    frame = table_reader("x,y\nNA,NA\n-999.0,true\n1,\n", na=("-999",))
    assert frame.isna().to_numpy().tolist() == [[True, True], [True, False], [False, True]]


def test_read_table_categorical_codes(table_reader):
    frame = table_reader("x,y\n2,1.1\n10,1.10\n,2\n", categorical=("x", "y"))
    assert frame["x"].cat.categories.tolist() == [2, 10]
    assert frame["y"].cat.categories.tolist() == ["1.1", "1.10", "2"]


def test_read_table_finds_invalid_cell_in_last_row(table_reader):
    with pytest.raises(InputError, match="'oops' in row 5002"):
        table_reader(format_column_csv([*range(5000), "oops"]))


@pytest.mark.parametrize("seed", range(60))
def test_read_table_random_round_trip(table_reader, seed):
    rng = random.Random(seed)
    separator, decimal = rng.choice([",.", ",,", ";,", ";.", "\t.", "\t,", "|."])
    words = ["a, b", "it's", 'say "hi"', "c;d", "two\nlines", "né", "größe", "plain"]
    row_count = rng.choice([8, 30, 100])
    columns = {
        f"x{j}": [rng.gauss() * 10.0 ** rng.randint(-20, 20) for _ in range(row_count)]
        for j in range(rng.randint(2, 4))
    }
    if rng.random() < 0.5:
        columns["text"] = rng.choices(words, k=row_count)
    expected = pd.DataFrame(columns)[rng.sample(list(columns), len(columns))]
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = expected.to_csv(sep=separator, decimal=decimal, quoting=quoting, index=False)
    content = (rng.choice(["", "A title\n\n"]) + text).encode(rng.choice(["utf-8", "utf-16"]))
    assert_frame_equal(table_reader(content), expected, check_exact=True)


def test_find_column_exact_and_normalized_names():
    frame = pd.DataFrame(columns=["Age", "AGE", "Größe cm", "Cement"])
    assert find_column(frame, "AGE") == "AGE"
    assert find_column(frame, " GRÖSSE  cm ") == "Größe cm"
    with pytest.raises(InputError, match="'Age', 'AGE'"):
        find_column(frame, "age")
    with pytest.raises(InputError, match="nearest names are 'Cement'"):
        find_column(frame, "cemnet")


def test_reading_options_are_bundled():
    @click.command()
    @click.option("--before")
    @reading_options
    @click.option("--after")
    def return_arguments(before, read_options, after):
        return before, read_options, after

    arguments = "--before 1 --after 2 --decimal , --categorical a --categorical b"
    result = CliRunner().invoke(return_arguments, arguments, standalone_mode=False)
    assert result.return_value == ("1", ReadOptions(decimal=",", categorical=("a", "b")), "2")


def test_reading_options_import_does_not_load_pandas():
    code = "import sys, gamr.cli.options.reading; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
