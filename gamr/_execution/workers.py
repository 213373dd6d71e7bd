"""A pool of joblib workers for tasks that share one large value."""

import logging
import os
import sys
import uuid
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky import BrokenProcessPool, get_reusable_executor
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

from gamr._execution.parent_monitor import initialize_worker
from gamr._r.blas import limit_blas_threads
from gamr.errors import RError

logger = logging.getLogger(__name__)

type Response = tuple[int, list[Any]]
"""A task index, and a list with the task's result. The list is empty after a cache miss."""

WORKER_CRASH_MESSAGE = (
    "The worker process died. It may have run out of memory, crashed in compiled code, or failed "
    "to import a class."
)

# In a worker: the latest shared value that it received, by pool ID.
_worker_cache: dict[str, Any] = {}


class WorkerPool[Shared]:
    """Workers that cache ``shared``, including its R objects, between tasks.

    A worker without the value reports a cache miss, and the task is resubmitted with the value.
    This works on every joblib backend and needs no shared file system. ``shared`` must not be None.
    """

    def __init__(self, shared: Shared, n_jobs: int | None) -> None:
        self._shared = shared
        self._n_jobs = n_jobs
        self._pool_id = uuid.uuid4().hex
        self._should_send_shared = True
        self._has_completed_task = False

    def as_completed[Task, Result](
        self,
        function: Callable[[Shared, Task], Result],
        tasks: Sequence[Task],
        *,
        skip_crashes: bool = False,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the index and ``function(shared, task)`` for each of ``tasks`` as it completes.

        If a worker dies, the incomplete tasks are resubmitted. If a worker dies again before
        another task completes, RError is raised. With ``skip_crashes``, the tasks that may have
        been running are instead repeated one at a time, and one whose worker dies yields nothing.
        """
        pending = dict(enumerate(tasks))
        pending_count_at_last_crash = None
        while crash := (yield from self._run_until_crash(function, pending)):
            logger.info("A worker process died. Resubmitting %d tasks.", len(pending))
            if len(pending) == pending_count_at_last_crash:
                raise RError(
                    "A worker process died twice on the same tasks. It may have run out of "
                    "memory, or failed to import a class. Try n_jobs=1."
                ) from crash
            pending_count_at_last_crash = len(pending)
            if skip_crashes:
                # Tasks start in order, so those that were running are the first pending ones.
                for index in list(islice(pending, effective_n_jobs(self._n_jobs))):
                    if (yield from self._run_until_crash(function, {index: pending.pop(index)})):
                        self._check_shared_value()

    def _check_shared_value(self) -> None:
        """Raise RError if workers die on receiving ``shared``, in which case no task can run."""
        if not self._has_completed_task:
            list(self.as_completed(lambda *_: None, [None]))

    def _run_until_crash[Task, Result](
        self, function: Callable[[Shared, Task], Result], pending: dict[int, Task]
    ) -> Generator[tuple[int, Result], None, Exception | None]:
        """Run and remove ``pending`` tasks. Return the error of a worker's death, or None."""
        while pending:
            try:
                for index, results in self._submit_batch(function, dict(pending)):
                    for result in results:
                        del pending[index]
                        self._has_completed_task = True
                        yield index, result
            except _list_crash_errors() as error:
                self._should_send_shared = True
                return error
            self._should_send_shared = bool(pending)
        return None

    def _submit_batch(
        self, function: Callable[[Shared, Any], Any], tasks: dict[int, Any]
    ) -> Iterator[Response]:
        if (worker_count := effective_n_jobs(self._n_jobs)) == 1:
            return (
                (index, [_run_task(function, self._shared, task)]) for index, task in tasks.items()
            )
        # Between tasks, loky replaces a worker that has grown by 300 MB, which R's heap soon does.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        payload_task_indices = list(tasks)[:worker_count] if self._should_send_shared else []
        parallel = Parallel(
            worker_count,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            **_get_backend_options(),
        )
        responses: Iterator[Response] = parallel(
            delayed(_run_in_worker)(
                self._pool_id,
                self._shared if index in payload_task_indices else None,
                function,
                index,
                task,
            )
            for index, task in tasks.items()
        )
        return responses


@contextmanager
def stop_workers_on_interrupt() -> Iterator[None]:
    """Terminate all workers on KeyboardInterrupt. joblib alone would leave the idle ones."""
    try:
        yield
    except KeyboardInterrupt:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        raise


def _get_backend_options() -> dict[str, Any]:
    """Return the arguments of ``Parallel`` that depend on joblib's active backend.

    loky replaces a backend that forks, because forked workers would share R's state.
    """
    backend, _ = get_active_backend()
    if not isinstance(backend, LokyBackend | MultiprocessingBackend):
        return {}
    configured = backend.backend_kwargs
    return {
        "backend": "loky" if isinstance(backend, MultiprocessingBackend) else None,
        "initializer": initialize_worker,
        "initargs": (os.getpid(), configured.get("initializer"), configured.get("initargs", ())),
    }


def _list_crash_errors() -> tuple[type[Exception], ...]:
    """Return the exceptions for a worker's death: loky's, and Dask's if it is in use."""
    distributed = sys.modules.get("distributed")
    return (BrokenProcessPool, distributed.KilledWorker) if distributed else (BrokenProcessPool,)


def _run_in_worker(
    pool_id: str, payload: Any, function: Callable[[Any, Any], Any], index: int, task: Any
) -> Response:
    """Run ``task`` with the cached shared value of ``pool_id``, or else with ``payload``."""
    shared = _worker_cache.get(pool_id, payload)
    if shared is None:
        return index, []
    if pool_id not in _worker_cache:
        _worker_cache.clear()
        _worker_cache[pool_id] = shared
    with parallel_config("sequential"):  # Nested parallelism would oversubscribe the cores.
        return index, [_run_task(function, shared, task)]


def _run_task(function: Callable[[Any, Any], Any], shared: Any, task: Any) -> Any:
    with limit_blas_threads():
        return function(shared, task)
