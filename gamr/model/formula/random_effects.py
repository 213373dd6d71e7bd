"""Validation of random effects. Without a factor, mgcv silently fits one as a single slope."""

import pandas as pd

from gamr.data.columns import infer_kind
from gamr.errors import InputError
from gamr.model.formula.grammar import FACTOR_FUNCTIONS, SMOOTH_FUNCTIONS, get_basis_name
from gamr.model.formula.syntax import Node

RANDOM_BASES = ("re", "fs")


def check_integer_identifiers(smooth: Node, frame: pd.DataFrame) -> None:
    """Raise InputError if ``smooth`` is a random effect of integers that has no factor.

    A column of two values is exempt, because its slope is the contrast between its groups.
    """
    for name in _list_ungrouped_columns(smooth, frame):
        series = frame[name]
        if infer_kind(series) == "number" and series.nunique() > 2 and not (series % 1).any():
            raise InputError(
                f"Column {name!r} has integers, and its random effect has no factor, so mgcv would "
                f"fit it as a slope. If they are identifiers, write factor({name}); if they are "
                "quantities, use a linear term."
            )


def check_base_random_effects(tree: Node, frame: pd.DataFrame) -> None:
    """Raise InputError for any random effect in the base formula ``tree`` that has no factor."""
    for node in tree.iter_nodes():
        if node.function in SMOOTH_FUNCTIONS and (names := _list_ungrouped_columns(node, frame)):
            raise InputError(
                f"A random effect in base needs categories, and column {names[-1]!r} is not "
                "categorical, so it would be fitted as a slope. Put it inside factor(), "
                "as in s(factor(site), bs = 're')."
            )


def _list_ungrouped_columns(smooth: Node, frame: pd.DataFrame) -> list[str]:
    """Return the plain columns of the random part of ``smooth``, if none of it is a factor."""
    variables = _list_random_variables(smooth)
    names = [node.text for node in variables if node.kind == "name" and node.text in frame]
    has_factor = any(node.function in FACTOR_FUNCTIONS for node in variables) or any(
        infer_kind(frame[name]) == "category" for name in names
    )
    return [] if has_factor else names


def _list_random_variables(smooth: Node) -> list[Node]:
    """Return the variables of ``smooth`` with a random basis; a tensor can have one per margin."""
    variables = smooth.find_arguments("")
    if get_basis_name(smooth) in RANDOM_BASES:
        return variables
    bases = [basis for option in smooth.find_arguments("bs") for basis in option.arguments]
    if len(bases) != len(variables):
        return []
    pairs = zip(variables, bases, strict=True)
    return [variable for variable, basis in pairs if basis.text[1:-1] in RANDOM_BASES]
