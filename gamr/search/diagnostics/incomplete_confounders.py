"""The imputed rows of the omitted features that can confound a kept or base term.

An indicator does not adjust its rows for confounding, so an augmented model that included them
would keep much of the bias that it is meant to reveal.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gamr._r import Factor
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.data.columns import EncodedValues, to_floats
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset

# Deciles detect a relation that is not monotone, and cost few degrees of freedom.
BIN_COUNT = 10
# A false positive costs only precision, so this is the usual level, before Bonferroni's.
ALPHA = 0.05


def find_incomplete_confounders(
    space: SearchSpace, indices: Subset, effects: Sequence[FloatArray]
) -> dict[int, BoolArray]:
    """Return the observed rows of each incomplete candidate that predicts one of ``effects``.

    ``indices`` are the candidates to test, and ``effects`` has a term's value at each row.
    """
    values, tests = space.data.values, []
    for index in indices:
        for term in space.candidates[index].terms:
            if not term.indicator_aliases:
                continue
            is_observed = ~np.any([to_floats(values[a]) for a in term.indicator_aliases], axis=0)
            tests += [
                (index, is_observed, _compute_anova_p_value(values[alias], effect, is_observed))
                for alias in term.column_aliases
                if alias not in term.indicator_aliases
                for effect in effects
            ]
    return {index: mask for index, mask, p_value in tests if p_value * len(tests) < ALPHA}


def _compute_anova_p_value(values: EncodedValues, effect: FloatArray, mask: BoolArray) -> float:
    """Test whether the mean of ``effect`` differs between bins of ``values``, within ``mask``."""
    response = pd.Series(effect[mask])
    groups = response.groupby(_assign_bins(values)[mask])
    df, residual_df = groups.ngroups - 1, len(response) - groups.ngroups
    if min(df, residual_df) < 1 or response.nunique() < 2:
        return 1.0
    means = groups.transform("mean")
    between, within = np.sum((means - response.mean()) ** 2), np.sum((response - means) ** 2)
    return float(fdtrc(df, residual_df, between * residual_df / (within * df))) if within else 0.0


def _assign_bins(values: EncodedValues) -> IndexArray:
    if isinstance(values, Factor):
        return values.codes.astype(np.intp)
    levels, codes = np.unique(values, return_inverse=True)
    return np.asarray(codes * BIN_COUNT // len(levels))
