"""The text summary of a search. It imports neither scikit-learn, jinja2 nor matplotlib."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from gamr._utils.text import (
    escape_control_characters,
    format_count,
    format_p_value,
    format_table,
)
from gamr.reporting.interactions import (
    describe_pair_limits,
    describe_screening,
    iter_composition_lines,
)
from gamr.reporting.notes import list_search_notes
from gamr.reporting.rule_text import describe_p_value_limit
from gamr.reporting.treatment import iter_treatment_lines
from gamr.search.evaluation import Evaluation
from gamr.search.result import SearchResult
from gamr.search.tuning import N_ALTERNATIVES
lazy from gamr.reporting.html.search import render_search_fragment

COLUMN_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "term": str,
    "k": str,
    "edf": "{:.2f}".format,
    "p_value": format_p_value,
    "concurvity": "{:.3f}".format,
    "base_concurvity": "{:.3f}".format,
    "gain": "{:.4f}".format,
    "role": str,
}


class SearchSummary:
    """The selected terms, the best alternatives and the notes of a search, as text or HTML.

    Parameters
    ----------
    result : SearchResult
        The result to summarize.

    Examples
    --------
    >>> from gamr import HybridSearch
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> print(HybridSearch().fit(X[["X1", "X6"]], y).summary())  # doctest: +ELLIPSIS
    Selected: X1, X6
    ...
    """

    def __init__(self, result: SearchResult) -> None:
        self._result = result

    def __repr__(self) -> str:
        formatters = (
            iter_treatment_lines,
            _format_header,
            _format_terms,
            _format_forms,
            _format_alternatives,
            list_search_notes,
        )
        sections = (
            "\n".join(map(escape_control_characters, format_lines(self._result)))
            for format_lines in formatters
        )
        return "\n\n".join(filter(None, sections))

    def _repr_html_(self) -> str:
        return render_search_fragment(self._result)


def _format_header(result: SearchResult) -> Iterator[str]:
    constraints = result.constraints
    yield result.failure or f"Selected: {', '.join(result.selected)}"
    if result.selected:
        yield from iter_composition_lines(result)
        yield f"Score: {result.score:.4f} ({result.score_name})"
    if result.selected and result.proven:
        yield "Proven: no feasible set scores higher."
    elif result.open_bound is not None and result.inconclusive:
        yield (
            "Not proven, as mgcv could not evaluate "
            f"{format_count(len(result.inconclusive), 'set')}: "
            f"no feasible set scores above {result.open_bound:.4f}."
        )
    elif result.open_bound is not None:
        yield f"Not proven in time: no feasible set scores above {result.open_bound:.4f}."
    yield from filter(None, [describe_screening(result)])
    min_gain = constraints.min_gain
    requirement = (
        f"each term needs {constraints.measure} concurvity <= {constraints.max_concurvity:g} and"
    )
    if result.space.adjustment:
        requirement = "besides the treatment, its predictors and keep, each term needs"
    yield (
        f"{result.rule} rule, {result.family.name} family, {result.family.link} link, "
        f"{format_count(result.n_rows, 'row')}; {requirement} "
        f"p <= {describe_p_value_limit(result)}"
        + ("" if min_gain is None else f", and must add {min_gain:g} to the score")
    )
    yield from filter(None, [describe_pair_limits(result)])
    if (classes := result.space.data.classes) is not None:
        yield result.family.describe_classes(classes)


def _format_terms(result: SearchResult) -> Iterator[str]:
    table = result.tabulate_terms().filter(COLUMN_FORMATTERS)
    if len(table):
        header = tuple(name.replace("_", "-") for name in table)
        columns = [
            ["" if pd.isna(value) else COLUMN_FORMATTERS[name](value) for value in column]
            for name, column in table.items()
        ]
        alignments = "<".ljust(len(header), ">")
        yield from format_table([header, *zip(*columns, strict=True)], alignments)


def _format_forms(result: SearchResult) -> Iterator[str]:
    table = result.tabulate_terms().reindex(columns=["term", "form_reason"]).dropna()
    if len(table):
        yield "Forms"
        yield from format_table(table.to_numpy().tolist(), "<<")


def _format_alternatives(result: SearchResult) -> Iterator[str]:
    rows = [
        (f"{evaluation.score:.4f}", _describe_difference(evaluation, result.best.features))
        for evaluation in result.feasible[1 : N_ALTERNATIVES + 1]
    ]
    if rows:
        yield "Runners-up"
        yield from format_table(rows, "><")


def _describe_difference(alternative: Evaluation, selected: tuple[str, ...]) -> str:
    added = ", ".join(name for name in alternative.features if name not in selected)
    removed = ", ".join(name for name in selected if name not in alternative.features)
    if added and removed:
        return f"{added} instead of {removed}"
    return f"with {added}" if added else f"without {removed}"
