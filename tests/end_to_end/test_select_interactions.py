"""``gamr select`` with --interactions and --joint, and the same keys in study files."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr

from gamr.cli.options.column_lists import format_column_lists, split_column_list


@pytest.fixture
def data_path(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (300, 4)), columns=["a", "b", "lon", "lat, N"])
    surface = 2 * np.exp(-3 * (frame["lon"] ** 2 + frame["lat, N"] ** 2))
    frame["y"] = frame["a"] + 3 * frame["a"] * frame["b"] + surface + rng.normal(0, 0.3, 300)
    frame.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_json_lists_the_pairs_and_its_record_repeats_them(data_path):
    study_path, result_path = data_path.with_name("study.yml"), data_path.with_name("result.json")
    study_path.write_text(
        "command: select\ndata: data.csv\ntarget: y\ninteractions: 1\n"
        "joint: [[lon, 'lat, N']]\nexplain: 'B:a'\n"
    )
    output = run_gamr("run", study_path, "--json").stdout
    result = json.loads(output)

    assert result["selected"] == ["a", "b", "lon", "lat, N"]
    assert (result["interactions"], result["joint"]) == ([["a", "b"]], [["lon", "lat, N"]])
    assert result["screening"] == {"n_pairs": 1, "candidates": [["a", "b"]]}
    assert [item["feature"] for item in result["explanations"]] == ["a:b"]
    result_path.write_text(output)
    assert run_gamr("run", result_path, "--json").stdout == output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--joint", "lon"], "2 to 3 different columns"),
        (["--joint", "lon,height"], "no column 'height'"),
        (["--joint", 'lon,"lat'], "not a list of columns"),
        (["--explain", "a:b"], "interactions is 0"),
        (["--explain", "a,b"], "--joint does not"),
        (["--interactions", 1, "--explain", "a:y"], "'y' is no candidate"),
    ],
)
def test_invalid_options_are_rejected(data_path, options, message):
    assert message in run_gamr("select", data_path, "--target", "y", *options, exit_code=2).stderr


@pytest.mark.parametrize("items", [["lon", "lat"], [["lon", "lat"]], ["lon, lat"]])
def test_each_yaml_spelling_gives_one_group(items):
    assert list(map(split_column_list, format_column_lists(items))) == [["lon", "lat"]]
