"""Time GAMBoost and Cosso on concrete against mboost and cosso called directly, alternately.

python benchmarks/cosso_boost_speed.py ../shared [--rounds 3] [--steps 1000]

Both sides run in one warm R, on the same folds and seeds, and must reach the same answer.
"""

import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click
import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit
from timing import PROBLEMS, describe_machine

from gamr import _r
from gamr.selection import Cosso, GAMBoost
from gamr.selection.base import BaseSelectionMethod

BOOST, BRIDGE, OWN = "GAMBoost / mboost", 'Cosso(engine="cosso") / cosso', "Cosso / cosso"
LARGEST_RATIO = {BOOST: 1.1, BRIDGE: 1.1, OWN: 0.5}

type Timings = Iterator[tuple[str, float, float]]


def time_fit(method: BaseSelectionMethod, X: pd.DataFrame, y: pd.Series) -> float:
    """Fit a method, and return how long it took."""
    start = time.perf_counter()
    method.fit(X, y)
    return time.perf_counter() - start


def call_library(function: str, X: pd.DataFrame, y: pd.Series, **settings: object) -> dict:
    """Call a function of cosso_boost_speed.R, which times itself."""
    data = {name: column.to_numpy(float) for name, column in X.items()}
    arguments = {"data": data, "y": y.to_numpy(float), **settings}
    functions = _r.call("source", file=str(Path(__file__).with_suffix(".R")))["value"]
    with _r.limit_blas_threads():
        return _r.call("do.call", what=functions[function], args=arguments)


def time_boosting(X: pd.DataFrame, y: pd.Series, seed: int, steps: int) -> Timings:
    """Yield our seconds and mboost's."""
    folds = np.random.default_rng(seed).permutation(len(y)) % 5
    library_side = call_library(
        "time_mboost", X, y, folds=1.0 * (folds[:, None] != range(5)), n_steps=steps
    )
    gamr_side = GAMBoost(cv=PredefinedSplit(folds), max_steps=steps)
    yield BOOST, time_fit(gamr_side, X, y), library_side["seconds"][0]
    np.testing.assert_allclose(gamr_side.predict(X), library_side["fitted"], atol=1e-4)


def time_cosso(X: pd.DataFrame, y: pd.Series, seed: int) -> Timings:
    """Yield each engine's seconds and the package's."""
    seed_in_r = np.random.default_rng(seed).integers(2**31 - 1)
    library_side = call_library("time_cosso", X, y, seed=seed_in_r)
    bridged = Cosso(engine="cosso", random_state=np.random.default_rng(seed))
    yield BRIDGE, time_fit(bridged, X, y), library_side["seconds"][0]
    np.testing.assert_allclose(bridged.budget_, library_side["budget"])
    yield OWN, time_fit(Cosso(random_state=seed), X, y), library_side["seconds"][0]


@click.command()
@click.argument("shared", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=3, help="Timed rounds, after one that warms up.")
@click.option("--steps", default=1000, type=click.IntRange(1, 1000), help="Boosting steps.")
def main(shared: Path, rounds: int, steps: int) -> None:
    """Print each median ratio, and fail if one is past its target."""
    warnings.filterwarnings("ignore", "GAMBoost did best")
    warnings.filterwarnings("ignore", "matrix is structurally rank deficient")
    X, y = PROBLEMS["concrete"].load_data(shared)
    print(describe_machine())
    if not (has_cosso := _r.call("requireNamespace", package="cosso", quietly=True)[0]):
        print('Skipping COSSO: the R package is absent. In R: install.packages("cosso")')

    pairs: dict[str, list[tuple[float, float]]] = {}
    for seed in range(rounds + 1):
        timings = [
            *time_boosting(X, y, seed, steps),
            *(time_cosso(X, y, seed) if has_cosso else []),
        ]
        for name, gamr_side, library_side in timings if seed else []:
            pairs.setdefault(name, []).append((gamr_side, library_side))

    ratios = {
        name: median(gamr_side / library_side for gamr_side, library_side in pairs[name])
        for name in pairs
    }
    for name, ratio in ratios.items():
        gamr_side, library_side = np.median(pairs[name], axis=0)
        print(
            f"{name}: {gamr_side:.2f} s / {library_side:.2f} s, "
            f"{ratio:.2f} (at most {LARGEST_RATIO[name]})"
        )
    sys.exit(any(ratio > LARGEST_RATIO[name] for name, ratio in ratios.items()))


if __name__ == "__main__":
    main()
