"""Scatterplots of many points."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gamr.reporting.plots.style import GRAY

# More points than this only add overplotting.
MAX_POINTS = 5000
# Above this count, a raster image is smaller than vector markers.
MAX_VECTOR_POINTS = 500
# A sample keeps this many rows at each end of each column, so that outliers stay visible.
EXTREME_ROW_COUNT = 10
# With a commonly used seed, jitter would correlate with simulated data and show a false trend.
PLOT_SEED = 830_417_592_661


def subsample_points(points: pd.DataFrame, sample_size: int = MAX_POINTS) -> pd.DataFrame:
    """Return ``sample_size`` reproducibly random rows, plus each numeric column's extremes."""
    if len(points) <= sample_size:
        return points
    is_sampled = np.zeros(len(points), dtype=bool)
    rng = np.random.default_rng(PLOT_SEED)
    is_sampled[rng.choice(len(points), sample_size, replace=False)] = True
    for name in points.select_dtypes("number"):
        values = points[name]
        order = np.argsort(values.to_numpy(float, na_value=np.nan))[: values.count()]
        is_sampled[order[:EXTREME_ROW_COUNT]] = is_sampled[order[-EXTREME_ROW_COUNT:]] = True
    return points[is_sampled]


def draw_points(ax: Axes, x: Any, y: Any, color: str = GRAY) -> None:
    """Draw markers whose size and opacity decrease with the length of ``x``."""
    density = np.sqrt(max(len(x), 100) / 100)
    size, alpha = max(3.5 / np.sqrt(density), 1.6), max(0.7 / np.sqrt(density), 0.25)
    rasterized = len(x) > MAX_VECTOR_POINTS
    ax.plot(x, y, "o", color=color, ms=size, mew=0, alpha=alpha, zorder=1, rasterized=rasterized)
