"""The page and the notebook fragment of a search."""

from dataclasses import dataclass

import pandas as pd

from gamr._utils.text import format_count, join_names
from gamr.model.metrics import Calibration
from gamr.reporting.effect_shifts import tabulate_effect_shifts
from gamr.reporting.html.effects import build_effect_sections
from gamr.reporting.html.page import Figures, Notes, Page, Part, Table, render_fragment
from gamr.reporting.html.sections import (
    TERM_HEADINGS,
    build_calibration_sections,
    build_diagnostic_sections,
    build_script_sections,
)
from gamr.reporting.interactions import (
    describe_composition,
    describe_pair_limits,
    describe_screening,
)
from gamr.reporting.notes import list_search_notes
from gamr.reporting.records import ModelDescription, ModelDiagnostics
from gamr.reporting.rule_text import describe_p_value_limit
from gamr.reporting.treatment import (
    describe_treatment_heading,
    iter_adjustment_notes,
    tabulate_treatment_effect,
)
from gamr.search.result import SearchResult
lazy from gamr.reporting.plots.progress import plot_progress

# An exact search can evaluate hundreds of feasible subsets; alternatives_ has them all.
MAX_LISTED_ALTERNATIVES = 10
SHIFT_HEADINGS = {
    "term": "Term",
    "contrast": "Contrast",
    "selected": "As selected",
    "augmented": "Adjusted",
    "put_back": "Put back",
}


@dataclass(frozen=True, slots=True, eq=False)
class SearchReport:
    """The content of a search's page.

    Attributes
    ----------
    exclusions : DataFrame
        The ``feature``, ``cause`` and ``reason`` of each column that was not selected.
    diagnostics : ModelDiagnostics or None
        None if no feature was selected.
    calibration : Calibration or None
        For a binary target, measured on held-out rows. None for other targets, and where those
        rows are too few.
    base_score : float or None
        The score of the base terms alone; None if there are none.
    """

    result: SearchResult
    model: ModelDescription
    exclusions: pd.DataFrame
    diagnostics: ModelDiagnostics | None
    calibration: Calibration | None
    base_score: float | None = None


def compose_search_page(report: SearchReport) -> Page:
    """Lay out ``report`` as a page."""
    result, model = report.result, report.model
    sections = build_effect_sections(model)
    if result.best.terms:
        terms = Table(result.tabulate_terms(), TERM_HEADINGS)
        limits = filter(None, [_describe_constraints(result), describe_pair_limits(result)])
        sections["Terms"] = [" ".join(limits), terms]
    if len(shifts := tabulate_effect_shifts(result)):
        sections["Effects that depend on omitted features"] = [
            "These kept or base terms leave their 95% bands when omitted features are put back.",
            Table(shifts, SHIFT_HEADINGS),
        ]
    if len(report.exclusions):
        sections["Why the other features were left out"] = [
            "Each was added to the chosen set in turn.",
            Table(report.exclusions, {"feature": "Feature", "cause": "Cause", "reason": "Detail"}),
        ]
    if result.selected:
        sections["Runners-up"] = _build_alternative_parts(result)
        if model.is_binary:
            procedure = "The whole search was run again without some of the rows."
            sections |= build_calibration_sections(model, report.calibration, procedure)
    if report.diagnostics is not None:
        sections |= build_diagnostic_sections(report.diagnostics)
    sections["The search"] = _build_progress_parts(result)
    if model.r_script:
        sections |= build_script_sections(model)
    badge = "Proven best" if result.proven else "Best found, not proven"
    title = f"Which features explain {model.target_name}?"
    if treatment := tuple(result.config.treatment):
        title = f"What is the effect of {join_names(treatment)} on {model.target_name}?"
    return Page(
        title,
        _build_header(result, model.target_name, report.base_score),
        sections,
        badge if result.selected else None,
    )


def render_search_fragment(result: SearchResult) -> str:
    """Render the selected features of ``result`` and their terms, for a notebook."""
    parts = _build_header(result, "the target")
    if result.best.terms:
        parts.append(Table(result.tabulate_terms(), TERM_HEADINGS))
    return render_fragment(*parts)


def _build_header(
    result: SearchResult, target_name: str, base_score: float | None = None
) -> list[Part]:
    notes = Notes(list_search_notes(result))
    if result.failure:
        return [result.failure, f"The search used the {result.rule} rule.", notes]
    if result.proven:
        proof_status = "It is proven that no other set within the limits scores higher."
    elif result.open_bound is not None and result.inconclusive:
        proof_status = (
            f"mgcv could not evaluate {format_count(len(result.inconclusive), 'set')}, so there is "
            f"no proof, but no set can beat {result.open_bound:.4f}."
        )
    elif result.open_bound is not None:
        proof_status = f"Time ran out before a proof, but no set can beat {result.open_bound:.4f}."
    else:
        proof_status = "A better set may exist; an exact search (--exact) would settle that."
    guarantee, base_parts = "Only sets whose effects can be read one at a time were allowed.", []
    if result.config.model.base:
        guarantee = "The limit on concurvity applied to the selected features only."
        score_sentence = "" if base_score is None else f" Alone they score {base_score:.4f}."
        base_parts.append(
            f"Every model also has the base terms, {result.config.model.base}.{score_sentence} "
            "No limit applied to them, so other terms may explain their curves."
        )
    if result.space.adjustment:
        guarantee = "Only sets with the treatment and its predictors were allowed."
    return [
        *_build_treatment_parts(result),
        f"The best set of features for {target_name} is "
        f"{join_names(result.selected, len(result.selected))}{describe_composition(result)}.",
        f"{guarantee} "
        f"On {format_count(result.n_rows, 'row')} this one scores {result.score:.4f} out of 1 "
        f"({result.score_name}) under the {result.rule} rule. {proof_status}",
        *filter(None, [describe_screening(result)]),
        *base_parts,
        notes,
    ]


def _build_treatment_parts(result: SearchResult) -> list[Part]:
    if result.treatment_effect is None:
        return []
    table = tabulate_treatment_effect(result)
    return [
        describe_treatment_heading(result),
        Table(table, {name: name.capitalize() for name in table}),
        " ".join(iter_adjustment_notes(result)),
    ]


def _describe_constraints(result: SearchResult) -> str:
    constraints, min_gain = result.constraints, result.constraints.min_gain
    gain_clause = "" if min_gain is None else f", and add at least {min_gain:g} to the score"
    requirement = (
        f"Each feature had to have {constraints.measure} concurvity of at most "
        f"{constraints.max_concurvity:g} and"
    )
    if result.space.adjustment:
        requirement = "Besides the treatment, its predictors and keep, each feature had to have"
    return (
        f"The model has the {result.family.name} family and the {result.family.link} link. "
        f"{requirement} a p-value of at most "
        f"{describe_p_value_limit(result)}"
        f"{gain_clause}. One degree of freedom is a straight line."
    )


def _build_alternative_parts(result: SearchResult) -> list[Part]:
    alternatives = result.tabulate_alternatives().head(MAX_LISTED_ALTERNATIVES)
    if not len(alternatives):
        return ["mgcv evaluated no other set that is within the limits."]
    headings = {"features": "Features", "score": "Score", "max_concurvity": "Highest concurvity"}
    return ["These sets are within the limits too.", Table(alternatives, headings)]


def _build_progress_parts(result: SearchResult) -> list[Part]:
    if result.proven:
        reason = "ruled out by proof"
    elif result.space.adjustment:
        reason = "without a required feature, or less promising"
    else:
        reason = "over the limit, or less promising"
    return [
        f"mgcv evaluated {format_count(len(result.evaluations), 'set')} of the "
        f"{format_count(len(result.space.candidates), 'candidate feature')}. The other sets were "
        f"{reason}.",
        Figures({"The search's progress": plot_progress(result.tabulate_history())}),
    ]
