"""mgcv's functions ``gam``, ``bam`` and ``scasm``, which configure and fit an estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from gamr._utils.validation import check_choice
from gamr.data.columns import infer_kind
from gamr.data.dataset import to_numbers
from gamr.data.matrices import Matrices
from gamr.data.series import AR1, START_SERIES_COLUMN, number_series
from gamr.data.survival import join_survival_columns
from gamr.errors import InputError
from gamr.estimators.call_data import CallData
from gamr.estimators.call_setup import ModelSetup
from gamr.estimators.gam import GAMClassifier, GAMRegressor
from gamr.estimators.gam_base import BaseGAM
from gamr.estimators.survival import GAMSurvival
from gamr.model.families import Family
from gamr.model.fit_arguments import ESTIMATOR_ARGUMENTS
from gamr.model.formula.family_call import FamilyCall, parse_family_call
from gamr.model.formula.objects import Objects
from gamr.model.formula.response import split_formulas
from gamr.model.spec import resolve_mgcv_method

NA_ACTIONS = {"na.omit": "drop", "na.fail": "raise"}
# The estimators' parameters that the functions pass on unchanged. All others go into fit_args.
COMMON_PARAMETERS = (
    "select",
    "knots",
    "gamma",
    "matrices",
    "objects",
    "discrete",
    *ESTIMATOR_ARGUMENTS,
)


def gam(
    formula: str | Sequence[str] | None = None,
    data: Any = None,
    family: str = "gaussian",
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "na.omit",
    offset: Any = None,
    method: str | None = None,
    scale: float = 0,
    select: bool = False,
    knots: Mapping[str, Any] | None = None,
    gamma: float = 1.0,
    discrete: bool = False,
    link: Any = None,
    family_params: dict[str, Any] | None = None,
    matrices: Matrices = None,
    objects: Objects = None,
    **arguments: Any,
) -> Any:
    """Fit a model as mgcv's ``gam`` does, with its argument names and defaults.

    Parameters
    ----------
    formula : str or list of str
        A two-sided formula such as ``"log(y) ~ s(x) + z"``, or mgcv's list of formulas. The left
        side is a column, an elementwise expression, or ``cbind`` of such.
    data : DataFrame or dict of arrays
        The columns. In a dict, a two-dimensional array is a matrix.
    family : str, default="gaussian"
        A name, or R's call with constant arguments, such as ``"Gamma(link=log)"``. The sizes that
        the data determines are optional: R of "ocat", K of "multinom" and d of "mvn".
    weights, offset : str or array-like, optional
        A column's name, an expression such as ``"log(area)"``, or a value for each row. For
        "cox.ph", ``weights`` is the event indicator. Predictions then need an ``offset`` too,
        unlike those of a formula with ``offset()``.
    subset : str or array-like of bool, optional
        The rows to fit: a boolean column's name, a condition such as ``"age > 18"``, or a mask.
    na_action : {"na.omit", "na.fail"}, default="na.omit"
        Whether to omit rows with missing values, with a warning, or to raise InputError.
    method : str, optional
        How the smoothing parameters are chosen. The default is "GCV.Cp". As in mgcv, "REML"
        replaces a method that the family does not support.
    scale : float, default=0
        The known scale if positive. If negative it is estimated, and 0 is the family's default.
    select, knots, gamma, link, family_params, matrices, objects
        As in `GAMRegressor`.
    discrete : bool, default=False
        Whether to fit with ``bam(discrete = TRUE)`` instead.
    **arguments
        mgcv's ``sp``, ``paraPen``, ``nei`` and ``optimizer``, and those of ``fit_args`` in
        `GAMRegressor`, with underscores for dots. With ``fit=False`` the result is a set-up, which
        another call takes as ``G`` instead of ``formula`` and ``data``.

    Returns
    -------
    GAMRegressor, GAMClassifier or GAMSurvival
        The fitted estimator. It is a classifier for "ocat", "multinom", and "binomial" with
        labels or with only 0 and 1.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(300, random_state=0)
    >>> model = gam("y ~ s(X1) + s(X5)", X.assign(y=y))
    >>> list(model.edf_.index)
    ['(Intercept)', 's(X1)', 's(X5)']
    """
    return _run_call(
        "gam",
        formula=formula,
        data=data,
        family=family,
        weights=weights,
        subset=subset,
        offset=offset,
        discrete=discrete or None,
        na_action=na_action,
        method=method,
        scale=scale,
        select=select,
        knots=knots,
        gamma=gamma,
        link=link,
        family_params=family_params,
        matrices=matrices,
        objects=objects,
        **arguments,
    )


def bam(
    formula: str | Sequence[str] | None = None,
    data: Any = None,
    family: str = "gaussian",
    *,
    method: str = "fREML",
    discrete: bool = False,
    rho: float | str = 0,
    AR_start: Any = None,  # noqa: N803
    **arguments: Any,
) -> Any:
    """Fit a model to large data as mgcv's ``bam`` does, with its argument names and defaults.

    Parameters
    ----------
    formula, data, family
        As for `gam`. The family must have one linear predictor.
    method : str, default="fREML"
        How the smoothing parameters are chosen.
    discrete : bool, default=False
        Whether to discretize the columns, which is much faster and approximate.
    rho : float or "auto", default=0
        The coefficient of AR(1) errors, in the order of the rows. "auto" estimates it. With a
        family other than "gaussian" with the identity link, the fit is then always discrete.
    AR_start : str or array-like of bool, optional
        True for the first row of each series: a column's name, a condition or a mask.
    **arguments
        The other arguments of `gam` that mgcv's ``bam`` takes, and its own ``chunk_size``,
        ``nthreads``, ``samfrac``, ``gc_level``, ``use_chol`` and ``coef``.

    Returns
    -------
    GAMRegressor or GAMClassifier
        The fitted estimator.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> model = bam("y ~ s(X1) + s(X5)", X.assign(y=y), discrete=True)
    >>> model.predict(X).shape
    (100,)
    """
    if rho != 0:
        arguments["correlation"] = AR1(None, rho=rho)
    arguments |= {"method": method, "discrete": discrete, "AR_start": AR_start}
    return _run_call("bam", formula=formula, data=data, family=family, **arguments)


def scasm(
    formula: str | Sequence[str] | None = None,
    data: Any = None,
    family: str = "gaussian",
    **arguments: Any,
) -> Any:
    """Fit a model with shape constraints as mgcv's ``scasm`` does.

    Parameters
    ----------
    formula, data, family
        As for `gam`. ``s(x, bs="sc", xt="m+")`` is an increasing smooth.
    **arguments
        The other arguments of `gam` that mgcv's ``scasm`` takes, and its own ``bs``, the number
        of bootstrap samples.

    Returns
    -------
    GAMRegressor, GAMClassifier or GAMSurvival
        The fitted estimator.

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> model = scasm('y ~ s(X1, bs="sc", xt="m+")', X.assign(y=y))
    >>> low, high = model.predict({"X1": [0.2, 0.8]})
    >>> bool(low < high)
    True
    """
    return _run_call("scasm", formula=formula, data=data, family=family, **arguments)


def _run_call(fitter: str, /, *, fit: bool = True, **arguments: Any) -> BaseGAM | ModelSetup:
    """Return the fitted estimator or, unless ``fit``, the set-up that ``G`` accepts."""
    if isinstance(setup := arguments.pop("G", None), ModelSetup):
        arguments = setup.merge_arguments(arguments)
    elif setup is not None:
        raise InputError(f"G must be the result of a call with fit=False, not {type(setup)}.")
    if arguments["formula"] is None or arguments["data"] is None:
        raise InputError(f"{fitter}() needs formula and data, or G from a call with fit=False.")
    if not fit:
        return ModelSetup.from_arguments(arguments)
    is_discrete_gam = fitter == "gam" and arguments.get("discrete")
    return _fit_call("bam" if is_discrete_gam else fitter, **arguments)


def _fit_call(
    fitter: str,
    /,
    *,
    formula: str | Sequence[str],
    data: Any,
    family: str,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "na.omit",
    offset: Any = None,
    method: str | None = None,
    scale: float | None = 0,
    link: Any = None,
    family_params: dict[str, Any] | None = None,
    correlation: AR1 | None = None,
    AR_start: Any = None,  # noqa: N803
    **arguments: Any,
) -> BaseGAM:
    check_choice("na_action", na_action, NA_ACTIONS)
    family_call = parse_family_call(family, link, family_params)
    family_class = family_call.family_class
    responses, right_sides = split_formulas(formula)
    if len(responses) > 1 and family_class.response_widths[-1] < 3:
        raise InputError(
            f"Family {family_class.name!r} takes one response. Start each further formula with "
            "'~', or use family='mvn'."
        )
    vectors = {"weights": weights, "subset": subset, "offset": offset, "AR_start": AR_start}
    rows = CallData.from_arguments(data, responses, right_sides, arguments.get("matrices"), vectors)
    scale = _resolve_scale(scale, family_class)
    estimator, inputs = _create_estimator(family_call, rows, scale)
    arguments = {name: value for name, value in arguments.items() if value is not None}
    parameters = {name: arguments.pop(name) for name in COMMON_PARAMETERS if name in arguments}
    estimator.set_params(
        formula=right_sides[0] if isinstance(formula, str) else right_sides,
        fitter=fitter,
        method=resolve_mgcv_method(method, fitter, family_class, parameters),
        missing=NA_ACTIONS[na_action],
        fit_args=arguments or None,
        **parameters,
    )
    features = inputs.pop("X", rows.features)
    if correlation:
        if AR_start is not None:
            series_ids = number_series(rows.vectors["AR_start"])
            features = features.assign(**{START_SERIES_COLUMN: series_ids})
            correlation = replace(correlation, groups=START_SERIES_COLUMN)
        estimator.set_params(correlation=correlation)
    estimator.fit(features, offset=rows.vectors.get("offset"), **inputs)
    rows.warn_of_incomplete_rows()
    return estimator


def _resolve_scale(scale: float | None, family_class: type[Family]) -> float | None:
    """Return the estimators' ``scale``, which is None if ``scale`` is the family's default."""
    if not isinstance(scale, Real):
        return scale
    is_default = scale == 1 if family_class.has_known_scale else scale < 0
    return None if is_default or scale == 0 else scale


def _create_estimator(
    family_call: FamilyCall, rows: CallData, scale: float | None
) -> tuple[BaseGAM, dict[str, Any]]:
    """Return the estimator for the family and response, and the target and weights of ``fit``."""
    family_class, weights = family_call.family_class, rows.vectors.get("weights")
    y = rows.response.iloc[:, 0] if rows.response.shape[1] == 1 else rows.response
    if family_class.is_survival:
        return _create_survival_estimator(family_call, rows, scale)
    parameters = {
        "family": family_class.name,
        "link": family_call.link,
        "family_params": family_call.parameters or None,
    }
    is_classification = family_class.is_multiclass
    if family_class.accepts_trials and rows.response.shape[1] == 2:
        y, weights = _convert_counts_to_proportions(rows.response, weights)
    elif family_class.accepts_trials and isinstance(y, pd.Series):
        is_binary = family_class.is_binary and scale is None
        if infer_kind(y) != "category":
            is_classification = is_binary and set(y.dropna().unique()) == {0, 1}
        elif not (is_classification := is_binary and y.nunique() == 2):
            y = _indicate_later_levels(y)
    elif not is_classification and pd.api.types.infer_dtype(rows.response.iloc[:, 0]) == "boolean":
        y = y.astype(float)
    inputs = {"y": y, "sample_weight": weights}
    if not is_classification:
        return GAMRegressor(scale=scale, **parameters), inputs
    _reject_scale(scale, family_class)
    return GAMClassifier(**parameters), inputs


def _create_survival_estimator(
    family_call: FamilyCall, rows: CallData, scale: float | None
) -> tuple[BaseGAM, dict[str, Any]]:
    """Return `_create_estimator` for ``time`` or ``cbind(time, stratum)``; weights are events."""
    family_class = family_call.family_class
    family_class.from_arguments(family_call.link, family_call.parameters)
    _reject_scale(scale, family_class)
    time, *strata = (series for _, series in rows.response.items())
    if len(strata) > 1:
        raise InputError(
            f"The response of family {family_class.name!r} is a time or cbind(time, stratum), but "
            f"has {1 + len(strata)} columns."
        )
    event = rows.vectors.get("weights", pd.Series(True, time.index))
    y = join_survival_columns(time, event).iloc[:, ::-1]
    if not strata:
        return GAMSurvival(), {"y": y}
    # cbind() has replaced the labels by numbers, but new data has the labels.
    name = str(strata[0].name)
    features = rows.features.assign(**{name: rows.frame.get(name, strata[0])})
    return GAMSurvival(strata=name), {"X": features, "y": y}


def _reject_scale(scale: float | None, family_class: type[Family]) -> None:
    if scale is not None:
        raise InputError(f"mgcv does not use scale for family {family_class.name!r}. Omit scale.")


def _convert_counts_to_proportions(
    counts: pd.DataFrame, weights: pd.Series | None
) -> tuple[pd.Series, pd.Series]:
    """Return the proportions and prior weights of ``cbind(successes, failures)``, as R does."""
    successes, failures = (to_numbers(s, f"Column {name!r}") for name, s in counts.items())
    if (successes < 0).any() or (failures < 0).any():
        raise InputError(
            "cbind(successes, failures) has a negative count. With a column of trials, write "
            "cbind(successes, trials - successes), and check that no row has too many successes."
        )
    trials = pd.Series(successes + failures, counts.index)
    proportions = (successes / trials).rename(counts.columns[0])
    return proportions, trials if weights is None else trials * to_numbers(weights, "weights")


def _indicate_later_levels(labels: pd.Series) -> pd.Series:
    """Return R's binomial response for a factor: 0 for its first level and 1 for any other."""
    codes = labels.astype("category").cat.remove_unused_categories().cat.codes
    return (codes > 0).astype(float).where(labels.notna()).rename(labels.name)
