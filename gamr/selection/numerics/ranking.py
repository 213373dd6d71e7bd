"""A ranking of scores that does not depend on rounding error."""

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray

# Mathematically equal scores, such as those of duplicate columns, agree to this many digits.
SIGNIFICANT_DIGITS = 10


def argsort_descending(scores: FloatArray) -> IndexArray:
    """Return the indices that sort `scores` in descending order; ties go to the lower index."""
    mantissas, exponents = np.frexp(scores)
    return np.argsort(-np.ldexp(mantissas.round(SIGNIFICANT_DIGITS), exponents), kind="stable")
