"""Declarative constraints on parameter values.

Examples
--------
>>> constraints = {"n_trees": Integer(1), "penalty": Nullable(POSITIVE_NUMBER)}
>>> validate_parameters({"n_trees": 500, "penalty": None}, constraints)
>>> validate_parameters({"n_trees": 500, "penalty": 0}, constraints)
Traceback (most recent call last):
gamr.errors.InputError: penalty must be None or a finite number above 0, not 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Set
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Literal, override

from gamr.errors import InputError


class Constraint(ABC):
    """A condition on the value of one parameter."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The noun phrase that completes "<parameter> must be ..."."""

    @abstractmethod
    def is_satisfied_by(self, value: object) -> bool:
        """Return whether ``value``, which may have any type, is valid."""

    def check_value(self, name: str, value: object) -> None:
        """Raise InputError if ``value`` is invalid for the parameter ``name``."""
        if not self.is_satisfied_by(value):
            raise InputError(f"{name} must be {self.description}, not {value!r}.")


@dataclass(frozen=True)
class Integer(Constraint):
    """An integer of at least ``minimum``. Booleans are invalid."""

    minimum: int

    @property
    @override
    def description(self) -> str:
        return f"an integer of at least {self.minimum}"

    @override
    def is_satisfied_by(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, Integral):
            return False
        return int(value) >= self.minimum


@dataclass(frozen=True)
class Interval(Constraint):
    """A real number between ``lower`` and ``upper``. NaN and booleans are invalid.

    ``closed`` names the bounds that are themselves valid, including an infinite ``upper``.
    """

    lower: float
    upper: float = inf
    closed: Literal["left", "right", "both", "neither"] = "neither"

    @property
    @override
    def description(self) -> str:
        lower = f"{'of at least' if self._includes_lower else 'above'} {self.lower:g}"
        if self.upper == inf:
            return f"a {'' if self._includes_upper else 'finite '}number {lower}"
        upper = f"{'at most' if self._includes_upper else 'below'} {self.upper:g}"
        return f"a number {lower} and {upper}"

    @override
    def is_satisfied_by(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, Real):
            return False
        number = float(value)
        return (
            self.lower < number < self.upper
            or (self._includes_lower and number == self.lower)
            or (self._includes_upper and number == self.upper)
        )

    @property
    def _includes_lower(self) -> bool:
        return self.closed in ("left", "both")

    @property
    def _includes_upper(self) -> bool:
        return self.closed in ("right", "both")


@dataclass(frozen=True)
class Choice(Constraint):
    """One of ``options``."""

    options: Collection[Hashable]

    @property
    @override
    def description(self) -> str:
        return f"one of {', '.join(map(repr, self.options))}"

    @override
    def is_satisfied_by(self, value: object) -> bool:
        # An array is not hashable, and its comparison with an option has no truth value.
        return isinstance(value, Hashable) and value in tuple(self.options)


@dataclass(frozen=True)
class SequenceOf(Constraint):
    """A non-empty sequence or 1-D array whose items satisfy ``item``.

    It must have exactly ``length`` items unless ``length`` is None.
    """

    item: Constraint
    length: int | None = None

    @property
    @override
    def description(self) -> str:
        count = "one or more" if self.length is None else self.length
        return f"a sequence of {count} items, each {self.item.description}"

    @override
    def is_satisfied_by(self, value: object) -> bool:
        if not isinstance(value, Collection) or isinstance(value, str | bytes | Mapping | Set):
            return False
        if getattr(value, "ndim", 1) != 1 or len(value) == 0:
            return False
        return self.length in (None, len(value)) and all(map(self.item.is_satisfied_by, value))


@dataclass(frozen=True)
class Nullable(Constraint):
    """None, or a value that satisfies ``constraint``."""

    constraint: Constraint

    @property
    @override
    def description(self) -> str:
        return f"None or {self.constraint.description}"

    @override
    def is_satisfied_by(self, value: object) -> bool:
        return value is None or self.constraint.is_satisfied_by(value)


BOOLEAN = Choice((True, False))
POSITIVE_NUMBER = Interval(0)
POSITIVE_FRACTION = Interval(0, 1, closed="right")


def validate_parameters(
    values: Mapping[str, object], constraints: Mapping[str, Constraint]
) -> None:
    """Check ``values`` against ``constraints`` by name, in the order of ``constraints``.

    The first invalid value raises InputError. Values without a constraint are ignored.
    """
    for name, constraint in constraints.items():
        constraint.check_value(name, values[name])
