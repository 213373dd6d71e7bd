"""The caches that pruners, surrogates and bounds on one search space share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from gamr.model.terms import SizedTerms
from gamr.search.basis import BasisCache
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.k_check import KCheck
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset
from gamr.search.workspace import RWorkspace


@dataclass(frozen=True, eq=False)
class SearchResources:
    """What depends only on ``space`` and ``basis_size``, and so is valid under any constraints."""

    space: SearchSpace
    basis_size: BasisSizePolicy
    workspace: RWorkspace
    k_check: KCheck
    inherited_bases: BasisCache | None = None
    _initial_terms: dict[Subset, SizedTerms] = field(default_factory=dict, init=False)

    @cached_property
    def bases(self) -> BasisCache:
        """The basis of every candidate, built on first use."""
        if self.inherited_bases is None:
            return BasisCache(self.space, self.basis_size, self.workspace)
        self.inherited_bases.add_candidates(self.space)
        return self.inherited_bases

    def extend_space(self, space: SearchSpace) -> Self:
        """Return the resources of ``space``, which appends candidates. They take over `bases`."""
        return replace(
            self, space=space, inherited_bases=vars(self).get("bases", self.inherited_bases)
        )

    def get_initial_terms(self, subset: Subset) -> SizedTerms:
        """Return the terms of ``subset`` at their initial ``k``."""
        if subset not in self._initial_terms:
            terms = self.space.list_terms(subset)
            self._initial_terms[subset] = self.basis_size.assign_initial_k(terms)
        return self._initial_terms[subset]
