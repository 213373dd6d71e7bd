"""Time HybridSearch beside forward selection around GAMRegressor, and gam(select = TRUE).

python benchmarks/alternative_searches.py ../shared

R has started on every side. An alternative that is still running at five times the search's time is
stopped, and its ratio is a lower bound.
"""

import signal
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import click
import pandas as pd
from sklearn.feature_selection import SequentialFeatureSelector
from timing import PROBLEMS, describe_machine

import gamr
from gamr import _r

TIMEOUT_FACTOR = 5
ROUNDS = {"concrete": 5, "credit": 1}


def time_task(task: Callable[[], object], timeout: float = 0) -> tuple[float, bool]:
    """Return a task's seconds, and whether it finished within `timeout`."""
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    start = perf_counter()
    try:
        task()
    except KeyboardInterrupt:
        return timeout, False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return perf_counter() - start, True


def time_alternatives(X: pd.DataFrame, y: pd.Series, rounds: int) -> None:
    """Print each alternative's median ratio. All run on one core."""
    estimator_class = gamr.GAMClassifier if y.nunique() == 2 else gamr.GAMRegressor
    forward = SequentialFeatureSelector(estimator_class(), tol=1e-4)
    alternatives = {
        "SequentialFeatureSelector": lambda: forward.fit(pd.get_dummies(X, dtype=float), y),
        "gam(select = TRUE)": lambda: estimator_class(select=True).fit(X, y),
    }
    ratios = {name: [] for name in alternatives}
    for seed in range(rounds):
        search_seconds, _ = time_task(
            lambda seed=seed: gamr.HybridSearch(random_state=seed).fit(X, y)
        )
        click.echo(f"  HybridSearch {search_seconds:.2f} s")
        for name, alternative in alternatives.items():
            seconds, finished = time_task(alternative, TIMEOUT_FACTOR * search_seconds)
            ratios[name].append((seconds / search_seconds, finished))
    for name, measurements in ratios.items():
        bound = "" if all(finished for _, finished in measurements) else "at least "
        click.echo(f"  {name}: {bound}{median(r for r, _ in measurements):.1f} times as long")


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(shared: Path) -> None:
    """Time each search on concrete and credit."""
    click.echo(describe_machine())
    warnings.simplefilter("ignore")
    gamr.HybridSearch().fit(*gamr.datasets.make_concurvity(200, random_state=0))
    with _r.limit_blas_threads():
        for name, rounds in ROUNDS.items():
            click.echo(name)
            time_alternatives(*PROBLEMS[name].load_data(shared), rounds)


if __name__ == "__main__":
    main()
