"""The conditions for a search of a sample of the rows."""

from dataclasses import replace

import numpy as np

from gamr.errors import InputError
from gamr.search.constraints import Constraints
from gamr.search.space import SearchSpace


def check_target_varies(space: SearchSpace) -> SearchSpace:
    """Return ``space``, a sample of rows, or raise InputError if its target is constant."""
    if not np.ptp(space.data.y, axis=0).any():
        raise InputError(
            f"The target is the same in all {space.n_rows:,} rows that were sampled for a search. "
            "Sample a larger fraction of the rows."
        )
    classes = space.data.classes
    if classes is not None and (class_count := len(np.unique(space.data.y))) < len(classes):
        raise InputError(
            f"The {space.n_rows:,} rows that were sampled for a search have {class_count} of the "
            f"{len(classes)} classes. Sample a larger fraction of the rows, or merge rare classes."
        )
    return space


def restrict_constraints(constraints: Constraints, space: SearchSpace) -> Constraints:
    """Remove from ``constraints.keep`` the features that are constant on the rows of ``space``."""
    keep = [name for name in constraints.keep if space.find_subset([name])]
    return replace(constraints, keep=keep)
