"""Common mistakes in the input raise an error with a remedy that applies to them."""

import numpy as np
import pandas as pd
import pytest

import gamr
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reading import read_table

ROW_COUNT = 60
DECIMALS = [f"{20 + index / 4}" for index in range(12)]
INTEGERS = [str(100 + index) for index in range(12)]


def make_data(values, dtype=None):
    rng = np.random.default_rng(0)
    column = pd.Series(values * (ROW_COUNT // len(values) + 1), dtype=dtype)[:ROW_COUNT]
    X = pd.DataFrame({"x": rng.random(ROW_COUNT), "value": column})
    return X, 3 * X["x"] + rng.normal(0, 0.1, ROW_COUNT)


@pytest.mark.parametrize("estimator_class", [gamr.GAMRegressor, gamr.HybridSearch])
@pytest.mark.parametrize(
    ("values", "dtype", "suffix"),
    [
        ([*DECIMALS, "?"], "str", r", and also '\?'"),
        ([*INTEGERS, "?"], object, r", and also '\?'"),
        ([*DECIMALS, None], "str", r"\. Convert"),
    ],
)
def test_numeric_text_is_rejected(estimator_class, values, dtype, suffix):
    with pytest.raises(gamr.InputError, match=f"'value' is text.* 12 distinct numbers{suffix}"):
        estimator_class(missing="indicator").fit(*make_data(values, dtype))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([*DECIMALS, "?"], "category"),
        (INTEGERS, "str"),
        ([*INTEGERS, "007", "other"], "str"),
        (["1", "2", "3+"], "str"),
    ],
)
def test_category_codes_are_a_factor(values, dtype):
    X, y = make_data(values, dtype)
    predictions = gamr.GAMRegressor(k=3).fit(X, y).predict(X.assign(x=0.5))
    assert len(set(predictions.round(9))) == len(values)


def test_missing_feature_error_names_indicator():
    X, y = make_data([1.0, 2.0, np.nan])
    with pytest.raises(gamr.InputError, match=r"missing='drop'.*missing='indicator'"):
        gamr.GAMRegressor().fit(X, y)


def test_text_event_error_names_the_codes():
    X, y = make_data(["dead", "alive"])
    with pytest.raises(gamr.InputError, match=r"'dead', 'alive'\. Recode .* event as 1"):
        gamr.GAMSurvival().fit(X[["x"]], X[["value"]].assign(time=y.abs()))


def test_scalar_column_error_suggests_a_list():
    X, y = make_data([1.0, 2.0])
    with pytest.raises(gamr.InputError, match=r"X\['x'\] is a scalar.*list of one value"):
        gamr.GAMRegressor(k=3).fit(X[["x"]], y).predict({"x": 0.5})


def test_marker_error_omits_decimal_option(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x,y\n1.5,1\n?,2\n2.5,7\n")
    with pytest.raises(gamr.InputError, match=r"'\?' in row 3, among numbers\. Correct"):
        read_table(path, ReadOptions())
