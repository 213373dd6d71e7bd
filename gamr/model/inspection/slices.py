"""Two-dimensional slices through a term of three or more columns, for its plot."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr.data.columns import Column, to_floats
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm, fetch_term_rows
from gamr.model.inspection.grids import build_grid, compute_support_mask, decode_points
from gamr.model.inspection.row_summaries import cache_row_summary
from gamr.model.inspection.training import TrainingRows

# Two rows of three panels. A numeric column with more distinct values is sliced at quantiles.
MAX_SLICES_PER_COLUMN = 6
SLICE_PROBABILITIES = (0.1, 0.5, 0.9)
# With more panels, one term would fill more than a page.
MAX_SLICES = 12


def get_surface_columns(model: FittedModel, term: FittedTerm) -> tuple[Column, ...]:
    """Return the two numeric columns of ``term`` that its slices are plotted against."""
    return tuple(term.continuous[int(index)] for index in compute_slices(model, term)["axes"])


def build_slice_grid(model: FittedModel, term: FittedTerm) -> tuple[pd.DataFrame, BoolArray]:
    """Return a surface's grid for each slice, and which points are near that slice's rows."""
    slices, axes = compute_slices(model, term), get_surface_columns(model, term)
    grid = build_grid(model, replace(term, continuous=axes, discrete=()), None)
    keys = decode_points(_list_fixed_columns(term, axes), slices["keys"])
    return keys.merge(grid, how="cross"), slices["support"]


@cache_row_summary("slices")
def compute_slices(model: FittedModel, term: FittedTerm) -> dict[str, Any]:
    """Return the indices of the ``axes``, the codes of each slice, and the ``support`` mask."""
    training = fetch_term_rows(model, term)
    indices = _select_axis_indices(term, training)
    axes = tuple(term.continuous[index] for index in indices)
    surface = replace(term, continuous=axes, discrete=())
    grid = build_grid(model, surface, None)
    keys = pd.DataFrame(
        {
            column.alias: values if column in term.discrete else _round_to_slices(values)
            for column in _list_fixed_columns(term, axes)
            for values in [to_floats(training.data[column.alias])]
        }
    )
    groups = list(keys.groupby(list(keys)))
    positions = np.linspace(0, len(groups) - 1, min(len(groups), MAX_SLICES)).round().astype(int)
    slices = [groups[position][1] for position in positions]
    masks = [compute_support_mask(model, surface, grid, training[s.index.values]) for s in slices]
    return {
        "axes": indices,
        "keys": np.array([rows.to_numpy()[0] for rows in slices]),
        "support": np.concatenate(masks),
    }


def _list_fixed_columns(term: FittedTerm, axes: tuple[Column, ...]) -> list[Column]:
    return [*term.discrete, *(column for column in term.continuous if column not in axes)]


def _select_axis_indices(term: FittedTerm, training: TrainingRows) -> IndexArray:
    """Return the indices of two of ``term.continuous``: any lag is not among them."""
    counts = [len(np.unique(np.asarray(training.data[c.alias]))) for c in term.continuous]
    is_coarse = [
        count <= max(MAX_SLICES_PER_COLUMN, len(column.members))
        for count, column in zip(counts, term.continuous, strict=True)
    ]
    return np.sort(np.argsort(is_coarse, kind="stable")[:2])


def _round_to_slices(values: FloatArray) -> FloatArray:
    if len(positions := np.unique(values)) > MAX_SLICES_PER_COLUMN:
        quantiles = np.quantile(values, SLICE_PROBABILITIES, method="inverted_cdf")
        # Two significant digits of their spread, because a model file must hold no row's value.
        decimals = 1 - int(np.floor(np.log10(np.ptp(quantiles) or np.ptp(values))))
        positions = np.unique(quantiles.round(decimals).clip(positions[0], positions[-1]))
    return np.asarray(positions[np.abs(values[:, None] - positions).argmin(axis=1)])
