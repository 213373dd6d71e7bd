"""The estimator methods that test residuals by simulation."""

from collections.abc import Callable
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr.data.series import AR1
from gamr.estimators.state import FitState
from gamr.model.inspection.residual_checks.checks import (
    DEFAULT_MAX_ROWS,
    DEFAULT_SIMULATION_COUNT,
    ResidualChecks,
    run_residual_checks,
)
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.plots.residual_checks import plot_residual_checks


class ResidualChecksMixin:
    """Tests of the distribution and the independence of the residuals."""

    correlation: AR1 | None
    get_fit_state: Callable[..., FitState]

    def check_residuals(
        self,
        *,
        time: Any = None,
        groups: Any = None,
        coordinates: Any = None,
        target: str | None = None,
        n_simulations: int = DEFAULT_SIMULATION_COUNT,
        max_rows: int = DEFAULT_MAX_ROWS,
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """Test the randomized quantile residuals against simulations from the fitted model.

        Parameters
        ----------
        time : str or array-like, optional
            The order along which to test autocorrelation: a column of the model, or a value for
            each training row. A Series is matched by its index. The default is the series of
            ``correlation``, or a column of the model with distinct dates or consecutive integers.
        groups : str or array-like, optional
            Identifies separate series along ``time``, in the same forms.
        coordinates : list of str, DataFrame or array-like, optional
            The locations between which to test autocorrelation, by Euclidean distance.
        target : str, optional
            The target to check, if the model has several.
        n_simulations : int, default=250
            The number of replicates. The smallest two-sided p-value is 2 / (n_simulations + 1).
        max_rows : int, default=100_000
            Above this many training rows, a random sample of this size is checked.
        random_state : int or None, default=0
            Seeds the simulations. The result does not depend on the order of the rows.

        Returns
        -------
        DataFrame
            A row for each ``test`` that applies, of "uniformity", "dispersion",
            "dispersion_trend", "zeros", "autocorrelation" and "spatial_autocorrelation". It has
            the observed ``statistic``, the range ``lower`` to ``upper`` of 95% of the replicates,
            and the ``p_value``.
        """
        return self._run_residual_checks(
            time=time,
            groups=groups,
            coordinates=coordinates,
            target=target,
            n_simulations=n_simulations,
            max_rows=max_rows,
            random_state=random_state,
        ).to_frame()

    def plot_residual_checks(self, **options: Any) -> Figure:
        """Draw a panel for each test of `check_residuals`.

        Parameters
        ----------
        **options
            The parameters of `check_residuals`.
        """
        return register_with_pyplot(plot_residual_checks(self._run_residual_checks(**options)))

    def _run_residual_checks(
        self, time: Any = None, groups: Any = None, **options: Any
    ) -> ResidualChecks:
        model, series = self.get_fit_state().model, self.correlation
        # The model has the order of its AR(1) series, but need not have the columns that gave it.
        has_names = isinstance(time, str) and isinstance(groups, str | None)
        if series and has_names and time == series.time and groups in (None, series.groups):
            time = groups = None
        return run_residual_checks(model, time=time, groups=groups, **options)
