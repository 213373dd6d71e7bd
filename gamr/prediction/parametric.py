"""A parametric term as a table of coefficients, with one axis for each of its variables."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.prediction.expressions import Columns


class ParametricForm:
    """The product of numbers, matrices and factors, whose contrasts ``coefficients`` includes.

    Parameters
    ----------
    fields : mapping
        "factors" and "numeric" have R's texts of the variables. "coefficients" has an axis for the
        levels of each factor, and then one for the columns of each numeric variable.
    """

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.factors = tuple(fields["factors"])
        self.numeric = tuple(fields["numeric"])
        self.coefficients = np.asarray(fields["coefficients"], dtype=float)
        if self.coefficients.ndim != len(self.factors) + len(self.numeric):
            raise ValueError("A term's coefficients must have one axis for each variable.")

    def evaluate(self, variables: Columns) -> FloatArray:
        """Return the term's value for each row of ``variables``."""
        # A logical variable is a factor whose codes are floats.
        codes = tuple(variables[name].astype(np.intp, copy=False) for name in self.factors)
        values = self.coefficients[codes] if codes else self.coefficients[None]
        for name in self.numeric:
            # The transposes put the rows last, where they broadcast.
            if (x := variables[name]).ndim == 1:
                values = (values[:, 0].T * x).T
            else:
                products = (values[:, index].T * column for index, column in enumerate(x.T))
                values = reduce(np.add, products).T
        return values
