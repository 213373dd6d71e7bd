"""The estimator methods that give the uncertainty of predictions."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from gamr.errors import InputError
from gamr.estimators.state import FitState
from gamr.model.fitted import FittedModel
from gamr.model.inspection import intervals
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.variants import create_variant
from gamr.prediction.tables import check_row_order


class IntervalsMixin:
    """Intervals and posterior draws."""

    _state: FitState
    _get_model: Callable[..., FittedModel]
    _prepare_variant_data: Callable[..., pd.DataFrame]

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "confidence",
        offset: Any = None,
        *,
        sample_weight: Any = None,
        random_state: int | None = 0,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Predict with standard errors and an interval.

        Parameters
        ----------
        X, offset
            As for ``predict``.
        level : float, default=0.95
            The probability of the interval.
        kind : {"confidence", "prediction"}, default="confidence"
            An interval for the expected value, or for a new observation.
        sample_weight : array-like of shape (n_samples,), optional
            The prior weights of the new observations, such as numbers of trials. A prediction
            interval needs them if the model was fitted with weights.
        random_state : int or None, default=0
            Seeds the intervals that are computed by simulation.
        exclude : str or list of str, optional
            Terms or columns to omit, such as a random effect, as for ``predict``.
        unconditional : bool, default=False
            Whether to include the uncertainty of the smoothing parameters, which needs a fit by
            REML or ML.

        Returns
        -------
        DataFrame
            ``prediction``, ``se``, ``lower`` and ``upper`` on the scale of the target, and
            ``link`` and ``link_se`` on that of the linear predictor. With more than two classes
            there is one row per observation and ``class``.
        """
        check_row_order(X, offset=offset, sample_weight=sample_weight)
        return intervals.predict_interval(
            create_variant(self._get_model(), exclude, unconditional),
            self._prepare_variant_data(X, exclude),
            level,
            kind,
            offset,
            sample_weight,
            random_state,
            self._state.multiclass_labels,
        )

    def posterior_draws(
        self,
        X: Any = None,
        n_draws: int = 1000,
        kind: str = "mean",
        offset: Any = None,
        *,
        sample_weight: Any = None,
        random_state: int | None = 0,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Draw from mgcv's Gaussian approximation to the posterior.

        Parameters
        ----------
        X : DataFrame or array-like, optional
            The rows to draw for. By default, the coefficients are drawn.
        n_draws : int, default=1000
            The number of draws.
        kind : {"mean", "link", "observation"}, default="mean"
            What to draw for each row: its expected value, linear predictor or a new observation.
        offset, sample_weight, random_state
            As for `predict_interval`. One seed draws the same coefficients for any ``X``.
        exclude, unconditional
            As for `predict_interval`. The coefficients of an excluded term are 0.

        Returns
        -------
        DataFrame
            One column per draw, and one row per coefficient or row of ``X``. With more than two
            classes, the index of means and linear predictors has an additional level, ``class``.
        """
        model = create_variant(self._get_model(), exclude, unconditional)
        if X is None:
            if kind != "mean" or offset is not None or sample_weight is not None:
                raise InputError(
                    "kind, offset and sample_weight apply to rows, but X is None. Pass the rows as "
                    "X, or omit these arguments to draw coefficients."
                )
            return intervals.draw_coefficients(model, n_draws, random_state)
        check_row_order(X, offset=offset, sample_weight=sample_weight)
        frame = self._prepare_variant_data(X, exclude)
        return intervals.draw_predictions(
            model,
            frame,
            n_draws,
            kind,
            offset,
            sample_weight,
            random_state,
            self._state.multiclass_labels,
        )
