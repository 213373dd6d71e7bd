"""The estimator method that predicts the parameters of the target's distribution."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from gamr.estimators.state import FitState
from gamr.model.inspection.distribution_parameters import tabulate_parameters
from gamr.prediction.tables import check_row_order


class DistributionParametersMixin:
    """Predictions of every parameter, where ``predict`` gives one quantity."""

    get_fit_state: Callable[..., FitState]
    _prepare_prediction_data: Callable[..., pd.DataFrame]

    def predict_parameters(self, X: Any, offset: Any = None) -> pd.DataFrame:
        """Return each parameter of each row's distribution, on its natural scale.

        Parameters
        ----------
        X, offset
            As for ``predict``.

        Returns
        -------
        DataFrame
            One row per row of ``X``: ``mean`` and the family's other parameters, such as
            ``standard_deviation``, for an observation of weight 1. A classifier has
            ``probability_<label>`` for each class.
        """
        check_row_order(X, offset=offset)
        state, frame = self.get_fit_state(), self._prepare_prediction_data(X)
        return tabulate_parameters(state.model, frame, offset, state.classes)
