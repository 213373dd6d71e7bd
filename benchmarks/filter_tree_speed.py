"""Time HSICLasso, CART, RandomForestRFE and MRMR(engine="mRMRe") beside their own libraries.

python benchmarks/filter_tree_speed.py [--shared ../shared] [--rounds 3] [--rows 10000]

The two sides alternate after a warm-up, and each figure is a median. gamr's side is a whole
``fit``, with its checks of the input. The exit code is 1 if any ratio is over the limit.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median

import click
import pandas as pd
import pyHSICLasso
from bridge_speed import make_data
from timing import ONE_BLAS_THREAD, PROBLEMS, describe_machine, find_rscript

from gamr import _r
from gamr.selection import CART, MRMR, HSICLasso, RandomForestRFE
from gamr.selection.r_packages import is_r_package_installed

HERE = Path(__file__).resolve().parent
COUNT, MAX_RATIO = 4, 1.1
# A tree or an mRMR run takes milliseconds, so it is repeated within each round.
REPEATS = {CART: 10, MRMR: 10}


def time_call(work: Callable[[], object]) -> float:
    """Time one call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run_plain_hsic_lasso(X: pd.DataFrame, y: pd.Series) -> None:
    """Call pyHSICLasso as its manual does."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        lasso = pyHSICLasso.HSICLasso()
        lasso.input(X.to_numpy(float), y.to_numpy(float))
        with _r.limit_blas_threads():
            lasso.regression(COUNT, B=20, M=3, n_jobs=1)


def time_methods(X: pd.DataFrame, y: pd.Series, n_trees: int, rounds: int) -> Iterator[tuple]:
    """Yield each method's name, our seconds and the library's."""
    methods = [HSICLasso(max_features=COUNT), CART(), RandomForestRFE(n_trees=n_trees)]
    if is_r_package_installed("mRMRe"):
        methods.append(MRMR(engine="mRMRe", max_features=COUNT))
    else:
        print("MRMR is skipped: the R package mRMRe is not installed.")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "data.csv")
        X.join(y).to_csv(path, index=False)
        command = [
            find_rscript(),
            "--vanilla",
            HERE / "plain_filters_trees.R",
            path,
            n_trees,
            COUNT,
        ]
        with subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | ONE_BLAS_THREAD,
        ) as plain_r:

            def time_library(name: str) -> float:
                if name == "HSICLasso":
                    return time_call(partial(run_plain_hsic_lasso, X, y))
                print(name, file=plain_r.stdin, flush=True)
                return float(plain_r.stdout.readline())

            for method in methods:
                name, fit = type(method).__name__, method.set_params(random_state=0).fit
                rounds_with_warmup = range(1 + rounds * REPEATS.get(type(method), 1))
                times = [
                    (time_call(partial(fit, X, y)), time_library(name)) for _ in rounds_with_warmup
                ]
                yield name, *map(median, zip(*times[1:], strict=True))


@click.command(help=__doc__)
@click.option("--shared", type=Path, default=HERE.parents[1] / "shared")
@click.option("--rounds", default=3)
@click.option("--rows", default=10_000, help="Rows of the larger input.")
@click.option("--trees", default=30, help="Trees on concrete; the larger input gets a tenth.")
def main(shared: Path, rounds: int, rows: int, trees: int) -> None:
    """Print the table."""
    print(describe_machine())
    inputs = {
        "concrete": (*PROBLEMS["concrete"].load_data(shared), trees),
        f"{rows:,} rows": (*make_data(rows, 6), max(trees // 10, 2)),
    }
    ratios = []
    for label, (X, y, n_trees) in inputs.items():
        for name, gamr_seconds, direct in time_methods(X, y, n_trees, rounds):
            ratios.append(gamr_seconds / direct)
            print(
                f"{label:12} {name:16} gamr {gamr_seconds * 1e3:9.1f} ms   "
                f"direct {direct * 1e3:9.1f} ms   "
                f"{ratios[-1]:.2f}×{'  over the limit' * (ratios[-1] > MAX_RATIO)}"
            )
    sys.exit(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    main()
