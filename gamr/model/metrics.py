"""Calibration and discrimination of binary probabilities on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
lazy from sklearn.metrics import auc, mean_squared_error, roc_curve

from gamr._utils.typing import FloatArray

# Deciles are the convention for scorecards.
BAND_COUNT = 10


@dataclass(frozen=True, slots=True)
class Band:
    """Rows of similar probability: its weighted mean, and the weighted fraction of events."""

    row_count: int
    predicted: float
    observed: float


@dataclass(frozen=True, slots=True)
class Calibration:
    """The standard metrics of a scorecard.

    Attributes
    ----------
    brier : float
        The mean squared error of the probabilities.
    gini : float
        Twice the area under the ROC curve, less 1.
    ks : float
        The Kolmogorov-Smirnov distance between the two classes' distributions of the probability.
    bands : tuple of Band
        The deciles of the probability, ascending. Equal probabilities are in the same band.
    """

    brier: float
    gini: float
    ks: float
    bands: tuple[Band, ...]

    @classmethod
    def from_predictions(
        cls, y: FloatArray, probability: FloatArray, weights: FloatArray | None = None
    ) -> Self | None:
        """Compute the metrics of ``probability`` for ``y`` (0 or 1); None if ``y`` is constant."""
        if np.ptp(y) == 0:
            return None
        false_positive_rate, true_positive_rate, _ = roc_curve(
            y, probability, sample_weight=weights
        )
        return cls(
            # brier_score_loss rejects the values above 1 that the log link can predict.
            brier=float(mean_squared_error(y, probability, sample_weight=weights)),
            gini=float(2 * auc(false_positive_rate, true_positive_rate) - 1),
            ks=float(np.abs(true_positive_rate - false_positive_rate).max()),
            bands=_compute_bands(y, probability, np.ones(len(y)) if weights is None else weights),
        )


def _compute_bands(y: FloatArray, probability: FloatArray, weights: FloatArray) -> tuple[Band, ...]:
    # sklearn's calibration_curve takes no weights, and returns no row counts.
    rows = pd.DataFrame(
        {"rows": 1, "weight": weights, "predicted": weights * probability, "observed": weights * y}
    )
    ties = rows.groupby(probability).sum()
    band_numbers = np.ceil(BAND_COUNT * ties["rows"].cumsum() / len(y))
    return tuple(
        Band(int(row_count), float(predicted / weight), float(observed / weight))
        for row_count, weight, predicted, observed in ties.groupby(band_numbers).sum().to_numpy()
    )
