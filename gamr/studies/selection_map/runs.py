"""The worker task of a map: all methods on one resample, for one target and ``max_features``."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from time import perf_counter

import numpy as np

from gamr._execution.records import RecordFormat
from gamr._execution.runner import TaskRunner
from gamr._execution.workers import WORKER_CRASH_MESSAGE
from gamr.errors import GamrWarning, RUnavailableError
from gamr.search.subsets import Subset
from gamr.studies.adapters import SelectorAdapter
from gamr.studies.selection_map.context import ResampleContext, TargetData
from gamr.studies.selection_map.measures import (
    PrincipalComponents,
    compute_feature_correlation,
    compute_out_of_bag_error,
)
from gamr.studies.selection_map.similarity import ClusterMembershipDepth, FeatureDendrogram


@dataclass(frozen=True, eq=False)
class MapConfiguration:
    """A ``target`` and a value of ``max_features``, with the supported methods by label."""

    target: TargetData
    max_features: int
    adapters: dict[str, SelectorAdapter]


@dataclass(frozen=True, eq=False)
class MapTaskInputs:
    """The inputs that all tasks share. A search stores its fits in the checkpoint of ``runner``."""

    configurations: Sequence[MapConfiguration]
    runner: TaskRunner


@dataclass(eq=False)
class MapRun:
    """The result of one method on one resample. A failed run has no selection and no measures."""

    method: str
    resample: int
    selected: tuple[str, ...] | None = None
    depth: ClusterMembershipDepth | None = None
    error: float = np.nan
    diversity: float = np.nan
    seconds: float = np.nan
    failure: str | None = None
    warning: str | None = None


# Checkpoint format 1 fixes the prefix, which is hashed into each key, and the tag and fields.
MAP_RUN_KEY_PREFIX = "Resampling"
MAP_RUN_FORMAT = RecordFormat(
    "Run",
    MapRun,
    {
        "method": "method",
        "resample": "resample",
        "selected": "selected",
        "reach": "depth",
        "error": "error",
        "diversity": "diversity",
        "seconds": "seconds",
        "failure": "failure",
        "warning": "warning",
    },
)


def run_resample(inputs: MapTaskInputs, task: tuple[int, int]) -> list[MapRun]:
    """Run and measure all methods. ``task`` is the indices of a configuration and a resample."""
    configuration_index, resample_index = task
    configuration = inputs.configurations[configuration_index]
    target, space = configuration.target, configuration.target.space
    resample = target.bootstrap.draw_resample(resample_index)
    correlation = compute_feature_correlation(space.data, resample.in_bag_indices)
    dendrogram, components = FeatureDendrogram(correlation), PrincipalComponents(correlation)

    @cache
    def compute_error(subset: Subset) -> float:
        return compute_out_of_bag_error(
            space.data, subset, resample.in_bag_indices, resample.out_of_bag_indices
        )

    context = ResampleContext(target, resample, inputs.runner.checkpoint)
    runs = [
        _run_method(context, adapter, label, resample_index)
        for label, adapter in configuration.adapters.items()
    ]
    for run in runs:
        if run.selected is not None:
            subset = space.find_subset(run.selected)
            run.selected, run.depth = space.get_names(subset), dendrogram.compute_depth(subset)
            run.error, run.diversity = compute_error(subset), components.compute_diversity(subset)
    return runs


def run_methods_separately(inputs: MapTaskInputs, task: tuple[int, int]) -> list[MapRun]:
    """Like `run_resample`, with one worker task per method, so that a crash fails only its run."""
    configuration_index, resample_index = task
    configuration = inputs.configurations[configuration_index]
    labels = list(configuration.adapters)
    configurations = [
        replace(configuration, adapters={label: configuration.adapters[label]}) for label in labels
    ]
    results = replace(inputs.runner, progress=False).run_tasks(
        run_resample,
        replace(inputs, configurations=configurations),
        [((*task, label), (index, resample_index)) for index, label in enumerate(labels)],
        key_prefix=MAP_RUN_KEY_PREFIX,
        formats=[MAP_RUN_FORMAT],
        label="Resampling",
        on_crash=lambda crashed: [
            MapRun(labels[crashed[0]], resample_index, failure=WORKER_CRASH_MESSAGE)
        ],
    )
    return [run for [run] in results]


def _run_method(
    context: ResampleContext, adapter: SelectorAdapter, label: str, resample_index: int
) -> MapRun:
    run, start_time = MapRun(label, resample_index), perf_counter()
    with warnings.catch_warnings(record=True, action="always", category=GamrWarning) as caught:
        try:
            run.selected = tuple(adapter.select_on_resample(context))
        except RUnavailableError:
            raise
        except Exception as error:  # A third-party selector can raise any exception.
            run.failure = f"{type(error).__name__}: {error}"
    run.seconds = perf_counter() - start_time
    run.warning = str(caught[0].message) if caught else None
    return run
