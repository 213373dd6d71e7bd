"""Cox's proportional hazards model with smooth terms, as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib.figure import Figure

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_column_names
from gamr.data.columns import to_frame
from gamr.data.dataset import Dataset, validate_dataset
from gamr.data.matrices import Matrices
from gamr.data.missing import SpecialValues
from gamr.data.survival import to_survival_frame
from gamr.errors import InputError
from gamr.estimators.gam_base import BaseGAM
from gamr.estimators.state import FitState
from gamr.model.column_groups import ColumnTuples
from gamr.model.concordance import compute_concordance
from gamr.model.families import Family
from gamr.model.families.cox import CoxProportionalHazards
from gamr.model.forms import Forms
from gamr.model.formula.objects import Objects
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.survival import tabulate_survival
from gamr.model.inspection.variants import create_variant
from gamr.model.monotone import Monotone
from gamr.model.spec_builder import list_formula_columns
from gamr.model.terms import DEFAULT_K
from gamr.prediction.survival import create_step_functions
from gamr.prediction.tables import InputSchema, check_row_order
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.plots.survival import plot_survival_curves

NOT_FITTED_MESSAGE = (
    "This %(name)s is not fitted. Call fit first. A search that selects no feature leaves its "
    "model_ unfitted, because mgcv cannot fit a Cox model without terms."
)


class GAMSurvival(BaseGAM):
    """An additive model of the log hazard of right-censored times, fitted by mgcv's ``cox.ph``.

    Columns get their terms as in `GAMRegressor`, whose attributes this shares.

    Parameters
    ----------
    formula : str, optional
        As in `GAMRegressor`. The model has no intercept.
    strata : str, optional
        The column of ``X`` whose values each have their own baseline hazard.
    k, knots, method, select, gamma, fitter, base, monotone, missing, special_values
        As in `GAMRegressor`. mgcv has only ``method="REML"`` for this family, and no "bam".
    forms, interactions, joint, prior_precision, matrices, objects
        As in `GAMRegressor`.
    sp, paraPen, nei, optimizer, discrete, fit_args
        As in `GAMRegressor`.

    Attributes
    ----------
    unique_times_ : ndarray
        The distinct training times, ascending.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.normal(size=100)})
    >>> time = rng.exponential(np.exp(-X["age"]))
    >>> y = pd.DataFrame({"event": time < 2, "time": time.clip(max=2)})
    >>> model = GAMSurvival(k=5).fit(X, y)
    >>> younger, older = model.predict_survival_function(pd.DataFrame({"age": [-1, 1]}))
    >>> bool(younger(1.0) > older(1.0))
    True
    """

    def __init__(
        self,
        formula: str | Sequence[str] | None = None,
        *,
        strata: str | None = None,
        k: int | Mapping[str, int] = DEFAULT_K,
        knots: Mapping[str, ArrayLike] | None = None,
        method: str = "REML",
        select: bool = False,
        gamma: float = 1.0,
        fitter: str = "gam",
        base: str | None = None,
        monotone: Monotone = None,
        missing: str = "raise",
        special_values: SpecialValues = None,
        forms: Forms = None,
        interactions: ColumnTuples = None,
        joint: ColumnTuples = None,
        prior_precision: float = 0.0,
        matrices: Matrices = None,
        objects: Objects = None,
        sp: ArrayLike | None = None,
        paraPen: Mapping[str, Any] | None = None,  # noqa: N803
        nei: Mapping[str, Any] | None = None,
        optimizer: str | Sequence[str] | None = None,
        discrete: bool = True,
        fit_args: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.strata = strata
        self.k = k
        self.knots = knots
        self.method = method
        self.select = select
        self.gamma = gamma
        self.fitter = fitter
        self.base = base
        self.monotone = monotone
        self.missing = missing
        self.special_values = special_values
        self.forms = forms
        self.interactions = interactions
        self.joint = joint
        self.prior_precision = prior_precision
        self.matrices = matrices
        self.objects = objects
        self.sp = sp
        self.paraPen = paraPen
        self.nei = nei
        self.optimizer = optimizer
        self.discrete = discrete
        self.fit_args = fit_args

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model with mgcv.

        Parameters
        ----------
        X, offset, groups
            As for `GAMRegressor.fit`.
        y : structured array of shape (n_samples,), or table of shape (n_samples, 2)
            Whether the event occurred, and the time of the event or of censoring.
        sample_weight : array-like of shape (n_samples,), optional
            1 to use a row and 0 to drop it. mgcv has no other case weights for this family.

        Returns
        -------
        self
        """
        target = align_survival_target(X, y)
        if self.strata is None:
            return super().fit(X, target, sample_weight, offset, groups)
        check_row_order(X, sample_weight=sample_weight, offset=offset, groups=groups)
        frame = to_frame(X)
        check_column_names([self.strata], list(frame.columns), "strata")
        codes, labels = pd.factorize(frame[self.strata], sort=True)
        strata = pd.Series(np.where(codes < 0, np.nan, codes), frame.index, name=self.strata)
        target = pd.concat([target, strata], axis="columns")
        is_feature = self.formula is not None or self.strata in list_formula_columns(self.base)
        features = frame if is_feature else frame.drop(columns=self.strata)
        super().fit(features, target, sample_weight, offset, groups)
        schema = InputSchema.from_data(X, frame)
        return self.set_fit_state(
            replace(self._state, schema=schema, strata=tuple(labels.tolist()))
        )

    @property
    def unique_times_(self) -> FloatArray:
        """The distinct training times, ascending."""
        return np.unique(self._get_model().predictor.baseline.time)

    def predict(
        self, X: Any, offset: Any = None, exclude: TermSelector = None, *, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's risk score: the linear predictor, which is higher for earlier events.

        Parameters
        ----------
        X, offset, exclude, unseen
            As for `GAMRegressor.predict`.
        """
        return self.predict_response(X, offset, exclude, unseen=unseen)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return Harrell's concordance index, over the pairs of rows in the same stratum.

        Parameters
        ----------
        X, offset
            As for `predict`.
        y : structured array or table
            As for `fit`.
        sample_weight : array-like of shape (n_samples,), optional
            A pair of rows has the product of their weights.
        """
        risk = self.predict(X, offset)
        return score_concordance(X, y, risk, sample_weight, self._encode_strata(X))

    def predict_cumulative_hazard_function(
        self,
        X: Any,
        return_array: bool = False,
        offset: Any = None,
        *,
        exclude: TermSelector = None,
    ) -> NDArray[Any]:
        """Return each row's cumulative hazard, from Breslow's baseline.

        Parameters
        ----------
        X, offset, exclude
            As for `predict`.
        return_array : bool, default=False
            Whether to return the values at ``unique_times_``, instead of one callable per row.
        """
        times, hazards = self._predict_hazards(X, offset, exclude)
        return hazards if return_array else create_step_functions(times, hazards, 0.0)

    def predict_survival_function(
        self,
        X: Any,
        return_array: bool = False,
        offset: Any = None,
        *,
        exclude: TermSelector = None,
    ) -> NDArray[Any]:
        """Return each row's probability of having no event, as a function of time.

        Parameters
        ----------
        X, return_array, offset, exclude
            As for `predict_cumulative_hazard_function`.
        """
        times, hazards = self._predict_hazards(X, offset, exclude)
        survival = np.exp(-hazards)
        return survival if return_array else create_step_functions(times, survival, 1.0)

    def predict_survival_interval(
        self,
        X: Any,
        times: ArrayLike | None = None,
        level: float = 0.95,
        offset: Any = None,
        *,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Predict survival probabilities with mgcv's standard errors and a pointwise interval.

        Parameters
        ----------
        X, offset
            As for `predict`.
        times : array-like, optional
            The default is ``unique_times_``.
        level : float, default=0.95
            The probability of the interval, which is normal in the log cumulative hazard.
        exclude, unconditional
            As for `predict_interval`. The baseline hazard stays that of the whole model.

        Returns
        -------
        DataFrame
            One row per row of ``X`` and time: ``time``, ``survival``, ``se``, ``lower``, ``upper``
            and ``cumulative_hazard``.
        """
        check_row_order(X, offset=offset)
        model = create_variant(self._get_model(), exclude, unconditional)
        frame = self._prepare_variant_data(X, exclude)
        return tabulate_survival(model, frame, offset, self._encode_strata(X), times, level)

    def plot_survival(
        self,
        X: Any,
        level: float = 0.95,
        offset: Any = None,
        *,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> Figure:
        """Plot the survival curve of each row, with its pointwise band.

        Parameters
        ----------
        X, level, offset, exclude, unconditional
            As for `predict_survival_interval`.
        """
        times = np.union1d(0, self.unique_times_)
        table = self.predict_survival_interval(
            X, times, level, offset, exclude=exclude, unconditional=unconditional
        )
        curves = [table.iloc[i : i + len(times)] for i in range(0, len(table), len(times))]
        return register_with_pyplot(plot_survival_curves(curves, self._state.target_name))

    def residuals(self, type: str = "deviance") -> Any:  # noqa: A002
        """Return mgcv's residuals for the training rows.

        Parameters
        ----------
        type : {"deviance", "martingale", "schoenfeld", "score"}, default="deviance"
            The last two give a DataFrame with one column per coefficient.
        """
        if type not in ("schoenfeld", "score"):
            return super().residuals(type)
        model = self._get_model()
        residuals = model.call_r("compute_cox_residual_matrix", type=type)
        return pd.DataFrame(residuals, model.index, model.coefficients.index)

    def get_fit_state(self) -> FitState:
        """Return the fitted model and its metadata, or raise ``NotFittedError``."""
        check_is_fitted(self, msg=NOT_FITTED_MESSAGE)
        return self._state

    def _encode_target(self, dataset: Dataset) -> tuple[Family, FloatArray, None]:
        if self.prior_precision:
            raise InputError("mgcv has no fixed penalty for a Cox model. Omit prior_precision.")
        family = CoxProportionalHazards.from_arguments()
        return family, family.encode_response(dataset), None

    def _check_comparable_rows(self, X: Any, reference: Any) -> None:
        if not all(self.strata in self._align_columns(rows, []) for rows in (X, reference)):
            return
        strata, reference_strata = self._encode_strata(X), self._encode_strata(reference)
        if len(reference_strata) in (1, len(strata)) and (strata != reference_strata).any():
            raise InputError(
                f"X and reference differ in {self.strata!r}, whose strata have separate baseline "
                "hazards and so no hazard ratio. Compare rows of the same stratum."
            )

    def _encode_strata(self, X: Any) -> IndexArray:
        """Return the index of each row's stratum among those of the training rows."""
        if not (labels := self.get_fit_state().strata):
            return np.zeros(len(to_frame(X)), np.intp)
        values = self._align_columns(X, [str(self.strata)])[self.strata]
        codes: IndexArray = pd.Index(labels, dtype=object).get_indexer(values.astype(object))
        if (codes < 0).any():
            raise InputError(
                f"Column {self.strata!r} has {format_list(values[codes < 0].unique())}, but the "
                f"model has a baseline hazard only for {format_list(labels)}. Drop those rows."
            )
        return codes

    def _predict_hazards(
        self, X: Any, offset: Any, exclude: TermSelector
    ) -> tuple[FloatArray, FloatArray]:
        risk = self.predict(X, offset, exclude)
        return self._get_model().predictor.baseline.tabulate_hazards(risk, self._encode_strata(X))


def score_concordance(
    X: Any, y: Any, risk: FloatArray, sample_weight: Any, strata: IndexArray | None = None
) -> float:
    """Return the concordance of the ``risk`` of ``X`` with ``y``, within any ``strata``."""
    check_row_order(X, sample_weight=sample_weight)
    rows = pd.DataFrame({"risk": risk, "stratum": 0 if strata is None else strata})
    dataset = validate_dataset(
        rows,
        align_survival_target(X, y),
        sample_weight,
        missing=None,
        check_index=False,
        allow_matrix_target=True,
    )
    target = np.column_stack([dataset.encode_matrix_target(), dataset.frame["stratum"]])
    return compute_concordance(target, dataset.frame["risk"].to_numpy(), dataset.weights)


def align_survival_target(X: Any, y: Any) -> pd.DataFrame:
    """Return `to_survival_frame` of ``y``, under the index of ``X``."""
    check_row_order(X, y=y)
    target, index = to_survival_frame(y), to_frame(X).index
    if len(target) != len(index):
        raise InputError(
            f"y must have one row for each of the {len(index):,} rows of X, not {len(target):,}."
        )
    return target.set_axis(index)
