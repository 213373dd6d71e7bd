"""Fitting of a GAM estimator to the columns that a selector or a search selected."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gamr.data.dataset import Dataset
from gamr.data.exclusions import BASE_TERM_EXCLUSION
from gamr.data.missing import format_indicator_name
from gamr.data.series import list_series_columns
from gamr.estimators.gam import GAMClassifier, GAMRegressor
from gamr.estimators.survival import GAMSurvival
from gamr.model.column_groups import ColumnGroups
from gamr.model.families import Family
from gamr.model.forms import Form, get_form
from gamr.model.interactions import JointTerm, MultiColumnTerm
from gamr.search.result import SearchResult


def fit_gam(
    dataset: Dataset, columns: Sequence[str], family: Family, **parameters: Any
) -> GAMRegressor | GAMClassifier:
    """Fit automatic terms of ``columns`` to ``dataset``, with the estimator's ``parameters``."""
    X, weights = dataset.frame[list(columns)], family.normalize_weights(dataset.weights)
    return _create_gam(family, **parameters).fit(X, dataset.target, weights, dataset.offset)


def fit_result_model(result: SearchResult, dataset: Dataset) -> GAMRegressor | GAMClassifier:
    """Fit ``result.spec`` to ``dataset``, the rows that were searched.

    The estimator's parameters describe the same model, so that a clone of it gives the same fit.
    """
    selected, excluded_columns = result.selected, result.space.excluded_columns
    monotone = result.config.model.monotone or {}
    special_values = result.space.data.missing_encoder.special_values
    spec, options = result.spec, result.space.fit_options
    column_groups = ColumnGroups.from_terms([term for term, _ in spec.predictors[0]])
    estimator = _create_gam(
        spec.family,
        forms=_collect_forms(result) or None,
        interactions=list(column_groups.interactions) or None,
        joint=list(column_groups.joint) or None,
        prior_precision=options.prior_precision,
        **({} if options.scale is None else {"scale": options.scale}),
        k=result.basis_sizes,
        method=result.method,
        fitter=result.fitter,
        base=result.config.model.base,
        monotone={name: monotone[name] for name in selected if name in monotone} or None,
        missing="indicator" if dataset.frame[selected].isna().any(axis=None) else "raise",
        special_values={name: special_values[name] for name in selected if name in special_values}
        or None,
    )
    if column_groups.interactions and result.space.has_monotone_constraints:
        # Any dict gives the pairs the bases of the search, even if no monotone column was selected.
        estimator.set_params(monotone=estimator.monotone or {})
    if correlation := result.config.model.correlation:
        estimator.set_params(correlation=replace(correlation, rho=options.rho or 0.0))
    columns = [
        name
        for name in dataset.frame
        if name in selected
        or excluded_columns.get(name) == BASE_TERM_EXCLUSION
        or name in list_series_columns(correlation)
    ]
    X, weights = dataset.frame[columns], result.family.normalize_weights(dataset.weights)
    groups = dataset.groups if result.space.has_group_effect else None
    if spec.family.is_survival and not (columns or result.space.has_group_effect):
        return estimator  # mgcv cannot fit a Cox model without terms.
    estimator.fit_spec(spec, X, dataset.join_targets(), weights, dataset.offset, groups)
    if names := tuple(result.adjustment_only):
        estimator.set_fit_state(replace(estimator.get_fit_state(), adjustment_only=names))
    return estimator


def _collect_forms(result: SearchResult) -> dict[str, str]:
    """Return the ``forms`` parameter for the selected terms whose form a rule chose."""
    decisions = result.space.form_decisions
    indicators = result.space.data.missing_encoder.indicators
    # The paper's rule records no decision, but has these forms with a treatment.
    forms = {
        term.name: form.value
        for term in result.space.list_terms(result.best.subset)
        if (form := get_form(term)) and form.is_unpenalized_smooth
    }
    # A column that is not selected may have the name of a pair.
    terms = (term for term, _ in result.spec.predictors[0] if not isinstance(term, MultiColumnTerm))
    for name in (term.name for term in terms if term.name in decisions):
        form = decisions[name].form
        if name not in indicators:
            forms[name] = form.value
        elif form is Form.SHRUNKEN:
            codes = (code for code in indicators[name] if code[0] in result.selected)
            forms |= {format_indicator_name([code]): form.value for code in codes}
    for term, _ in result.spec.predictors[0]:
        if isinstance(term, JointTerm):
            forms |= {item.name: Form.LOG_SMOOTH.value for item in term.parents if item.logarithm}
    return forms


def _create_gam(family: Family, **parameters: Any) -> GAMRegressor | GAMClassifier:
    if family.is_survival:
        return GAMSurvival(**parameters)
    if family.is_binary:
        return GAMClassifier(link=family.link, **parameters)
    family_params = dict(family.parameters) or None
    if family.is_multiclass:
        return GAMClassifier(family=family.name, family_params=family_params, **parameters)
    return GAMRegressor(
        family=family.name, link=family.link, family_params=family_params, **parameters
    )
