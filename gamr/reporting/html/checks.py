"""The sections of a page that test a model: its residuals, and the sizes of its bases."""

import pandas as pd

from gamr._utils.text import format_count, join_names
from gamr.model.inspection.residual_checks.checks import ResidualChecks
from gamr.reporting.html.page import Figures, Part, Sections, Table
from gamr.reporting.records import ModelDiagnostics
lazy from gamr.reporting.plots.residual_checks import plot_residual_checks

SIGNIFICANCE_LEVEL = 0.05
RESIDUAL_HEADINGS = {
    "test": "Test",
    "measure": "Statistic",
    "statistic": "Observed",
    "lower": "Expected from",
    "upper": "Expected to",
    "p_value": "p-value",
}
K_CHECK_HEADINGS = {
    "term": "Term",
    "max_edf": "Most degrees of freedom",
    "edf": "Degrees of freedom",
    "k_index": "k-index",
    "p_value": "p-value",
}
REMEDIES = {
    "uniformity": "another family may fit better",
    "dispersion": "standard errors are unreliable without another family or variance model",
    "dispersion_trend": "the family may have the wrong variance function",
    "zeros": "another family, such as a zero-inflated one, may fit better",
    "autocorrelation": "standard errors are unreliable until the correlation is modelled",
}


def build_check_sections(diagnostics: ModelDiagnostics) -> Sections:
    """Show the residual checks in ``diagnostics``, or why they do not apply, and its k check."""
    checks = diagnostics.residual_checks
    row_count = diagnostics.residuals.residuals.index.size
    parts = [checks] if isinstance(checks, str) else _build_residual_parts(checks, row_count)
    sections: Sections = {"Residual checks": list(parts)}
    if diagnostics.k_check is not None and len(diagnostics.k_check):
        sections["Basis sizes"] = _build_k_check_parts(diagnostics.k_check)
    return sections


def _build_residual_parts(checks: ResidualChecks, row_count: int) -> list[Part]:
    rows = format_count(checks.row_count, "row")
    table = checks.to_frame().assign(
        test=[test.title for test in checks.tests], measure=[test.measure for test in checks.tests]
    )
    findings = [
        f"The {test.title.lower()} test fails: {REMEDIES[test.name]}."
        for test in checks.tests
        if test.p_value < SIGNIFICANCE_LEVEL
    ]
    return [
        f"The residuals of {'a sample of ' if checks.row_count < row_count else ''}{rows} are "
        "compared with simulations from the model. A correct model fails each test with "
        f"probability {SIGNIFICANCE_LEVEL:.0%}. {' '.join(findings) or 'This one fails none.'}",
        Table(table, RESIDUAL_HEADINGS),
        Figures({"The residuals against simulations": plot_residual_checks(checks)}),
    ]


def _build_k_check_parts(table: pd.DataFrame) -> list[Part]:
    terms = list(table["term"][table["p_value"] < SIGNIFICANCE_LEVEL])
    finding = "No smooth leaves a significant pattern in the residuals."
    if terms:
        finding = f"The residuals have a pattern along {join_names(terms)}."
    return [
        f"{finding} A small p-value calls for a larger k only where the degrees of freedom are "
        "near their most; otherwise suspect autocorrelation or the family.",
        Table(table, K_CHECK_HEADINGS),
    ]
