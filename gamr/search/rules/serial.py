"""The conditions of a search with AR(1) errors, and the rho that all its subsets share."""

from dataclasses import replace

import numpy as np
lazy from scipy.optimize import minimize_scalar

from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.rules.pilot import Pilot
from gamr.search.rules.spans import orthonormalize_centred
from gamr.search.space import SearchSpace
from gamr.search.whitening import Whitener

# At 1 the intercept is not identifiable. rscripts/model/serial.R has the same limit.
MAX_RHO = 0.999
# The standard error of rho is larger than this rounding, which keeps checkpoint keys stable.
RHO_DIGITS = 3
# The pilot's terms usually repeat after two rounds. This limit ends a cycle.
MAX_RHO_ROUNDS = 5


def check_serial_space(space: SearchSpace) -> None:
    """Raise InputError if ``space`` has AR(1) errors, and options that cannot have them."""
    if space.data.series is None:
        return
    if not (family := space.family).is_least_squares:
        raise InputError(
            f"A search with correlation needs family='gaussian' and the identity link, not "
            f"family={family.name!r} and link={family.link!r}, for which AR(1) errors have no "
            "likelihood to score by. Transform the target, or omit correlation."
        )
    if space.has_monotone_constraints or space.requested_fitter == "bam":
        raise InputError(
            "A search with correlation supports neither monotone nor fitter='bam'. Omit that "
            "parameter, or correlation."
        )


def resolve_rho(space: SearchSpace, k: int) -> SearchSpace:
    """Return ``space`` with an estimate for ``rho="auto"``; the pilot has up to ``k`` knots.

    The pilot's selection at a fixed rho alternates with REML for rho given its terms. The first
    estimate is from no terms, so that noise cannot enter before the errors are whitened.
    """
    if (series := space.data.series) is None or series.rho is not None:
        return space
    rho = _estimate_rho(space.data, np.empty((space.n_rows, 0)))
    for _ in range(MAX_RHO_ROUNDS):
        pilot = Pilot(_replace_rho(space, rho), k, has_grouped_rows=False)
        previous_rho, rho = rho, _estimate_rho(pilot.data, pilot.build_design())
        if rho == previous_rho:
            break
    return _replace_rho(space, rho)


def _replace_rho(space: SearchSpace, rho: float) -> SearchSpace:
    assert space.data.series is not None
    return replace(space, data=replace(space.data, series=replace(space.data.series, rho=rho)))


def _estimate_rho(data: EncodedDataset, design: FloatArray) -> float:
    """Return the REML estimate of rho for a linear model of ``design`` and an intercept."""
    series = data.series
    assert series is not None
    response = data.y - data.offset_or_zero
    basis = orthonormalize_centred(design)
    columns = np.column_stack([np.ones(data.n_rows), basis, response - response.mean()])
    residual_df = data.n_rows - 1 - basis.shape[1]
    if residual_df < 2:
        return 0.0

    def compute_criterion(rho: float) -> float:
        whitener = Whitener(series, rho, data.weights)
        root = np.linalg.qr(whitener.whiten_columns(columns), mode="r")
        logs = 2 * np.log(np.maximum(np.abs(root.diagonal()), np.finfo(float).tiny))
        return float(residual_df * logs[-1] + logs[:-1].sum() + whitener.log_determinant)

    optimum = minimize_scalar(compute_criterion, bounds=(-MAX_RHO, MAX_RHO), method="bounded")
    return round(float(optimum.x), RHO_DIGITS)
