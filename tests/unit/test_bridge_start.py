"""R start-up. Each test runs a new process without an activated environment."""

import json
import pickle
from pathlib import Path

import pytest
from fresh_python import run_code
from r_code import evaluate_r

TESTS_DIRECTORY = str(Path(__file__).parents[1])


def test_import_loads_no_heavy_dependency():
    modules = run_code("import sys, gamr, gamr._r; print(*sys.modules)").stdout.split()

    assert not {"rpy2", "sklearn", "pandas", "numpy"} & set(modules)


def test_start_is_silent_and_preserves_process_state():
    process = run_code(
        """
        import json, os, signal, sys
        from gamr import _r

        def handle_signal(*_): ...

        signal.signal(signal.SIGINT, handle_signal)
        before = set(os.environ.items())
        assert _r.call("run_trial_fit") < 0.05
        assert signal.getsignal(signal.SIGINT) is handle_signal
        assert "rpy2.robjects" not in sys.modules
        print(json.dumps([name for name, _ in before ^ set(os.environ.items())]))
        """,
        EDITOR="ed",
        R_NSIZE="400k",
    )

    changed = set(json.loads(process.stdout))
    assert process.stderr == ""
    assert {name for name in changed if not name.startswith("R_")} <= {"PYTHON_SESSION_INITIALIZED"}
    assert not changed & {"R_NSIZE", "R_PROFILE_USER", "R_DEFAULT_PACKAGES", "R_ENABLE_JIT"}


@pytest.mark.parametrize("requested_mode", ["ABI", "ANY"])
def test_start_is_silent_in_abi_mode(requested_mode):
    process = run_code(
        """
        import signal, sys
        from gamr import _r
        from gamr._r.interpreter import get_cffi_mode
        from r_code import evaluate_r

        sys.modules["_rinterface_cffi_api"] = None  # Importing rpy2's extension raises ImportError.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        assert _r.call("run_trial_fit") < 0.05
        try:
            evaluate_r("tools::pskill(Sys.getpid(), tools::SIGINT); repeat sum(1:9)")
        except KeyboardInterrupt:
            print(get_cffi_mode())
        """,
        PYTHONPATH=TESTS_DIRECTORY,
        RPY2_CFFI_MODE=requested_mode,
    )

    assert (process.stdout, process.stderr) == ("ABI\n", "")


def test_get_r_version_loads_no_package(rscript):
    process = run_code(
        """
        import sys
        from gamr._r.interpreter import get_cffi_mode, get_r_version

        print(get_r_version(), end="")
        assert get_cffi_mode() in ("API", "ABI")
        assert "numpy" not in sys.modules
        from rpy2.rinterface import evalr
        assert "mgcv" not in list(evalr("loadedNamespaces()"))
        """
    )

    assert process.stdout == rscript("cat(format(getRversion()))")


def test_start_logs_one_info_message():
    process = run_code(
        """
        import logging
        from gamr import _r

        logging.getLogger("gamr").addHandler(logging.StreamHandler())
        logging.getLogger("gamr").setLevel(logging.INFO)
        _r.call("get_versions")
        _r.call("get_versions")
        """
    )

    [message] = process.stderr.splitlines()
    assert message.startswith("R started")


def test_start_ignores_user_r_configuration(tmp_path, rscript):
    rscript("leaked <- 1; save(leaked, file = commandArgs(TRUE))", tmp_path / ".RData")
    (tmp_path / ".Rprofile").write_text("options(leaked = 1); stop('a failing profile')\n")
    (tmp_path / ".Renviron").write_text(f"R_PROFILE_USER={tmp_path / '.Rprofile'}\n")

    run_code(
        """
        from gamr import _r
        assert not _r.call("exists", x="leaked")
        assert _r.call("getOption", x="leaked") is None
        """,
        cwd=tmp_path,
        HOME=str(tmp_path),
    )


def test_start_reuses_running_interpreter():
    run_code(
        """
        import os
        from gamr import _r
        os.environ["R_HOME"] = str(_r.find_r_home())
        from rpy2.robjects import r

        r("options(contrasts = c('contr.sum', 'contr.poly')); rnorm <- function(...) stop('mine')")
        assert _r.call("getOption", x="contrasts")[0] == "contr.treatment"
        assert _r.call("run_trial_fit") < 0.05
        assert r("getOption('contrasts')")[0] == "contr.sum"
        """
    )


def test_start_reports_missing_r(tmp_path):
    code = "from gamr import _r; _r.start_in_background(); _r.call('get_versions')"

    stderr = run_code(code, R_HOME=str(tmp_path), status=1).stderr

    assert "Exception in thread" not in stderr
    error = stderr.splitlines()[-1]
    assert all(part in error for part in ("RUnavailableError", str(tmp_path), "gamr doctor"))


def test_r_object_unpickles_without_r(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(evaluate_r("handle(c(1, 2, 4))")))

    run_code(
        """
        import pathlib, pickle, sys
        r_object = pickle.loads(pathlib.Path("pickle").read_bytes())
        r_object = pickle.loads(pickle.dumps(r_object))
        assert "rpy2" not in sys.modules

        from gamr import _r
        assert _r.call("sum", x=r_object) == 7
        """,
        cwd=tmp_path,
    )


def test_start_in_background_supports_main_thread_interrupts():
    process = run_code(
        """
        import os, signal, time
        from gamr import _r
        from r_code import evaluate_r

        signal.signal(signal.SIGINT, signal.default_int_handler)
        _r.start_in_background()
        while "R_PROFILE_USER" not in os.environ and "R_SHARE_DIR" not in os.environ:
            time.sleep(0.001)
        os.environ["SET_DURING_START"] = "kept"
        assert _r.call("run_trial_fit") < 0.05
        assert os.environ["SET_DURING_START"] == "kept"
        try:
            evaluate_r("tools::pskill(Sys.getpid(), tools::SIGINT); repeat sum(1:9)")
        except KeyboardInterrupt:
            print("stopped")
        """,
        PYTHONPATH=TESTS_DIRECTORY,
    )

    assert (process.stdout, process.stderr) == ("stopped\n", "")


def test_start_preserves_interrupt_during_package_load(tmp_path):
    site = tmp_path / "site.R"
    site.write_text(
        "setHook(packageEvent('nlme', 'onLoad'), function(...) tools::pskill(Sys.getpid(), 2))\n"
    )

    process = run_code(
        """
        import signal
        from gamr import _r

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            _r.call("get_versions")
        except KeyboardInterrupt:
            print("stopped")
        assert _r.call("run_trial_fit") < 0.05
        """,
        R_PROFILE=str(site),
    )

    assert (process.stdout, process.stderr) == ("stopped\n", "")


def test_fork_during_r_call_does_not_deadlock():
    run_code(
        """
        import multiprocessing, threading, time
        from gamr import _r
        from gamr._r.interpreter import acquire_interpreter

        def hold_interpreter():
            with acquire_interpreter():
                is_locked.set()
                time.sleep(0.5)

        is_locked = threading.Event()
        threading.Thread(target=hold_interpreter).start()
        is_locked.wait()
        child = multiprocessing.get_context("fork").Process(
            target=_r.call, args=["get_versions"], daemon=True
        )
        child.start()
        child.join(60)
        assert child.exitcode == 0
        """
    )


def test_conversion_preserves_strings_in_c_locale():
    run_code(
        r"""
        from gamr import _r
        assert _r.call("identity", x="gr\xf6\xdfe") == ["gr\xf6\xdfe"]
        """,
        LC_ALL="C",
    )
