"""Selection frequencies of a search over subsamples of the rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr._execution.workers import WORKER_CRASH_MESSAGE
from gamr._utils.text import escape_control_characters, format_count, format_table
from gamr._utils.validation import check_fraction, check_integer
from gamr.data.dataset import Dataset
from gamr.data.exclusions import format_key_suffix
from gamr.data.splitting import RandomSplitter, Splitter, create_fixed_splitters, is_splitter
from gamr.errors import InputError, warn
from gamr.estimators.search_base import BaseSearch
from gamr.reporting.rule_text import describe_study_rule
from gamr.search.config import SearchConfig
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_search_space
from gamr.studies.context import StudyContext
from gamr.studies.resampling import (
    RESAMPLE_KEY_PREFIX,
    RESAMPLE_RESULT_FORMAT,
    ResampleInputs,
    ResampleResult,
    search_resample,
)
lazy from gamr.reporting.html.page import Table, render_fragment
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.plots.studies import plot_stability

# Keeps the printed result short; ``sets`` has all of them.
MAX_DISPLAYED_SETS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """The selection frequency of each feature and each set, over the successful resamples.

    Attributes
    ----------
    table : DataFrame
        One row per candidate column, and per interaction that any resample selected, the most
        frequent first: ``feature``, ``count``, ``frequency``.
    sets : DataFrame
        One row per set, the most frequent first: ``selected``, ``n_features``, ``count``,
        ``frequency``. A search without a feasible subset counts as the empty set. ``selected``
        includes the interactions, which ``n_features`` does not count.
    resamples : DataFrame
        One row per resample: ``selected`` and ``score``, or the error message in ``failure``.
    rule : str
        The rule of every search: "adaptive" or "paper".

    Examples
    --------
    >>> from gamr import stability
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> result = stability(X[["X6"]], y, n_resamples=2, random_state=0)
    >>> result.sets[["selected", "frequency"]]
      selected  frequency
    0    (X6,)        1.0
    """

    table: pd.DataFrame
    sets: pd.DataFrame
    resamples: pd.DataFrame
    rule: str

    @property
    def n_failed(self) -> int:
        """The number of resamples whose search raised an error."""
        return int(self.resamples["failure"].count())

    def plot(self) -> Figure:
        """Plot the frequency of each feature, and the most frequent sets."""
        return register_with_pyplot(plot_stability(self.table, self.sets))

    def _repr_html_(self) -> str:
        sets = Table(self.sets.head(MAX_DISPLAYED_SETS))
        return render_fragment(Table(self.table), sets, describe_study_rule(self.rule))

    def __repr__(self) -> str:
        feature_rows = [
            (f"{row.frequency:.0%}", escape_control_characters(row.feature))
            for row in self.table[self.table["count"] > 0].itertuples()
        ]
        set_rows = [
            (f"{row.frequency:.0%}", escape_control_characters(", ".join(row.selected)) or "(none)")
            for row in self.sets.head(MAX_DISPLAYED_SETS).itertuples()
        ]
        failure_note = f", without the {self.n_failed:,} that failed" if self.n_failed else ""
        resample_count = format_count(len(self.resamples) - self.n_failed, "resample")
        lines = [
            f"Features chosen in {resample_count}{failure_note}",
            *format_table(feature_rows, "><"),
            "",
            "Most frequent sets",
            *format_table(set_rows, "><"),
            "",
            describe_study_rule(self.rule),
        ]
        return "\n".join(lines)


def stability(
    X: Any,
    y: Any,
    search: BaseSearch | None = None,
    *,
    n_resamples: int = 100,
    fraction: float = 0.8,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    cv: Any = None,
    **settings: Any,
) -> Stability:
    """Repeat a search on random subsamples of the rows, and count the selections.

    Rows are drawn without replacement, because duplicate rows distort the check of k and the
    p-values. A binomial target is stratified by class.

    Parameters
    ----------
    X, y, sample_weight, offset, groups
        As for `HybridSearch.fit`.
    search : HybridSearch or ExactSearch, optional
        Supplies the parameters, and is not modified. The default is ``HybridSearch()``.
    n_resamples : int, default=100
        The number of searches.
    fraction : float, default=0.8
        The fraction of the rows in each resample. Fewer rows increase concurvity and p-values, so
        a small value favours smaller sets than a search on all rows selects.
    cv : splitter, optional
        A scikit-learn splitter. The training rows of its splits replace the random subsamples.
    **settings
        Parameters to set on the search, such as ``rule``. Its ``random_state``, ``n_jobs``,
        ``checkpoint`` and ``progress`` apply to the resamples.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(500, random_state=0)
    >>> stability(X, y, n_resamples=3, random_state=0).table.head(1)
      feature  count  frequency
    0      X1      3        1.0
    """
    n_resamples = check_integer("n_resamples", n_resamples, 1)
    train_fraction = check_fraction("fraction", fraction)
    if not (cv is None or is_splitter(cv)):
        raise InputError(f"cv must be a scikit-learn splitter, such as GroupKFold(), not {cv!r}.")

    def list_parameters(dataset: Dataset, config: SearchConfig) -> tuple[Any, ...]:
        split_count = n_resamples
        if cv is not None:
            target_only = replace(dataset, frame=dataset.frame[[]])
            data = build_search_space(target_only, config.model.family, config.model.link).data
            split_count = len(create_fixed_splitters(deepcopy(cv), data))  # cv may have a state.
        return split_count, train_fraction, cv

    context = StudyContext.from_arguments(
        *(search, settings, X, y, sample_weight, offset, groups),
        list_parameters=list_parameters,
        splitter=cv,
    )
    space = context.space
    splitters: list[Splitter]
    if cv is None:
        splitter = RandomSplitter(space.data, train_fraction, f"fraction={fraction}")
        splitters = [splitter] * n_resamples
    else:
        splitters = list(create_fixed_splitters(cv, space.data))

    with context.open_runner() as (runner, rng):
        tasks = list(zip(splitters, rng.spawn(len(splitters)), strict=True))
        results = runner.run_tasks(
            search_resample,
            ResampleInputs(space, context.config, replace(runner, n_jobs=1, progress=False)),
            list(enumerate(tasks)),
            key_prefix=RESAMPLE_KEY_PREFIX + format_key_suffix(space.excluded_columns.values()),
            formats=[RESAMPLE_RESULT_FORMAT],
            label="Resampling",
            on_crash=lambda _: ResampleResult(failure=WORKER_CRASH_MESSAGE),
        )

    selections = [result.selected for result in results if result.selected is not None]
    if failures := [result.failure for result in results if result.failure]:
        resample_count = format_count(len(results), "resample")
        message = f"{len(failures):,} of {resample_count} failed. {failures[0]}"
        if not selections:
            raise InputError(message)
        warn(message)
    return _tabulate_results(results, selections, space)


def _tabulate_results(
    results: Sequence[ResampleResult],
    selections: Sequence[tuple[str, ...]],
    space: SearchSpace,
) -> Stability:
    occurrences = Counter(name for selected in selections for name in selected)
    columns = space.column_names
    feature_counts = dict.fromkeys(columns, 0) | occurrences
    features = _tabulate_frequencies("feature", feature_counts, len(selections))
    sets = _tabulate_frequencies("selected", Counter(selections), len(selections))
    sets.insert(1, "n_features", [len(set(names) & set(columns)) for names in sets["selected"]])
    resamples = pd.DataFrame(results).rename_axis("resample")
    return Stability(features, sets, resamples, space.rule_name)


def _tabulate_frequencies(column: str, counts: Mapping[Any, int], total: int) -> pd.DataFrame:
    rows = sorted(counts.items(), key=lambda item: -item[1])
    table = pd.DataFrame(rows, columns=[column, "count"])
    return table.assign(frequency=table["count"] / total)
