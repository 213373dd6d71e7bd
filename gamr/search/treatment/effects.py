"""The effect of a treatment without adjustment, as selected, and with every candidate."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gamr.errors import InputError, RError, RUnavailableError, warn
from gamr.model.inspection.effect_sizes import compute_effect_sizes, get_ratio_name
from gamr.model.terms import SizedTerms, count_coefficients
from gamr.search.evaluation import get_fitted_terms
from gamr.search.full_fit import fit_full_model
from gamr.search.result import SearchResult
from gamr.search.rules.thresholds import MIN_RESIDUAL_FRACTION
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset, add_features

UNADJUSTED, AS_SELECTED, FULLY_ADJUSTED = "unadjusted", "as selected", "fully adjusted"
LABEL_COLUMNS = ["feature", "contrast"]
RATIO_COLUMNS = ["ratio", "ratio_lower", "ratio_upper"]


def compute_treatment_effect(result: SearchResult) -> pd.DataFrame:
    """Return the table of ``treatment_effect_``. The estimates of a model without a fit are NaN."""
    space, treatment = result.space, tuple(result.config.treatment)
    fitted_terms = get_fitted_terms(space, result.best)
    selected = _estimate_effects(space, fitted_terms, treatment)

    def estimate_with(subset: Subset, model_name: str) -> pd.DataFrame:
        if subset == result.best.subset:
            return selected
        sizes = dict(fitted_terms)
        initial_terms = result.config.basis_size.assign_initial_k(space.list_terms(subset))
        sized_terms = tuple((term, sizes.get(term, k)) for term, k in initial_terms)
        count = count_coefficients(sized_terms) * space.family.predictor_count
        reason = f"it has {count:,} coefficients for {space.n_rows:,} rows"
        if count <= (1 - MIN_RESIDUAL_FRACTION) * space.n_rows:
            try:
                return _estimate_effects(space, sized_terms, treatment)
            except RUnavailableError:
                raise
            except (RError, InputError) as error:
                reason = str(error).rstrip(".")
        warn(f"The {model_name} effect is NaN, because its model has no usable fit: {reason}.")
        return selected.select_dtypes(exclude="number")

    tables = {
        UNADJUSTED: estimate_with(space.find_subset(treatment), UNADJUSTED),
        AS_SELECTED: selected,
        FULLY_ADJUSTED: estimate_with(
            add_features(result.best.subset, *result.omitted_indices), FULLY_ADJUSTED
        ),
    }
    table = pd.concat(tables, names=["model", "row"]).reset_index("model")
    table = table.sort_index(kind="stable").reset_index(drop=True)
    table = table[[*LABEL_COLUMNS, "model", *selected.columns.drop(LABEL_COLUMNS)]]
    if get_ratio_name(space.family):
        with np.errstate(over="ignore"):  # A level without events has an unbounded interval.
            table[RATIO_COLUMNS] = np.exp(table[["estimate", "lower", "upper"]].to_numpy())
    return table


def _estimate_effects(
    space: SearchSpace, sized_terms: SizedTerms, names: Sequence[str]
) -> pd.DataFrame:
    classes = pd.Index(space.data.classes) if space.family.is_multiclass else None
    return compute_effect_sizes(fit_full_model(space, sized_terms), names, classes=classes)
