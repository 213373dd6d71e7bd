"""Time the calls that read a fitted model against plain mgcv in a running R, alternately.

python benchmarks/effects.py [--rows 30000] [--rounds 3] [--call marginal_effects]

A first round is not counted. The memory is the peak of Python's allocations in one further call.
"""

import os
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import click
import numpy as np
import pandas as pd
from timing import ONE_BLAS_THREAD, describe_machine, find_rscript

import gamr

FORMULA = "y ~ f + s(x1) + s(x2, by = f) + s(x3)"
ALLOWED_RATIO = 1.2
# Each takes the model and its rows. plain_effects.R has a function of the same name.
CALLS = {
    "check_residuals": lambda model, _: model.check_residuals(time="x3"),
    "contrasts_link": lambda model, data: model.estimate_contrasts(data, {"x1": 0.5}),
    "contrasts_difference": lambda model, data: model.estimate_contrasts(
        data, {"x1": 0.5}, "difference"
    ),
    "marginal_effects": lambda model, data: model.estimate_marginal_effects(data),
    "smooth_differences": lambda model, _: model.estimate_smooth_differences("s(x2)"),
    "response_effects": lambda model, _: model.partial_effects(terms="s(x1)", scale="response"),
    "effects_with_mean": lambda model, _: model.partial_effects(terms="s(x1)", se_with_mean=True),
    "interval_excluding": lambda model, data: model.predict_interval(
        data, exclude="s(x3)", unconditional=True
    ),
}


def make_data(row_count: int) -> pd.DataFrame:
    """Simulate counts from three numeric features and a factor."""
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.uniform(size=(row_count, 3)), columns=["x1", "x2", "x3"])
    data["f"] = generator.choice(list("abc"), row_count)
    signal = np.sin(4 * data.x1) + np.cos(5 * data.x2) * (data.f != "a") + data.x3**2
    return data.assign(y=generator.poisson(np.exp(signal / 2)))


def time_gamr_and_r(
    name: str, model: gamr.GAMRegressor, data: pd.DataFrame, plain_r: subprocess.Popen
) -> list[float]:
    """Return the CPU seconds and the seconds of gamr, and then those of plain R."""
    cpu, wall = time.process_time(), time.perf_counter()
    CALLS[name](model, data)
    gamr_seconds = [time.process_time() - cpu, time.perf_counter() - wall]
    print(name, file=plain_r.stdin, flush=True)
    if not (reply := plain_r.stdout.readline().split()):
        raise click.ClickException(f"plain_effects.R failed in {name}.")
    return [*gamr_seconds, *map(float, reply)]


def measure_peak_megabytes(name: str, model: gamr.GAMRegressor, data: pd.DataFrame) -> float:
    """Return the peak of the memory that Python and NumPy allocate during the call ``name``."""
    tracemalloc.start()
    CALLS[name](model, data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


@click.command(help=__doc__)
@click.option("--rows", "row_count", type=click.IntRange(500), default=30_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--call", "names", type=click.Choice(CALLS), multiple=True, default=tuple(CALLS))
def main(row_count: int, rounds: int, names: tuple[str, ...]) -> None:
    """Print each call's median times and ratios, and fail if one is above ALLOWED_RATIO."""
    data, script, too_slow = make_data(row_count), Path(__file__).with_name("plain_effects.R"), []
    click.echo(describe_machine())
    with tempfile.TemporaryDirectory() as directory:
        data.to_csv(path := Path(directory, "data.csv"), index=False)
        with subprocess.Popen(
            [find_rscript(), "--vanilla", script, path, FORMULA],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | ONE_BLAS_THREAD,
        ) as plain_r:
            model = gamr.gam(FORMULA, data, "poisson", method="REML")
            for name in names:
                times = [time_gamr_and_r(name, model, data, plain_r) for _ in range(1 + rounds)]
                counted = np.array(times[1:])
                _, gamr_seconds, _, plain = np.median(counted, axis=0)
                cpu_ratio, ratio = np.median(counted[:, :2] / counted[:, 2:], axis=0)
                click.echo(
                    f"{name}: {gamr_seconds:.3f} s, plain R {plain:.3f} s, ratio {ratio:.2f} "
                    f"({cpu_ratio:.2f} in CPU time), "
                    f"{measure_peak_megabytes(name, model, data):.0f} MB"
                )
                too_slow += [name] * bool(ratio > ALLOWED_RATIO)
    if too_slow:
        raise click.ClickException(f"Over {ALLOWED_RATIO} times plain R: {', '.join(too_slow)}.")


if __name__ == "__main__":
    main()
