"""The progress bar of a search."""

from collections.abc import Iterator
from contextlib import contextmanager

from gamr._execution.progress import Progress, open_progress_bar
from gamr.search.cache import EvaluationCallback
from gamr.search.constraints import Constraints
from gamr.search.evaluation import Evaluation


@contextmanager
def track_evaluations(progress: Progress, constraints: Constraints) -> Iterator[EvaluationCallback]:
    """Yield a callback that counts evaluations and shows the best score under ``constraints``."""
    incumbents: list[Evaluation] = []
    with open_progress_bar(progress, desc="Searching", unit=" subsets evaluated") as bar:

        def update_bar(evaluation: Evaluation) -> None:
            incumbents[:] = constraints.sort_feasible([*incumbents, evaluation])[:1]
            if incumbents:
                bar.set_postfix_str(f"best {incumbents[0].score:.4f}", refresh=False)
            bar.update()

        yield update_bar
