"""Calls to R on a dedicated thread, so that SIGINT need not wait for compiled code.

R checks for interrupts only between compiled routines. On SIGINT, the main thread abandons the
call, which holds the interpreter lock until R's next check. That is safe only if all use of rpy2
takes the lock and the process is about to exit, so only the command line enables it.
"""

import atexit
import os
import queue
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

lazy from rpy2.rinterface_lib import openrlib

from gamr._r.interpreter import acquire_interpreter, get_temporary_directory, is_main_thread
lazy from gamr._r.blas import limit_openmp_threads

type Operation[Result] = Callable[[Any], Result]
"""A function of the R environment that `acquire_interpreter` yields."""

# A signal that reaches another thread, or arrives just before a wait blocks, does not end the wait,
# and Python runs its handler only afterwards. A delay of this length is not noticeable.
SIGNAL_POLL_SECONDS = 0.1

# The exit code of a process that exits during an abandoned call; None if the thread is disabled.
_interrupt_exit_code: ContextVar[int | None] = ContextVar("interrupt_exit_code", default=None)


@contextmanager
def use_call_thread(interrupt_exit_code: int) -> Iterator[None]:
    """Run the main thread's calls to R on the call thread, for the duration of the block.

    If Python exits while an interrupted call is running, it does so with ``interrupt_exit_code``.
    """
    with _interrupt_exit_code.set(interrupt_exit_code):
        yield


def run_operation[Result](operation: Operation[Result]) -> Result:
    """Return the result of ``operation``, which runs with the interpreter lock held."""
    exit_code = _interrupt_exit_code.get()
    if exit_code is None or not is_main_thread():
        with acquire_interpreter() as environment:
            return operation(environment)
    request = _Request(operation)
    try:
        _start_call_thread().put(request)
        while not request.future.done():
            wait([request.future], SIGNAL_POLL_SECONDS)
        return request.future.result()
    except KeyboardInterrupt:
        request.interrupt()
        atexit.register(_exit_if_running, request, exit_code)
        raise


class _Request[Result]:
    """One ``operation`` for the call thread, and the ``future`` of its result."""

    def __init__(self, operation: Operation[Result]) -> None:
        self.future: Future[Result] = Future()
        self.is_running = False
        self.temporary_directory = ""
        self._operation = operation
        self._state_lock = threading.Lock()

    def run(self) -> None:
        try:
            with acquire_interpreter() as environment:
                limit_openmp_threads()
                self.temporary_directory = get_temporary_directory()
                with self._state_lock:
                    self.is_running = self.future.set_running_or_notify_cancel()
                if not self.is_running:
                    return
                try:
                    result = self._operation(environment)
                finally:
                    with self._state_lock:
                        self.is_running = False
                        openrlib.rlib.R_interrupts_pending = 0
            self.future.set_result(result)
        except BaseException as error:  # The caller would otherwise wait forever.
            with self._state_lock:
                if not self.future.cancelled():
                    self.future.set_exception(error)

    def interrupt(self) -> None:
        with self._state_lock:
            if self.is_running:
                openrlib.rlib.R_interrupts_pending = 1
            else:
                self.future.cancel()


@cache
def _start_call_thread() -> queue.SimpleQueue[_Request[Any]]:
    """Start the thread, and return its queue. Python joins a ThreadPoolExecutor's at exit."""
    requests: queue.SimpleQueue[_Request[Any]] = queue.SimpleQueue()

    def serve_requests() -> None:
        while True:
            requests.get().run()

    threading.Thread(target=serve_requests, name="call R", daemon=True).start()
    return requests


if hasattr(os, "register_at_fork"):  # A child process has none of its parent's threads.
    os.register_at_fork(after_in_child=_start_call_thread.cache_clear)


def _exit_if_running(request: _Request[Any], exit_code: int) -> None:
    """Exit without finalization if ``request`` is running: rpy2's exit handler would wait for R."""
    if not request.is_running:
        return
    shutil.rmtree(request.temporary_directory, ignore_errors=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(exit_code)
