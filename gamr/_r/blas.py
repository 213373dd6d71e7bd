"""A process-wide limit of one BLAS thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from gamr._r.interpreter import acquire_interpreter

# The limit applies to the whole process, so it is reference-counted across threads.
_reference_lock = threading.Lock()
_reference_count = 0
_active_limit = ExitStack()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. This is faster on small matrices, and rounds as a worker does."""
    global _reference_count  # noqa: PLW0603
    controller = _get_thread_pool_controller()
    with _reference_lock:
        if _reference_count == 0:
            _active_limit.enter_context(controller.limit(limits=1, user_api="blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _reference_lock:
            _reference_count -= 1
            if _reference_count == 0:
                _active_limit.close()


@cache
def limit_openmp_threads() -> None:
    """Limit OpenMP to one thread in the calling thread, permanently.

    A BLAS built on OpenMP has a limit per thread, which `limit_blas_threads` in another thread
    does not set.
    """
    _get_thread_pool_controller().limit(limits=1, user_api="openmp")


@cache
def _get_thread_pool_controller() -> ThreadpoolController:
    with acquire_interpreter():  # The controller finds R's BLAS only once it is loaded.
        return ThreadpoolController()
