"""The exported script, run by plain Rscript, gives gamr's fit."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gamr import GAMClassifier, GAMRegressor

ROW_COUNT = 150
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(size=ROW_COUNT),
        "wind speed (m/s)": rng.normal(size=ROW_COUNT),
        "g": pd.Categorical(rng.choice(list("cab"), ROW_COUNT), list("cab")),
        "grade": pd.Categorical(
            rng.choice(["low", "mid", "hi"], ROW_COUNT), ["low", "mid", "hi"], True
        ),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), "D"),
        "huge": 1.7e18 + 1e15 * rng.integers(0, 2, ROW_COUNT),
    }
)
X["shifted"] = 1e9 + (X["huge"] > 1.7e18)
SIGNAL = np.sin(6 * X["x"]) + (X["g"] == "a") + (X["huge"] > 1.7e18)
NORMAL = SIGNAL + rng.normal(0, 0.4, ROW_COUNT)
COUNT = rng.negative_binomial(3, 3 / (3 + np.exp(SIGNAL)))
WEIGHTS_AND_OFFSET = {
    "sample_weight": rng.integers(0, 4, ROW_COUNT),
    "offset": rng.normal(0, 0.2, ROW_COUNT),
}
BASIC_COLUMNS = ["x", "g"]
CASES = {
    "every kind of column": (GAMRegressor(k=5), X.columns.drop("shifted"), NORMAL, {}),
    "weights and offset": (
        GAMRegressor(family="poisson"),
        BASIC_COLUMNS,
        COUNT,
        WEIGHTS_AND_OFFSET,
    ),
    "parameters": (
        GAMRegressor(method="GCV.Cp", select=True, gamma=1.4),
        BASIC_COLUMNS,
        NORMAL,
        {},
    ),
    "standardised, parameters": (GAMRegressor(select=True, gamma=1.4), ["x", "huge"], NORMAL, {}),
    "theta": (GAMRegressor(family="nb", family_params={"theta": 2.5}), BASIC_COLUMNS, COUNT, {}),
    "tweedie": (GAMRegressor(family="tw", k=5), BASIC_COLUMNS, COUNT, {}),
    "bam": (GAMRegressor(family="poisson", fitter="bam"), BASIC_COLUMNS, COUNT, WEIGHTS_AND_OFFSET),
    "bam, ill-scaled column": (
        GAMRegressor("s(x) + shifted", fitter="bam"),
        X.columns,
        NORMAL,
        WEIGHTS_AND_OFFSET,
    ),
    "bam without smooths": (GAMRegressor(fitter="bam"), ["g"], NORMAL, {}),
    "gaulss": (GAMRegressor(family="gaulss", k=5), BASIC_COLUMNS, NORMAL, {}),
    "probit": (GAMClassifier(link="probit"), BASIC_COLUMNS, NORMAL > 1, {}),
    "multinom": (GAMClassifier(k=5), BASIC_COLUMNS, np.digitize(NORMAL, [0.3, 1.3]), {}),
    "multinom, k of 3": (GAMClassifier(k=3), BASIC_COLUMNS, np.digitize(NORMAL, [0.3, 1.3]), {}),
    "base": (GAMRegressor(base="s(g, bs='re')", method="ML"), BASIC_COLUMNS, NORMAL, {}),
    "special values": (
        GAMRegressor(special_values={"g": "c", "x": list(X["x"][:1])}),
        BASIC_COLUMNS,
        NORMAL,
        {},
    ),
    "monotone": (
        GAMClassifier(monotone={"x": "decreasing"}),
        BASIC_COLUMNS,
        NORMAL > 1,
        WEIGHTS_AND_OFFSET,
    ),
    "monotone and flat": (
        GAMRegressor(monotone={"x": "decreasing"}),
        BASIC_COLUMNS,
        X["x"] + NORMAL / 99,
        {},
    ),
    "formula and knots": (
        GAMRegressor(
            "s(x, bs='cc', k=6, by=g) + g + te(day, `wind speed (m/s)`, k=4) + log(x) + huge",
            knots={"x": [0, 1]},
        ),
        X.columns,
        NORMAL,
        {},
    ),
}


def run_after_source(rscript, script, code):
    return rscript(f"invisible(capture.output(source(commandArgs(TRUE))))\n{code}", script)


@pytest.mark.parametrize("case", CASES)
def test_script_reproduces_fit(case, rscript, tmp_path):
    estimator, columns, y, fit_arguments = CASES[case]
    model = estimator.fit(X[list(columns)], y, **fit_arguments)
    model.to_r_script(tmp_path / "fit.R")

    code = 'cat(sprintf("%.17g", c(coef(model), sum(model$edf), model$null.deviance)))'
    output = run_after_source(rscript, tmp_path / "fit.R", code)

    expected = [*model.coef_, model.edf_.sum(), model.null_deviance_]
    assert_allclose(np.array(output.split(), dtype=float), expected, rtol=1e-6, atol=1e-20)


def test_script_data_round_trips_doubles(rscript, tmp_path):
    y = np.r_[rng.normal(size=20_000) * 10.0 ** rng.integers(-30, 30, 20_000), 0.1, 1 / 3]
    model = GAMRegressor().fit(pd.DataFrame({"a": np.arange(len(y)) % 2}), y)
    model.to_r_script(tmp_path / "fit.R")

    output = run_after_source(rscript, tmp_path / "fit.R", 'cat(sprintf("%a", data$y))')

    assert_array_equal([float.fromhex(number) for number in output.split()], y)


def test_script_escapes_user_text(rscript, tmp_path):
    marker = tmp_path / "ran"
    code = f'"); file.create("{marker}'
    levels = [code, "=1+1", "back\\", "two\nlines", "NA", "árvíz"]
    names = [code, f'a\nfile.create("{marker}")', "=1+1", "y", "if", "a b", "a-b", "体重"]
    frame = pd.DataFrame({name: rng.integers(0, 2, ROW_COUNT) for name in names})
    frame["g"] = pd.Categorical(rng.choice(levels, ROW_COUNT), levels)
    model = GAMRegressor().fit(frame, NORMAL)
    script = tmp_path / "a directory" / "my fit.R"
    script.parent.mkdir()

    assert model.to_r_script(script) == script.read_text()
    assert "Parametric coefficients" in rscript(script)  # By Rscript, from another directory.
    hex_dump = 'for (level in levels(data$g)) cat(charToRaw(level), "\\n")'
    output = run_after_source(rscript, script, hex_dump)

    assert [bytes.fromhex(line).decode() for line in output.splitlines()] == levels
    assert not marker.exists()
    header, *rows = csv.reader(script.with_name("my fit.data.csv").read_text().splitlines())
    assert all(name.isidentifier() for name in header)
    assert len(set(header)) == len(names) + 2
    assert np.isfinite(np.array(rows, dtype=float)).all()


def test_to_r_script_without_path_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = GAMRegressor(k=5).fit(X[BASIC_COLUMNS], NORMAL).to_r_script()
    assert "y ~ s(x, k = 5) + g" in script
    assert list(tmp_path.iterdir()) == []
