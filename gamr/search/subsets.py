"""The subsets that the candidates of a search can form, and the moves between them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.model.terms import Term
from gamr.search.candidate import (
    Candidate,
    Composition,
)

type Subset = tuple[int, ...]
"""Ascending indices into ``CandidateSet.candidates``."""


def add_features(subset: Subset, *features: int) -> Subset:
    """Return the union of ``subset`` and ``features``, which may be an invalid subset."""
    return tuple(sorted({*subset, *features}))


def remove_feature(subset: Subset, feature: int) -> Subset:
    """Return ``subset`` without ``feature``, which may be an invalid subset."""
    return tuple(member for member in subset if member != feature)


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """The valid subsets that one addition, removal or swap makes of ``subset``.

    Attributes
    ----------
    remainders : tuple of Subset
        ``subset``, then ``subset`` without each member. They index the rows of the arrays.
    is_valid_remainder : ndarray of shape (n_remainders,)
        Whether each remainder is valid.
    addition_mask : ndarray of shape (n_remainders, n_candidates)
        Whether each remainder is valid with each candidate that is not in ``subset``.
    """

    subset: Subset
    remainders: tuple[Subset, ...]
    is_valid_remainder: BoolArray
    addition_mask: BoolArray

    def get_neighbor(self, row: int, feature: int) -> Subset:
        """Return the remainder in ``row`` with ``feature`` added."""
        return add_features(self.remainders[row], feature)

    def list_moves(
        self,
        remainder_scores: FloatArray,
        addition_scores: FloatArray,
        min_score: float,
        protected: Collection[int] = (),
    ) -> list[tuple[float, Subset]]:
        """Return ``(score, neighbor)`` for each neighbor above ``min_score``, the highest first.

        The scores have the shapes of the masks. No move removes a feature in ``protected``.
        """
        additions = self.addition_mask & (addition_scores > min_score)
        moves = []
        for row, removed in enumerate((None, *self.subset)):
            if removed in protected:
                continue
            remainder = self.remainders[row]
            if row and self.is_valid_remainder[row] and remainder_scores[row] > min_score:
                moves.append((float(remainder_scores[row]), remainder))
            moves += [
                (float(addition_scores[row, feature]), add_features(remainder, feature))
                for feature in np.flatnonzero(additions[row]).tolist()
            ]
        return sorted(moves, reverse=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class CandidateSet:
    """The ``candidates`` of a search. Only this class validates subsets and lists neighbors.

    Attributes
    ----------
    composition : Composition
        The joint terms and pairs among ``candidates``. `SearchSpace.compose` sets it.
    column_candidates : tuple of Candidate
        The candidate of each column before `SearchSpace.compose`; empty if that was not called.
    """

    candidates: tuple[Candidate, ...]
    composition: Composition = field(default_factory=Composition)
    column_candidates: tuple[Candidate, ...] = ()

    def __post_init__(self) -> None:
        if len(self.feature_indices) < len(self.candidates):
            names = [candidate.name for candidate in self.candidates]
            raise ValueError(f"Candidate names must be unique, not {names}.")

    @property
    def feature_names(self) -> list[str]:
        """The name of each candidate."""
        return list(self.feature_indices)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The user's columns that any candidate reads, in column order."""
        return self.get_columns(tuple(self.additive_indices))

    @cached_property
    def feature_indices(self) -> dict[str, int]:
        """The index of each candidate, by name."""
        return {candidate.name: index for index, candidate in enumerate(self.candidates)}

    def find_subset(self, names: Collection[str]) -> Subset:
        """Return the indices of ``names``, ignoring those that are not candidates.

        A column in one of the user's joint terms gives the index of that term.
        """
        indices = self._indices_by_name_or_column
        return tuple(sorted({indices[name] for name in names if name in indices}))

    def get_names(self, subset: Subset) -> tuple[str, ...]:
        """Return the names of the features in ``subset``."""
        return tuple(self.candidates[feature].name for feature in subset)

    def get_columns(self, subset: Subset) -> tuple[str, ...]:
        """Return the user's columns that ``subset`` reads, in column order."""
        if not self.column_candidates:
            return self.get_names(subset)
        columns = {column for feature in subset for column in self.candidates[feature].columns}
        return tuple(item.name for item in self.column_candidates if item.name in columns)

    @cached_property
    def _indices_by_name_or_column(self) -> dict[str, int]:
        return self.feature_indices | {
            column: index
            for index, candidate in enumerate(self.candidates)
            if candidate.is_joint and not candidate.is_interaction
            for column in candidate.columns
        }

    # Joint terms and pairs

    @cached_property
    def interaction_indices(self) -> Subset:
        """The candidates that count towards ``interactions``."""
        return tuple(index for index, item in enumerate(self.candidates) if item.is_interaction)

    @property
    def additive_indices(self) -> range:
        """The other candidates, which precede those."""
        return range(len(self.candidates) - len(self.interaction_indices))

    @cached_property
    def projected_terms(self) -> dict[Term, tuple[Term, ...]]:
        """For each term of several columns, those that are projected out to measure concurvity.

        They are the terms of a pair's parents, and the missing-value indicators of a joint term.
        """
        return {
            candidate.terms[0]: (
                *candidate.terms[1:],
                *dict.fromkeys(
                    term
                    for parent in self._parents.get(index, ())
                    for term in self.candidates[parent].terms
                ),
            )
            for index, candidate in enumerate(self.candidates)
            if len(candidate.columns) > 1
        }

    @cached_property
    def candidate_sizes(self) -> IndexArray:
        """What each candidate adds to `measure_size`, as one row."""
        sizes = [(not item.is_pair, item.is_interaction) for item in self.candidates]
        return np.array(sizes, dtype=np.intp).reshape(-1, 2)

    def measure_size(self, subset: Subset) -> tuple[int, int]:
        """Return the numbers of features and of interactions for which ``subset`` is penalized.

        A pair is only an interaction. A joint term from the screening is one of each.
        """
        if not self.interaction_indices:
            return len(subset), 0
        feature_count, interaction_count = self.candidate_sizes[list(subset)].sum(axis=0).tolist()
        return feature_count, interaction_count

    # Valid subsets

    def has_group_conflict(self, subset: Subset) -> bool:
        """Return whether ``subset`` has two members of one group, or too many interactions.

        Every superset then has too.
        """
        conflicts = self._conflicts
        return self.measure_size(subset)[1] > self.composition.max_interactions or (
            bool(conflicts)
            and any(not conflicts[item].isdisjoint(subset) for item in subset if item in conflicts)
        )

    def is_valid_subset(self, subset: Subset) -> bool:
        """Return whether ``subset`` has all its members' parents, and no group conflict."""
        return not (self.has_group_conflict(subset) or self._find_absent_parents(subset))

    def add_ancestors(self, subset: Subset) -> Subset:
        """Return ``subset`` with its members' parents, transitively."""
        while absent_parents := self._find_absent_parents(subset):
            subset = add_features(subset, *absent_parents)
        return subset

    def find_with_ancestors(self, names: Collection[str]) -> Subset:
        """Return `find_subset` of ``names`` with the ancestors of its members."""
        return self.add_ancestors(self.find_subset(names))

    def repair_subset(self, subset: Subset, preferred: Collection[int] = ()) -> Subset:
        """Return a valid part of ``subset``, which is all of it if it is valid.

        Of each exclusion group, the first member in ``preferred`` remains, or else the first
        member, and likewise up to the maximum number of interactions. Features without their
        parents are then removed.
        """
        if self.is_valid_subset(subset):
            return subset
        retained: Subset = ()
        for feature in sorted(subset, key=lambda feature: feature not in preferred):
            if not self.has_group_conflict(extended := add_features(retained, feature)):
                retained = extended
        members = set(retained)
        while orphans := {f for f in members if not members.issuperset(self._parents.get(f, ()))}:
            members -= orphans
        return tuple(sorted(members))

    def insert_feature(self, subset: Subset, feature: int) -> Subset:
        """Add ``feature`` and its ancestors to ``subset``, removing members that conflict."""
        inserted = self.add_ancestors((feature,))
        return self.repair_subset(add_features(subset, *inserted), preferred=inserted)

    def drop_feature(self, subset: Subset, feature: int) -> Subset:
        """Remove ``feature`` and its descendants from the valid ``subset``."""
        return self.repair_subset(remove_feature(subset, feature))

    def list_neighbors(self, subset: Subset) -> Neighborhood:
        """Return the valid additions to, removals from and swaps in the valid ``subset``."""
        remainders = (subset, *(remove_feature(subset, member) for member in subset))
        is_valid = np.array([self.is_valid_subset(remainder) for remainder in remainders])
        mask = np.repeat(is_valid[:, None], len(self.candidates), axis=1)
        mask[:, list(subset)] = False
        if self._conflicts or self._parents:
            for row, remainder in enumerate(remainders):
                for member in remainder:
                    mask[row, list(self._conflicts.get(member, ()))] = False
                if self.measure_size(remainder)[1] >= self.composition.max_interactions:
                    mask[row, list(self.interaction_indices)] = False
                members = set(remainder)
                for feature, parents in self._parents.items():
                    mask[row, feature] &= members.issuperset(parents)
        return Neighborhood(subset, remainders, is_valid, mask)

    def _find_absent_parents(self, subset: Subset) -> set[int]:
        if not self._parents:
            return set()
        parents = {parent for member in subset for parent in self._parents.get(member, ())}
        return parents.difference(subset)

    @cached_property
    def _parents(self) -> dict[int, Subset]:
        """The parents of each candidate that has any."""
        return {
            index: tuple(self.feature_indices[name] for name in candidate.parents)
            for index, candidate in enumerate(self.candidates)
            if candidate.parents
        }

    @cached_property
    def _conflicts(self) -> dict[int, set[int]]:
        """The other members of the exclusion groups of each candidate that has any."""
        groups: dict[str, set[int]] = {}
        for index, candidate in enumerate(self.candidates):
            for group in candidate.exclusion_groups:
                groups.setdefault(group, set()).add(index)
        conflicts: dict[int, set[int]] = {}
        for members in (members for members in groups.values() if len(members) > 1):
            for index in members:
                conflicts.setdefault(index, set()).update(members - {index})
        return conflicts
