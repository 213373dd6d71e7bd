"""The estimator methods that diagnose a fit on its training rows."""

from collections.abc import Callable

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr.estimators.state import FitState
from gamr.model.fitted import FittedModel
from gamr.model.inspection import bases, influence
lazy from gamr.estimators.plot_data import compute_residual_tables
lazy from gamr.reporting.plots.diagnostics import plot_concurvity, plot_diagnostics
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.records import ConcurvityTables


class DiagnosticsMixin:
    """Concurvity, basis sizes, residuals and influence, and their plots."""

    _state: FitState
    get_fit_state: Callable[..., FitState]
    _get_model: Callable[..., FittedModel]

    def concurvity(self, full: bool = True) -> pd.DataFrame:
        """Compute the fraction of each term that other terms can explain, from 0 to 1.

        As in a search, the terms of its two columns are first projected out of each pair in
        ``interactions``. A term of a formula is measured as it is, as mgcv does.

        Parameters
        ----------
        full : bool, default=True
            Whether to compare each term with all other terms together, instead of pairwise.

        Returns
        -------
        DataFrame
            ``term``, ``worst``, ``observed``, ``estimate``. With ``full=False`` there is one row
            per ordered pair of different terms, and ``other`` is the explaining term.
        """
        return bases.tabulate_concurvity(self._get_model(), full)

    def k_check(self, *, random_state: int | None = 0) -> pd.DataFrame:
        """Test whether each smooth's basis is large enough, independently of row order.

        Parameters
        ----------
        random_state : int or None, default=0
            Seeds the permutations of the test.

        Returns
        -------
        DataFrame
            ``term``, ``max_edf`` (mgcv's k'), ``edf``, ``k_index``, ``p_value``. The last two are
            NaN for a smooth of a factor.
        """
        return bases.tabulate_k_check(self._get_model(), random_state)

    def fitted_values(self) -> pd.DataFrame:
        """Return the fit at the training rows.

        Returns
        -------
        DataFrame
            ``observed``, ``fitted`` (the expected value) and ``link`` (the linear predictor).
            With more than two classes there is one row per observation and ``class``.
        """
        return influence.tabulate_fitted_values(self._get_model(), self._state.multiclass_labels)

    def residuals(self, type: str = "deviance") -> pd.Series:  # noqa: A002
        """Return mgcv's residuals for the training rows.

        Parameters
        ----------
        type : {"deviance", "pearson", "scaled.pearson", "working", "response", "standardized"}
            As in R; the default is "deviance". "standardized" is mgcv's ``std.rsd``, for a model
            with ``correlation``.
        """
        return influence.compute_residuals(self._get_model(), type)

    def leverage(self) -> pd.Series:
        """Return each training row's influence on its own fitted value; they sum to the edf."""
        return influence.compute_leverage(self._get_model())

    def cooks_distance(self) -> pd.Series:
        """Return each training row's Cook's distance, as R's ``cooks.distance`` gives it."""
        return influence.compute_cooks_distance(self._get_model())

    def residual_quantiles(self, *, random_state: int | None = 0) -> pd.DataFrame:
        """Compare the sorted deviance residuals with those of data simulated from the model.

        Parameters
        ----------
        random_state : int or None, default=0
            Seeds the simulation.

        Returns
        -------
        DataFrame
            ``residual``, ``expected``, and a pointwise 95% band in ``lower`` and ``upper``. A
            quasi family cannot be simulated, so it gets normal quantiles and no band.
        """
        return influence.tabulate_residual_quantiles(self._get_model(), random_state)

    def plot_diagnostics(self, *, random_state: int | None = 0) -> Figure:
        """Draw the four residual plots of R's ``gam.check``.

        Parameters
        ----------
        random_state : int or None, default=0
            As for `residual_quantiles`.
        """
        tables = compute_residual_tables(self.get_fit_state(), random_state)
        return register_with_pyplot(plot_diagnostics(tables))

    def plot_concurvity(self, measure: str = "worst") -> Figure:
        """Draw a heat map of each term's concurvity with each other term, and with all of them.

        Parameters
        ----------
        measure : {"worst", "observed", "estimate"}, default="worst"
            The column of `concurvity` to show.
        """
        tables = ConcurvityTables(self.concurvity(), self.concurvity(full=False))
        return register_with_pyplot(plot_concurvity(tables, measure))
