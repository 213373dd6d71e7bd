"""Rejection of subsets without fitting them.

Worst concurvity depends only on the bases. It cannot decrease when a feature is added or a ``k``
increases, because the thin plate bases of one column are nested. So a model that is rejected here
is infeasible, and so is every model that contains it. `ProofPruner` also verifies that nesting,
which rounding errors can break.

The basis of a pair is its residual given its parents' terms at their initial ``k``. That depends on
neither the subset nor a later ``k``, so the same holds with pairs.
"""

from functools import cache
from typing import override

import numpy as np
from scipy.linalg import lapack

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.model.terms import SizedTerms, Term, TermRole, count_coefficients
from gamr.search.algebra import Downdates, compute_inverse_root, has_eigenvalue_above
from gamr.search.concurvity_scope import select_terms_in_scope
from gamr.search.constraints import Constraints
from gamr.search.design_matrix import BlockDesignMatrix
from gamr.search.resources import SearchResources
from gamr.search.space import SearchSpace
from gamr.search.subsets import Neighborhood, Subset
from gamr.search.tuning import MAX_NESTING_ERROR, PRUNING_TOLERANCE


class SubsetPruner:
    """Rejects subsets by size, excluded features, group conflicts and worst concurvity.

    Attributes
    ----------
    limits_concurvity : bool
        Whether worst concurvity can reject a subset under ``constraints``.
    """

    def __init__(self, resources: SearchResources, constraints: Constraints) -> None:
        self._space, self._bases = resources.space, resources.bases
        self._gram = self._bases.gram
        self._get_initial_terms = resources.get_initial_terms
        self._constraints, self._scope = constraints, constraints.concurvity_scope
        excluded_names = set(constraints.exclude)
        self._excluded = tuple(
            index
            for index, candidate in enumerate(self._space.candidates)
            if not excluded_names.isdisjoint((candidate.name, *candidate.columns))
        )
        self._limit = constraints.max_concurvity + PRUNING_TOLERANCE
        self.limits_concurvity = constraints.measure == "worst" and self._limit < 1
        self._is_admissible: dict[SizedTerms, bool] = {}
        self._pairwise_conflicts: dict[int, BoolArray] = {}

    def is_subset_admissible(self, subset: Subset) -> bool:
        """Return whether ``subset`` or a superset could be feasible."""
        return (
            self._constraints.allows_size(len(self._space.get_columns(subset)))
            and set(subset).isdisjoint(self._excluded)
            and not self._space.has_group_conflict(subset)
            and self.is_model_admissible(self._get_initial_terms(subset))
        )

    def is_model_admissible(self, sized_terms: SizedTerms) -> bool:
        """Return whether ``sized_terms``, at these or larger ``k``, could be feasible."""
        if (is_admissible := self._is_admissible.get(sized_terms)) is None:
            is_admissible = count_coefficients(sized_terms) <= self._space.n_rows and not (
                self.limits_concurvity and self._exceeds_limit(sized_terms)
            )
            self._is_admissible[sized_terms] = is_admissible
        return is_admissible

    def compute_worst_concurvity(self, sized_terms: SizedTerms) -> FloatArray:
        """Return the worst concurvity of each of ``sized_terms``; 0 if it is unconstrained."""
        inflations = self.compute_variance_inflations(sized_terms)
        max_inflations = [
            lapack.dsyev(inflations[term], compute_v=False)[0][-1] if term in inflations else 1
            for term, _ in sized_terms
        ]
        return 1 - 1 / np.array(max_inflations, dtype=np.float64)

    def compute_variance_inflations(self, sized_terms: SizedTerms) -> dict[Term, FloatArray]:
        """Return each constrained term's block of the inverse Gram matrix of ``sized_terms``."""
        sized_terms = select_terms_in_scope(sized_terms, self._scope)
        design = self._bases.get_concurvity_design(sized_terms)
        root = compute_inverse_root(self._gram.get_diagonal_block(design.gram_indices))
        return {
            term: root[:, columns].T @ root[:, columns]
            for (term, _), columns in zip(sized_terms, design.column_slices, strict=True)
            if term.role is TermRole.FEATURE
        }

    def compute_move_mask(self, neighborhood: Neighborhood) -> BoolArray:
        """Return ``neighborhood.addition_mask`` without the moves that are provably inadmissible.

        A remaining move may still be inadmissible, by increasing another term's concurvity.
        """
        subset = neighborhood.subset
        conflicts = np.zeros(neighborhood.addition_mask.shape, dtype=int)
        for row, member in enumerate(subset, 1):
            conflicts[row] = self._get_pairwise_conflicts(member)
        # A feature may conflict only with the member that the move removes.
        mask: BoolArray = neighborhood.addition_mask & (conflicts.sum(axis=0) == conflicts)
        if (max_features := self._constraints.max_features) is not None:
            counts = np.array([0 if c.is_pair else len(c.columns) for c in self._space.candidates])
            remainder_counts = counts[list(subset)].sum() - np.append(0, counts[list(subset)])
            mask &= remainder_counts[:, None] + counts <= max_features
        mask[:, list(self._excluded)] = False
        return mask & ~self._find_redundant_additions(subset, mask.any(axis=0))

    def repair_subset(self, subset: Subset, protected: Subset) -> Subset | None:
        """Drop the features of highest concurvity until ``subset`` is valid and admissible.

        Returns None if that would drop a feature in ``protected``.
        """
        space = self._space
        protected = space.add_ancestors(protected)
        subset = space.repair_subset(subset, preferred=protected)
        if not set(protected) <= set(subset):
            return None
        while not self.is_subset_admissible(subset):
            if not (removable := [member for member in subset if member not in protected]):
                return None
            sized_terms = self._get_initial_terms(subset)
            terms = (term for term, _ in sized_terms)
            concurvity = dict(zip(terms, self.compute_worst_concurvity(sized_terms), strict=True))
            feature = max(
                removable,
                key=lambda member: max(concurvity[term] for term in space.candidates[member].terms),
            )
            subset = space.drop_feature(subset, feature)
        return subset

    def _exceeds_limit(self, sized_terms: SizedTerms) -> bool:
        return bool(self.compute_worst_concurvity(sized_terms).max(initial=0) > self._limit)

    def _get_pairwise_conflicts(self, feature: int) -> BoolArray:
        """Mark the candidates that exceed the limit in a model with only ``feature``."""
        if feature not in self._pairwise_conflicts:
            all_features = np.ones(len(self._space.candidates), dtype=bool)
            is_redundant = self._find_redundant_additions((feature,), all_features)
            self._pairwise_conflicts[feature] = is_redundant[0]
        return self._pairwise_conflicts[feature]

    def _find_redundant_additions(self, subset: Subset, feature_mask: BoolArray) -> BoolArray:
        """Mark the features in ``feature_mask`` that exceed the limit with each remainder."""
        is_redundant = np.zeros((len(subset) + 1, len(feature_mask)), dtype=bool)
        if not self.limits_concurvity:
            return is_redundant
        sized_terms = select_terms_in_scope(self._get_initial_terms(subset), self._scope)
        design = self._bases.get_concurvity_design(sized_terms)
        groups = list_feature_columns(self._space, subset, sized_terms, design)
        models = Downdates(self._gram.get_diagonal_block(design.gram_indices), 0, groups)
        for features, indices in self._bases.iter_batches(feature_mask, for_concurvity=True):
            cross_products = self._gram.get_block(indices, design.gram_indices)
            explained = models.compute_explained_grams(cross_products)
            rows, batch_indices = np.nonzero(has_eigenvalue_above(explained, self._limit))
            is_redundant[rows, features[batch_indices]] = True
        return is_redundant


class ProofPruner(SubsetPruner):
    """Rejects a model only if it exceeds the limit by more than its bases fail to be nested.

    That needs the largest basis of each smooth, which a heuristic search does not build.
    """

    def __init__(self, resources: SearchResources, constraints: Constraints) -> None:
        super().__init__(resources, constraints)
        self._compute_nesting_error = cache(self._bases.compute_nesting_error)

    @override
    def _exceeds_limit(self, sized_terms: SizedTerms) -> bool:
        if (worst := self.compute_worst_concurvity(sized_terms).max(initial=0)) <= self._limit:
            return False
        sized_terms = select_terms_in_scope(sized_terms, self._scope)
        errors = {sized: self._compute_nesting_error(*sized) for sized in sized_terms}
        nested = tuple(sized for sized in sized_terms if errors[sized] <= MAX_NESTING_ERROR)
        if nested != sized_terms:
            worst = self.compute_worst_concurvity(nested).max(initial=0)
        # sqrt(1 - worst) is the distance from a unit function of one term to the other terms. If a
        # larger model is feasible, replacing each function by its projection on the larger basis
        # changes that distance by less than twice the sum of the errors.
        slack = 2 * sum(errors[sized] for sized in nested)
        return bool(np.sqrt(max(1 - worst, 0)) + slack < np.sqrt(1 - self._limit))


def list_feature_columns(
    space: SearchSpace, subset: Subset, sized_terms: SizedTerms, design: BlockDesignMatrix
) -> list[IndexArray]:
    """Return the columns of each feature of ``subset`` in the ``design`` of ``sized_terms``."""
    term_indices = {term: index for index, (term, _) in enumerate(sized_terms)}
    candidates = (space.candidates[member] for member in subset)
    return [design.list_columns(term_indices[term] for term in item.terms) for item in candidates]
