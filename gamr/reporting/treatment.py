"""The effect of a search's treatment, which opens both its text summary and its page."""

from collections.abc import Iterator

import pandas as pd

from gamr._utils.text import format_interval, format_table, join_names
from gamr.data.exclusions import ExclusionReason
from gamr.search.result import SearchResult
lazy from gamr.model.inspection.effect_sizes import get_ratio_name

# A column that is excluded for these reasons adds nothing to the terms of the model.
REDUNDANT_REASONS = (ExclusionReason.BASE_TERM, ExclusionReason.CONSTANT, ExclusionReason.DUPLICATE)
CONSEQUENCE_CAVEAT = (
    "These columns must not be consequences of the treatment or of the target: data cannot tell "
    "a confounder from a mediator. Drop any that is, and search again. The effect is causal only "
    "if no confounder is missing from the data."
)


def describe_treatment_heading(result: SearchResult) -> str:
    """Return the sentence that introduces `tabulate_treatment_effect`."""
    names = tuple(result.config.treatment)
    return f"Effect of {join_names(names, len(names))} on the linear predictor, with 95% intervals:"


def tabulate_treatment_effect(result: SearchResult) -> pd.DataFrame:
    """Return ``result.treatment_effect`` as text, with each interval beside its estimate."""
    effect = result.treatment_effect
    assert effect is not None
    intervals = effect[["estimate", "lower", "upper"]].to_numpy()
    table = effect[["feature", "contrast", "model"]].astype(str)
    table["effect"] = [format_interval(values, ".3g", "no fit") for values in intervals]
    if ratio_name := get_ratio_name(result.family):
        ratios = effect.filter(like="ratio").to_numpy()
        table[ratio_name] = [format_interval(values, "#.4g", "no fit") for values in ratios]
    return table


def iter_adjustment_notes(result: SearchResult) -> Iterator[str]:
    """Yield the columns that the effect is adjusted for, and the conditions on them."""
    if (adjustment := result.space.adjustment) is None:
        return
    adjusted = result.adjusted_for
    yield f"Adjusted for: {', '.join(adjusted) or 'no column'}."
    if others := result.space.get_names(result.omitted_indices):
        yield f"The fully adjusted model also has {join_names(others)}."
    exclusions = result.space.excluded_columns.items()
    if excluded := [name for name, item in exclusions if item.reason not in REDUNDANT_REASONS]:
        yield f"No model adjusts for the columns that were set aside: {join_names(excluded)}."
    if adjusted or others:
        yield CONSEQUENCE_CAVEAT
    if result.config.model.base:
        yield "All three models have the terms in base, the unadjusted one too."
    if names := result.adjustment_only:
        yield (
            f"Adjustment only: {', '.join(names)}. Each predicts the treatment or has concurvity "
            f"above {adjustment.max_concurvity:g}, so its curve is not an effect of its own."
        )


def iter_treatment_lines(result: SearchResult) -> Iterator[str]:
    """Yield the lines that open the text summary; none without a treatment."""
    if result.treatment_effect is None:
        return
    table = tabulate_treatment_effect(result)
    yield describe_treatment_heading(result)
    yield from format_table([list(table), *table.to_numpy().tolist()], "<" * table.shape[1])
    yield from iter_adjustment_notes(result)
