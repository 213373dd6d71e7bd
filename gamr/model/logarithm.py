"""The logarithm of a non-negative column, as a term reads it."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Self

import numpy as np

from gamr._utils.typing import FloatArray

# The constants appear in a term's label, so they are short. Rounding down leaves every training
# value at or above the floor.
ROUNDING = Context(prec=3, rounding=ROUND_FLOOR)
# A zero is then just below the small positive values, instead of far from all of them.
SHIFT_QUANTILE = 0.1


@dataclass(frozen=True, slots=True)
class Logarithm:
    """``log(max(x, floor) + shift)``, which is finite for every new value of x."""

    floor: float
    shift: float

    @classmethod
    def from_values(cls, values: FloatArray) -> Self:
        """Return the logarithm for the training ``values``, which are non-negative and vary."""
        if (minimum := values.min()) > 0:
            return cls(_round_down(minimum), 0)
        return cls(0, _round_down(np.quantile(values[values > 0], SHIFT_QUANTILE)))

    def transform_values(self, values: FloatArray) -> FloatArray:
        """Return the logarithm of ``values``."""
        return np.asarray(np.log(np.maximum(values, self.floor) + self.shift))

    def format_call(self, variable: str) -> str:
        """Return the R expression for ``variable``, exactly as R deparses it in a label."""
        shift = f" + {format_r_number(self.shift)}" if self.shift else ""
        return f"log(pmax({variable}, {format_r_number(self.floor)}){shift})"


def _round_down(value: float) -> float:
    return float(ROUNDING.create_decimal(f"{value:.15g}"))


def format_r_number(value: float) -> str:
    """Return ``value`` as R deparses it: in the shorter notation, and positional in a tie."""
    positional = np.format_float_positional(value, trim="-")
    return min(positional, np.format_float_scientific(value, trim="-", exp_digits=2), key=len)
