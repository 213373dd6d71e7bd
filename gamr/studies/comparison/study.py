"""`compare`, and the scheduling of its tasks."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.progress import Progress
from gamr._execution.runner import TaskRunner
from gamr._execution.workers import WORKER_CRASH_MESSAGE
from gamr._utils.seeds import MAX_SEED
from gamr._utils.typing import PathLike, Seed
from gamr._utils.validation import check_integer, create_generator
from gamr.data.dataset import validate_dataset
from gamr.data.exclusions import describe_exclusions, format_key_suffix
from gamr.data.splitting import is_splitter
from gamr.errors import InputError, warn
from gamr.estimators.search_base import assign_rules
from gamr.search.constraints import Constraints
from gamr.studies.adapters import SelectorAdapter, create_adapter
from gamr.studies.comparison.data import DEFAULT_TEST_SIZE, TrainTestData
from gamr.studies.comparison.records import (
    RECORD_FORMATS,
    REFIT_KEY_PREFIX,
    RUN_KEY_PREFIX,
    ComparisonRun,
    RefitKey,
    RefitResult,
    TaskResult,
)
from gamr.studies.comparison.result import Comparison
from gamr.studies.comparison.runs import RunInputs, refit_selection, run_method
from gamr.studies.comparison.tables import build_methods_table, build_runs_table
from gamr.studies.families import reject_survival_target
from gamr.studies.methods import collect_rules, list_searches, resolve_methods

logger = logging.getLogger(__name__)


def compare(
    X: Any,
    y: Any,
    methods: Any = None,
    *,
    test: tuple[Any, ...] | None = None,
    test_size: Any = None,
    n_repeats: int = 1,
    family: str = "auto",
    rule: str = "auto",
    max_concurvity: float = 0.5,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    missing: str = "raise",
    random_state: Seed = None,
    checkpoint: PathLike | None = None,
    n_jobs: int | None = None,
    progress: Progress = "auto",
) -> Comparison:
    """Run several selection methods on one training set, and score them on one test set.

    Parameters
    ----------
    X, y, sample_weight, offset, groups, family
        As for `HybridSearch`. The methods' own folds do not split a group either.
    missing : {"raise", "drop"}, default="raise"
        "drop" drops the rows that have a missing value.
    methods : list or dict, optional
        Names, classes or instances of gamr's or scikit-learn's selectors; the keys of a dict are
        their labels. The default is `HybridSearch` and the methods that the paper compares it with.
    test : tuple, optional
        A test set, as ``(X, y)`` or up to ``(X, y, sample_weight, offset, groups)``.
    test_size : float or splitter, default=0.3
        If ``test`` is None, the fraction of the rows to hold out, or a scikit-learn splitter whose
        last split is used.
    n_repeats : int, default=1
        The number of runs of each method. Repeats use the same rows, and a different seed for
        each method whose ``random_state`` is None.
    rule : {"auto", "adaptive", "paper"}, default="auto"
        The ``rule`` of each search in ``methods`` that has no rule of its own.
    max_concurvity : float, default=0.5
        A feature whose concurvity exceeds this is a violator. It affects no selection.
    random_state : int, RandomState, Generator or None, default=None
        An int gives the same split and the same results for any ``n_jobs``.
    checkpoint : str or Path, optional
        A file that stores completed tasks, from which an interrupted job resumes.
    n_jobs : int, optional
        The number of worker processes, as in joblib.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar; "auto" shows it in a terminal or a notebook.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(random_state=0)
    >>> comparison = compare(X, y, ["FullModel", "HybridSearch"], random_state=0)
    >>> comparison.table[["method", "n_features", "n_violators"]]
             method  n_features  n_violators
    0     FullModel           7            7
    1  HybridSearch           3            0
    """
    selectors = resolve_methods(methods, "compare", rule)
    if missing == "indicator":
        raise InputError("Only the searches and the GAMs take missing='indicator'. Use 'drop'.")
    reject_survival_target(y)
    dataset = validate_dataset(X, y, sample_weight, offset, missing, groups)
    if test is not None and test_size is not None:
        raise InputError("Pass test or test_size, not both.")
    adapters = map(create_adapter, selectors.values())
    base_names = [name for item in adapters for name in item.list_base_columns(dataset.frame)]
    data = None
    if test is not None:
        data = TrainTestData.from_test_set(dataset, family, test, missing, base_names)
    # Checkpoint format 1 hashes these values, in this order.
    job = selectors, dataset, None if data is None else data.test, test_size, n_repeats, family
    assign_rules(list_searches(selectors.values()), checkpoint, random_state, job)
    with open_checkpoint(checkpoint, random_state, *job) as (store, seed):
        split_rng, method_rng = create_generator(seed).spawn(2)
        if data is None:
            test_size = DEFAULT_TEST_SIZE if test_size is None else test_size
            data = TrainTestData.from_split(dataset, family, split_rng, test_size, base_names)
        runner = TaskRunner(n_jobs, store, progress)
        return run_comparison(
            data, selectors, method_rng, runner, n_repeats, max_concurvity, test_size
        )


def run_comparison(
    data: TrainTestData,
    selectors: Mapping[str, Any],
    rng: np.random.Generator,
    runner: TaskRunner,
    n_repeats: int,
    max_concurvity: float = 0.5,
    holdout: object = None,
) -> Comparison:
    """Run ``selectors``, given by label, on ``data``, and refit each distinct selected set once.

    ``holdout`` is the fraction or splitter that defines the test rows, if any.
    """
    max_concurvity = Constraints(max_concurvity=max_concurvity).max_concurvity
    repeat_count = check_integer("n_repeats", n_repeats, 1)
    seeds = rng.integers(MAX_SEED, size=repeat_count).tolist()
    splitters = [holdout] if is_splitter(holdout) else []
    adapters = {label: create_adapter(selector, splitters) for label, selector in selectors.items()}
    logger.info("Comparison of %d methods started, with n_repeats=%d.", len(adapters), repeat_count)
    runs = _run_methods(data, adapters, seeds, runner)
    refits = _refit_selections(data, runs.values(), runner)
    logger.info("Comparison finished: %d runs, %d refits.", len(runs), len(refits))
    runs_table = build_runs_table(runs, refits, max_concurvity)
    space = data.space
    return Comparison(
        table=build_methods_table(runs_table),
        runs=runs_table,
        family=space.family.name,
        metric=space.family.comparison_metric.value,
        max_concurvity=max_concurvity,
        features=tuple(space.feature_names),
        set_aside=describe_exclusions(space.excluded_columns),
        n_train=space.n_rows,
        test_rows=data.test.original_row_indices,
        n_unseen=data.unseen_row_count,
        n_incomplete=data.incomplete_row_count,
        rules=collect_rules(selectors),
    )


def _run_methods(
    data: TrainTestData,
    adapters: Mapping[str, SelectorAdapter],
    seeds: Sequence[int],
    runner: TaskRunner,
) -> dict[tuple[str, int], ComparisonRun]:
    """Return the runs by label and repeat. A method that does not support ``data`` is not run."""
    runs = {}
    for label, adapter in adapters.items():
        validation = TaskResult()
        with validation.capture_errors():
            adapter.check_data(data.space)
        if validation.failure:
            warn(f"{label} will not run: {validation.failure}")
        for repeat in range(len(seeds)):
            runs[label, repeat] = ComparisonRun(failure=validation.failure)

    pending = [key for key, run in runs.items() if not run.failure]
    pending.sort(key=lambda key: adapters[key[0]].relative_cost, reverse=True)
    # A stored run without this suffix has no custom_refit, and must not be reused.
    suffixes = {label: ("custom",) * item.has_custom_model for label, item in adapters.items()}
    results = runner.run_tasks(
        run_method,
        RunInputs(data, runner),
        [
            ((label, repeat, *suffixes[label]), (adapters[label], seeds[repeat]))
            for label, repeat in pending
        ],
        key_prefix=RUN_KEY_PREFIX + format_key_suffix(data.space.excluded_columns.values()),
        formats=RECORD_FORMATS,
        label="Selecting",
        on_crash=lambda _: ComparisonRun(failure=WORKER_CRASH_MESSAGE),
    )
    return runs | dict(zip(pending, results, strict=True))


def _refit_selections(
    data: TrainTestData, runs: Iterable[ComparisonRun], runner: TaskRunner
) -> dict[RefitKey, RefitResult]:
    """Refit each distinct selected set of ``runs``, starting with the largest."""
    distinct_keys = {run.refit_key for run in runs if run.refit_key and not run.custom_refit}
    keys = sorted(distinct_keys, key=lambda key: (-len(key[0]), key))
    refits = runner.run_tasks(
        refit_selection,
        data,
        [(key, key) for key in keys],
        key_prefix=REFIT_KEY_PREFIX,
        formats=RECORD_FORMATS,
        label="Refitting",
        on_crash=lambda _: RefitResult(failure=WORKER_CRASH_MESSAGE),
    )
    return dict(zip(keys, refits, strict=True))
