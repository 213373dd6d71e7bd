"""Monte Carlo tests that compare the observed residuals with those of the replicates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.special import ndtr, ndtri

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_choice, check_integer, create_generator
from gamr.errors import InputError
from gamr.model.fitted import FittedModel
from gamr.model.inspection.residual_checks.layout import (
    RUN_LENGTH,
    arrange_rows,
    build_neighbor_weights,
    resolve_coordinates,
    resolve_time_axis,
)
from gamr.model.inspection.residual_checks.replicates import (
    PEARSON_TOTAL,
    ZERO_TOTAL,
    Replicates,
    TargetDescription,
    simulate_replicates,
)
from gamr.model.inspection.training import TrainingRows

DEFAULT_SIMULATION_COUNT = 250
# With fewer replicates, no two-sided p-value is below 0.05.
MIN_SIMULATION_COUNT = 40
# The normal scores of the default replicates then take 100 MB.
DEFAULT_MAX_ROWS = 100_000
# The probabilities at which the empirical distribution of the residuals is compared.
PROBABILITY_GRID = np.arange(0.5, 100) / 100
# The score of rho weights lag k by rho ** (k - 1), which is then small up to a rho of 0.9.
MAX_LAG = 20
BAND_PROBABILITIES = (0.025, 0.975)


class ResidualTest(NamedTuple):
    """A statistic: ``values`` has its observed value, and then its value in each replicate."""

    name: str
    measure: str
    values: FloatArray
    is_two_sided: bool = True

    @property
    def title(self) -> str:
        """``name`` as a heading."""
        return self.name.replace("_", " ").capitalize()

    @property
    def p_value(self) -> float:
        """The Monte Carlo p-value. It is a mid-p-value: a tied replicate counts half."""
        signs = np.sign(self.values[1:] - self.values[0])
        exceeding_count = float(np.sum(1 + signs)) / 2
        upper = (1 + exceeding_count) / len(self.values)
        lower = 1 - exceeding_count / len(self.values)
        return min(2 * lower, 2 * upper, 1) if self.is_two_sided else upper

    @property
    def band(self) -> FloatArray:
        """The range that 95% of the replicates are in."""
        return np.quantile(self.values[1:], BAND_PROBABILITIES if self.is_two_sided else (0, 0.95))


@dataclass(frozen=True, slots=True, eq=False)
class ResidualChecks:
    """The tests of one model, and the curves that its plot shows.

    Attributes
    ----------
    curves : dict
        By the name of a test, the ``observed`` curve with its pointwise ``lower`` and ``upper``
        limits. The index is the probability for "uniformity", and the lag for "autocorrelation".
    locations : DataFrame or None
        The coordinates of each checked row, and in the last column its quantile residual.
    row_count : int
        The number of training rows that were checked.
    """

    tests: Sequence[ResidualTest]
    curves: dict[str, pd.DataFrame]
    locations: pd.DataFrame | None
    row_count: int

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the tests, one in each row."""
        return pd.DataFrame(
            [(t.name, t.values[0], *t.band, t.p_value) for t in self.tests],
            columns=["test", "statistic", "lower", "upper", "p_value"],
        )


def run_residual_checks(
    model: FittedModel,
    *,
    time: Any = None,
    groups: Any = None,
    coordinates: Any = None,
    target: str | None = None,
    n_simulations: int = DEFAULT_SIMULATION_COUNT,
    max_rows: int = DEFAULT_MAX_ROWS,
    random_state: Any = 0,
) -> ResidualChecks:
    """Run each test that applies to ``model``. The parameters are those of ``check_residuals``."""
    check_integer("n_simulations", n_simulations, MIN_SIMULATION_COUNT)
    check_integer("max_rows", max_rows, RUN_LENGTH)
    family, generator = model.family, create_generator(random_state)
    limitation = f"Family {family.name!r} {family.simulation_limitation}"
    if family.simulation_limitation and "pearson" not in family.residual_types:
        raise InputError(f"{limitation}, so it has no quantile residuals. Use plot_diagnostics().")
    training = TrainingRows.from_model(model)
    description = TargetDescription.from_model(model, _find_target_index(model, target))
    axis = resolve_time_axis(model, training, time, groups)
    locations = resolve_coordinates(model, training, coordinates)
    if not description.has_distribution and axis is None and locations is None:
        raise InputError(
            f"This model of family {family.name!r} has a variance but no distribution, so only "
            "autocorrelation can be tested. Pass time= or coordinates= to check_residuals()."
        )
    layout = arrange_rows(training, axis, locations, max_rows, generator)
    rows = layout.rows
    replicates = simulate_replicates(model, description, rows, n_simulations, generator)
    scores, tests, curves = replicates.scores, [], {}
    if locations is not None:
        locations = locations.iloc[rows]
    residuals = ndtr(scores[:, 0])
    # In place, because the scores are the largest array.
    scores -= scores.mean(axis=0, dtype=float).astype(np.float32)
    variances = _sum_products(scores, scores) / len(rows)
    scores /= np.sqrt(variances).astype(np.float32)

    if description.has_distribution:
        test, curves["uniformity"] = _test_uniformity(replicates, description, variances)
        tests = [test, *_test_dispersion(model, replicates, description, rows, variances)]
    if axis is not None and layout.run_ids is not None:
        correlations = _compute_autocorrelations(scores, layout.run_ids)
        if layout.follows_model_series and description.has_estimated_rho:
            rho_score = float(model.spec.options.rho or 0) ** np.arange(len(correlations))
            correlations = _condition_on_controls(correlations, [rho_score @ correlations])
        measure = f"Correlation of residuals along {axis.name}"
        tests.append(ResidualTest("autocorrelation", measure, correlations[0]))
        curves["autocorrelation"] = _tabulate_curve(correlations, 1 + np.arange(len(correlations)))
    if locations is not None:
        weights = build_neighbor_weights(locations.to_numpy(), generator)
        moran = _sum_products(scores, weights @ scores) / len(rows)
        measure = f"Moran's I of nearest neighbors in {', '.join(locations)}"
        tests.append(ResidualTest("spatial_autocorrelation", measure, moran))
        locations.insert(locations.shape[1], "residual", residuals, allow_duplicates=True)
    return ResidualChecks(tests, curves, locations, len(rows))


def _find_target_index(model: FittedModel, target: str | None) -> int:
    names = model.family.target_names
    if not names and target is not None:
        raise InputError("target selects one of several targets, but the model has one. Omit it.")
    if names and target is None:
        raise InputError(
            f"The model has the targets {format_list(names)}. Pass one to check_residuals() as "
            "target=."
        )
    if names:
        check_choice("target", target, names)
    return names.index(str(target)) if names else 0


def _test_uniformity(
    replicates: Replicates, target: TargetDescription, variances: FloatArray
) -> tuple[ResidualTest, pd.DataFrame]:
    """Return the Anderson-Darling test, and the curve of the empirical distribution function."""
    scores, grid = replicates.scores, PROBABILITY_GRID
    # As in Lilliefors's test, a fitted variance is divided out.
    scales = np.ones_like(variances) if 2 in target.fitted_moments else np.sqrt(variances)
    quantiles = ndtri(grid)
    counts = [
        np.searchsorted(np.sort(column), quantiles / scale)
        for column, scale in zip(scores.T, scales, strict=True)
    ]
    controls = replicates.controls + [
        _sum_products(scores * scores, scores if order == 3 else scores * scores)
        for order in target.fitted_moments
        if order > 2
    ]
    cdf = _condition_on_controls(np.transpose(counts) / len(scores), controls)
    deviations = cdf - cdf[:, 1:].mean(axis=1, keepdims=True)
    distances = len(scores) * np.mean(deviations**2 / (grid * (1 - grid))[:, None], axis=0)
    test = ResidualTest("uniformity", "Anderson-Darling distance from uniform", distances, False)
    return test, _tabulate_curve(deviations, grid)


def _test_dispersion(
    model: FittedModel,
    replicates: Replicates,
    target: TargetDescription,
    rows: IndexArray,
    variances: FloatArray,
) -> list[ResidualTest]:
    """Return the tests of dispersion and zeros, without those that the fit passes by design."""
    family, measure = model.family, "Variance as a multiple of the expected variance"
    if target.has_atom_at_zero:
        # The mean of a binary target determines its variance and its number of zeros.
        if family.has_class_probabilities and np.isin(target.lower, (0, 1)).all():
            return []
        totals = np.array([replicates.totals[PEARSON_TOTAL], replicates.totals[ZERO_TOTAL]])
        squares, zeros = _condition_on_controls(totals, replicates.controls)
        # Whole numbers, so that a model that expects no zeros and has none gives a tie.
        return [
            ResidualTest("dispersion", measure, 1 + (squares - squares[1:].mean()) / len(rows)),
            ResidualTest("zeros", "Number of zeros", zeros.round().clip(0)),
        ]
    if family.is_ordinal or family.index_column:
        return []
    if 2 not in target.fitted_moments:
        (variances,) = _condition_on_controls(variances[None], replicates.controls)
        return [ResidualTest("dispersion", measure, variances / variances[1:].mean())]
    link = family.direction * target.link[rows]
    # The tolerance keeps rounding error from separating rows that have one fitted value.
    tolerance = 1e-9 * np.abs(link).max()
    is_upper = link > np.median(link) + tolerance
    is_upper = is_upper if is_upper.any() else link > np.median(link) - tolerance
    if family.predictor_count > 1 or is_upper.all():
        return []
    upper = _sum_products(replicates.scores, replicates.scores, is_upper)
    ratios = (upper / is_upper.sum()) / ((len(rows) - upper) / (~is_upper).sum())
    measure = "Variance at high fitted values over that at low ones"
    return [ResidualTest("dispersion_trend", measure, ratios)]


def _compute_autocorrelations(scores: NDArray[np.float32], run_ids: IndexArray) -> FloatArray:
    """Return the correlations of the standardized ``scores`` within runs, a row for each lag."""
    correlations = []
    for lag in range(1, min(MAX_LAG, int(np.bincount(run_ids).max()) - 1) + 1):
        is_pair = run_ids[lag:] == run_ids[:-lag]
        correlations.append(_sum_products(scores[lag:], scores[:-lag], is_pair) / is_pair.sum())
    if not correlations:
        raise InputError("The sample has no two consecutive rows of a series. Increase max_rows.")
    return np.array(correlations)


def _sum_products(
    first: NDArray[np.float32], second: NDArray[np.float32], mask: NDArray[np.bool] | None = None
) -> FloatArray:
    """Return the inner product of each pair of columns, over the rows in ``mask``."""
    if mask is None or mask.all():
        return np.asarray(np.einsum("ij,ij->j", first, second), float)
    return np.asarray(np.einsum("i,ij,ij->j", mask.astype(np.float32), first, second), float)


def _condition_on_controls(statistics: FloatArray, controls: Sequence[FloatArray]) -> FloatArray:
    """Shift each replicate's ``statistics``, by linear regression, to the observed ``controls``.

    A fit holds the score of each parameter at zero in the observed data, but not in a replicate.
    """
    controls = [control for control in controls if np.ptp(control[1:]) > 0]
    if not controls:
        return statistics
    differences = np.transpose([(c - c[0]) / c[1:].std() for c in controls])
    centered = differences[1:] - differences[1:].mean(axis=0)
    slopes = np.linalg.lstsq(centered, statistics[:, 1:].T)[0]
    return np.asarray(statistics - (differences @ slopes).T)


def _tabulate_curve(values: FloatArray, index: NDArray[Any]) -> pd.DataFrame:
    lower, upper = np.quantile(values[:, 1:], BAND_PROBABILITIES, axis=1)
    return pd.DataFrame({"observed": values[:, 0], "lower": lower, "upper": upper}, index)
