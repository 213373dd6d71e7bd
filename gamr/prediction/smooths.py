"""The fitted function of any mgcv smooth, evaluated by numpy.

A smooth is a weighted sum of the products of a few bases, with one function from each.
`gamr.model.predictor.smooth_forms.describe_smooths` derives the fields from mgcv's model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gamr.prediction.piecewise import Array, PiecewiseBasis
from gamr.prediction.radial import RadialBasis

# Rows are evaluated in chunks whose intermediate arrays have this many cells, to stay in the cache.
MAX_CHUNK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class LinearBasis:
    """The one function that is ``variable`` itself, as in a random slope."""

    variable: str

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Build the basis from ``fields``, an item of a smooth's ``bases``."""
        return cls(*fields["variables"])

    def evaluate(self, variables: Mapping[str, Array]) -> Array:
        """Return an array with one row, and a column for each of ``variables``."""
        return np.array(variables[self.variable], np.float64, ndmin=2)


type Basis = PiecewiseBasis | RadialBasis | LinearBasis
BASIS_TYPES: dict[str, type[Basis]] = {
    "piecewise": PiecewiseBasis,
    "radial": RadialBasis,
    "linear": LinearBasis,
}


@dataclass(frozen=True, eq=False)
class SmoothForm:
    """One smooth with its coefficients.

    Attributes
    ----------
    label : str
        mgcv's label.
    variables : tuple of str
        mgcv's text of each variable that `evaluate` reads, with ``by``.
    levels : dict
        For each variable that is a factor, the levels that its codes index.
    bases : tuple
        The bases of the numeric variables.
    factors : dict
        For each factor other than ``by``, the index in ``weights`` of each code, or -1.
    weights : ndarray
        An axis for each of ``bases``, then one for each of ``factors``.
    constant : float
        Added to the sum, before ``by`` applies.
    by : str or None
        The variable that multiplies the smooth.
    by_code : int or None
        If ``by`` is a factor, the code of the level at which the smooth is not 0.
    """

    label: str
    variables: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    bases: tuple[Basis, ...]
    factors: dict[str, Array]
    weights: Array
    constant: float
    by: str | None
    by_code: int | None

    def evaluate(self, variables: Mapping[str, Array]) -> Array:
        """Return the smooth's value for each row, in a new array.

        ``variables`` has an array for each of `SmoothForm.variables`. A factor has integer codes,
        where -1 is a new level and gives 0. Matrices are summed over their columns.
        """
        first = variables[self.variables[0]]
        if first.shape == (1,) and self.curve is not None:
            return np.array([self.curve.evaluate_scalar(first.item()) + self.constant])
        arrays = {name: variables[name] for name in self.variables}
        if all(array.ndim == 1 for array in arrays.values()):
            return self._evaluate_vectors(arrays)
        matrices = np.broadcast_arrays(*(x if x.ndim > 1 else x[:, None] for x in arrays.values()))
        values = self._evaluate_vectors(dict(zip(arrays, map(np.ravel, matrices), strict=True)))
        return np.asarray(values.reshape(matrices[0].shape).sum(axis=1))

    @cached_property
    def _is_contracted(self) -> bool:
        """Whether the only basis has one function, which is the smooth."""
        return len(self.bases) == 1 and self.weights.shape == (1,) and self.weights[0] == 1

    @cached_property
    def curve(self) -> PiecewiseBasis | None:
        """The only basis, if the smooth is one curve without ``by``."""
        basis = self.bases[0] if self._is_contracted and self.by is None else None
        return basis if isinstance(basis, PiecewiseBasis) else None

    def _evaluate_vectors(self, variables: Mapping[str, Array]) -> Array:
        if self.by is None:
            return self._sum_chunks(variables)
        by = variables[self.by]
        if self.by_code is None:
            return np.asarray(self._sum_chunks(variables) * by)
        values = np.zeros(len(by))
        rows = np.flatnonzero(by == self.by_code)
        if len(rows):
            values[rows] = self._sum_chunks({name: x[rows] for name, x in variables.items()})
        return values

    @cached_property
    def _chunk_size(self) -> int:
        shape = self.weights.shape[: len(self.bases)]
        cell_count = np.prod(shape if self.factors else shape[1:], initial=1)
        return max(MAX_CHUNK_CELLS // int(max(cell_count, *shape, 1)), 1)

    def _sum_chunks(self, variables: Mapping[str, Array]) -> Array:
        row_count, size = len(variables[self.variables[0]]), self._chunk_size
        if row_count <= size:
            return self._sum_products(variables)
        chunks = (
            {name: x[start : start + size] for name, x in variables.items()}
            for start in range(0, row_count, size)
        )
        return np.concatenate([self._sum_products(chunk) for chunk in chunks])

    def _sum_products(self, variables: Mapping[str, Array]) -> Array:
        functions = [basis.evaluate(variables) for basis in self.bases]
        if self._is_contracted:
            return np.asarray(functions[0][0] + self.constant)
        indices = [table.take(variables[name]) for name, table in self.factors.items()]
        if indices:
            selection: Any = (..., *indices)
            values: Array = self.weights[selection]
        else:
            first = functions.pop(0)
            values = self.weights.reshape(len(first), -1).T @ first
            values = values.reshape(*self.weights.shape[1:], first.shape[1])
        for function in functions:
            values = np.einsum("i...n,in->...n", values, function)
        values += self.constant
        for index in indices:
            values[index < 0] = 0
        return values


def build_smooth_form(fields: Mapping[str, Any]) -> SmoothForm:
    """Build a smooth from ``fields``, an item of the result of ``describe_smooths``."""
    bases = fields["bases"]
    numeric_axes = [axis for axis, basis in enumerate(bases) if basis["kind"] != "factor"]
    factor_axes = [axis for axis, basis in enumerate(bases) if basis["kind"] == "factor"]
    names = [name for basis in bases for name in basis["variables"]]
    return SmoothForm(
        label=fields["label"],
        variables=tuple(dict.fromkeys(names if fields["by"] is None else [*names, fields["by"]])),
        levels={name: tuple(levels) for name, levels in fields["levels"].items()},
        bases=tuple(BASIS_TYPES[bases[i]["kind"]].from_fields(bases[i]) for i in numeric_axes),
        # The code -1 selects the appended index.
        factors={
            bases[i]["variables"][0]: np.array([*bases[i]["indices"].tolist(), -1], np.intp)
            for i in factor_axes
        },
        weights=np.ascontiguousarray(fields["weights"].transpose(numeric_axes + factor_axes)),
        constant=float(fields["constant"]),
        by=fields["by"],
        by_code=fields["by_code"],
    )
