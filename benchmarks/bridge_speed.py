"""Time fit and predict beside plain mgcv, pyGAM and pymgcv, and measure memory.

python benchmarks/bridge_speed.py [--part mgcv|peers|large|loop] [--rounds 7]

The implementations alternate, and each figure is a median. A peer that is not installed is skipped.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import click
import numpy as np
import pandas as pd
import psutil
from timing import ONE_BLAS_THREAD, describe_machine, find_rscript, run_process
lazy from pygam import LinearGAM
lazy from pymgcv import GAM
lazy from pymgcv.terms import S

from gamr import GAMRegressor, _r

HERE = Path(__file__).resolve().parent
PARTS = ("mgcv", "peers", "large", "loop")
FIT, PREDICT, PREDICT_ONE = TASKS = ("fit", "predict", "predict one row")
N_SMOOTHS = 4
MANY_ROWS, MAX_RATIO, MAX_ADDED_SECONDS = 5_000, 1.1, 0.010
MAX_PEAK_BYTES, MAX_GROWTH_BYTES = 4e9, 20e6
# Predictions are short, so they are repeated within each round.
REPEATS = {FIT: 1, PREDICT: 3, PREDICT_ONE: 10}

# Does a task, and returns its seconds and the first prediction.
type TimedImplementation = Callable[[str], tuple[float, float]]


def make_data(n_rows: int, n_columns: int = N_SMOOTHS) -> tuple[pd.DataFrame, pd.Series]:
    """Draw independent columns, and a noisy sum of one wave in each."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"x{i}": rng.random(n_rows) for i in range(n_columns)})
    waves = sum(np.sin((3 + i) * X[name]) for i, name in enumerate(X))
    return X, (waves + rng.normal(0, 0.5, n_rows)).rename("y")


def create_timed_implementation(
    fit: Callable, predict: Callable, rows: pd.DataFrame | np.ndarray
) -> TimedImplementation:
    """Return a timer of ``fit()`` and ``predict(model, rows)``."""
    model, first = None, rows[:1]

    def run_task(task: str) -> tuple[float, float]:
        nonlocal model
        start = time.perf_counter()
        if task == FIT:
            model = fit()
        else:
            predict(model, rows if task == PREDICT else first)
        return time.perf_counter() - start, predict(model, first)[0]

    return run_task


def wrap_gamr(X: pd.DataFrame, y: pd.Series, formula: str | None = None) -> TimedImplementation:
    """Wrap gamr."""
    return create_timed_implementation(
        lambda: GAMRegressor(formula).fit(X, y), GAMRegressor.predict, X
    )


def wrap_pygam(X: pd.DataFrame, y: pd.Series) -> TimedImplementation:
    """Wrap pyGAM: P-splines of gamr's size, and its default grid of 11 shared penalties."""
    rows, target = X.to_numpy(), y.to_numpy()
    return create_timed_implementation(
        lambda: LinearGAM(n_splines=10).gridsearch(rows, target, progress=False),
        LinearGAM.predict,
        rows,
    )


def wrap_pymgcv(X: pd.DataFrame, y: pd.Series) -> TimedImplementation:
    """Wrap pymgcv, with the same model as gamr's."""
    table = X.join(y)
    return create_timed_implementation(
        lambda: GAM({"y": [S(name) for name in X]}).fit(table, method="REML"),
        lambda model, rows: model.predict(rows)["y"],
        X,
    )


def request_r_task(process: subprocess.Popen, request: str) -> tuple[float, float]:
    """Send `request` to plain_fits.R, and return its seconds and first prediction."""
    print(request, file=process.stdin, flush=True)
    seconds, prediction = map(float, process.stdout.readline().split())
    return seconds, prediction


def time_implementations(
    implementations: Mapping[str, TimedImplementation], rounds: int
) -> pd.DataFrame:
    """Return the median seconds by task and implementation, after a round to warm up."""
    seconds = {name: {task: [] for task in TASKS} for name in implementations}
    for round_index in range(rounds + 1):
        for task in TASKS:
            for name in list(implementations)[:: 1 if round_index % 2 else -1]:
                durations = [implementations[name](task)[0] for _ in range(REPEATS[task])]
                seconds[name][task] += durations if round_index else []
    return pd.DataFrame(seconds).map(median)


def check_same_model(gamr_side: TimedImplementation, reference_side: TimedImplementation) -> None:
    """Stop unless both did the same work."""
    np.testing.assert_allclose(gamr_side(PREDICT)[1], reference_side(PREDICT)[1], rtol=1e-6)


def format_status(is_met: bool) -> str:
    """Format whether a target was reached."""
    return "met" if is_met else "MISSED"


def compare_with_mgcv(sizes: tuple[int, ...], rounds: int) -> None:
    """Time gamr beside plain mgcv, which reads the data in its own process."""
    command = [find_rscript(), "--vanilla", HERE / "plain_fits.R"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=os.environ | ONE_BLAS_THREAD, **pipes) as process,
        tempfile.TemporaryDirectory() as directory,
    ):
        for n_rows in sizes:
            X, y = make_data(n_rows)
            X.join(y).to_csv(path := Path(directory, "rows.csv"), index=False)
            request_r_task(process, f"read {path}")
            implementations = {"gamr": wrap_gamr(X, y), "mgcv": partial(request_r_task, process)}
            for task, (gamr_side, plain) in time_implementations(
                implementations, rounds
            ).iterrows():
                is_small = n_rows < MANY_ROWS or task == PREDICT_ONE
                allowed = plain + MAX_ADDED_SECONDS if is_small else plain * MAX_RATIO
                click.echo(
                    f"{n_rows:>7,} rows, {task}: gamr {gamr_side * 1e3:.1f} ms, "
                    f"mgcv {plain * 1e3:.1f} ms, {gamr_side / plain:.2f} times, "
                    f"{(gamr_side - plain) * 1e3:+.1f} ms: {format_status(gamr_side <= allowed)}"
                )
            check_same_model(*implementations.values())


def compare_with_peers(sizes: tuple[int, ...], rounds: int) -> None:
    """Time each installed peer on its own kind of spline, and pyGAM also on gamr's default."""
    installed = {name: find_spec(name) is not None for name in ("pygam", "pymgcv")}
    for name in installed:
        if not installed[name]:
            click.echo(f"Skipping {name}, which is not installed.")
    for n_rows in sizes if any(installed.values()) else ():
        X, y = make_data(n_rows)
        implementations, pairs = {"gamr": wrap_gamr(X, y)}, []
        if installed["pymgcv"]:
            implementations["pymgcv"] = wrap_pymgcv(X, y)
            pairs += [("gamr", "pymgcv")]
        if installed["pygam"]:
            p_splines = " + ".join(f"s({name}, bs='ps')" for name in X)
            implementations["gamr with P-splines"] = wrap_gamr(X, y, p_splines)
            implementations["pyGAM"] = wrap_pygam(X, y)
            pairs += [("gamr with P-splines", "pyGAM"), ("gamr", "pyGAM")]
        for task, durations in time_implementations(implementations, rounds).iterrows():
            for gamr_side, peer in pairs:
                click.echo(
                    f"{n_rows:>7,} rows, {task}: {gamr_side} {durations[gamr_side] * 1e3:.1f} ms, "
                    f"{peer} {durations[peer] * 1e3:.1f} ms: "
                    f"{format_status(durations[gamr_side] < durations[peer])}"
                )
        if installed["pymgcv"]:
            check_same_model(implementations["gamr"], implementations["pymgcv"])


def fit_large(n_rows: int) -> None:
    """Fit ten smooths with bam, and print the seconds and the adjusted R²."""
    X, y = make_data(n_rows, 10)
    start = time.perf_counter()
    model = GAMRegressor(fitter="bam").fit(X, y)
    click.echo(f"fit {time.perf_counter() - start:.1f} s, adjusted R² {model.adjusted_r2_:.3f}")


def measure_large_fit(n_rows: int) -> None:
    """Run ``fit_large`` in a new process, so that the peak is its own."""
    code = "import sys; sys.path[:0] = sys.argv[1:2]; import bridge_speed as b; "
    run = run_process([sys.executable, "-c", f"{code}b.fit_large({n_rows})", HERE])
    click.echo(
        f"{n_rows:,} rows by 10 smooths with bam: {run.output.strip()}, peak "
        f"{run.peak_bytes / 1e9:.2f} GB: {format_status(run.peak_bytes < MAX_PEAK_BYTES)}"
    )


def measure_memory_growth(n_fits: int) -> None:
    """Fit again and again, and compare the peaks of memory in the second and last quarters."""
    X, y = make_data(500, 2)
    resident = []
    for _ in range(n_fits):
        GAMRegressor().fit(X, y).predict(X)
        resident.append(psutil.Process().memory_info().rss)
    peaks = [quarter.max() for quarter in np.array_split(resident, 4)]
    click.echo(
        f"{n_fits:,} fits, peak in each quarter: {', '.join(f'{p / 1e6:.0f}' for p in peaks)} MB: "
        f"{format_status(peaks[3] - peaks[1] < MAX_GROWTH_BYTES)}"
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--rows", type=click.IntRange(100), multiple=True, default=(200, 5_000, 20_000))
@click.option("--rounds", type=click.IntRange(1), default=7)
@click.option("--large-rows", type=click.IntRange(1_000), default=1_000_000)
@click.option("--fits", type=click.IntRange(4), default=1_000)
def main(
    parts: tuple[str, ...], rows: tuple[int, ...], rounds: int, large_rows: int, fits: int
) -> None:
    """Print each figure beside its target."""
    click.echo(describe_machine())
    with _r.limit_blas_threads():
        if "loop" in parts:  # First, or memory freed by larger fits could hide a leak.
            measure_memory_growth(fits)
        if "large" in parts:
            measure_large_fit(large_rows)
        if "mgcv" in parts:
            compare_with_mgcv(rows, rounds)
        if "peers" in parts:
            compare_with_peers(rows, rounds)


if __name__ == "__main__":
    main()
