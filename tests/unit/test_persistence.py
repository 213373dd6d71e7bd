"""Saving, loading and pickling a model."""

import dataclasses
import datetime as dt
import json
import pickle
import subprocess
import zipfile
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import joblib
import numpy as np
import pandas as pd
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose, assert_array_equal

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError
from gamr._utils.json_codec import from_json, to_json
from gamr.model.storage.stored_model import get_model_tree
from gamr.prediction.trees import encode_tree

FORMAT_1_PATH = Path(__file__).parents[1] / "fixtures" / "format-1.gamr"
FORMAT_1_R_SCRIPT = """
    i <- 1:36
    d <- data.frame(dose = i / 36, site = factor(i %% 3), day = (i * 7) %% 36)
    d$cases <- round(8 + 5 * sin(i / 5) + (i * i) %% 5)
    m <- mgcv::gam(cases ~ s(dose, k = 5) + site + day + offset(log(1 + i %% 4 / 10)),
                   family = poisson, data = d, weights = 1 + i %% 2, method = "REML")
    cat(sprintf("%.17g", unlist(predict(m, type = "response", se.fit = TRUE))))
"""
ROW_COUNT = 90
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(size=ROW_COUNT),
        "g": rng.choice(["a", "é", "=1"], ROW_COUNT),
        "band": pd.cut(rng.uniform(size=ROW_COUNT), 3),
        "day": pd.date_range("2020-01-01", periods=ROW_COUNT, tz="Europe/Budapest"),
        "n": rng.integers(0, 3, ROW_COUNT),
    },
    index=pd.MultiIndex.from_product([list("abc"), range(ROW_COUNT // 3)], names=["site", "visit"]),
)
Y = np.sin(6 * X["x"].to_numpy()) + rng.normal(0, 0.6, ROW_COUNT)
LABELS = [
    ["no", "yes"],
    [False, True],
    [-1, 2**60],
    [0.5, 1.5],
    [b"a", b"b"],
    [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
    pd.to_datetime(["2020-01-01", "2021-01-01"]),
    pd.date_range("2020-01-01", periods=2, tz="Asia/Tokyo"),
    [Decimal("0.1"), Decimal("0.2")],
]
VALUES = [
    *(None, True, 10**30, "\udcff", float("inf"), (1, ("a", None)), range(1, 9, 2), {1: [2.5]}),
    *(np.float32(0.1), np.int8(3), np.bool_(True), np.datetime64("2020-01-01"), pd.NA, pd.NaT),
    *(np.eye(2), np.array(["a", "bc"]), np.array([], dtype=int), np.array([np.nan])),
    *(dt.time(1, 2), dt.timedelta(1, 2, 3), pd.Timedelta(1), pd.Period("2020Q1")),
    dt.datetime(2020, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Paris")),
    pd.Timestamp("2020-01-01 00:00:00.000000001+02:00"),
    pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021"), "left"),
    *(pd.RangeIndex(2, 9, 3), pd.Index(["a", None], name="id"), pd.Series([1.5], ["a"], name="k")),
]


def save_and_load(model, directory):
    model.save(directory / "model.gamr", include_data=True)
    return gamr.load(directory / "model.gamr")


def describe_attributes(estimator):
    """Return the repr of all fitted state but the R object, with the spec's terms as formulas."""
    state = estimator.get_fit_state()
    attributes = dict(vars(estimator), formulas=state.model.formulas)
    for prefix, record in {"state": state, "model": state.model, "spec": state.model.spec}.items():
        for field in dataclasses.fields(record):
            attributes[f"{prefix}.{field.name}"] = getattr(record, field.name)
    for name in ("_state", "state.model", "model.r_handle", "model.spec", "spec.predictors"):
        del attributes[name]
    return {name: repr(value) for name, value in attributes.items()}


def serialize_r_model(estimator):
    return encode_tree(get_model_tree(estimator.get_fit_state().model))


@pytest.fixture(scope="module")
def model():
    return GAMRegressor(k=4).fit(X, Y)


@pytest.fixture
def model_path(model, tmp_path):
    model.save(path := tmp_path / "model.gamr")
    return path


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_json_codec_round_trip_preserves_types(value):
    assert repr(from_json(json.loads(json.dumps(to_json(value), allow_nan=False)))) == repr(value)


@pytest.mark.parametrize(
    "estimator",
    [
        GAMRegressor(k={"x": np.int64(5)}, select=True, gamma=1.2),
        GAMRegressor("s(x, bs='cc') + factor(n) + n:x", knots={"x": np.array([0.0, 1.0])}),
        GAMRegressor("s(x)", "scat", family_params={"theta": (5, 1)}),
        GAMRegressor("s(x) + g", fitter="bam"),
    ],
    ids=["automatic", "knots", "scat", "bam"],
)
def test_round_trip_preserves_all_attributes(estimator, tmp_path):
    fit_arguments = {
        "sample_weight": np.arange(ROW_COUNT) % 3,
        "offset": np.linspace(0, 1, ROW_COUNT),
    }
    before = estimator.fit(X, Y, **fit_arguments)
    after = save_and_load(before, tmp_path)

    assert describe_attributes(after) == describe_attributes(before)
    assert_array_equal(
        after.predict(X, fit_arguments["offset"]), before.predict(X, fit_arguments["offset"])
    )
    assert after.to_r_script() == before.to_r_script()


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: repr(labels[0]))
def test_round_trip_preserves_label_and_level_types(labels, tmp_path):
    labels = pd.Series(labels)
    frame = pd.DataFrame(
        {"g": pd.Categorical(labels[np.arange(ROW_COUNT) % 2]), "x": X["x"].to_numpy()}
    )
    before = GAMClassifier(k=4).fit(frame, labels[(Y > 0).astype(int)])
    after = save_and_load(before, tmp_path)
    assert repr(after.predict(frame)) == repr(before.predict(frame))


def test_round_trip_preserves_multiclass_model_of_array(tmp_path):
    array = X[["x"]].to_numpy()
    before = GAMClassifier(k=4).fit(array, np.digitize(Y, [-0.5, 0.5]))
    assert_array_equal(
        save_and_load(before, tmp_path).predict_proba(array), before.predict_proba(array)
    )


def test_load_and_save_do_not_start_r(model, model_path, tmp_path):
    X.to_pickle(tmp_path / "X")
    (tmp_path / "pickled").write_bytes(pickle.dumps(model))
    joblib.dump(model, tmp_path / "dumped")
    output = run_code(
        """
        import pickle, sys, gamr, joblib, pandas
        models = [gamr.load("model.gamr"), joblib.load("dumped")]
        models.append(pickle.load(open("pickled", "rb")))
        models[0].save("again.gamr")
        for model in models:
            joblib.dump(model, "again"), model.coef_
        models += [gamr.load("again.gamr"), joblib.load("again")]
        assert "rpy2" not in sys.modules and "matplotlib" not in sys.modules
        for model in models:
            print(*model.predict(pandas.read_pickle("X")))
        """,
        cwd=tmp_path,
    ).stdout
    assert_allclose(np.loadtxt(output.splitlines()), [model.predict(X)] * 5, rtol=1e-12)


def test_load_detects_corruption_that_affects_model(model_path):
    expected = serialize_r_model(gamr.load(model_path))
    content, error_count = model_path.read_bytes(), 0
    for index in [*rng.integers(0, len(content), 40), *range(len(content) - 140, len(content))]:
        model_path.write_bytes(
            content[:index] + bytes([content[index] ^ 0x55]) + content[index + 1 :]
        )
        try:
            loaded = gamr.load(model_path)
        except InputError:
            error_count += 1
        else:  # A zip has bytes, such as dates, that do not affect its members.
            assert serialize_r_model(loaded) == expected
    assert error_count > 30
    model_path.write_bytes(content[:-100])
    with pytest.raises(InputError, match="is damaged"):
        gamr.load(model_path)


@pytest.mark.parametrize(
    ("name", "manifest", "message"),
    [
        ("gamr-model.json", {"format": 3}, "format 3.*Upgrade gamr"),
        ("gamr-model.json", {"format": 1}, "is damaged"),
        ("other.json", {}, "not a model"),
    ],
)
def test_load_rejects_other_archives(tmp_path, name, manifest, message):
    with zipfile.ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr(name, json.dumps(manifest))
    with pytest.raises(InputError, match=message):
        gamr.load(tmp_path / "file")


def test_load_rejects_pickle(model, model_path):
    model_path.write_bytes(pickle.dumps(model))
    with pytest.raises(InputError, match="not a model"):
        gamr.load(model_path)


def test_failed_save_preserves_existing_file(model_path):
    content = model_path.read_bytes()
    model = GAMRegressor().fit(pd.DataFrame({"g": pd.Categorical([1j, 2j] * (ROW_COUNT // 2))}), Y)
    with pytest.raises(InputError, match="cannot go into a model file"):
        model.save(model_path)
    assert model_path.read_bytes() == content


def test_format_1_file_matches_plain_r():
    """The fixture represents files that users have saved, so it must never be regenerated."""
    expected = subprocess.check_output(
        ["Rscript", "--vanilla", "-"], input=FORMAT_1_R_SCRIPT, text=True
    )
    i = np.arange(1, 37)
    days = pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(i * 7 % 36, "D")
    rows = pd.DataFrame({"dose (mg)": i / 36, "site": np.array([*"baé"])[i % 3], "day": days})
    model, offset = gamr.load(FORMAT_1_PATH), np.log(1 + i % 4 / 10)

    intervals = model.predict_interval(rows, offset=offset)
    assert_allclose(
        [*model.predict(rows, offset), *intervals["se"]], np.loadtxt([expected]), rtol=1e-6
    )
    assert "cases ~ " in str(model.summary())
    assert model.partial_effects(terms="day")["day"].iloc[0].isoformat().endswith("+09:00")
    assert len(model.refit_without_influential(model.cooks_distance().nlargest(2).min())[1]) == 1
    assert "offset(.offset)" in model.to_r_script()


def write_modified_file(path, modify_manifest):
    with zipfile.ZipFile(FORMAT_1_PATH) as old, zipfile.ZipFile(path, "w") as new:
        modify_manifest(manifest := json.loads(old.read("gamr-model.json")))
        new.writestr("gamr-model.json", json.dumps(manifest))
        new.writestr("model.rds", old.read("model.rds"))
    return path


def test_load_defaults_absent_parameters_and_ignores_unknown_fields(tmp_path):
    def modify_manifest(manifest):
        del manifest["parameters"]["gamma"], manifest["input"]["target"]
        for part in (manifest, manifest["input"], manifest["model"], *manifest["model"]["columns"]):
            part["note"] = {"type": "from a later release"}

    model = gamr.load(write_modified_file(tmp_path / "file", modify_manifest))
    assert (model.gamma, model.family, model.get_fit_state().target_name) == (1, "poisson", "y")


def test_load_rejects_unknown_parameter(tmp_path):
    path = write_modified_file(
        tmp_path / "file", lambda manifest: manifest["parameters"].update(future=1)
    )
    with pytest.raises(InputError, match=r"'future'.*Upgrade gamr"):
        gamr.load(path)
