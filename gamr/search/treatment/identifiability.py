"""Checks that the effect of a treatment can be separated from those of the other columns."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from gamr._r import Factor
from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues, to_floats
from gamr.data.dataset import Dataset
from gamr.data.exclusions import SERIES_EXCLUSION
from gamr.errors import InputError
from gamr.model.terms import Term, count_distinct
from gamr.search.config import SearchConfig
from gamr.search.rules.pilot import Pilot
from gamr.search.rules.spans import build_span, orthonormalize_centred
from gamr.search.rules.thresholds import MIN_INFORMATIVE_ROWS
from gamr.search.space import SearchSpace

# A smaller fraction of a variance is the error of rounding, or of a spline's approximation.
MIN_UNEXPLAINED_FRACTION = 1e-5
# With fewer distinct values of a treatment, a property of the sites at which it is assigned could
# be a monotone or smooth function of it by chance.
MIN_DISTINCT_VALUES = 10
# The quantile of the errors of interpolation that is tested. The rest are at kinks and in tails.
INTERPOLATION_QUANTILE = 0.75
# That error, relative to the step between neighbors, is above 0.5 where noise dominates the step.
MAX_RELATIVE_INTERPOLATION_ERROR = 0.05
# The level of the test of a column that looks like an identifier. A rejection is an error, so a
# true identifier must rarely cause one.
IDENTIFIER_TEST_LEVEL = 1e-3


def check_complete_columns(terms: Iterable[Term], role: str) -> None:
    """Raise InputError if any of ``terms``, which have ``role``, has missing-value indicators.

    In the imputed rows, the term of a treatment absorbs a confounder's effect or the reverse. That
    biases the treatment's effect even if the values are missing completely at random.
    """
    if names := [term.name for term in terms if term.indicator_aliases]:
        raise InputError(
            f"There are missing or special values in {format_list(names)} ({role}). An indicator "
            "does not adjust those rows for confounding, so the effect would be biased. Drop "
            "those rows (missing='drop' does so for NaN), or use multiple imputation. If a "
            "special value is a measurement, remove it from special_values."
        )


def check_derived_columns(space: SearchSpace, treatment: Term) -> None:
    """Raise InputError if another candidate of ``space`` is an exact function of ``treatment``."""
    values = space.data.values[treatment.alias]
    span = build_span(values)
    has_curves = treatment.is_smooth and count_distinct([values]) >= MIN_DISTINCT_VALUES
    if has_curves:
        span = orthonormalize_centred(np.hstack([span, span**2]))

    def is_derived(column: EncodedValues) -> bool:
        basis = build_span(column)
        explained = np.sum((span.T @ basis) ** 2) / basis.shape[1]
        return explained > 1 - MIN_UNEXPLAINED_FRACTION or (
            has_curves and _is_regular_function(column, to_floats(values))
        )

    names = [
        candidate.name
        for candidate in space.candidates
        if candidate.name != treatment.name
        and is_derived(space.data.values[candidate.terms[0].alias])
    ]
    if names:
        columns = format_list(names)
        subject = f"Each of the columns {columns}" if names[1:] else f"Column {columns}"
        raise InputError(
            f"{subject} is an exact function of the treatment {treatment.name!r}, so their "
            f"effects cannot be separated. Drop {columns} from the data: the term of the "
            "treatment already includes that effect."
        )


def check_residual_variation(pilot: Pilot, name: str) -> None:
    """Raise InputError if ``pilot``, a model of the treatment ``name``, leaves no residual."""
    total = pilot.solver.null_fit.state.deviance
    if not total or pilot.fit.state.deviance > MIN_UNEXPLAINED_FRACTION * total:
        return
    columns = format_list(term.name for term in pilot.knot_counts)
    raise InputError(
        f"The treatment {name!r} is an exact function of {columns or 'the terms in base'}, so its "
        "effect cannot be separated from theirs. Drop the columns that determine it. If one "
        "identifies the clusters in which the treatment is assigned, pass it as groups instead."
    )


def check_identifier_columns(
    pilot: Pilot, name: str, space: SearchSpace, dataset: Dataset, config: SearchConfig
) -> None:
    """Raise InputError if a column excluded as an identifier or AR(1) time predicts a treatment.

    ``pilot`` is the model of the treatment ``name``.
    Such a column is a confounder if it is a time, but adjusting for it causes bias if it numbers
    rows that are sorted by the target. The data cannot distinguish the two.
    """
    correlation = config.model.correlation
    time_column = correlation.time if correlation else None
    for column, exclusion in space.excluded_columns.items():
        is_time = column == time_column and exclusion == SERIES_EXCLUSION
        if not (exclusion.is_ambiguous or is_time):
            continue
        rows = pd.Index(dataset.original_row_indices).get_indexer(
            pd.Index(pilot.data.original_row_indices)
        )
        ranks = dataset.frame[column].rank(na_option="top").to_numpy(np.float64)
        fit = pilot.solver.extend_fit(pilot.fit, [build_span(ranks[rows], config.basis_size.k)])
        added_df = pilot.fit.residual_df - fit.residual_df
        if min(added_df, fit.residual_df) <= 0:
            continue
        reduction = pilot.fit.state.deviance - fit.state.deviance
        scale = max(fit.state.deviance / fit.residual_df, np.finfo(np.float64).eps)
        if fdtrc(added_df, fit.residual_df, reduction / added_df / scale) < IDENTIFIER_TEST_LEVEL:
            remedy = (
                "Name it in keep (--keep), or give it a term in base, to adjust for it."
                if is_time
                else "If it is a quantity, such as a time, name it in keep (--keep) to adjust "
                "for it. If it is an identifier, drop it from the data."
            )
            raise InputError(
                f"Column {column!r} predicts the treatment {name!r}, but would be set aside: "
                f"{exclusion}. {remedy}"
            )


def _is_regular_function(column: EncodedValues, treatment: FloatArray) -> bool:
    """Return whether ``column`` is a monotone or smooth function of ``treatment``, or bins it."""
    numbers = to_floats(column)
    x, first_rows, inverse = np.unique(treatment, return_index=True, return_inverse=True)
    y = numbers[first_rows]
    counts = np.unique(numbers, return_counts=True)[1]
    # A few unusual rows can be at one end by chance.
    if (y[inverse] != numbers).any() or len(numbers) - counts.max() < MIN_INFORMATIVE_ROWS:
        return False
    steps = np.diff(y)
    if isinstance(column, Factor):
        # One level for each value is a cluster's label, of which the treatment is a function.
        return np.count_nonzero(steps) + 1 == len(counts) < len(x)
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    # Each value is interpolated from its neighbors. Runs of one value would do so trivially.
    errors = steps[:-1] - (y[2:] - y[:-2]) * np.diff(x)[:-1] / (x[2:] - x[:-2])
    is_changing = (steps[:-1] != 0) | (steps[1:] != 0)
    error = np.quantile(np.abs(errors[is_changing]), INTERPOLATION_QUANTILE)
    step = np.quantile(np.abs(steps[steps != 0]), INTERPOLATION_QUANTILE)
    return bool(error < MAX_RELATIVE_INTERPOLATION_ERROR * step)
