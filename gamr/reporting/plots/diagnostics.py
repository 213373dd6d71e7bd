"""Diagnostic plots of a model's residuals and concurvity."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gamr._utils.text import format_list
from gamr.errors import InputError
from gamr.model.concurvity import MEASURES
from gamr.reporting.plots.axes import set_category_ticks, set_value_ticks
from gamr.reporting.plots.figures import create_panels
from gamr.reporting.plots.points import MAX_POINTS, draw_points, subsample_points
from gamr.reporting.plots.style import BLUE, GRAY, ORANGE, apply_style
from gamr.reporting.records import ConcurvityTables, ResidualTables

RESIDUAL_LABEL = "Deviance residual"
# With more terms, a heat map's cells are too small to contain their values.
MAX_ANNOTATED_TERMS = 25


@apply_style
def plot_diagnostics(tables: ResidualTables) -> Figure:
    """Plot ``tables`` as the four panels of R's ``gam.check``."""
    fit, residuals = tables.fitted_values, tables.residuals
    figure, (quantile_ax, residual_ax, histogram_ax, observed_ax) = create_panels(
        4, panel_size=(4, 3.1)
    )
    _draw_quantiles(quantile_ax, tables.quantiles)

    if "class" in fit:  # Multiclass deviance residuals show a trend even under a correct model.
        _draw_binned_scatter(residual_ax, fit["fitted"], fit["observed"] - fit["fitted"])
        residual_ax.set(xlabel="Probability of each class", ylabel="Observed − fitted")
    else:
        _draw_binned_scatter(residual_ax, fit["link"], residuals)
        residual_ax.set(xlabel="Linear predictor", ylabel=RESIDUAL_LABEL)
    residual_ax.axhline(0, color=GRAY, lw=0.8)
    residual_ax.set_title("Residuals against the fit")

    bin_count = int(np.clip(np.sqrt(len(residuals)), 5, 50))
    histogram_ax.hist(residuals, bin_count, color=BLUE, alpha=0.55, edgecolor="white", lw=0.4)
    histogram_ax.set(title="Histogram of residuals", xlabel=RESIDUAL_LABEL, ylabel="Rows")

    _draw_binned_scatter(observed_ax, fit["fitted"], fit["observed"])
    observed_ax.axline((fit["fitted"].mean(),) * 2, slope=1, color=GRAY, lw=0.8)
    observed_ax.set(title="Observed against fitted", xlabel="Fitted value", ylabel="Observed value")

    for ax in figure.axes:
        set_value_ticks(ax.xaxis, residuals)
    if len(fit) > MAX_POINTS:
        figure.supxlabel("Dots are a sample with the extremes; lines and bars use every row.")
    return figure


def _draw_quantiles(ax: Axes, quantiles: pd.DataFrame) -> None:
    tail_indices = np.r_[:250, -250:0] % len(quantiles)
    spaced_indices = np.linspace(0, len(quantiles) - 1, 1000).astype(int)
    sample = quantiles.iloc[np.union1d(tail_indices, spaced_indices)]
    ax.plot(sample["expected"], sample["residual"], "o", color=BLUE, ms=2.5, mew=0, zorder=3)
    ax.plot(sample["expected"], sample["expected"], color=GRAY, lw=0.8)
    ax.fill_between(
        sample["expected"], sample["lower"], sample["upper"], color=GRAY, alpha=0.2, lw=0
    )
    x_label = "Normal quantile" if sample["lower"].isna().all() else "Expected under the model"
    ax.set(title="Quantiles of residuals", xlabel=x_label, ylabel=RESIDUAL_LABEL)


def _draw_binned_scatter(ax: Axes, x: pd.Series, y: pd.Series) -> None:
    """Draw the points and their binned means, which reveal a trend even for binary ``y``."""
    points = pd.DataFrame({"x": x.to_numpy(float), "y": y.to_numpy(float)})
    sample = subsample_points(points)
    draw_points(ax, sample["x"], sample["y"], BLUE)
    bin_count = int(np.clip(len(points) // 30, 1, 20))
    means = points.groupby(np.ceil(points["x"].rank(pct=True) * bin_count)).mean()
    ax.plot(means["x"], means["y"], "o-", color=ORANGE, lw=1.2, ms=2.5)


@apply_style
def plot_concurvity(tables: ConcurvityTables, measure: str = "worst") -> Figure:
    """Plot one ``measure`` of ``tables`` as a heat map.

    A cell is the fraction of the row's term that the column's term explains. The last column is
    for all other terms together.
    """
    if measure not in MEASURES:
        raise InputError(f"There is no measure {measure!r}. Choose from {format_list(MEASURES)}.")
    terms, term_count = list(tables.full["term"]), len(tables.full)
    if term_count < 2:
        raise InputError(
            f"Cannot plot concurvity for a model with fewer than two terms (it has {term_count}). "
            "Fit a model with at least two terms."
        )
    matrix = tables.pairwise.pivot_table(measure, index="term", columns="other")
    matrix = matrix.reindex(terms, columns=terms)
    cells = np.column_stack([matrix.to_numpy(float), tables.full[measure]])

    side_inches = min(2.6 + 0.42 * term_count, 13)
    figure, (ax,) = create_panels(panel_size=(side_inches + 1.6, side_inches))
    image = ax.imshow(cells, cmap="Oranges", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, aspect=30).ax.tick_params(labelsize=8)
    if term_count <= MAX_ANNOTATED_TERMS:
        for (row, column), value in np.ndenumerate(cells):
            if not np.isnan(value):
                text_color = "white" if value > 0.6 else "black"
                ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=text_color)
    ax.axvline(term_count - 0.5, color="white", lw=5)
    set_category_ticks(
        ax.xaxis, [*terms, "all others"], max_ticks=len(terms) + 1, width=24, angle=45
    )
    set_category_ticks(ax.yaxis, terms, max_ticks=len(terms), width=24)
    ax.tick_params(length=0, labelsize=min(8, 520 / term_count))
    ax.spines[:].set_visible(False)
    ax.set(title=f"Concurvity ({measure})", xlabel="Explained by")
    return figure
