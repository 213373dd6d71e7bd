"""Centred orthonormal bases of columns, for the pilot's models."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
lazy from scipy.interpolate import CubicSpline

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.data.resolution import find_distinct_values
from gamr.search.algebra import compute_whitening
from gamr.search.rules.thresholds import NEW_DIRECTION_TOLERANCE, SPAN_RANK_TOLERANCE

# A natural spline with two knots is a line.
LINE_KNOT_COUNT = 2


def build_span(values: EncodedValues, knot_count: int = LINE_KNOT_COUNT) -> FloatArray:
    """Return the span of a factor's levels, or that of ``s(x, bs="cr", k=knot_count)``."""
    if isinstance(values, Factor):
        indicators = values.codes[:, None] == np.unique(values.codes)
        return orthonormalize_centred(indicators.astype(np.float64))
    distinct = find_distinct_values(values)
    if len(distinct) == 1:
        return np.empty((len(values), 0))
    low, width = distinct[0], distinct[-1] - distinct[0]
    x = (values - low) / width
    if (knot_count := min(knot_count, len(distinct))) == LINE_KNOT_COUNT:
        return orthonormalize_centred(x[:, None])
    knots = np.unique(np.quantile((distinct - low) / width, np.linspace(0, 1, knot_count)))
    return orthonormalize_centred(CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(x))


def build_product_span(spans: Sequence[FloatArray]) -> FloatArray:
    """Return the span of the columns of ``spans``, and of their products across any two."""
    products = (
        (first[:, :, None] * second[:, None]).reshape(len(first), -1)
        for first, second in combinations(spans, 2)
    )
    return orthonormalize_centred(np.hstack([*spans, *products]))


def orthonormalize_centred(columns: FloatArray) -> FloatArray:
    """Return an orthonormal basis of the centred ``columns``."""
    centred = columns - columns.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    basis = centred / np.where(norms > 0, norms, 1)
    # With many rows, two passes over the Gram matrix take a fraction of the time of one SVD.
    for _ in range(2):
        basis = orthonormalize_by_gram(basis, SPAN_RANK_TOLERANCE)
    return np.asarray(basis)


def orthonormalize_by_gram(columns: FloatArray, tolerance: float) -> FloatArray:
    """Return an orthonormal basis of ``columns``, without eigenvalues up to ``tolerance``."""
    return np.asarray(columns @ compute_whitening(columns.T @ columns, tolerance))


def remove_directions(span: FloatArray, other: FloatArray) -> FloatArray:
    """Return an orthonormal basis of what the orthonormal ``span`` adds to that of ``other``."""
    return orthonormalize_by_gram(span - other @ (other.T @ span), NEW_DIRECTION_TOLERANCE)


def compute_overlap(first: FloatArray, second: FloatArray) -> float:
    """Return the largest squared canonical correlation between two orthonormal bases."""
    cosines = second.T @ first
    return float(np.linalg.eigvalsh(cosines.T @ cosines).max(initial=0))
