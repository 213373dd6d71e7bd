"""The estimator methods that evaluate and plot each term."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr._utils.validation import check_integer
from gamr.estimators.state import FitState
from gamr.model.fitted import FittedModel
from gamr.model.inspection import effects
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.variants import create_variant
lazy from gamr.estimators.plot_data import compute_term_effects
lazy from gamr.reporting.plots.effects import plot_effects
lazy from gamr.reporting.plots.figures import register_with_pyplot


class PartialEffectsMixin:
    """Each term's effect, partial residuals and derivatives."""

    _state: FitState
    get_fit_state: Callable[..., FitState]
    _get_model: Callable[..., FittedModel]
    _prepare_variant_data: Callable[..., pd.DataFrame]

    def partial_effects(
        self,
        X: Any = None,
        *,
        terms: TermSelector = None,
        level: float = 0.95,
        n_points: int | None = None,
        random_state: int | None = 0,
        scale: str = "link",
        se_with_mean: bool = False,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Return each term's contribution to the linear predictor, with credible bands.

        Parameters
        ----------
        X : DataFrame or array-like, optional
            The rows at which to evaluate, whose index the result repeats for each term. The
            default is a grid for each term, over the range of the training data.
        terms : str or list of str, optional
            Labels such as ``"s(age)"``, or columns, which select all terms that use them unless
            a term has exactly that label.
        level : float, default=0.95
            The probability of the bands.
        n_points : int, optional
            The number of grid points per numeric axis: by default 5 for each basis function,
            but at least 100 for a curve and 30 for a surface; 8 in more dimensions.
        random_state : int or None, default=0
            Seeds the posterior draws for the simultaneous band.
        scale : {"link", "response"}, default="link"
            "response" gives the prediction, without any offset, as the term's columns vary. Terms
            that read other columns are at their averages over the training rows.
        se_with_mean : bool, default=False
            Whether the bands of centred smooths and of slopes include the uncertainty of the
            model's mean, as with mgcv's ``seWithMean``. On the response scale they always do.
        exclude, unconditional
            As for `predict_interval`. Excluded terms are not in the table.

        Returns
        -------
        DataFrame
            One row per term and point.

            - ``term``: mgcv's label.
            - ``kind``: "curve" (one numeric or date variable), "surface" (two), "curves" (one,
              for each level of factors), "levels" (only factors or two-valued columns, as in a
              random effect) or "other".
            - ``variables``: a tuple of the columns of this table along which the term varies,
              numeric ones first. A smooth's ``by`` column is not among them: on the grid it is
              fixed at the smooth's level, or at 1.
            - One column per variable, under the user's name and type, and missing for terms that
              do not use it. A name that collides with another column gets a trailing underscore.
            - ``parameter``, on the response scale: what ``effect`` estimates, as named by
              ``predict_parameters``, or "hazard_ratio". A term has rows for each that it changes.
            - ``effect``, ``se``, ``lower``, ``upper``: the estimate and its pointwise band.
            - ``lower_simultaneous``, ``upper_simultaneous``: the band that covers the term at all
              these points jointly.
            - ``supported``: False where a surface's grid is far from any training row.
        """
        table = effects.compute_partial_effects(
            create_variant(self._get_model(), exclude, unconditional),
            None if X is None else self._prepare_variant_data(X, exclude),
            terms,
            level,
            n_points,
            random_state,
            scale=scale,
            se_with_mean=se_with_mean,
            classes=self._state.classes,
        )
        return table if X is not None else self._state.restore_time_columns(table)

    def partial_residuals(self, *, terms: TermSelector = None) -> pd.DataFrame:
        """Return each term's effect at the training rows, plus the weighted working residuals.

        Parameters
        ----------
        terms : str or list of str, optional
            As for `partial_effects`.

        Returns
        -------
        DataFrame
            ``term``, ``kind``, ``variables`` and the variables as in `partial_effects`, then
            ``effect`` and ``partial_residual``. A smooth by a factor has only its level's rows.
        """
        return self.get_fit_state().restore_time_columns(
            effects.compute_training_effects(self._get_model(), terms, with_residuals=True)
        )

    def term_rows(self, *, terms: TermSelector = None) -> pd.DataFrame:
        """Return `partial_residuals` without the residuals, for any family.

        Parameters
        ----------
        terms : str or list of str, optional
            As for `partial_effects`.
        """
        return self.get_fit_state().restore_time_columns(
            effects.compute_training_effects(self._get_model(), terms, with_residuals=False)
        )

    def derivatives(
        self,
        X: Any = None,
        *,
        terms: TermSelector = None,
        order: int = 1,
        level: float = 0.95,
        n_points: int | None = None,
        random_state: int | None = 0,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Return the derivatives of the partial effects.

        Parameters
        ----------
        X, terms, level, n_points, random_state, exclude, unconditional
            As for `partial_effects`.
        order : {1, 2}, default=1
            1 for the slope, and 2 for the curvature.

        Returns
        -------
        DataFrame
            As `partial_effects`, with ``derivative`` instead of ``effect``, for each term and
            numeric variable, which ``along`` names. The unit of a date is a day.
        """
        frame = None if X is None else self._prepare_variant_data(X, exclude)
        model = create_variant(self._get_model(), exclude, unconditional)
        table = effects.compute_derivatives(
            model, frame, terms, order, level, n_points, random_state
        )
        return table if X is not None else self._state.restore_time_columns(table)

    def plot(
        self,
        terms: TermSelector = None,
        *,
        residuals: bool = False,
        rug: bool = True,
        level: float = 0.95,
        share_y: bool = True,
        columns: int | None = None,
        scale: str = "link",
        se_with_mean: bool = False,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> Figure:
        """Plot each term's partial effect: a curve, a surface, or an estimate for each level.

        Parameters
        ----------
        terms : str or list of str, optional
            As for `partial_effects`. The default is every term.
        residuals : bool, default=False
            Whether to add partial residuals to the curves.
        rug : bool, default=True
            Whether to mark the positions of the training rows.
        level : float, default=0.95
            The probability of the pointwise bands.
        share_y : bool, default=True
            Whether curves, levels and surfaces share one scale, so that their sizes are comparable.
        columns : int, optional
            The number of panels in a row.
        scale, se_with_mean, exclude, unconditional
            As for `partial_effects`.

        Returns
        -------
        Figure
        """
        columns = None if columns is None else check_integer("columns", columns, 1)
        model = create_variant(self._get_model(), exclude, unconditional)
        term_effects = compute_term_effects(
            replace(self._state, model=model),
            terms,
            level=level,
            include_rows=residuals or rug,
            include_residuals=residuals,
            scale=scale,
            se_with_mean=se_with_mean,
        )
        figure = plot_effects(term_effects, rug=rug, share_y=share_y, column_count=columns)
        return register_with_pyplot(figure)
