"""The Hilbert–Schmidt independence criterion between columns, without any n × n matrix."""

from collections.abc import Sequence

import numpy as np

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.selection.data import SelectionData

# Tables up to this size get the exact statistic; larger ones get the sum over blocks.
BLOCK_SIZE = 1000
# Kernel entries are at most 1, so a smaller residual is near rounding error.
KERNEL_TOLERANCE = 1e-12


def build_kernel_inputs(data: SelectionData) -> list[EncodedValues]:
    """Return the candidates followed by the target, as standardized numbers or factors."""
    y = Factor(data.y.astype(np.int32), ("0", "1")) if data.is_binary else data.y
    return [
        v if isinstance(v, Factor) else (v - v.mean()) / (v.std() or 1)
        for v in (*data.values.values(), y)
    ]


class NormalizedHSIC:
    """The cosine similarity of centered kernel matrices, over seeded random blocks of rows.

    Each matrix is stored as a low-rank factor F with K = FFᵀ, so that ⟨Kᵤ, Kᵥ⟩ = ‖FᵤᵀFᵥ‖².
    """

    def __init__(self, columns: Sequence[EncodedValues], seed: int) -> None:
        rows = np.random.default_rng(seed).permutation(len(columns[0]))
        blocks = np.split(rows, range(BLOCK_SIZE, len(rows), BLOCK_SIZE))
        self._roots = [[_factorize_kernel(column[block]) for block in blocks] for column in columns]
        self._norms = np.sqrt([_compute_inner_product(roots, roots) for roots in self._roots])

    def __call__(self, index: int) -> FloatArray:
        """Return the dependence between every column and the column at `index`."""
        products = [_compute_inner_product(self._roots[index], roots) for roots in self._roots]
        scale = np.maximum(self._norms * self._norms[index], KERNEL_TOLERANCE)
        return np.asarray(products / scale)


def _compute_inner_product(first: Sequence[FloatArray], second: Sequence[FloatArray]) -> float:
    return float(sum(np.square(u.T @ v).sum() for u, v in zip(first, second, strict=True)))


def _factorize_kernel(values: EncodedValues) -> FloatArray:
    """Return a low-rank factor of the centered kernel matrix of `values`."""
    if isinstance(values, Factor):
        levels, counts = np.unique(values.codes, return_counts=True)
        root = (values.codes[:, None] == levels) / np.sqrt(counts)
    else:
        root = _factorize_gaussian_kernel(values)
    return np.asarray(root - root.mean(axis=0))


def _factorize_gaussian_kernel(x: FloatArray) -> FloatArray:
    """Factorize exp(−(s − t)²/2) by pivoted Cholesky, which converges in a few dozen steps."""
    root, residual_diagonal = np.empty((0, len(x))), np.ones(len(x))
    while residual_diagonal[pivot := residual_diagonal.argmax()] > KERNEL_TOLERANCE:
        row = np.exp(-((x - x[pivot]) ** 2) / 2) - root[:, pivot] @ root
        root = np.vstack([root, row / np.sqrt(residual_diagonal[pivot])])
        residual_diagonal -= root[-1] ** 2
        residual_diagonal[pivot] = 0
    return root.T
