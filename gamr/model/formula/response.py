"""The left side of a formula, and other expressions that give a value for each row."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.validation import check_column_names
from gamr.data.columns import infer_kind
from gamr.errors import InputError
from gamr.model.formula.evaluation import evaluate_expression
from gamr.model.formula.grammar import FACTOR_FUNCTIONS, check_calls, list_column_names
from gamr.model.formula.syntax import Node, list_formula_texts, parse_formula
from gamr.prediction.tables import format_member_name

# The text before the first tilde that is not in a quoted name or string, and the text after it.
FORMULA_SIDES = re.compile(r"""((?:[^~`'"]|([`'"])(?:\\.|(?!\2)[^\\])*+\2)*+)~(.*)""", re.DOTALL)
PREDICTOR_NUMBERS = re.compile(r"\d+(\s*\+\s*\d+)*")

type DataColumns = Mapping[str, Any]
"""By name, a Series or a two-dimensional array with a row for each row of the data."""


def split_formulas(formula: str | Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the responses in ``formula``, and its formulas as the estimators take them."""
    responses, right_sides = [], []
    for index, text in enumerate(list_formula_texts(formula, "y ~ s(x) + z")):
        match = FORMULA_SIDES.fullmatch(text)
        left, right = (match[1].strip(), match[3].strip()) if match else ("", text)
        if index and PREDICTOR_NUMBERS.fullmatch(left):
            right = text
        elif left:
            responses.append(left)
        elif not index:
            raise InputError(f"formula {text!r} has no response. Write it as in 'y ~ s(x) + z'.")
        right_sides.append(right)
    return responses, right_sides


def evaluate_response(text: str, columns: DataColumns, index: pd.Index) -> list[pd.Series]:
    """Return the columns of the response ``text``: several for ``cbind`` or a matrix."""
    tree = parse_formula(text)
    if tree.function != "cbind":
        return _evaluate_node(tree, text, columns, index)
    if not tree.arguments:
        raise InputError("cbind() on the left of the formula needs at least one column.")
    return [
        _convert_to_codes(series)
        for position, node in enumerate(tree.arguments, 1)
        for series in _evaluate_node(node, f"{text}[, {position}]", columns, index)
    ]


def evaluate_vector(text: str, columns: DataColumns, index: pd.Index, label: str) -> pd.Series:
    """Return the column named ``text``, or else the expression's value, for ``label``."""
    tree = Node("name", text) if text in columns else parse_formula(text)
    check_column_names(list_column_names([tree]), list(columns), label)
    first, *others = _evaluate_node(tree, text, columns, index)
    if others:
        raise InputError(f"{label} must be one column, but {text!r} has {1 + len(others)}.")
    return first


def _evaluate_node(node: Node, text: str, columns: DataColumns, index: pd.Index) -> list[pd.Series]:
    """Return the columns of ``node``, missing in each row where one of its inputs is."""
    check_calls(node)
    check_column_names(list_column_names([node]), list(columns), "The formula")
    if node.function in FACTOR_FUNCTIONS and len(node.arguments) == 1:
        is_ordered = node.function == "ordered"
        factors = (
            s.astype("category") for s in _evaluate_node(*node.arguments, text, columns, index)
        )
        return [factor.cat.as_ordered() if is_ordered else factor for factor in factors]
    inputs = {name: columns[name] for name in node.list_names() if name in columns}
    if widths := {values.shape[1] for values in inputs.values() if values.ndim == 2}:
        if len(widths) > 1:
            raise InputError(f"The matrices in {text!r} must have the same number of columns.")
        return [
            _evaluate_node(node, text, _slice_matrices(inputs, position, index), index)[0].rename(
                format_member_name(text, position)
            )
            for position in range(widths.pop())
        ]
    if node.kind == "name" and inputs:
        return [inputs[node.text].rename(node.text)]
    frame = pd.DataFrame(inputs, index).reset_index(drop=True)
    complete = frame.dropna()
    values = pd.Series(
        np.broadcast_to(evaluate_expression(node, complete), len(complete)), complete.index
    )
    return [values.reindex(frame.index).set_axis(index).rename(text)]


def _slice_matrices(columns: DataColumns, position: int, index: pd.Index) -> DataColumns:
    return {
        name: pd.Series(values[:, position], index) if values.ndim == 2 else values
        for name, values in columns.items()
    }


def _convert_to_codes(series: pd.Series) -> pd.Series:
    """Return ``series`` as R's ``cbind`` does: booleans as 0 and 1, and levels numbered from 1."""
    if pd.api.types.infer_dtype(series) == "boolean":
        return series.astype(float)
    if infer_kind(series) != "category":
        return series
    return (series.astype("category").cat.codes + 1).where(series.notna()).rename(series.name)
