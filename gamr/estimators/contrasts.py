"""The estimator methods that compare predictions: contrasts, marginal effects and differences."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like
lazy from matplotlib.figure import Figure

from gamr._utils.validation import check_column_names
from gamr.errors import InputError
from gamr.estimators.state import FitState
from gamr.model.inspection.contrasts import compute_contrasts
from gamr.model.inspection.design import TermSelector
from gamr.model.inspection.marginal_effects import compute_marginal_effects
from gamr.model.inspection.smooth_differences import (
    compute_smooth_differences,
    select_smooth_groups,
)
from gamr.model.inspection.variants import create_variant
from gamr.prediction.tables import check_row_order
lazy from gamr.reporting.plots.contrasts import (
    plot_contrasts,
    plot_marginal_effects,
    plot_smooth_differences,
)
lazy from gamr.reporting.plots.figures import register_with_pyplot

CONTRAST_AXIS_LABELS = {
    "link": "Difference on the link scale",
    "difference": "Difference in {}",
    "ratio": "Ratio of {}",
}


class ContrastsMixin:
    """Effects as tables of ``estimate``, ``se``, ``lower`` and ``upper``, and their plots."""

    get_fit_state: Callable[..., FitState]
    _align_columns: Callable[..., pd.DataFrame]
    _prepare_prediction_data: Callable[..., pd.DataFrame]
    _prepare_variant_data: Callable[..., pd.DataFrame]

    def estimate_contrasts(
        self,
        X: Any,
        reference: Any,
        scale: str = "link",
        *,
        average: bool = False,
        level: float = 0.95,
        offset: Any = None,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Compare the prediction for each row of ``X`` with that for its reference row.

        Parameters
        ----------
        X, exclude
            As for ``predict``.
        reference : DataFrame, array-like or dict
            One row for each row of ``X``, or one for all. A dict of single values, such as
            ``{"dose": 0}``, gives the rows of ``X`` with those values.
        scale : {"link", "difference", "ratio"}, default="link"
            The difference of the linear predictors, or the difference or ratio of the means. The
            ratio of a Cox model is the hazard ratio.
        average : bool, default=False
            Whether to average the predictions over the rows before they are compared.
        level : float, default=0.95
            The probability of the interval, which for a ratio is normal in its logarithm.
        offset : array-like of shape (n_samples,), optional
            The offset of each row and of its reference. It can be omitted where it cancels.
        unconditional : bool, default=False
            As for `get_covariance`.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, ``lower`` and ``upper``, under the index of ``X``. Several
            classes, targets or linear predictors have a row each, which ``class``, ``target`` or
            ``parameter`` names.
        """
        check_row_order(X, offset=offset, reference=reference)
        state = self.get_fit_state()
        frame = self._prepare_variant_data(X, exclude)
        return compute_contrasts(
            create_variant(state.model, exclude, unconditional),
            frame,
            self._prepare_reference(X, reference, exclude),
            offset,
            scale=scale,
            average=average,
            level=level,
            classes=state.multiclass_labels,
        )

    def estimate_marginal_effects(
        self,
        X: Any = None,
        *,
        features: str | Sequence[str] | None = None,
        scale: str = "response",
        level: float = 0.95,
        offset: Any = None,
        exclude: TermSelector = None,
        unconditional: bool = False,
    ) -> pd.DataFrame:
        """Average each feature's effect over rows, through every term and offset that reads it.

        Parameters
        ----------
        X : DataFrame or array-like, optional
            The rows to average over, with equal weights. The default is the training rows.
        features : str or list of str, optional
            The default omits the factors of random effects, map regions and matrices of lags.
        scale : {"response", "link"}, default="response"
            The effect on what ``predict`` or ``predict_proba`` gives, or on the linear predictor.
        level, offset, exclude, unconditional
            As for `estimate_contrasts`.

        Returns
        -------
        DataFrame
            ``feature``, ``contrast``, then the columns of `estimate_contrasts`. ``contrast`` is
            "slope", or names the two values that are compared: each level against the first, the
            values of a two-valued column, or the quartiles of one that a step function reads.
        """
        state, frame = self.get_fit_state(), None
        if X is not None:
            check_row_order(X, offset=offset)
            frame = self._prepare_variant_data(X, exclude)
        return compute_marginal_effects(
            create_variant(state.model, exclude, unconditional),
            frame,
            offset,
            features=features,
            scale=scale,
            level=level,
            classes=state.multiclass_labels,
        )

    def estimate_smooth_differences(
        self,
        term: str | None = None,
        X: Any = None,
        *,
        reference: Hashable = None,
        include_means: bool = True,
        level: float = 0.95,
        n_points: int | None = None,
        exclude: TermSelector = None,
        unconditional: bool = False,
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """Subtract the smooth of one level of a factor from that of another, on the link scale.

        Parameters
        ----------
        term : str, optional
            The label, such as ``"s(days)"``, or a column of a smooth with a factor as ``by`` or
            as an argument. The default is every such smooth.
        X : DataFrame or array-like, optional
            The values of the smooth's variables. The default is the grid of `partial_effects`.
        reference : optional
            The level to subtract from each other one. By default, every pair is compared.
        include_means : bool, default=True
            Whether to add the terms of the factor alone, which hold the levels' means.
        level, exclude, unconditional
            As for `estimate_contrasts`.
        n_points, random_state
            As for `partial_effects`.

        Returns
        -------
        DataFrame
            One row per pair and point: ``term``, ``variables``, ``level``, ``reference``, the
            variables, ``estimate``, ``se``, ``lower`` and ``upper``. ``lower_simultaneous`` and
            ``upper_simultaneous`` cover all points of one pair jointly. ``supported`` is False
            beyond the training rows of either level.
        """
        state = self.get_fit_state()
        groups = select_smooth_groups(state.model, term)
        variables = list(dict.fromkeys(name for group in groups for name in group.variables))
        return compute_smooth_differences(
            create_variant(state.model, exclude, unconditional),
            groups,
            None if X is None else self._prepare_prediction_data(X, variables),
            reference=reference,
            include_means=include_means,
            level=level,
            n_points=n_points,
            random_state=random_state,
            time_metadata=state.time_metadata,
        )

    def plot_contrasts(
        self,
        X: Any,
        reference: Any,
        scale: str = "link",
        *,
        along: str | None = None,
        **options: Any,
    ) -> Figure:
        """Plot `estimate_contrasts`: a curve along a numeric column, or an interval for each row.

        Parameters
        ----------
        X, reference, scale
            As for `estimate_contrasts`.
        along : str, optional
            The column of ``X`` that positions or labels the rows. The default is the model's only
            column that varies in ``X`` if there is one, and otherwise the index.
        **options
            Further arguments of `estimate_contrasts`.
        """
        table = self.estimate_contrasts(X, reference, scale, **options)
        state, frame = self.get_fit_state(), self._align_columns(X, [])
        if along is not None:
            check_column_names([along], list(frame.columns), "along")
        else:
            used = frame[frame.columns.intersection(state.model.input_names)]
            varying = used.columns[used.nunique(dropna=False) > 1]
            along = varying[0] if len(varying) == 1 else None
        if options.get("average"):
            positions = pd.Series(["Average"])
        else:
            positions = frame.index.to_series().astype(str) if along is None else frame[along]
        label = CONTRAST_AXIS_LABELS[scale].format(_describe_prediction(state, scale))
        figure = plot_contrasts(table, positions, label, is_ratio=scale == "ratio")
        return register_with_pyplot(figure)

    def plot_marginal_effects(self, X: Any = None, **options: Any) -> Figure:
        """Plot `estimate_marginal_effects`, in a panel for each feature because units differ.

        Parameters
        ----------
        X
            As for `estimate_marginal_effects`.
        **options
            Its further arguments.
        """
        table = self.estimate_marginal_effects(X, **options)
        outcome = _describe_prediction(self.get_fit_state(), options.get("scale", "response"))
        return register_with_pyplot(plot_marginal_effects(table, f"Average effect on {outcome}"))

    def plot_smooth_differences(
        self, term: str | None = None, X: Any = None, **options: Any
    ) -> Figure:
        """Plot `estimate_smooth_differences`, in a panel for each pair of levels.

        Parameters
        ----------
        term, X
            As for `estimate_smooth_differences`.
        **options
            Its further arguments.
        """
        table = self.estimate_smooth_differences(term, X, **options)
        return register_with_pyplot(plot_smooth_differences(table))

    def _prepare_reference(self, X: Any, reference: Any, exclude: TermSelector) -> pd.DataFrame:
        if isinstance(reference, pd.Series):
            reference = reference.to_dict()
        if isinstance(reference, Mapping) and not any(map(is_list_like, reference.values())):
            frame, values = self._align_columns(X, []), {str(k): v for k, v in reference.items()}
            choices = [*frame.columns, *self.get_fit_state().schema.column_names]
            check_column_names(values, list(dict.fromkeys(choices)), "reference")
            reference = frame.assign(**values)
            if not self.get_fit_state().schema.is_frame:
                reference = reference.to_numpy()
        elif not is_list_like(reference) and not hasattr(reference, "to_pandas"):
            raise InputError(
                f"reference must be a table, or a dict of values by column, not {reference!r}."
            )
        try:
            prepared = self._prepare_variant_data(reference, exclude)
        except InputError as error:
            raise InputError(f"reference is invalid as an X. {error}") from error
        self._check_comparable_rows(X, reference)
        return prepared

    def _check_comparable_rows(self, X: Any, reference: Any) -> None:
        """Raise InputError if the model has no contrast between ``X`` and ``reference``."""


def _describe_prediction(state: FitState, scale: str) -> str:
    family = state.model.family
    if family.is_survival:
        return "hazards" if scale == "ratio" else "log hazard"
    if scale == "link":
        return "the link scale"
    if state.modelled_class is not None:
        return f"P({state.target_name} = {state.modelled_class})"
    if family.is_multiclass:
        return "probability"
    return "the mean" if family.target_names else f"{family.prediction_name} {state.target_name}"
