"""The component selection and smoothing operator."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gamr import _r
from gamr._utils.parameters import POSITIVE_NUMBER, Choice, Nullable
from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr._utils.validation import check_integer
from gamr.data.columns import EncodedValues, to_floats
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.search.space import SearchSpace
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.cross_validation import RULE_CONSTRAINT, select_best_index
from gamr.selection.data import SelectionData
from gamr.selection.numerics.scaling import UnitRangeScaler
from gamr.selection.r_packages import is_r_package_installed
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult

PENALTY_GRID = 2.0 ** -np.arange(8, 23)
BUDGET_GRID_SIZE = 20
# The basis size rule of the CRAN package, which fails on fewer rows.
MIN_BASIS_ROWS = 40
# The package treats a column as categorical if and only if it has at most this many values.
MAX_PACKAGE_LEVELS = 6
MIN_PACKAGE_FOLDS = 4
# The package allocates one n × n kernel matrix per feature.
MAX_PACKAGE_GIGABYTES = 2


@register(compare={})
class Cosso(BaseSelectionMethod):
    """COSSO (Lin and Zhang 2006): smoothing splines with a constraint on the sum of their weights.

    A feature is selected if its weight is positive. In prediction, numeric values are clipped to
    their training range.

    Parameters
    ----------
    engine : {"gamr", "cosso"}, default="gamr"
        "cosso" calls the CRAN package, which must be installed. It tunes on its own grids and
        folds, and treats a column with up to 6 values as categorical (an unseen number maps to the
        nearest value). It needs 8n²p bytes, and raises InputError above 2 GB.
    penalty : float, optional
        The smoothing parameter λ. By default it is cross-validated, from 2⁻⁸ to 2⁻²².
    budget : float, optional
        M, the upper bound on the sum of the weights. By default it is cross-validated, from 0.2 to
        1.5 times the number of features.
    cv : int or splitter, default=5
        The cross-validation folds.
    rule : {"min", "one_se"}, default="min"
        Use the budget with the lowest deviance, or the smallest within one standard error of it.

    Attributes
    ----------
    weights_ : dict
        The weight θ of each candidate.
    penalty_, budget_ : float
        The values that were used.
    """

    kind = "penalised"
    parameter_constraints: ClassVar = {
        "engine": Choice(("gamr", "cosso")),
        "penalty": Nullable(POSITIVE_NUMBER),
        "budget": Nullable(POSITIVE_NUMBER),
        "rule": RULE_CONSTRAINT,
    }

    engine: str = "gamr"
    penalty: float | None = None
    budget: float | None = None
    cv: Any = 5
    rule: str = "min"

    def _check_preconditions(self, space: SearchSpace) -> None:
        if self.engine == "cosso":
            check_integer('With engine="cosso", cv', self.cv, MIN_PACKAGE_FOLDS)
            if limitation := self._find_package_limitation(space):
                raise InputError(f'engine="cosso" {limitation}. Use engine="gamr" to avoid this.')

    def _find_package_limitation(self, space: SearchSpace) -> str | None:
        n, p = space.n_rows, len(space.candidates)
        if space.data.groups is not None:
            return "creates its own folds, which split groups"
        if self.rule != "min":
            return f'needs rule="min", not {self.rule!r}'
        if n < MIN_BASIS_ROWS or p < 2:
            return f"needs at least {MIN_BASIS_ROWS} rows and 2 features, not {n:,} and {p:,}"
        columns = space.data.columns
        if names := [column.name for column in columns if len(column.levels) > MAX_PACKAGE_LEVELS]:
            return f"treats over {MAX_PACKAGE_LEVELS} categories as numbers: {format_list(names)}"
        if (gigabytes := 8e-9 * n**2 * p) > MAX_PACKAGE_GIGABYTES:
            return f"needs {gigabytes:.1f} GB for this data; the limit is {MAX_PACKAGE_GIGABYTES}"
        if not is_r_package_installed("cosso"):
            return 'needs the R package cosso, which install.packages("cosso") in R provides'
        return None

    def _select_features(self, data: SelectionData) -> SelectionResult:
        scaler = UnitRangeScaler.fit(data.values)
        columns = scaler.transform(data.values)
        uses_package = self.engine == "cosso"
        fit = (self._fit_package if uses_package else self._fit_built_in)(data, columns)

        indices = [j for j in np.argsort(-fit["effect_sds"], kind="stable") if fit["theta"][j] > 0]
        selected = {alias: columns[alias] for alias in np.array(list(columns))[indices].tolist()}
        predictor = CossoPredictor(
            scaler,
            basis={alias: values[fit["basis"] - 1] for alias, values in selected.items()},
            parameters={
                "theta": fit["theta"][indices],
                "intercept": fit["intercept"],
                "coefficients": fit["coefficients"],
            },
            family=data.space.family,
            training_values=_list_distinct_values(selected) if uses_package else None,
        )
        attributes = {name: np.asarray(fit[name]).item() for name in ("penalty", "budget")}
        attributes["weights"] = dict(zip(data.feature_names, fit["theta"].tolist(), strict=True))
        return SelectionResult(data.get_names(indices), predictor, fitted_attributes=attributes)

    def _fit_built_in(
        self, data: SelectionData, columns: Mapping[str, EncodedValues]
    ) -> dict[str, Any]:
        basis = _sample_basis_rows(columns, data.seed) + 1
        problem = _r.call(
            "create_cosso_problem", data=columns, y=data.y, basis=basis, is_binary=data.is_binary
        )

        def compute_losses(function: str, **arguments: Any) -> Any:
            splits = [{"train": s.train + 1, "test": s.test + 1} for s in data.splits]
            return _r.call(function, problem=problem, splits=splits, **arguments)

        penalty, budget = self.penalty, self.budget
        if penalty is None:
            losses = compute_losses("cross_validate_cosso_penalties", penalties=PENALTY_GRID)
            penalty = PENALTY_GRID[select_best_index(losses)]
        if budget is None:
            grid = np.geomspace(0.2, 1.5 * len(columns), BUDGET_GRID_SIZE)
            losses = compute_losses("cross_validate_cosso_budgets", penalty=penalty, budgets=grid)
            budget = grid[select_best_index(losses, self.rule)]
        fit = _r.call("fit_cosso", problem=problem, penalty=penalty, budget=budget)
        return {**fit, "penalty": penalty, "budget": budget, "basis": basis}

    def _fit_package(
        self, data: SelectionData, columns: Mapping[str, EncodedValues]
    ) -> dict[str, Any]:
        fit: dict[str, Any] = _r.call(
            "fit_cosso_package",
            x=_to_matrix(columns),
            y=data.y,
            is_binary=data.is_binary,
            fold_count=self.cv,
            penalty=self.penalty,
            budget=self.budget,
            seed=data.seed,
        )
        return fit


@dataclass(frozen=True, eq=False)
class CossoPredictor:
    """A fitted kernel expansion. `training_values` is None unless the CRAN package fitted it."""

    scaler: UnitRangeScaler
    basis: Mapping[str, EncodedValues]
    parameters: Mapping[str, Any]
    family: Family
    training_values: Mapping[str, FloatArray] | None

    def __call__(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`."""
        scaled = self.scaler.transform({alias: columns[alias] for alias in self.basis}, clip=True)
        if self.training_values is None:
            eta = _r.call("predict_cosso", data=scaled, basis=self.basis, **self.parameters)
        else:
            eta = _r.call(
                "predict_cosso_package",
                data={
                    alias: _round_to_levels(to_floats(values), self.training_values[alias])
                    for alias, values in scaled.items()
                },
                basis={alias: to_floats(values) for alias, values in self.basis.items()},
                training_values=self.training_values,
                **self.parameters,
            )
        return self.family.apply_inverse_link(eta)


def _sample_basis_rows(columns: Mapping[str, EncodedValues], seed: int) -> IndexArray:
    """Return the indices of a random sample of distinct rows."""
    rows = pd.DataFrame(_to_matrix(columns))
    distinct = np.flatnonzero(~rows.duplicated())
    size = max(MIN_BASIS_ROWS, ceil(12 * len(rows) ** (2 / 9)))
    return np.random.default_rng(seed).permutation(distinct)[:size]


def _to_matrix(columns: Mapping[str, EncodedValues]) -> FloatArray:
    return np.column_stack([to_floats(values) for values in columns.values()])


def _list_distinct_values(columns: Mapping[str, EncodedValues]) -> dict[str, FloatArray]:
    """Return enough distinct values of each of `columns` for the package to infer its type."""
    return {
        alias: np.unique(to_floats(values))[: MAX_PACKAGE_LEVELS + 1]
        for alias, values in columns.items()
    }


def _round_to_levels(values: FloatArray, levels: FloatArray) -> FloatArray:
    """Map `values` to the nearest of `levels` if the package treats the column as categorical."""
    if len(levels) > MAX_PACKAGE_LEVELS:
        return values
    return np.asarray(levels[np.abs(values[:, None] - levels).argmin(axis=1)])
