"""Prediction from a linear model that was fitted to `SelectionData.standardized`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.selection.data import SelectionData
from gamr.selection.design import DesignColumn


@dataclass(frozen=True)
class LinearPredictor:
    """A linear or logistic model on columns that are centered at their training means."""

    intercept: float
    means_and_slopes: Mapping[DesignColumn, tuple[float, float]]
    is_logistic: bool

    @classmethod
    def from_standardized(
        cls,
        data: SelectionData,
        columns: Iterable[int],
        slopes: FloatArray,
        intercept: float | None = None,
    ) -> Self:
        """Convert the `slopes` of the standardized `columns` to the original scale.

        If `intercept` is None, the model is a least-squares fit about the mean of the target,
        even if the target is binary.
        """
        means_and_slopes = {}
        for index, slope in zip(columns, slopes, strict=True):
            column = data.layout.columns[index]
            values = column.evaluate(data.values)
            means_and_slopes[column] = (values.mean(), slope / values.std(ddof=1))
        if intercept is None:
            return cls(float(data.y.mean()), means_and_slopes, is_logistic=False)
        return cls(intercept, means_and_slopes, data.is_binary)

    def __call__(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`."""
        eta = np.full(row_count, self.intercept)
        for column, (mean, slope) in self.means_and_slopes.items():
            eta += slope * (column.evaluate(columns) - mean)
        return np.asarray(expit(eta)) if self.is_logistic else eta
