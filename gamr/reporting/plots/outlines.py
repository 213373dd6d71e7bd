"""Polygons with holes and islands, and the map of a Markov random field."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PathCollection
from matplotlib.path import Path
from numpy.typing import ArrayLike

from gamr._utils.typing import FloatArray
from gamr.reporting.plots.style import GRAY


def build_outline_path(vertices: FloatArray) -> Path:
    """Return the path of the rings in ``vertices``, which rows of NaN separate.

    A ring inside an odd number of others is a hole, as in mgcv.
    """
    parts = np.split(vertices, np.flatnonzero(np.isnan(vertices).any(axis=1)))
    rings = [ring for part in parts if len(ring := part[~np.isnan(part).any(axis=1)])]
    paths = [_close_ring(ring) for ring in rings]
    oriented = []
    for ring, path in zip(rings, paths, strict=True):
        depth = sum(other.contains_points(ring).all() for other in paths if other is not path)
        x, y = (ring - ring[0]).T
        is_clockwise = x @ np.roll(y, -1) < y @ np.roll(x, -1)
        # matplotlib fills by winding number, so a hole must have the opposite orientation.
        oriented.append(path if is_clockwise == depth % 2 else _close_ring(ring[::-1]))
    return Path.make_compound_path(*oriented)


def draw_regions(
    ax: Axes, polygons: Sequence[FloatArray], values: ArrayLike, colors: ScalarMappable
) -> PathCollection:
    """Fill each of ``polygons`` with the color in ``colors`` of its element of ``values``."""
    regions = PathCollection(
        [build_outline_path(vertices) for vertices in polygons],
        array=values,
        cmap=colors.cmap,
        norm=colors.norm,
        edgecolors=GRAY,
        linewidths=0.3,
    )
    ax.add_collection(regions)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    return regions


def _close_ring(ring: FloatArray) -> Path:
    return Path(np.vstack([ring, ring[:1]]), closed=True)
