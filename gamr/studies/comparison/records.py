"""The results of a comparison's tasks, and their checkpoint formats."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gamr._execution.records import RecordFormat
from gamr.errors import InputError, RError

type RefitKey = tuple[tuple[str, ...], str]
"""The selected features, and the fitter of their standard GAM."""


@dataclass(frozen=True, slots=True)
class PredictionScore:
    """The score of a prediction on the test set: ``value`` by the family's metric, and ``r2``."""

    value: float = np.nan
    r2: float = np.nan


@dataclass
class TaskResult:
    """The duration of a task, its error message and its warnings."""

    seconds: float = np.nan
    failure: str | None = None
    warnings: tuple[str, ...] = ()

    @contextmanager
    def capture_errors(self) -> Iterator[None]:
        """Store the block's exception in ``failure``, and its warnings in ``warnings``.

        They are then reported identically for any ``n_jobs``.
        """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except (InputError, RError) as error:
                self.failure = str(error)
            except Exception as error:  # A third-party selector can raise any exception.
                self.failure = f"{type(error).__name__}: {error}"
        self.warnings = tuple(dict.fromkeys(str(warning.message) for warning in caught))


@dataclass
class ComparisonRun(TaskResult):
    """One run of a method. ``score`` is that of the method's own model, if it has one.

    ``custom_refit`` replaces the standard GAM where that would lack a search's base terms,
    constraints or special values.
    """

    refit_key: RefitKey | None = None
    score: PredictionScore | None = None
    custom_refit: RefitResult | None = None


@dataclass
class RefitResult(TaskResult):
    """The fit of a selected set's standard GAM. ``concurvity`` has one row per feature."""

    score: PredictionScore = field(default_factory=PredictionScore)
    concurvity: pd.DataFrame | None = None


# Checkpoint format 1 fixes the prefixes, which are hashed into each key, and the tags and fields.
RUN_KEY_PREFIX = "Selecting"
REFIT_KEY_PREFIX = "Refitting"
_TASK_FIELDS = {"seconds": "seconds", "failure": "failure", "warnings": "warnings"}
RECORD_FORMATS = (
    RecordFormat("Score", PredictionScore, {"value": "value", "r2": "r2"}),
    RecordFormat(
        "Run",
        ComparisonRun,
        _TASK_FIELDS | {"refit": "refit_key", "score": "score", "custom_refit": "custom_refit"},
    ),
    RecordFormat(
        "Refit", RefitResult, _TASK_FIELDS | {"score": "score", "concurvity": "concurvity"}
    ),
)
