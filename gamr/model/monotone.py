"""Validation of the ``monotone`` parameter."""

from collections.abc import Iterable, Mapping

import pandas as pd

from gamr._utils.text import format_list
from gamr._utils.validation import check_choice, check_column_names
from gamr.data.columns import Column, infer_kind
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.model.terms import MIN_K, Monotonicity

DIRECTION_SIGNS = {"increasing": 1, "decreasing": -1}

type Monotone = Mapping[str, str] | None


def parse_monotone(
    monotone: Monotone,
    frame: pd.DataFrame,
    family: Family,
    base_columns: Iterable[Column],
    has_reversed_classes: bool,
) -> dict[str, Monotonicity]:
    """Return the constraint on the term of each column in ``monotone``.

    ``monotone`` gives the direction of the mean, so a decreasing link of ``family`` reverses it.
    For two classes it refers to the second in sorted order, so ``has_reversed_classes`` does too.
    """
    if not isinstance(monotone, Mapping | None):
        raise InputError(
            f"monotone must be a dict such as {{'age': 'increasing'}}, not {monotone!r}."
        )
    directions = {str(name): direction for name, direction in (monotone or {}).items()}
    if base_names := [column.name for column in base_columns if column.name in directions]:
        raise InputError(
            f"monotone names {format_list(base_names)}, which is in base, whose terms cannot have "
            "shape constraints. Remove it from base; in a search, pass it in keep instead."
        )
    check_column_names(directions, list(frame.columns), "monotone")
    for name, direction in directions.items():
        check_choice(f"monotone for {name!r}", direction, DIRECTION_SIGNS)
        if infer_kind(frame[name]) == "category" or frame[name].nunique() < MIN_K:
            raise InputError(
                f"Column {name!r} cannot be monotone: it is categorical or has fewer than {MIN_K} "
                "distinct values, so it has no curve. Remove it from monotone, or encode it as "
                "ordered numbers."
            )
    if directions and family.predictor_count > 1:
        raise InputError(
            f"monotone needs one linear predictor, and family {family.name!r} has "
            f"{family.predictor_count}. Omit monotone, or choose another family."
        )
    increasing_sign = -family.direction if has_reversed_classes else family.direction
    return {
        name: Monotonicity.INCREASING
        if DIRECTION_SIGNS[direction] == increasing_sign
        else Monotonicity.DECREASING
        for name, direction in directions.items()
    }
