"""Recovery from SIGINT, SIGKILL, and the crash of a cluster worker."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pandas as pd
import psutil
import pytest
from command_line import run_gamr
from distributed import Client, LocalCluster
from joblib import parallel_config

import gamr
from gamr._execution.workers import WorkerPool
from gamr.datasets import make_concurvity

SEARCH_OPTIONS = (
    "--target",
    "Y",
    "--variant",
    "paper",
    "--max-concurvity",
    1,
    "--fixed-k",
    "--k",
    5,
)


@pytest.fixture
def data(tmp_path):
    X, y = make_concurvity(300, random_state=0)
    X.join(y).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def start_search(data, checkpoint, *options):
    """Start a search in a new process group, and return once it has stored 20 results."""
    command = [
        sys.executable,
        "-m",
        "gamr",
        "select",
        data,
        *SEARCH_OPTIONS,
        "--checkpoint",
        checkpoint,
    ]
    process = subprocess.Popen(
        list(map(str, [*command, "--json", *options])),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    while count_stored_results(checkpoint) < 20:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    return process


def count_stored_results(checkpoint):
    uri = f"{checkpoint.as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        return connection.execute("SELECT count(*) FROM work").fetchone()[0]
    return 0


def test_select_resumes_after_sigkill(data):
    checkpoint = data.with_name("job.sqlite")
    process = start_search(data, checkpoint, "--jobs", 1)
    process.kill()
    process.communicate()
    stored_count = count_stored_results(checkpoint)

    resumed = run_gamr(
        "select", data, *SEARCH_OPTIONS, "--json", "--jobs", 1, "--checkpoint", checkpoint
    ).stdout

    assert 20 <= stored_count < count_stored_results(checkpoint)
    assert resumed == run_gamr("select", data, *SEARCH_OPTIONS, "--json", "--jobs", 1).stdout
    other = run_gamr(
        "select", data, *SEARCH_OPTIONS, "--alpha", 0.1, "--checkpoint", checkpoint, exit_code=2
    )
    assert "other data or settings" in other.stderr


def test_select_prints_partial_result_and_stops_workers_on_sigint(data):
    process = start_search(
        data,
        data.with_name("job.sqlite"),
        "--jobs",
        2,
        "--family",
        "tw",
        "--link",
        "log",
        "--target",
        "X1",
    )
    while not (children := psutil.Process(process.pid).children(recursive=True)):
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGINT)

    output, errors = process.communicate(timeout=60)

    assert process.returncode == 130, errors
    assert json.loads(output)["selected"]
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_stability_recovers_after_sigint_with_workers():
    X, y = make_concurvity(200, random_state=0)
    workers = {
        pid for _, pid in WorkerPool("data", 2).as_completed(lambda *_: os.getpid(), range(4))
    }
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            gamr.stability(X, y, n_resamples=2000, n_jobs=2)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)

    assert not any(map(psutil.pid_exists, workers))
    assert gamr.stability(X[["X1"]], y, n_resamples=2, n_jobs=2).table["count"][0] == 2


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_stability_matches_serial_result_after_cluster_worker_crash(cluster):
    X, y = make_concurvity(200, random_state=0)
    options = {"n_resamples": 16, "k": 4, "grow_k": False, "random_state": 0}

    def kill_busy_worker():
        while (
            sum(group.states["memory"] + group.states["forgotten"] for group in groups.values()) < 3
        ):
            time.sleep(0.01)
        os.kill(worker_pids[0], signal.SIGKILL)

    with Client(cluster) as client, parallel_config("dask"):
        worker_pids, groups = list(client.run(os.getpid).values()), cluster.scheduler.task_groups
        (killer := threading.Thread(target=kill_busy_worker, daemon=True)).start()
        on_cluster = gamr.stability(X, y, n_jobs=-1, **options)
        assert not killer.is_alive()
        client.wait_for_workers(2)
        assert worker_pids[0] not in client.run(os.getpid).values()

    pd.testing.assert_frame_equal(on_cluster.resamples, gamr.stability(X, y, **options).resamples)


def test_compare_command_uses_scheduler(cluster, data):
    job = ("compare", data, "--target", "Y", "--method", "CART", "--method", "MRMR", "--json")
    initial_task_count = cluster.scheduler.n_tasks

    remote = json.loads(run_gamr(*job, "--scheduler", cluster.scheduler_address).stdout)["table"]

    assert cluster.scheduler.n_tasks > initial_task_count
    local = json.loads(run_gamr(*job, "--jobs", 1).stdout)["table"]
    assert [row["test_score"] for row in remote] == [row["test_score"] for row in local]
