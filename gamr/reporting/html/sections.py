"""The sections that the page of a model and the page of a search have in common."""

import numpy as np
import pandas as pd

from gamr._utils.text import format_count
from gamr.model.metrics import Calibration
from gamr.reporting.html.checks import build_check_sections
from gamr.reporting.html.page import Code, Figures, Part, Sections, Table
from gamr.reporting.records import (
    ConcurvityTables,
    InfluenceTables,
    ModelDescription,
    ModelDiagnostics,
)
lazy from gamr.reporting.plots.calibration import plot_calibration
lazy from gamr.reporting.plots.diagnostics import plot_concurvity, plot_diagnostics

TERM_HEADINGS = {
    "term": "Term",
    "k": "Basis size",
    "edf": "Degrees of freedom",
    "p_value": "p-value",
    "concurvity": "Concurvity",
    "base_concurvity": "Base concurvity",
    "gain": "Adds to the score",
    "role": "Role",
    "form_reason": "Form",
}
INFLUENTIAL_ROW_COUNT = 5


def build_calibration_sections(
    model: ModelDescription, calibration: Calibration | None, procedure: str
) -> Sections:
    """Show ``calibration``; ``procedure`` is a sentence that says how rows were held out."""
    if calibration is None:
        return {"Held-out performance": [f"{procedure} Those rows are too few to measure it on."]}
    bins = pd.DataFrame(
        [(band.row_count, band.predicted, band.observed) for band in calibration.bands],
        columns=["row_count", "predicted", "observed"],
    )
    metrics = pd.DataFrame(
        [
            ("Brier score", calibration.brier, "The mean squared error; lower is better."),
            ("Gini", calibration.gini, "How well rows are ranked, from 0 (by chance) to 1."),
            ("KS", calibration.ks, "The largest distance between the class CDFs, from 0 to 1."),
        ],
        columns=["Measure", "Value", "Meaning"],
    )
    row_count = int(bins["row_count"].sum())
    return {
        "Held-out performance": [
            f"{procedure} These figures are for those {format_count(row_count, 'row')}. "
            "Where the calibration is good, each tenth of them lies near the diagonal.",
            Table(metrics),
            Figures({"Calibration": plot_calibration(bins, model.event_description)}),
        ]
    }


def build_diagnostic_sections(diagnostics: ModelDiagnostics) -> Sections:
    """Show the concurvity, the residuals and the most influential rows in ``diagnostics``."""
    sections: Sections = {}
    if len(diagnostics.full_concurvity) > 1:
        sections["Concurvity"] = _build_concurvity_parts(diagnostics)
    sections["Diagnostics"] = [
        "If the model is right, the quantiles follow the line, and the orange means show no "
        "trend against the linear predictor.",
        Figures({"Four plots of the residuals": plot_diagnostics(diagnostics.residuals)}),
    ]
    sections |= build_check_sections(diagnostics)
    if diagnostics.influence is not None:
        residuals = diagnostics.residuals.residuals
        sections["Influential rows"] = _build_influence_parts(diagnostics.influence, residuals)
    return sections


def build_script_sections(model: ModelDescription) -> Sections:
    """Show the R script that reproduces ``model``."""
    return {
        "The model in R": [
            "This script repeats the fit with mgcv alone. The rows that it reads are not in this "
            "page: --script model.R, or to_r_script('model.R') in Python, writes both files.",
            Code(model.r_script),
        ]
    }


def _build_concurvity_parts(diagnostics: ModelDiagnostics) -> list[Part]:
    parts: list[Part] = [
        "Concurvity is the fraction of a term that other terms explain, from 0 to 1. Worst is for "
        "any curve that the term could take, observed for the fitted one, and estimate for its "
        "basis as a whole.",
        Table(diagnostics.full_concurvity.rename(columns=str.capitalize)),
    ]
    if diagnostics.pairwise_concurvity is not None:
        tables = ConcurvityTables(diagnostics.full_concurvity, diagnostics.pairwise_concurvity)
        parts.append(Figures({"Concurvity of each pair": plot_concurvity(tables)}))
    return parts


def _build_influence_parts(influence: InfluenceTables, residuals: pd.Series) -> list[Part]:
    distances = influence.cooks_distance
    top_indices = np.argsort(-distances.fillna(np.inf).to_numpy())[:INFLUENTIAL_ROW_COUNT]
    columns = {
        "Row": [str(label) for label in distances.index[top_indices]],
        "Cook's distance": distances.to_numpy()[top_indices],
        "Leverage": influence.leverage.to_numpy()[top_indices],
        "Deviance residual": residuals.to_numpy()[top_indices],
    }
    row_count = int((distances > 1).sum())
    prefix = f"Check the {format_count(row_count, 'row')} with" if row_count else "No row has"
    return [
        f"{prefix} a Cook's distance above 1, at which a single row can move a curve. These "
        "rows have the highest.",
        Table(pd.DataFrame(columns)),
    ]
