"""Rejection of a model with far more coefficients than rows, before mgcv allocates its matrices."""

from collections.abc import Mapping
from typing import Any

from gamr._r import call
from gamr._utils.text import format_count
from gamr.errors import InputError
from gamr.model.spec import OFFSET_TERM, ModelSpec
from gamr.model.terms import count_coefficients, format_terms

# Penalties make somewhat more coefficients than rows estimable, as in a model with a random effect
# for each row. Beyond this ratio, most of the coefficients are determined by the penalties alone.
MAX_COEFFICIENTS_PER_ROW = 2
# mgcv's time is cubic in the coefficient count. Up to this count, it fits or fails in seconds.
MAX_UNCHECKED_COEFFICIENTS = 250


def check_model_size(spec: ModelSpec, r_data: Mapping[str, Any], row_count: int) -> None:
    """Raise InputError if ``spec`` is far too large for the ``row_count`` rows of ``r_data``."""
    coefficient_count = _estimate_coefficient_count(spec, r_data)
    limit = MAX_COEFFICIENTS_PER_ROW * row_count * len(spec.predictors)
    if coefficient_count > max(limit, MAX_UNCHECKED_COEFFICIENTS):
        raise InputError(
            f"Cannot estimate about {coefficient_count:,} coefficients from "
            f"{format_count(row_count, 'row')}. Use fewer columns or categories, or a smaller k, "
            "or select features first."
        )


def _estimate_coefficient_count(spec: ModelSpec, r_data: Mapping[str, Any]) -> int:
    total = 0
    for terms in (*spec.predictors, *(terms for _, terms in spec.shared_terms)):
        # R merges repeated terms.
        generated = {term.format_for_r(k): (term, k) for term, k in terms if term.text is None}
        total += count_coefficients(tuple(generated.values()))
        written = tuple(
            (term, k) for term, k in terms if term.text is not None and term is not OFFSET_TERM
        )
        if written:
            formula = f"y ~ {format_terms(written)}"
            total += int(call("estimate_coefficient_count", text=formula, data=r_data).item())
    return total
