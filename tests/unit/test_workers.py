"""The worker pool."""

import os
import signal

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from r_code import fit_with_seed

from gamr import RError, _r
from gamr._execution.workers import WorkerPool


def collect_results(pool, function, tasks):
    return [result for _, result in sorted(pool.as_completed(function, tasks), key=lambda r: r[0])]


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_worker_pool_matches_serial_results(backend):
    x, seeds = np.linspace(0, 1, 100), range(6)

    with parallel_config(backend):
        results = collect_results(WorkerPool(x, 2), fit_with_seed, seeds)

    assert_allclose(results, [fit_with_seed(x, seed) for seed in seeds], rtol=1e-12)


def test_worker_pool_does_not_fork():
    def get_process_identity(*_):
        return os.getpid(), _r.call("tempdir")

    main_directory = _r.call("tempdir")
    with parallel_config("multiprocessing"):
        [(process, directory)] = collect_results(WorkerPool("data", 2), get_process_identity, [0])

    assert process != os.getpid()
    assert directory != main_directory  # A forked process would have the same directory.


def test_worker_pool_caches_shared_value():
    def count_calls(calls, _):
        calls.append(None)
        return os.getpid(), len(calls)

    pool = WorkerPool([], 2)
    calls = [call for _ in range(3) for call in collect_results(pool, count_calls, range(4))]

    for process in {process for process, _ in calls}:
        counts = sorted(count for pid, count in calls if pid == process)
        assert counts == list(range(1, len(counts) + 1))


def test_worker_pool_isolates_shared_values():
    a, b = WorkerPool("a", 2), WorkerPool("b", 2)

    for pool, expected in [(a, "a"), (b, "b"), (a, "a")]:
        assert collect_results(pool, lambda text, n: text * n, [1, 2]) == [expected, expected * 2]


def test_worker_pool_retries_after_crash(tmp_path):
    def crash_once(flag, n):
        if n == 3 and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    assert collect_results(WorkerPool(tmp_path / "died", 2), crash_once, range(6)) == [
        0,
        1,
        4,
        9,
        16,
        25,
    ]
    assert (tmp_path / "died").exists()


def test_worker_pool_raises_after_repeated_crash():
    with pytest.raises(RError, match="died twice"):
        collect_results(WorkerPool("data", 2), lambda *_: os.kill(os.getpid(), signal.SIGKILL), [0])


def test_worker_pool_propagates_errors():
    with pytest.raises(RError, match="task failed"):
        collect_results(WorkerPool("task failed", 2), lambda text, _: _r.call("stop", x=text), [0])
