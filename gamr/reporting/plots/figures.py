"""Creation of figures, and their display in windows and notebooks."""

from io import BytesIO
from math import ceil

from matplotlib.axes import Axes
from matplotlib.backends.registry import backend_registry
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpecBase
lazy import matplotlib.pyplot as plt

from gamr.reporting.plots.style import GRAY


class NotebookFigure(Figure):
    """A figure that a notebook can display without registration in pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def create_panels(
    panel_count: int = 1,
    column_count: int | None = None,
    panel_size: tuple[float, float] = (3.6, 2.9),
) -> tuple[Figure, list[Axes]]:
    """Create a figure of ``panel_count`` axes, each of ``panel_size`` inches.

    By default ``column_count`` gives a grid that is approximately square.
    """
    default_count = 2 if panel_count == 4 else 3 if panel_count < 10 else 4
    column_count = min(panel_count, column_count or default_count)
    row_count = ceil(panel_count / column_count)
    width, height = panel_size
    figure = NotebookFigure(
        figsize=(column_count * width, row_count * height), layout="constrained"
    )
    grid = figure.add_gridspec(row_count, column_count)
    axes = [figure.add_subplot(grid[index]) for index in range(panel_count)]
    for ax in axes:
        # matplotlib creates ticks at draw time, after apply_style has restored the settings.
        ax.tick_params(labelsize=8, color=GRAY)
    return figure, axes


def get_gridspec(ax: Axes) -> GridSpecBase:
    """Return the grid that contains ``ax``, which must come from `create_panels`."""
    grid = ax.get_gridspec()
    assert grid is not None
    return grid


def register_with_pyplot(figure: Figure) -> Figure:
    """Register ``figure`` with pyplot if the backend has a GUI, so that ``plt.show()`` shows it.

    With any other backend, pyplot would never release it and a notebook would display it twice.
    """
    # The registry ignores the case of a name only if it is passed as an argument.
    _, framework = backend_registry.resolve_backend(plt.get_backend())  # type: ignore[no-untyped-call]
    if framework is not None:
        plt.figure(figure)
    return figure
