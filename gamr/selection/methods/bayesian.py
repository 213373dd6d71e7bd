"""Bayesian linear regressions that sample over feature subsets."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gamr import _r
from gamr._utils.parameters import Integer
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection.base import LEAST_SQUARES_FAMILIES
from gamr.selection.data import SelectionData
from gamr.selection.numerics.lasso_sampler import sample_posterior
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.sparse_linear import SparseLinearMethod

# Under the g-prior, a model needs three more rows than features.
MIN_BMA_ROWS = 4


class BayesianMethod(SparseLinearMethod):
    """A method that estimates posterior inclusion probabilities.

    Attributes
    ----------
    inclusion_ : Series
        The posterior inclusion probability of each candidate, or of each of its indicators as
        "column=level".
    coefficients_ : Series
        The posterior mean slopes per standard deviation, with the same index. `predict` uses all.
    """

    kind = "Bayesian"


@register(map={})
class BMA(BayesianMethod):
    """Bayesian model averaging by BMS: select the features with the highest inclusion probability.

    `max_features` is also the prior expected model size. If the number of models is at most
    `draws`, all are enumerated and the result is deterministic.

    Parameters
    ----------
    burn_in : int, default=10_000
        The number of initial MCMC iterations that are discarded.
    draws : int, default=100_000
        The number of iterations after the burn-in.
    """

    supported_families = LEAST_SQUARES_FAMILIES
    parameter_constraints: ClassVar = {"burn_in": Integer(0), "draws": Integer(1)}

    burn_in: int = 10_000
    draws: int = 100_000

    def _check_preconditions(self, space: SearchSpace) -> None:
        super()._check_preconditions(space)
        if space.n_rows < MIN_BMA_ROWS:
            raise InputError(
                f"BMA needs at least {MIN_BMA_ROWS} rows, but X has {space.n_rows}. Use more rows."
            )

    def _select_features(self, data: SelectionData) -> SelectionResult:
        posterior = _run_r_sampler("fit_bma", self, data)
        if posterior is None:
            raise InputError(
                "BMA cannot evaluate models that fit the target exactly. "
                "Remove the columns from which the target was computed."
            )
        return self._select_from_coefficients(data, **posterior)


@register(map={})
class SpikeAndSlab(BayesianMethod):
    """Spike-and-slab regression by BoomSpikeSlab: select by inclusion probability.

    `max_features` is also the prior expected model size.

    Parameters
    ----------
    draws : int, default=5000
        The total number of sweeps of the sampler.
    burn_in : int, default=500
        The number of initial sweeps that are discarded; less than `draws`.
    """

    parameter_constraints: ClassVar = {"burn_in": Integer(0), "draws": Integer(1)}

    draws: int = 5000
    burn_in: int = 500

    def _check_preconditions(self, space: SearchSpace) -> None:
        super()._check_preconditions(space)
        if self.draws <= self.burn_in:
            raise InputError(
                f"draws must be greater than burn_in={self.burn_in}, not {self.draws}. "
                "Increase draws or decrease burn_in."
            )

    def _select_features(self, data: SelectionData) -> SelectionResult:
        posterior = _run_r_sampler("fit_spike_and_slab", self, data, is_binary=data.is_binary)
        return self._select_from_coefficients(data, **posterior)


@register(map={})
class BayesianLasso(BayesianMethod):
    """The Bayesian lasso over models of at most `max_features`: select by absolute slope.

    Parameters
    ----------
    sweeps : int, default=5000
        The length of the chain. Its first half is discarded.
    """

    supported_families = LEAST_SQUARES_FAMILIES
    parameter_constraints: ClassVar = {"sweeps": Integer(1)}

    sweeps: int = 5000

    def _select_features(self, data: SelectionData) -> SelectionResult:
        rng = np.random.default_rng(data.seed)
        slopes, inclusion = sample_posterior(
            data.standardized,
            data.y,
            data.layout.feature_indices,
            self._resolve_max_features(data),
            self.sweeps,
            rng,
        )
        result = self._select_from_coefficients(data, np.r_[data.y.mean(), slopes])
        attributes = {"inclusion": pd.Series(inclusion, data.layout.column_names)}
        return replace(result, fitted_attributes={**result.fitted_attributes, **attributes})


def _run_r_sampler(
    function: str, method: BMA | SpikeAndSlab, data: SelectionData, **arguments: Any
) -> Any:
    return _r.call(
        function,
        x=data.standardized,
        y=data.y,
        prior_size=method._resolve_max_features(data),
        burn_in=method.burn_in,
        draws=method.draws,
        seed=data.seed,
        **arguments,
    )
