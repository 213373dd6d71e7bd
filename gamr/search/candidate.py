"""The candidates of a search: single columns, and the joint terms and pairs composed of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from gamr.data.columns import EncodedValues
from gamr.model.interactions import (
    create_joint_term,
    create_pair_term,
    describe_joint_restriction,
    describe_pair_restriction,
)
from gamr.model.terms import Term

type ColumnNameTuples = tuple[tuple[str, ...], ...]
"""The column names of each of several pairs or joint terms."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """A feature: terms that enter and leave a model together.

    Attributes
    ----------
    name : str
        Unique in a search space.
    terms : tuple of Term
        The main term, then any missing-value indicators, which several candidates may share.
    exclusion_group : str
        A valid subset has at most one candidate of each group. A column's group is its name.
    parents : tuple of str
        The names of the candidates that a valid subset with this one must contain too.
    columns : tuple of str
        The user's columns that it reads; by default ``name``.
    is_interaction : bool
        Whether it counts towards ``interactions``: a pair, or a joint term from the screening.
    """

    name: str
    terms: tuple[Term, ...]
    exclusion_group: str
    parents: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    is_interaction: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", self.columns or (self.name,))

    @property
    def is_pair(self) -> bool:
        """Whether it is the interaction of two ``parents``, without their main effects."""
        return self.is_interaction and bool(self.parents)

    @property
    def is_joint(self) -> bool:
        """Whether it is one surface of several ``columns``, with their main effects."""
        return len(self.columns) > 1 and not self.parents

    @property
    def exclusion_groups(self) -> tuple[str, ...]:
        """``exclusion_group`` or, for a joint term, the groups of its columns' own terms."""
        return self.columns if self.is_joint else (self.exclusion_group,)


@dataclass(frozen=True, slots=True)
class Composition:
    """The candidates of several columns in a search space, independently of its rows.

    Attributes
    ----------
    joint : tuple of tuple of str
        The user's joint terms, which replace the candidates of their columns.
    pairs, joint_pairs : tuple of tuple of str
        The pairs and joint terms from the screening.
    max_interactions : int
        How many of those a subset may have.
    screened_count : int
        The number of pairs from which the screening chose them.
    """

    joint: ColumnNameTuples = ()
    pairs: ColumnNameTuples = ()
    joint_pairs: ColumnNameTuples = ()
    max_interactions: int = 0
    screened_count: int = 0


def compose_candidates(
    column_candidates: Sequence[Candidate],
    composition: Composition,
    values: Mapping[str, EncodedValues],
) -> tuple[Candidate, ...]:
    """Return ``column_candidates`` with the joint terms merged, followed by the interactions.

    On a sample of the rows, a column may have too few values for its term of several columns. A
    joint term of the user then omits the column, and an interaction with it is omitted.
    """
    by_column = {candidate.name: candidate for candidate in column_candidates}
    used_names = set(by_column)
    is_shape_constrained = any(item.terms[0].monotonicity for item in column_candidates)

    def is_usable(column: str, is_pair: bool) -> bool:
        if column not in by_column or (term := by_column[column].terms[0]).name != column:
            return False
        return not (
            describe_pair_restriction(term) if is_pair else describe_joint_restriction(term, values)
        )

    def create_candidate(columns: tuple[str, ...], is_pair: bool) -> Candidate:
        name = (":" if is_pair else ",").join(columns)
        while name in used_names:  # A column's own name may contain the separator.
            name = f"({name})"
        used_names.add(name)
        main_terms = [by_column[column].terms[0] for column in columns]
        if is_pair:
            term = create_pair_term(
                main_terms[0], main_terms[1], values, is_shape_constrained=is_shape_constrained
            )
            return Candidate(name, (term,), name, parents=columns, columns=columns)
        indicators = dict.fromkeys(t for column in columns for t in by_column[column].terms[1:])
        terms = create_joint_term(main_terms, values), *indicators
        return Candidate(name, terms, name, columns=columns)

    merged = dict(by_column)
    for group in composition.joint:
        columns = tuple(column for column in group if is_usable(column, is_pair=False))
        if len(columns) > 1:
            merged |= dict.fromkeys(columns, create_candidate(columns, is_pair=False))
    interactions = [
        replace(create_candidate(columns, is_pair), is_interaction=True)
        for groups, is_pair in ((composition.pairs, True), (composition.joint_pairs, False))
        for columns in groups
        if all(is_usable(column, is_pair) for column in columns)
    ]
    return *dict.fromkeys(merged.values()), *interactions


def drop_constant_terms(candidates: Iterable[Candidate]) -> tuple[Candidate, ...]:
    """Remove constant terms, the ``candidates`` left without a term, and their descendants."""
    remaining = {
        candidate.name: replace(candidate, terms=terms)
        for candidate in candidates
        if (terms := tuple(term for term in candidate.terms if not term.is_constant))
    }
    while orphans := [c.name for c in remaining.values() if not remaining.keys() >= set(c.parents)]:
        for name in orphans:
            del remaining[name]
    return tuple(remaining.values())
