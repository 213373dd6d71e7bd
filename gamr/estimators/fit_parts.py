"""The estimator methods that expose the parts of mgcv's fit."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from gamr.estimators.state import FitState
from gamr.model.inspection import parts


class FitPartsMixin:
    """The matrices and parameters from which a caller computes further estimates."""

    get_fit_state: Callable[..., FitState]
    _prepare_prediction_data: Callable[..., pd.DataFrame]

    @property
    def smoothing_params_(self) -> pd.Series:
        """The smoothing parameter of each penalty, estimated or fixed, under mgcv's label."""
        return parts.tabulate_smoothing_parameters(self.get_fit_state().model)

    @property
    def family_params_(self) -> dict[str, Any]:
        """The family's parameters, estimated or fixed, such as ``theta`` of ``"nb"``."""
        model = self.get_fit_state().model
        return model.family.describe_parameters(model.call_r("get_family_theta"))

    def get_covariance(self, unconditional: bool = False) -> pd.DataFrame:
        """Return the posterior covariance of ``coef_``, as R's ``vcov`` does.

        Parameters
        ----------
        unconditional : bool, default=False
            Whether to include the uncertainty of the smoothing parameters, which needs a fit by
            REML or ML.

        Returns
        -------
        DataFrame
            One row and one column per coefficient.
        """
        return parts.tabulate_covariance(self.get_fit_state().model, unconditional)

    def build_model_matrix(self, X: Any) -> pd.DataFrame:
        """Evaluate the basis functions, as R's ``predict(type="lpmatrix")`` does.

        Parameters
        ----------
        X : DataFrame or array-like
            As for ``predict``.

        Returns
        -------
        DataFrame
            One row per row of ``X`` and one column per coefficient. With one linear predictor,
            its product with ``coef_`` is that predictor without any offset.
        """
        model = self.get_fit_state().model
        return parts.build_model_matrix(model, self._prepare_prediction_data(X))

    def get_variance_components(self, level: float = 0.95) -> pd.DataFrame:
        """Express each penalty as a standard deviation, as R's ``gam.vcomp`` does.

        Parameters
        ----------
        level : float, default=0.95
            The probability of the intervals.

        Returns
        -------
        DataFrame
            ``term``, ``sd``, ``lower`` and ``upper``. The intervals are NaN unless REML or ML
            estimated the parameter; with them, the term "scale" is any estimated residual scale.
        """
        return parts.tabulate_variance_components(self.get_fit_state().model, level)
