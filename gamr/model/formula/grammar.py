"""The functions, operators and constants that a formula may use.

Each row's terms must be a function of that row alone, so that a prediction does not depend on the
other rows in the same call.
"""

from collections.abc import Iterable
from math import pi

from gamr.errors import InputError
from gamr.model.formula.syntax import Node

TENSOR_FUNCTIONS = ("te", "ti", "t2")
SMOOTH_FUNCTIONS = ("s", *TENSOR_FUNCTIONS)
SMOOTH_OPTIONS = ("k", "bs", "m", "fx", "xt", "id", "sp", "pc", "d", "np", "mc", "full", "ord")
# These depend on the training rows, which R records only if the call is a whole variable.
BASIS_FUNCTIONS = {"poly": "poly", "scale": "scale", "ns": "splines::ns", "bs": "splines::bs"}
FACTOR_FUNCTIONS = ("factor", "as.factor", "ordered")
ELEMENTWISE_FUNCTIONS = (
    *("I", "abs", "sign", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos"),
    *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "floor", "ceiling", "round"),
    *("trunc", "pmin", "pmax", "ifelse", "as.numeric", "plogis", "qlogis", "pnorm", "qnorm"),
)
ARITHMETIC_OPERATORS = ("(", "+", "-", "*", "/", "^", "%%", "%/%")
LOGICAL_OPERATORS = ("<", "<=", ">", ">=", "&", "|", "!")
EQUALITY_OPERATORS = ("==", "!=", "%in%")
FORMULA_OPERATORS = ("(", "+", "-", "*", "/", ":", "%in%")
COLLECTION_FUNCTIONS = ("c", "list", ":")
# Substituted by value, because mgcv would look for these names among the columns.
CONSTANTS = {"pi": repr(pi), "T": "TRUE", "F": "FALSE"}
ALLOWED_FUNCTIONS = frozenset((
    *SMOOTH_FUNCTIONS, *BASIS_FUNCTIONS, *FACTOR_FUNCTIONS, *ELEMENTWISE_FUNCTIONS,
    *ARITHMETIC_OPERATORS, *LOGICAL_OPERATORS, *EQUALITY_OPERATORS, *COLLECTION_FUNCTIONS, "offset",
    "interaction",
))  # fmt: skip
# The message for an allowed function in a position where it is not valid.
USAGE_ERRORS = {
    function: message
    for functions, message in (
        ((*SMOOTH_FUNCTIONS, "offset"), "must be a term of its own, joined to the rest by +"),
        (BASIS_FUNCTIONS, "cannot be nested inside a smooth or another function"),
        (FACTOR_FUNCTIONS, "takes one column, and cannot be calculated with"),
        (("interaction",), "takes categorical columns, and cannot be calculated with"),
        (COLLECTION_FUNCTIONS, "is only for options such as k, and for the right of %in%"),
    )
    for function in functions
}


def check_calls(tree: Node) -> None:
    """Raise InputError if ``tree`` calls a function that is not allowed, or with a wrong arity."""
    for node in tree.iter_nodes():
        if node.function is None:
            continue
        if node.function not in ALLOWED_FUNCTIONS:
            names = sorted((f for f in ALLOWED_FUNCTIONS if f[0].isalpha()), key=str.casefold)
            raise InputError(
                f"A formula may not call {node.function!r}. Compute that column in Python, or "
                f"use arithmetic, comparisons and these functions: {', '.join(names)}."
            )
        if not _has_valid_arity(node):
            raise InputError(f"{node.text!r} has the wrong number of arguments in the formula.")


def list_column_names(trees: Iterable[Node]) -> list[str]:
    """Return the distinct names in ``trees`` that are not constants, in order of appearance."""
    names = (name for tree in trees for name in list_variable_names(tree) if name not in CONSTANTS)
    return list(dict.fromkeys(names))


def list_variable_names(node: Node) -> list[str]:
    """Return the names in ``node``, except those in a smooth's options, which name objects."""
    if node.kind == "name":
        return [node.text]
    options = SMOOTH_OPTIONS if node.function in SMOOTH_FUNCTIONS else ()
    keywords = node.keywords or ("",) * len(node.arguments)
    parts = (part for key, part in zip(keywords, node.arguments, strict=True) if key not in options)
    return [name for part in parts for name in list_variable_names(part)]


def get_basis_name(smooth: Node) -> str | None:
    """Return the ``bs`` option of the call ``smooth`` if it is one string, and otherwise None."""
    literals = (node.text for node in smooth.find_arguments("bs") if node.kind == "string")
    return next((literal[1:-1] for literal in literals), None)


def _has_valid_arity(node: Node) -> bool:
    count = len(node.arguments)
    if node.text in ("(", "!", "offset"):
        return count == 1
    if node.text == "+" or node.text[0].isalpha():
        return count >= 1
    return count == 2 or (node.text, count) == ("-", 1)
