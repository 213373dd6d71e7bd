"""``gamr predict`` on new levels of a random effect, and on times for a model with a zone."""

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from numpy.testing import assert_allclose

from gamr import GAMRegressor, load


def predict_file(model, rows, directory):
    model.save(directory / "model.gamr")
    rows.to_csv(directory / "rows.csv", index=False)
    output = directory / "output.csv"
    run_gamr("predict", directory / "model.gamr", directory / "rows.csv", "--output", output)
    return pd.read_csv(output)


@pytest.mark.parametrize("levels", [["a", "b", "c", "d", "new"], [1, 2, 3, 4, 99]])
def test_new_level_gets_the_population_effect(levels, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=80)
    X = pd.DataFrame({"x": rng.uniform(size=80), "site": np.take(levels, codes)})
    model = GAMRegressor("x + s(factor(site), bs='re')").fit(X, codes + rng.normal(size=80))
    rows = pd.DataFrame({"x": 0.5, "site": levels[3:]})
    intercept, slope, *effects = model.coef_
    expected = intercept + slope / 2 + np.array([effects[3], 0])
    assert_allclose(predict_file(model, rows, tmp_path).prediction, expected)


@pytest.mark.parametrize(("zone", "valid_row"), [("Asia/Tokyo", 0), (None, 1)])
def test_times_have_a_zone_only_if_training_had_one(zone, valid_row, tmp_path):
    X = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=48, freq="h", tz=zone)})
    model = GAMRegressor("time").fit(X, np.arange(48) + np.resize([0.1, -0.1], 48))
    rows = pd.DataFrame({"time": ["2024-03-01 10:00+09:00", "2024-03-01 10:00"]})
    table = predict_file(model, rows, tmp_path)
    assert table.prediction[valid_row] == pytest.approx(10, abs=0.05)
    assert "a zone, as in training" in table.problem[1 - valid_row]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("zone", "valid_row"), [("Asia/Tokyo", 0), (None, 1)])
def test_model_fitted_to_file_records_time_zone(suffix, zone, valid_row, tmp_path):
    table = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=48, freq="h", tz=zone)})
    table["y"] = np.arange(48) + np.resize([0.1, -0.1], 48)
    data_path, model_path = tmp_path / f"data.{suffix}", tmp_path / "fitted.gamr"
    getattr(table, f"to_{suffix}")(data_path, index=False)
    run_gamr("fit", data_path, "--target", "y", "--formula", "time", "--save", model_path)
    run_gamr("predict", model_path, data_path, "--output", tmp_path / "training.csv")
    assert_allclose(pd.read_csv(tmp_path / "training.csv").prediction, np.arange(48), atol=0.05)

    rows = pd.DataFrame({"time": ["2024-03-01 10:00+09:00", "2024-03-01 10:00"]})
    output = predict_file(load(model_path), rows, tmp_path)
    assert output.prediction[valid_row] == pytest.approx(10, abs=0.05)
    assert "a zone, as in training" in output.problem[1 - valid_row]
