"""A worker's crash, or a lock on the checkpoint, affects only its own part of a job."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import gamr
from gamr._execution import checkpoint as checkpoint_module
from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.runner import TaskRunner
from gamr.datasets import make_concurvity


def run_tasks(runner, function, shared, task_count, **options):
    tasks = list(enumerate(range(task_count)))
    return runner.run_tasks(function, shared, tasks, key_prefix="", formats=[], label="", **options)


def test_crash_fails_only_its_task_and_is_not_stored(tmp_path):
    def square_or_crash(crashing_number, number):
        if number == crashing_number:
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2

    with open_checkpoint(tmp_path / "job.sqlite", 0) as (checkpoint, _):
        results = run_tasks(TaskRunner(2, checkpoint), square_or_crash, 2, 6, on_crash=str)
        resumed = run_tasks(TaskRunner(1, checkpoint), lambda *_: "repeated", 2, 6)

    assert results == [0, 1, "2", 9, 16, 25]
    assert resumed == [0, 1, "repeated", 9, 16, 25]


@pytest.fixture
def methods():
    def kill_worker(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    return {"crashing": SelectKBest(kill_worker, k=1), "working": SelectKBest(f_regression, k=1)}


def test_compare_reports_crash_in_its_row(methods):
    X, y = make_concurvity(80, random_state=0)

    runs = gamr.compare(X, y, methods, n_jobs=2, random_state=0).runs.set_index("method")

    assert "worker process died" in runs.failure["crashing"]
    assert runs.failure.count() == 1
    assert len(runs.selected["working"]) == 1


def test_selection_map_reports_crash_in_its_run(methods):
    X, y = make_concurvity(80, random_state=0)
    options = {"max_features": 1, "n_resamples": 1, "random_state": 0}
    expected = gamr.selection_map(X, y, {"working": methods["working"]}, **options).runs

    with pytest.warns(gamr.GamrWarning, match="worker process died"):
        runs = gamr.selection_map(X, y, methods, n_jobs=2, **options).runs

    assert list(runs.method[runs.failure.notna()]) == ["crashing"]
    assert list(runs.selected[runs.method == "working"]) == list(expected.selected)


def acquire_read_lock(path):
    connection = sqlite3.connect(path, autocommit=True)
    connection.execute("BEGIN")
    connection.execute("SELECT * FROM sqlite_master").fetchall()
    return closing(connection)


def test_checkpoint_buffers_results_during_read_lock(tmp_path):
    path = tmp_path / "job.sqlite"
    with open_checkpoint(path, 0) as (checkpoint, _), acquire_read_lock(path):
        checkpoint.store_result("a", 1, [])
        checkpoint.store_result("b", 2, [])
        assert checkpoint.load_result("a", []) == 1

    with open_checkpoint(path, 0) as (checkpoint, _):
        assert [checkpoint.load_result(key, []) for key in "ab"] == [1, 2]


def test_checkpoint_defers_schema_during_read_lock_on_empty_file(tmp_path):
    path = tmp_path / "job.sqlite"
    with acquire_read_lock(path) as reader, open_checkpoint(path, None) as (checkpoint, seed):
        assert checkpoint.load_result("a", []) is None
        checkpoint.store_result("a", 1, [])
        assert path.stat().st_size == 0
        reader.execute("COMMIT")

    with open_checkpoint(path, None) as (checkpoint, resumed_seed):
        assert (checkpoint.load_result("a", []), resumed_seed) == (1, seed)


def test_checkpoint_warns_if_read_lock_outlasts_job(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint_module, "LOCK_TIMEOUT_SECONDS", 0)
    path = tmp_path / "job.sqlite"
    with open_checkpoint(path, 0):
        pass

    with (
        acquire_read_lock(path),
        pytest.warns(gamr.GamrWarning, match="lacks 3 of"),
        open_checkpoint(path, 0) as (checkpoint, _),
    ):
        results = run_tasks(TaskRunner(1, checkpoint), pow, 2, 3)

    assert results == [1, 2, 4]
