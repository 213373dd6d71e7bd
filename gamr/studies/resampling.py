"""The worker task of `stability`. This module does not import scikit-learn."""

from dataclasses import dataclass

import numpy as np

from gamr._execution.records import RecordFormat
from gamr._execution.runner import TaskRunner
from gamr.data.splitting import Splitter
from gamr.errors import InputError, RError, RUnavailableError
from gamr.search.api import search_partition
from gamr.search.config import SearchConfig
from gamr.search.space import SearchSpace

# Hashed into each checkpoint key, so format 1 fixes it.
RESAMPLE_KEY_PREFIX = "Resampling"


@dataclass(frozen=True, eq=False)
class ResampleInputs:
    """The inputs that all resamples share. ``runner`` executes the fits of one search."""

    space: SearchSpace
    config: SearchConfig
    runner: TaskRunner


@dataclass(frozen=True, slots=True)
class ResampleResult:
    """The best subset of one resample and its ``score``, or the ``failure`` of its search.

    ``selected`` has the subset's columns, and then the names of its interactions.
    """

    selected: tuple[str, ...] | None = None
    score: float = np.nan
    failure: str | None = None


RESAMPLE_RESULT_FORMAT = RecordFormat(
    "Outcome", ResampleResult, {"selected": "selected", "score": "score", "failure": "failure"}
)


def search_resample(
    inputs: ResampleInputs, task: tuple[Splitter, np.random.Generator]
) -> ResampleResult:
    """Draw a split from the splitter and generator in ``task``, and search its training rows."""
    splitter, rng = task
    rows = splitter.draw_split(rng).train
    try:
        space = inputs.space.take_rows(rows)
        best = search_partition(space, inputs.config, rng, inputs.runner).best
    except RUnavailableError:
        raise
    except (InputError, RError, np.linalg.LinAlgError) as error:
        return ResampleResult(failure=str(error))
    return ResampleResult((*best.columns, *best.interaction_names), best.score)
