"""The encoding of new rows, from each kind of container."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gamr import GamrWarning, InputError
from gamr._utils.json_codec import from_json, to_json
from gamr.prediction.columns import InputColumn
from gamr.prediction.encoding import RowEncoder
from gamr.prediction.missing import MissingValueRules
from gamr.prediction.tables import InputSchema, Table
from gamr.prediction.vectors import Vector

ZONE = dt.timezone(dt.timedelta(hours=6))
ENCODER = RowEncoder(
    columns=(
        InputColumn("x", "x_", "number"),
        InputColumn("x missing", "missing_", "number"),
        InputColumn("x = -9", "special_", "number"),
        InputColumn("size", "size_", "category", ("L", "S")),
        InputColumn("flag", "flag_", "category", (False, True)),
        InputColumn("time", "time_", "time", time_type="aware"),
    ),
    ranges={"x_": (0, 9), "missing_": (0, 1), "special_": (0, 1), "time_": (0, 9)},
    missing_rules=MissingValueRules(
        {"x": (-9, -8)}, {"x": 4}, {"x missing": (("x", None),), "x = -9": (("x", -9),)}
    ),
)
ROWS = {
    "x": [1, None, -9],
    "size": ["S", "L", "S"],
    "flag": [True, False, False],
    "time": [dt.datetime(1970, 1, day, 12, tzinfo=ZONE) for day in (1, 2, 4)],
}
CONTAINERS = {
    "lists": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrays": lambda rows: {name: np.array(values) for name, values in rows.items()},
    "polars series": lambda rows: pl.DataFrame(rows).to_dict(),
    "pandas series": lambda rows: dict(pd.DataFrame(rows).items()),
    "arrow arrays": lambda rows: {name: pa.array(values) for name, values in rows.items()},
    "nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "categories": lambda rows: pd.DataFrame(rows).astype({"size": "category", "flag": "category"}),
    "polars categories": lambda rows: pl.DataFrame(rows).cast({"size": pl.Categorical}),
    "masked": lambda rows: rows | {"x": np.ma.array([1, 2, -9], mask=[False, True, False])},
    "decimals": lambda rows: rows | {"x": [Decimal(1), pd.NA, Decimal(-9)]},
}
NUMERIC_ENCODER = RowEncoder(
    (InputColumn("x1", "b", "number"), InputColumn("x0", "a", "number")),
    {"a": (0, 10), "b": (0, 10)},
)


def encode(X, encoder=ENCODER, unseen="raise"):
    schema = InputSchema(("x0", "x1"), encoder is ENCODER, encoder is ENCODER)
    return encoder.encode_table(schema.read_table(X, encoder.input_names, "Model"), unseen)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_columns(container):
    data, placeholders = encode(CONTAINERS[container](ROWS))

    assert not placeholders
    assert {alias: values.tolist() for alias, values in data.items()} == {
        "x_": [1, 4, 4],
        "missing_": [0, 1, 0],
        "special_": [0, 0, 1],
        "size_": [1, 0, 1],
        "flag_": [1, 0, 0],
        "time_": [0.25, 1.25, 3.25],
    }


@pytest.mark.parametrize("container", ["lists", "pandas", "polars"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": [1, -8, 1]}, "contains the special value -8"),
        ({"x": ["1", "2", "3"]}, "'x' was a number in the training data, but is a category"),
        ({"size": ["S", "XL", "XL"]}, "'size' contains 'XL', which"),
        ({"flag": [True, None, None]}, "'flag' has 2 missing values"),
        ({"time": [dt.datetime(1970, 1, 2)] * 3}, "has times without a time zone here"),
        ({"time": [dt.timedelta(1)] * 3}, "has durations here"),
    ],
)
def test_every_container_gives_the_same_error(container, changes, message):
    with pytest.raises(InputError, match=message):
        encode(CONTAINERS[container](ROWS | changes))


def test_unseen_values_are_masked_with_their_indicators():
    _, masks = encode(ROWS | {"x": [-8, None, 1], "size": ["S", "XL", None]}, unseen="average")

    assert {alias: np.flatnonzero(mask).tolist() for alias, mask in masks.items()} == {
        "x_": [0],
        "missing_": [0],
        "special_": [0],
        "size_": [1, 2],
    }


@pytest.mark.parametrize("dtype", [float, np.float32, int, np.uint8, object])
def test_array_is_read_by_position(dtype):
    data, _ = encode(np.array([[1, 2], [3, 4]], dtype), NUMERIC_ENCODER)

    assert_array_equal([data["a"], data["b"]], np.array([[1.0, 3], [2, 4]]), strict=True)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([[1, 2]], {"a": 1, "b": 2}),
        ([[1, 11.5]], None),
        ([[np.nan, 2]], None),
        ([[1, 2], [3, 4]], None),
    ],
)
def test_plain_row_is_returned_only_if_it_needs_no_check(values, expected):
    table = InputSchema(("x0", "x1"), False, False).read_table(np.array(values), (), "Model")

    assert NUMERIC_ENCODER.encode_plain_row(table) == expected


def test_dict_is_never_read_by_position():
    assert encode({"x1": [2], "x0": [1]}, NUMERIC_ENCODER)[0]["a"] == 1
    with pytest.raises(InputError, match="X lacks 'x1', 'x0'"):
        encode({"p": [1], "q": [2]}, NUMERIC_ENCODER)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, np.nan]], "'x1' has 1 missing value"),
        ([[-np.inf, 1]], "'x0' has 1 infinite value"),
        ([[1, 2, 3]], "X has 3 features, but Model is expecting 2"),
        ([1, 2], "Reshape your data"),
        ([[1, 2], [3]], "same number of values"),
        ([[1, {}]], "'x1' contains values such as {}"),
    ],
)
def test_invalid_array_is_rejected(X, message):
    with pytest.raises(InputError, match=message):
        encode(X, NUMERIC_ENCODER)


def test_matrix_is_omitted_unless_all_members_are_required():
    matrix = InputColumn("lag", "lag_", "number", members=("p", "q"))
    encoder = RowEncoder((matrix, InputColumn("p", "p_", "number")))

    assert list(encoder.encode_table(Table.from_frame({"p": [1]}), names=["p"])[0]) == ["p_"]


def test_nested_polars_column_is_rejected():
    encoder = RowEncoder((InputColumn("x0", "a", "number"),), {"a": (0, 10)})
    with pytest.raises(InputError, match=r"'x0' contains values such as \[1, 2\]"):
        encoder.encode_table(Table.from_frame(pl.DataFrame({"x0": np.array([[1, 2]])})))


def test_array_warns_only_beyond_the_margin():
    with pytest.warns(GamrWarning, match="in 1 row, far outside the training range of 'x1'"):
        encode(np.array([[-1, 11], [0, 11.5]]), NUMERIC_ENCODER)


@pytest.mark.parametrize(
    "value",
    [
        pd.Timestamp("2021-10-31 02:30:00.25"),
        pd.Timestamp("2021-07-01 12:00", tz="Europe/Berlin"),
        pd.Timestamp("2021-07-01 12:00:00.000000001"),
        pd.Timedelta(hours=-30),
    ],
)
def test_plain_time_from_a_file_matches_the_pandas_value(value):
    plain = from_json(to_json(value), plain_times=True)

    assert Vector("time", pd.Series([value])).find_codes({plain: 0}) == 0
    assert Vector.from_value("a", plain).to_floats() == Vector.from_value("a", value).to_floats()
