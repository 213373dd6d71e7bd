"""Attribution of worst concurvity to redundancy, chance or extreme rows, without a fit."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import sqrt
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from gamr._utils.typing import FloatArray
from gamr.model.terms import MIN_K, SizedTerms, TermRole
from gamr.search.algebra import compute_inverse_root, compute_whitening
from gamr.search.basis import BasisCache
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.concurvity_scope import ALL_TERMS, select_terms_in_scope
from gamr.search.constraints import Constraints
from gamr.search.design_matrix import BlockDesignMatrix
from gamr.search.diagnostics.causes import Cause
from gamr.search.evaluation import Evaluation, get_fitted_terms
from gamr.search.pruning import SubsetPruner
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.tuning import (
    CONCURVITY_PERMUTATIONS,
    DOMINANT_CONCURVITY_DECREASE,
    EXTREME_ROW_FRACTION,
    EXTREME_ROW_WEIGHT,
    MAX_EXTREME_ROWS,
    MAX_GAUSSIAN_THRESHOLD_RATIO,
    MIN_CONCURVITY_DECREASE,
    MIN_DIRECTION_VARIANCE,
    OUTLIER_FENCE_IQR,
    PERMUTATION_QUANTILE,
    PERMUTATION_TOLERANCE,
    WHITENED_RIDGE,
)


@dataclass(frozen=True, eq=False)
class ConcurvityAnalysis:
    """The worst concurvity of ``sized_terms``, all in scope, without ``excluded_rows``."""

    bases: BasisCache
    sized_terms: SizedTerms
    excluded_rows: tuple[int, ...] = ()
    _thresholds: dict[int, float] = field(default_factory=dict, init=False)

    @classmethod
    def from_subset(
        cls,
        resources: SearchResources,
        subset: Subset,
        evaluation: Evaluation | None = None,
        scope: str = ALL_TERMS,
    ) -> Self:
        """Analyze ``subset`` at the final ``k`` of its ``evaluation``, or else at the initial."""
        if evaluation and evaluation.terms:
            sized_terms = get_fitted_terms(resources.space, evaluation)
        else:
            sized_terms = resources.get_initial_terms(subset)
        return cls(resources.bases, select_terms_in_scope(sized_terms, scope))

    @cached_property
    def worst(self) -> FloatArray:
        """The worst concurvity of each term; 0 if it is unconstrained."""
        is_exempt = [term.role is not TermRole.FEATURE for term, _ in self.sized_terms]
        return np.where(is_exempt, 0, [1 - 1 / value for value, _ in self._worst_eigenpairs])

    def compute_permutation_threshold(self, term_index: int) -> float:
        """Return a high quantile of the concurvity of a term when its column is permuted."""
        if term_index not in self._thresholds:
            functions = np.delete(self._design.evaluate_functions(), self.excluded_rows, axis=1)
            functions = self._whitening.T @ (functions - functions.mean(axis=1, keepdims=True))
            columns = self._column_slices[term_index]
            term, others = functions[columns].T.copy(), np.delete(functions, columns, axis=0)
            others = compute_whitening(others @ others.T, MIN_DIRECTION_VARIANCE).T @ others
            rng = np.random.default_rng(0)
            cosines = np.stack(
                [others @ rng.permutation(term) for _ in range(CONCURVITY_PERMUTATIONS)]
            )
            concurvities = np.linalg.eigvalsh(cosines.mT @ cosines)[:, -1]
            lower, upper = np.quantile(concurvities, [0.25, 0.75])
            inliers = concurvities[concurvities <= upper + OUTLIER_FENCE_IQR * (upper - lower)]
            threshold = float(np.quantile(inliers, PERMUTATION_QUANTILE))
            self._thresholds[term_index] = min(threshold, 1.0)
        return self._thresholds[term_index]

    def is_explained_by_chance(self, limit: float) -> bool:
        """Return whether some terms exceed ``limit``, and each would do so as much if permuted."""
        worst = self.worst
        violating = [index for index in np.argsort(-worst).tolist() if worst[index] > limit]
        return bool(violating) and all(
            worst[index] <= MAX_GAUSSIAN_THRESHOLD_RATIO * self._compute_gaussian_threshold(index)
            and max(limit, worst[index] - PERMUTATION_TOLERANCE)
            <= self.compute_permutation_threshold(index)
            for index in violating
        )

    def exclude_extreme_row(self) -> Self | None:
        """Exclude the row that contributes most to the highest concurvity; None unless extreme."""
        term_index = int(self.worst.argmax())
        columns = self._column_slices[term_index]
        direction = np.zeros(len(self._inverse))
        direction[columns] = self._worst_eigenpairs[term_index][1]
        # The projection of that function onto the other terms, up to a positive factor.
        projection = -self._inverse @ direction
        projection[columns] = 0
        rows = np.delete(np.arange(self.bases.n_rows), self.excluded_rows)
        curves = [
            self._design.compute_predictor(self._whitening @ coefficients)[rows]
            for coefficients in (direction, projection)
        ]
        contributions = np.prod([curve - curve.mean() for curve in curves], axis=0)
        min_fraction = max(EXTREME_ROW_FRACTION, EXTREME_ROW_WEIGHT / len(rows))
        if contributions.max() <= min_fraction * contributions.sum():
            return None
        extreme_row = int(rows[contributions.argmax()])
        reduced = replace(self, excluded_rows=(*self.excluded_rows, extreme_row))
        # Rows without which a column is constant are not outliers of that column.
        return reduced if all(matrix.size for matrix in reduced._term_whitenings) else None

    @cached_property
    def _design(self) -> BlockDesignMatrix:
        return self.bases.get_concurvity_design(self.sized_terms)

    @cached_property
    def _gram(self) -> FloatArray:
        excluded = self._design.evaluate_functions(np.array(self.excluded_rows, dtype=np.intp))
        sums, row_count = excluded.sum(axis=1), self.bases.n_rows - len(self.excluded_rows)
        full_gram = self.bases.gram.get_diagonal_block(self._design.gram_indices)
        return np.asarray(full_gram - excluded @ excluded.T - np.outer(sums, sums) / row_count)

    @cached_property
    def _term_whitenings(self) -> list[FloatArray]:
        """For each term, the matrix that makes its functions orthonormal on the remaining rows."""
        grams = (self._gram[columns, columns] for columns in self._design.column_slices)
        return [compute_whitening(gram, MIN_DIRECTION_VARIANCE) for gram in grams]

    @cached_property
    def _whitening(self) -> FloatArray:
        return np.asarray(block_diag(*self._term_whitenings))

    @cached_property
    def _column_slices(self) -> list[slice]:
        """The range of each term among the whitened functions."""
        widths = [matrix.shape[1] for matrix in self._term_whitenings]
        stops = np.cumsum(widths)
        return [slice(stop - width, stop) for width, stop in zip(widths, stops, strict=True)]

    @cached_property
    def _inverse(self) -> FloatArray:
        root = compute_inverse_root(
            self._whitening.T @ self._gram @ self._whitening, WHITENED_RIDGE
        )
        return np.asarray(root.T @ root)

    @cached_property
    def _worst_eigenpairs(self) -> list[tuple[float, FloatArray]]:
        """The largest variance inflation of each term, and its direction."""
        spectra = (np.linalg.eigh(self._inverse[item, item]) for item in self._column_slices)
        return [(values[-1], vectors[:, -1]) for values, vectors in spectra]

    def _compute_gaussian_threshold(self, term_index: int) -> float:
        """Return the asymptotic largest squared canonical correlation of independent noise."""
        width, n_rows = self._term_whitenings[term_index].shape[1], self.bases.n_rows
        term_ratio, other_ratio = width / n_rows, (len(self._inverse) - width) / n_rows
        if term_ratio + other_ratio >= 1:
            return 1
        return (sqrt(term_ratio * (1 - other_ratio)) + sqrt(other_ratio * (1 - term_ratio))) ** 2


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """A violation that is caused by the indices ``extreme_rows``, by chance, or by both."""

    extreme_rows: tuple[int, ...]
    involves_chance: bool

    @property
    def cause(self) -> Cause:
        """The cause to report, in which extreme rows take precedence."""
        return Cause.EXTREME_ROWS if self.extreme_rows else Cause.TOO_FEW_ROWS


def diagnose_concurvity(analysis: ConcurvityAnalysis, limit: float) -> Diagnosis | None:
    """Return the spurious cause of a concurvity above ``limit``, or None if it is redundancy."""
    reduced = analysis
    while len(reduced.excluded_rows) < MAX_EXTREME_ROWS and reduced.worst.max() > limit:
        if (without_row := reduced.exclude_extreme_row()) is None:
            break
        reduced = without_row
        if reduced.is_explained_by_chance(limit):
            break
    decrease = analysis.worst.max() - reduced.worst.max()
    is_still_violated = bool(reduced.worst.max() > limit)
    if is_still_violated and (
        not reduced.is_explained_by_chance(limit) or _is_redundant_at_min_k(reduced, limit)
    ):
        return None
    if decrease < DOMINANT_CONCURVITY_DECREASE and analysis.is_explained_by_chance(limit):
        return Diagnosis((), involves_chance=True)
    if decrease >= MIN_CONCURVITY_DECREASE:
        return Diagnosis(reduced.excluded_rows, involves_chance=is_still_violated)
    return None


def find_max_admissible_k(
    resources: SearchResources, constraints: Constraints, subset: Subset
) -> int | None:
    """Return the largest initial ``k``, up to the search's, at which ``subset`` is admissible."""
    pruner, terms = SubsetPruner(resources, constraints), resources.space.list_terms(subset)

    def is_pruned(k: int) -> bool:
        return not pruner.is_model_admissible(BasisSizePolicy(k).assign_initial_k(terms))

    sizes = range(MIN_K, resources.basis_size.k + 1)
    admissible_count = bisect_left(sizes, True, key=is_pruned)
    return sizes[admissible_count - 1] if admissible_count else None


def _is_redundant_at_min_k(analysis: ConcurvityAnalysis, limit: float) -> bool:
    """Detect redundancy that a permutation threshold near 1 hides at a larger ``k``."""
    sized_terms = tuple((term, term.resolve_k(MIN_K)) for term, _ in analysis.sized_terms)
    smallest = replace(analysis, sized_terms=sized_terms)
    return not (smallest.worst.max() <= limit or smallest.is_explained_by_chance(limit))
