"""Plots of contrasts, marginal effects and differences between smooths."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gamr.data.columns import infer_kind
from gamr.errors import InputError
from gamr.reporting.plots.axes import (
    convert_times,
    escape_label,
    set_category_ticks,
    set_log_ticks,
    set_value_ticks,
)
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.style import BLUE, GRAY, PALETTE, ROW_HEIGHT_INCHES, apply_style

OUTPUT_COLUMNS = ("class", "target", "parameter")
# Fewer distinct values are drawn as intervals, because a line would suggest estimates between them.
MIN_CURVE_POINTS = 6
# With more rows or panels, a figure is taller than a page.
MAX_LABELED_ROWS = 40
MAX_PAIR_PANELS = 28
# From this range of ratios on, a linear axis would compress those below 1.
MIN_LOG_AXIS_RANGE = 4
POINTWISE_ALPHA, SIMULTANEOUS_ALPHA = 0.25, 0.12
DIFFERENCE_LABEL = "Difference on the link scale"


@apply_style
def plot_contrasts(
    table: pd.DataFrame, positions: pd.Series, axis_label: str, *, is_ratio: bool
) -> Figure:
    """Plot ``table``, which has a row for each of ``positions`` and each output."""
    if table.empty:
        raise InputError("X has no rows, so there is no contrast to draw.")
    groups, kind = _split_outputs(table), infer_kind(positions)
    is_curve = kind != "category" and positions.is_unique and len(positions) >= MIN_CURVE_POINTS
    is_scatter = kind != "category" and not is_curve and len(positions) > MAX_LABELED_ROWS
    name = "" if positions.name is None else escape_label(positions.name, 44, max_lines=2)
    if is_curve or is_scatter:
        figure, [ax] = create_panels(panel_size=(5.2, 3.6))
        x = convert_times(positions) if kind == "time" else positions.astype(float)
        order = np.argsort(x.to_numpy())
        for group, color in zip(groups.values(), cycle(PALETTE), strict=False):
            rows, sorted_x = group.iloc[order], x.to_numpy()[order]
            style: dict[str, Any] = {} if is_curve else {"ls": "", "marker": "o", "ms": 2}
            ax.plot(sorted_x, rows["estimate"], color=color, zorder=3, **style)
            draw_band = ax.fill_between if is_curve else ax.vlines
            draw_band(
                sorted_x, rows["lower"], rows["upper"], color=color, alpha=0.2, lw=float(is_scatter)
            )
        _add_output_legend(figure, table, list(ax.lines))
        ax.axhline(int(is_ratio), color=GRAY, lw=0.6, ls=":", zorder=0)
        set_value_ticks(ax.xaxis, x)
        ax.set(xlabel=name, ylabel=escape_label(axis_label, 44, max_lines=2))
    else:
        figure, [ax] = create_panels(panel_size=(5.2, _compute_height(len(table))))
        labels = [f"{v:g}" if isinstance(v, float) else str(v) for v in positions]
        _draw_intervals(ax, groups, labels, int(is_ratio))
        _add_output_legend(figure, table, list(ax.lines))
        ax.set(ylabel=name, xlabel=escape_label(axis_label, 60, max_lines=2))
    if is_ratio and table["upper"].max() > MIN_LOG_AXIS_RANGE * table["lower"].min():
        axis_name = "y" if is_curve or is_scatter else "x"
        ax.set(**{f"{axis_name}scale": "log"})
        set_log_ticks(ax.yaxis if axis_name == "y" else ax.xaxis)
    return figure


@apply_style
def plot_marginal_effects(table: pd.DataFrame, axis_label: str) -> Figure:
    """Plot the intervals of ``table``, in one panel for each feature."""
    if table.empty:
        raise InputError("There is no marginal effect to draw. Name some columns in features.")
    features = table.groupby("feature", sort=False)
    height = _compute_height(features.size().max())
    figure, axes = create_panels(len(features), panel_size=(3.2, height))
    outputs = _split_outputs(table)
    for ax, (name, rows) in zip(axes, features, strict=True):
        groups = {key: group[group["feature"] == name] for key, group in outputs.items()}
        _draw_intervals(ax, groups, list(rows["contrast"].unique()), 0)
        ax.set_title(escape_label(name, 30, max_lines=2))
    _add_output_legend(figure, table, list(axes[0].lines))
    figure.supxlabel(escape_label(axis_label, 60), fontsize=9)
    return figure


@apply_style
def plot_smooth_differences(table: pd.DataFrame) -> Figure:
    """Plot each pair of levels in ``table`` as a curve or a surface."""
    pairs = table.groupby(["term", "level", "reference"], sort=False, observed=True)
    if len(pairs) > MAX_PAIR_PANELS:
        raise InputError(
            f"There are {len(pairs):,} pairs of levels, but a plot holds {MAX_PAIR_PANELS}. Pass "
            "one term and a reference, or use the table of estimate_smooth_differences."
        )
    figure, axes = create_panels(len(pairs), panel_size=(4.0, 3.1))
    curve_axes: dict[str, Axes] = {}
    handles: dict[str, Artist] = {}
    for ax, ((term, level, reference), rows) in zip(axes, pairs, strict=True):
        variables = rows["variables"].iloc[0]
        kinds = [infer_kind(rows[name]) for name in variables]
        if len(variables) > 2 or "category" in kinds:
            raise InputError(
                f"The differences of {term} cannot be drawn in two dimensions. "
                "estimate_smooth_differences returns them as a table."
            )
        times = [name for name, kind in zip(variables, kinds, strict=True) if kind == "time"]
        points = rows.assign(**{name: convert_times(rows[name]).to_numpy() for name in times})
        if len(variables) == 1:
            handles |= _draw_difference_curve(ax, points.sort_values(variables[0]), variables[0])
            if (first := curve_axes.setdefault(term, ax)) is not ax:
                ax.sharey(first)
                ax.autoscale(axis="y")
        else:
            same_term = table[(table["term"] == term) & table["supported"]]
            handles |= _draw_difference_surface(ax, points, same_term["estimate"].abs().max())
        set_value_ticks(ax.xaxis, points[variables[0]])
        ax.set_xlabel(escape_label(variables[0], 44, max_lines=2))
        ax.set_title(escape_label(f"{term}: {level} − {reference}", 40, max_lines=2))
    figure.legend(
        handles.values(), handles.keys(), loc="outside lower center", ncols=2 + (len(axes) > 1)
    )
    return figure


def _split_outputs(table: pd.DataFrame) -> dict[object, pd.DataFrame]:
    """Return the rows of each class, target or linear predictor; all under None if there is one."""
    for name in table.columns.intersection(OUTPUT_COLUMNS):
        return dict(iter(table.groupby(name, sort=False, observed=True)))
    return {None: table}


def _add_output_legend(figure: Figure, table: pd.DataFrame, lines: list[Any]) -> None:
    for name in table.columns.intersection(OUTPUT_COLUMNS):
        labels = [escape_label(output, 24) for output in table[name].unique()]
        figure.legend(lines[: len(labels)], labels, title=name, loc="outside right upper")


def _compute_height(row_count: int) -> float:
    return 1.0 + ROW_HEIGHT_INCHES * min(row_count, MAX_LABELED_ROWS)


def _draw_intervals(
    ax: Axes, groups: dict[object, pd.DataFrame], labels: list[str], null_value: float
) -> None:
    """Draw a row for each of ``labels``, in which ``groups`` are side by side."""
    shifts = np.linspace(-0.4, 0.4, len(groups) + 2)[1:-1]
    for rows, shift, color in zip(groups.values(), shifts, cycle(PALETTE), strict=False):
        y = np.arange(len(rows)) + shift
        ax.plot(rows["estimate"], y, "o", color=color, ms=4 if len(y) <= MAX_LABELED_ROWS else 1)
        ax.hlines(y, rows["lower"], rows["upper"], color=color, lw=1.2)
    ax.axvline(null_value, color=GRAY, lw=0.6, ls=":", zorder=0)
    set_category_ticks(ax.yaxis, labels, max_ticks=MAX_LABELED_ROWS, width=24)
    set_value_ticks(ax.xaxis, pd.Series(ax.get_xlim()), max_ticks=5)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def _draw_difference_curve(ax: Axes, rows: pd.DataFrame, variable: str) -> dict[str, Artist]:
    """Draw both bands, and a line that is dashed where it is unsupported. Return legend entries."""
    x = rows[variable].to_numpy()
    for suffix, alpha in (("_simultaneous", SIMULTANEOUS_ALPHA), ("", POINTWISE_ALPHA)):
        ax.fill_between(
            x, rows["lower" + suffix], rows["upper" + suffix], color=BLUE, alpha=alpha, lw=0
        )
    [dashed] = ax.plot(x, rows["estimate"], color=BLUE, lw=1, ls="--")
    ax.plot(x, rows["estimate"].where(rows["supported"]), color=BLUE, lw=1.6)
    ax.axhline(0, color=GRAY, lw=0.6, ls=":", zorder=0)
    ax.set_ylabel(DIFFERENCE_LABEL)
    return {
        "Pointwise band": Patch(color=BLUE, alpha=POINTWISE_ALPHA + SIMULTANEOUS_ALPHA, lw=0),
        "Simultaneous band": Patch(color=BLUE, alpha=SIMULTANEOUS_ALPHA, lw=0),
    } | ({} if rows["supported"].all() else {"Beyond a level's data": dashed})


def _draw_difference_surface(ax: Axes, rows: pd.DataFrame, limit: float) -> dict[str, Artist]:
    """Draw contours up to ``limit``, hatched where 0 is in the band. Return legend entries."""
    x, y = rows["variables"].iloc[0]
    # Positive where the simultaneous band excludes 0, and continuous so that its contour is smooth.
    distance = np.maximum(rows["lower_simultaneous"], -rows["upper_simultaneous"])
    heights, distances = (
        values.where(rows["supported"]).groupby([rows[y], rows[x]]).mean().unstack()
        for values in (rows["estimate"], distance)
    )
    is_defined = heights.notna().to_numpy()
    if not (is_defined[1:, 1:] & is_defined[:-1, 1:] & is_defined[1:, :-1]).any():
        raise InputError(
            "A surface needs a grid of points that are near the training rows of both levels. "
            "Omit X, or use the table of estimate_smooth_differences."
        )
    levels = MaxNLocator(12, symmetric=True).tick_values(-limit, limit)
    grid = heights.columns, heights.index
    contours = ax.contourf(*grid, heights, levels=levels, cmap="RdBu_r", norm=CenteredNorm())
    hatching = ax.contourf(*grid, distances, levels=[-np.inf, 0], colors="none", hatches=["//"])
    hatching.set(edgecolor=GRAY, linewidth=0.4)
    ax.figure.colorbar(contours, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=DIFFERENCE_LABEL)
    set_value_ticks(ax.yaxis, rows[y])
    ax.set_ylabel(escape_label(y, 32, max_lines=2))
    return {"Simultaneous band includes 0": Patch(fill=False, hatch="////", ec=GRAY, lw=0)}
