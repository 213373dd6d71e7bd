"""Time fits and predictions beside plain mgcv, gamrs and Whittaker, each in its own process.

python benchmarks/peer_speed.py ../shared PYTHON [--part default|large|predict] [--rounds 3]

PYTHON is an interpreter that has gamrs, whittaker and pandas. The packages alternate, and each time
is the median of CPU seconds on one thread. A distance is the largest difference from plain mgcv's
predictions, in standard deviations of those: from gam() for default fits, and else from bam().
"""

import json
import os
import resource
import select
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

import click
import numpy as np
from timing import ONE_BLAS_THREAD, describe_machine, find_rscript
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
PARTS = ("default", "large", "predict")
LARGE_ROW_COUNT, WARM_UP_ROW_COUNT, COMPARED_ROW_COUNT = 100_000, 2_500, 2_000
ENVIRONMENT = os.environ | ONE_BLAS_THREAD | {"RAYON_NUM_THREADS": "1"}


class Server:
    """A process that answers the requests of one package, started on first use."""

    def __init__(self, command: Sequence[object], timeout: float, **defaults: object) -> None:
        self.command, self.timeout, self.defaults = list(map(str, command)), timeout, defaults
        self.process = None

    def send_request(self, request: Mapping[str, object]) -> dict | None:
        """Return the reply, or None if the package fails or exceeds the timeout."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = self.process or subprocess.Popen(self.command, env=ENVIRONMENT, **pipes)
        print(json.dumps({**request, **self.defaults}), file=self.process.stdin, flush=True)
        is_ready = select.select([self.process.stdout], [], [], self.timeout)[0]
        if line := is_ready and self.process.stdout.readline():
            return json.loads(line)
        self.process.kill()
        self.process = None
        return None


def create_request(
    workload: Workload, task: str, row_count: int, seed: int, shared: Path, directory: Path
) -> dict:
    """Write a table of ``workload`` to ``directory``, and return the request that names it."""
    path = directory / "table.csv"
    workload.make_table(shared, row_count, np.random.default_rng(seed)).to_csv(path, index=False)
    fields = ("formula", "family", "smooths", "tensor", "tensor_k", "group")
    return {name: getattr(workload, name) for name in fields} | {
        "task": task,
        "table_path": str(path),
        "compared_row_count": COMPARED_ROW_COUNT,
    }


def compare_fits(
    servers: Mapping[str, Server], name: str, task: str, rounds: int, shared: Path, directory: Path
) -> None:
    """Print each package's time and distance. Each round has new data, so no cache helps."""
    workload = WORKLOADS[name]
    row_count = LARGE_ROW_COUNT if task == "large" else workload.row_count
    seconds, distances = {key: [] for key in servers}, {key: [] for key in servers}
    for seed in range(rounds):
        request = create_request(workload, task, row_count, seed, shared, directory)
        for key in list(seconds):  # mgcv is first.
            if (reply := servers[key].send_request(request)) is None:
                click.echo(f"  {key} failed, or took over {servers[key].timeout:.0f} s")
                del seconds[key]
                continue
            if key == "mgcv":
                expected = np.array(reply["predictions"])
            seconds[key].append(reply["seconds"])
            distances[key].append(np.abs(reply["predictions"] - expected).max() / expected.std())
    target = "2x gamrs" if task == "large" else f"{workload.target_speedup}x mgcv"
    click.echo(f"{name}, {row_count:,} rows (target: {target})")
    for key, durations in seconds.items():
        ratio = median(durations) / median(seconds["gamr"])
        click.echo(
            f"  {key:<12}{median(durations):8.3f} s{ratio:8.2f}x gamr's time"
            f"   distance {max(distances[key]):.0e}"
        )


def time_cold_start(python: str, load_code: str, path: Path, column_count: int) -> float:
    """Return the CPU seconds of a process that loads a model and predicts one row."""
    code = (
        f"import sys, numpy; path = sys.argv[1]; {load_code}; "
        f"model.predict(numpy.full((1, {column_count}), 0.5))"
    )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([python, "-c", code, path], env=ENVIRONMENT, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_predictions(
    servers: Mapping[str, Server], rounds: int, shared: Path, directory: Path
) -> None:
    """Print the time to predict, and to start a process that does, for gamr and gamrs."""
    workload = WORKLOADS["gaussian"]
    request = create_request(workload, "predict", workload.row_count, 0, shared, directory)
    replies = {"gamr": [], "gamrs": []}
    for _ in range(rounds):
        for key, results in replies.items():
            path = directory / f"model.{key}"
            reply = servers[key].send_request(request | {"model_path": str(path)})
            reply["cold start"] = time_cold_start(
                servers[key].command[0], reply["load_code"], path, len(workload.smooths)
            )
            results.append(reply)
    for task in ("one row", "all rows", "cold start"):
        ours, theirs = (median(reply[task] for reply in results) for results in replies.values())
        click.echo(
            f"Predict, {task}: gamr {ours * 1e3:.3f} ms, gamrs {theirs * 1e3:.3f} ms, "
            f"{theirs / ours:.2f}x gamr's time"
        )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("shared", type=click.Path(exists=True, path_type=Path))
@click.argument("python", type=click.Path(exists=True))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option(
    "--workload", "names", type=click.Choice(WORKLOADS), multiple=True, default=[*WORKLOADS]
)
@click.option("--rounds", type=click.IntRange(1), default=3)
@click.option("--timeout", type=click.FloatRange(1), default=60, help="Seconds for one fit.")
def main(
    shared: Path,
    python: str,
    parts: tuple[str, ...],
    names: tuple[str, ...],
    rounds: int,
    timeout: float,
) -> None:
    """Print each figure beside its target."""
    click.echo(describe_machine())
    script = HERE / "peer_server.py"
    servers = {
        "mgcv": Server([find_rscript(), "--vanilla", HERE / "plain_peer.R"], timeout),
        "gamr": Server([sys.executable, script, "gamr"], timeout),
        "gamrs": Server([python, script, "gamrs"], timeout, method="REML"),
    }
    extra_servers = {
        "default": {"Whittaker": Server([python, script, "whittaker"], timeout)},
        "large": {"gamrs fREML": Server([python, script, "gamrs"], timeout, method="fREML")},
    }
    with tempfile.TemporaryDirectory() as name:
        paths = shared, Path(name)
        for task in (part for part in parts if part in extra_servers):
            task_servers = servers | extra_servers[task]
            warm_up = create_request(WORKLOADS["nb"], task, WARM_UP_ROW_COUNT, rounds, *paths)
            for server in task_servers.values():
                server.send_request(warm_up)
            for workload_name in names:
                compare_fits(task_servers, workload_name, task, rounds, *paths)
        if "predict" in parts:
            compare_predictions(servers, rounds, *paths)


if __name__ == "__main__":
    main()
