"""The plot of a search's history."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.style import BLUE, GRAY, ORANGE, apply_style


@apply_style
def plot_progress(history: pd.DataFrame) -> Figure:
    """Plot the scores in ``history`` in evaluation order, and the best feasible score so far."""
    figure, [ax] = create_panels(panel_size=(4.8, 2.9))
    step, score = np.arange(1, len(history) + 1), history["score"].astype(float)
    is_feasible = history["feasible"].to_numpy(bool)
    best_score = score.where(is_feasible).cummax().ffill()
    ax.step(step, best_score, where="post", color=GRAY, lw=1, label="Best so far")
    ax.plot(step[is_feasible], score[is_feasible], "o", color=BLUE, ms=4, label="Feasible")
    ax.plot(step[~is_feasible], score[~is_feasible], "x", color=ORANGE, ms=4, label="Not feasible")
    ax.set(xlabel="Sets evaluated by mgcv", ylabel="Score", xlim=(0.5, max(len(history), 1) + 0.5))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper left", ncols=3)
    return figure
