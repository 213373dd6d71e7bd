"""The installation checks of ``gamr doctor``, and the fix for each failure.

Python, R and the R packages come from conda-forge, and the Python libraries from PyPI. Everything
that a check examines is imported lazily, so that a broken library fails its check and not this
module's import.
"""

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata

lazy from joblib import Parallel, delayed

from gamr._r.versions import MGCV_REQUIREMENT, check_mgcv_version, parse_version
from gamr.errors import RError
lazy from gamr import _r
lazy from gamr._r.interpreter import START_VARIABLES, get_cffi_mode, get_r_version, require_r_home

DISTRIBUTION_NAME = "gamr-mgcv"
CONDA_INSTALL = "conda install -c conda-forge"
PIP_INSTALL = f"{shlex.quote(sys.executable)} -m pip install"
RECREATE_ENVIRONMENT = "Create an environment from gamr's environment.yml: conda env create -f FILE"
# rpy2-rinterface 3.6.6 and later call R_getVar and R_ClosureEnv, which R 4.5 introduced. They fail
# on an older R in both API and ABI mode. rpy2 3.6.6 is the last to accept rpy2-rinterface 3.6.5.
NEW_API_R_VERSION = (4, 5)
NEW_API_RINTERFACE_VERSION = (3, 6, 6)
OLD_API_REQUIREMENTS = "rpy2==3.6.6 rpy2-rinterface==3.6.5"
NEW_API_REQUIREMENTS = "'rpy2>=3.6.6,<3.7'"
# The trial data's noise has a standard deviation of 0.02, and a correct fit has a smaller error.
MAX_TRIAL_FIT_ERROR = 0.05


class CheckStatus(StrEnum):
    """The outcome of a check. The values appear in the JSON output."""

    OK = "ok"
    BROKEN = "broken"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """The outcome of one check. ``detail`` describes the component or the error."""

    name: str
    status: CheckStatus
    detail: str
    suggested_fix: str | None = None


def run_checks() -> Iterator[CheckResult]:
    """Run the checks in dependency order, skipping all that follow a failure."""
    checks: list[tuple[str, Callable[[], str], Callable[[], str]]] = [
        ("Python", _check_python, _suggest_python_fix),
        ("R", _check_r, _suggest_r_fix),
        ("mgcv", _check_mgcv, _suggest_mgcv_fix),
        ("rpy2", _check_rpy2, _suggest_installed_rpy2_fix),
        ("trial fit", _check_trial_fit, lambda: RECREATE_ENVIRONMENT),
        ("worker", _check_worker, lambda: "Run in one process, with --jobs 1 or n_jobs=1."),
    ]
    failed_name = None
    for name, run_check, suggest_fix in checks:
        if failed_name:
            yield CheckResult(name, CheckStatus.SKIPPED, f"needs {failed_name}")
            continue
        try:
            yield CheckResult(name, CheckStatus.OK, run_check())
        except Exception as error:  # A broken installation can raise any exception type.
            failed_name = name
            detail = str(error.__cause__ or error if isinstance(error, RError) else error)
            yield CheckResult(name, CheckStatus.BROKEN, detail.strip(), suggest_fix())
    if not failed_name:
        yield _check_qgam()


def suggest_rpy2_fix(r_version: str, rinterface_version: str | None) -> str:
    """Return the fix for an rpy2 that cannot load R ``r_version``.

    ``rinterface_version`` is the installed version of rpy2-rinterface, or None if it is missing.
    """
    is_old_r = parse_version(r_version) < NEW_API_R_VERSION
    if rinterface_version is None:
        requirements = OLD_API_REQUIREMENTS if is_old_r else NEW_API_REQUIREMENTS
        return f"Activate the environment and install rpy2: {PIP_INSTALL} {requirements}"
    if is_old_r and parse_version(rinterface_version) >= NEW_API_RINTERFACE_VERSION:
        return (
            f"rpy2-rinterface {rinterface_version} needs R 4.5 or later, and this is R "
            f"{r_version}. Upgrade R, or activate the environment and install an earlier rpy2: "
            f"{PIP_INSTALL} {OLD_API_REQUIREMENTS}"
        )
    # Without --no-cache-dir, pip reuses the extension that it compiled against another R.
    return (
        f"Activate the environment and rebuild rpy2 for this R: {PIP_INSTALL} --force-reinstall "
        f"--no-cache-dir --no-deps rpy2-rinterface=={rinterface_version}\n"
        "If only the compiled extension is broken, setting RPY2_CFFI_MODE=ABI also works."
    )


def _check_python() -> str:
    if missing := _list_missing_requirements():
        raise ImportError(f"These libraries are not installed: {', '.join(missing)}")
    return f"{platform.python_version()} at {sys.executable}"


def _suggest_python_fix() -> str:
    return f"{PIP_INSTALL} {shlex.join(_list_missing_requirements())}"


def _list_missing_requirements() -> list[str]:
    """List gamr's missing dependencies, except optional ones and rpy2, which has its own check."""
    if _find_installed_version(DISTRIBUTION_NAME) is None:  # gamr runs from a source tree.
        return []
    missing = []
    for requirement in metadata.requires(DISTRIBUTION_NAME) or ():
        name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
        is_checked = ";" not in requirement and not name.startswith("rpy2")
        if is_checked and _find_installed_version(name) is None:
            missing.append(requirement)
    return missing


def _check_r() -> str:
    return f"{_query_r_package_version('base')} at {require_r_home()}"


def _suggest_r_fix() -> str:
    if os.environ.get("R_HOME"):
        return "Unset R_HOME, or set it to the directory that `R RHOME` prints."
    return f"Install R into this environment: {CONDA_INSTALL} --force-reinstall r-base r-mgcv"


def _check_mgcv() -> str:
    version = _query_r_package_version("mgcv")
    check_mgcv_version(version)
    return version


def _suggest_mgcv_fix() -> str:
    fix = (
        f"{CONDA_INSTALL} --force-reinstall {shlex.quote(MGCV_REQUIREMENT)}, or in R: "
        'install.packages("mgcv")'
    )
    if library_paths := os.environ.get("R_LIBS"):
        return f"R_LIBS={library_paths} is searched first, so remove any mgcv there. Else: {fix}"
    return fix


def _query_r_package_version(package: str) -> str:
    """Load ``package`` in an Rscript subprocess, which separates R's failures from rpy2's."""
    rscript_path = require_r_home() / "bin" / "Rscript"
    process = subprocess.run(
        [rscript_path, "-e", f'cat(getNamespaceVersion("{package}"))'],
        env=os.environ | START_VARIABLES,
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode != 0:
        raise RError(process.stderr or f"{rscript_path} exited with code {process.returncode}.")
    return process.stdout.strip().rpartition("\n")[-1]


def _check_qgam() -> CheckResult:
    """Report qgam as skipped if it does not load, because only quantile models need it."""
    try:
        return CheckResult("qgam", CheckStatus.OK, _query_r_package_version("qgam"))
    except RError:
        detail = "R cannot load it. Only GAMQuantileRegressor and fit --quantile need it."
        return CheckResult("qgam", CheckStatus.SKIPPED, detail, f"{CONDA_INSTALL} r-qgam")


def _check_rpy2() -> str:
    return f"{metadata.version('rpy2')} in {get_cffi_mode()} mode, running R {get_r_version()}"


def _suggest_installed_rpy2_fix() -> str:
    has_rpy2 = _find_installed_version("rpy2") is not None
    rinterface_version = _find_installed_version("rpy2-rinterface") if has_rpy2 else None
    return suggest_rpy2_fix(_query_r_package_version("base"), rinterface_version)


def _check_trial_fit() -> str:
    error = _r.call("run_trial_fit").item()
    if not error < MAX_TRIAL_FIT_ERROR:
        raise RError(
            f"mgcv fits a sine wave with an error of {error:.3g}, and the limit is "
            f"{MAX_TRIAL_FIT_ERROR}."
        )
    return f"mgcv recovers a sine wave to within {error:.3f}"


def _check_worker() -> str:
    Parallel(n_jobs=2)([delayed(_check_trial_fit)()])
    return f"joblib {metadata.version('joblib')} repeats the fit in another process"


def _find_installed_version(distribution_name: str) -> str | None:
    try:
        return metadata.version(distribution_name)
    except metadata.PackageNotFoundError:
        return None
