"""``gamr run``: study files, and running a result again from its record."""

import json
import shutil
from pathlib import Path

import pytest
from command_line import run_gamr
from fresh_python import run_python

from gamr.datasets import make_concurvity

STUDY = "command: select\ndata: data.csv\ntarget: no\nk: 5\ngrow_k: false\n"


@pytest.fixture
def study_directory(tmp_path):
    X, y = make_concurvity(200, random_state=0)
    X[["X1", "X5", "X6"]].assign(no=y).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path


def run_study(study_directory, text, *options, exit_code=0):
    (study_directory / "study.yml").write_text(text)
    return run_gamr("run", study_directory / "study.yml", *options, exit_code=exit_code)


def test_run_matches_command_and_resolves_relative_paths(study_directory):
    study = STUDY + "keep: X1\nmonotone: {X5: increasing}\nmax-features: 2\nsave: m.gamr\nbase:\n"
    options = ["--target", "no", "--k", 5, "--fixed-k", "--keep", "X1", "--max-features", 2]
    expected = run_gamr(
        "select", study_directory / "data.csv", *options, "--monotone", "X5=increasing", "--json"
    )

    assert run_study(study_directory, study, "--json").stdout == expected.stdout
    assert (study_directory / "m.gamr").is_file()


def test_run_repeats_record_and_rejects_changed_data(study_directory):
    expected_output = run_study(
        study_directory, STUDY + "seed: 7\nholdout: 0.3\nrecord: record.yml\n", "--json"
    ).stdout
    (study_directory / "result.json").write_text(expected_output)
    record = json.loads(expected_output)["record"]

    assert record["seed"] == 7
    assert {"gamr", "R", "mgcv", "rpy2"} <= set(record["versions"])
    for name in ("result.json", "record.yml"):
        assert run_gamr("run", study_directory / name, "--json").stdout == expected_output
    with (study_directory / "data.csv").open("a") as file:
        file.write("1,1,1,1\n")
    for name in ("result.json", "record.yml"):
        assert "has changed" in run_gamr("run", study_directory / name, exit_code=2).stderr


def test_run_reports_version_differences(study_directory):
    assert (
        "made with mgcv 1.0" in run_study(study_directory, STUDY + "versions: {mgcv: 1.0}").stderr
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "max_concurvty: 0.3", "nearest names are 'max_concurvity'"),
        (STUDY.replace("select", "selekt"), "nearest names are 'select'"),
        (STUDY.replace("target: no", ""), "--target"),
        (STUDY + "alpha: 2", "--alpha"),
        (STUDY + "alpha: [0.1, 0.2]", "takes one value"),
        (STUDY + "k: 6", "Line 6 repeats 'k'"),
        (STUDY + "report: study.yml", "is an input"),
        (STUDY + "keep: &a [X1]\ndrop: *a", "has an alias"),
        (STUDY + "keep: " + "[" * 50_000, "levels of nesting"),
        (STUDY + "keep: [X1", "not valid YAML"),
        ("data: data.csv", "must name the job"),
        ("", "keys and values"),
        ("#" * 300_000, "may have 200,000 bytes"),
    ],
    ids=range(13),
)
def test_run_error_names_cause(study_directory, text, message):
    assert message in run_study(study_directory, text, exit_code=2).stderr


def test_run_propagates_nothing_feasible_exit_code(study_directory):
    run_study(
        study_directory, STUDY + "min_gain: 0.99\nsave: m.gamr\nreport: out.html", exit_code=3
    )
    assert not (study_directory / "m.gamr").exists()
    assert "No feasible set" in (study_directory / "out.html").read_text()


def test_run_example_studies(checkout, tmp_path):
    study_directory = Path(shutil.copytree(checkout / "examples" / "studies", tmp_path / "studies"))
    run_python(study_directory / "make_data.py", "--small")
    for name in ("select", "fit", "predict", "compare", "map"):
        run_gamr("run", study_directory / f"{name}.yml")
    written = {path.name for path in study_directory.iterdir()}
    assert {"select.html", "fit.html", "scores.csv", "compare.html", "map.html"} <= written
