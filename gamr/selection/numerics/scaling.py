"""Min-max scaling of encoded columns, for bases that are defined on [0, 1]."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from gamr._r import Factor
from gamr.data.columns import EncodedValues


@dataclass(frozen=True)
class UnitRangeScaler:
    """Maps the training range of each numeric column to [0, 1].

    Attributes
    ----------
    ranges : dict
        The training minimum and maximum of each numeric column, by alias.
    """

    ranges: Mapping[str, tuple[float, float]]

    @classmethod
    def fit(cls, columns: Mapping[str, EncodedValues]) -> Self:
        """Return the scaler of the numeric `columns`."""
        numeric = {alias: v for alias, v in columns.items() if not isinstance(v, Factor)}
        return cls({alias: (values.min(), values.max()) for alias, values in numeric.items()})

    def transform(
        self, columns: Mapping[str, EncodedValues], clip: bool = False
    ) -> dict[str, EncodedValues]:
        """Scale those `columns` that have a range, and pass the others through.

        If `clip` is True, values outside the training range become 0 or 1.
        """
        transformed = dict(columns)
        for alias, values in columns.items():
            if alias in self.ranges and not isinstance(values, Factor):
                low, high = self.ranges[alias]
                scaled = (values - low) / (high - low)
                transformed[alias] = scaled.clip(0, 1) if clip else scaled
        return transformed
