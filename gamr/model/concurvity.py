"""Concurvity from the centred model matrix.

For ordinary smooths this equals mgcv's ``concurvity()``. Unlike it, this also measures parametric
terms, and is correct for random effects and for the uncentred bases of a discrete ``bam``.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray

MEASURES = ("worst", "observed", "estimate")
# A smaller singular value of unit-length columns is rounding error.
RANK_TOLERANCE = 1e-10
# A column that centring shrinks below this fraction of its norm is constant, up to rounding error.
CONSTANT_TOLERANCE = 1e-13
# A basis has rounding errors of up to the machine epsilon over RANK_TOLERANCE, so a direction at a
# smaller angle to it lies within it.
MIN_RESIDUAL_SINE = 1e-5


def orthonormalize(columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Factor ``columns`` into an orthonormal basis of their range, and loadings."""
    norms = np.linalg.norm(columns, axis=0)
    scaled = columns / np.where(norms > 0, norms, 1)
    left, singular_values, right = np.linalg.svd(scaled, full_matrices=False)
    is_nonzero = singular_values > RANK_TOLERANCE
    return left[:, is_nonzero], singular_values[is_nonzero, None] * right[is_nonzero] * norms


def compute_residuals(columns: FloatArray, others: FloatArray) -> FloatArray:
    """Return ``columns`` less their projection on ``others``.

    A direction of ``columns`` that ``others`` span is removed exactly, so it adds no rank.
    """
    (basis, loadings), (other_basis, _) = orthonormalize(columns), orthonormalize(others)
    residuals = basis - other_basis @ (other_basis.T @ basis)
    left, sines, right = np.linalg.svd(residuals, full_matrices=False)
    is_nonzero = sines > MIN_RESIDUAL_SINE
    residuals = left[:, is_nonzero] * sines[is_nonzero] @ right[is_nonzero] @ loadings
    # Only rounding error remains of a column that `others` span, such as the slope of a level with
    # one row. `orthonormalize` would scale that error to a direction of unit length.
    thresholds = MIN_RESIDUAL_SINE * np.linalg.norm(columns, axis=0)
    return np.asarray(residuals * (np.linalg.norm(residuals, axis=0) > thresholds))


def compute_explained_fraction(
    measure: str, overlap: FloatArray, loadings: FloatArray, effect: FloatArray
) -> float:
    """Return the fraction of a term that other terms explain, by ``measure``.

    The arrays are in the term's orthonormal basis Q: ``overlap`` is Q'PQ for the projection P on
    the other terms, ``loadings`` are mgcv's columns, and ``effect`` is the fitted curve.
    """
    fraction: float
    if measure == "worst":
        fraction = np.linalg.eigvalsh(overlap).max(initial=0)
    else:
        directions = effect if measure == "observed" else loadings
        total = np.sum(directions**2)
        fraction = np.sum(directions * (overlap @ directions)) / total if total else 0
    return min(max(float(fraction), 0.0), 1.0)


def compute_centred_root(chunks: Iterable[FloatArray]) -> FloatArray:
    """Return the triangular factor of a centred model matrix, from ``chunks`` of its rows."""
    root = None
    for chunk in chunks:
        # Factoring with a leading constant column centres the other columns.
        design = np.insert(chunk, 0, 1, axis=1)
        previous = np.zeros((design.shape[1],) * 2) if root is None else root
        root = np.linalg.qr(np.vstack([previous, design]), mode="r")
    assert root is not None
    centred = root[1:, 1:]
    thresholds = CONSTANT_TOLERANCE * np.linalg.norm(root[:, 1:], axis=0)
    return np.asarray(centred * (np.linalg.norm(centred, axis=0) > thresholds))


def compute_concurvity(
    root: FloatArray,
    term: IndexArray,
    others: Sequence[IndexArray],
    coefficients: FloatArray,
    indicators: Sequence[IndexArray] = (),
) -> dict[str, float]:
    """Return each measure of how far the columns ``others`` explain the columns ``term``.

    ``root`` is any matrix whose columns have the inner products of the centred model matrix.
    The columns ``indicators`` mark the rows in which the term is imputed, and are projected out.
    """
    term_columns = root[:, term]
    if indicators:
        indicator_basis, _ = orthonormalize(root[:, np.concatenate(indicators)])
        term_columns = term_columns - indicator_basis @ (indicator_basis.T @ term_columns)
    basis, loadings = orthonormalize(term_columns)
    other_basis, _ = orthonormalize(root[:, np.concatenate([term[:0], *others])])
    cosines = other_basis.T @ basis
    overlap, effect = cosines.T @ cosines, loadings @ coefficients[term]
    return {
        measure: compute_explained_fraction(measure, overlap, loadings, effect)
        for measure in MEASURES
    }
