"""Plots of the concurvity path, the omitted-variable check and stability."""

from collections.abc import Sequence, Sized

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gamr.reporting.plots.axes import (
    convert_times,
    escape_label,
    set_category_ticks,
    set_value_ticks,
)
from gamr.reporting.plots.figures import create_panels, get_gridspec
from gamr.reporting.plots.style import BLUE, GRAY, ORANGE, ROW_HEIGHT_INCHES, apply_style

# These limits keep a figure within one page.
MAX_PLOTTED_FEATURES = 40
MAX_PLOTTED_SUBSETS = 8
# Level labels with more characters in total overlap under a panel unless they are rotated.
MAX_UNROTATED_CHARACTERS = 24


@apply_style
def plot_path(table: pd.DataFrame, feature_order: Sequence[str]) -> Figure:
    """Plot a concurvity path's ``table``; ``feature_order`` breaks ties in order of entry."""
    names_by_entry = (
        name for selected in table["selected"] for name in feature_order if name in selected
    )
    names = list(dict.fromkeys(names_by_entry))
    plotted = names[:MAX_PLOTTED_FEATURES]
    heights = 2.6, 0.4 + ROW_HEIGHT_INCHES * len(plotted)
    figure, (score_ax, membership_ax) = create_panels(2, 1, (6.4, (sum(heights) + 0.8) / 2))
    get_gridspec(score_ax).set_height_ratios(heights)
    membership_ax.sharex(score_ax)

    score_ax.plot(table["limit"], table["score"], "o-", color=BLUE, label="All rows (optimistic)")
    if "holdout_score" in table:
        score_ax.plot(table["limit"], table["holdout_score"], "s--", color=ORANGE, label="Held out")
    score_ax.set(title="Score of the best subset", ylabel="Fraction of deviance explained")
    score_ax.legend()

    _draw_membership(membership_ax, table["limit"], table["selected"], plotted)
    membership_ax.set(
        title=_format_title("Features chosen", plotted, names), xlabel="Limit on concurvity"
    )
    return figure


@apply_style
def plot_stability(table: pd.DataFrame, sets: pd.DataFrame) -> Figure:
    """Plot the selection frequencies of features (``table``) and of subsets (``sets``)."""
    plotted, frequent_sets = table.head(MAX_PLOTTED_FEATURES), sets.head(MAX_PLOTTED_SUBSETS)
    names = list(plotted["feature"])
    figure, (frequency_ax, membership_ax) = create_panels(
        2, 2, (3.8, 1.2 + ROW_HEIGHT_INCHES * len(names))
    )
    _draw_membership(membership_ax, range(len(frequent_sets)), frequent_sets["selected"], names)
    membership_ax.set_xticks(
        range(len(frequent_sets)), [f"{frequency:.0%}" for frequency in frequent_sets["frequency"]]
    )
    membership_ax.set(
        title=_format_title("Most frequent sets", frequent_sets, sets),
        xlabel="Fraction of resamples",
    )
    membership_ax.set_xlim(-0.5, len(frequent_sets) - 0.5)

    frequency_ax.sharey(membership_ax)
    membership_ax.tick_params(labelleft=False)
    bars = frequency_ax.barh(range(len(names)), plotted["frequency"], height=0.65, color=BLUE)
    frequency_ax.bar_label(bars, fmt="{:.0%}", padding=2)
    frequency_ax.set(
        title=_format_title("Features", names, table),
        xlabel="Fraction of resamples",
        xlim=(0, 1.12),
    )
    frequency_ax.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@apply_style
def plot_omitted_variables(table: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """Plot the ``curves`` of each term in ``table``, with and without the omitted features."""
    figure, axes = create_panels(len(table))
    for ax, row in zip(axes, table.itertuples(), strict=True):
        curve = curves[curves["term"] == row.term]
        if len(curve):
            _draw_effect(ax, curve, "", BLUE, "Chosen model")
            _draw_effect(ax, curve, "refit_", ORANGE, "Others put back")
        else:
            message = f"Outside its band at {row.share_outside:.0%} of the rows"
            ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes)
            ax.set(xticks=[], yticks=[])
        status = "Moves" if row.flagged else "Unclear" if row.shift > 1 else "Steady"
        ax.set_title(
            f"{status}: shift {row.shift:.1f}, refit shift {row.refit_shift:.1f}",
            fontweight="bold" if row.flagged else "normal",
        )
        ax.set(xlabel=escape_label(row.feature), ylabel="Effect")
    if curve_axes := [ax for ax in axes if ax.has_data()]:
        entries = curve_axes[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside lower center", ncols=2)
    return figure


def _draw_effect(ax: Axes, curve: pd.DataFrame, prefix: str, color: str, label: str) -> None:
    effect, lower, upper = (curve[prefix + name] for name in ("effect", "lower", "upper"))
    values = curve["value"].infer_objects()
    if values.dtype.kind in "mM":
        values = convert_times(values)
    is_number = values.dtype.kind == "f"
    if values.dtype.kind in "fM" and len(values) > 2:
        ax.fill_between(values, lower, upper, color=color, alpha=0.18, lw=0)
        ax.plot(values, effect, "--" if prefix else "-", color=color, label=label)
        set_value_ticks(ax.xaxis, values)
    else:
        positions = np.arange(len(values)) + (0.1 if prefix else -0.1)
        marker = "s" if prefix else "o"
        ax.errorbar(positions, effect, upper - effect, fmt=marker, color=color, label=label)
        names = [f"{value:g}" if is_number else str(value) for value in values]
        set_category_ticks(
            ax.xaxis, names, angle=45 if sum(map(len, names)) > MAX_UNROTATED_CHARACTERS else 0
        )
        ax.set_xlim(-0.5, len(values) - 0.5)


def _draw_membership(
    ax: Axes, positions: Sequence[float], sets: Sequence[Sequence[str]], names: Sequence[str]
) -> None:
    """Mark which of ``names`` (rows) each of ``sets`` (columns at ``positions``) contains."""
    x, y = np.meshgrid(positions, range(len(names)))
    is_member = np.array(
        [[name in subset for subset in sets] for name in names], dtype=bool
    ).reshape(x.shape)
    ax.plot(x[is_member], y[is_member], "o", color=BLUE, ms=7)
    ax.plot(x[~is_member], y[~is_member], ".", color=GRAY, ms=2)
    ax.set_yticks(range(len(names)), [escape_label(name, 28) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)


def _format_title(title: str, plotted: Sized, total: Sized) -> str:
    return title if len(plotted) == len(total) else f"{title} ({len(plotted)} of {len(total)})"
