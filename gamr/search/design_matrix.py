"""Design matrices that are stored as one orthonormal basis for each term."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray, IndexArray
from gamr.search.whitening import Whitener


@dataclass(frozen=True, eq=False)
class TermBasis:
    """A term's centred, orthonormal basis, rotated so that its penalty is diagonal.

    Attributes
    ----------
    functions : ndarray of shape (n_functions, n_rows or n_bins)
        The value of each basis function in each row or, with ``bin_indices``, in each bin.
    bin_indices : ndarray or None
        The bin of each row. With many rows, binning saves nearly all the memory.
    gram_indices : ndarray
        The indices of the functions in a `GramCache`.
    penalty_diagonal : ndarray
        The penalty on each function: descending to 1, then 0 for the unpenalized ones.
    loadings : ndarray
        mgcv's centred columns, in this basis.
    spans_initial_basis : bool
        Whether it spans the basis at the initial ``k``. Extreme outliers can prevent that
        through rounding errors.
    is_truncated : bool
        Whether it omits a nearly dependent direction of mgcv's columns, which a fit could use.
    monotone_constraints : ndarray or None
        For a monotone term, a matrix whose product with the coefficients must be non-negative.
    """

    functions: FloatArray
    bin_indices: IndexArray | None
    gram_indices: IndexArray
    penalty_diagonal: FloatArray
    loadings: FloatArray
    spans_initial_basis: bool = True
    is_truncated: bool = False
    monotone_constraints: FloatArray | None = None

    @property
    def is_fully_penalized(self) -> bool:
        """Whether the penalty has no null space, as that of a random effect."""
        return bool(self.penalty_diagonal.size and self.penalty_diagonal[-1])

    def evaluate_functions(self, rows: IndexArray | slice) -> FloatArray:
        """Return the value of each function at ``rows``."""
        if self.bin_indices is None:
            return self.functions[:, rows]
        return self.functions.take(self.bin_indices[rows], axis=1)

    def compute_predictor(self, coefficients: FloatArray) -> FloatArray:
        """Return the linear combination of the functions with ``coefficients``, at each row."""
        predictor: FloatArray = coefficients @ self.functions
        return predictor if self.bin_indices is None else predictor[self.bin_indices]

    def compute_cross_product(self, vector: FloatArray) -> FloatArray:
        """Return the inner product of each function with ``vector``."""
        if self.bin_indices is not None:
            vector = np.bincount(self.bin_indices, vector, self.functions.shape[1])
        return np.asarray(self.functions @ vector)


@dataclass(frozen=True, eq=False)
class BlockDesignMatrix:
    """The concatenation of the term bases ``blocks``, without an intercept."""

    blocks: list[TermBasis]
    n_rows: int

    @cached_property
    def gram_indices(self) -> IndexArray:
        """The indices of the functions in a `GramCache`."""
        indices = (block.gram_indices for block in self.blocks)
        return np.concatenate([np.empty(0, np.intp), *indices])

    @cached_property
    def column_slices(self) -> list[slice]:
        """The range of each block among the coefficients."""
        offsets = accumulate((len(block.gram_indices) for block in self.blocks), initial=0)
        return [slice(start, stop) for start, stop in pairwise(offsets)]

    def list_columns(self, block_indices: Iterable[int]) -> IndexArray:
        """Return the indices of the coefficients of the blocks at ``block_indices``."""
        slices = (self.column_slices[index] for index in block_indices)
        return np.concatenate([np.arange(columns.start, columns.stop) for columns in slices])

    def evaluate_functions(self, rows: IndexArray | slice = slice(None)) -> FloatArray:
        """Return the value of each function at ``rows``: the transposed design matrix."""
        return np.concatenate([block.evaluate_functions(rows) for block in self.blocks])

    def compute_predictor(self, coefficients: FloatArray) -> FloatArray:
        """Return the product of the design matrix and ``coefficients``."""
        effects = (
            block.compute_predictor(coefficients[columns])
            for columns, block in zip(self.column_slices, self.blocks, strict=True)
        )
        return sum(effects, np.zeros(self.n_rows))

    def compute_cross_product(self, vector: FloatArray) -> FloatArray:
        """Return the inner product of each function with ``vector``."""
        products = (block.compute_cross_product(vector) for block in self.blocks)
        return np.concatenate([np.empty(0), *products])

    def compute_gram(
        self, weights: FloatArray | Whitener | None, other: BlockDesignMatrix | None = None
    ) -> FloatArray:
        """Return the inner products with the functions of ``other``, by default with its own.

        With ``weights``, the products are weighted, and the functions centred by weighted means.
        A `Whitener` gives those of generalized least squares.
        """
        right = self if other is None else other
        gram = np.zeros((len(self.gram_indices), len(right.gram_indices)))
        if not gram.size:
            return gram
        if isinstance(weights, Whitener):
            whitened = weights.whiten_centred(self.evaluate_functions().T).T
            blocks = (block.evaluate_functions(slice(None)).T for block in right.blocks)
            return np.hstack([whitened @ weights.whiten_centred(block) for block in blocks])
        for rows in iter_row_chunks(self.n_rows, len(self.gram_indices)):
            chunk = self.evaluate_functions(rows)
            if other is None:
                chunk *= 1 if weights is None else np.sqrt(weights[rows])
                gram += chunk @ chunk.T
            else:
                chunk *= 1 if weights is None else weights[rows]
                gram += np.hstack(
                    [chunk @ block.evaluate_functions(rows).T for block in other.blocks]
                )
        if weights is not None:
            sums = self.compute_cross_product(weights), right.compute_cross_product(weights)
            gram -= np.outer(*sums) / weights.sum()
        return gram
