"""Randomized quantile residuals of the training target and of its simulated replicates.

The observed residuals are smaller than a replicate's, because the model was fitted to them: with
the influence matrix A, their covariance is I - A. Subtracting (I - sqrt(I - A)) times a replicate's
standardized errors gives it that covariance too, without a refit.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import ndtri

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray, IndexArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.posterior import Posterior, derive_r_seed

# A chunk has about this many arrays of the size of its replicates at one time.
ARRAYS_PER_CHUNK = 4
PEARSON_TOTAL, ZERO_TOTAL = "pearson", "zeros"


@dataclass(frozen=True, slots=True, eq=False)
class TargetDescription:
    """The reply of R's ``describe_replicates``.

    Attributes
    ----------
    lower, upper : ndarray
        The limits of each training row's observed value.
    moments : tuple of ndarray, or None
        The mean, standard deviation and skewness of each row, in an exponential family.
    fitted_moments, fitted_frequencies : ndarray
        The moments of the normal scores, and the values of the target, that parameters fit.
    """

    target_index: int
    lower: FloatArray
    upper: FloatArray
    link: FloatArray
    moments: tuple[FloatArray, ...] | None
    fitted_moments: FloatArray
    fitted_frequencies: FloatArray
    has_distribution: bool
    has_estimated_dispersion: bool
    has_estimated_rho: bool
    has_atom_at_zero: bool

    @classmethod
    def from_model(cls, model: FittedModel, target_index: int) -> Self:
        """Describe the target column ``target_index`` of ``model``."""
        reply = dict(model.call_r("describe_replicates", target=target_index + 1))
        moments = tuple(reply.pop(name) for name in ("mean", "sd", "skewness") if name in reply)
        fields: dict[str, Any] = {
            name: bool(value[0]) if name.startswith("has_") else value
            for name, value in reply.items()
        }
        return cls(target_index=target_index, moments=moments or None, **fields)


@dataclass(frozen=True, slots=True, eq=False)
class Replicates:
    """Residuals and their totals. Along the last axis, the observed data precedes the replicates.

    Attributes
    ----------
    scores : ndarray of shape (row_count, 1 + replicate_count)
        The normal quantiles of the randomized quantile residuals.
    totals : dict
        Sums over the rows: `PEARSON_TOTAL` and `ZERO_TOTAL`, for a family with an atom at zero.
    controls : list of ndarray
        The sums that the family's estimated parameters hold near their expected value.
    """

    scores: NDArray[np.float32]
    totals: dict[str, FloatArray]
    controls: list[FloatArray]


def simulate_replicates(
    model: FittedModel,
    target: TargetDescription,
    rows: IndexArray,
    replicate_count: int,
    generator: np.random.Generator,
) -> Replicates:
    """Simulate the training ``rows``, and adjust each replicate as a refit to it would."""
    root = Posterior.from_model(model).compute_root()
    scores = np.empty((len(rows), 1 + replicate_count), np.float32)
    sums: dict[str, FloatArray] = {}
    influence_chunks = []
    row_width = max(ARRAYS_PER_CHUNK * replicate_count, len(root))
    for chunk in iter_row_chunks(len(rows), row_width):
        y, scores[chunk] = _draw_scores(model, target, rows[chunk], replicate_count, generator)
        design = model.call_r(
            "compute_standardized_design",
            rows=rows[chunk] + 1,
            target=target.target_index + 1,
            sd=y[:, 1:].std(axis=1) if model.family.predictor_count > 1 else None,
        )
        # The influence matrix is factor @ factor.T.
        factor = design @ root
        errors, slopes = scores[chunk, 1:].astype(float), np.ones(len(y))
        terms = {f"count_{v}": np.sum(y == v, axis=0) for v in target.fitted_frequencies}
        if target.moments is not None:
            mean, sd, skewness = (values[rows[chunk], None] for values in target.moments)
            pearson = (y - mean) / sd
            errors = pearson[:, 1:]
            # In a skewed distribution, a refitted mean does more than shift the normal scores.
            terms["location"] = pearson.sum(axis=0)
            slopes = _compute_row_covariances(scores[chunk, 1:], errors)
            if target.has_atom_at_zero:
                statistics = _compute_dispersion_scores(model, target, y, mean[:, 0])
                statistics[ZERO_TOTAL] = _orthogonalize_zeros(y == 0, -mean / sd, pearson)
                # Farrington's (1996) form of a squared residual is uncorrelated with the residual.
                statistics[PEARSON_TOTAL] = pearson * (pearson - skewness)
                terms |= _sum_row_statistics(statistics, np.vecdot(factor, factor))
                terms[ZERO_TOTAL] += np.count_nonzero(y[:, 0] == 0) - terms[ZERO_TOTAL][0]
        terms |= {"information": factor.T @ factor, "projection": factor.T @ errors}
        sums = {name: sums.get(name, 0) + value for name, value in terms.items()}
        influence_chunks.append((chunk, (slopes[:, None] * factor).astype(np.float32)))

    shifts = _compute_coefficient_shifts(sums.pop("information"), sums.pop("projection"))
    for chunk, factor in influence_chunks:
        scores[chunk, 1:] -= factor @ shifts.astype(np.float32)
    totals = {name: sums.pop(name) for name in (PEARSON_TOTAL, ZERO_TOTAL) if name in sums}
    return Replicates(scores, totals, list(sums.values()))


def _draw_scores(
    model: FittedModel,
    target: TargetDescription,
    rows: IndexArray,
    replicate_count: int,
    generator: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return the observed and simulated values of ``rows``, and their ranks' normal scores."""
    draws = model.call_r(
        "draw_replicates",
        rows=rows + 1,
        count=replicate_count,
        target=target.target_index + 1,
        from_predictor=model.family.draws_from_predictor,
        seed=derive_r_seed(generator),
    )
    draws = np.sort(np.ascontiguousarray(draws), axis=1)
    lower, upper = target.lower[rows, None], target.upper[rows, None]
    below_count = np.count_nonzero(draws < lower, axis=1)
    tie_count = np.count_nonzero(draws <= upper, axis=1) - below_count
    observed = (below_count + generator.random(len(rows)) * (tie_count + 1)) / (replicate_count + 1)
    # The draws of a row are exchangeable, so a random permutation also breaks their ties.
    ranks = generator.permuted(np.tile(np.arange(replicate_count), (len(rows), 1)), axis=1)
    simulated = (ranks + generator.random(ranks.shape)) / replicate_count
    values = np.hstack([(lower + upper) / 2, np.take_along_axis(draws, ranks, axis=1)])
    return values, ndtri(np.column_stack([observed, simulated]))


def _compute_dispersion_scores(
    model: FittedModel, target: TargetDescription, y: FloatArray, mean: FloatArray
) -> dict[str, FloatArray]:
    if not target.has_estimated_dispersion:
        return {}
    scores = model.call_r("compute_dispersion_scores", y=y, mu=mean)
    return {f"score_{index}": score for index, score in enumerate(scores)}


def _orthogonalize_zeros(
    is_zero: NDArray[np.bool], pearson_at_zero: FloatArray, pearson: FloatArray
) -> FloatArray:
    """Return ``is_zero`` less its regression on ``pearson``, which carries the smoothing bias."""
    replicate_count = is_zero.shape[1] - 1
    zero_counts = np.count_nonzero(is_zero[:, 1:], axis=1, keepdims=True)
    # A replicate is left out of its own probability, whose bias would add up over the rows.
    probabilities = np.hstack(
        [zero_counts / replicate_count, (zero_counts - is_zero[:, 1:]) / (replicate_count - 1)]
    )
    return np.asarray(is_zero - probabilities * pearson_at_zero * pearson)


def _sum_row_statistics(
    statistics: dict[str, FloatArray], leverage: FloatArray
) -> dict[str, FloatArray]:
    """Sum each of ``statistics`` over the rows, less the change that a refit makes in a replicate.

    Each is uncorrelated with the residuals, so that change is of second order, and nearly constant.
    """
    squares, sums = statistics[PEARSON_TOTAL][:, 1:], {}
    for name, values in statistics.items():
        sums[name] = values.sum(axis=0)
        sums[name][1:] -= leverage @ _compute_row_covariances(values[:, 1:], squares) / 2
    return sums


def _compute_row_covariances(first: NDArray[Any], second: FloatArray) -> FloatArray:
    products = np.einsum("ij,ij->i", first, second) / first.shape[1]
    return np.asarray(products - first.mean(axis=1) * second.mean(axis=1))


def _compute_coefficient_shifts(information: FloatArray, projection: FloatArray) -> FloatArray:
    """Return s with F @ s = (I - sqrt(I - F @ F.T)) @ e, given F.T @ F and F.T @ e."""
    values, vectors = np.linalg.eigh(information)
    # An eigenvalue exceeds 1 only where F is approximate, and then counts as 1.
    gains = 1 / (np.maximum(values, 1) + np.sqrt(1 - values.clip(0, 1)))
    return np.asarray((vectors * gains) @ (vectors.T @ projection))
