"""Comparison of fitted GAM estimators."""

import pandas as pd

from gamr.errors import InputError
from gamr.estimators.gam_base import BaseGAM
from gamr.model.inspection.comparison import compare_models


def anova(*models: BaseGAM) -> pd.DataFrame:
    """Compare models of the same rows, by AIC and by mgcv's approximate tests.

    Parameters
    ----------
    *models : GAMRegressor or GAMClassifier
        Two or more fitted models. Each is tested against the previous one, which is valid only
        if one of the two is nested in the other.

    Returns
    -------
    DataFrame
        One row per model: ``terms``, ``family``, ``edf``, ``deviance``, ``residual_df``; the test,
        in ``df``, ``statistic``, ``p_value`` and ``test``, which is missing if families or links
        differ; and ``aic``, ``delta_aic`` and ``aic_rank``. A model whose AIC is not finite has
        no rank, and none has if the families mix probabilities with densities, or give the
        weights different meanings.

    Examples
    --------
    >>> from gamr import gam
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> data = X.assign(y=y)
    >>> table = anova(gam("y ~ s(X1)", data), gam("y ~ s(X1) + s(X6)", data))
    >>> table["aic_rank"].tolist()
    [2, 1]
    """
    for model in models:
        if not isinstance(model, BaseGAM):
            raise InputError(
                "models must be GAMRegressor or GAMClassifier instances, not "
                f"{type(model).__name__}. Pass each model as a separate argument; for a search, "
                "pass its model_."
            )
        if model.get_fit_state().model.spec.options.rho:
            raise InputError(
                "anova does not apply to a model with correlation, because mgcv's deviance ignores "
                "rho. Compare aic_, or read the tests in summary()."
            )
    return compare_models([model.get_fit_state().model for model in models])
