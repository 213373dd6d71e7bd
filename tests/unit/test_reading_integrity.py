"""No row is lost or added, and no value changes its meaning, between a file and its table."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reading import read_table
from gamr.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*and skipped")


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options)).reset_index(drop=True)

    return write_and_read


@pytest.fixture
def sales():
    rng = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "shop": rng.choice(["north", "south"], 80),
            "units": rng.integers(1, 50, 80),
            "profit": rng.normal(1, 5, 80).round(2),
        }
    )


def insert_row(frame, index, row):
    return pd.concat([frame[:index], pd.DataFrame([row]), frame[index:]])


@pytest.mark.parametrize("separator", [",", "\t", ";", ", "])
@pytest.mark.parametrize("column_index", [0, 1, 2])
@pytest.mark.parametrize("closing_index", [6, 70])
def test_quotes_enclosing_rows_are_rejected(read_content, separator, column_index, closing_index):
    rows = [["a", "b", "c"], *(["u", "v", "w"] for _ in range(80))]
    rows[5][column_index], rows[closing_index][column_index] = '"open', 'inch"'
    with pytest.raises(InputError, match="Row 6 opens a quotation mark"):
        read_content("\n".join(map(separator.join, rows)))


def test_multiline_prose_is_one_cell(read_content, sales):
    sales.loc[3, "shop"] = 'First, a line,\nand then, "another", at 5'
    assert_frame_equal(read_content(sales), sales)


@pytest.mark.parametrize("value", ["a|b", "1;3", "x\ty"])
def test_separator_character_in_every_row(read_content, sales, value):
    assert_frame_equal(read_content(sales.assign(shop=value)), sales.assign(shop=value))


def test_titles_with_commas_above_decimal_commas(read_content, sales):
    titles = "Sales, net\nMonday, 3 May\nby shop, in EUR\n"
    content = titles + sales.to_csv(sep=";", decimal=",", index=False)
    assert_frame_equal(read_content(content), sales)


def test_short_rows_and_late_trailing_separators(read_content):
    frame = read_content("x;y\n3\n" + "1;2\n" * 100 + "4;5;;;\n")
    assert frame.fillna(0).to_numpy().tolist() == [[3, 0], *[[1, 2]] * 100, [4, 5]]


@pytest.mark.parametrize("index", [0, 37, 80])
@pytest.mark.parametrize("label", ["Total", "合計", None])
@pytest.mark.parametrize("columns", [["units", "profit"], ["units"]])
def test_totals_row_is_refused_anywhere(read_content, sales, index, label, columns):
    frame = insert_row(sales, index, {"shop": label, **sales[columns].sum()})
    frame = insert_row(frame, 81, {"shop": "Source: survey"})
    for options in ({}, {"skip_footer": 1}):
        with pytest.raises(InputError, match=f"Row {index + 2} contains the totals"):
            read_content(frame, **options)


def test_grand_total_with_subtotals_is_refused(read_content, sales):
    frame = sales
    for index, part in [(80, sales), (80, sales[40:]), (40, sales[:40])]:
        frame = insert_row(frame, index, {"shop": "all", **part[["units", "profit"]].sum()})
    with pytest.raises(InputError, match="Row 83 contains the totals"):
        read_content(frame.to_parquet(), "data.parquet")


@pytest.mark.parametrize("group_sizes", [(40, 40), (1, 30, 2, 47), (2,) * 40])
@pytest.mark.parametrize("is_above", [False, True])
def test_subtotals_without_grand_total_are_refused(read_content, sales, group_sizes, is_above):
    parts = []
    for _, group in sales.groupby(np.repeat(range(len(group_sizes)), group_sizes)):
        subtotal = pd.DataFrame([{"shop": "all", **group[["units", "profit"]].sum()}])
        parts += [subtotal, group] if is_above else [group, subtotal]
    frame = pd.concat(parts, ignore_index=True)
    with pytest.raises(InputError, match="contains the totals") as error:
        read_content(frame)
    assert frame.shop[int(re.search(r"Row (\d+)", str(error.value))[1]) - 2] == "all"
    assert len(read_content(frame, skip_footer=0)) == len(frame)


def test_skip_footer_applies_to_typed_file(read_content, sales):
    content = insert_row(sales, 80, {"shop": "Total", "units": sales.units.sum()}).to_parquet()
    with pytest.warns(UserWarning, match="read 80 rows, and skipped 1 row below"):
        assert_frame_equal(read_content(content, "d.parquet", skip_footer=1), sales)
    with pytest.raises(InputError, match="no rows"):
        read_content(content, "d.parquet", skip_footer=90)


def test_coincidental_sums_are_data(read_content):
    rng = np.random.default_rng(0)
    for values in [
        rng.choice([-1, 1], (30, 6)),
        rng.poisson(0.1, (60, 40)),
        rng.pareto(0.7, (30, 40)),
        2 ** np.arange(20)[:, None],
        np.tile([5, 10, 15, 20, 50, 100], 5)[:, None],
        1e6 + np.arange(30)[:, None],
        np.repeat(rng.random((15, 3)), 2, axis=0),
        rng.integers(1, 8, (14, 200)),
    ]:
        assert len(read_content(pd.DataFrame(values).add_prefix("x"))) == len(values)


def test_skipped_rows_are_counted_by_reason(read_content):
    expected = "read 2 rows, and skipped 2 rows above.*, 3 rows with only empty.* and 1 row below"
    with pytest.warns(UserWarning, match=expected):
        read_content("Title\n\nx,y\n\n1,2\n,\n\n3,5\nA note\n", skip_footer=1)


def test_unicode_forms_are_one_category(read_content):
    labels = ["São Tomé", unicodedata.normalize("NFD", "São Tomé"), "São\u00a0Tomé", "São Tomé"]
    frame = pd.DataFrame({"x": labels})
    assert set(read_content(frame).x) == {"São Tomé"}
    assert set(read_content(frame.astype("category").to_parquet(), "d.pq").x) == {"São Tomé"}


def test_letter_case_needs_an_option(read_content):
    frame = pd.DataFrame({"genotype": ["Aa", "AA", "Aa", "aa"]})
    with pytest.raises(InputError, match=r"'Aa' and 'AA' \(row 3\).*--letter-case"):
        read_content(frame)
    assert list(read_content(frame, letter_case="merge").genotype) == ["Aa"] * 4
    assert_frame_equal(read_content(frame, letter_case="keep"), frame)


def test_na_as_a_label(read_content):
    frame = pd.DataFrame({"country": ["NA", "ZA", None], "y": [1, 2, 4]})
    assert read_content(frame).country.count() == 1
    assert_frame_equal(read_content(frame, not_na=("NA",)), frame)
    assert_frame_equal(read_content(frame.to_parquet(), "d.parquet"), frame)


def test_leading_zeros_are_codes(read_content):
    content = "zip,x\n02134,0.5\n94110,00.25\n"
    assert read_content(content).to_dict("list") == {"zip": ["02134", "94110"], "x": [0.5, 0.25]}
    assert list(read_content(content, numeric=("zip",)).zip) == [2134, 94110]
    with pytest.raises(InputError, match="'a' in row 2"):
        read_content("x\na\nb\n", numeric=("x",))


def test_long_integers_stay_distinct(read_content):
    codes = [str(10**18 + index) for index in (1, 2, 1)]
    assert list(read_content(pd.DataFrame({"account": codes})).account) == codes


@pytest.mark.parametrize(
    ("content", "separator"), [('x§y\n1§"a§ b"\n', "§"), (' x    y\n 1   "a§ b"\n', " ")]
)
def test_uncommon_separator(read_content, content, separator):
    assert read_content(content, separator=separator).to_dict("list") == {"x": [1], "y": ["a§ b"]}


def test_compact_dates(read_content):
    days = pd.date_range("2024-01-25", periods=40, unit="us")
    frame = pd.DataFrame({"day": days.strftime("%Y%m%d").astype(int), "id": range(40)})
    frame["id"] += 20_240_001
    expected = frame.assign(day=days)
    assert_frame_equal(read_content(frame), expected)
    assert_frame_equal(read_content(frame.to_parquet(), "d.parquet"), expected)
    assert_frame_equal(read_content(frame, numeric=("day",)), frame)
    frame.loc[3, "day"] = 20240230
    with pytest.raises(InputError, match="'20240230' in row 5"):
        read_content(frame)


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le"])
def test_encoding_is_never_guessed(read_content, encoding):
    content = "town,y\nGyőr,1\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_content(content)
    assert read_content(content, encoding=encoding).town[0] == "Győr"
