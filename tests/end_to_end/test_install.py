"""Installation from a wheel and from git, tested outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fresh_python import run_code, run_python

PIP_INSTALL = ["pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target"]
DEMO = """
    import json, runpy, sys
    search = runpy.run_path("demo.py")["search"]
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith("gamr")]
    print(json.dumps({"selected": list(search.selected_), "files": files}))
"""


def run_command(*command, cwd):
    process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr


def run_module(*arguments, cwd):
    run_command(sys.executable, "-m", *arguments, cwd=cwd)


@pytest.fixture
def clone(checkout, tmp_path):
    """A clone of the committed files, so that a build does not modify the checkout."""
    if not (checkout / ".git").exists():
        pytest.skip("This is not a git checkout.")
    run_command("git", "clone", checkout, "clone", cwd=tmp_path)
    return tmp_path / "clone"


def build_wheel(clone):
    run_module("build", "--no-isolation", cwd=clone)  # This builds the wheel from the sdist.
    [wheel] = (clone / "dist").glob("*.whl")
    return wheel


def get_git_url(clone):
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("create_source", [build_wheel, get_git_url])
def test_installed_package_runs_demo(create_source, clone, tmp_path):
    site = tmp_path / "site"
    run_module(*PIP_INSTALL, site, create_source(clone), cwd=tmp_path)
    shutil.copy(clone / "examples" / "demo.py", tmp_path)
    shutil.rmtree(clone)

    stdout = run_code(DEMO, cwd=tmp_path, PYTHONPATH=str(site)).stdout

    result = json.loads(stdout.splitlines()[-1])
    assert result["selected"] == ["X1", "X5", "X6"]
    assert str(site / "gamr" / "rscripts" / "__init__.py") in result["files"]
    assert all(Path(file).is_relative_to(site) for file in result["files"])
    assert (site / "gamr" / "py.typed").exists()
    command = site / "bin" / "gamr"
    assert "select" in run_python(command, "--help", cwd=tmp_path, PYTHONPATH=str(site)).stdout
