"""The scatterplot matrix."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from gamr.data.columns import Column, infer_kind, to_frame
from gamr.errors import InputError
from gamr.reporting.plots.axes import (
    convert_times,
    escape_label,
    set_category_ticks,
    set_value_ticks,
)
from gamr.reporting.plots.figures import create_panels, register_with_pyplot
from gamr.reporting.plots.points import PLOT_SEED, draw_points, subsample_points
from gamr.reporting.plots.style import BLUE, apply_style

# The panel count is quadratic in the column count; a larger matrix is unreadable and slow.
MAX_COLUMNS = 12
# Panels are small, so they saturate with fewer points than other scatterplots.
MAX_POINTS_PER_PANEL = 2000


def plot_pairs(X: Any) -> Figure:
    """Plot each pair of columns, with a histogram of each on the diagonal.

    A nonlinear pattern indicates concurvity that a correlation coefficient does not detect.

    Parameters
    ----------
    X : DataFrame or array-like
        Up to 12 columns of numbers, dates or categories. Missing values are omitted.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> figure = plot_pairs(X[["X3", "X5"]])
    """
    return register_with_pyplot(_plot_scatter_matrix(to_frame(X).reset_index(drop=True)))


@apply_style
def _plot_scatter_matrix(frame: pd.DataFrame) -> Figure:
    names, column_count = list(frame.columns), frame.shape[1]
    if not 0 < column_count <= MAX_COLUMNS or frame.empty:
        raise InputError(
            f"X must have 1 to {MAX_COLUMNS} columns and at least one row, but it has "
            f"{column_count} columns and {len(frame):,} rows. Select the columns to plot."
        )
    levels = {name: Column.from_series(frame[name], 0).levels for name in names}
    coordinates = pd.DataFrame(
        {name: _compute_coordinates(frame[name], levels[name]) for name in names}
    )
    sample, rng = (
        subsample_points(coordinates, MAX_POINTS_PER_PANEL).copy(),
        np.random.default_rng(PLOT_SEED),
    )
    for name in names:
        if levels[name]:
            sample[name] += rng.uniform(-0.25, 0.25, len(sample))

    figure, axes = create_panels(column_count**2, column_count, (max(1.6, 5 / column_count),) * 2)
    for ax, (row, column) in zip(axes, product(range(column_count), repeat=2), strict=True):
        x, y = names[column], names[row]
        if column > row:
            ax.remove()
            continue
        if column == row:
            _draw_histogram(ax, coordinates[x], len(levels[x]))
        else:
            draw_points(ax, sample[x], sample[y], BLUE)
            ax.sharex(axes[column * (column_count + 1)])
        _configure_axis(ax.xaxis, coordinates[x], levels[x], is_visible=row == column_count - 1)
        _configure_axis(ax.yaxis, coordinates[y], levels[y], is_visible=column == 0 < row)
    figure.align_labels()
    return figure


def _compute_coordinates(series: pd.Series, levels: tuple[Any, ...]) -> pd.Series:
    """Return the axis coordinate of each value of ``series``; a level's is its index."""
    if levels:
        codes = pd.Index(levels, dtype=object).get_indexer(pd.Index(series, dtype=object))
        return pd.Series(codes, dtype=float).where(codes >= 0)
    if infer_kind(series) == "time":
        return convert_times(series)
    numbers = pd.Series(series.to_numpy(float, na_value=np.nan))
    return numbers.where(np.isfinite(numbers))


def _draw_histogram(ax: Axes, coordinates: pd.Series, level_count: int) -> None:
    bins: Any = np.arange(level_count + 1) - 0.5 if level_count else 25
    ax.hist(coordinates.dropna().to_numpy(), bins, histtype="stepfilled", color=BLUE, alpha=0.45)
    ax.spines["left"].set_visible(False)


def _configure_axis(
    axis: Axis, coordinates: pd.Series, levels: tuple[Any, ...], is_visible: bool
) -> None:
    """Label an outer ``axis``, or hide an inner one, which also renders faster."""
    if not is_visible:
        axis.set_visible(False)
        return
    axis.set_label_text(escape_label(coordinates.name, 18, max_lines=2))
    if levels:
        set_category_ticks(
            axis, levels, max_ticks=6, width=12, angle=90 if axis is axis.axes.xaxis else 0
        )
    else:
        set_value_ticks(axis, coordinates, max_ticks=4)
