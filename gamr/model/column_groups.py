"""The parameters ``interactions`` and ``joint`` of a model, and the terms that they add."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pandas.api.types import is_list_like

from gamr._utils.text import format_list
from gamr._utils.validation import check_column_names
from gamr.data.columns import EncodedValues
from gamr.errors import InputError
from gamr.model.interactions import (
    MAX_JOINT_COLUMNS,
    JointTerm,
    PairTerm,
    create_joint_term,
    create_pair_term,
    describe_joint_restriction,
    describe_pair_restriction,
)
from gamr.model.terms import Term

type ColumnTuples = Sequence[Sequence[str]] | None


@dataclass(frozen=True, slots=True)
class ColumnGroups:
    """The names of the columns of each pair, and of each joint term."""

    interactions: tuple[tuple[str, ...], ...] = ()
    joint: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def from_parameters(cls, interactions: ColumnTuples, joint: ColumnTuples) -> Self:
        """Validate the estimators' parameters, as far as that needs no data."""
        groups = cls(
            parse_column_tuples("interactions", interactions, 2),
            parse_column_tuples("joint", joint, MAX_JOINT_COLUMNS),
        )
        counts = Counter(name for names in groups.joint for name in names)
        counts.update({name for names in groups.interactions for name in names} & counts.keys())
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(
                f"A column in joint can be in no other term, but {format_list(repeated)} is. "
                "Remove it from the other entry of joint or interactions, or write a formula."
            )
        return groups

    @classmethod
    def from_terms(cls, terms: Sequence[Term]) -> Self:
        """Return the groups of those of ``terms`` that read several columns."""
        return cls(
            tuple(term.column_names for term in terms if isinstance(term, PairTerm)),
            tuple(term.column_names for term in terms if isinstance(term, JointTerm)),
        )

    @property
    def column_names(self) -> list[str]:
        """The name of each column in a group."""
        return list(dict.fromkeys(n for names in (*self.joint, *self.interactions) for n in names))

    def check_outside_base(self, base_names: Iterable[str]) -> None:
        """Raise InputError if a group has one of ``base_names``, the columns of ``base``."""
        if names := [name for name in base_names if name in self.column_names]:
            raise InputError(
                f"interactions and joint are for automatic terms, but {format_list(names)} is in "
                "base. Remove it from base, or write the term of several columns there too."
            )

    def create_terms(
        self,
        parents: Mapping[str, Term],
        values: Mapping[str, EncodedValues],
        is_shape_constrained: bool,
    ) -> list[Term]:
        """Return the joint terms, and then the pairs.

        ``parents`` has each column's term by name, in column order. The other parameters
        are those of `create_pair_term`.
        """
        terms: list[Term] = []
        for names in self.joint:
            check_column_names(names, list(parents), "joint")
            for name in names:
                _check_restriction("joint", name, describe_joint_restriction(parents[name], values))
            terms.append(create_joint_term([parents[name] for name in names], values))
        for names in self.interactions:
            check_column_names(names, list(parents), "interactions")
            for name in names:
                _check_restriction("interactions", name, describe_pair_restriction(parents[name]))
            first, second = (term for name, term in parents.items() if name in names)
            terms.append(
                create_pair_term(first, second, values, is_shape_constrained=is_shape_constrained)
            )
        return terms


def parse_column_tuples(parameter: str, value: Any, max_size: int) -> tuple[tuple[str, ...], ...]:
    """Return ``value``, whose items have 2 to ``max_size`` column names, without repeated items."""
    if value is None:
        return ()
    if not _is_sequence(value) or not all(map(_is_sequence, value)):
        raise InputError(
            f"{parameter} must be a list of tuples of column names, such as [('a', 'b')], "
            f"not {value!r}."
        )
    groups: dict[frozenset[str], tuple[str, ...]] = {}
    for item in value:
        names = tuple(map(str, item))
        if not 2 <= len(set(names)) == len(names) <= max_size:
            count = "2" if max_size == 2 else f"2 to {max_size}"
            raise InputError(
                f"Each entry of {parameter} must name {count} different columns, not {item!r}."
            )
        groups.setdefault(frozenset(names), names)
    return tuple(groups.values())


def _is_sequence(value: Any) -> bool:
    """Return False for text, and for an iterator, which a second fit would find exhausted."""
    return is_list_like(value, allow_sets=False) and hasattr(value, "__len__")


def _check_restriction(parameter: str, name: str, restriction: str | None) -> None:
    if restriction:
        raise InputError(
            f"Column {name!r} cannot be in {parameter}: {restriction}. Remove that entry."
        )
