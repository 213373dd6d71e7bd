"""Plots of a selection map's tables, for one target and one value of ``max_features``."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from gamr.reporting.plots.axes import escape_label, set_category_ticks
from gamr.reporting.plots.figures import create_panels, get_gridspec
from gamr.reporting.plots.style import BLUE, GRAY, PALETTE, ROW_HEIGHT_INCHES, apply_style

# More rows than this make the heat map taller than a page.
MAX_PLOTTED_FEATURES = 25
LABEL_WIDTH = 30
MARKERS = "osD^vPX"
# Candidate label offsets from a marker, in order of preference: distances in points, and angles.
LABEL_DISTANCES = (7, 16, 28, 42, 60, 80, 105)
LABEL_ANGLES = np.radians([0, 180, 90, 270, 30, 150, 330, 210, 60, 120, 300, 240])


@apply_style
def plot_map(layout: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Plot the selections in ``layout`` by cluster, and label each method at its centroid."""
    figure, [ax] = create_panels(panel_size=(8, 7))
    table = table.join(layout.groupby("method")[["x", "y"]].mean(), on="method", how="inner")
    for cluster, members in table.groupby("cluster"):
        points = layout[layout["method"].isin(members["method"])]
        ax.plot(points["x"], points["y"], **_get_cluster_style(cluster), ms=3, mew=0, alpha=0.35)
    ax.set(title=_format_title("Map of selections", table), xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.spines[:].set_visible(False)
    _draw_methods(figure, ax, table, "x", "y")
    return figure


@apply_style
def plot_rank_against_diversity(table: pd.DataFrame) -> Figure:
    """Plot one labeled point for each method in ``table``."""
    figure, [ax] = create_panels(panel_size=(8, 6))
    ax.set(title=_format_title("Rank against diversity", table))
    ax.set(xlabel="Mean diversity", ylabel="Mean rank on out-of-bag rows (1 is best)")
    _draw_methods(figure, ax, table.dropna(subset=["diversity", "rank"]), "diversity", "rank")
    return figure


@apply_style
def plot_scores(runs: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Plot each method's means from ``table``, with interquartile ranges from ``runs``."""
    figure, axes = create_panels(3, 3, (3.1, 1.4 + ROW_HEIGHT_INCHES * len(table)))
    labels = {
        "rank": "Rank (1 is best): mean and quartiles",
        "diversity": "Diversity: mean and quartiles",
        "stability": "Stability",
    }
    for ax, (measure, label) in zip(axes, labels.items(), strict=True):
        if measure in runs:
            values = runs.groupby("method")[measure]
            lower, upper = (values.quantile(q)[table["method"]] for q in (0.25, 0.75))
            ax.hlines(range(len(table)), lower, upper, color=GRAY, lw=1.2)
        for cluster, members in table.reset_index(drop=True).groupby("cluster"):
            ax.plot(members[measure], members.index, **_get_cluster_style(cluster), ms=5)
        set_category_ticks(ax.yaxis, list(table["method"]), len(table), LABEL_WIDTH)
        ax.set(xlabel=label, ylim=(len(table) - 0.4, -0.6), axisbelow=True)
        ax.tick_params(labelleft=ax is axes[0])
        ax.grid(axis="y", color="0.93")
    figure.suptitle(_format_title("Methods", table), size=10)
    _add_legend(figure, table)
    return figure


@apply_style
def plot_curve(curve: pd.DataFrame, method: str, other: str, averaged_counts: range) -> Figure:
    """Plot the similarity of ``method`` and ``other`` against the number of feature clusters.

    A dashed line marks the mean of ``curve`` over the cluster counts in ``averaged_counts``.
    """
    figure, [ax] = create_panels(panel_size=(6.4, 3.8))
    x = curve["n_clusters"]
    mean = curve.loc[x.isin(averaged_counts), "similarity"].mean()
    ax.fill_between(x, curve["lower"], curve["upper"], alpha=0.2, lw=0, label="Quartiles")
    ax.plot(x, curve["similarity"], color=BLUE, label="Mean over resamples")
    ax.hlines(
        mean,
        averaged_counts[0],
        averaged_counts[-1],
        GRAY,
        "dashed",
        label=f"Similarity: {mean:.2f}",
    )
    ax.set(
        title=f"{escape_label(method, LABEL_WIDTH)} and {escape_label(other, LABEL_WIDTH)}",
        ylim=(0, 1.03),
    )
    ax.set(xlabel="Clusters of features", ylabel="Overlap of the widened selections")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@apply_style
def plot_features(frequencies: pd.DataFrame, table: pd.DataFrame) -> Figure:
    """Plot the highest selection ``frequencies``, by method and averaged over methods."""
    methods = list(table.dropna(subset="cluster").sort_values("cluster", kind="stable")["method"])
    matrix = frequencies.pivot(index="feature", columns="method", values="frequency")
    matrix = matrix.reindex(columns=methods).astype(float).fillna(0)
    mean_frequencies = matrix.mean(axis="columns").nlargest(MAX_PLOTTED_FEATURES)
    widths = 1.8 + ROW_HEIGHT_INCHES * len(methods), 1.8
    size = (sum(widths) + 1.5) / 2, 2.4 + ROW_HEIGHT_INCHES * len(mean_frequencies)
    figure, (heat_map_ax, bar_ax) = create_panels(2, 2, size)
    figure.suptitle(_format_title("Most chosen features", table), size=10)
    if mean_frequencies.empty:
        return figure
    get_gridspec(heat_map_ax).set_width_ratios(widths)
    image = heat_map_ax.imshow(
        matrix.loc[mean_frequencies.index], cmap="Blues", vmin=0, vmax=1, aspect="auto"
    )
    set_category_ticks(heat_map_ax.xaxis, methods, len(methods), LABEL_WIDTH, angle=60)
    set_category_ticks(
        heat_map_ax.yaxis, list(mean_frequencies.index), len(mean_frequencies), LABEL_WIDTH
    )
    figure.colorbar(image, ax=bar_ax, format=PercentFormatter(1), label="Fraction of resamples")
    bars = bar_ax.barh(range(len(mean_frequencies)), mean_frequencies, height=0.65, color=BLUE)
    bar_ax.bar_label(bars, fmt="{:.0%}", padding=2)
    bar_ax.set(
        ylim=heat_map_ax.get_ylim(), xlim=(0, 1.3 * mean_frequencies.max()), xticks=[], yticks=[]
    )
    bar_ax.set_xlabel("All methods")
    return figure


def _get_cluster_style(cluster: int) -> dict[str, Any]:
    color, marker = PALETTE[(cluster - 1) % len(PALETTE)], MARKERS[(cluster - 1) % len(MARKERS)]
    return {"color": color, "marker": marker, "linestyle": ""}


def _format_title(title: str, table: pd.DataFrame) -> str:
    target, max_features = table[["target", "max_features"]].iloc[0]
    return f"{title}: {escape_label(target)}, at most {max_features} features"


def _add_legend(figure: Figure, table: pd.DataFrame) -> None:
    handles = [
        Line2D([], [], **_get_cluster_style(c), label=f"Cluster {c}" + " (outliers)" * is_outlier)
        for c, is_outlier in table.groupby("cluster")["outlier"].any().items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=6)


def _draw_methods(figure: Figure, ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    for cluster, members in table.groupby("cluster"):
        ax.plot(
            members[x],
            members[y],
            **_get_cluster_style(cluster),
            ms=7,
            mec="black",
            mew=0.7,
            zorder=4,
        )
    ax.margins(0.1)
    _add_legend(figure, table)
    figure.draw_without_rendering()
    _label_points(ax, table[[x, y]].to_numpy(float), list(table["method"]))


def _label_points(ax: Axes, points: Any, names: Sequence[str]) -> None:
    """Label ``points`` with ``names``, each at the nearest offset with the fewest overlaps."""
    pixels_per_point, axes_box = ax.figure.dpi / 72, ax.get_window_extent()
    pixels = ax.transData.transform(points)
    occupied_boxes = [Bbox([pixel, pixel]).padded(4 * pixels_per_point) for pixel in pixels]
    for point, pixel, name in zip(points, pixels, names, strict=True):
        label = ax.annotate(
            escape_label(name, LABEL_WIDTH),
            point,
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            bbox={"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none", "alpha": 0.75},
            in_layout=False,
            zorder=5,
        )
        half_size = np.array(label.get_window_extent().size) / 2 + pixels_per_point
        boxes = []
        for distance, angle in product(LABEL_DISTANCES, LABEL_ANGLES):
            direction = np.array([np.cos(angle), np.sin(angle)])
            center = (
                pixel
                + distance * pixels_per_point * direction
                + half_size * np.sign(direction.round(9))
            )
            boxes.append(Bbox([center - half_size, center + half_size]))
        visible_boxes = [
            box for box in boxes if axes_box.contains(*box.min) and axes_box.contains(*box.max)
        ]
        box = min(visible_boxes or boxes, key=lambda box: box.count_overlaps(occupied_boxes))
        occupied_boxes.append(box)
        label.xyann = tuple((box.min + half_size - pixel) / pixels_per_point)
        edge = ax.transData.inverted().transform(pixel.clip(box.min, box.max))
        ax.add_artist(Line2D(*zip(point, edge, strict=True), color="black", lw=0.4, zorder=3))
