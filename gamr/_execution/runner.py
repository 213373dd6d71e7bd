"""Execution of independent tasks: checkpoint lookup, dispatch to workers, and progress."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from joblib import effective_n_jobs

from gamr._execution.checkpoint import Checkpoint
from gamr._execution.hashing import compute_digest
from gamr._execution.progress import Progress, open_progress_bar
from gamr._execution.records import RecordFormat
from gamr._execution.workers import WorkerPool
from gamr._utils.validation import check_n_jobs

logger = logging.getLogger(__name__)

# The time that a worker takes to start R and to build its first bases.
WORKER_START_SECONDS = 2.5


@dataclass(frozen=True)
class TaskRunner:
    """The execution context of a job. None of its attributes changes a result.

    A runner is pickled without its checkpoint, so only the main process writes to the file.

    Attributes
    ----------
    n_jobs : int or None
        The number of workers, as in joblib.
    checkpoint : Checkpoint or None
        The store for task results.
    progress : bool or "auto"
        Whether to show progress bars.
    """

    n_jobs: int | None = None
    checkpoint: Checkpoint | None = None
    progress: Progress = False

    def __post_init__(self) -> None:
        check_n_jobs(self.n_jobs)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.n_jobs, None, self.progress)

    def create_dispatcher[Shared](
        self, shared: Shared, *, defer_workers: bool = False
    ) -> TaskDispatcher[Shared]:
        """Return a dispatcher for successive batches of tasks that all use ``shared``.

        With ``defer_workers``, tasks run in this process until workers would save more time than
        they take to start.
        """
        return TaskDispatcher(shared, self.n_jobs, self.checkpoint, defer_workers)

    def run_tasks[Shared, Task, Result](
        self,
        function: Callable[[Shared, Task], Result],
        shared: Shared,
        tasks: Sequence[tuple[object, Task]],
        *,
        key_prefix: str,
        formats: Sequence[RecordFormat],
        label: str,
        on_crash: Callable[[Task], Result] | None = None,
    ) -> list[Result]:
        """Return ``function(shared, task)`` for each ``(task_id, task)`` in ``tasks``.

        Tasks start in order, so the longest should be first. A result is stored under the digest
        of ``key_prefix`` and ``task_id``, and ``formats`` covers its dataclasses. ``label`` is the
        text of the progress bar. ``on_crash`` supplies the result of a task that kills its worker;
        that result is not stored, so a resumed job repeats the task. Without it, RError is raised.
        """
        results, completions = self.create_dispatcher(shared).submit_tasks(
            function,
            [task for _, task in tasks],
            get_key=lambda index: (key_prefix, tasks[index][0]),
            formats=formats,
            skip_crashes=on_crash is not None,
        )
        with open_progress_bar(
            self.progress, desc=label, unit=" runs", initial=len(results), total=len(tasks)
        ) as bar:
            for index, result in completions:
                results[index] = result
                logger.debug("%s: task %d of %d completed.", label, index + 1, len(tasks))
                bar.update()
        if on_crash is not None:
            crashed = [index for index in range(len(tasks)) if index not in results]
            results |= {index: on_crash(tasks[index][1]) for index in crashed}
        return [results[index] for index in range(len(tasks))]


class TaskDispatcher[Shared]:
    """Runs batches of tasks on workers that keep ``shared`` from one batch to the next."""

    def __init__(
        self, shared: Shared, n_jobs: int | None, checkpoint: Checkpoint | None, defer_workers: bool
    ) -> None:
        self._shared = shared
        self._pool = WorkerPool(shared, n_jobs)
        self._worker_count = effective_n_jobs(n_jobs)
        self._checkpoint = checkpoint
        self._defer_workers = defer_workers
        self._potential_saving_seconds = 0.0

    def submit_tasks[Task, Result](
        self,
        function: Callable[[Shared, Task], Result],
        tasks: Sequence[Task],
        *,
        get_key: Callable[[int], tuple[object, ...]],
        formats: Sequence[RecordFormat],
        should_store: Callable[[Task, Result], bool] | None = None,
        skip_crashes: bool = False,
    ) -> tuple[dict[int, Result], Iterator[tuple[int, Result]]]:
        """Look up ``tasks`` in the checkpoint, and run ``function(shared, task)`` for the others.

        Parameters
        ----------
        function : callable
            Computes one result, which must not be None.
        tasks : sequence
            The second arguments of ``function``.
        get_key : callable
            Maps the index of a task to the values whose digest is its checkpoint key. It is
            called only if there is a checkpoint.
        formats : sequence of RecordFormat
            The formats of the dataclasses in the results.
        should_store : callable, optional
            Decides from a task and its result whether to store the result. By default, all are.
        skip_crashes : bool, default=False
            Whether to omit a task that kills its worker, instead of raising RError.

        Returns
        -------
        restored : dict
            The results found in the checkpoint, by task index.
        completions : iterator
            Runs the other tasks, and yields each index and result in order of completion, after
            storing the result.
        """
        checkpoint = self._checkpoint
        # With a threading backend, a nested runner is not pickled and so keeps its checkpoint.
        if checkpoint is None or not checkpoint.is_accessible:
            return {}, self._iter_completions(function, dict(enumerate(tasks)), skip_crashes)

        keys = [compute_digest(*get_key(index)) for index in range(len(tasks))]
        loaded = enumerate(checkpoint.load_result(key, formats) for key in keys)
        restored = {index: result for index, result in loaded if result is not None}
        pending = {index: task for index, task in enumerate(tasks) if index not in restored}

        def store_completions() -> Iterator[tuple[int, Result]]:
            for index, result in self._iter_completions(function, pending, skip_crashes):
                if should_store is None or should_store(tasks[index], result):
                    checkpoint.store_result(keys[index], result, formats)
                yield index, result

        return restored, store_completions()

    def _iter_completions[Task, Result](
        self,
        function: Callable[[Shared, Task], Result],
        pending: dict[int, Task],
        skip_crashes: bool,
    ) -> Iterator[tuple[int, Result]]:
        if self._defer_workers:
            yield from self._run_until_workers_are_faster(function, pending)
        indices = list(pending)
        tasks = list(pending.values())
        for batch_index, result in self._pool.as_completed(
            function, tasks, skip_crashes=skip_crashes
        ):
            yield indices[batch_index], result

    def _run_until_workers_are_faster[Task, Result](
        self, function: Callable[[Shared, Task], Result], pending: dict[int, Task]
    ) -> Iterator[tuple[int, Result]]:
        """Run and remove ``pending`` tasks until workers would save ``WORKER_START_SECONDS``.

        The saving is summed over the tasks of all batches so far, plus the pending tasks at the
        duration of the latest one.
        """
        task_seconds = 0.0
        for index in list(pending):
            saved_fraction = 1 - 1 / min(self._worker_count, len(pending))
            saving = self._potential_saving_seconds + saved_fraction * task_seconds * len(pending)
            if saved_fraction and saving > WORKER_START_SECONDS:
                self._potential_saving_seconds = saving
                return
            start_time = perf_counter()
            yield index, function(self._shared, pending.pop(index))
            task_seconds = perf_counter() - start_time
            self._potential_saving_seconds += saved_fraction * task_seconds
