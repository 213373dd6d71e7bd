"""The rows of new data that hold a missing value or a sentinel value."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gamr._utils.typing import BoolArray, FloatArray
from gamr.errors import InputError
from gamr.prediction.columns import UNSEEN_HINT
from gamr.prediction.tables import Table

type MissingCode = tuple[str, Hashable]
"""A column name, and one of its sentinel values or None for a missing value."""


class MissingMasks(NamedTuple):
    """By column name: the rows to impute, the rows of unseen sentinels, and the indicators."""

    imputed: dict[str, BoolArray]
    unseen: dict[str, BoolArray]
    indicators: dict[str, FloatArray]


@dataclass(frozen=True)
class MissingValueRules:
    """The missing and sentinel values of the training data, and their treatment.

    Attributes
    ----------
    special_values : dict
        The declared sentinel values, by column name.
    imputation_values : dict
        The value to impute in each column that had missing or sentinel values in training. It is
        None if the column had no other values.
    indicators : dict
        The codes of each indicator column. Codes that occur in exactly the same training rows have
        one indicator, whose value in a new row is the fraction of those codes that are present.
    """

    special_values: dict[str, tuple[Hashable, ...]] = field(default_factory=dict)
    imputation_values: dict[str, Any] = field(default_factory=dict)
    indicators: dict[str, tuple[MissingCode, ...]] = field(default_factory=dict)

    @cached_property
    def _indicators_by_column(self) -> dict[str, dict[str, MissingCode]]:
        indicators: dict[str, dict[str, MissingCode]] = {}
        for indicator_name, codes in self.indicators.items():
            for code in codes:
                indicators.setdefault(code[0], {})[indicator_name] = code
        return indicators

    def get_indicators(self, column_name: str) -> dict[str, MissingCode]:
        """Return the codes of the column ``column_name``, by indicator name."""
        return dict(self._indicators_by_column.get(column_name, {}))

    def get_source_columns(self, name: str) -> tuple[str, ...]:
        """Return the input columns from which the transformed column ``name`` is computed."""
        codes = self.indicators.get(name, [(name, None)])
        return tuple(dict.fromkeys(column_name for column_name, _ in codes))

    def find_masks(self, table: Table, names: Collection[str], allow_unseen: bool) -> MissingMasks:
        """Return the masks of the columns ``names`` of ``table``.

        A sentinel value that training lacked raises InputError, unless ``allow_unseen``.
        """
        masks = MissingMasks({}, {}, {})
        matches: dict[str, list[BoolArray]] = {name: [] for name in self.indicators}
        for name in names:
            if name not in self.special_values and name not in self.imputation_values:
                continue
            vector, indicators = table.read_vector(name), self.get_indicators(name)
            for indicator_name, (_, value) in indicators.items():
                matches[indicator_name].append(mask := vector.find_value(value))
                masks.imputed[name] = mask | masks.imputed.get(name, False)
            seen_values = [value for _, value in indicators.values()]
            for value in self.special_values.get(name, ()):
                if value in seen_values or not (mask := vector.find_value(value)).any():
                    continue
                if not allow_unseen:
                    raise InputError(
                        f"Column {name!r} contains the special value {value!r}, which did not "
                        "occur in the training data, so the model has no estimate for it. Recode "
                        f"it, or refit on data that includes it. {UNSEEN_HINT}"
                    )
                masks.unseen[name] = mask | masks.unseen.get(name, False)
        for name, code_masks in matches.items():
            if code_masks:
                total = np.add.reduce(code_masks, dtype=np.float64)
                masks.indicators[name] = total / len(code_masks)
        return masks
