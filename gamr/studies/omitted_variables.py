"""A check of whether the selected effects absorb the effects of omitted features."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from gamr import _r
from gamr._utils.text import escape_control_characters, format_count, format_table
from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, EncodedValues, replace_aliases
from gamr.errors import InputError
from gamr.estimators.search_base import BaseSearch
from gamr.model.inspection.design import FittedTerm
from gamr.model.inspection.times import DURATION, restore_time_type
from gamr.model.inspection.training import decode_values
from gamr.search.diagnostics.augmented_models import AugmentedModelFitter, list_prespecified_aliases
from gamr.search.diagnostics.effect_shifts import (
    EffectShift,
    compute_shifts,
    list_unchecked_features,
)
from gamr.search.result import SearchResult
lazy from gamr.reporting.html.page import Table, render_fragment
lazy from gamr.reporting.plots.figures import register_with_pyplot
lazy from gamr.reporting.plots.studies import plot_omitted_variables

# Enough points to plot a smooth curve; bounds the size of ``curves``.
MAX_CURVE_POINTS = 200
CURVE_COLUMNS = [
    *("feature", "term", "value", "effect", "lower", "upper"),
    *("refit_effect", "refit_lower", "refit_upper"),
]


@dataclass(frozen=True, eq=False, repr=False)
class OmittedVariableCheck:
    """The shift of each selected effect when the omitted features are added to the model.

    Attributes
    ----------
    table : DataFrame
        One row per selected term, and then per term of ``base`` that is not a random effect.

        - ``feature``, ``term``. The ``feature`` of a base term lists its columns.
        - ``shift``: the change of the effect, in half-widths of its original 95% band. Both are
          root mean squares over the rows.
        - ``refit_shift``: the same in half-widths of the augmented model's band, which has a
          Bonferroni correction for the number of terms and of augmented models.
        - ``share_outside``: the fraction of rows where the new effect is outside the original band.
        - ``flagged``: whether both shifts exceed 1. A kept or base term is flagged too if
          ``share_outside`` exceeds 0.05, the shift exceeds one standard error, and either the
          shift or the added features are significant.
        - ``put_back``: the added features of the augmented model with the largest shift.
    curves : DataFrame
        One row per term and ``value`` (times with a zone are in UTC): ``effect``, ``lower`` and
        ``upper``, then the augmented model's ``refit_effect``, ``refit_lower`` and ``refit_upper``.
        A term of several columns has no rows.
    n_models : int
        The number of augmented models.
    unchecked : tuple of str
        The features that could not be added, even alone: exact copies or regroupings of selected
        features, and those with too many levels or a failed fit.
    rule : str
        The rule of the search, which also gave the added features their forms.

    Examples
    --------
    >>> from gamr import HybridSearch, omitted_variable_check
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> search = HybridSearch(max_features=1).fit(X[["X1", "X6"]], y)
    >>> check = omitted_variable_check(search)
    >>> check.table["put_back"].tolist()
    [('X1',)]
    """

    table: pd.DataFrame
    curves: pd.DataFrame
    n_models: int
    unchecked: tuple[str, ...]
    rule: str

    @property
    def flagged(self) -> list[str]:
        """The features whose effects depend on omitted features."""
        return list(self.table.loc[self.table["flagged"], "feature"].unique())

    def plot(self) -> Figure:
        """Plot each effect with its band, with and without the omitted features."""
        return register_with_pyplot(plot_omitted_variables(self.table, self.curves))

    def __repr__(self) -> str:
        rows = [
            (
                escape_control_characters(row.term),
                f"{row.shift:.2f}",
                f"{row.refit_shift:.2f}",
                "moves" if row.flagged else "",
            )
            for row in self.table.itertuples()
        ]
        lines = format_table([("term", "shift", "refit_shift", ""), *rows], "<>><")
        return "\n".join([*lines, "", *map(escape_control_characters, self._iter_notes())])

    def _repr_html_(self) -> str:
        return render_fragment(Table(self.table), *self._iter_notes())

    def _iter_notes(self) -> Iterator[str]:
        shifted = self.table.loc[self.table["shift"] > 1, "feature"].unique()
        if self.flagged:
            yield f"Omitted features change the effect of {', '.join(self.flagged)}."
        if inconclusive := [name for name in shifted if name not in self.flagged]:
            yield (
                f"The check is inconclusive for {', '.join(inconclusive)}: the shift is outside "
                "the original band, but inside the band of the augmented model."
            )
        if self.n_models and not len(shifted):
            yield "No effect shifts by more than its uncertainty."
        if not (self.n_models or self.unchecked):
            yield "No feature was omitted."
        if self.n_models > 1:
            yield f"The features were added in batches, in {format_count(self.n_models, 'model')}."
        if self.unchecked:
            yield (
                f"Could not add {', '.join(self.unchecked)}: an exact copy of selected "
                "features, too few rows, or a failed fit."
            )


def omitted_variable_check(search: BaseSearch | SearchResult) -> OmittedVariableCheck:
    """Measure the shift of each selected effect when the omitted features are added.

    A concurvity limit can exclude a true cause, whose effect the related selected features then
    absorb. If the omitted features are too many for one model, they are added in batches, and
    the largest shift of each effect is reported.

    Parameters
    ----------
    search : HybridSearch or ExactSearch
        A fitted search, or its ``result_``.

    Returns
    -------
    OmittedVariableCheck

    Examples
    --------
    Both columns are causes, but their concurvity prevents selecting both.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from gamr import HybridSearch
    >>> a, other, noise = np.random.default_rng(0).normal(size=(3, 500))
    >>> X = pd.DataFrame({"a": a, "b": a + other / 2})
    >>> search = HybridSearch().fit(X, 2 * X["a"] + X["b"] + noise)
    >>> search.selected_, omitted_variable_check(search).flagged
    (['a'], ['a'])
    """
    result = getattr(search, "result_", search)
    if not isinstance(result, SearchResult):
        raise InputError("search must be a fitted HybridSearch or ExactSearch. Call fit first.")
    if result.failure and not list_prespecified_aliases(result):
        raise InputError(f"search selected no features, so it has no curves. {result.failure}")
    space = result.space
    if space.family.predictor_count > 1:
        raise InputError(
            f"search has family {space.family.name!r}, in which a feature has several curves. "
            "Search one class against the others, and pass that search."
        )
    with _r.limit_blas_threads():
        fitter = AugmentedModelFitter(result)
        term_labels = _label_terms(result, fitter.terms)
        shifts, batches = compute_shifts(result, fitter, list(term_labels))

    rows, curves = [], []
    for term, shift in shifts.items():
        labels, (relative_shift, refit_shift) = term_labels[term], shift.relative_shifts
        rows.append(
            {
                **labels,
                "shift": relative_shift,
                "refit_shift": refit_shift,
                "share_outside": shift.share_outside,
                "flagged": shift.is_flagged,
                "put_back": space.get_names(shift.batch),
            }
        )
        if len(term.columns) == 1 and not term.has_matrix:
            [column] = term.columns
            curve = _compute_curve(shift, column, space.data.values[column.alias])
            curves.append(pd.DataFrame(labels | curve))
    return OmittedVariableCheck(
        table=pd.DataFrame(rows),
        curves=pd.concat(curves or [pd.DataFrame(columns=CURVE_COLUMNS)], ignore_index=True),
        n_models=len(batches),
        unchecked=list_unchecked_features(result, batches),
        rule=result.rule,
    )


def _label_terms(result: SearchResult, terms: list[FittedTerm]) -> dict[FittedTerm, dict[str, str]]:
    """Return the ``feature`` and ``term`` of the selected ``terms``, and then of the base terms."""
    space, terms_by_label = result.space, {term.label: term for term in terms}
    labels: dict[FittedTerm, dict[str, str]] = {}
    for candidate in (space.candidates[index] for index in result.best.subset):
        for term in candidate.terms:
            fitted_term = terms_by_label[replace_aliases(term.r_label, space.data.columns)]
            labels.setdefault(fitted_term, {"feature": candidate.name, "term": term.label})
    return labels | {
        term: {"feature": ", ".join(column.name for column in term.columns), "term": term.label}
        for term in terms
        if term not in labels
    }


def _compute_curve(shift: EffectShift, column: Column, values: EncodedValues) -> dict[str, Any]:
    """Return both effects of ``shift`` with their bands, at distinct ``values`` of ``column``."""
    columns: dict[str, Any]
    if isinstance(values, _r.Factor):
        rows = np.unique(values.codes, return_index=True)[1]
        columns = {"value": values.levels}
    else:
        rows = np.unique(values, return_index=True)[1]
        if len(rows) > MAX_CURVE_POINTS:
            rows = rows[np.linspace(0, len(rows) - 1, MAX_CURVE_POINTS).round().astype(int)]
        columns = {"value": _decode_numbers(column, values[rows])}
    for prefix, effect, half_width in zip(
        ("", "refit_"), (shift.original, shift.refit), shift.half_widths, strict=True
    ):
        columns[f"{prefix}effect"] = effect.values[rows]
        columns[f"{prefix}lower"] = effect.values[rows] - half_width[rows]
        columns[f"{prefix}upper"] = effect.values[rows] + half_width[rows]
    return columns


def _decode_numbers(column: Column, values: FloatArray) -> pd.Series:
    decoded = pd.Series(decode_values(column, values))
    if column.time_type in (None, "naive"):
        return decoded
    return restore_time_type(decoded, DURATION if column.time_type == "duration" else UTC)
