"""Plots of partial effects: each term's contribution to the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from scipy.special import ndtri

from gamr.errors import InputError
from gamr.reporting.plots.axes import (
    escape_label,
    set_category_ticks,
    set_log_ticks,
    set_value_ticks,
)
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.panels import COLORED_KINDS, Panel, select_supported_rows
from gamr.reporting.plots.points import draw_points, subsample_points
from gamr.reporting.plots.style import BLUE, GRAY, PALETTE, apply_style
from gamr.reporting.plots.surfaces import draw_map, draw_surface
from gamr.reporting.records import ADJUSTMENT_LABEL, TermEffect

# The labels of more levels would overlap in one panel.
MAX_LABELED_LEVELS = 20
# Up to this many curves of one term fill six panels. More are a sample of a population, whose
# spread matters more than any label.
MAX_LABELED_CURVES = 6 * len(PALETTE)
# The points between a title and its axes that leave room for the legend of a surface.
LEGEND_TITLE_PAD = 16


@apply_style
def plot_effects(
    effects: Sequence[TermEffect],
    *,
    rug: bool = True,
    share_y: bool = True,
    column_count: int | None = None,
    other_effects: Sequence[TermEffect] = (),
) -> Figure:
    """Plot one panel for each of ``effects``, or several for many curves.

    Parameters
    ----------
    effects : sequence of TermEffect
        The terms, in panel order.
    rug : bool, default=True
        Whether to mark the positions of the training rows.
    share_y : bool, default=True
        Whether terms with the same axis label have the same scale. The panels of one term do.
    column_count : int, optional
        The number of panels in a row.
    other_effects : sequence of TermEffect
        Terms in other figures, which share the color scale.
    """
    if not effects:
        raise InputError("There is no term to draw: the model has none, or all are excluded.")
    parts = [part for effect in effects for part in _split_curves(effect)]
    figure, axes = create_panels(len(parts), column_count)

    def get_scale_key(effect: TermEffect) -> tuple[str, str]:
        return effect.axis_label, "" if share_y else effect.label

    panels_by_scale: dict[tuple[str, str], list[Panel]] = {}
    for ax, effect in zip(axes, parts, strict=True):
        key = get_scale_key(effect)
        peers = [peer for peer in (*effects, *other_effects) if get_scale_key(peer) == key]
        panel = Panel.from_effect(ax, effect, rug, peers)
        DRAW_FUNCTIONS[effect.kind](panel)
        has_legend_above = effect.kind in COLORED_KINDS and ax.get_legend() is not None
        ax.set_title(_format_title(effect), pad=LEGEND_TITLE_PAD if has_legend_above else None)
        panels_by_scale.setdefault(key, []).append(panel)
    for panels in panels_by_scale.values():
        _share_limits(panels)
    return figure


def _split_curves(effect: TermEffect) -> Iterator[TermEffect]:
    """Yield ``effect`` in parts that have no more curves than `PALETTE` has colors."""
    if effect.kind != "curves":
        yield effect
        return
    factors = list(effect.variables[1:])
    groups = effect.grid.groupby(factors, sort=False, observed=True)
    if not len(PALETTE) < groups.ngroups <= MAX_LABELED_CURVES:
        yield effect
        return
    part_count = -(-groups.ngroups // len(PALETTE))
    for _, grid in effect.grid.groupby(groups.ngroup() * part_count // groups.ngroups):
        rows = effect.training_rows
        if rows is not None:
            rows = rows.merge(grid[factors].drop_duplicates())
        yield replace(effect, grid=grid, training_rows=rows)


def _format_title(effect: TermEffect) -> str:
    edf = "" if effect.edf is None else f", edf {round(effect.edf, 1) + 0:.1f}"
    title = escape_label(effect.label, 36 - len(edf), max_lines=2) + edf
    if effect.is_adjustment_only:
        title += f"\n({ADJUSTMENT_LABEL})"
    return f"{title}\n{escape_label(effect.subtitle, 36, 2)}" if effect.subtitle else title


def _share_limits(panels: Sequence[Panel]) -> None:
    """Give the effect axis of each of ``panels`` the same range, which covers any surface.

    The axis of a ratio is logarithmic, so that a ratio and its inverse are equally far from 1.
    """
    limits: list[float] = []
    setters: list[tuple[Callable[..., object], float]] = []
    log_axes: list[Axis] = []
    for panel in panels:
        ax, effect = panel.ax, panel.effect
        if effect.kind == "surface" or effect.polygons:
            limits += select_supported_rows(effect)["effect"].agg(["min", "max"]).dropna().tolist()
        elif effect.kind == "regions" or (effect.kind == "levels" and _has_level_labels(effect)):
            if effect.is_ratio:
                ax.set_xscale("log")
                log_axes.append(ax.xaxis)
            limits += ax.get_xlim()
            setters.append((ax.set_xlim, 0.0))
        else:
            if effect.is_ratio:
                ax.set_yscale("log")
                log_axes.append(ax.yaxis)
            origin = _find_origin(effect)
            limits += [limit - origin for limit in ax.get_ylim()]
            setters.append((ax.set_ylim, origin))
    for set_limits, origin in setters:
        set_limits(origin + min(limits), origin + max(limits))
    for axis in log_axes:
        set_log_ticks(axis)


def _find_origin(effect: TermEffect) -> float:
    """Return the value that aligns with the 0 of other panels.

    That is 0 too, unless a parametric curve is far from it, as a slope times the year is. Limits
    that covered both would flatten every curve.
    """
    if effect.edf is not None or effect.kind == "levels" or not effect.is_link_scale:
        return 0.0
    estimates = effect.grid["effect"]
    return float(estimates.mean()) if estimates.abs().min() > np.ptp(estimates) else 0.0


def _has_level_labels(effect: TermEffect) -> bool:
    return len(effect.grid) <= MAX_LABELED_LEVELS


def _draw_curve(panel: Panel) -> None:
    _draw_line(panel, panel.effect.grid, BLUE, show_band=True)
    _decorate_curves(panel)


def _draw_curves(panel: Panel) -> None:
    factors = list(panel.effect.variables[1:])
    groups = panel.effect.grid.groupby(factors, sort=False, observed=True)
    if len(groups) <= len(PALETTE):
        for (_, grid), color in zip(groups, PALETTE, strict=False):
            _draw_line(panel, grid, color, show_band=True)
        labels = [escape_label(", ".join(map(str, levels)), 20) for levels, _ in groups]
        title = escape_label(", ".join(factors), 20)
        panel.ax.legend(list(panel.ax.lines), labels, title=title, ncols=1 + (len(labels) > 3))
    else:
        for (_, grid), color in zip(groups, cycle(PALETTE)):
            _draw_line(panel, grid, color, show_band=False)
        label = f"Each of {len(groups):,} levels of {escape_label(', '.join(factors), 20)}"
        panel.ax.legend(panel.ax.lines[:1], [label])
    _decorate_curves(panel)


def _draw_line(panel: Panel, grid: pd.DataFrame, color: str, show_band: bool) -> None:
    x = grid[panel.effect.variables[0]].to_numpy()
    panel.ax.plot(x, grid["effect"], color=color, lw=1.6 if show_band else 0.6, zorder=3)
    if show_band:
        panel.ax.fill_between(x, grid["lower"], grid["upper"], color=color, alpha=0.2, lw=0)


def _decorate_curves(panel: Panel) -> None:
    ax, x = panel.ax, panel.effect.variables[0]
    _draw_no_effect_line(panel, ax.axhline)
    if panel.effect.training_rows is not None:
        if "partial_residual" in panel.effect.training_rows:
            points = subsample_points(panel.effect.training_rows)
            draw_points(ax, points[x], points["partial_residual"])
        if panel.rug:
            rug_values = _select_rug_values(panel.effect.training_rows[x])
            rug_heights, transform = np.full(len(rug_values), 0.015), ax.get_xaxis_transform()
            ax.plot(
                rug_values,
                rug_heights,
                "|",
                color=GRAY,
                ms=5,
                mew=0.5,
                alpha=0.6,
                transform=transform,
            )
    ax.margins(y=0.08)
    set_value_ticks(ax.xaxis, panel.effect.grid[x])
    panel.set_axis_labels(x, panel.effect.axis_label)


def _draw_no_effect_line(panel: Panel, draw_line: Callable[..., object]) -> None:
    effect = panel.effect
    if effect.is_ratio or (effect.is_link_scale and not _find_origin(effect)):
        draw_line(1 if effect.is_ratio else 0, color=GRAY, lw=0.6, ls=":", zorder=0)


def _select_rug_values(values: pd.Series) -> pd.Series:
    """Keep one of ``values`` per thousandth of their range, which preserves isolated values."""
    bin_positions = (values - values.min()) / (values.max() - values.min()) * 1000
    return values[~bin_positions.round().duplicated()]


def _draw_regions(panel: Panel) -> None:
    """Draw a Markov random field as a map or, without polygons, as its regions ranked by effect."""
    if panel.effect.polygons:
        draw_map(panel)
    else:
        _draw_level_intervals(panel, panel.effect.grid.sort_values("effect", ascending=False))


def _draw_levels(panel: Panel) -> None:
    if _has_level_labels(panel.effect):
        _draw_level_intervals(panel, panel.effect.grid)
    else:
        _draw_level_quantiles(panel)


def _draw_level_intervals(panel: Panel, grid: pd.DataFrame) -> None:
    ax, positions = panel.ax, np.arange(len(grid))
    scale = 1 if len(grid) <= MAX_LABELED_LEVELS else 0.5
    ax.plot(grid["effect"], positions, "o", color=BLUE, ms=4 * scale)
    ax.hlines(positions, grid["lower"], grid["upper"], color=BLUE, lw=1.2 * scale)
    _draw_no_effect_line(panel, ax.axvline)
    names = [
        ", ".join(f"{level:.15g}" if isinstance(level, float) else str(level) for level in row)
        for row in grid[list(panel.effect.variables)].to_numpy(object)
    ]
    set_category_ticks(ax.yaxis, names, max_ticks=MAX_LABELED_LEVELS)
    set_value_ticks(ax.xaxis, grid["effect"])
    ax.set(
        ylim=(len(grid) - 0.5, -0.5), xlabel=escape_label(panel.effect.axis_label, 44, max_lines=2)
    )


def _draw_level_quantiles(panel: Panel) -> None:
    """Draw the effects of many levels as a normal quantile plot, as mgcv does."""
    ax, grid = panel.ax, panel.effect.grid.sort_values("effect")
    quantiles = ndtri((np.arange(len(grid)) + 0.5) / len(grid))
    ax.plot(quantiles, grid["effect"], "o", color=BLUE, ms=2.5, mew=0)
    ax.vlines(quantiles, grid["lower"], grid["upper"], color=BLUE, lw=0.6, alpha=0.3)
    _draw_no_effect_line(panel, ax.axhline)
    panel.set_axis_labels(f"Normal quantiles of {len(grid):,} levels", panel.effect.axis_label)


DRAW_FUNCTIONS = {
    "curve": _draw_curve,
    "curves": _draw_curves,
    "surface": draw_surface,
    "levels": _draw_levels,
    "regions": _draw_regions,
}
