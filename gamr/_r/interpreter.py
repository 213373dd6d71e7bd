"""Start-up of the embedded R interpreter, and exclusive access to it."""

import locale
import logging
import os
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

# rpy2 reads R_HOME when it is imported, so these resolve only in `_get_interpreter_lock`.
lazy from rpy2 import rinterface
lazy from rpy2.rinterface_lib import embedded, openrlib

from gamr._r.versions import check_mgcv_version
from gamr.errors import RUnavailableError

logger = logging.getLogger(__name__)

START_OPTIONS = ("gamr", "--quiet", "--no-save", "--no-restore", "--no-init-file")
# rpy2 runs Rscript twice before it starts R. Environment variables also apply to those runs.
START_VARIABLES = {
    "R_PROFILE_USER": os.devnull,
    "R_ENVIRON_USER": os.devnull,
    "R_DEFAULT_PACKAGES": "utils",  # rpy2 needs only this package; bridge.R attaches the others.
    "R_ENABLE_JIT": "0",  # mgcv is precompiled, and compiling rscripts/ costs more than it saves.
    "R_NSIZE": "3000k",  # With less, garbage collection doubles the load time of Matrix.
    "R_VSIZE": "256M",  # With a smaller heap, a fit to a few thousand rows collects garbage often.
}
# R and its shell wrapper set these variables, in addition to the R_* variables that R requires.
VARIABLES_SET_BY_R = (
    *("EDITOR", "LD_LIBRARY_PATH", "LN_S", "MAKE", "PAGER"),
    *("PWD", "SED", "SHLVL", "TAR", "_"),
)

_import_lock = threading.RLock()
# The lock for the import of rpy2 and, after that import, rpy2's lock for R.
_locks = [_import_lock]


def _acquire_locks() -> None:
    for lock in _locks:
        lock.acquire()


def _release_locks() -> None:
    for lock in reversed(_locks):
        lock.release()


if hasattr(os, "register_at_fork"):
    # If the application forked while another thread held a lock, the child would deadlock.
    os.register_at_fork(
        before=_acquire_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )


def find_r_home() -> Path | None:
    """Locate R by ``R_HOME`` if it is set; else in Python's prefix, then on the ``PATH``."""
    if configured_home := os.environ.get("R_HOME"):
        candidates = [Path(configured_home)]
    else:
        candidates = [Path(prefix, "lib", "R") for prefix in (sys.prefix, sys.base_prefix)]
        if executable := shutil.which("R"):
            prefix = Path(executable).resolve().parents[1]
            candidates += [prefix, prefix / "lib" / "R", prefix / "lib64" / "R"]
    return next((path for path in candidates if (path / "library" / "base").is_dir()), None)


def require_r_home() -> Path:
    """Like `find_r_home`, but raise FileNotFoundError if R is not found."""
    if home := find_r_home():
        return home
    if configured_home := os.environ.get("R_HOME"):
        raise FileNotFoundError(f"R_HOME is {configured_home!r}, which is not an R installation")
    raise FileNotFoundError("R was not found")


@contextmanager
def acquire_interpreter() -> Iterator[Any]:
    """Lock R, start it if necessary, and yield the R environment with gamr's functions."""
    with _get_interpreter_lock():
        environment = _start_r()
        with _use_utf8_locale(environment), _forward_interrupts():
            yield environment


def start_in_background() -> None:
    """Start R in a thread, so that its start-up overlaps the caller's imports."""

    def start_r() -> None:
        # A failure is not cached, so the first call to R raises it again.
        with suppress(RUnavailableError), _get_interpreter_lock():
            _start_r()

    threading.Thread(target=start_r, name="start R").start()


def get_cffi_mode() -> str:
    """Return the mode in which rpy2 calls R: "API" or "ABI". No script or package is loaded."""
    with _get_interpreter_lock():
        _initialize_r()
        return str(openrlib.cffi_mode.name)


def get_r_version() -> str:
    """Return the version of the embedded R, such as "4.4.3". No script or package is loaded."""
    with _get_interpreter_lock():
        _initialize_r()
        base = rinterface.baseenv
        return str(base["format"](base["getRversion"]())[0])


@cache
def get_temporary_directory() -> str:
    """Return the directory that R deletes when it exits. Requires `acquire_interpreter`."""
    return str(rinterface.baseenv["tempdir"]()[0])


def _get_interpreter_lock() -> threading.RLock:
    """Import rpy2 and return its lock, which also excludes the application's own calls to R.

    It is the only lock around R: a second one could deadlock with code that holds rpy2's.
    """
    if len(_locks) == 1:
        with _import_lock, _convert_start_errors():
            if len(_locks) == 1:
                os.environ["R_HOME"] = str(require_r_home())
                with _preserve_process_state(), _demote_cffi_warnings():
                    _locks.append(openrlib.rlock)
    return _locks[1]


@cache
def _start_r() -> Any:
    _initialize_r()
    with _convert_start_errors(), _disable_event_polling():
        return _load_scripts()


@cache
def _initialize_r() -> None:
    """Initialize R, unless the application already has."""
    with _convert_start_errors(), _preserve_process_state():
        if not embedded.isinitialized():
            embedded.set_initoptions(START_OPTIONS)
            warnings.filterwarnings("ignore", r"\s*R is not initialized by the main thread")
            rinterface.initr(interactive=False)
    logger.info("R started from %s, with rpy2 in %s mode.", find_r_home(), openrlib.cffi_mode.name)


@contextmanager
def _convert_start_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # cffi's error for a symbol that R lacks has no narrower base class.
        raise RUnavailableError(
            f"R could not be started: {error}. Run `gamr doctor` for a diagnosis."
        ) from error


def _load_scripts() -> Any:
    base = rinterface.baseenv
    with resources.as_file(resources.files("gamr.rscripts") / "bridge" / "bridge.R") as bridge:
        loader = base["new.env"](parent=base)
        base["sys.source"](str(bridge), loader)
        _check_load_result(loader["load_packages"]())
        check_mgcv_version(base["getNamespaceVersion"]("mgcv")[0])
        return _check_load_result(loader["load_scripts"](str(bridge.parents[1])))


def _check_load_result(result: Any) -> Any:
    """Return ``result``, or raise ImportError if it is an error message."""
    if result.typeof == rinterface.RTYPES.STRSXP:
        raise ImportError(result[0])
    return result


@contextmanager
def _use_utf8_locale(environment: Any) -> Iterator[None]:
    """Set LC_CTYPE to a UTF-8 locale for the block, unless it is one.

    In any other locale, R rewrites the characters that it cannot encode when it parses or deparses
    a formula, so a string in a term no longer equals its factor level.
    """
    if locale.getencoding().upper() == "UTF-8":
        yield
        return
    previous_locale = environment["set_utf8_locale"]()
    if previous_locale.typeof == rinterface.RTYPES.NILSXP:
        raise RUnavailableError(
            "R requires a UTF-8 locale, but neither C.UTF-8 nor en_US.UTF-8 is installed. Set "
            "LC_ALL to a UTF-8 locale that `locale -a` lists."
        )
    try:
        yield
    finally:
        rinterface.baseenv["Sys.setlocale"]("LC_CTYPE", previous_locale)


@contextmanager
def _demote_cffi_warnings() -> Iterator[None]:
    """Log rpy2's warnings about its fallback from API to ABI mode at DEBUG level instead.

    gamr works in both modes, and Python would print the warnings if logging is not configured.
    """

    def filter_record(record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        logger.debug("rpy2: %s", record.getMessage())
        return False

    rpy2_logger = logging.getLogger("rpy2.rinterface_lib.openrlib")
    rpy2_logger.addFilter(filter_record)
    try:
        yield
    finally:
        rpy2_logger.removeFilter(filter_record)


@contextmanager
def _preserve_process_state() -> Iterator[None]:
    """Set ``START_VARIABLES``; on exit, restore them, ``VARIABLES_SET_BY_R`` and SIGINT."""
    # Only these names are restored, because another thread may be setting other variables.
    saved = {name: os.environ.get(name) for name in (*START_VARIABLES, *VARIABLES_SET_BY_R)}
    handler = signal.getsignal(signal.SIGINT)
    os.environ.update(START_VARIABLES)
    try:
        yield
    finally:
        for name, value in saved.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if is_main_thread() and handler is not None:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def _disable_event_polling() -> Iterator[None]:
    """Remove the callback through which R polls Python for events.

    Each poll waits for the GIL, which slows R while another thread runs. Without polling, SIGINT
    takes effect after R returns, so it cannot interrupt the loading of a package.
    """
    if os.name == "nt":  # R for Windows has no such callback.
        yield
        return
    rlib = openrlib.rlib
    callback, rlib.ptr_R_ProcessEvents = rlib.ptr_R_ProcessEvents, openrlib.ffi.NULL
    try:
        yield
    finally:
        rlib.ptr_R_ProcessEvents = callback


@contextmanager
def _forward_interrupts() -> Iterator[None]:
    """Forward SIGINT to R and then, because R does not propagate it, to the Python handler."""
    handler = signal.getsignal(signal.SIGINT)
    if not (is_main_thread() and callable(handler)):
        with _disable_event_polling():
            yield
        return
    rlib = openrlib.rlib
    is_interrupted = False

    def interrupt_r(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        rlib.R_interrupts_pending = 1

    signal.signal(signal.SIGINT, interrupt_r)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        rlib.R_interrupts_pending = 0
        if is_interrupted:
            handler(signal.SIGINT, None)


def is_main_thread() -> bool:
    """Return whether the caller is the thread that handles signals."""
    return threading.current_thread() is threading.main_thread()
