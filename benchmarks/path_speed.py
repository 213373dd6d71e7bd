"""Time the default concurvity path on concrete against one exact search, alternately.

python benchmarks/path_speed.py ../shared [--rounds 5]

The path's time budget is five exact searches, plus the fits behind the figures that it reports.
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click
import numpy as np
from timing import PROBLEMS, describe_machine

import gamr
from gamr import _r
from gamr.data.splitting import create_holdout_splitter
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.holdout import HoldoutScorer
from gamr.studies.path import DEFAULT_HOLDOUT, ConcurvityPath

EXACT_SEARCHES_ALLOWED = 5


def time_call[T](work: Callable[..., T], *arguments: object, **options: object) -> tuple[float, T]:
    """Return the seconds that a call takes, and its value."""
    start = time.perf_counter()
    value = work(*arguments, **options)
    return time.perf_counter() - start, value


def repeat_reported_fits(path: ConcurvityPath, seed: int) -> None:
    """Evaluate each distinct best subset, and score those of the training part."""
    result = path.results[path.limit]
    space, basis_size = result.space, result.config.basis_size
    split = create_holdout_splitter(space.data, DEFAULT_HOLDOUT).draw_split(
        np.random.default_rng(seed).spawn(1)[0]
    )
    scorer = HoldoutScorer(space.take_rows(split.train), space.data.take_rows(split.test))
    on_all, on_train = SubsetEvaluator(space, basis_size), SubsetEvaluator(scorer.train, basis_size)
    with _r.limit_blas_threads():
        for names in set(path.table["selected"]):
            on_all.evaluate_subset(space.find_subset(names))
        scores = {
            names: scorer.score_evaluation(
                on_train.evaluate_subset(scorer.train.find_subset(names))
            ).score
            for names in set(path.table["holdout_selected"])
        }
    repeated = [scores[names] for names in path.table["holdout_selected"]]
    np.testing.assert_allclose(repeated, path.table["holdout_score"])


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
def main(shared: Path, rounds: int) -> None:
    """Print each round, and the median fraction of the time budget that the path used."""
    X, y = PROBLEMS["concrete"].load_data(shared)
    click.echo(describe_machine())
    gamr.ExactSearch(progress=False).fit(X, y)  # Starts R.
    fractions = []
    for seed in range(rounds):
        settings = {"random_state": seed, "progress": False}
        exact, _ = time_call(gamr.ExactSearch(**settings).fit, X, y)
        whole, path = time_call(gamr.concurvity_path, X, y, **settings)
        fits, _ = time_call(repeat_reported_fits, path, seed)
        fractions.append(whole / (EXACT_SEARCHES_ALLOWED * exact + fits))
        click.echo(
            f"path {whole:.2f} s, its reported fits {fits:.2f} s, one exact search {exact:.2f} s: "
            f"the fits plus {(whole - fits) / exact:.1f} exact searches"
        )
    click.echo(f"The path used a median of {median(fractions):.0%} of its time budget.")


if __name__ == "__main__":
    main()
