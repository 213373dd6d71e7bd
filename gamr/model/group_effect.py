"""A random intercept for the ``groups`` of a fit. Predictions are for a typical group."""

from dataclasses import replace

import pandas as pd

from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.prediction.encoding import GROUP_COLUMN

GROUP_TERM = f"s(`{GROUP_COLUMN}`, bs = 're')"


def add_group_column(dataset: Dataset) -> Dataset:
    """Return ``dataset`` with the column that `GROUP_TERM` reads: the rank of each group label."""
    assert dataset.groups is not None
    if GROUP_COLUMN in dataset.frame:
        raise InputError(f"The column name {GROUP_COLUMN!r} is reserved for groups. Rename it.")
    ranks, labels = pd.factorize(dataset.groups, sort=True)
    if not 1 < len(labels) < len(ranks):
        raise InputError(
            "A random intercept needs at least two groups, and a group with several rows. "
            "Correct groups, or omit it."
        )
    return replace(dataset, frame=dataset.frame.assign(**{GROUP_COLUMN: pd.Categorical(ranks)}))


def add_group_term(base: str | None) -> str:
    """Return the ``base`` parameter with `GROUP_TERM` added."""
    if not isinstance(base, str):
        return GROUP_TERM if base is None else base  # compile_base_formula rejects other types.
    return f"{base}\n+ {GROUP_TERM}"
