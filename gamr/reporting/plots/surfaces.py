"""Partial effects that are drawn in color: surfaces, and maps of regions."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.ticker import MaxNLocator

from gamr.reporting.plots.axes import escape_label, set_value_ticks
from gamr.reporting.plots.outlines import build_outline_path, draw_regions
from gamr.reporting.plots.panels import Panel
from gamr.reporting.plots.points import subsample_points

# The words in a column's name that mark a map's horizontal and vertical coordinates.
LONGITUDE_WORDS = frozenset({"lon", "lng", "longitude", "easting"})
LATITUDE_WORDS = frozenset({"lat", "latitude", "northing"})
COLOR_LEVEL_COUNT = 20
# More contours of the standard error would hide the estimate.
SE_LEVEL_COUNT = 3
SE_STYLE: dict[str, Any] = {"colors": "black", "linewidths": 0.5, "linestyles": "dashed"}
HATCH_STYLE: dict[str, Any] = {"hatch": "////", "hatchcolor": (0.3, 0.3, 0.3, 0.3)}


def draw_surface(panel: Panel) -> None:
    """Draw the estimate in color, with contours of its standard error."""
    ax, effect = panel.ax, panel.effect
    is_transposed = has_latitude_first(*effect.variables)
    x, y = effect.variables[:: -1 if is_transposed else 1]
    grid = effect.grid

    def build_surface(values: pd.Series) -> tuple[Any, Any, Any]:
        index = pd.MultiIndex.from_arrays([grid[y], grid[x]])
        heights = values.where(grid["supported"]).set_axis(index).groupby(level=[0, 1]).mean()
        table = heights.unstack()
        return table.columns, table.index, table.to_numpy()

    levels = MaxNLocator(COLOR_LEVEL_COUNT, steps=[1, 2, 2.5, 5, 10]).tick_values(
        *panel.color_limits
    )
    colors = _create_color_scale(panel, levels[0], levels[-1])
    if effect.is_link_scale and len(levels) % 2:
        # Zero is the middle of a color, so that rounding error around it draws no pattern.
        levels = np.append(levels, 2 * levels[-1] - levels[-2]) - (levels[1] - levels[0]) / 2
    artists = [
        ax.contourf(
            *build_surface(grid["effect"]), levels=levels, cmap=colors.cmap, norm=colors.norm
        )
    ]
    legend: dict[str, Artist] = {}
    if effect.is_link_scale:
        half_width = grid["upper"] - grid["effect"]
        standardized = build_surface(grid["effect"] / half_width.where(half_width > 0))
        hatching = ax.contourf(
            *standardized, levels=[-1, 1], colors="none", hatches=[HATCH_STYLE["hatch"]]
        )
        hatching.set(hatchcolor=HATCH_STYLE["hatchcolor"], hatch_linewidth=0.5)
        artists.append(hatching)
        legend["Interval includes 0"] = _create_hatch_patch()
    if len(se_levels := _choose_se_levels(grid["se"][grid["supported"]])):
        artists.append(ax.contour(*build_surface(grid["se"]), levels=se_levels, **SE_STYLE))
        ax.clabel(artists[-1], fmt="%.2g", fontsize=6, inline_spacing=2)
        legend["Standard error"] = Line2D([], [], color="black", lw=0.5, ls="dashed")
    _add_colorbar(panel, colors)
    _add_legend(panel, legend)
    if effect.boundary is not None:
        vertices = effect.boundary[:, :: -1 if is_transposed else 1]
        outline = PathPatch(build_outline_path(vertices), fill=False, lw=0.8, zorder=3)
        ax.add_patch(outline)
        for artist in artists:
            artist.set_clip_path(outline)
        ax.use_sticky_edges = False
        ax.set_aspect("equal", adjustable="datalim")
    if effect.training_rows is not None and panel.rug:
        points = subsample_points(effect.training_rows, 500)
        ax.plot(points[x], points[y], "o", color="black", ms=1.2, mew=0, alpha=0.4)
    set_value_ticks(ax.xaxis, grid[x])
    set_value_ticks(ax.yaxis, grid[y])
    panel.set_axis_labels(x, y)


def draw_map(panel: Panel) -> None:
    """Fill the polygon of each region of a Markov random field with the color of its effect."""
    effect, grid = panel.effect, panel.effect.grid
    polygons = [effect.polygons[str(region)] for region in grid[effect.variables[0]]]
    colors = _create_color_scale(panel, *panel.color_limits)
    regions = draw_regions(panel.ax, polygons, grid["effect"], colors)
    if effect.is_link_scale:
        includes_zero = (grid["lower"] <= 0) & (grid["upper"] >= 0)
        paths = [
            path for path, flag in zip(regions.get_paths(), includes_zero, strict=True) if flag
        ]
        for path in paths:
            panel.ax.add_patch(
                PathPatch(path, fill=False, lw=0, hatch_linewidth=0.5, **HATCH_STYLE)
            )
        _add_legend(panel, {"Interval includes 0": _create_hatch_patch()})
    _add_colorbar(panel, colors)


def has_latitude_first(first: str, second: str) -> bool:
    """Return whether the column names ``first`` and ``second`` are a map's y and x coordinates."""
    first_words, second_words = (
        {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        for name in (first, second)
    )
    if first_words & LONGITUDE_WORDS or second_words & LATITUDE_WORDS:
        return False
    is_map = bool(first_words & LATITUDE_WORDS or second_words & LONGITUDE_WORDS)
    return is_map or (first.casefold(), second.casefold()) == ("y", "x")


def _create_color_scale(panel: Panel, low: float, high: float) -> ScalarMappable:
    colormap = "RdBu_r" if panel.effect.is_link_scale else "YlOrRd"
    return ScalarMappable(Normalize(low, high), colormap)


def _choose_se_levels(se: pd.Series) -> list[float]:
    """Return round values of ``se`` that divide the plotted area about evenly."""
    quantiles = se.quantile(np.linspace(0, 1, SE_LEVEL_COUNT + 2)[1:-1] ** 0.7).dropna()
    levels = sorted({float(f"{value:.2g}") for value in quantiles})
    return [level for level in levels if se.min() < level < se.max()]


def _create_hatch_patch() -> Patch:
    return Patch(fill=False, lw=0.3, hatch_linewidth=0.5, **HATCH_STYLE)


def _add_legend(panel: Panel, handles: dict[str, Artist]) -> None:
    if handles:
        panel.ax.legend(
            handles.values(),
            handles,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=2,
            fontsize=7,
            borderaxespad=0,
            borderpad=0.2,
        )


def _add_colorbar(panel: Panel, colors: ScalarMappable) -> None:
    colorbar = panel.ax.figure.colorbar(colors, cax=panel.ax.inset_axes((1.03, 0, 0.04, 1)))
    colorbar.set_label(escape_label(panel.effect.axis_label, 32, max_lines=2))
    colorbar.ax.tick_params(labelsize=8)
