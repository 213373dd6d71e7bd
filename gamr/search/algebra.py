"""The linear algebra that the pruner, surrogate, pilot and diagnostics share."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack, qr

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.search.tuning import MAX_TOTAL_INFLATION, RIDGE


def compute_inverse_root(
    gram: FloatArray, penalty: FloatArray | float = 0, ridge: float = RIDGE
) -> FloatArray:
    """Return R such that R'R is the inverse of ``gram`` plus the diagonal ``penalty + ridge``."""
    if not gram.size:
        return gram
    regularized = gram.copy()
    regularized.flat[:: len(gram) + 1] += penalty + ridge
    factor, status = lapack.dpotrf(regularized.T, lower=True, overwrite_a=True)
    if status:
        raise np.linalg.LinAlgError("The Gram matrix is not positive definite.")
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def compute_whitening(gram: FloatArray, tolerance: float) -> FloatArray:
    """Return W such that W' ``gram`` W is an identity, without eigenvalues up to ``tolerance``."""
    variances, directions = np.linalg.eigh(gram)
    is_nonzero = variances > tolerance
    return np.asarray(directions[:, is_nonzero] / np.sqrt(variances[is_nonzero]))


def solve_if_well_conditioned(
    gram: FloatArray, cross_product: FloatArray, squared_norms: FloatArray
) -> FloatArray | None:
    """Solve the normal equations without a ridge; return None if rounding could hide a direction.

    ``squared_norms`` is the diagonal of ``gram`` before centring or any other subtraction, to which
    the rounding errors of ``gram`` are proportional.
    """
    try:
        root = compute_inverse_root(gram, ridge=0)
    except np.linalg.LinAlgError:
        return None
    if not np.sum(root**2 @ squared_norms) <= MAX_TOTAL_INFLATION:
        return None
    return np.asarray(root.T @ (root @ cross_product))


def project_out(columns: FloatArray, vector: FloatArray) -> FloatArray:
    """Return a residual of ``vector`` that is orthogonal to ``columns``, which are overwritten.

    No rank is estimated: a dependent column removes an arbitrary further direction, so the residual
    is never longer than the least-squares one.
    """
    basis, _ = qr(columns, mode="economic", overwrite_a=True, check_finite=False)
    return np.asarray(vector - basis @ (vector @ basis))


def has_eigenvalue_above(matrices: FloatArray, limit: float) -> BoolArray:
    """Mark the stacked ``matrices`` in which a lower bound on an eigenvalue exceeds ``limit``."""
    squares = matrices @ matrices
    fourth_powers = squares @ squares
    # The ratio of successive power sums of the eigenvalues increases to the largest eigenvalue.
    ninth_power_sums = np.einsum("...ij,...ij->...", fourth_powers @ matrices, fourth_powers)
    eighth_power_sums = np.einsum("...ij,...ij->...", fourth_powers, fourth_powers)
    return np.asarray(ninth_power_sums > limit * eighth_power_sums + RIDGE**2)


class Downdates:
    """A penalized least-squares model, and its submodels without each of ``groups`` of columns.

    All are computed from one inverse of ``gram`` plus ``penalty``. The first axis of each result
    is the full model, then one submodel for each group.
    """

    def __init__(
        self, gram: FloatArray, penalty: FloatArray | float, groups: Sequence[IndexArray]
    ) -> None:
        root = compute_inverse_root(gram, penalty)
        self._inverse = root.T @ root
        # Removing a group subtracts R'R from the inverse, for the group's factor R.
        self._downdate_factors = [np.empty((0, len(gram)))] + [
            compute_inverse_root(self._inverse[np.ix_(group, group)]) @ self._inverse[group]
            for group in groups
        ]

    def compute_explained_grams(self, cross_products: FloatArray) -> FloatArray:
        """Return the part of each external basis's Gram matrix that each model explains.

        ``cross_products`` has the shape (external basis, its function, function of the model).
        """
        shape = cross_products.shape
        rows = cross_products.reshape(-1, shape[-1]) if cross_products.size else cross_products
        explained = (rows @ self._inverse).reshape(shape) @ cross_products.mT
        downdates = (
            (rows @ factor.T).reshape(*shape[:2], len(factor)) for factor in self._downdate_factors
        )
        return np.stack([explained - downdate @ downdate.mT for downdate in downdates])

    def solve_coefficients(self, cross_product: FloatArray) -> FloatArray:
        """Return each model's coefficients for X'y = ``cross_product``; 0 in a removed group."""
        coefficients = self._inverse @ cross_product
        return np.stack(
            [
                coefficients - factor.T @ (factor @ cross_product)
                for factor in self._downdate_factors
            ]
        )
