"""The plot of predicted probabilities against observed frequencies."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import ndtri

from gamr.reporting.plots.axes import escape_label
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.style import BLUE, GRAY, apply_style


@apply_style
def plot_calibration(bins: pd.DataFrame, event: str) -> Figure:
    """Plot the ``bins`` of a `Calibration` of ``event``, with Wilson's 95% intervals."""
    figure, [ax] = create_panels(panel_size=(4, 3.6))
    observed, correction = bins["observed"], ndtri(0.975) ** 2 / bins["row_count"]
    center = (observed + correction / 2) / (1 + correction)
    half_width = np.sqrt(correction * observed * (1 - observed) + correction**2 / 4) / (
        1 + correction
    )
    ax.axline((0, 0), slope=1, color=GRAY, lw=0.8)
    ax.vlines(bins["predicted"], center - half_width, center + half_width, color=BLUE, lw=1)
    ax.plot(bins["predicted"], observed, "o", color=BLUE, ms=4)
    ax.set(
        xlabel=f"Predicted probability that {escape_label(event, 30)}", ylabel="Observed frequency"
    )
    return figure
