"""The first half of a double selection: the columns that predict a treatment.

The search itself is the second half, which finds the columns that predict the target.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.text import format_count, format_list
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families import create_family
from gamr.model.forms import Form
from gamr.model.terms import Categorical, ColumnTerm, Term
from gamr.search.adjustment import Adjustment, merge_forms
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import SearchConfig
from gamr.search.form_decision import FormDecision, FormReason
from gamr.search.rules.curvature import CurvatureAnalysis
from gamr.search.rules.pilot import Pilot
from gamr.search.rules.spans import LINE_KNOT_COUNT
from gamr.search.rules.thresholds import MIN_ROWS_PER_FUNCTION, SMALL_K
from gamr.search.space import SearchSpace
from gamr.search.treatment.identifiability import (
    check_complete_columns,
    check_derived_columns,
    check_identifier_columns,
    check_residual_variation,
)


def select_adjustment(space: SearchSpace, config: SearchConfig, dataset: Dataset) -> Adjustment:
    """Find the predictors of ``config.treatment`` in ``space``, which has the default terms.

    ``dataset`` is the source of ``space``, and has its excluded columns.

    Raises InputError if the effect of a treatment is not identifiable, or if the required features
    exceed ``max_features``.
    """
    treatment, constraints = tuple(config.treatment), config.constraints
    others = replace(
        space, candidates=tuple(item for item in space.candidates if item.name not in treatment)
    )
    terms = [space.candidates[index].terms[0] for index in space.find_subset(treatment)]
    check_complete_columns(terms, "in treatment")
    forms: dict[str, FormDecision] = {}
    for term in terms:
        check_derived_columns(space, term)
        for response in _list_mean_responses(space.data.values[term.alias]):
            pilot = _run_pilot(others, response, config.basis_size)
            check_residual_variation(pilot, term.name)
            check_identifier_columns(pilot, term.name, space, dataset, config)
            for name, form in _choose_forms(pilot, others, config.basis_size).items():
                forms[name] = merge_forms(forms.get(name, form), form)
    # A column can predict a curve in the treatment without predicting the treatment's mean.
    for term in (term for term in terms if term.is_smooth):
        extremeness = _compute_extremeness(np.asarray(space.data.values[term.alias]))
        pilot = _run_pilot(others, extremeness, config.basis_size)
        if any(item.name not in forms for item in pilot.knot_counts):
            forms = _choose_forms(pilot, others, config.basis_size) | forms
    check_complete_columns(
        (term for item in others.candidates for term in item.terms if term.name in forms),
        "among the predictors of the treatment",
    )
    predictors = tuple(
        candidate.name
        for candidate in others.candidates
        if any(term.name in forms for term in candidate.terms)
    )
    forms |= {
        term.name: _create_unshrunken_form(term, FormReason.TREATMENT)
        for term in terms
        if not term.is_smooth
    }
    adjustment = Adjustment(
        treatment, tuple(constraints.keep), predictors, forms, constraints.max_concurvity
    )
    if not constraints.allows_size(count := len(adjustment.required)):
        raise InputError(
            f"max_features is {constraints.max_features}, but treatment, keep and the predictors "
            f"of the treatment are {format_count(count, 'feature')}: "
            f"{format_list(adjustment.required)}. Increase max_features, or omit it."
        )
    return adjustment


def constrain_to_adjustment(config: SearchConfig, space: SearchSpace) -> SearchConfig:
    """Return ``config`` with the constraints that ``space.adjustment``, if any, implies.

    Every selected feature predicts the treatment or the target, and so is a candidate confounder,
    which concurvity must not exclude.
    """
    if space.adjustment is None:
        return config
    return config.with_constraints(keep=space.adjustment.required, max_concurvity=1.0)


def _list_mean_responses(values: EncodedValues) -> list[FloatArray]:
    """Return a numeric treatment on the unit interval, or the indicators of a factor's levels."""
    if not isinstance(values, Factor):
        return [(values - values.min()) / np.ptp(values)]
    codes = np.unique(values.codes)
    return [(values.codes == code).astype(np.float64) for code in codes[int(len(codes) == 2) :]]


def _compute_extremeness(values: FloatArray) -> FloatArray:
    """Return the distance of each rank from the median's. Unlike a square, it has no outliers."""
    ranks = pd.Series(values).rank(pct=True).to_numpy()
    return np.asarray(np.abs(ranks - ranks.mean()))


def _run_pilot(space: SearchSpace, response: FloatArray, basis_size: BasisSizePolicy) -> Pilot:
    # Ignoring correlated rows can only add predictors, which costs precision but not validity.
    data = replace(
        space.data,
        family=create_family("gaussian"),
        y=response,
        weights=None,
        offset=None,
        classes=None,
        series=None,
    )
    return Pilot(replace(space, data=data), basis_size.k, has_grouped_rows=False)


def _choose_forms(
    pilot: Pilot, space: SearchSpace, basis_size: BasisSizePolicy
) -> dict[str, FormDecision]:
    """Return the required form of each term that entered ``pilot``, by name."""
    if not pilot.knot_counts:
        return {}
    analysis = CurvatureAnalysis(pilot, replace(space.data, family=pilot.data.family), basis_size)
    has_enough_rows = space.n_rows >= MIN_ROWS_PER_FUNCTION * basis_size.k
    # A basis that is too small leaves confounding, and one that is too large only costs df.
    min_k = basis_size.k if has_enough_rows else min(SMALL_K, basis_size.k)

    def choose_form(term: ColumnTerm, knot_count: int) -> FormDecision:
        if term.monotonicity or not term.is_smooth:
            return _create_unshrunken_form(term, FormReason.PREDICTS_TREATMENT)
        decision = analysis.choose_form(term)
        form, k = decision.form, max(min_k, knot_count, decision.k or 0)
        if form.is_logarithmic and form.is_smooth:
            form = Form.UNPENALIZED_LOG_SMOOTH
        elif not form.is_logarithmic and (form.is_smooth or knot_count > LINE_KNOT_COUNT):
            form = Form.UNPENALIZED_SMOOTH
        return FormDecision(form, FormReason.PREDICTS_TREATMENT, k, skewness=decision.skewness)

    return {term.name: choose_form(term, count) for term, count in pilot.knot_counts.items()}


def _create_unshrunken_form(term: Term, reason: FormReason) -> FormDecision:
    return FormDecision(Form.FACTOR if isinstance(term, Categorical) else Form.LINE, reason)
