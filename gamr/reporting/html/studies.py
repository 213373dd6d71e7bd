"""The pages of a method comparison and of a selection map."""

from collections.abc import Sequence

import pandas as pd

from gamr._utils.text import format_count, join_names
from gamr.reporting.html.page import Figures, Notes, Page, Part, Sections, Table, render_fragment
from gamr.reporting.map_text import list_outlier_notes
from gamr.reporting.records import ComparisonReport, TargetMapReport
lazy import gamr.reporting.plots.comparison as comparison_plots
lazy import gamr.reporting.plots.maps as map_plots

SELECTION_HEADINGS = {"method": "Method", "selected": "Selected", "violators": "Violators"}
MAP_HEADINGS = {
    "method": "Method",
    "kind": "Kind",
    "cluster": "Cluster",
    "rank": "Rank",
    "diversity": "Diversity",
    "stability": "Stability",
    "n_features": "Features",
    "n_failed": "Failed",
}


def build_comparison_page(report: ComparisonReport) -> Page:
    """Lay out ``report`` as a page."""
    table, max_concurvity = report.table, report.max_concurvity
    sections: Sections = {
        "Scores": [
            "A method is scored by its own model where it has one. The refit is the standard GAM "
            "of its features, and a violator is one whose worst concurvity is above "
            f"{max_concurvity:g}.",
            _build_score_table(report),
        ],
        "Selections": [Table(table, SELECTION_HEADINGS)],
    }
    if table["test_score"].notna().any():
        scores = comparison_plots.plot_scores(table, report.metric, max_concurvity)
        selections = comparison_plots.plot_selections(report.runs, report.features, max_concurvity)
        sections["Scores"].append(Figures({"Score against number of features": scores}))
        sections["Selections"].insert(0, Figures({"Which method chose which feature": selections}))
    return Page("Selection methods compared", _build_comparison_header(report), sections)


def render_comparison_fragment(report: ComparisonReport) -> str:
    """Render the best methods and the scores of ``report``, for a notebook."""
    scores = _build_score_table(report, selected="Selected")
    return render_fragment(*_build_comparison_header(report), scores)


def build_map_page(
    reports: Sequence[TargetMapReport], skipped: pd.DataFrame, notes: Sequence[str] = ()
) -> Page:
    """Lay out one section for each of ``reports``, and list ``notes`` and ``skipped`` methods."""
    header: list[Part] = []
    sections: Sections = {}
    for report in reports:
        size_limit = f"at most {format_count(report.max_features, 'feature')}"
        header += [
            f"{report.table['method'].iloc[0]} picks the features that best predict "
            f"{report.target}.",
            f"It ranks first of {format_count(len(report.table), 'method')} that each picked "
            f"{size_limit} on "
            f"{format_count(report.runs['resample'].nunique(), 'bootstrap sample')}.",
        ]
        sections[f"{report.target}, {size_limit}"] = _build_map_parts(report)
    skip_notes = dict.fromkeys(
        f"{row.method} did not run on {row.target}: {row.reason}" for row in skipped.itertuples()
    )
    return Page("A map of selection methods", [*header, Notes([*notes, *skip_notes])], sections)


def _build_map_parts(report: TargetMapReport) -> list[Part]:
    table = report.table
    return [
        "Rank runs up to 1 for the method whose features best predict the rows that a sample "
        "lacks. Diversity is how much distinct information they hold, and stability how alike "
        "the selections are. Methods in one cluster pick much the same information.",
        *list_outlier_notes(table),
        Table(table, MAP_HEADINGS),
        "On the map each point is one selection, and similar selections lie close together.",
        Figures(
            {
                "The map": map_plots.plot_map(report.layout, table),
                "Rank, diversity and stability": map_plots.plot_scores(report.runs, table),
                "Rank against diversity": map_plots.plot_rank_against_diversity(table),
                "The most chosen features": map_plots.plot_features(report.frequencies, table),
            }
        ),
    ]


def _build_comparison_header(report: ComparisonReport) -> list[Part]:
    ranked = report.table.dropna(subset="test_score").sort_values(
        "test_score", ascending=False, kind="stable"
    )
    lines = ["No method gave a score."]
    if len(ranked):
        best = ranked.iloc[0]
        score = f"{report.metric} of {best['test_score']:.3f}"
        lines = [f"{best['method']} predicts best, with a test {score}."]
        if len(feasible := ranked[ranked["n_violators"].eq(0).fillna(False)]):
            best_feasible = feasible.iloc[0]
            lines.append(
                "Of the methods whose effects can be read one at a time, the best is "
                f"{best_feasible['method']}, at {best_feasible['test_score']:.3f} with "
                f"{join_names(best_feasible['selected']) or 'no features'}."
            )
        else:
            lines.append("No method chose features whose effects can be read one at a time.")
    lines.append(
        f"Each was trained on {report.train_row_count:,} rows and scored on "
        f"{report.test_row_count:,}."
    )
    return [*lines, Notes(report.notes)]


def _build_score_table(report: ComparisonReport, **extra_headings: str) -> Table:
    headings = {
        "method": "Method",
        "n_features": "Features",
        "test_score": f"Test {report.metric}",
        "refit_score": "Refit",
        "n_violators": "Violators",
        "n_violators_observed": "By observed concurvity",
        "seconds": "Seconds",
    }
    if report.repeat_count > 1:
        headings |= {"same_set": "Same set", "best_of_repeats": "Best repeat (optimistic)"}
    return Table(report.table, headings | extra_headings)
