"""Detection of the columns that cannot be candidate features."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import comb, lgamma, log

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, EncodedValues
from gamr.data.resolution import find_distinct_values

# Each level adds a coefficient to every fit of a subset that contains the column.
MAX_CANDIDATE_LEVELS = 500
# A smooth with k = 10 can reproduce this many changes of class along a column.
MAX_CLASS_CHANGES = 8
# So few changes count as separation only if their probability under a random order is below 1e-6.
MIN_NEGATIVE_LOG_PROBABILITY = log(1e6)


class ExclusionReason(Enum):
    """The reason why a column is not a candidate."""

    BASE_TERM = auto()
    CONSTANT = auto()
    IDENTIFIER = auto()
    TOO_MANY_LEVELS = auto()
    ROW_NUMBER = auto()
    CONSECUTIVE_INTEGERS = auto()
    SEPARATION = auto()
    DUPLICATE = auto()
    SERIES_INDEX = auto()


@dataclass(frozen=True, slots=True)
class Exclusion:
    """The ``reason`` for excluding a column, and its ``description`` in ``set_aside_``."""

    reason: ExclusionReason
    description: str

    @property
    def is_ambiguous(self) -> bool:
        """Whether the column may be a quantity, such as age or year, which ``keep`` admits."""
        return self.reason in (ExclusionReason.ROW_NUMBER, ExclusionReason.CONSECUTIVE_INTEGERS)

    def __str__(self) -> str:
        return self.description


BASE_TERM_EXCLUSION = Exclusion(ExclusionReason.BASE_TERM, "it is in the base terms")
SERIES_EXCLUSION = Exclusion(ExclusionReason.SERIES_INDEX, "it indexes the AR(1) series")


def describe_exclusions(exclusions: Mapping[str, Exclusion]) -> dict[str, str]:
    """Return the description of each of ``exclusions``, by column name."""
    return {name: exclusion.description for name, exclusion in exclusions.items()}


def format_key_suffix(exclusions: Iterable[Exclusion]) -> str:
    """Return the suffix for the checkpoint keys of tasks on data with ``exclusions``.

    Earlier releases took consecutive integers other than row numbers as candidates, so the results
    that they stored for such data must not match.
    """
    reasons = {exclusion.reason for exclusion in exclusions}
    return " without consecutive integers" * (ExclusionReason.CONSECUTIVE_INTEGERS in reasons)


def find_excluded_columns(
    columns: Sequence[Column],
    values: Mapping[str, EncodedValues],
    classes: FloatArray | None,
    keep: Collection[str],
    n_input_rows: int,
) -> dict[str, Exclusion]:
    """Return the exclusion of each column that cannot be a candidate, by name in column order.

    Parameters
    ----------
    columns : sequence of Column
        The columns to check.
    values : mapping
        The encoded columns, by alias.
    classes : ndarray or None
        The 0/1 response, if it is binary.
    keep : collection of str
        Columns that are never excluded as consecutive integers. Among duplicates, the first of
        these remains, or else the first column.
    n_input_rows : int
        The row count before any rows were dropped.
    """
    exclusions = {}
    first_name_by_content: dict[tuple[bool, bytes], str] = {}
    for column in sorted(columns, key=lambda column: column.name not in keep):
        name, encoded = column.name, values[column.alias]
        is_factor = isinstance(encoded, Factor)
        numbers = pd.factorize(encoded.codes)[0] if isinstance(encoded, Factor) else encoded
        distinct_count = len(pd.unique(numbers))
        is_unique = distinct_count == len(numbers)
        if len(find_distinct_values(numbers)) == 1:
            exclusions[name] = Exclusion(ExclusionReason.CONSTANT, "it is constant")
        elif is_unique and is_factor:
            exclusions[name] = Exclusion(
                ExclusionReason.IDENTIFIER, "it is an identifier, with different text in every row"
            )
        elif is_factor and distinct_count > MAX_CANDIDATE_LEVELS:
            exclusions[name] = Exclusion(
                ExclusionReason.TOO_MANY_LEVELS,
                f"it has {distinct_count:,} categories, and the limit is {MAX_CANDIDATE_LEVELS}",
            )
        elif (
            column.kind == "number"
            and name not in keep
            and _is_consecutive(numbers, is_unique, n_input_rows)
        ):
            exclusions[name] = _create_consecutive_exclusion(numbers, n_input_rows)
        elif classes is not None and separates_classes(numbers, is_factor, classes):
            exclusions[name] = Exclusion(
                ExclusionReason.SEPARATION, "it separates the classes perfectly"
            )
        else:
            original = first_name_by_content.setdefault((is_factor, numbers.tobytes()), name)
            if original != name:
                exclusions[name] = Exclusion(
                    ExclusionReason.DUPLICATE, f"it is a copy of {original!r}"
                )
    return {column.name: exclusions[column.name] for column in columns if column.name in exclusions}


def _is_consecutive(numbers: FloatArray, is_unique: bool, n_input_rows: int) -> bool:
    """Return whether ``numbers`` are from a run of ``n_input_rows`` integers, in any order."""
    span, spacing = np.ptp(numbers), np.spacing(np.abs(numbers).max())
    if spacing > 1:  # Conversion to doubles has merged neighboring integers.
        return bool(span < n_input_rows + spacing)
    return bool(is_unique and span < n_input_rows and not (numbers % 1).any())


def _create_consecutive_exclusion(numbers: FloatArray, n_input_rows: int) -> Exclusion:
    if numbers.min() >= 0 and numbers.max() < n_input_rows + min(numbers.min(), 1):
        return Exclusion(ExclusionReason.ROW_NUMBER, "it is a row number")
    return Exclusion(
        ExclusionReason.CONSECUTIVE_INTEGERS, "it has consecutive integers, like an identifier"
    )


def separates_classes(numbers: FloatArray, is_factor: bool, classes: FloatArray) -> bool:
    """Return whether one term in ``numbers`` could predict ``classes`` without error."""
    _, value_indices = np.unique(numbers, return_inverse=True)
    positive_fractions = np.bincount(value_indices, classes) / np.bincount(value_indices)
    if ((positive_fractions > 0) & (positive_fractions < 1)).any():
        return False
    change_count = np.count_nonzero(np.diff(positive_fractions))
    if is_factor or change_count == 1:
        return True
    if change_count > MAX_CLASS_CHANGES:
        return False
    row_count, positive_count = len(classes), classes.sum()
    log_order_count = (
        lgamma(row_count + 1) - lgamma(positive_count + 1) - lgamma(row_count - positive_count + 1)
    )
    return log_order_count - log(comb(row_count - 1, change_count)) > MIN_NEGATIVE_LOG_PROBABILITY
