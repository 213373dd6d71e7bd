"""Saved models in processes that lack R, scikit-learn or pandas, or must not import them."""

import importlib.util
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_code, run_python
from numpy.testing import assert_allclose

import gamr
from gamr.prediction.archive import Archive, encode_archive

ROW_COUNT = 120
HEAVY_PACKAGES = {"sklearn", "pandas", "scipy", "rpy2", "logging"}
# New rows in the standard library's types, as source code for both processes.
ROWS_CODE = """{
    "x": [0.25, None, -999],
    "site": ["a", "b", "unknown"],
    "day": [datetime.date(2020, 1, 9), datetime.date(2020, 2, 1), None],
}"""
ROWS = pd.DataFrame(
    {
        "x": [0.25, np.nan, -999],
        "site": ["a", "b", "unknown"],
        "day": pd.to_datetime(["2020-01-09", "2020-02-01", None]),
    }
)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": rng.uniform(size=ROW_COUNT),
            "site": rng.choice(list("abc"), ROW_COUNT),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(ROW_COUNT), "D"),
        }
    )
    y = np.where(rng.logistic(size=ROW_COUNT) < 3 * X["x"] - 2 + (X["site"] == "b"), "yes", "no")
    X.loc[:14, "x"], X.loc[15:29, "x"], X.loc[30:44, "day"] = np.nan, -999, pd.NaT
    return gamr.GAMClassifier(
        "s(x, k=4) + day + s(site, bs='re')", missing="indicator", special_values={"x": -999}
    ).fit(X, y)


@pytest.fixture(scope="module")
def model_path(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "model.gamr")
    return path


def link_packages(directory, names):
    """Return the variables of a ``python -S`` that can import only the packages ``names``."""
    for name in names:
        spec = importlib.util.find_spec(name)
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        (directory / path.name).symlink_to(path)
    return {"PYTHONPATH": str(directory)}


def test_numpy_alone_scores_and_explains(model, model_path, tmp_path):
    code = f"""
import copy, datetime, json, pickle, gamr
loaded, rows = gamr.load({str(model_path)!r}), {ROWS_CODE}
loaded = copy.deepcopy(pickle.loads(pickle.dumps(loaded)))
assert not isinstance(loaded, dict) and not hasattr(loaded, "fit") and "predict" in dir(loaded)
try:
    loaded.summary()
except AttributeError as error:
    message = str(error)
print(json.dumps([
    repr(loaded), message, loaded.classes_, loaded.predict(rows), loaded.predict_proba(rows),
    loaded.contributions(rows), loaded.reasons(rows, 2, "yes"),
], default=lambda array: array.tolist()))"""

    process = run_python("-S", "-c", code, **link_packages(tmp_path, ["numpy", "gamr"]))

    text, message, classes, labels, probabilities, terms, reasons = json.loads(process.stdout)
    assert "GAMClassifier" in text
    assert message.startswith("summary is unavailable")
    assert "install gamr with its dependencies" in message
    assert classes == ["no", "yes"]
    assert labels == model.predict(ROWS).tolist()
    assert probabilities == model.predict_proba(ROWS).tolist()
    assert terms == model.contributions(ROWS).to_dict("list")
    assert_allclose(np.sum(list(terms.values()), axis=0), np.diff(np.log(probabilities)).ravel())
    assert pd.DataFrame(reasons, dtype="str").equals(model.reasons(ROWS, 2, "yes"))


def test_scoring_methods_of_a_loaded_model_can_be_pickled(model, model_path):
    code = f"""
import datetime, json, pickle, gamr
loaded, rows = gamr.load({str(model_path)!r}), {ROWS_CODE}
methods = loaded.predict, loaded.reasons, loaded.predict_proba, loaded.contributions
predict, rank_reasons, *_ = pickle.loads(pickle.dumps(methods))
print(json.dumps([predict(rows).tolist(), list(rank_reasons(rows, 1, "yes"))]))"""

    assert json.loads(run_code(code).stdout) == [model.predict(ROWS).tolist(), ["reason_1"]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.to_dict("records"), "sequence of records"),
        (ROWS.to_records(index=False), "sequence of records"),
        (ROWS.head(1).to_dict("list") | {"x": [10**400]}, "'x' has an integer beyond"),
    ],
)
def test_unusable_request_names_the_cause(model, rows, message):
    with pytest.raises(gamr.InputError, match=message):
        model.predict(rows)


def test_command_without_click_names_the_packages(tmp_path):
    variables = link_packages(tmp_path, ["numpy", "gamr"])

    process = run_python("-S", "-m", "gamr", "predict", status=2, **variables)

    assert process.stderr.startswith("Error: The gamr command needs the Python package 'click'")


def test_numpy_alone_explains_how_to_convert_format_1(tmp_path):
    path = Path(__file__).parents[1] / "fixtures" / "format-1.gamr"
    code = f"import gamr; gamr.load({str(path)!r})"

    process = run_python("-S", "-c", code, status=1, **link_packages(tmp_path, ["numpy", "gamr"]))

    assert "has format 1, which needs R" in process.stderr


def test_term_without_an_array_form_is_named_where_r_is_absent(model_path, tmp_path):
    archive = Archive.read(model_path)
    trees = {name: archive.read_tree(name) for name in ("mgcv", "scorer", "predictor")}
    [term] = (term for term in trees["predictor"]["terms"] if term["name"] == "s(x)")
    term["form"] = None
    (path := tmp_path / "model.gamr").write_bytes(encode_archive(archive.manifest, trees))
    code = f"import datetime, gamr; gamr.load({str(path)!r}).predict({ROWS_CODE})"

    for process in (
        run_python("-S", "-c", code, status=1, **link_packages(tmp_path, ["numpy", "gamr"])),
        run_code(f"import sys; sys.modules['rpy2'] = None; {code}", status=1),
    ):
        assert "The term s(x) cannot be evaluated without R" in process.stderr.splitlines()[-1]


def test_loaded_model_defers_imports_until_it_becomes_the_estimator(model_path):
    run_code(f"""
import copy, datetime, pickle, sys, gamr
first, second, third, fourth, fifth = (gamr.load({str(model_path)!r}) for _ in range(5))
rows, predict = {ROWS_CODE}, first.predict_proba
expected = predict(rows).tolist()
assert first.n_features_in_ == 3 and list(first.feature_names_in_) == ["x", "site", "day"]
assert not {HEAVY_PACKAGES!r} & set(sys.modules), {HEAVY_PACKAGES!r} & set(sys.modules)

assert isinstance(first, gamr.GAMClassifier) and not isinstance(first, gamr.GAMRegressor)
assert len(first.coef_) and type(first) is gamr.GAMClassifier
assert vars(first).keys() == vars(gamr.load({str(model_path)!r})).keys()
copied = pickle.loads(pickle.dumps(second))
assert type(copied) is gamr.GAMClassifier
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
assert clone(third).missing == "indicator"
fourth.k = 7
assert fourth.get_params()["k"] == 7
for estimator in first, copied, make_pipeline(fifth):
    assert estimator.predict_proba(rows).tolist() == expected
assert predict(rows).tolist() == expected
assert "rpy2" not in sys.modules""")


def test_predict_command_needs_neither_r_nor_scikit_learn(model, model_path, tmp_path):
    ROWS.to_csv(data_path := tmp_path / "rows.csv", index=False)
    arguments = ["predict", str(model_path), str(data_path), "--json", "--reasons", "1"]

    variables = link_packages(tmp_path, ["numpy", "gamr", "click"])
    process = run_python("-S", "-m", "gamr", *arguments, status=2, **variables)
    assert "needs the Python package 'pandas'" in process.stderr

    link_packages(tmp_path, ["pandas", "dateutil", "six", "pyarrow"])
    process = run_python("-S", "-m", "gamr", *arguments, "--adverse", "yes", **variables)

    table = pd.DataFrame(json.loads(process.stdout)["predictions"])
    assert_allclose(table["probability_yes"], model.predict_proba(ROWS)[:, 1], rtol=1e-12)
    assert "reason_1" in table
