"""Declarative parameter constraints."""

import re

import numpy as np
import pytest

from gamr import InputError
from gamr._utils.parameters import (
    BOOLEAN,
    POSITIVE_FRACTION,
    POSITIVE_NUMBER,
    Choice,
    Integer,
    Interval,
    Nullable,
    SequenceOf,
    validate_parameters,
)


@pytest.mark.parametrize(
    ("constraint", "description", "valid_values", "invalid_values"),
    [
        (Integer(1), "an integer of at least 1", [1, np.int8(7)], [0, 1.0, True, "1", None]),
        (POSITIVE_NUMBER, "a finite number above 0", [1e-9, 3], [0, np.inf, np.nan, True, "1"]),
        (POSITIVE_FRACTION, "a number above 0 and at most 1", [1, np.float32(0.5)], [0, 1.1]),
        (Interval(0, 1, "left"), "a number of at least 0 and below 1", [0, 0.5], [1, -0.1]),
        (Interval(0, closed="both"), "a number of at least 0", [0, np.inf], [-1, np.nan]),
        (Choice(("a", "b")), "one of 'a', 'b'", ["a"], ["A", None, ["a"], np.array(["a", "b"])]),
        (BOOLEAN, "one of True, False", [True, np.False_], ["yes", None]),
        (Nullable(Integer(2)), "None or an integer of at least 2", [None, 2], [1, "None"]),
        (
            SequenceOf(POSITIVE_FRACTION),
            "a sequence of one or more items, each a number above 0 and at most 1",
            [[1], (0.5, 1), np.array([0.1, 0.2])],
            [[], [0], 0.5, "1", {0.5}, [[0.5]], np.array(0.5), np.ones((1, 1))],
        ),
        (
            SequenceOf(Integer(0), length=2),
            "a sequence of 2 items, each an integer of at least 0",
            [(0, 1)],
            [(0,), (0, 1, 2), b"ab"],
        ),
    ],
)
def test_constraint_accepts_only_valid_values(
    constraint, description, valid_values, invalid_values
):
    for value in valid_values:
        constraint.check_value("size", value)
    for value in invalid_values:
        expected = f"size must be {description}, not {value!r}."
        with pytest.raises(InputError, match=re.escape(expected)):
            constraint.check_value("size", value)


def test_validate_parameters_follows_constraint_order():
    values = {"unconstrained": object(), "second": 0, "first": 0}

    validate_parameters(values, {"first": Integer(0)})
    with pytest.raises(InputError, match=r"^first must be"):
        validate_parameters(values, {"first": Integer(1), "second": Integer(1)})
