"""The plot of the simulation-based checks of residuals."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gamr.model.inspection.residual_checks.checks import ResidualChecks, ResidualTest
from gamr.reporting.plots.axes import escape_label
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.points import MAX_VECTOR_POINTS, subsample_points
from gamr.reporting.plots.style import BLUE, GRAY, apply_style

BIN_COUNT = 20


@apply_style
def plot_residual_checks(checks: ResidualChecks) -> Figure:
    """Plot each test of ``checks``: the observed data in blue, and the replicates in gray."""
    figure, axes = create_panels(len(checks.tests))
    for ax, test in zip(axes, checks.tests, strict=True):
        if test.name == "uniformity":
            _draw_curve(ax, checks.curves[test.name], "-")
            ax.set(xlabel="Quantile residual", ylabel="Observed − expected CDF")
        elif test.name == "autocorrelation":
            _draw_curve(ax, checks.curves[test.name], "o-")
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))
            ax.set(xlabel="Lag, in rows", ylabel=escape_label(test.measure, 30, 2))
        elif test.name == "spatial_autocorrelation" and checks.locations is not None:
            _draw_locations(ax, checks.locations)
        else:
            _draw_replicates(ax, test)
        ax.set_title(f"{test.title}, p = {test.p_value:.3f}")
    figure.supxlabel("Blue: observed. Gray: simulated; bands cover 95% at each point.")
    return figure


def _draw_curve(ax: Axes, curve: pd.DataFrame, line_format: str) -> None:
    x = curve.index.to_numpy(float)
    # A band at one lag would have no width.
    band_x, band = (x, curve) if len(x) > 1 else (x + np.array([-0.5, 0.5]), curve.iloc[[0, 0]])
    ax.fill_between(band_x, band["lower"], band["upper"], color=GRAY, alpha=0.25, lw=0)
    ax.axhline(0, color=GRAY, lw=0.8)
    ax.plot(x, curve["observed"], line_format, color=BLUE, lw=1.4, ms=3)


def _draw_replicates(ax: Axes, test: ResidualTest) -> None:
    simulated = test.values[1:]
    edges = np.histogram_bin_edges(simulated, BIN_COUNT)
    if (simulated % 1 == 0).all():
        width = 1 + np.ptp(simulated) // BIN_COUNT
        edges = np.arange(simulated.min() - 0.5, simulated.max() + width, width)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.hist(simulated, edges.tolist(), color=GRAY, alpha=0.5, histtype="stepfilled")
    ax.axvline(test.values[0], color=BLUE, lw=1.8)
    ax.set(xlabel=fill(test.measure, 36), ylabel="Simulations")


def _draw_locations(ax: Axes, locations: pd.DataFrame) -> None:
    """Map the residuals over the first two coordinates; with one, plot them against it.

    Rows with the same coordinates would hide each other, so they have one point, with their mean.
    """
    names = [escape_label(name) for name in locations]
    *coordinate_indices, _ = indices = range(len(names))
    groups = locations.set_axis(indices, axis=1).groupby(coordinate_indices[:2], sort=False)
    sample = subsample_points(groups.mean().reset_index()).to_numpy()
    points = ax.scatter(
        sample[:, 0],
        sample[:, 1],
        np.clip(8000 / len(sample), 3, 25),
        sample[:, -1],
        cmap="coolwarm",
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=len(sample) > MAX_VECTOR_POINTS,
    )
    label = "Quantile residual" if groups.ngroups == len(locations) else "Mean quantile residual"
    ax.figure.colorbar(points, ax=ax, label=label).ax.tick_params(labelsize=8)
    ax.set(xlabel=names[0], ylabel=names[1])
