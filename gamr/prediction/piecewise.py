"""Piecewise polynomial bases of one variable."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]

# From this many rows, a lookup in equal cells is faster than a binary search for each row.
MIN_LOOKUP_ROWS = 500
# With this many cells for each break, few cells hold two breaks and the lookup stays in the cache.
CELLS_PER_BREAK = 16


@dataclass(frozen=True, eq=False)
class PiecewiseBasis:
    """Functions that are polynomials between common breaks, and beyond the first and the last.

    Attributes
    ----------
    variable : str
        mgcv's text of the variable.
    center : float
        Subtracted from the variable before ``breaks`` and ``period`` apply.
    breaks : ndarray of shape (break_count,)
        In increasing order.
    coefficients : ndarray of shape (degree + 1, function_count, break_count + 1)
        By increasing power of the distance from a piece's left break. The first piece has no left
        break, and uses its right one.
    period : tuple of float or None
        The two ends of a cyclic basis.
    """

    variable: str
    center: float
    breaks: Array
    coefficients: Array
    period: tuple[float, float] | None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Build the basis from ``fields``, an item of a smooth's ``bases``."""
        (variable,) = fields["variables"]
        period = fields["period"]
        return cls(
            variable,
            float(fields["center"]),
            fields["breaks"],
            np.ascontiguousarray(fields["coefficients"]),
            None if period is None else (float(period[0]), float(period[1])),
        )

    def evaluate(self, variables: Mapping[str, Array]) -> Array:
        """Return an array with a row for each function and a column for each of ``variables``."""
        x = np.subtract(variables[self.variable], self.center, dtype=np.float64)
        if self.period is not None:
            start, end = self.period
            x = np.where((x < start) | (x > end), start + (x - start) % (end - start), x)
        pieces = self._find_pieces(x)
        x -= self._origins.take(pieces)
        values: Array = self.coefficients[-1].take(pieces, axis=1)
        for coefficients in self.coefficients[-2::-1]:
            values *= x
            values += coefficients.take(pieces, axis=1)
        return values

    def evaluate_scalar(self, x: float) -> float:
        """Return the first function at ``x``, with the same rounding as `evaluate`."""
        x -= self.center
        if self.period is not None and not self.period[0] <= x <= self.period[1]:
            x = self.period[0] + (x - self.period[0]) % (self.period[1] - self.period[0])
        breaks = self._break_list
        piece = bisect_right(breaks, x)
        x -= breaks[piece - 1 if piece else 0]
        value = 0.0
        for coefficient in self.coefficients[::-1, 0, piece].tolist():
            value = value * x + coefficient
        return value

    @cached_property
    def _break_list(self) -> list[float]:
        return list(self.breaks.tolist())

    @cached_property
    def _origins(self) -> Array:
        return np.concatenate([self.breaks[:1], self.breaks])

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        """The first piece of each cell, or -1 if it has several breaks, and each piece's end."""
        cell_count = CELLS_PER_BREAK * len(self.breaks) + 1
        counts = np.bincount(self._find_cells(self.breaks), minlength=cell_count)
        # No value is at least NaN, so none passes the end of the last piece.
        return np.where(counts > 1, -1, counts.cumsum() - counts), np.append(self.breaks, np.nan)

    def _find_cells(self, x: Array) -> Array:
        start, last_cell = self.breaks[0], CELLS_PER_BREAK * len(self.breaks)
        cells: Array = (x - start) * (last_cell / (self.breaks[-1] - start))
        # Unlike clip, fmin and fmax turn NaN into a valid cell.
        return np.fmin(np.fmax(cells, 0.0, out=cells), last_cell, out=cells).astype(np.intp)

    def _find_pieces(self, x: Array) -> Array:
        if len(x) < MIN_LOOKUP_ROWS:
            return self.breaks.searchsorted(x, "right")
        first_pieces, ends = self._lookup
        pieces: Array = first_pieces.take(self._find_cells(x))
        pieces += x >= ends.take(pieces)
        ambiguous = np.flatnonzero(pieces < 0)
        pieces[ambiguous] = self.breaks.searchsorted(x[ambiguous], "right")
        return pieces
