"""The initial basis size ``k`` of each smooth, and its growth."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gamr._utils.parameters import Integer
from gamr.model.terms import DEFAULT_K, MIN_K, SizedTerms, Term
from gamr.search.tuning import K_STEP, MAX_K, MIN_UNUSED_EDF


@dataclass(frozen=True)
class BasisSizePolicy:
    """Starts each smooth at ``k``. With ``grow_k``, a smooth that fails its k-check gets more."""

    k: int = DEFAULT_K
    grow_k: bool = True

    def __post_init__(self) -> None:
        Integer(MIN_K).check_value("k", self.k)

    def assign_initial_k(self, terms: Iterable[Term]) -> SizedTerms:
        """Return ``terms`` with the basis sizes of their first fit."""
        return tuple((term, term.resolve_k(self.k)) for term in terms)

    def get_max_k(self, term: Term) -> int:
        """Return the largest ``k`` that ``term`` can reach."""
        # Pruning requires nested bases, and those of a monotone smooth are not nested.
        can_grow = self.grow_k and not term.monotonicity
        return term.resolve_k(max(self.k, MAX_K) if can_grow else self.k)

    def find_saturated_smooths(
        self, sized_terms: SizedTerms, term_edf: Iterable[float], tolerance: float = 0
    ) -> list[Term]:
        """Return the smooths whose ``k`` can increase and whose edf nearly reaches ``k - 1``.

        A positive ``tolerance``, in edf, includes more smooths, and a negative one fewer.
        """
        return [
            term
            for (term, k), edf in zip(sized_terms, term_edf, strict=True)
            if k - 1 - edf < MIN_UNUSED_EDF + tolerance and k < self.get_max_k(term)
        ]

    def increase_k(self, sized_terms: SizedTerms, terms: Collection[Term]) -> SizedTerms:
        """Return ``sized_terms`` with the next larger ``k`` for each of ``terms``."""
        return tuple(
            (term, min(k + K_STEP, self.get_max_k(term)) if term in terms else k)
            for term, k in sized_terms
        )

    def maximize_k(
        self, sized_terms: SizedTerms, terms: Collection[Term] | None = None
    ) -> SizedTerms:
        """Return ``sized_terms`` with the largest ``k`` for each of ``terms``, by default all."""
        return tuple(
            (term, self.get_max_k(term) if terms is None or term in terms else k)
            for term, k in sized_terms
        )
