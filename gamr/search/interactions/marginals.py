"""Small bases of single features, whose products span the interactions that are screened."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import EncodedValues
from gamr.search.rules.spans import build_span, orthonormalize_centred

# A cubic follows one period of a sine, and gives a numeric pair only 9 degrees of freedom.
MAX_DEGREE = 3
# The product of two correlated cubics is close to a main effect of degree 6, which must be removed.
MAIN_EFFECT_KNOT_COUNT = 7
# Rarer levels are pooled, which limits a pair of factors to 121 products.
MAX_LEVEL_COUNT = 12


@dataclass(frozen=True, eq=False)
class MarginalBasis:
    """The functions of one feature.

    Attributes
    ----------
    functions : ndarray of shape (n_rows, n_functions)
        Centred and orthonormal: polynomials in the rank of a numeric column, so that outliers have
        no leverage, or contrasts of a factor.
    degrees : ndarray of shape (n_functions,)
        The degree of each polynomial; 1 for a contrast.
    main_effect : ndarray of shape (n_rows, n_columns)
        Columns that span ``functions``, a spline of the column and its missing-value indicators.
    """

    functions: FloatArray
    degrees: IndexArray
    main_effect: FloatArray

    @classmethod
    def from_values(cls, values: EncodedValues, *indicators: EncodedValues) -> Self:
        """Return the basis of a column with ``values``; it is empty if they are constant."""
        spans = [build_span(indicator) for indicator in indicators]
        if isinstance(values, Factor):
            functions = build_span(_pool_rare_levels(values))
            degrees = np.ones(functions.shape[1], dtype=np.intp)
        else:
            ranks = pd.Series(values).rank(pct=True).to_numpy()
            degrees = np.arange(1, min(MAX_DEGREE + 1, len(np.unique(ranks))))
            functions = np.linalg.qr(np.vander(ranks, len(degrees) + 1, increasing=True))[0][:, 1:]
            spans.append(build_span(values, MAIN_EFFECT_KNOT_COUNT))
        return cls(functions, degrees, orthonormalize_centred(np.hstack([functions, *spans])))

    def multiply_functions(self, other: Self) -> tuple[FloatArray, IndexArray]:
        """Return each function times each function of ``other``, and the larger of the degrees."""
        products = self.functions.T[:, None] * other.functions.T[None]
        degrees = np.maximum.outer(self.degrees, other.degrees).ravel()
        return products.reshape(len(degrees), -1).T, degrees


def _pool_rare_levels(values: Factor) -> Factor:
    order = np.argsort(-np.bincount(values.codes), kind="stable")
    codes = np.minimum(np.argsort(order), MAX_LEVEL_COUNT - 1)[values.codes].astype(np.int32)
    return Factor(codes, values.levels[:MAX_LEVEL_COUNT], values.ordered)
