"""Failed writes, and the files that a job must not replace."""

import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr

from gamr import GAMRegressor, InputError

FILE_SIZE_LIMIT = 15_000
FIT_ARGUMENTS = ("fit", "data.csv", "--target", "y", "--formula", "x")
PREDICT_ARGUMENTS = ("predict", "model.gamr", "data.csv")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["x", "y"])
    table.to_csv("data.csv", index=False)
    model = GAMRegressor("x").fit(table[["x"]], table["y"])
    model.save("model.gamr")
    return model


def run_with_size_limit(*arguments, limit=FILE_SIZE_LIMIT, **options):
    """Run gamr in a process in which a write beyond ``limit`` bytes fails, as on a full disk."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "gamr", *arguments],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit)),
        text=True,
        check=False,
    )


def read_files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((*PREDICT_ARGUMENTS, "-o", "out.xlsx"), "out.xlsx"),
        ((*PREDICT_ARGUMENTS, "-o", "out.parquet"), "out.parquet"),
        ((*FIT_ARGUMENTS, "--save", "model.gamr", "--include-data"), "model.gamr"),
        ((*FIT_ARGUMENTS, "--script", "fit.R"), "fit.data.csv"),
    ],
)
def test_failed_file_write_is_one_line_and_changes_no_file(arguments, name):
    before = read_files()

    result = run_with_size_limit(*arguments)

    assert result.returncode == 4, result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith(f"Error: Cannot write {name}: ")
    assert read_files() == before


def test_failed_checkpoint_write_is_one_line():
    arguments = ("select", "data.csv", "--target", "y", "--jobs", "1", "--checkpoint", "job.sqlite")

    result = run_with_size_limit(*arguments)

    assert result.returncode == 4, result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: Cannot write job.sqlite: ")
    assert "Selected: x" in run_gamr(*arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "limit"), [(PREDICT_ARGUMENTS, FILE_SIZE_LIMIT), (["--help"], 100)]
)
def test_partial_write_to_unbuffered_stdout_is_reported(arguments, limit):
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with Path("out.txt").open("w") as file:
        result = run_with_size_limit(*arguments, limit=limit, stdout=file, env=environment)

    assert result.returncode == 4
    assert result.stderr == "Error: Cannot write standard output: File too large.\n"


def test_exit_code_when_stderr_also_fails():
    with Path("out.txt").open("w") as file:
        assert run_with_size_limit("--help", limit=100, stdout=file, stderr=file).returncode == 4


def test_closed_pipe_has_no_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        result = run_with_size_limit("--help", stdout=pipe)
    assert (result.returncode, result.stderr) == (4, "")


@pytest.mark.parametrize("has_script", [False, True])
def test_script_does_not_replace_unrelated_data_file(model, has_script):
    if has_script:
        model.to_r_script("fit.R")
    Path("fit.data.csv").write_text("x,y\n1,2\n")
    before = read_files()

    with pytest.raises(InputError, match=r"would replace 'fit\.data\.csv'"):
        model.to_r_script("fit.R")
    result = run_gamr(*FIT_ARGUMENTS, "--script", "fit.R", "--save", "new.gamr", exit_code=2)

    assert "would replace 'fit.data.csv'" in result.stderr
    assert read_files() == before


@pytest.mark.parametrize("has_digest", [False, True])
def test_script_replaces_its_own_data_file(model, has_digest):
    script = model.to_r_script("fit.R")
    if not has_digest:  # As earlier releases wrote it.
        Path("fit.R").write_text(script.partition("\n# SHA-256")[0])

    run_gamr("fit", "data.csv", "--target", "x", "--script", "fit.R")

    assert Path("fit.data.csv").read_text().startswith("y_2,y\n")
