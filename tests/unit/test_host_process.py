"""Coexistence with the host process: its locale, its rpy2 code, its mgcv and its signals."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from fresh_python import run_code, run_python

from gamr import RUnavailableError
from gamr._r import find_r_home
from gamr._r.versions import MGCV_REQUIREMENT, check_mgcv_version

TESTS_DIRECTORY = Path(__file__).parents[1]


def test_backend_name_is_case_insensitive():
    run_code(
        """
        import matplotlib
        from matplotlib.figure import Figure
        from gamr.reporting.plots.figures import register_with_pyplot

        register_with_pyplot(Figure())
        for name in ("Agg", "PDF", "module://matplotlib.backends.backend_svg"):
            matplotlib.use(name)
            register_with_pyplot(Figure())
        """,
        MPLBACKEND="AGG",
    )


def test_non_ascii_term_in_c_locale(tmp_path):
    run_code(
        r"""
        import locale, subprocess
        import numpy as np, pandas as pd
        import gamr
        from gamr import _r
        from gamr._execution.workers import WorkerPool

        level = "\u6771\u4eac"
        X = pd.DataFrame({"site": [level, "Krak\xf3w\u200b", "Oslo"] * 20})
        is_level = X.site == level
        y = 3 * is_level + np.random.default_rng(1).normal(size=60)
        expected = y[is_level].mean() - y[~is_level].mean()
        model = gamr.GAMRegressor(f"I(site == '{level}')").fit(X, y)
        assert np.isclose(model.coef_.iloc[1], expected)
        assert locale.setlocale(locale.LC_CTYPE) == "C"

        pool = WorkerPool(level, 2)
        [(_, name)] = pool.as_completed(lambda text, _: _r.call("make.names", names=text[:2]), [0])
        assert name == [level[:2]]

        model.to_r_script("model.R")
        with open("model.R", "a") as file:
            file.write("cat(coef(model)[[2]])")
        for arguments in (["model.R"], ["-e", "source('model.R')"]):
            output = subprocess.check_output([_r.find_r_home() / "bin" / "Rscript", *arguments])
            assert np.isclose(float(output.split()[-1]), expected), output
        """,
        cwd=tmp_path,
        LC_ALL="C",
    )


def test_later_rpy2_code_has_default_packages_and_shares_lock(rscript):
    process = run_code(
        """
        from concurrent.futures import ThreadPoolExecutor
        from gamr._r.interpreter import acquire_interpreter

        with acquire_interpreter(), ThreadPoolExecutor() as executor:
            from rpy2.rinterface_lib.openrlib import rlock
            assert not executor.submit(rlock.acquire, blocking=False).result()
        from rpy2.rinterface import evalr
        print(*evalr("sort(.packages())"), end="")
        """
    )

    assert process.stdout.lower() == rscript("cat(sort(.packages()))").lower()


@pytest.mark.parametrize("version", ["1.8-42", "1.9-3", "1.10-0", "2.0"])
def test_unsupported_mgcv_version_is_rejected(version):
    with pytest.raises(RUnavailableError, match=version):
        check_mgcv_version(version)


def test_environment_has_supported_mgcv_range():
    check_mgcv_version("1.9-12")
    assert f"- {MGCV_REQUIREMENT}\n" in (TESTS_DIRECTORY.parent / "environment.yml").read_text()


def test_start_and_doctor_reject_old_mgcv(tmp_path):
    source, library = tmp_path / "mgcv", tmp_path / "library"
    source.mkdir()
    library.mkdir()
    (source / "DESCRIPTION").write_text("Package: mgcv\nVersion: 1.9-1\n")
    (source / "NAMESPACE").touch()
    command = [find_r_home() / "bin" / "R", "CMD", "INSTALL", "--no-test-load", "-l", library]
    subprocess.run([*command, source], check=True, capture_output=True)
    options = {"status": 1, "R_LIBS": str(library)}

    start = run_code("from gamr import _r; _r.call('get_versions')", **options)
    doctor = run_python("-m", "gamr", "doctor", "--json", **options)

    assert "mgcv 1.9-1 is installed" in start.stderr.splitlines()[-1]
    [check] = [item for item in json.loads(doctor.stdout)["checks"] if item["status"] == "broken"]
    assert check["name"] == "mgcv"
    assert MGCV_REQUIREMENT in check["remedy"]


def test_call_thread_exits_during_uninterruptible_call(tmp_path):
    # Opening a FIFO that has no writer blocks in compiled code indefinitely.
    os.mkfifo(tmp_path / "fifo")
    process = run_code(
        """
        import signal, sys
        from gamr._r.call_thread import use_call_thread
        from r_code import evaluate_r

        signal.signal(signal.SIGINT, signal.default_int_handler)
        send_sigint = "tools::pskill(Sys.getpid(), tools::SIGINT)"
        with use_call_thread(130):
            for code in (
                f"{send_sigint}; repeat sum(1:9)",
                f"suspendInterrupts({{{send_sigint}; file('fifo', 'r', raw = TRUE)}})",
            ):
                print(evaluate_r("tempdir()")[0])
                try:
                    evaluate_r(code)
                except KeyboardInterrupt:
                    print("interrupted")
        """,
        cwd=tmp_path,
        status=130,
        PYTHONPATH=str(TESTS_DIRECTORY),
    )

    temporary_directory, *_ = lines = process.stdout.splitlines()
    assert lines == [temporary_directory, "interrupted"] * 2
    assert not Path(temporary_directory).exists()
    assert process.stderr == ""


def test_call_thread_handles_signal_that_does_not_wake_main_thread():
    # raise_signal() delivers to the calling thread, so the main thread's wait is not interrupted.
    process = run_code(
        """
        import signal, threading, time
        from gamr._r.call_thread import run_operation, use_call_thread

        def raise_sigint(_):
            time.sleep(0.2)
            signal.raise_signal(signal.SIGINT)
            print(is_handled.wait(20))

        is_handled = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: is_handled.set())
        with use_call_thread(130):
            run_operation(raise_sigint)
        """
    )

    assert process.stdout == "True\n"


@pytest.mark.parametrize("method", ["terminate", "kill"])
def test_busy_and_idle_workers_exit_with_parent(method):
    code = """
import threading
from gamr._execution.workers import WorkerPool

def block(*_):
    print("started", flush=True)
    threading.Event().wait()

list(WorkerPool("data", 2).as_completed(block, [0]))
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout.readline() == b"started\n"
        children = psutil.Process(process.pid).children(recursive=True)
        getattr(process, method)()

    deadline = time.monotonic() + 120
    while (running := list(filter(is_running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in running:
        child.kill()
    assert len(children) >= 2
    assert running == []


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
