"""Resumption of interrupted jobs from a checkpoint."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import gamr
from gamr import ExactSearch, HybridSearch, InputError
from gamr._execution.checkpoint import Checkpoint

FAST_PARAMETERS = {"k": 4, "grow_k": False}
# The stored checkpoint hashes these values, so they are computed without random numbers.
X = pd.DataFrame(np.outer(range(120), [1, 17, 43, 71]) % 127 + 0.5).add_prefix("x")
Y = (X["x0"] - 50).abs() / 30 + X["x1"] / 100 + (np.arange(120) ** 2 % 17) / 17
TIMING_COLUMNS = ["seconds", "refit_seconds"]

JOBS = {
    "search": lambda **options: (
        HybridSearch(variant="paper", **FAST_PARAMETERS, **options).fit(X, Y).history_
    ),
    "proof": lambda **options: ExactSearch(holdout=0.2, k=4, **options).fit(X, Y).history_,
    "stability": lambda **options: (
        gamr.stability(X, Y, n_resamples=4, **FAST_PARAMETERS, **options).resamples
    ),
    "path": lambda **options: (
        gamr.concurvity_path(X, Y, limits=[0.01, 0.5], **FAST_PARAMETERS, **options).table
    ),
    "compare": lambda **options: gamr.compare(
        X, Y, ["CART", "MRMR"], n_repeats=2, **options
    ).runs.drop(columns=TIMING_COLUMNS),
    "map": lambda **options: (
        gamr.selection_map(X, Y, ["Correlation", "FOSMOD"], 2, 4, **options).similarity
    ),
}


class SimulatedCrash(BaseException):
    pass


@pytest.fixture
def stored_keys(monkeypatch):
    """The keys of the stored results. The job crashes when their count reaches `limit`."""

    class StoredKeys(list):
        limit = None

    keys, store_result = StoredKeys(), Checkpoint.store_result

    def record_and_store(self, key, result, formats):
        if len(keys) == keys.limit:
            raise SimulatedCrash
        keys.append(key)
        store_result(self, key, result, formats)

    monkeypatch.setattr(Checkpoint, "store_result", record_and_store)
    return keys


@pytest.mark.parametrize("name", JOBS)
def test_checkpoint_resumes_job_without_repeating_tasks(name, stored_keys, tmp_path):
    job, path = JOBS[name], tmp_path / "job.sqlite"
    stored_keys.limit = 2
    with pytest.raises(SimulatedCrash):
        job(random_state=1, checkpoint=path)
    stored_keys.limit = None

    for _ in range(2):
        pd.testing.assert_frame_equal(job(random_state=1, checkpoint=path), job(random_state=1))
        assert len(stored_keys) == len(set(stored_keys)) > 2


def test_checkpoint_stores_generated_seed(tmp_path):
    first, second = (JOBS["stability"](checkpoint=tmp_path / "job.sqlite") for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


def test_checkpoint_reads_format_1(checkout, stored_keys, tmp_path):
    path = shutil.copy(checkout / "tests" / "fixtures" / "format-1.checkpoint", tmp_path)
    resumed = JOBS["search"](random_state=1, checkpoint=path)
    assert stored_keys == []
    pd.testing.assert_frame_equal(resumed, JOBS["search"](random_state=1))


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda path, search, X: search.set_params(alpha=0.01), "other data or settings"),
        (lambda path, search, X: search.set_params(random_state=2), "other data or settings"),
        (lambda path, search, X: X.update(pd.DataFrame({"x3": [5]})), "other data or settings"),
        (lambda path, search, X: execute_sql(path, "PRAGMA user_version = 2"), "has format 2"),
        (
            lambda path, search, X: execute_sql(path, "PRAGMA application_id = 7"),
            "not a checkpoint",
        ),
        (lambda path, search, X: path.write_text("a,b\n1,2\n" * 99), "not a database"),
    ],
    ids=["setting", "seed", "data", "newer", "foreign", "text"],
)
def test_checkpoint_rejects_mismatched_file_without_modifying_it(modify, message, tmp_path):
    path, data = tmp_path / "job.sqlite", X.copy()
    search = HybridSearch(checkpoint=path, random_state=1, **FAST_PARAMETERS).fit(data, Y)
    search.set_params(n_jobs=1, time_limit=100).fit(data, Y)
    modify(path, search, data)
    before = path.read_bytes()

    with pytest.raises(InputError, match=message):
        search.fit(data, Y)

    assert path.read_bytes() == before
