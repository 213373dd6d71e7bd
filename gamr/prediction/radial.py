"""Bases that are sums of a kernel of the distance to each knot, plus a polynomial."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import pi
from typing import Any, Self

import numpy as np

from gamr.prediction.piecewise import Array

# Kernels are evaluated in chunks of this many distances, which fit in the processor's cache.
MAX_KERNEL_CELLS = 30_000
TINY = float(np.finfo(np.float64).tiny)
# The polynomial that multiplies exp(-r) in each of mgcv's Matérn correlations, highest power first.
MATERN_POLYNOMIALS = {3: (1, 1), 4: (1 / 3, 1, 1), 5: (1 / 15, 0.4, 1, 1)}
# Wahba's spherical kernel of each order is (a(w) log(1 + 1 / sqrt(w)) + b(w) sqrt(w) + c(w)) /
# (2 pi d), where w is the squared half chord. These are a, b, c and d, as mgcv computes them.
WAHBA_POLYNOMIALS = {
    1: ((2, 0), (-2,), (1 / 2,), 1),
    2: ((6, -2, 0), (-6, 0), (3, 1 / 6), 2),
    3: ((60, -36, 0, 0), (-60, 16, 0), (30, -3, 1 / 4), 18),
    4: ((70, -60, 6, 0, 0), (-70, 110 / 3, 0, 0), (35, -12.5, -1 / 3, 1 / 20), 24),
}
# The dilogarithm as a series in u = -log(1 - x): u - u^2 / 4 + u^3 p(u^2), where p has the
# coefficients B(2k) / (2k + 1)! of the Bernoulli numbers B. Seven reach 1e-16 for x <= 1 / 2.
DILOGARITHM_SERIES = (
    *(1 / 1120863744000, -691 / 16999766784000, 1 / 526901760, -1 / 10886400),
    *(1 / 211680, -1 / 3600, 1 / 36),
)


def _compute_power_kernel(squares: Array, exponent: float) -> Array:
    """Return r^exponent for the squared distances r^2, times log(r) if ``exponent`` is even."""
    values: Array = np.sqrt(squares) if exponent % 2 else 0.5 * np.log(squares + TINY)
    for _ in range(int(exponent) // 2):
        values *= squares
    return values


def _compute_correlation(squares: Array, order: float, scale: float, exponent: float) -> Array:
    r = np.sqrt(squares) / scale
    if order == 1:
        return np.asarray((1 - 1.5 * r + 0.5 * r**3) * (r <= 1))
    factor = 1.0 if order == 2 else np.polyval(MATERN_POLYNOMIALS[int(order)], r)
    return np.asarray(factor * np.exp(-(r**exponent) if order == 2 else -r))


def _compute_dilogarithm(x: Array) -> Array:
    smaller = np.maximum(np.minimum(x, 1 - x), TINY)
    u = -np.log1p(-smaller)
    series = u * (1 - u / 4 + u * u * np.polyval(DILOGARITHM_SERIES, u * u))
    return np.asarray(np.where(x <= 0.5, series, pi**2 / 6 + u * np.log(smaller) - series))


def _compute_sphere_kernel(squares: Array, order: float) -> Array:
    """Return the kernel of ``bs="sos"`` for the squared chords ``squares`` of the unit sphere."""
    if order == -2:
        return np.asarray(-np.sqrt(squares))
    if order == -1:
        return _compute_power_kernel(squares, 2) / (8 * pi)
    w = np.clip(squares / 4, TINY, 1)
    if order == 0:
        return np.asarray((1 - pi**2 / 6 + _compute_dilogarithm(1 - w)) / (4 * pi))
    a, b, c, divisor = WAHBA_POLYNOMIALS[int(order)]
    root = np.sqrt(w)
    values = np.polyval(a, w) * np.log1p(1 / root) + np.polyval(b, w) * root + np.polyval(c, w)
    return np.asarray(values / (2 * pi * divisor))


KERNELS: dict[str, Callable[..., Array]] = {
    "power": _compute_power_kernel,
    "correlation": _compute_correlation,
    "sphere": _compute_sphere_kernel,
}


def _convert_to_cartesian(degrees: Array) -> Array:
    """Return the three coordinates on the unit sphere of a row of latitudes and of longitudes."""
    latitude, longitude = np.radians(degrees)
    radius = np.cos(latitude)
    return np.array([radius * np.sin(longitude), radius * np.cos(longitude), np.sin(latitude)])


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """A thin plate, Duchon, Gaussian process or spherical basis.

    Attributes
    ----------
    variables : tuple of str
        mgcv's text of each variable.
    shift : ndarray
        Subtracted from the variables.
    kernel : str
        A key of ``KERNELS``.
    parameters : dict
        The keyword arguments of the kernel.
    knots : ndarray of shape (dimension, knot_count)
        On the sphere, these and the monomials are in Cartesian coordinates.
    weights : ndarray of shape (knot_count, function_count)
        The weight of each knot's kernel.
    powers : ndarray of shape (monomial_count, dimension)
        The exponents of each monomial.
    polynomial_weights : ndarray of shape (monomial_count, function_count)
        The weight of each monomial.
    """

    variables: tuple[str, ...]
    shift: Array
    kernel: str
    parameters: dict[str, float]
    knots: Array
    weights: Array
    powers: Array
    polynomial_weights: Array

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Build the basis from ``fields``, an item of a smooth's ``bases``."""
        knots = np.ascontiguousarray(fields["knots"].T)
        return cls(
            tuple(fields["variables"]),
            fields["shift"],
            fields["kernel"],
            dict(fields["parameters"]),
            _convert_to_cartesian(knots) if fields["kernel"] == "sphere" else knots,
            np.ascontiguousarray(fields["weights"]),
            fields["powers"],
            np.ascontiguousarray(fields["polynomial_weights"]),
        )

    def evaluate(self, variables: Mapping[str, Array]) -> Array:
        """Return an array with a row for each function and a column for each of ``variables``."""
        points = np.array([variables[name] for name in self.variables]) - self.shift[:, None]
        if self.kernel == "sphere":
            points = _convert_to_cartesian(points)
        values: Array = (points ** self.powers[:, :, None]).prod(axis=1).T @ self.polynomial_weights
        chunk_size = max(MAX_KERNEL_CELLS // len(self.weights), 1)
        for start in range(0, len(values), chunk_size):
            rows = slice(start, start + chunk_size)
            differences = points[:, rows, None] - self.knots[:, None]
            squares = np.einsum("dij,dij->ij", differences, differences)
            values[rows] += KERNELS[self.kernel](squares, **self.parameters) @ self.weights
        return values.T
