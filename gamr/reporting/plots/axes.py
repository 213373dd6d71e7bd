"""Axis labels, ticks and coordinates."""

from collections.abc import Sequence
from math import ceil
from textwrap import wrap
from typing import Any

import pandas as pd
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from gamr._utils.text import escape_control_characters

# From this magnitude on, matplotlib's offset text ("1e6") can overlap a long axis label.
MIN_SI_PREFIX_MAGNITUDE = 1e5
SI_PREFIXES = ("", "k", "M", "G", "T")


def escape_label(text: object, width: int = 40, max_lines: int = 1) -> str:
    """Fit ``text`` into ``max_lines`` of ``width`` characters, and disable mathtext in it.

    Long text is truncated in the middle, because names tend to differ at their ends. To keep a
    leading underscore in a legend, pass the labels to ``legend`` explicitly.
    """
    label, max_length = escape_control_characters(str(text)), width * max_lines
    if len(label) > max_length:
        label = f"{label[: max_length // 2]}…{label[len(label) - (max_length - 1) // 2 :]}"
    if len(label) > width:
        lines = wrap(label, width)
        if len(lines) > max_lines:
            lines = [label[start : start + width] for start in range(0, len(label), width)]
        label = "\n".join(lines)
    return label.replace("$", r"\$")


def set_category_ticks(
    axis: Axis, names: Sequence[object], max_ticks: int = 12, width: int = 16, angle: float = 0
) -> None:
    """Label the positions 0, 1, 2, ... of ``axis`` with at most ``max_ticks`` of ``names``."""
    positions = range(0, len(names), ceil(len(names) / max_ticks))
    labels = [escape_label(names[position], width) for position in positions]
    rotation: dict[str, Any] = {
        "rotation": angle,
        "ha": "right",
        "va": "center",
        "rotation_mode": "anchor",
    }
    axis.set_ticks(positions, labels, **(rotation if angle else {}))


def set_value_ticks(axis: Axis, values: pd.Series, max_ticks: int = 6) -> None:
    """Choose ticks whose labels do not overlap, for an ``axis`` of numeric or date ``values``."""
    if values.dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=max_ticks + 2)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_locator(MaxNLocator(max_ticks - 1, steps=[1, 2, 2.5, 5, 10]))
        if values.abs().max() >= MIN_SI_PREFIX_MAGNITUDE:
            axis.set_major_formatter(_format_with_si_prefix)


def set_log_ticks(axis: Axis) -> None:
    """Choose ticks with decimal labels for the current limits of a logarithmic ``axis``."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def convert_times(times: pd.Series) -> pd.Series:
    """Convert ``times`` for matplotlib: durations to days, and timestamps to naive UTC."""
    if times.dtype.kind == "m":
        return times / pd.Timedelta(days=1)
    dates = times.dt.to_timestamp() if isinstance(times.dtype, pd.PeriodDtype) else times
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None)


def _format_with_si_prefix(number: float, _tick_index: float) -> str:
    power = sum(abs(number) >= 1000**exponent for exponent in range(1, len(SI_PREFIXES)))
    return f"{number / 1000**power:.8g}{SI_PREFIXES[power]}".replace("-", "−")
