"""`selection_map`, and the scheduling of its tasks."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain, product
from typing import Any, Self

import numpy as np
import pandas as pd

from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.progress import Progress
from gamr._execution.runner import TaskRunner
from gamr._utils.text import format_count, format_list
from gamr._utils.typing import PathLike, Seed
from gamr._utils.validation import check_integer, create_generator
from gamr.data.columns import to_frame
from gamr.data.dataset import to_series, validate_dataset
from gamr.data.exclusions import format_key_suffix
from gamr.data.survival import is_survival_target
from gamr.errors import InputError, warn
from gamr.estimators.search_base import assign_rules
from gamr.prediction.tables import check_row_order, is_frame
from gamr.selection.design import count_indicators
from gamr.studies.adapters import create_adapter
from gamr.studies.families import build_study_space, check_has_candidates, reject_survival_target
from gamr.studies.methods import collect_rules, list_searches, resolve_methods
from gamr.studies.selection_map.bootstrap import Bootstrap
from gamr.studies.selection_map.context import TargetData
from gamr.studies.selection_map.result import SelectionMap
from gamr.studies.selection_map.runs import (
    MAP_RUN_FORMAT,
    MAP_RUN_KEY_PREFIX,
    MapConfiguration,
    MapRun,
    MapTaskInputs,
    run_methods_separately,
    run_resample,
)
from gamr.studies.selection_map.target_map import TargetMap

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MapInputs:
    """The validated data and parameters of `selection_map`.

    With ``skips_unsupported``, a selector that cannot run on a target is skipped with a warning;
    otherwise it is an error. ``dropped_row_count`` is the number of incomplete rows that the caller
    removed from ``frame``, which leave gaps in a column of consecutive identifiers.
    """

    selectors: dict[str, Any]
    frame: pd.DataFrame
    targets: dict[str, pd.Series]
    groups: pd.Series | None
    max_features: list[int]
    resample_count: int
    family: str
    cluster_count: int
    skips_unsupported: bool
    dropped_row_count: int = 0

    @classmethod
    def from_arguments(
        cls,
        X: Any,
        y: Any,
        *,
        methods: Any,
        max_features: int | Iterable[int],
        n_resamples: int,
        groups: Any,
        family: str,
        rule: str,
        n_clusters: int,
    ) -> Self:
        """Validate the arguments of the same names of `selection_map`."""
        resample_count = check_integer("n_resamples", n_resamples, 1)
        cluster_count = check_integer("n_clusters", n_clusters, 1)
        max_features_values = _parse_max_features(max_features)
        selectors = resolve_methods(methods, "map", rule)
        frame = to_frame(X)
        targets = _parse_targets(y)
        for target in y.values() if isinstance(y, Mapping) else [y]:
            check_row_order(X, y=target, groups=groups)
        return cls(
            selectors=selectors,
            frame=frame,
            targets={name: to_series(values, len(frame), "y") for name, values in targets.items()},
            groups=None if groups is None else to_series(groups, len(frame), "groups"),
            max_features=max_features_values,
            resample_count=resample_count,
            family=family,
            cluster_count=cluster_count,
            skips_unsupported=methods is None,
        )

    @property
    def hashed_values(self) -> tuple[Any, ...]:
        """The values that checkpoint format 1 hashes into the job digest, in order."""
        return (
            self.selectors,
            self.frame,
            self.targets,
            self.groups,
            self.max_features,
            self.resample_count,
            self.family,
        )


def selection_map(
    X: Any,
    y: Any,
    methods: Any = None,
    max_features: int | Iterable[int] = 10,
    n_resamples: int = 100,
    groups: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    *,
    family: str = "auto",
    rule: str = "auto",
    n_clusters: int = 4,
    checkpoint: PathLike | None = None,
    progress: Progress = "auto",
) -> SelectionMap:
    """Measure which selection methods select the same information, and which predict best.

    This is the study of Pfitzinger, "An Empirical Map of Feature Selection Algorithms".

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        The candidates, without missing values.
    y : array-like, DataFrame or dict
        The target, or several targets by name.
    methods : list or dict, optional
        Names, classes or instances of gamr's methods and searches, or scikit-learn selectors; the
        keys of a dict are their labels. The default is those of the article's 23 algorithms that
        support the data.
    max_features : int or sequence of int, default=10
        The maximum size of a selection, or several. It does not limit a scikit-learn selector.
    n_resamples : int, default=100
        The number of bootstrap resamples, which all methods, targets and sizes share.
    groups : array-like of shape (n_samples,), optional
        Rows with the same label, such as a year, are drawn together.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the resamples and the methods, overriding the methods' own seeds. With an int, a
        method's selections depend neither on ``n_jobs`` nor on the other ``methods``.
    n_jobs : int, optional
        The number of worker processes, as in joblib.
    family : str, default="auto"
        "auto" is binomial for a target with two values, and gaussian for other numbers.
    rule : {"auto", "adaptive", "paper"}, default="auto"
        The ``rule`` of each search in ``methods`` that has no rule of its own.
    n_clusters : int, default=4
        The number of clusters of methods. Outliers, which resemble no other method, form one.
    checkpoint : str or Path, optional
        A file that stores completed tasks, from which an interrupted job resumes.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar; "auto" shows it in a terminal or a notebook.

    Returns
    -------
    SelectionMap

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> methods = ["Correlation", "ForwardAIC"]
    >>> result = selection_map(X, y, methods, max_features=2, n_resamples=2, random_state=0)
    >>> sorted(result.table["method"])
    ['Correlation', 'ForwardAIC']
    """
    inputs = MapInputs.from_arguments(
        X,
        y,
        methods=methods,
        max_features=max_features,
        n_resamples=n_resamples,
        groups=groups,
        family=family,
        rule=rule,
        n_clusters=n_clusters,
    )
    searches = list_searches(inputs.selectors.values())
    assign_rules(searches, checkpoint, random_state, inputs.hashed_values)
    with open_checkpoint(checkpoint, random_state, *inputs.hashed_values) as (store, seed):
        return run_selection_map(inputs, seed, TaskRunner(n_jobs, store, progress))


def run_selection_map(inputs: MapInputs, random_state: Seed, runner: TaskRunner) -> SelectionMap:
    """Run the study of ``inputs`` on ``runner``, with resamples drawn from ``random_state``."""
    rng = create_generator(random_state)
    bootstrap = Bootstrap.from_groups(inputs.groups, len(inputs.frame), rng)
    targets = [_build_target_data(inputs, name, bootstrap) for name in inputs.targets]
    configurations, skipped = _build_configurations(inputs, targets)
    tasks = list(product(range(len(configurations)), range(inputs.resample_count)))
    logger.info("Selection map of %d methods started: %d tasks.", len(inputs.selectors), len(tasks))
    task_inputs = MapTaskInputs(configurations, runner)
    results = runner.run_tasks(
        run_resample,
        task_inputs,
        [(task, task) for task in tasks],
        key_prefix=_build_key_prefix(inputs, targets),
        formats=[MAP_RUN_FORMAT],
        label="Resampling",
        on_crash=lambda task: run_methods_separately(task_inputs, task),
    )
    logger.info("Selection map finished.")
    _report_failures([*chain(*results)])
    batches = batched(results, inputs.resample_count, strict=True)
    target_maps = [
        TargetMap(
            target=configuration.target.name,
            max_features=configuration.max_features,
            features=list(configuration.target.space.feature_names),
            kinds={label: adapter.kind for label, adapter in configuration.adapters.items()},
            records=[*chain(*batch)],
            seed=bootstrap.seed,
        )
        for configuration, batch in zip(configurations, batches, strict=True)
    ]
    exclusions = [
        (target.name, column, str(exclusion))
        for target in targets
        for column, exclusion in target.space.excluded_columns.items()
    ]
    set_aside = pd.DataFrame(exclusions, columns=["target", "feature", "reason"])
    rules = collect_rules(inputs.selectors)
    return SelectionMap(target_maps, skipped, set_aside, inputs.cluster_count, rules)


def _build_key_prefix(inputs: MapInputs, targets: Sequence[TargetData]) -> str:
    """Return the prefix of the checkpoint keys, which hides tasks that earlier releases stored."""
    exclusions = [item for target in targets for item in target.space.excluded_columns.values()]
    prefix = MAP_RUN_KEY_PREFIX + format_key_suffix(exclusions)
    if inputs.skips_unsupported and any(count_indicators(target.space) for target in targets):
        prefix += " with indicators"  # They skipped the linear methods.
    if inputs.dropped_row_count and any(exclusion.is_ambiguous for exclusion in exclusions):
        prefix += " with dropped rows"  # They took an identifier with gaps as a candidate.
    return prefix


def _parse_max_features(max_features: Any) -> list[int]:
    is_sequence = isinstance(max_features, Iterable) and not isinstance(max_features, str)
    values = list(max_features) if is_sequence else [max_features]
    if not values:
        raise InputError("max_features is empty. Pass at least one value.")
    return list(dict.fromkeys(check_integer("max_features", value, 1) for value in values))


def _parse_targets(y: Any) -> dict[str, Any]:
    if isinstance(y, Mapping):
        targets = {str(name): values for name, values in y.items()}
    elif np.ndim(y) == 2:
        table = y if is_frame(y) else pd.DataFrame(y).add_prefix("y")
        targets = dict(to_frame(table).items())
        if is_survival_target(y):
            warn(
                f"A map takes no survival target, so the columns {format_list(targets)} of y are "
                "two separate targets. If that is intended, pass them as a dict."
            )
    else:
        reject_survival_target(y)
        name = getattr(y, "name", None)
        targets = {"y" if name is None else str(name): y}
    if not targets:
        raise InputError("y is empty. Pass at least one target.")
    return targets


def _build_target_data(inputs: MapInputs, name: str, bootstrap: Bootstrap) -> TargetData:
    dataset = validate_dataset(inputs.frame, inputs.targets[name], missing=None, check_index=False)
    dataset = replace(dataset, n_input_rows=dataset.n_input_rows + inputs.dropped_row_count)
    space = build_study_space(dataset, inputs.family)
    check_has_candidates(space)
    return TargetData(name, dataset, space, bootstrap)


def _build_configurations(
    inputs: MapInputs, targets: Sequence[TargetData]
) -> tuple[list[MapConfiguration], pd.DataFrame]:
    """Validate every method before any runs, and return the configurations and skipped methods."""
    configurations, skipped_rows = [], []
    for target, max_features in product(targets, inputs.max_features):
        adapters = {}
        for label, selector in inputs.selectors.items():
            try:
                adapter = create_adapter(selector).configure_for_resampling(
                    target.dataset, target.space, max_features
                )
                target.get_folds(adapter.cv)  # Validates cv.
            except InputError as error:
                if not inputs.skips_unsupported:
                    raise InputError(
                        f"{label} cannot run on {target.name!r}. {error} Correct that, or remove "
                        "it from methods."
                    ) from error
                skipped_rows.append((target.name, max_features, label, str(error)))
            else:
                adapters[label] = adapter
        if not adapters:
            *_, reason = skipped_rows[-1]
            raise InputError(f"No default method can run on {target.name!r}. {reason}")
        configurations.append(MapConfiguration(target, max_features, adapters))
    skipped = pd.DataFrame(skipped_rows, columns=["target", "max_features", "method", "reason"])
    for name, rows in skipped.groupby("target", sort=False):
        labels = rows["method"].unique()
        warn(
            f"The map of {name!r} skips {format_count(len(labels), 'method')}: "
            f"{format_list(labels, len(labels))}. {rows['reason'].iloc[0]} "
            "The result's 'skipped' table has each reason."
        )
    return configurations, skipped


def _report_failures(runs: Sequence[MapRun]) -> None:
    """Warn once for each method with failed ``runs``, or raise InputError if all failed."""
    failed_runs = [run for run in runs if run.failure]
    if len(failed_runs) == len(runs):
        first = failed_runs[0]
        raise InputError(f"Every run failed. {first.method} raised {first.failure}")
    for method in dict.fromkeys(run.method for run in failed_runs):
        failures = [run.failure for run in failed_runs if run.method == method]
        run_count = format_count(sum(run.method == method for run in runs), "run")
        warn(f"{method} failed in {len(failures):,} of {run_count}, first with {failures[0]}")
