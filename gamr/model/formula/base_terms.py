"""Compilation of the ``base`` parameter: the terms that are in every model of a search."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from gamr._r import call
from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_column_names
from gamr.data.columns import Column, EncodedValues, check_level_counts
from gamr.errors import InputError
from gamr.model.encoding import check_expressions_finite
from gamr.model.formula.compiler import FormulaCompiler
from gamr.model.formula.grammar import check_calls, list_column_names
from gamr.model.formula.random_effects import check_base_random_effects
from gamr.model.formula.syntax import parse_formula
from gamr.model.terms import format_terms


@dataclass(frozen=True, slots=True, eq=False)
class BaseFormula:
    """The compiled ``base`` parameter.

    Attributes
    ----------
    text : str
        The right-hand side without its offsets; empty if nothing else remains.
    offsets : tuple of str
        The argument of each ``offset()``.
    columns : dict
        Each column that the terms or the offsets read, with its encoded values.
    """

    text: str
    offsets: tuple[str, ...]
    columns: dict[Column, EncodedValues]


def compile_base_formula(
    base: str | None, frame: pd.DataFrame, special_values: Mapping[str, tuple[Hashable, ...]]
) -> BaseFormula:
    """Compile ``base`` over the columns of ``frame``, under aliases numbered from 0."""
    if base is None:
        return BaseFormula("", (), {})
    if not isinstance(base, str):
        raise InputError(f"base must be text such as 's(lon, lat) + season', not {base!r}.")
    tree = parse_formula(base)
    check_calls(tree)
    check_column_names(list_column_names([tree]), list(frame.columns), "base")
    names = frame.columns.intersection(tree.list_names())
    if names.empty:
        raise InputError(f"base={base!r} names no column. Write it as in 's(lon, lat) + season'.")
    for name in names:
        is_missing = frame[name].isna() | frame[name].isin(special_values.get(name, ()))
        if count := int(is_missing.sum()):
            raise InputError(
                f"Column {name!r} is in base, and has "
                f"{format_count(count, 'missing or special value')}. "
                "Impute them, or drop those rows."
            )
    check_base_random_effects(tree, frame)
    compiler = FormulaCompiler(frame)
    terms, offsets = compiler.compile_summands(tree)
    check_level_counts(compiler.columns)
    return BaseFormula(format_terms(terms) if terms else "", offsets, compiler.columns)


def add_base_offsets(
    offset: FloatArray | None,
    expressions: Sequence[str],
    columns: tuple[Column, ...],
    values: Mapping[str, EncodedValues],
) -> FloatArray | None:
    """Return ``offset`` plus `BaseFormula.offsets`, evaluated on the ``values`` of ``columns``."""
    for text in expressions:
        check_expressions_finite((f"~ offset({text})",), values, columns)
        summand = call("evaluate_offset", text=text, data=values)
        offset = summand if offset is None else offset + summand
    return offset
