"""Identification of the columns that separate the classes of a model's target perfectly."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy from scipy.optimize import linprog

from gamr._r import Factor
from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.columns import to_floats
from gamr.data.exclusions import separates_classes
from gamr.errors import InputError, RError, RUnavailableError, warn
from gamr.model.families import SEPARATED_DEVIANCE
from gamr.model.fitted import FittedModel
from gamr.model.spec import ModelSpec
from gamr.model.terms import RandomEffect
from gamr.model.training_data import TrainingData


def fit_reporting_separation(spec: ModelSpec, data: TrainingData) -> FittedModel:
    """Call `FittedModel.fit`, and name the separating columns in a warning or in its error."""
    try:
        model = FittedModel.fit(spec, data)
    except RUnavailableError:
        raise
    except RError as error:
        if message := _describe_separating_columns(spec, data, include_combinations=True):
            raise InputError(f"mgcv could not fit the model. {message}") from error
        raise
    # Under separation the deviance converges to 0, so a fit with more needs no linear program.
    is_perfect = model.deviance < SEPARATED_DEVIANCE * model.null_deviance
    if message := _describe_separating_columns(spec, data, include_combinations=is_perfect):
        warn(message)
    return model


def _describe_separating_columns(
    spec: ModelSpec, data: TrainingData, *, include_combinations: bool = False
) -> str | None:
    """Return a message that names each column that alone separates a class, or None.

    If none does, ``include_combinations`` tests linear combinations of the numeric columns.
    """
    y = data.response["y"]
    # A prior keeps every estimate finite.
    if spec.options.prior_precision or not spec.family.has_class_probabilities or (y % 1).any():
        return None
    # The penalty of a random effect keeps its coefficients finite.
    aliases = {
        alias
        for terms in spec.predictors
        for term, _ in terms
        if not isinstance(term, RandomEffect)
        for alias in term.column_aliases
    }
    classes = np.unique(y)
    indicators = [1.0 * (y == code) for code in (classes if len(classes) > 2 else classes[1:])]
    names = dict.fromkeys(
        column.name
        for column, values in data.columns.items()
        if column.alias in aliases
        and any(
            separates_classes(to_floats(values), isinstance(values, Factor), indicator)
            for indicator in indicators
        )
    )
    if not names:
        numeric_columns = {
            column.name: values
            for column, values in data.columns.items()
            if include_combinations and column.alias in aliases and not isinstance(values, Factor)
        }
        return _describe_separating_combination(numeric_columns, indicators)
    subject = "Column" if len(names) == 1 else "Each of the columns"
    return (
        f"{subject} {format_list(names)} separates the classes perfectly, so its effect has no "
        "finite estimate, and standard errors and p-values are invalid. Check whether it leaks "
        "the target, and drop it if so."
    )


def _describe_separating_combination(
    columns: Mapping[str, FloatArray], indicators: Sequence[FloatArray]
) -> str | None:
    """Return a message that names a minimal set of ``columns`` that separates a class, or None."""

    def is_separable(names: Sequence[str]) -> bool:
        standardized = [(x - x.mean()) / (x.std() or 1) for x in (columns[name] for name in names)]
        design = np.column_stack([np.ones(len(indicators[0])), *standardized])
        # Feasible if and only if a hyperplane has each class strictly on its own side.
        return any(
            linprog(
                np.zeros(design.shape[1]),
                A_ub=(1 - 2 * indicator)[:, None] * design,
                b_ub=-np.ones(len(design)),
                bounds=(None, None),
            ).success
            for indicator in indicators
        )

    names = list(columns)
    if len(names) < 2 or not is_separable(names):
        return None
    for name in columns:
        if is_separable(remaining := [other for other in names if other != name]):
            names = remaining
    return (
        f"Together, the columns {format_list(names)} separate the classes perfectly, so their "
        "effects have no finite estimate. Check whether they leak the target, and drop one if so. "
        "Otherwise, for two classes, set prior_precision=1."
    )
