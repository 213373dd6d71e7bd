"""The reporting package renders records, without estimators or fits."""

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose

from gamr.reporting.html.studies import build_comparison_page, render_comparison_fragment
from gamr.reporting.plots.effects import plot_effects
from gamr.reporting.plots.maps import plot_curve
from gamr.reporting.records import ComparisonReport, TermEffect


def create_grid(label, effect):
    """Return a table like that of partial_effects, with a column that the term does not use."""
    grid = pd.DataFrame({"x": [0.0, 1.0], "unused": None, "effect": effect}, index=[7, 8])
    grid = grid.assign(lower=grid["effect"] - 1, upper=grid["effect"] + 1)
    return grid.assign(term=label, kind="curve", variables=[("x",)] * 2)


def test_term_effect_keeps_only_plotted_columns():
    grid = create_grid("s(x)", [2.0, 3.0])
    effect = TermEffect.from_tables(grid, grid.drop(columns=["lower", "upper"]), "Effect")
    assert (effect.label, effect.kind, effect.variables) == ("s(x)", "curve", ("x",))
    assert list(effect.grid) == ["x", "effect", "lower", "upper"]
    assert list(effect.training_rows) == ["x", "effect"]


def test_plot_effects_shares_limits_within_linear_predictor():
    cases = [("a", [0.0, 1.0], "Mean"), ("b", [2.0, 9.0], "Mean"), ("c", [0.0, 1.0], "Spread")]
    effects = [
        TermEffect.from_tables(create_grid(label, effect), None, axis_label)
        for label, effect, axis_label in cases
    ]
    first, second, third = plot_effects(effects).axes
    assert_allclose(second.lines[0].get_ydata(), [2, 9])
    assert first.get_ylim() == second.get_ylim() != third.get_ylim()


def test_plot_effects_shares_range_with_slope_far_from_zero():
    grids = create_grid("a", [-1.0, 1.0]), create_grid("year", [500.0, 504.0])
    first, second = plot_effects([TermEffect.from_tables(grid, None, "") for grid in grids]).axes
    assert_allclose(np.subtract(second.get_ylim(), first.get_ylim()), 502)


def test_plot_curve_averages_given_cluster_counts():
    curve = pd.DataFrame({"n_clusters": [1, 2, 3], "similarity": [1, 0.6, 0.2]})
    figure = plot_curve(curve.assign(lower=0, upper=1), "A", "B", range(2, 4))
    assert "Similarity: 0.40" in [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.fixture
def comparison_report():
    table = pd.DataFrame(
        {
            "method": ["<A>", "B"],
            "selected": [("x", "z"), ("x",)],
            "violators": [("z",), ()],
            "n_violators": [1, 0],
            "n_features": [2, 1],
            "test_score": [0.9, 0.8],
            "test_score_sd": 0.0,
        }
    )
    return ComparisonReport(table, table, ["x", "z"], "AUC", 0.5, 1500, 500, 1, ["A note."])


def test_comparison_fragment_names_best_methods(comparison_report):
    html = render_comparison_fragment(comparison_report)
    assert "&lt;A&gt; predicts best, with a test AUC of 0.900." in html
    assert "the best is B, at 0.800 with x." in html
    assert "<li>A note.</li>" in html


def test_comparison_page_has_score_and_selection_sections(comparison_report):
    assert list(build_comparison_page(comparison_report).sections) == ["Scores", "Selections"]


@pytest.mark.parametrize("module", ["text.search", "records", "notes"])
def test_text_modules_import_no_heavy_dependency(module):
    run_code(f"""
        import sys
        import gamr.reporting.{module}
        loaded = {{"sklearn", "jinja2", "matplotlib", "rpy2"}} & sys.modules.keys()
        assert not loaded, loaded
    """)
