"""Incremental caches of term bases and of their inner products."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.data.columns import EncodedValues
from gamr.model.concurvity import compute_residuals, orthonormalize
from gamr.model.terms import Linear, RandomEffect, SizedTerm, SizedTerms, Term, TermRole
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.design_matrix import BlockDesignMatrix, TermBasis
from gamr.search.space import SearchSpace
from gamr.search.tuning import (
    BAM_BIN_COUNT,
    MGCV_RANK_TOLERANCE,
    MONOTONE_GRID_SIZE,
    NESTING_TOLERANCE,
)
from gamr.search.whitening import Whitener
from gamr.search.workspace import RReply, RWorkspace


class BasisCache:
    """The term bases of ``space``: all at their initial ``k``, and others on first use.

    Attributes
    ----------
    function_count : int
        The number of basis functions built so far.
    gram : GramCache
        Their unweighted inner products.
    """

    def __init__(
        self, space: SearchSpace, basis_size: BasisSizePolicy, workspace: RWorkspace
    ) -> None:
        self._data = space.data
        self._basis_size = basis_size
        self._workspace = workspace
        self._bases: dict[SizedTerm, TermBasis] = {}
        self._residual_bases: dict[Term, TermBasis] = {}
        self._discretized: dict[Term, tuple[EncodedValues, IndexArray]] = {}
        self.n_rows = space.n_rows
        self.function_count = 0
        self._fully_penalized_starts: list[int] = []
        self.gram = GramCache(self)
        self.add_candidates(space)

    def add_candidates(self, space: SearchSpace) -> None:
        """Build the missing initial bases of ``space``, which has the same rows and more terms."""
        self._space = space
        self._batches: dict[bool, list[tuple[IndexArray, ...]]] = {}
        all_terms = space.list_terms(tuple(range(len(space.candidates))))
        self.get_design(self._basis_size.assign_initial_k(all_terms))
        for term, projected in space.projected_terms.items():
            if projected and term not in self._residual_bases:
                self._residual_bases[term] = self._build_residual_basis(term, projected)

    def get_design(self, sized_terms: SizedTerms) -> BlockDesignMatrix:
        """Return the design matrix of ``sized_terms``."""
        blocks = [self._bases.get(sized) or self._build_basis(*sized) for sized in sized_terms]
        return BlockDesignMatrix(blocks, self.n_rows)

    def get_concurvity_design(self, sized_terms: SizedTerms) -> BlockDesignMatrix:
        """Return `get_design` with `SearchSpace.projected_terms` projected out of each basis."""
        design, residuals = self.get_design(sized_terms), self._residual_bases
        if not residuals:
            return design
        blocks = zip(sized_terms, design.blocks, strict=True)
        return replace(design, blocks=[residuals.get(term, block) for (term, _), block in blocks])

    def get_design_in_range(self, start: int, stop: int) -> BlockDesignMatrix:
        """Return the design matrix of the functions with Gram indices in ``[start, stop)``."""
        bases = *self._bases.values(), *self._residual_bases.values()
        blocks = [basis for basis in bases if start <= basis.gram_indices[0] < stop]
        blocks.sort(key=lambda basis: basis.gram_indices[0])
        return BlockDesignMatrix(blocks, self.n_rows)

    def compute_nesting_error(self, term: Term, k: int) -> float:
        """Bound the sine of the angle from ``term``'s basis at ``k`` to its largest basis.

        It is 0 in exact arithmetic. Outliers make mgcv's eigenvectors inaccurate, and so raise it.
        """
        if k == (max_k := self._basis_size.get_max_k(term)):
            return 0.0
        current, largest = self.get_design(((term, k), (term, max_k))).blocks
        cosines = self.gram.get_block(current.gram_indices, largest.gram_indices)
        return float(np.sqrt(max(len(cosines) - np.sum(cosines**2), 0)))

    def is_fully_penalized(self, starts: IndexArray) -> BoolArray:
        """Mark the bases without a null space, given their first Gram indices ``starts``."""
        return np.isin(starts, self._fully_penalized_starts)

    def iter_batches(
        self, feature_mask: BoolArray, *, for_concurvity: bool
    ) -> Iterator[tuple[IndexArray, IndexArray]]:
        """Yield the initial bases of the features in ``feature_mask``, in batches of equal width.

        A batch is the feature of each basis, and the Gram indices of each as one row. With
        ``for_concurvity``, they are those of `get_concurvity_design`, without the indicators.
        """
        if for_concurvity not in self._batches:
            self._batches[for_concurvity] = self._create_batches(for_concurvity)
        for features, gram_indices in self._batches[for_concurvity]:
            if (mask := feature_mask[features]).any():
                yield features[mask], gram_indices[mask]

    def _create_batches(self, for_concurvity: bool) -> list[tuple[IndexArray, ...]]:
        get_design = self.get_concurvity_design if for_concurvity else self.get_design
        batches = defaultdict(list)
        for feature, candidate in enumerate(self._space.candidates):
            for term, k in self._basis_size.assign_initial_k(candidate.terms):
                is_indicator = term.role is TermRole.MISSING_INDICATOR
                if not (for_concurvity and is_indicator):
                    indices = get_design(((term, k),)).gram_indices
                    batches[len(indices), is_indicator].append((feature, indices))
        return [tuple(map(np.array, zip(*batch, strict=True))) for batch in batches.values()]

    def _build_residual_basis(self, term: Term, projected: tuple[Term, ...]) -> TermBasis:
        """Return the part of ``term`` that is orthogonal to the initial bases of ``projected``."""
        [basis] = self.get_design(self._basis_size.assign_initial_k([term])).blocks
        others = self.get_design(self._basis_size.assign_initial_k(projected))
        residuals = compute_residuals(basis.functions.T, others.evaluate_functions().T)
        columns, loadings = orthonormalize(residuals)
        if not len(loadings):  # A function that is 0 has concurvity 1, so that it is pruned.
            columns, loadings = residuals[:, :1], np.zeros((1, residuals.shape[1]))
        gram_indices, penalty = self._allocate_indices(len(loadings)), np.zeros(len(loadings))
        return TermBasis(columns.T.copy(), None, gram_indices, penalty, loadings @ basis.loadings)

    def _allocate_indices(self, count: int) -> IndexArray:
        self.function_count += count
        return np.arange(self.function_count - count, self.function_count)

    def _build_basis(self, term: Term, k: int) -> TermBasis:
        reply, bin_indices = self._fetch_mgcv_basis(term, k)
        design, is_observed = reply["design"], np.ones(self.n_rows, dtype=bool)
        # A term of several columns still varies among the rows in which one is imputed.
        for alias in () if term in self._space.projected_terms else term.indicator_aliases:
            is_observed &= np.asarray(self._data.values[alias]) == 0
        # Every function is 0 in a row with an imputed value. Such rows get an additional last bin.
        if bin_indices is None:
            counts = is_observed.astype(np.float64)
        else:
            bin_indices = np.where(is_observed, bin_indices, len(design))
            design = np.pad(design, [(0, 1), (0, 0)])
            counts = np.bincount(bin_indices, is_observed, len(design))
        root_counts = np.sqrt(counts)[:, None]
        centred = root_counts * (design - counts @ design / counts.sum())
        columns, loadings = orthonormalize(centred)
        is_truncated = _exceeds_rank(centred, len(loadings))
        penalty_diagonal = np.zeros(len(loadings))
        if reply.get("penalty") is not None:
            null_space_dimension = int(reply["null_space_dimension"].item())
            penalty_diagonal, rotation = _diagonalize_penalty(
                reply["penalty"], null_space_dimension, loadings
            )
            columns, loadings = columns @ rotation.T, rotation @ loadings

        gram_indices = self._allocate_indices(len(loadings))
        initial = self._bases.get((term, term.resolve_k(self._basis_size.k)))
        spans_initial_basis = initial is None or bool(
            len(initial.gram_indices) - np.sum((initial.functions @ (root_counts * columns)) ** 2)
            < NESTING_TOLERANCE
        )
        functions = (columns / np.maximum(root_counts, 1)).T.copy()
        basis = TermBasis(
            functions,
            bin_indices,
            gram_indices,
            penalty_diagonal,
            loadings,
            spans_initial_basis,
            is_truncated,
        )
        if term.monotonicity:
            grid = basis.evaluate_functions(self._select_grid_rows(term, is_observed))
            basis = replace(basis, monotone_constraints=np.diff(grid).T * term.monotonicity.sign)
        if basis.is_fully_penalized:
            self._fully_penalized_starts.append(int(gram_indices[0]))
        self._bases[term, k] = basis
        return basis

    def _fetch_mgcv_basis(self, term: Term, k: int) -> tuple[RReply, IndexArray | None]:
        """Return the design and penalty of ``term`` and, if it is binned, the bin of each row."""
        if term.is_in_base:
            return self._workspace.build_base_basis(term), None
        if term in self._space.projected_terms:
            return self._workspace.build_interaction_basis(term), None
        is_bam, is_simple = self._space.fit_options.is_bam, isinstance(term, Linear | RandomEffect)
        if not (is_bam or is_simple):
            return self._workspace.build_term_basis(term, k), None
        values, bin_indices = self._data.values[term.alias], None
        if term.logarithm:
            values = term.logarithm.transform_values(np.asarray(values))
        if is_bam:
            if term not in self._discretized:
                self._discretized[term] = _discretize_column(values)
            values, bin_indices = self._discretized[term]
        if is_simple:
            return _build_simple_basis(values, isinstance(term, RandomEffect)), bin_indices
        plain_term = replace(term, logarithm=None)
        reply = self._workspace.build_term_basis(plain_term, min(k, len(values)), values)
        return reply, bin_indices

    def _select_grid_rows(self, term: Term, is_observed: BoolArray) -> IndexArray:
        """Return rows at evenly spaced ranks of the distinct observed values of ``term``."""
        rows = np.flatnonzero(is_observed)
        rows = rows[
            np.unique(np.asarray(self._data.values[term.alias])[rows], return_index=True)[1]
        ]
        return rows[np.linspace(0, len(rows) - 1, MONOTONE_GRID_SIZE).round().astype(np.intp)]


def _build_simple_basis(values: EncodedValues, is_shrunken: bool) -> RReply:
    """Return mgcv's design and penalty of a line or a random effect, without a call of R."""
    if isinstance(values, Factor):
        design = np.eye(len(values.levels))[values.codes]
    else:
        design = values[:, None]
    penalty = np.eye(design.shape[1]) if is_shrunken else None
    return {"design": design, "penalty": penalty, "null_space_dimension": np.zeros(1)}


def _exceeds_rank(columns: FloatArray, rank: int) -> bool:
    """Return whether mgcv could find more than ``rank`` directions in ``columns``."""
    if rank == columns.shape[1]:
        return False
    norms = np.linalg.norm(columns, axis=0)
    scaled = columns / np.where(norms > 0, norms, 1)
    return bool(np.linalg.matrix_rank(scaled, MGCV_RANK_TOLERANCE) > rank)


def _discretize_column(values: EncodedValues) -> tuple[EncodedValues, IndexArray]:
    """Return the distinct ``values`` after a discrete bam's rounding, and each row's index."""
    if isinstance(values, Factor):
        codes = np.arange(len(values.levels), dtype=np.int32)
        return Factor(codes, values.levels, values.ordered), values.codes.astype(np.intp)
    if len(pd.unique(values)) > BAM_BIN_COUNT:
        minimum, bin_width = values.min(), np.ptp(values) / (BAM_BIN_COUNT - 1)
        values = minimum + bin_width * np.round((values - minimum) / bin_width)
    bin_indices, distinct_values = pd.factorize(values, sort=True)
    return distinct_values, bin_indices


def _diagonalize_penalty(
    penalty: FloatArray, null_space_dimension: int, loadings: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the diagonal form of ``penalty`` in the basis of ``loadings``, and its rotation."""
    # The null space is removed by its dimension, so that rounding cannot change the rank.
    eigenvalues, eigenvectors = np.linalg.eigh(penalty)
    root = np.sqrt(np.maximum(eigenvalues, eigenvalues[-1] * 1e-16))[:, None] * eigenvectors.T
    _, singular_values, rotation = np.linalg.svd(
        root[null_space_dimension:] @ np.linalg.pinv(loadings)
    )
    singular_values = singular_values[: len(loadings) - null_space_dimension]
    diagonal = np.zeros(len(loadings))
    smallest = np.maximum(singular_values[-1:], 1e-100)
    diagonal[: len(singular_values)] = (singular_values / smallest) ** 2
    return diagonal, rotation


class GramCache:
    """The Gram matrix of all functions in ``bases`` under ``weights``, extended on demand."""

    def __init__(self, bases: BasisCache, weights: FloatArray | Whitener | None = None) -> None:
        self._bases = bases
        self._weights = weights
        self._matrix = np.empty((0, 0))
        self._size = 0

    def get_block(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return the submatrix at ``rows`` and ``columns``; ``rows`` may have batch axes."""
        self._add_new_functions()
        return self._matrix.ravel().take(rows[..., None] * len(self._matrix) + columns)

    def get_diagonal_block(self, indices: IndexArray) -> FloatArray:
        """Return the principal submatrix at ``indices``, which may have batch axes."""
        return self.get_block(indices, indices[..., None, :])

    def _add_new_functions(self) -> None:
        start, stop = self._size, self._bases.function_count
        if start == stop:
            return
        if stop > len(self._matrix):  # Spare capacity avoids a copy for each new basis.
            self._matrix = np.pad(self._matrix, (0, stop + stop // 4 - len(self._matrix)))
        added = self._bases.get_design_in_range(start, stop)
        products = added.compute_gram(self._weights, self._bases.get_design_in_range(0, start))
        self._matrix[start:stop, :start], self._matrix[:start, start:stop] = products, products.T
        self._matrix[start:stop, start:stop] = added.compute_gram(self._weights)
        self._size = stop


class CrossProductCache:
    """The inner product of each function in ``bases`` with ``vector``, extended on demand."""

    def __init__(self, bases: BasisCache, vector: FloatArray) -> None:
        self._bases = bases
        self._vector = vector
        self._products = np.empty(0)

    def __getitem__(self, gram_indices: IndexArray) -> FloatArray:
        if (start := len(self._products)) < (stop := self._bases.function_count):
            added = self._bases.get_design_in_range(start, stop).compute_cross_product(self._vector)
            self._products = np.concatenate([self._products, added])
        return self._products[gram_indices]
