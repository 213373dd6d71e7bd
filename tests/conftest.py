"""Fixtures shared by all tests."""

import os
import subprocess
from pathlib import Path

import pytest

from gamr._r import find_r_home


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared(checkout):
    """The directory of reference data and results, which is a sibling of the checkout."""
    directory = checkout.parent / "shared"
    if not directory.is_dir():
        end_test = pytest.fail if os.environ.get("CI") else pytest.skip
        end_test(f"The reference data is not at {directory}.")
    return directory


@pytest.fixture(scope="session")
def rscript():
    """A function that runs R code (a str) or a script (a Path) with Rscript, and returns stdout.

    Further arguments are available in R as ``commandArgs(TRUE)``.
    """
    home = find_r_home()
    assert home is not None, "R was not found."

    def run_rscript(code_or_path, *args):
        is_file = isinstance(code_or_path, os.PathLike)
        script, code = (code_or_path, "") if is_file else ("-", code_or_path)
        process = subprocess.run(
            [home / "bin" / "Rscript", "--vanilla", script, *map(str, args)],
            input=code,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_rscript
