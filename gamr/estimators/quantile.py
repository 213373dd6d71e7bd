"""Additive quantile regression as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.data.matrices import Matrices
from gamr.data.missing import SpecialValues
from gamr.estimators.gam_base import BaseGAM
from gamr.model.column_groups import ColumnTuples
from gamr.model.families import Family
from gamr.model.families.quantile import ExtendedLogF
from gamr.model.forms import Forms
from gamr.model.formula.objects import Objects
from gamr.model.inspection.design import TermSelector
from gamr.model.terms import DEFAULT_K
from gamr.prediction.tables import check_row_order


class GAMQuantileRegressor(RegressorMixin, BaseGAM):  # type: ignore[misc]
    """An additive model for one quantile of a numeric target, fitted by R's qgam.

    Columns get their terms as in `GAMRegressor`, whose attributes this shares. The fit is
    deterministic, and independent of the order of the rows. Weights must be 0 or 1.

    Parameters
    ----------
    formula : str or list of str, optional
        As in `GAMRegressor`. A second formula models the variance of the target, which improves
        the fit where that varies with the features.
    quantile : float, default=0.5
        The probability below the predicted value, strictly between 0 and 1.
    err : float, optional
        The bound on the bias in probability that smoothing the pinball loss may cause. By default
        qgam chooses it.
    lsig : float, optional
        The logarithm of the inverse learning rate. By default qgam calibrates it, in several fits.
    k, knots, select, gamma, base, missing, special_values, forms, matrices, objects
        As in `GAMRegressor`.
    interactions, joint
        As in `GAMRegressor`.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(300, random_state=0)
    >>> model = GAMQuantileRegressor("s(X1, k=5)", quantile=0.9).fit(X, y)
    >>> model.predict(X).shape
    (300,)
    """

    # qgam has no counterpart of these parameters.
    method = "REML"
    fitter = "gam"
    monotone = None
    prior_precision = 0.0

    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        quantile: float = 0.5,
        *,
        err: float | None = None,
        lsig: float | None = None,
        k: int | Mapping[str, int] = DEFAULT_K,
        knots: Mapping[str, ArrayLike] | None = None,
        select: bool = False,
        gamma: float = 1.0,
        base: str | None = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        forms: Forms = None,
        interactions: ColumnTuples = None,
        joint: ColumnTuples = None,
        matrices: Matrices = None,
        objects: Objects = None,
    ) -> None:
        self.formula = formula
        self.quantile = quantile
        self.err = err
        self.lsig = lsig
        self.k = k
        self.knots = knots
        self.select = select
        self.gamma = gamma
        self.base = base
        self.missing = missing
        self.special_values = special_values
        self.forms = forms
        self.interactions = interactions
        self.joint = joint
        self.matrices = matrices
        self.objects = objects

    def predict(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return the quantile of the target for each row.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `GAMRegressor.predict`.
        """
        return self.predict_response(X, offset, exclude, unseen=unseen)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the fraction of the pinball loss of a constant quantile that the model explains.

        Parameters
        ----------
        X, y, sample_weight, offset
            As for `GAMRegressor.score`.
        """
        check_row_order(X, y=y, sample_weight=sample_weight)
        predictions, alpha = self.predict(X, offset), self._get_model().family.quantile
        return float(d2_pinball_score(y, predictions, sample_weight=sample_weight, alpha=alpha))

    def _encode_target(self, dataset: Dataset) -> tuple[Family, FloatArray, None]:
        family = ExtendedLogF.from_quantile(self.quantile, self.err, self.lsig)
        return family, family.encode_response(dataset), None
