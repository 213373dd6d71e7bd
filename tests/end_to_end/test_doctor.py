"""``gamr doctor``, on working and broken installations."""

import json
import sys

import pytest
from fresh_python import run_python

from gamr._r import find_r_home
from gamr.cli.installation import suggest_rpy2_fix

CHECK_NAMES = ["Python", "R", "mgcv", "rpy2", "trial fit", "worker"]
OLD_API_REQUIREMENTS = "pip install rpy2==3.6.6 rpy2-rinterface==3.6.5"


def run_doctor(**settings):
    report = json.loads(run_python("-m", "gamr", "doctor", "--json", **settings).stdout)
    return report["ok"], {check["name"]: check for check in report["checks"]}


def list_checks_with_status(checks, status):
    return [name for name, check in checks.items() if check["status"] == status]


def write_distribution_metadata(directory, name, version, *extra_lines):
    metadata_directory = directory / f"{name.replace('-', '_')}-{version}.dist-info"
    metadata_directory.mkdir()
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *extra_lines]
    (metadata_directory / "METADATA").write_text("\n".join(lines))


def test_doctor_describes_working_installation(rscript):
    code = 'cat(format(getRversion()), packageDescription("mgcv")$Version)'
    r_version, mgcv_version = rscript(code).split()

    all_passed, checks = run_doctor()

    assert all_passed
    assert list_checks_with_status(checks, "ok") == [*CHECK_NAMES, "qgam"]
    assert sys.executable in checks["Python"]["detail"]
    assert checks["R"]["detail"] == f"{r_version} at {find_r_home()}"
    assert checks["mgcv"]["detail"] == mgcv_version
    assert list(checks["R"]) == ["name", "status", "detail", "remedy"]


def test_doctor_passes_without_qgam(tmp_path):
    (tmp_path / "qgam").mkdir()
    (tmp_path / "qgam" / "DESCRIPTION").write_text("Package: qgam\nVersion: 2.0.0\n")

    all_passed, checks = run_doctor(R_LIBS=str(tmp_path))

    assert all_passed
    assert list_checks_with_status(checks, "skipped") == ["qgam"]
    assert "r-qgam" in checks["qgam"]["remedy"]


def test_doctor_passes_in_abi_mode():
    all_passed, checks = run_doctor(RPY2_CFFI_MODE="ABI")

    assert all_passed
    assert "in ABI mode" in checks["rpy2"]["detail"]


def test_doctor_reports_invalid_r_home(tmp_path):
    output = run_python("-m", "gamr", "doctor", R_HOME=str(tmp_path), status=1).stdout

    assert f"R_HOME is '{tmp_path}', which is not an R installation" in output
    assert "Unset R_HOME" in output
    assert "gamr doctor" not in output


def test_doctor_reports_only_corrupt_mgcv(tmp_path):
    (tmp_path / "mgcv").mkdir()
    (tmp_path / "mgcv" / "DESCRIPTION").write_text("Package: mgcv\nVersion: 1.9-4\n")

    all_passed, checks = run_doctor(R_LIBS=str(tmp_path), status=1)

    assert not all_passed
    assert list_checks_with_status(checks, "broken") == ["mgcv"]
    assert list_checks_with_status(checks, "skipped") == ["rpy2", "trial fit", "worker"]
    assert "r-mgcv" in checks["mgcv"]["remedy"]
    assert f"R_LIBS={tmp_path}" in checks["mgcv"]["remedy"]


def test_doctor_reports_rpy2_load_failure(tmp_path):
    (tmp_path / "rpy2.py").write_text("raise OSError('cannot load libR')")

    _, checks = run_doctor(PYTHONPATH=str(tmp_path), status=1)

    assert list_checks_with_status(checks, "broken") == ["rpy2"]
    assert "cannot load libR" in checks["rpy2"]["detail"]
    assert "--no-cache-dir" in checks["rpy2"]["remedy"]


def test_doctor_does_not_attribute_numpy_failure_to_rpy2(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('corrupt numpy')")

    _, checks = run_doctor(PYTHONPATH=str(tmp_path), status=1)

    assert list_checks_with_status(checks, "broken") == ["trial fit"]
    assert "environment.yml" in checks["trial fit"]["remedy"]


def test_doctor_reports_missing_required_library(tmp_path):
    requirements = ["click", "uninstalled-library>=2", 'uninstalled-extra; extra == "dask"']
    lines = [f"Requires-Dist: {requirement}" for requirement in requirements]
    write_distribution_metadata(tmp_path, "gamr-mgcv", "0.1.0", *lines)

    _, checks = run_doctor(cwd=tmp_path, PYTHONPATH=str(tmp_path), status=1)

    assert list_checks_with_status(checks, "broken") == ["Python"]
    assert checks["Python"]["remedy"].endswith("-m pip install 'uninstalled-library>=2'")


@pytest.mark.parametrize(
    ("r_version", "rinterface_version", "expected"),
    [
        ("4.4.3", "3.6.6", OLD_API_REQUIREMENTS),
        ("4.4.3", "3.6.10", "needs R 4.5 or later"),
        ("4.4.3", None, OLD_API_REQUIREMENTS),
        ("4.5.0", None, "pip install 'rpy2>=3.6.6,<3.7'"),
        ("4.4.3", "3.6.5", "--no-cache-dir --no-deps rpy2-rinterface==3.6.5"),
        ("4.5.0", "3.6.7", "--no-cache-dir --no-deps rpy2-rinterface==3.6.7"),
    ],
)
def test_suggest_rpy2_fix_depends_on_versions(r_version, rinterface_version, expected):
    assert expected in suggest_rpy2_fix(r_version, rinterface_version)
