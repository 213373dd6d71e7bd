"""Time the mgcv-based methods on concrete against the same calls in a running R, alternately.

python benchmarks/gam_methods_speed.py ../shared [--rounds 3] [--method Stepwise]

Both sides use the same folds and must select the same features. A first round is not counted.
"""

import os
import subprocess
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit
from timing import ONE_BLAS_THREAD, PROBLEMS, describe_machine, find_rscript

from gamr import selection

METHODS = ("DoublePenalty", "ShrinkageSmooth", "Stepwise", "Garrote")
ALLOWED_RATIO = 1.1


def time_gamr_and_r(
    name: str, X: pd.DataFrame, y: pd.Series, plain_r: subprocess.Popen
) -> list[float]:
    """Return the CPU seconds and the seconds of gamr, and then those of plain R."""
    method = getattr(selection, name)()
    if name == "Garrote":
        method.set_params(cv=PredefinedSplit(np.arange(len(y)) % 5))
    cpu, wall = time.process_time(), time.perf_counter()
    method.fit(X, y)
    gamr_seconds = [time.process_time() - cpu, time.perf_counter() - wall]

    print(name, file=plain_r.stdin, flush=True)
    plain_cpu, plain_wall, *selected = plain_r.stdout.readline().split()
    if selected != method.selected_:
        raise click.ClickException(f"{name} selected {method.selected_}, but R {selected}.")
    return [*gamr_seconds, float(plain_cpu), float(plain_wall)]


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--method", "names", type=click.Choice(METHODS), multiple=True, default=METHODS)
def main(shared: Path, rounds: int, names: tuple[str, ...]) -> None:
    """Print each method's median times and ratios, and fail if one is above ALLOWED_RATIO."""
    problem = PROBLEMS["concrete"]
    X, y = problem.load_data(shared)
    script = Path(__file__).with_name("plain_gam_methods.R")
    click.echo(describe_machine())
    too_slow = []
    with subprocess.Popen(
        [find_rscript(), "--vanilla", script, problem.get_path(shared), problem.target],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | ONE_BLAS_THREAD,
    ) as plain_r:
        for name in names:
            times = np.array([time_gamr_and_r(name, X, y, plain_r) for _ in range(1 + rounds)])[1:]
            _, gamr_seconds, _, plain = np.median(times, axis=0)
            cpu_ratio, ratio = np.median(times[:, :2] / times[:, 2:], axis=0)
            click.echo(
                f"{name}: {gamr_seconds:.3f} s, plain R {plain:.3f} s, "
                f"ratio {ratio:.2f} ({cpu_ratio:.2f} in CPU time)"
            )
            too_slow += [name] * bool(ratio > ALLOWED_RATIO)
    if too_slow:
        raise click.ClickException(f"Over {ALLOWED_RATIO} times plain R: {', '.join(too_slow)}.")


if __name__ == "__main__":
    main()
