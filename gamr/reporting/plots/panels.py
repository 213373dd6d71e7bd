"""The panel of one partial effect, and the scale that several of them share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gamr.reporting.plots.axes import convert_times, escape_label
from gamr.reporting.records import TermEffect

COLORED_KINDS = ("surface", "regions")


@dataclass(frozen=True, slots=True)
class Panel:
    """The axes of one term, with its tables converted for matplotlib.

    Attributes
    ----------
    color_limits : tuple of float
        The effects at the two ends of the color scale, for a surface or a map.
    """

    ax: Axes
    effect: TermEffect
    rug: bool
    color_limits: tuple[float, float]

    @classmethod
    def from_effect(
        cls, ax: Axes, effect: TermEffect, rug: bool, peers: Sequence[TermEffect]
    ) -> Self:
        """Return the panel of ``effect``, whose color scale also covers that of ``peers``."""
        grid, rows = _convert_time_columns(effect.grid, effect.variables), effect.training_rows
        if rows is not None:
            rows = _convert_time_columns(rows, effect.variables)
        limits = compute_color_limits(peers) if effect.kind in COLORED_KINDS else (0, 0)
        return cls(ax, replace(effect, grid=grid, training_rows=rows), rug, limits)

    def set_axis_labels(self, x_label: str, y_label: str) -> None:
        """Set the axis labels to the escaped ``x_label`` and ``y_label``."""
        self.ax.set(
            xlabel=escape_label(x_label, 44, max_lines=2),
            ylabel=escape_label(y_label, 32, max_lines=2),
        )


def compute_color_limits(effects: Sequence[TermEffect]) -> tuple[float, float]:
    """Return the range of the estimates of ``effects``; on the link scale it is symmetric."""
    if not effects[0].is_link_scale:
        estimates = pd.concat(select_supported_rows(effect)["effect"] for effect in effects)
        low, high = float(estimates.min()), float(estimates.max())
        return (low, high) if low < high else (low - 1, high + 1)
    magnitude = max(filter(np.isfinite, _iter_magnitudes(effects)), default=0) or 1
    return -magnitude, magnitude


def select_supported_rows(effect: TermEffect) -> pd.DataFrame:
    """Return the points of the grid of ``effect`` that a plot shows."""
    return effect.grid[effect.grid["supported"]] if effect.kind == "surface" else effect.grid


def _iter_magnitudes(effects: Sequence[TermEffect]) -> Iterable[float]:
    for effect in effects:
        grid = select_supported_rows(effect)
        if effect.kind in COLORED_KINDS:
            # An estimate that is far below its own uncertainty must not fill the scale.
            yield float((grid["upper"] - grid["effect"]).median())
        # A parametric term is not centered: its distance from zero is no measure of its size.
        is_centered = effect.edf is not None or effect.kind in COLORED_KINDS
        estimates = grid["effect"]
        yield float(estimates.abs().max() if is_centered else np.ptp(estimates) / 2)


def _convert_time_columns(table: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    time_columns = [name for name in variables if table[name].dtype.kind in "mM"]
    table = table.copy(deep=False)
    for name in time_columns:
        table[name] = convert_times(table[name])
    return table
