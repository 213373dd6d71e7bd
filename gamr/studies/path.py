"""The best subset at each of several values of ``max_concurvity``."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from gamr._execution.progress import open_progress_bar
from gamr._execution.runner import TaskRunner
from gamr._utils.text import escape_control_characters, format_list, format_table
from gamr.data.dataset import Dataset
from gamr.data.splitting import create_holdout_splitter
from gamr.errors import InputError
from gamr.estimators.search_base import BaseSearch
from gamr.reporting.notes import OPTIMISM_NOTE
from gamr.reporting.rule_text import describe_study_rule
from gamr.search.config import SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.findings import HoldoutResult
from gamr.search.holdout import HoldoutScorer
from gamr.search.interactions.stages import search_in_stages
from gamr.search.result import SearchResult
from gamr.search.row_samples import check_target_varies, restrict_constraints
from gamr.search.space import SearchSpace
from gamr.studies.context import StudyContext
from gamr.studies.holdout import encode_test_set, validate_test_set
from gamr.studies.omitted_variables import OmittedVariableCheck, omitted_variable_check
lazy from gamr.reporting.html.page import Table, render_fragment
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.plots.studies import plot_path

DEFAULT_LIMITS = tuple(tenths / 10 for tenths in range(1, 11))
DEFAULT_HOLDOUT = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class ConcurvityPath:
    """The best subset and its score at each concurvity limit.

    Attributes
    ----------
    table : DataFrame
        One row per limit, ascending: ``limit``, ``selected``, ``n_features``, ``score``,
        ``concurvity`` (the maximum over the selected terms) and ``proven``. With held-out rows,
        also ``holdout_score``, ``holdout_selected`` (the set that has that score) and
        ``n_unseen`` (the held-out rows with a category that is not in the training rows). Both
        sets list their columns, and then any interactions.
    results : dict
        The `SearchResult` on all rows, by limit.
    limit : float
        The ``max_concurvity`` of the search that supplied the parameters.
    rule : str
        The rule of every search: "adaptive" or "paper".

    Examples
    --------
    >>> from gamr import concurvity_path
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> path = concurvity_path(X[["X1", "X6"]], y, limits=[0.5, 1], holdout=None)
    >>> path.table["limit"].tolist()
    [0.5, 1.0]
    """

    table: pd.DataFrame
    results: dict[float, SearchResult]
    limit: float
    rule: str

    def omitted_variable_check(self, limit: float | None = None) -> OmittedVariableCheck:
        """Run `gamr.omitted_variable_check` on the result at one limit.

        Parameters
        ----------
        limit : float, optional
            One of the path's limits. The default is the ``max_concurvity`` of the search.

        Returns
        -------
        OmittedVariableCheck
        """
        requested_limit = self.limit if limit is None else limit
        for path_limit, result in self.results.items():
            if np.isclose(path_limit, requested_limit):
                return omitted_variable_check(result)
        raise InputError(
            f"The path has no limit {requested_limit}. Choose from {format_list(self.results, 20)}."
        )

    def plot(self) -> Figure:
        """Plot the scores and the selected features against the limit."""
        columns = self.results[min(self.results)].space.data.columns
        interactions = (n for item in self.results.values() for n in item.best.interaction_names)
        names = [*(column.name for column in columns), *interactions]
        return register_with_pyplot(plot_path(self.table, names))

    def _repr_html_(self) -> str:
        return render_fragment(
            Table(self.table),
            describe_study_rule(self.rule),
            f"{OPTIMISM_NOTE}; a held-out score is not.",
        )

    def __repr__(self) -> str:
        score_columns = [name for name in ("score", "holdout_score") if name in self.table]
        rows = [
            (
                f"{row['limit']:g}",
                *(f"{row[name]:.4f}" for name in score_columns),
                escape_control_characters(", ".join(row["selected"])) or "(nothing is feasible)",
            )
            for row in self.table.to_dict("records")
        ]
        header = ("limit", *score_columns, "selected")
        lines = format_table([header, *rows], f"<{'>' * len(score_columns)}<")
        return "\n".join([*lines, "", describe_study_rule(self.rule), *self._list_notes()])

    def _list_notes(self) -> list[str]:
        table = self.table
        if "holdout_score" not in table:
            return [f"{OPTIMISM_NOTE}; holdout= gives an honest score."]
        notes = [f"{OPTIMISM_NOTE}; holdout_score is not."]
        differing_limits = table.loc[table["holdout_selected"] != table["selected"], "limit"]
        if limits := ", ".join(f"{limit:g}" for limit in differing_limits):
            notes.append(f"At {limits}, the training rows chose another set: see holdout_selected.")
        return notes


def concurvity_path(
    X: Any,
    y: Any,
    search: BaseSearch | None = None,
    *,
    limits: Iterable[float] = DEFAULT_LIMITS,
    holdout: Any = DEFAULT_HOLDOUT,
    test: Sequence[Any] | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    **settings: Any,
) -> ConcurvityPath:
    """Find the best subset at each concurvity limit, and score it on held-out rows.

    Parameters
    ----------
    X, y, sample_weight, offset, groups
        As for `HybridSearch.fit`.
    search : HybridSearch or ExactSearch, optional
        Supplies the parameters other than ``holdout``, and is not modified. Its ``time_limit``
        applies to the search at each limit. The default is ``HybridSearch()``.
    limits : iterable of float, default=(0.1, 0.2, ..., 1)
        The values of ``max_concurvity``.
    holdout : float, splitter or None, default=0.25
        If ``test`` is None, the path is run again without this fraction of the rows, and scored
        on them.
    test : tuple, optional
        A test set, as ``(X, y)`` or ``(X, y, sample_weight, offset)``.
    **settings
        Parameters to set on the search, such as ``rule``, ``random_state`` or ``n_jobs``.

    Returns
    -------
    ConcurvityPath

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(random_state=0)
    >>> path = concurvity_path(X, y, limits=[0.1, 0.5], rule="paper", random_state=0)
    >>> path.table["selected"].tolist()
    [('X1', 'X6'), ('X1', 'X5', 'X6')]
    """
    descending_limits = _parse_limits(limits)
    context = StudyContext.from_arguments(
        *(search, settings, X, y, sample_weight, offset, groups),
        list_parameters=lambda *_: (descending_limits, holdout),
        splitter=holdout,
    )
    if context.config.treatment:
        raise InputError(
            "concurvity_path cannot use treatment, with which max_concurvity excludes no column, "
            "so every limit gives the same subset. Omit treatment."
        )
    space = context.space
    configs = [context.config.with_constraints(max_concurvity=limit) for limit in descending_limits]
    with context.open_runner() as (runner, rng):
        test_set, scorer = None, None
        if test is not None:
            test_set = validate_test_set(test, context.dataset, space.data, context.search.missing)
            _create_test_scorer(context, test_set, ())  # Validates the target before any search.
        elif holdout is not None:
            scorer = _create_holdout_scorer(space, holdout, rng)
        total = len(configs) * (1 + (scorer is not None))
        with open_progress_bar(runner.progress, desc="Path", unit=" limits", total=total) as bar:
            results = training_results = _search_limits(space, configs, rng, runner, bar.update)
            if scorer is not None:
                configs = [
                    replace(item, constraints=restrict_constraints(item.constraints, scorer.train))
                    for item in configs
                ]
                training_results = _search_limits(scorer.train, configs, rng, runner, bar.update)
    if test_set is not None:
        scorer = _create_test_scorer(context, test_set, results.values())
    rows = []
    for limit, result in results.items():
        row = _build_row(result)
        if scorer is not None:
            training = training_results[limit]
            row |= _build_holdout_row(scorer.score_evaluation(training.best, training.space))
        rows.append(row)
    return ConcurvityPath(
        pd.DataFrame(rows), results, context.config.constraints.max_concurvity, space.rule_name
    )


def _parse_limits(limits: Iterable[float]) -> list[float]:
    """Return the distinct values of ``limits``, in descending order."""
    try:
        values = {Constraints(max_concurvity=float(limit)).max_concurvity for limit in limits}
    except TypeError, ValueError:
        values = set()
    if not values:
        raise InputError(f"limits must be a list of numbers above 0 and at most 1, not {limits!r}.")
    return sorted(values, reverse=True)


def _create_test_scorer(
    context: StudyContext, test: Dataset, results: Iterable[SearchResult]
) -> HoldoutScorer:
    """Return a scorer on ``test`` for the best subsets of ``results``."""
    space, train = context.space, context.dataset
    used_names = {
        name
        for result in results
        for candidate in (result.space.candidates[index] for index in result.best.subset)
        for column in (*candidate.columns, *(term.name for term in candidate.terms[1:]))
        for name in space.data.missing_encoder.get_source_columns(column)
    }
    # No model reads the other candidates, so they get a training row, which is always encodable.
    unused_names = [name for name in space.column_names if name not in used_names]
    placeholders = train.frame[unused_names].iloc[[0] * len(test.frame)].set_axis(test.frame.index)
    frame = test.frame.copy(deep=False)
    frame[unused_names] = placeholders
    return HoldoutScorer(space, encode_test_set(replace(test, frame=frame), space.data))


def _create_holdout_scorer(
    space: SearchSpace, holdout: Any, rng: np.random.Generator
) -> HoldoutScorer:
    split = create_holdout_splitter(space.data, holdout).draw_split(rng.spawn(1)[0])
    train_space = check_target_varies(space.take_rows(split.train))
    return HoldoutScorer(train_space, space.data.take_rows(split.test))


def _search_limits(
    space: SearchSpace,
    configs: Sequence[SearchConfig],
    rng: np.random.Generator,
    runner: TaskRunner,
    on_limit_finished: Callable[[], object],
) -> dict[float, SearchResult]:
    """Search with each of ``configs``, in descending order of limit, sharing bases and fits.

    The results are keyed by limit, in ascending order.
    """
    if configs[0].interactions:  # The screening depends on the limit, so each has its own space.
        results_by_limit = {}
        for config in reversed(configs):
            result = search_in_stages(SearchContext(space, config, runner), rng)
            results_by_limit[config.constraints.max_concurvity] = result
            on_limit_finished()
        return results_by_limit
    context = SearchContext(space, configs[0], runner)
    results: list[SearchResult] = []
    for config in configs:
        # The best subset at a higher limit is also the best at each lower limit that it satisfies.
        if results and results[-1].feasible and config.constraints.is_feasible(results[-1].best):
            results.append(replace(results[-1], config=config))
        else:
            results.append(context.search(rng, config.constraints))
        on_limit_finished()
    # Each result ranks the evaluations of all limits, so the score is monotone in the limit.
    evaluations = tuple(context.evaluations.values())
    return {
        result.constraints.max_concurvity: replace(result, evaluations=evaluations)
        for result in reversed(results)
    }


def _build_row(result: SearchResult) -> dict[str, Any]:
    return {
        "limit": result.constraints.max_concurvity,
        "selected": (*result.selected, *result.best.interaction_names),
        "n_features": len(result.selected),
        "score": result.score,
        "concurvity": result.tabulate_terms()["concurvity"].max(),
        "proven": result.proven,
    }


def _build_holdout_row(holdout: HoldoutResult) -> dict[str, Any]:
    return {
        "holdout_score": holdout.score,
        "holdout_selected": (*holdout.selected, *holdout.interactions),
        "n_unseen": holdout.n_unseen,
    }
