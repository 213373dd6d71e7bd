"""Diagnostics of the terms' bases: concurvity, and whether ``k`` is large enough."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray
from gamr.errors import InputError
from gamr.model.concurvity import (
    MEASURES,
    compute_centred_root,
    compute_concurvity,
    compute_residuals,
)
from gamr.model.fitted import FittedModel
from gamr.model.inspection.averaged_terms import join_indices
from gamr.model.inspection.design import FittedTerm, compute_design_rows, list_fitted_terms
from gamr.model.inspection.posterior import derive_r_seed

K_CHECK_COLUMNS = ["max_edf", "edf", "k_index", "p_value"]


def tabulate_concurvity(
    model: FittedModel, full: bool, terms: Sequence[FittedTerm] | None = None
) -> pd.DataFrame:
    """Measure each term against the others of its linear predictor: all if ``full``, else each.

    Given ``terms``, the model's other terms are ignored.
    """
    terms = list_fitted_terms(model) if terms is None else terms
    root, records = _project_out_parents(model, _compute_training_root(model)), []
    coefficients, get_indicators = (
        model.coefficients.to_numpy(),
        model.missing_encoder.get_indicators,
    )
    for term in terms:
        predictors = set(term.predictor_indices)
        others = [t for t in terms if t is not term and predictors & set(t.predictor_indices)]
        indicator_names = {name for column in term.columns for name in get_indicators(column.name)}
        indicators = [t.coefficient_indices for t in others if t.label in indicator_names]
        for group in [others] if full else [[other] for other in others]:
            group_indices = [other.coefficient_indices for other in group]
            measures = compute_concurvity(
                root, term.coefficient_indices, group_indices, coefficients, indicators
            )
            records.append({"term": term.label, "other": full or group[0].label, **measures})
    return pd.DataFrame(records, columns=["term", *["other"] * (not full), *MEASURES])


def tabulate_k_check(model: FittedModel, random_state: Any) -> pd.DataFrame:
    """Run mgcv's ``k.check`` on the training rows in a canonical order."""
    if model.family.target_names:
        raise InputError(
            f"Family {model.family.name!r} has several targets, and mgcv's k.check reads the "
            "residuals of one. Compare each smooth's edf with its k instead."
        )
    labels = [term.label for term in list_fitted_terms(model) if term.is_smooth]
    data = model.fetch_training_columns()
    keys = [data.pop("y"), *data.values()]
    statistics = model.call_r("check_basis_sizes", keys=keys, seed=derive_r_seed(random_state))
    table = pd.DataFrame(statistics, columns=K_CHECK_COLUMNS, dtype=float)
    table.insert(0, "term", labels)
    return table.astype({"max_edf": int})


def _project_out_parents(model: FittedModel, root: FloatArray) -> FloatArray:
    """Replace each pair's columns in ``root`` by their residuals on its parents and indicators."""
    terms = list_fitted_terms(model) if model.interactions else []
    for term in terms:
        names = {column.name for column in term.columns}
        if names not in map(set, model.interactions):
            continue
        names |= {column.name for column in term.indicators}
        parents = [t for t in terms if len(t.columns) == 1 and t.columns[0].name in names]
        indices = term.coefficient_indices
        root[:, indices] = compute_residuals(root[:, indices], root[:, join_indices(parents)])
    return root


def _compute_training_root(model: FittedModel) -> FloatArray:
    data = model.fetch_training_columns()
    chunks = iter_row_chunks(len(model.index), len(model.coefficients) + 1)
    return compute_centred_root(compute_design_rows(model, data, rows)[0] for rows in chunks)
