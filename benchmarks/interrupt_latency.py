"""Measure the time from Ctrl-C to the exit of a process that is fitting a large model.

python benchmarks/interrupt_latency.py [--rows 60000] [--delay 6 --delay 9]

Each delay is one run of the command line and one of the library. SIGINT goes to the process group,
as it does from a terminal.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from timing import describe_machine

FORMULA = "te(a, b, c, k=7) + s(d, k=40)"
LIBRARY_CODE = f"""
import sys, gamr, pandas
table = pandas.read_csv(sys.argv[1])
gamr.GAMClassifier({FORMULA!r}).fit(table.drop(columns="y"), table.y)
"""


def measure_latency(arguments: list[str], delay_seconds: float) -> str:
    """Run Python with ``arguments``, send SIGINT after ``delay_seconds``, and describe its exit."""
    with subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        time.sleep(delay_seconds)
        if process.poll() is not None:
            return f"exited with code {process.returncode} before the signal"
        start_time = time.perf_counter()
        os.killpg(process.pid, signal.SIGINT)
        exit_code = process.wait()
        return f"{time.perf_counter() - start_time:.2f} s, exit code {exit_code}"


@click.command(help=__doc__)
@click.option("--rows", "row_count", default=60_000)
@click.option("--delay", "delays", multiple=True, default=(6.0, 9.0, 12.0))
def main(row_count: int, delays: tuple[float, ...]) -> None:
    """Print the latency of each interface at each of ``delays``, on ``row_count`` rows."""
    click.echo(describe_machine())
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(row_count, 4)), columns=list("abcd"))
    table["y"] = rng.binomial(1, 0.2 + 0.6 * table.a * table.b)
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "data.csv"))
        table.to_csv(path, index=False)
        interfaces = {
            "command line": ["-m", "gamr", "fit", path, "--target", "y", "--formula", FORMULA],
            "library": ["-c", LIBRARY_CODE, path],
        }
        for name, arguments in interfaces.items():
            for delay in delays:
                click.echo(f"{name}, SIGINT at {delay:g} s: {measure_latency(arguments, delay)}")


if __name__ == "__main__":
    main()
