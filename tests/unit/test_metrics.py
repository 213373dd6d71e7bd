"""Calibration metrics of binary probabilities."""

import numpy as np
import pytest

from gamr.model.metrics import Band, Calibration


def test_calibration_accepts_ties_weights_and_probability_above_one():
    y, probability = np.array([0.0, 1, 0, 1]), np.array([0.2, 0.2, 0.5, 1.1])

    calibration = Calibration.from_predictions(y, probability, np.array([3.0, 1, 1, 1]))

    assert calibration.brier == pytest.approx((3 * 0.04 + 0.64 + 0.25 + 0.01) / 6)
    assert calibration.gini == pytest.approx(2 * (1.5 + 4) / 8 - 1)
    assert calibration.ks == pytest.approx(0.5)
    assert calibration.bands[0] == Band(2, pytest.approx(0.2), 0.25)


def test_calibration_is_none_for_one_class():
    assert Calibration.from_predictions(np.ones(3), np.full(3, 0.5)) is None
