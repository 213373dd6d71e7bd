"""Evaluation of a formula's expressions from their trees, with a closed table of functions.

A tree is ``{"column": alias}``, ``{"constant": numbers}`` or ``{"function": name, "arguments":
trees}``, with all of R's arguments in order. A logical value is 0 or 1, and R's NA is NaN.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
lazy from numpy.typing import NDArray

from gamr.prediction import special

type Columns = Mapping[str, NDArray[Any]]
"""Encoded columns by alias, or variables by R's text. A factor has integer codes."""
type Function = Callable[..., Any]


def evaluate_tree(tree: Mapping[str, Any], data: Columns) -> Any:
    """Return the value of the expression ``tree`` on the columns ``data``."""
    if "column" in tree:
        return data[tree["column"]]
    if "constant" in tree:
        values = np.asarray(tree["constant"], dtype=float)
        return values[0] if values.shape == (1,) else values
    return FUNCTIONS[tree["function"]](*(evaluate_tree(part, data) for part in tree["arguments"]))


def is_tree_supported(tree: Mapping[str, Any]) -> bool:
    """Return whether `FUNCTIONS` has every function that ``tree`` calls."""
    return "function" not in tree or (
        tree["function"] in FUNCTIONS and all(map(is_tree_supported, tree["arguments"]))
    )


def _create_comparison(compare: Function) -> Function:
    return lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, compare(x, y))


def _compute_not(x: Any) -> Any:
    return np.where(np.isnan(x), np.nan, x == 0)


def _compute_and(x: Any, y: Any) -> Any:
    return np.where((x == 0) | (y == 0), 0, np.where(np.isnan(x) | np.isnan(y), np.nan, 1))


def _create_distribution_function(function: Function) -> Function:
    def compute_probability(x: Any, location: Any, scale: Any, is_lower: Any, is_log: Any) -> Any:
        z = np.where(scale < 0, np.nan, (x - location) / scale)
        probability = function(z if is_lower else -z)
        return np.log(probability) if is_log else probability

    return compute_probability


def _create_quantile_function(function: Function) -> Function:
    def compute_quantile(p: Any, location: Any, scale: Any, is_lower: Any, is_log: Any) -> Any:
        z = function(np.exp(p) if is_log else p)
        return np.where(scale < 0, np.nan, location + scale * (z if is_lower else -z))

    return compute_quantile


def _round_to_digits(x: Any, digits: Any) -> Any:
    """Return the nearer of the two candidates as doubles, and the even one at a tie, as R does."""
    factor = 10.0 ** np.floor(digits + 0.5)
    count = np.floor(x * factor)
    lower, upper = count / factor, np.ceil(x * factor) / factor
    is_upper = (upper - x < x - lower) | ((upper - x == x - lower) & (count % 2 == 1))
    return np.where(is_upper, upper, lower)


def _combine_columns(combine: Function) -> Function:
    return lambda *values: reduce(combine, values)


def _look_up_codes(codes: Any, table: Any) -> Any:
    """Return the entry of ``table`` for each of ``codes``, and NaN for a missing code."""
    is_known = codes >= 0
    return np.where(is_known, np.ravel(table)[np.where(is_known, codes, 0).astype(np.intp)], np.nan)


def _evaluate_orthogonal_polynomials(x: Any, alpha: Any, norms: Any) -> Any:
    columns = [np.zeros_like(x), np.ones_like(x)]
    for index, shift in enumerate(np.ravel(alpha)):
        columns.append((x - shift) * columns[-1] - norms[index + 1] / norms[index] * columns[-2])
    return np.column_stack(columns[2:]) / np.sqrt(norms[2:])


def _evaluate_spline_basis(x: Any, breaks: Any, origins: Any, coefficients: Any) -> Any:
    """Evaluate ``coefficients[power, piece, column]`` at ``x`` minus the origin of its piece."""
    pieces = np.searchsorted(breaks, x, "right")
    distance = (x - origins[pieces])[:, None]
    return reduce(lambda total, table: total * distance + table[pieces], coefficients[::-1], 0.0)


FUNCTIONS: dict[str, Function] = {
    "+": lambda x, y=0.0: x + y,
    "-": lambda x, y=None: -x if y is None else x - y,
    "*": lambda x, y: x * y,
    "/": lambda x, y: x / y,
    "^": lambda x, y: x**y,
    "%%": lambda x, y: x % y,
    "%/%": lambda x, y: x // y,
    "<": _create_comparison(np.less),
    "<=": _create_comparison(np.less_equal),
    ">": _create_comparison(np.greater),
    ">=": _create_comparison(np.greater_equal),
    "==": _create_comparison(np.equal),
    "!=": _create_comparison(np.not_equal),
    "%in%": lambda x, values: np.isin(x, values).astype(float),
    "!": _compute_not,
    "&": _compute_and,
    "|": lambda x, y: _compute_not(_compute_and(_compute_not(x), _compute_not(y))),
    "ifelse": lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)),
    "log": lambda x, base: np.log(x) / np.log(base),
    "ceiling": np.ceil,
    "round": _round_to_digits,
    "pmin": _combine_columns(np.minimum),
    "pmax": _combine_columns(np.maximum),
    "plogis": _create_distribution_function(special.compute_logistic),
    "pnorm": _create_distribution_function(special.compute_normal_probability),
    "qlogis": _create_quantile_function(special.compute_logit),
    "qnorm": _create_quantile_function(special.compute_normal_quantile),
    # rscripts/model/expressions.R translates factors and bases to the next four.
    "lookup": _look_up_codes,
    "powers": lambda x, exponents: x[:, None] ** exponents,
    "orthogonal_polynomials": _evaluate_orthogonal_polynomials,
    "spline_basis": _evaluate_spline_basis,
}
FUNCTIONS |= {
    name: getattr(np, name)
    for name in (
        *("abs", "sign", "sqrt", "exp", "expm1", "log2", "log10", "log1p", "sin", "cos", "tan"),
        *("asin", "acos", "atan", "sinh", "cosh", "tanh", "floor", "trunc", "atan2"),
    )
}
