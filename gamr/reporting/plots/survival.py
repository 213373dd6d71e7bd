"""The plot of survival curves."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from gamr.reporting.plots.axes import escape_label
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.style import PALETTE, apply_style


@apply_style
def plot_survival_curves(curves: Sequence[pd.DataFrame], time_name: str) -> Figure:
    """Plot ``curves``, each one row's part of ``predict_survival_interval``, with their bands."""
    figure, [ax] = create_panels(panel_size=(5.2, 3.6))
    lines = []
    for curve, color in zip(curves, cycle(PALETTE), strict=False):
        lines += ax.step(curve["time"], curve["survival"], where="post", color=color)
        ax.fill_between(
            curve["time"],
            curve["lower"],
            curve["upper"],
            step="post",
            color=color,
            alpha=0.15,
            lw=0,
        )
    if 1 < len(curves) <= len(PALETTE):
        ax.legend(lines, [escape_label(curve.index[0]) for curve in curves])
    ax.set(xlabel=escape_label(time_name), ylabel="Probability of survival", ylim=(0, 1.02))
    return figure
