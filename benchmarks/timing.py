"""What the benchmarks share: the reference data sets, and timing a whole process."""

import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

import gamr
from gamr import _r
from gamr._r.interpreter import require_r_home

# Two BLAS threads in each of two processes on two cores would slow either side down.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
SCORE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class ReferenceProblem:
    """A reference data set, with the best score that plain mgcv is known to give on it."""

    file: str
    target: str
    family: str
    best_score: float

    def get_path(self, shared: Path) -> Path:
        """Locate the data."""
        return shared / "data" / self.file

    def load_data(self, shared: Path) -> tuple[pd.DataFrame, pd.Series]:
        """Read the features and the target."""
        table = pd.read_csv(self.get_path(shared))
        return table.drop(columns=self.target), table[self.target]

    def is_reached_by(self, score: float) -> bool:
        """Return whether a feasible subset with this score is as good as the best known."""
        return score >= self.best_score - SCORE_TOLERANCE


PROBLEMS = {
    "concrete": ReferenceProblem("concrete_train.csv", "CompressiveStrength", "gaussian", 0.855800),
    "simulated": ReferenceProblem("simulated_train.csv", "Y", "gaussian", 0.843477),
    "la_ozone": ReferenceProblem("la_ozone.csv", "ozone", "gaussian", 0.739079),
    "pima": ReferenceProblem("pima.csv", "diabetes", "binomial", 0.323273),
    "credit": ReferenceProblem("credit_train.csv", "default_nextMonth", "binomial", 0.168290),
    "crime": ReferenceProblem("communities_crime.csv", "ViolentCrimesPerPop", "gaussian", 0.655280),
}


@dataclass(frozen=True)
class ProcessResult:
    """The output, duration and peak memory of a process."""

    output: str
    seconds: float
    peak_bytes: int


def run_process(command: Sequence[object]) -> ProcessResult:
    """Time a command, and sample the resident memory of it and its workers together."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | ONE_BLAS_THREAD
        )
        peak_bytes = _measure_peak_memory(process)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{process.args} failed:\n{errors.read()}")
        return ProcessResult(output.read(), seconds, peak_bytes)


def _measure_peak_memory(process: subprocess.Popen) -> int:
    """Wait for the process, and return the most memory sampled for it and its children."""
    peak, ended = 0, threading.Event()

    def sample_memory() -> None:
        nonlocal peak
        while not ended.wait(0.1):
            with suppress(psutil.Error):  # One of them has just ended.
                parent = psutil.Process(process.pid)
                processes = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in processes))

    sampler = threading.Thread(target=sample_memory, daemon=True)
    sampler.start()
    process.wait()
    ended.set()
    sampler.join()
    return peak


def find_rscript() -> Path:
    """Locate the Rscript of the R that gamr uses."""
    return require_r_home() / "bin" / "Rscript"


def describe_machine() -> str:
    """Describe the hardware and the software versions."""
    versions = _r.call("get_versions")
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, R {versions['R'][0]}, mgcv {versions['mgcv'][0]}, "
        f"gamr {gamr.__version__}"
    )
