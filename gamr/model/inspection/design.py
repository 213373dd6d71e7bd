"""The terms of a fitted model, and its model matrix at any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.text import format_list
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.data.columns import Column, EncodedValues, replace_aliases, to_floats
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.reference_row import repeat_reference_row
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import EncodedRows, TrainingRows, take_rows
from gamr.model.predictor.builder import find_own_indicators

type TermSelector = str | Sequence[str] | None

# By the number of continuous columns, and whether there is a discrete one.
TERM_KINDS = {(0, True): "levels", (1, False): "curve", (1, True): "curves", (2, False): "surface"}


@dataclass(frozen=True, slots=True, eq=False)
class FittedTerm:
    """One term of a fitted model, as mgcv expanded it.

    Attributes
    ----------
    predictor_indices : tuple of int
        The linear predictors that contain the term.
    continuous, discrete : tuple of Column
        The columns with more than two numeric values, and the others.
    by : Column or None
        The column that multiplies a smooth, or selects its rows by the level ``by_code``.
    is_markov_field, is_soap_film : bool
        Whether the term is a smooth of regions, or one that is defined only inside a boundary.
    indicators : tuple of Column
        The indicators of the other columns that the term reads, as a pair does in order to be 0
        where a value is imputed. They are not among `columns`.
    """

    label: str
    is_smooth: bool
    coefficient_indices: IndexArray
    predictor_indices: tuple[int, ...]
    continuous: tuple[Column, ...]
    discrete: tuple[Column, ...]
    by: Column | None
    by_code: int
    is_markov_field: bool = False
    is_soap_film: bool = False
    indicators: tuple[Column, ...] = ()

    @property
    def r_start(self) -> int:
        """R's index of the first coefficient, which identifies the term."""
        return int(self.coefficient_indices[0]) + 1

    @property
    def has_matrix(self) -> bool:
        """Whether the term reads a matrix, so that its value in a row is a sum."""
        return any(column.members for column in self.columns)

    @property
    def columns(self) -> tuple[Column, ...]:
        """All the columns that the term reads."""
        return (*self.continuous, *self.discrete, *([self.by] if self.by else []))

    @property
    def kind(self) -> str:
        """The type of plot that shows the term."""
        return TERM_KINDS.get((len(self.continuous), bool(self.discrete)), "other")


def list_fitted_terms(model: FittedModel, selector: TermSelector = None) -> list[FittedTerm]:
    """Return the terms in mgcv's order: all, or those with a label or column in ``selector``."""
    description = model.call_r("describe_terms")
    columns = {column.alias: column for column in model.columns}
    discrete = set(compress(model.columns, find_discrete_columns(model)))
    terms = []
    for index, reads in enumerate(description["reads"]):
        if description["labels"][index] in model.excluded_labels:
            continue
        r_indices = description["columns"][index]
        by = columns.get(next(iter(reads.get("by", [])), ""))
        if by is not None and (by.kind == "time" or by.alias in reads["along"]):
            by = None  # Such a column cannot be fixed at 1.
        levels = [str(level) for level in by.levels] if by else []
        variables = [columns[alias] for alias in reads["variables"] if columns[alias] != by]
        indicators = find_own_indicators(model.missing_encoder, variables)
        variables = [column for column in variables if column not in indicators]
        if not (is_smooth := index >= description["n_parametric"].item()):
            # The levels of a parametric matrix are its columns, each of which has a coefficient.
            variables = [replace(c, levels=c.members) if c.members else c for c in variables]
            discrete |= {column for column in variables if column.levels}
        is_in_predictor = [r_indices[0] in indices for indices in description["predictors"]]
        terms.append(
            FittedTerm(
                label=replace_aliases(description["labels"][index], model.columns),
                is_smooth=is_smooth,
                coefficient_indices=(r_indices - 1).astype(np.intp),
                predictor_indices=tuple(np.flatnonzero(is_in_predictor).tolist()),
                continuous=tuple(column for column in variables if column not in discrete),
                discrete=tuple(column for column in variables if column in discrete),
                by=by,
                by_code=levels.index(reads["by_level"][0]) if levels else -1,
                is_markov_field=bool(reads.get("is_markov_field", False)),
                is_soap_film=bool(reads.get("is_soap_film", False)),
                indicators=indicators,
            )
        )
    return terms if selector is None else _select_terms(terms, selector)


@cache_row_summary("discrete_columns")
def find_discrete_columns(model: FittedModel) -> BoolArray:
    """Return whether each of ``model.columns`` is a factor or has at most two values."""
    data = model.fetch_training_columns()
    return np.array([bool(c.levels) or _count_values(data[c.alias]) <= 2 for c in model.columns])


def find_excluded_coefficients(model: FittedModel) -> IndexArray:
    """Return the indices of the coefficients of the terms that `create_variant` omitted."""
    if not model.excluded_labels:
        return np.empty(0, np.intp)
    r_indices = model.call_r("find_term_columns", labels=list(model.excluded_labels))
    return np.asarray(r_indices - 1, dtype=np.intp)


def _count_values(values: EncodedValues) -> int:
    return len(pd.unique(to_floats(values).ravel()))


def _select_terms(terms: list[FittedTerm], selector: str | Sequence[str]) -> list[FittedTerm]:
    requested = [selector] if isinstance(selector, str) else [str(name) for name in selector]
    # The label of a linear term is also a column's name, and then selects only that term.
    labels = {term.label for term in terms}
    names = {t: [t.label, *(c.name for c in t.columns if c.name not in labels)] for t in terms}
    choices = dict.fromkeys(name for term_names in names.values() for name in term_names)
    if unknown := [name for name in requested if name not in choices]:
        raise InputError(
            f"The model has no term or column {format_list(unknown)}. "
            f"Choose from {format_list(choices, 20) or 'none'}."
        )
    return [term for term in terms if set(names[term]) & set(requested)]


def compute_design_rows(
    model: FittedModel, data: EncodedRows, rows: slice, term: FittedTerm | None = None
) -> tuple[FloatArray, list[FloatArray]]:
    """Return the model matrix and each linear predictor's offset, at ``rows`` of ``data``.

    Given ``term``, the columns of the other smooths are zero.
    """
    reply = model.call_r(
        "compute_design_rows",
        data=take_rows(data, rows),
        n_rows=rows.stop - rows.start,
        term_start=None if term is None else term.r_start,
    )
    return reply["design"], reply["offsets"]


def compute_term_design(
    model: FittedModel, term: FittedTerm, data: EncodedRows, row_count: int
) -> FloatArray:
    """Return the columns of the model matrix at ``data`` that belong to ``term``."""
    chunks = [
        compute_design_rows(model, data, rows, term)[0][:, term.coefficient_indices]
        for rows in iter_row_chunks(row_count, len(model.coefficients))
    ]
    return np.vstack([np.empty((0, len(term.coefficient_indices))), *chunks])


def encode_points(model: FittedModel, term: FittedTerm, points: pd.DataFrame) -> EncodedRows:
    """Encode the columns of ``term`` in ``points``; the others are at `repeat_reference_row`."""
    data = repeat_reference_row(model, len(points))
    data |= {column.alias: np.zeros(len(points)) for column in term.indicators}
    return data | {c.alias: _encode_axis(term, c, points[c.name]) for c in term.columns}


def _encode_axis(term: FittedTerm, column: Column, series: pd.Series) -> EncodedValues:
    if column.members and not term.is_smooth:
        indices = pd.Index(column.members).get_indexer(series)
        return np.eye(len(column.members)).take(indices, axis=0)
    return column.encode(series)


def compute_term_offset(
    model: FittedModel, term: FittedTerm, data: EncodedRows, row_count: int
) -> FloatArray:
    """Return the part of ``term`` that has no coefficients: a soap film's known boundary."""
    if not (term.is_soap_film and row_count):
        return np.zeros(row_count)
    arguments = {"data": data, "n_rows": row_count, "term_start": term.r_start}
    return np.asarray(np.nan_to_num(model.call_r("compute_term_offset", **arguments)))


def fetch_term_rows(model: FittedModel, term: FittedTerm) -> TrainingRows:
    """Return the columns of ``term`` at the training rows, or at each element of its matrices.

    Those are the points at which the model evaluates the term's underlying function.
    """
    data = model.fetch_training_columns()
    training = TrainingRows({c.alias: data[c.alias] for c in term.columns}, model.index)
    if not term.has_matrix:
        return training
    width = max(len(column.members) for column in term.columns)
    rows, members = np.divmod(np.arange(len(training) * width), width)
    elements: EncodedRows = {}
    for column in term.columns:
        if not column.members:
            elements[column.alias] = data[column.alias][rows]
        elif term.is_smooth:
            elements[column.alias] = data[column.alias][rows, members]
        else:
            elements[column.alias] = column.create_factor(members % len(column.members))
    return TrainingRows(elements, training.index[rows])
