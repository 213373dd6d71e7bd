"""The p-values of mgcv's ``k.check``, from the same random draws.

``k.check`` takes most of the time of a small fit, because it draws the same permutations for every
fit and tests every smooth. Here they are drawn once, and counting stops at a given threshold.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gamr import _r
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import EncodedValues
from gamr.model.terms import SizedTerms, Term
from gamr.search.space import SearchSpace
from gamr.search.tuning import (
    K_CHECK_BATCH_SIZE,
    K_CHECK_LEVEL,
    K_CHECK_MAX_ROWS,
    K_CHECK_PERMUTATIONS,
)


class KCheck:
    """A permutation test for serial correlation of residuals along the column of a smooth."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._data = space.data
        self._permutations: list[NDArray[np.int16]] = []
        self._rng_state: NDArray[np.int32] | None = None

    def compute_p_values(
        self,
        sized_terms: SizedTerms,
        residuals: FloatArray,
        terms: Collection[Term],
        threshold: float = K_CHECK_LEVEL,
    ) -> dict[Term, float]:
        """Return the p-value of each of ``terms``, given the ``residuals`` of ``sized_terms``.

        A p-value of ``threshold`` or more is only a lower bound.
        """
        if not terms:
            return {}
        rows = self._compute_canonical_order(sized_terms)[self._sampled_rows]
        residuals = residuals[rows]
        smooths = [term for term, _ in sized_terms if term.is_smooth]
        p_values = {}
        for term in terms:
            order = np.argsort(_to_sort_key(self._data.values[term.alias])[rows], kind="stable")
            statistic = _sum_squared_differences(residuals[order])
            permutations, lower_count = self._get_permutations(smooths.index(term)), 0
            for start in range(0, K_CHECK_PERMUTATIONS, K_CHECK_BATCH_SIZE):
                permuted = residuals.take(permutations[start : start + K_CHECK_BATCH_SIZE])
                lower_count += int(np.count_nonzero(_sum_squared_differences(permuted) < statistic))
                if lower_count / K_CHECK_PERMUTATIONS >= threshold:
                    break
            p_values[term] = lower_count / K_CHECK_PERMUTATIONS
        return p_values

    def _compute_canonical_order(self, sized_terms: SizedTerms) -> IndexArray:
        """Sort the rows by the target, the columns of ``sized_terms``, the weights and offset."""
        data = self._data
        if self._space.fit_options.is_bam:
            # Sorting so many rows is slow, and they are already ordered by content.
            return np.arange(data.n_rows)
        aliases = {term.alias for term, _ in sized_terms}
        y, *weights_and_offset = data.response.values()
        columns = [_to_sort_key(data.values[alias]) for alias in data.values if alias in aliases]
        return np.lexsort([*np.atleast_2d(y.T), *columns, *weights_and_offset][::-1])

    @cached_property
    def _sampled_rows(self) -> IndexArray:
        reply = _r.call("draw_k_check_rows", n_rows=self._data.n_rows, max_rows=K_CHECK_MAX_ROWS)
        self._rng_state = reply["state"]
        return np.asarray(reply["rows"] - 1, dtype=np.intp)

    def _get_permutations(self, smooth_index: int) -> NDArray[np.int16]:
        while len(self._permutations) <= smooth_index:
            reply = _r.call(
                "draw_k_check_permutations",
                n_rows=len(self._sampled_rows),
                n_permutations=K_CHECK_PERMUTATIONS,
                state=self._rng_state,
            )
            self._rng_state = reply["state"]
            permutations = (reply["permutations"] - 1).astype(np.int16)
            self._permutations.append(permutations.reshape(K_CHECK_PERMUTATIONS, -1))
        return self._permutations[smooth_index]


def _to_sort_key(values: EncodedValues) -> FloatArray:
    if not isinstance(values, _r.Factor):
        return values
    return np.argsort(np.argsort(values.levels)).astype(np.float64)[values.codes]


def _sum_squared_differences(residuals: FloatArray) -> FloatArray:
    differences = np.diff(residuals)
    return np.asarray(np.vecdot(differences, differences))
