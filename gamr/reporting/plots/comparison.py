"""Plots of a comparison of selection methods."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gamr.errors import InputError
from gamr.reporting.plots.axes import escape_label, set_category_ticks
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.style import BLUE, GRAY, ORANGE, apply_style

# More columns than this make the figure wider than a page.
MAX_PLOTTED_FEATURES = 60
CELL_SIZE_INCHES = 0.28
MAX_MARKER_AREA = 70
FEASIBLE_STYLE, VIOLATOR_STYLE = (BLUE, "o"), (ORANGE, "D")


@apply_style
def plot_selections(runs: pd.DataFrame, features: Sequence[str], max_concurvity: float) -> Figure:
    """Plot methods against ``features``. Marker area is the selection frequency in ``runs``."""
    runs = _drop_failed_rows(runs, "selected")
    selection_counts = Counter(name for selected in runs["selected"] for name in selected)
    most_frequent = set(
        sorted(features, key=lambda name: -selection_counts[name])[:MAX_PLOTTED_FEATURES]
    )
    names = [name for name in features if name in most_frequent]
    methods = runs.groupby("method", sort=False)
    size = max(2.6 + CELL_SIZE_INCHES * len(names), 5.4), 2 + CELL_SIZE_INCHES * len(methods)
    figure, [ax] = create_panels(panel_size=size)
    positions = np.arange(len(names))
    for row, (_, method_runs) in enumerate(methods):
        selection_rate, violation_rate = (
            _compute_frequencies(method_runs[column], names) for column in ("selected", "violators")
        )
        ax.plot(
            positions[selection_rate == 0],
            np.full((selection_rate == 0).sum(), row),
            ".",
            color=GRAY,
            ms=2,
        )
        is_violator = violation_rate > selection_rate / 2
        for (color, marker), mask in (
            (FEASIBLE_STYLE, (selection_rate > 0) & ~is_violator),
            (VIOLATOR_STYLE, is_violator),
        ):
            area = MAX_MARKER_AREA * selection_rate[mask] * (0.7 if marker == "D" else 1)
            ax.scatter(positions[mask], np.full(mask.sum(), row), area, color, marker=marker)
    set_category_ticks(ax.xaxis, names, max_ticks=MAX_PLOTTED_FEATURES, width=22, angle=45)
    ax.set_yticks(range(len(methods)), [escape_label(method) for method, _ in methods])
    title = "Features chosen" + f" ({len(names)} of {len(features)})" * (len(names) < len(features))
    title += "; area is the fraction of repeats" * (len(runs) > len(methods))
    ax.set(title=title, xlim=(-0.6, len(names) - 0.4), ylim=(len(methods) - 0.4, -0.6))
    _add_legend(figure, "Chosen", f"Chosen, with worst concurvity above {max_concurvity:g}")
    return figure


@apply_style
def plot_scores(table: pd.DataFrame, metric: str, max_concurvity: float) -> Figure:
    """Plot score against subset size from ``table``, with labels in a column to avoid overlap."""
    table = _drop_failed_rows(table, "test_score").sort_values("test_score", kind="stable")
    figure, [ax] = create_panels(panel_size=(7.2, max(4.2, 1 + 0.22 * len(table))))
    for index, row in enumerate(table.itertuples()):
        is_measured = row.violators is not None
        color, marker = (
            (GRAY, "x") if not is_measured else VIOLATOR_STYLE if row.violators else FEASIBLE_STYLE
        )
        point = row.n_features, row.test_score
        ax.errorbar(*point, np.nan_to_num(row.test_score_sd), fmt=marker, color=color, zorder=3)
        count_suffix = f" ({row.n_violators})" * bool(row.violators)
        ax.annotate(
            escape_label(row.method) + count_suffix,
            point,
            (1.06, (index + 0.5) / len(table)),
            textcoords="axes fraction",
            va="center",
            color=color,
            arrowprops={
                "arrowstyle": "-",
                "color": GRAY,
                "lw": 0.4,
                "alpha": 0.5,
                "relpos": (0, 0.5),
                "patchA": None,
            },
        )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(title="Score against size", xlabel="Number of features", ylabel=f"Test {metric}")
    _add_legend(
        figure, "No violator", f"Features with worst concurvity above {max_concurvity:g} (how many)"
    )
    return figure


def _drop_failed_rows(table: pd.DataFrame, column: str) -> pd.DataFrame:
    if table[column].isna().all():
        raise InputError(
            f"Every method failed, so there is nothing to draw: {column!r} is missing in all rows. "
            "See the 'failure' column of the comparison's table."
        )
    return table[table[column].notna()]


def _compute_frequencies(subsets: pd.Series, names: Sequence[str]) -> np.ndarray:
    return np.array([np.mean([name in (subset or ()) for subset in subsets]) for name in names])


def _add_legend(figure: Figure, feasible_label: str, violator_label: str) -> None:
    handles = [
        Line2D([], [], color=c, marker=marker, ls="")
        for c, marker in (FEASIBLE_STYLE, VIOLATOR_STYLE)
    ]
    figure.legend(handles, [feasible_label, violator_label], loc="outside lower center", ncols=2)
