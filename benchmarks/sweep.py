"""Time the features of models, searches, commands and readers, to find those that are slow.

python benchmarks/sweep.py [--rows 10000] [--only REGEX] [--timeout 40]

prints the CPU seconds of each step in sweep_scenarios.py, and then the slowest steps. With a second
--rows, it also prints the exponent of each one's growth. A command's time excludes start-up.

python benchmarks/sweep.py --plain [--rows 500] [--rounds 3]

times a Poisson model beside plain R, as the least of the rounds, in which the two sides alternate.
"""

import faulthandler
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, process_time

import click
import numpy as np
import pandas as pd
from sweep_scenarios import SCENARIOS, make_table
from timing import ONE_BLAS_THREAD, describe_machine, find_rscript, run_process

import gamr
from gamr import _r

PLAIN = Path(__file__).with_name("plain_sweep.R")
SLOWEST_STEP_COUNT = 15
FORMULA = "s(a) + s(b) + s(c) + kind"


def make_data(n_rows: int) -> pd.DataFrame:
    """Draw counts that depend on three skewed columns and a category."""
    rng = np.random.default_rng(7)
    table = pd.DataFrame(rng.beta(2, 3, (n_rows, 3)).round(5), columns=list("abc"))
    table["kind"] = rng.choice(list("pqrs"), n_rows)
    rate = np.sin(7 * table["a"]) + 2 * table["b"] ** 2 + (table["kind"] == "q")
    return table.assign(y=rng.poisson(np.exp(rate)))


def create_tasks(table: pd.DataFrame, directory: Path) -> dict[str, Callable[[], object]]:
    """Return each task in Python, under the name that plain_sweep.R gives it."""
    X, y = table.drop(columns="y"), table["y"]
    model, smaller = (gamr.GAMRegressor(f, "poisson").fit(X, y) for f in (FORMULA, "s(a) + kind"))
    return {
        "fit": lambda: gamr.GAMRegressor(FORMULA, "poisson").fit(X, y),
        "predict": lambda: model.predict(X),
        "predict_interval": lambda: model.predict_interval(X),
        "contributions": lambda: model.contributions(X),
        "summary": model.summary,
        "concurvity": model.concurvity,
        "k_check": model.k_check,
        "residuals": model.residuals,
        "cooks_distance": model.cooks_distance,
        "posterior_draws": lambda: model.posterior_draws(X, 200),
        "anova": lambda: gamr.anova(smaller, model),
        "plot": lambda: model.plot().savefig(directory / "plot.pdf"),
        "plot_diagnostics": lambda: model.plot_diagnostics().savefig(directory / "plot.pdf"),
        "save": lambda: model.save(directory / "model.gamr"),
        "load": lambda: gamr.load(directory / "model.gamr").predict(X[:1]),
    }


def time_task(task: Callable[[], object]) -> float:
    """Return the seconds that a task takes."""
    start = perf_counter()
    task()
    return perf_counter() - start


def print_timings(name: str, pairs: list[tuple[float, float]]) -> None:
    """Print the best time of each side."""
    gamr_seconds, plain = np.min(pairs, axis=0)
    click.echo(
        f"  {name:18} {gamr_seconds * 1e3:8.1f} ms, R {plain * 1e3:8.1f} ms, "
        f"{gamr_seconds / plain:5.2f}"
    )


def time_all_tasks(table: pd.DataFrame, directory: Path, rounds: int) -> None:
    """Time each task beside a running R, then each command beside an R process."""
    table.to_csv(data := directory / "data.csv", index=False)
    plain = [find_rscript(), "--vanilla", PLAIN, data]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(plain, env=os.environ | ONE_BLAS_THREAD, **pipes) as process:

        def time_in_r(name: str) -> float:
            print(name, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        for name, task in create_tasks(table, directory).items():
            print_timings(name, [(time_task(task), time_in_r(name)) for _ in range(rounds)])
    fit = ["--target", "y", "--family", "poisson", "--formula", FORMULA]
    commands = {
        "fit": ["fit", data, *fit, "--save", directory / "model.gamr"],
        "predict": ["predict", directory / "model.gamr", data],
    }
    for name, arguments in commands.items():
        sides = [sys.executable, "-m", "gamr", *arguments], [*plain, name]
        pairs = [tuple(run_process(side).seconds for side in sides) for _ in range(rounds)]
        print_timings(f"gamr {name}", pairs)


def time_scenarios(row_count: int, pattern: str, timeout: int, directory: Path) -> pd.Series:
    """Return the CPU seconds of each step of the scenarios whose names match ``pattern``."""
    table, seconds = make_table(row_count), {}
    for scenario in filter(re.compile(pattern).search, SCENARIOS):
        for step, run_step in SCENARIOS[scenario](table, directory):
            # A signal handler would not run until R's compiled code returned.
            faulthandler.dump_traceback_later(timeout, exit=True, file=sys.__stderr__)
            start = process_time()
            with warnings.catch_warnings(action="ignore"):
                run_step()
            seconds[name := f"{scenario}: {step}"] = process_time() - start
            faulthandler.cancel_dump_traceback_later()
            click.echo(f"  {name:50} {seconds[name]:6.2f}")
    return pd.Series(seconds, dtype=float)


def print_slowest_steps(seconds: pd.DataFrame) -> None:
    """Print the slowest steps of ``seconds``, which has one column for each row count."""
    smallest, largest = min(seconds.columns), max(seconds.columns)
    table = seconds.nlargest(SLOWEST_STEP_COUNT, largest)
    if largest > smallest:
        table["exponent"] = np.log(table[largest] / table[smallest]) / np.log(largest / smallest)
    click.echo(f"Total: {seconds.sum().sum():.0f} CPU seconds\n{table.round(2).to_string()}")


@click.command(help=__doc__)
@click.option("--rows", type=click.IntRange(400), multiple=True)
@click.option("--only", "pattern", default="", help="Run the scenarios that match this regex.")
@click.option("--timeout", type=click.IntRange(1), default=40, help="Seconds for each step.")
@click.option("--plain", "is_plain", is_flag=True, help="Compare a Poisson model with plain R.")
@click.option("--rounds", type=click.IntRange(1), default=3)
def main(rows: tuple[int, ...], pattern: str, timeout: int, is_plain: bool, rounds: int) -> None:
    """Time every task at each row count."""
    click.echo(describe_machine())
    seconds = {}
    with tempfile.TemporaryDirectory() as directory, _r.limit_blas_threads():
        for n_rows in rows or ((500, 30_000) if is_plain else (10_000,)):
            click.echo(f"{n_rows:,} rows")
            if is_plain:
                time_all_tasks(make_data(n_rows), Path(directory), rounds)
            else:
                seconds[n_rows] = time_scenarios(n_rows, pattern, timeout, Path(directory))
    if seconds:
        print_slowest_steps(pd.DataFrame(seconds))


if __name__ == "__main__":
    main()
