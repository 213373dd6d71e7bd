"""Componentwise boosting of smooth effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.interpolate import BSpline

from gamr import _r
from gamr._r import Factor
from gamr._utils.parameters import POSITIVE_FRACTION, Integer
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.data.splitting import Split
from gamr.errors import InputError, warn
from gamr.model.families import Family
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.space import SearchSpace
from gamr.selection.base import GAM_FAMILIES, BaseSelectionMethod
from gamr.selection.cross_validation import RULE_CONSTRAINT, select_best_index
from gamr.selection.data import SelectionData
from gamr.selection.numerics.scaling import UnitRangeScaler
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult

# Cross-validation runs this many steps first, which usually contain the optimum.
INITIAL_STEP_COUNT = 1000
# An optimum after this fraction of the steps suggests that the risk is still decreasing.
MAX_OPTIMUM_FRACTION = 0.9
# The knots of mboost's bbs() on [0, 1]: a cubic spline with 20 interior knots.
KNOTS = np.arange(-3, 25) / 21


@register(compare={})
class GAMBoost(BaseSelectionMethod):
    """Boosting by mboost, with one base learner per feature. Every updated feature is selected.

    A numeric feature gets a P-spline with 4 degrees of freedom, or a linear term if it has at most
    4 distinct values. A feature with more than 4 categories is shrunk to 4 degrees of freedom.
    Effects are extrapolated linearly outside the training range.

    Parameters
    ----------
    step : float, default=0.1
        mboost's ``nu``. It is reduced for large counts, on which mboost would diverge.
    max_steps : int, default=5000
        Cross-validation runs 1,000 steps, and continues to `max_steps` if the optimum is in the
        last tenth. If it is in the last tenth again, a warning is raised.
    cv : int or splitter, default=5
        The cross-validation folds.
    rule : {"min", "one_se"}, default="min"
        Use the step count with the lowest risk, or the smallest within one standard error of it.

    Attributes
    ----------
    n_steps_ : int
        mboost's ``mstop``.
    step_ : float
        The step length that was used.
    cv_risk_ : ndarray
        The result of ``cvrisk``: one row per fold, and one column per step from 0.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> selector = GAMBoost(step=1.0, max_steps=100, cv=2, random_state=0)
    >>> selector.fit(X[["X1", "X6"]], y).selected_
    ['X1', 'X6']
    """

    kind = "embedded"
    supported_families = GAM_FAMILIES
    supports_weights = supports_offset = True
    parameter_constraints: ClassVar = {
        "step": POSITIVE_FRACTION,
        "max_steps": Integer(1),
        "rule": RULE_CONSTRAINT,
    }

    step: float = 0.1
    max_steps: int = 5000
    cv: Any = 5
    rule: str = "min"

    def _check_preconditions(self, space: SearchSpace) -> None:
        if space.family.has_rates(space.data.y):
            raise InputError(
                f"{type(self).__name__} cannot take rates, because mboost requires counts. Pass "
                "the counts as y, and the log of the exposure as offset."
            )

    def _select_features(self, data: SelectionData) -> SelectionResult:
        rows, scaler = data.space.data, UnitRangeScaler.fit(data.values)
        columns = scaler.transform(data.values)
        # Gradient descent diverges if the step exceeds the reciprocal curvature of the loss.
        step = min(self.step, 1 / rows.family.compute_max_curvature(rows.y))
        risk = self._cross_validate([BoostingPath(rows, columns, step, s) for s in data.splits])
        step_count = select_best_index(risk, self.rule)

        path = BoostingPath(rows, columns, step)
        segment = path.advance_to(step_count)
        gains = segment.get("gains", {})
        names = dict(zip(columns, data.feature_names, strict=True))
        return SelectionResult(
            [names[alias] for alias in sorted(gains, key=lambda alias: -gains[alias][0])],
            BoostingPredictor(scaler, path.intercept, segment.get("effects", {}), rows.family),
            fitted_attributes={"n_steps": step_count, "step": step, "cv_risk": risk},
        )

    def _cross_validate(self, paths: list[BoostingPath]) -> FloatArray:
        for step_count in (min(INITIAL_STEP_COUNT, self.max_steps), self.max_steps):
            for path in paths:
                path.advance_to(step_count)
            risk = np.array([path.risk for path in paths])
            if (best := select_best_index(risk)) <= MAX_OPTIMUM_FRACTION * step_count:
                return risk
        warn(
            f"GAMBoost has its lowest cross-validated risk at step {best:,} of {self.max_steps:,}, "
            "so more steps may predict better. Increase max_steps or step."
        )
        return risk


class BoostingPath:
    """A resumable boosting run on the training rows of `split`, or on all rows if that is None."""

    def __init__(
        self,
        rows: EncodedDataset,
        columns: Mapping[str, EncodedValues],
        step: float,
        split: Split | None = None,
    ) -> None:
        weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
        test_weights = None
        if split is not None:
            test_weights = weights * np.bincount(split.test, minlength=rows.n_rows)
            test_weights /= test_weights.sum()
            weights = weights * np.bincount(split.train, minlength=rows.n_rows)
        self.intercept: float = _r.call(
            "fit_boosting_intercept",
            response=rows.response,
            glm_family=rows.family.intercept_family,
            weights=weights,
        ).item()
        self._r_arguments: dict[str, Any] = {
            "data": columns,
            "y": rows.y,
            "mboost_family": rows.family.mboost_family,
            "is_binary": rows.family.is_binary,
            "weights": weights,
            "test_weights": test_weights,
            "step": step,
        }
        offset = np.zeros(rows.n_rows) if rows.offset is None else rows.offset
        self._eta = self.intercept + offset
        self.risk = [np.nan]

    def advance_to(self, step_count: int) -> dict[str, Any]:
        """Extend `risk` to `step_count` steps, and return R's result for the added steps."""
        if not (added_count := step_count + 1 - len(self.risk)):
            return {}
        segment: dict[str, Any] = _r.call(
            "run_boosting_segment", eta=self._eta, step_count=added_count, **self._r_arguments
        )
        self._eta = segment["eta"]
        self.risk[-1:] = segment["risk"]
        return segment


@dataclass(frozen=True, eq=False)
class BoostingPredictor:
    """A boosted model. Unlike mboost's model object, it holds no copy of the training data."""

    scaler: UnitRangeScaler
    intercept: float
    coefficients: Mapping[str, FloatArray]
    family: Family

    def __call__(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`."""
        eta = np.full(row_count, self.intercept) + np.asarray(columns.get(".offset", 0))
        scaled = self.scaler.transform(columns)
        for alias, coefficients in self.coefficients.items():
            eta += _evaluate_effect(scaled[alias], coefficients)
        return self.family.apply_inverse_link(eta)


def _evaluate_effect(values: EncodedValues, coefficients: FloatArray) -> FloatArray:
    if isinstance(values, Factor):
        return coefficients[values.codes]
    if len(coefficients) == 2:
        return np.asarray(coefficients[0] + coefficients[1] * values)
    spline, clipped = BSpline(KNOTS, coefficients, 3), values.clip(0, 1)
    return np.asarray(spline(clipped) + spline(clipped, 1) * (values - clipped))
