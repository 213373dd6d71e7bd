"""mgcv's Gaussian approximation to the posterior of the coefficients."""

from dataclasses import dataclass
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import create_generator
from gamr.errors import InputError
from gamr.model.fitted import FittedModel

# The Monte Carlo error of a 95% band's multiplier is then below 1%.
BAND_DRAW_COUNT = 10_000
# R's seeds are 32-bit signed integers.
R_SEED_LIMIT = 2**31
ESTIMATE_COLUMNS = ["estimate", "se", "lower", "upper"]


@dataclass(frozen=True, slots=True, eq=False)
class Posterior:
    """A multivariate normal distribution."""

    mean: FloatArray
    covariance: FloatArray

    @classmethod
    def from_model(cls, model: FittedModel) -> Self:
        """Return the posterior of the coefficients of ``model``, given its smoothing parameters."""
        return cls(model.coefficients.to_numpy(), model.call_r("get_posterior_covariance"))

    def __getitem__(self, indices: IndexArray) -> Self:
        return type(self)(self.mean[indices], self.covariance[np.ix_(indices, indices)])

    def compute_root(self) -> FloatArray:
        """Return a matrix whose product with its transpose is the covariance."""
        # Factor the correlation matrix, so that coefficients in small units keep their precision.
        sd = np.sqrt(np.diag(self.covariance))
        scale = np.where(sd > 0, sd, 1)
        values, vectors = np.linalg.eigh(self.covariance / np.outer(scale, scale))
        # The symmetric root does not depend on the signs that LAPACK gives the eigenvectors.
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        return np.asarray(sd[:, None] * root)

    def draw_deviations(self, draw_count: int, generator: np.random.Generator) -> FloatArray:
        """Draw differences from the mean, in ``draw_count`` columns."""
        normals = generator.normal(size=(draw_count, len(self.mean)))
        return np.asarray(self.compute_root() @ normals.T)

    def compute_pointwise_band(self, design: FloatArray, level: float) -> dict[str, FloatArray]:
        """Estimate the linear function in each row of ``design``, with an interval at ``level``."""
        se = propagate_covariance(design, self.covariance)
        return compute_intervals(design @ self.mean, se, level)

    def compute_bands(
        self, design: FloatArray, level: float, random_state: Any
    ) -> dict[str, FloatArray]:
        """Return `compute_pointwise_band`, and a simultaneous band over all rows of ``design``."""
        pointwise = self.compute_pointwise_band(design, level)
        estimate, se = pointwise["estimate"], pointwise["se"]
        standardized = design[se > 0] / se[se > 0, None]
        deviations = self.draw_deviations(BAND_DRAW_COUNT, create_generator(random_state))
        maxima = np.zeros(BAND_DRAW_COUNT)
        for rows in iter_row_chunks(len(standardized), BAND_DRAW_COUNT):
            maxima = np.maximum(maxima, np.abs(standardized[rows] @ deviations).max(axis=0))
        multiplier = max(float(np.quantile(maxima, level)), compute_normal_multiplier(level))
        return pointwise | {
            "lower_simultaneous": estimate - multiplier * se,
            "upper_simultaneous": estimate + multiplier * se,
        }


def check_level(level: object) -> float:
    """Return ``level``, the probability of an interval, as a float strictly between 0 and 1."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def compute_tail_probabilities(level: float) -> tuple[float, float]:
    """Return the cumulative probabilities at the two ends of a central interval at ``level``."""
    level = check_level(level)
    return (1 - level) / 2, (1 + level) / 2


def compute_normal_multiplier(level: float) -> float:
    """Return the half-width, in standard errors, of a normal interval at ``level``."""
    return NormalDist().inv_cdf(compute_tail_probabilities(level)[1])


def compute_intervals(estimate: FloatArray, se: FloatArray, level: float) -> dict[str, FloatArray]:
    """Return `ESTIMATE_COLUMNS` for the normal interval at ``level``."""
    margin = compute_normal_multiplier(level) * se
    bounds = estimate - margin, estimate + margin
    return dict(zip(ESTIMATE_COLUMNS, (estimate, se, *bounds), strict=True))


def propagate_covariance(gradients: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return the standard error for each of ``gradients``, which are along the last axis."""
    projected = np.tensordot(gradients, covariance, axes=1)
    return np.asarray(np.sqrt(np.vecdot(projected, gradients).clip(0)))


def derive_r_seed(random_state: Any) -> int:
    """Return ``random_state`` if it is a valid seed in R, and otherwise a seed drawn from it."""
    if isinstance(random_state, Integral) and 0 <= int(random_state) < R_SEED_LIMIT:
        return int(random_state)
    return int(create_generator(random_state).integers(R_SEED_LIMIT))
