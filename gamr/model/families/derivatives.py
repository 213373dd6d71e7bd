"""The local approximation of a likelihood with several linear predictors."""

from dataclasses import dataclass

from gamr._utils.typing import FloatArray


@dataclass(frozen=True, slots=True, eq=False)
class LossDerivatives:
    """The derivatives of each row's log likelihood by its linear predictors.

    Attributes
    ----------
    residuals : ndarray of shape (n_rows,)
        The deviance residuals.
    gradient : ndarray of shape (n_rows, n_predictors)
    information : ndarray of shape (n_rows, n_predictors, n_predictors)
        The negated Hessian.
    """

    residuals: FloatArray
    gradient: FloatArray
    information: FloatArray
