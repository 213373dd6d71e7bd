"""The modules that each command loads, which determine its start-up time."""

import json

import pytest
from fresh_python import run_code

from gamr.datasets import make_concurvity

COMMANDS = ["select", "fit", "predict", "compare", "map", "run", "doctor"]
NUMERICAL_PACKAGES = {"numpy", "pandas", "scipy", "pyarrow", "joblib", "rpy2"}
OUTPUT_PACKAGES = {"sklearn", "matplotlib", "jinja2", "openpyxl", "distributed", "yaml"}


@pytest.fixture
def select_arguments(tmp_path):
    X, y = make_concurvity(100, random_state=0)
    X[["X1", "X5"]].assign(Y=y).to_csv(path := tmp_path / "data.csv", index=False)
    return ["select", str(path), "--target", "Y", "--jobs", "1"]


def run_main(arguments, setup_code=""):
    """Run ``gamr`` in a new process, and return its output lines and the loaded modules."""
    code = f"""
import json, sys
{setup_code}
from gamr.cli.main import main
assert main({arguments!r}, standalone_mode=False) == 0
print(json.dumps(list(sys.modules)))"""
    *output_lines, modules = run_code(code).stdout.splitlines()
    return output_lines, set(json.loads(modules))


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_help_loads_no_numerical_or_output_package(command):
    output_lines, modules = run_main([*filter(None, [command]), "--help"])

    assert output_lines[0].startswith("Usage")
    assert not modules & (NUMERICAL_PACKAGES | OUTPUT_PACKAGES)


def test_doctor_import_loads_no_numerical_package():
    code = "import sys, gamr.cli.commands.doctor, gamr.cli.installation; print(*sys.modules)"
    assert not NUMERICAL_PACKAGES & set(run_code(code).stdout.split())


@pytest.mark.parametrize("options", [[], ["--json", "--holdout", "0.3", "--explain", "X1"]])
def test_select_loads_no_estimator_or_output_package(select_arguments, options):
    _, modules = run_main([*select_arguments, *options])

    assert "rpy2" in modules
    assert not modules & OUTPUT_PACKAGES
    assert not modules & {"gamr.estimators", "gamr.selection", "gamr.studies"}


def test_select_starts_r_thread_before_importing_pandas(select_arguments):
    setup_code = """
def print_event(event, arguments):
    if event == "_thread.start_joinable_thread":
        print("thread started; pandas loaded:", "pandas" in sys.modules)
sys.addaudithook(print_event)"""

    output_lines, _ = run_main(select_arguments, setup_code)

    assert output_lines[0] == "thread started; pandas loaded: False"
