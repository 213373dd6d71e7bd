"""The task runner, and the keys and records that it stores."""

import json
import os
import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePosixPath

import pytest

from gamr import InputError
from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.hashing import compute_digest
from gamr._execution.records import ConvertedField, RecordFormat, decode_records, encode_records
from gamr._execution.runner import TaskRunner


@dataclass(frozen=True)
class Measurement:
    value: int
    path: PurePosixPath | None = None


PATH_FIELD = ConvertedField("path", encode=str, decode=PurePosixPath)
FORMATS = [RecordFormat("Tag", Measurement, {"stored_value": "value", "file": PATH_FIELD})]


@pytest.fixture
def runner(tmp_path):
    with open_checkpoint(tmp_path / "job.sqlite", 0, "job") as (checkpoint, _):
        yield TaskRunner(checkpoint=checkpoint)


def record_call(calls, task):
    calls.append(task)
    return Measurement(task)


def run_measurements(runner, tasks, key_prefix="prefix", label="Label"):
    """Run `tasks`, check their results, and return those that were computed."""
    calls, pairs = [], [(task, task) for task in tasks]
    results = runner.run_tasks(
        record_call, calls, pairs, key_prefix=key_prefix, formats=FORMATS, label=label
    )
    assert results == [Measurement(task) for task in tasks]
    return calls


def get_index_key(index):
    return (index,)


def test_record_format_round_trips_under_stored_names():
    records = [Measurement(1, PurePosixPath("a/b")), (Measurement(2),)]

    encoded = encode_records(records, FORMATS)

    assert encoded[0] == {"record": "Tag", "fields": {"stored_value": 1, "file": "a/b"}}
    assert decode_records(encoded, FORMATS) == records


def test_encode_records_rejects_undeclared_dataclass():
    with pytest.raises(TypeError, match="no RecordFormat for Measurement"):
        encode_records(Measurement(1), [])


def test_run_tasks_computes_only_missing_results(runner):
    assert run_measurements(runner, [2, 0]) == [2, 0]
    assert run_measurements(runner, [0, 1, 2, 3]) == [1, 3]


def test_run_tasks_keys_results_by_prefix_and_not_by_label(runner, tmp_path):
    run_measurements(runner, [7])

    with closing(sqlite3.connect(tmp_path / "job.sqlite")) as connection:
        [(key, text)] = connection.execute("SELECT key, result FROM work")
    assert key == compute_digest("prefix", 7)
    assert json.loads(text)["value"][0] == ["record", "Tag"]
    assert run_measurements(runner, [7], label="Other") == []
    assert run_measurements(runner, [7], key_prefix="other") == [7]


def test_runner_pickles_without_checkpoint(runner):
    original = TaskRunner(2, runner.checkpoint, "auto")

    assert pickle.loads(pickle.dumps(original)) == TaskRunner(2, None, "auto")


def test_runner_ignores_checkpoint_in_other_thread(runner):
    run_measurements(runner, [0])

    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(run_measurements, runner, [0]).result() == [0]


@pytest.mark.parametrize("options", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"progress": "yes"}])
def test_runner_rejects_invalid_options(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        run_measurements(TaskRunner(**options), [0])


def test_dispatcher_stores_only_accepted_results(runner):
    dispatcher = runner.create_dispatcher([])
    options = {"get_key": get_index_key, "formats": FORMATS}

    _, completions = dispatcher.submit_tasks(
        record_call, [5, 6], should_store=lambda task, _: task == 6, **options
    )
    assert len(list(completions)) == 2
    restored, completions = dispatcher.submit_tasks(record_call, [5, 6], **options)

    assert restored == {1: Measurement(6)}
    assert list(completions) == [(0, Measurement(5))]


@pytest.mark.parametrize(
    ("start_seconds", "expected"), [(1e6, [True] * 4), (0, [True, False, False, False])]
)
def test_dispatcher_defers_workers_until_they_save_time(monkeypatch, start_seconds, expected):
    monkeypatch.setattr("gamr._execution.runner.WORKER_START_SECONDS", start_seconds)
    dispatcher = TaskRunner(n_jobs=2).create_dispatcher("shared", defer_workers=True)

    _, completions = dispatcher.submit_tasks(
        lambda *_: os.getpid(), range(4), get_key=get_index_key, formats=()
    )

    assert [pid == os.getpid() for _, pid in sorted(completions)] == expected
