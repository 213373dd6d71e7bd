"""The outlines of a spatial term: a Markov random field's polygons, or a soap film's boundary."""

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.model.fitted import FittedModel
from gamr.model.inspection.design import FittedTerm


def fetch_polygons(model: FittedModel, term: FittedTerm) -> dict[str, FloatArray]:
    """Return the vertices of each region of ``term`` by label. Rows of NaN separate rings."""
    if not term.is_markov_field:
        return {}
    return dict(model.call_r("get_term_outlines", term_start=term.r_start) or {})


def fetch_boundary(model: FittedModel, term: FittedTerm) -> FloatArray | None:
    """Return the vertices of the boundary of the surface ``term``. Rows of NaN separate loops."""
    if not (term.is_soap_film and term.kind == "surface"):
        return None
    loops = model.call_r("get_term_outlines", term_start=term.r_start)
    return np.vstack([part for loop in loops for part in (loop, [[np.nan, np.nan]])][:-1])
