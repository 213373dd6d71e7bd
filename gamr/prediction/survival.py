"""The baseline hazard of a Cox model, and its curves as step functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gamr._utils.typing import FloatArray, IndexArray
from gamr.errors import InputError


@dataclass(frozen=True, slots=True, eq=False)
class StepFunction:
    """A right-continuous function of time, with scikit-survival's attributes.

    Attributes
    ----------
    x, y : ndarray
        The ascending times, and the value from each time on.
    initial_value : float
        The value before the first time.

    Examples
    --------
    >>> import pandas as pd
    >>> from gamr import GAMSurvival
    >>> X = pd.DataFrame({"dose": [1, 3, 2, 5, 4, 6]})
    >>> y = pd.DataFrame({"event": [True] * 6, "time": [1, 2, 3, 4, 5, 6]})
    >>> curve = GAMSurvival("dose").fit(X, y).predict_survival_function(X)[0]
    >>> curve.x.tolist(), float(curve(0.5))
    ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 1.0)
    """

    x: FloatArray
    y: FloatArray
    initial_value: float

    def __call__(self, x: ArrayLike) -> Any:
        """Return the value at each time in ``x``."""
        indices = np.searchsorted(self.x, parse_times(x), "right")
        return np.r_[self.initial_value, self.y][indices].reshape(np.shape(x))[()]


@dataclass(frozen=True, slots=True, eq=False)
class BaselineHazard:
    """Breslow's estimate, with one element for each distinct time of each stratum.

    Attributes
    ----------
    centre : float
        The linear predictor at which ``hazard`` is the cumulative hazard.
    variance, gradient : ndarray or None
        Its variance given the coefficients, and its negative gradient by them.
    """

    time: FloatArray
    stratum: FloatArray
    hazard: FloatArray
    centre: float
    variance: FloatArray | None = None
    gradient: FloatArray | None = None

    def find_indices(self, strata: IndexArray, times: FloatArray) -> IndexArray:
        """Return the element for each of ``strata`` and ``times``; -1 before the first time."""
        indices = np.empty((len(strata), len(times)), np.intp)
        for stratum in np.unique(strata):
            members = np.flatnonzero(self.stratum == stratum)[::-1]
            positions = np.searchsorted(self.time[members], times, "right")
            indices[strata == stratum] = np.r_[-1, members][positions]
        return indices

    def compute_hazards(self, risk: FloatArray, indices: IndexArray) -> FloatArray:
        """Return the cumulative hazards at ``indices``, for each linear predictor in ``risk``."""
        return np.asarray(np.exp(risk - self.centre)[:, None] * np.r_[self.hazard, 0][indices])

    def tabulate_hazards(
        self, risk: FloatArray, strata: IndexArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the distinct times, and the cumulative hazards of each ``risk`` in ``strata``."""
        times = np.unique(self.time)
        return times, self.compute_hazards(risk, self.find_indices(strata, times))


def parse_times(times: ArrayLike) -> FloatArray:
    """Return ``times`` as a vector of finite numbers that are not negative."""
    values = np.ravel(times)
    if values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"times must be finite numbers, zero or more, not {times!r}.")
    return values.astype(float)


def create_step_functions(
    times: FloatArray, values: FloatArray, initial_value: float
) -> NDArray[Any]:
    """Return a `StepFunction` at ``times``, from ``initial_value``, for each row of ``values``."""
    return np.array([StepFunction(times, row, initial_value) for row in values], dtype=object)
