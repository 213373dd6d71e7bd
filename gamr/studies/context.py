"""The inputs that `concurvity_path` and `stability` share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.runner import TaskRunner
from gamr._utils.text import format_list
from gamr._utils.validation import create_generator
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.estimators.search import HybridSearch
from gamr.estimators.search_base import BaseSearch, assign_rules
from gamr.search.config import SearchConfig
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_configured_space


@dataclass(frozen=True, eq=False)
class StudyContext:
    """An unfitted ``search``, with the ``config`` and ``space`` that it gives on ``dataset``.

    The job digest hashes ``search``, ``dataset`` and then ``parameters``, those of the study.
    """

    search: BaseSearch
    dataset: Dataset
    space: SearchSpace
    config: SearchConfig
    parameters: Sequence[Any]

    @classmethod
    def from_arguments(
        cls,
        search: BaseSearch | None,
        settings: Mapping[str, Any],
        X: Any,
        y: Any,
        sample_weight: Any,
        offset: Any,
        groups: Any,
        *,
        list_parameters: Callable[[Dataset, SearchConfig], Sequence[Any]],
        splitter: object,
    ) -> Self:
        """Validate the data for a clone of ``search`` on which ``settings`` are set.

        ``list_parameters`` returns ``parameters``, and ``splitter`` is the study's own parameter
        that splits the rows.
        """
        if not isinstance(search, BaseSearch | None):
            raise InputError(
                f"search must be an instance of HybridSearch or ExactSearch, not {search!r}."
            )
        estimator: BaseSearch = HybridSearch() if search is None else clone(search)
        parameters = estimator.get_params()
        if unknown_names := [name for name in settings if name not in parameters]:
            raise InputError(
                f"{type(estimator).__name__} has no parameter {format_list(unknown_names)}. "
                f"Choose from {format_list(parameters, 30)}."
            )
        estimator.set_params(**settings)
        config = estimator.build_config().with_options(n_alternatives=0)
        dataset = estimator.validate_training_data(X, y, sample_weight, offset, groups)
        study_parameters = list_parameters(dataset, config)
        job = estimator, dataset, *study_parameters
        assign_rules([estimator], estimator.checkpoint, estimator.random_state, job)
        config = replace(config, rule=estimator.rule)
        space = build_configured_space(dataset, config, [splitter])
        return cls(estimator, dataset, space, config, study_parameters)

    @contextmanager
    def open_runner(self) -> Iterator[tuple[TaskRunner, np.random.Generator]]:
        """Open the checkpoint of ``search``, and yield the study's runner and generator."""
        search = self.search
        with open_checkpoint(
            search.checkpoint, search.random_state, search, self.dataset, *self.parameters
        ) as (checkpoint, seed):
            yield TaskRunner(search.n_jobs, checkpoint, search.progress), create_generator(seed)
