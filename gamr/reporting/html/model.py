"""The page of one model."""

from math import isfinite

from gamr._utils.text import format_count, join_names
from gamr.reporting.html.effects import build_effect_sections
from gamr.reporting.html.page import Code, Notes, Page, Part, Table
from gamr.reporting.html.sections import (
    TERM_HEADINGS,
    build_calibration_sections,
    build_diagnostic_sections,
    build_script_sections,
)
from gamr.reporting.records import ModelReport

# The default max_concurvity of a search, so that a model's page warns of what a search rejects.
HIGH_CONCURVITY = 0.5


def compose_model_page(report: ModelReport) -> Page:
    """Lay out ``report`` as a page."""
    model = report.model
    sections = build_effect_sections(model)
    sections["Terms"] = [Table(report.summary.terms, TERM_HEADINGS), Code(report.summary.text)]
    title = f"A model of {model.target_name}"
    if report.diagnostics is None:
        return Page(title, _build_header(report), sections)
    if model.is_binary:
        group_name = report.holdout_group_name
        units = "rows" if group_name is None else f"groups in {group_name}"
        procedure = (
            f"The model was fitted again without a random {report.holdout_fraction:.0%} of the "
            f"{units}."
        )
        sections |= build_calibration_sections(model, report.calibration, procedure)
    sections |= build_diagnostic_sections(report.diagnostics) | build_script_sections(model)
    return Page(title, _build_header(report), sections)


def _build_header(report: ModelReport) -> list[Part]:
    model = report.model
    # mgcv has no null deviance for some families.
    predicate = (
        f"explains {report.deviance_explained:.1%} of the deviance in"
        if isfinite(report.deviance_explained)
        else "describes"
    )
    header: list[Part] = [
        f"A model of {join_names(report.feature_names) or 'no features'} {predicate} "
        f"{model.target_name}.",
        f"It has the {model.family.name} family and the {model.family.link} link, and was fitted "
        f"to {format_count(report.row_count, 'row')}. Its terms were given, not chosen by a "
        "search.",
    ]
    if report.diagnostics is None:
        header.append(
            "The model was saved without its training rows, so this page has no effect sizes, "
            "diagnostics or R script. A file saved with include_data=True gives them."
        )
    elif violating_terms := list(
        report.diagnostics.full_concurvity.query(f"worst > {HIGH_CONCURVITY}")["term"]
    ):
        header.append(
            f"Do not read the effects of {join_names(violating_terms)} one at a time: other terms "
            f"can explain them (concurvity above {HIGH_CONCURVITY})."
        )
    if model.family.is_quantile:
        header.append(
            "A quantile model assumes no distribution, so its residuals need not be normal or "
            "centred on zero."
        )
    if report.summary.separated:
        header.append("The model separates the classes perfectly, so its p-values mean nothing.")
    return [*header, Notes(report.notes)]
