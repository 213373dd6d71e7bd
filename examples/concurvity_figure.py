"""Draw the figure of docs/guide/concurvity.md, and print the counts that the page quotes.

Usage: python examples/concurvity_figure.py docs/guide/concurvity.png
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gamr

SAMPLE_COUNT = 20
ROW_COUNT = 300
# The sample that the page's Python blocks analyse.
EXAMPLE_SEED = 12
ALPHA = 0.05
DAY_MODEL_COLOR = "#0072B2"
FULL_MODEL_COLOR = "#D55E00"


def compute_season(day: np.ndarray) -> np.ndarray:
    """Return the true effect of ``day`` on sales."""
    return -np.cos(2 * np.pi * day / 365)


def simulate_sales(seed: int) -> pd.DataFrame:
    """Simulate sales and temperature, which are independent given the day of the year."""
    rng = np.random.default_rng(seed)
    day = rng.uniform(0, 365, ROW_COUNT)
    season = compute_season(day)
    temperature = rng.normal(12 + 10 * season, 2)
    sales = rng.normal(10 + season, 1)
    return pd.DataFrame({"day": day, "temperature": temperature, "sales": sales})


def plot_effects(
    axes: Axes, models: list[gamr.GAMRegressor], column: str, true_effect: Callable, color: str
) -> None:
    """Draw the fitted curve of ``column`` in each of ``models``, and ``true_effect``."""
    curves = pd.concat(
        dict(enumerate(model.partial_effects() for model in models)), names=["sample"]
    )
    curves = curves[curves["term"] == f"s({column})"]
    for _, curve in curves.groupby("sample"):
        [fitted_line] = axes.plot(curve[column], curve["effect"], color=color, alpha=0.5, lw=1)
    grid = np.sort(curves[column])
    [true_line] = axes.plot(grid, true_effect(grid), "k--", lw=2)
    axes.legend(
        [true_line, fitted_line],
        ["True effect", f"Fits to {len(models)} samples"],
        loc="upper left",
        frameon=False,
    )
    axes.set(xlabel=column, ylabel="Effect on sales", ylim=(-1.7, 2.2), yticks=[-1, 0, 1])


def draw_figure(
    samples: list[pd.DataFrame],
    day_models: list[gamr.GAMRegressor],
    models: list[gamr.GAMRegressor],
) -> Figure:
    """Draw one sample's features, and the curves of ``day_models`` and of the full ``models``."""
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    scatter, day_alone, day, temperature = figure.subplots(2, 2).flat
    data = samples[EXAMPLE_SEED]
    correlation = data["day"].corr(data["temperature"])
    concurvity = models[EXAMPLE_SEED].concurvity()["worst"].max()
    scatter.scatter(data["day"], data["temperature"], s=8, color="0.4")
    scatter.set(xlabel="day", ylabel="temperature")
    plot_effects(day_alone, day_models, "day", compute_season, DAY_MODEL_COLOR)
    plot_effects(day, models, "day", compute_season, FULL_MODEL_COLOR)
    plot_effects(temperature, models, "temperature", np.zeros_like, FULL_MODEL_COLOR)
    titles = [
        f"A. Correlation {correlation:.2f}, concurvity {concurvity:.2f}".replace("-", "−"),
        "B. Model with day only",
        "C. Model with both: day",
        "D. Model with both: temperature",
    ]
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    """Fit both models and run the search on each sample, then save the figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_path", type=Path, help="the image file to write")
    output_path = parser.parse_args().output_path

    samples = [simulate_sales(seed) for seed in range(SAMPLE_COUNT)]
    day_models = [gamr.gam("sales ~ s(day)", data, method="REML") for data in samples]
    models = [gamr.gam("sales ~ s(day) + s(temperature)", data, method="REML") for data in samples]
    draw_figure(samples, day_models, models).savefig(output_path, dpi=150)

    tests = pd.concat(model.summary().smooth for model in models)
    print("Significant in the full model:", tests[tests["p_value"] < ALPHA].value_counts("term"))
    selections = pd.Series(
        tuple(
            gamr.HybridSearch(random_state=0)
            .fit(data.drop(columns="sales"), data["sales"])
            .selected_
        )
        for data in samples
    )
    print("Selected by the search:", selections.value_counts())


if __name__ == "__main__":
    main()
