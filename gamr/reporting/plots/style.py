"""The colors and matplotlib settings that all plots use. Global settings are never modified."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib as mpl

# Okabe and Ito's palette, which color-blind readers can distinguish.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
BLUE, ORANGE = PALETTE[:2]
GRAY = "#6B7280"
# The height of one labeled row of a chart, at the font size below.
ROW_HEIGHT_INCHES = 0.22
RC_PARAMETERS: dict[Any, Any] = {
    "axes.edgecolor": GRAY,
    "axes.labelsize": 9,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.labelsize": 8,
    "font.size": 8,
    "legend.frameon": False,
    "text.parse_math": True,
    "text.usetex": False,
}


def apply_style[**P, T](plot_function: Callable[P, T]) -> Callable[P, T]:
    """Decorate ``plot_function`` so that it runs with `RC_PARAMETERS` in effect."""

    @wraps(plot_function)
    def call_with_style(*args: P.args, **kwargs: P.kwargs) -> T:
        with mpl.rc_context(RC_PARAMETERS):
            return plot_function(*args, **kwargs)

    return call_with_style
