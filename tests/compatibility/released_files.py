"""Access to the files that release f6e5949 wrote, and comparison with its results."""

import json
from pathlib import Path

import pandas as pd
import pytest

FIXTURE_DIRECTORY = Path(__file__).resolve().parents[1] / "fixtures" / "f6e5949"
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-8
# Their values are timings, environment details or prose, so only their presence is checked.
UNSTABLE_KEYS = {
    *("seconds", "seconds_sd", "refit_seconds", "versions"),
    *("sentence", "reason", "problem", "failure", "warning", "warnings"),
}


def read_data():
    """Read data.csv with exact doubles and the column types that CSV cannot store."""
    data = pd.read_csv(FIXTURE_DIRECTORY / "data.csv")
    date = pd.to_datetime(data["date"])
    return data.assign(
        date=date,
        timestamp=date.dt.tz_localize("UTC").dt.tz_convert("Europe/Budapest"),
        duration=date - date.min(),
        grade=pd.Categorical(data["grade"], ["low", "mid", "high"], ordered=True),
    )


def read_json(relative_path):
    return json.loads((FIXTURE_DIRECTORY / relative_path).read_text(encoding="utf-8"))


def list_fixture_names(pattern):
    names = sorted(path.stem for path in FIXTURE_DIRECTORY.glob(pattern))
    assert names, f"No file matches {pattern!r} in {FIXTURE_DIRECTORY}."
    return names


def convert_to_json_types(value):
    """Convert DataFrames, Series, arrays and tuples to dicts and lists, and NaN to None."""

    def convert_object(item):
        if isinstance(item, pd.DataFrame):
            return item.to_dict("records")
        if isinstance(item, pd.Series):
            return item.to_dict()
        if item is pd.NA or item is pd.NaT:
            return None
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.loads(json.dumps(value, default=convert_object), parse_constant=lambda _: None)


def assert_matches(actual, expected, location="result"):
    """Compare JSON values recursively. ``actual`` may have keys that ``expected`` lacks."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), location
        assert not expected.keys() - actual.keys(), f"{location} lacks keys"
        for key in expected.keys() - UNSTABLE_KEYS:
            assert_matches(actual[key], expected[key], f"{location}.{key}")
        for key in expected.keys() & UNSTABLE_KEYS:
            assert (actual[key] is None) == (expected[key] is None), f"{location}.{key}"
    elif isinstance(expected, list):
        assert isinstance(actual, list), location
        assert len(actual) == len(expected), location
        for index, item in enumerate(expected):
            assert_matches(actual[index], item, f"{location}[{index}]")
    elif isinstance(expected, float):
        tolerance = pytest.approx(expected, rel=RELATIVE_TOLERANCE, abs=ABSOLUTE_TOLERANCE)
        assert actual == tolerance, f"{location}: {actual!r} != {expected!r}"
    else:
        assert actual == expected, f"{location}: {actual!r} != {expected!r}"
