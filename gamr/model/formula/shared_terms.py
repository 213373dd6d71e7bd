"""Formulas whose terms several linear predictors share, such as ``1 + 2 ~ s(x) - 1``."""

from collections.abc import Sequence

from gamr.errors import InputError
from gamr.model.formula.syntax import Node


def get_right_side(tree: Node) -> Node:
    """Return the terms of the formula ``tree``, without any numbers of linear predictors."""
    return tree.arguments[1] if tree.has_shared_terms else tree


def count_own_formulas(trees: Sequence[Node]) -> int:
    """Return the number of ``trees`` that belong to one linear predictor, which must come first."""
    count = sum(not tree.has_shared_terms for tree in trees)
    if any(tree.has_shared_terms for tree in trees[: max(count, 1)]):
        raise InputError(
            "A formula of shared terms, such as '1 + 2 ~ s(x) - 1', must follow the formulas of "
            "the single linear predictors. Use '1' for one that has no terms of its own."
        )
    return count


def parse_predictor_numbers(tree: Node, predictor_count: int) -> str:
    """Validate the left side of the shared formula ``tree``, and return it as R code."""
    numbers = [node.text for node in tree.arguments[0].arguments]
    valid_numbers = {str(number) for number in range(1, predictor_count + 1)}
    left_side = " + ".join(numbers)
    if len(valid_numbers.intersection(numbers)) != len(numbers):
        raise InputError(
            f"The left side {left_side!r} must have distinct numbers of linear predictors, from 1 "
            f"to {predictor_count}."
        )
    return left_side
