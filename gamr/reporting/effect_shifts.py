"""Descriptions of the omitted-variable check on the kept and base terms of a search."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gamr._utils.text import join_names
from gamr.model.inspection.effect_sizes import get_ratio_name
from gamr.search.findings import ContrastShift, Estimate, PrespecifiedShift
from gamr.search.result import SearchResult

MAX_NAMED_FEATURES = 5


def iter_effect_shift_notes(result: SearchResult) -> Iterator[str]:
    """Yield both estimates of each kept or base term that shifts, and then the remedy."""
    if (check := result.effect_check) is None:
        return
    if check.failure:
        yield f"The kept and base terms were not checked for omitted-variable bias: {check.failure}"
    for shift in check.shifts:
        yield _describe_shift(shift, get_ratio_name(result.family))
    if check.shifts:
        yield (
            "If such an effect is the question, name its column in treatment= (--treatment) and "
            "not in keep or base: the search then adjusts for its confounders."
        )
    if check.unchecked:
        yield (
            "The check of the kept and base terms for omitted-variable bias could not add "
            f"{join_names(check.unchecked, MAX_NAMED_FEATURES)}: an exact copy of terms in the "
            "model, too few rows, or a failed fit."
        )


def tabulate_effect_shifts(result: SearchResult) -> pd.DataFrame:
    """Return both estimates of every contrast of the flagged terms, as text."""
    shifts = result.effect_check.shifts if result.effect_check else ()
    ratio_name = get_ratio_name(result.family)
    rows = [
        (
            shift.term,
            f"{item.feature}: {item.contrast}",
            _format_estimate(item.selected, ratio_name),
            _format_estimate(item.augmented, ratio_name),
            shift.put_back,
        )
        for shift in shifts
        if shift.flagged
        for item in shift.contrasts
    ]
    return pd.DataFrame(rows, columns=["term", "contrast", "selected", "augmented", "put_back"])


def _describe_shift(shift: PrespecifiedShift, ratio_name: str | None) -> str:
    added = join_names(shift.put_back, MAX_NAMED_FEATURES)
    sentences = [
        f"{'Omitted-variable bias' if shift.flagged else 'Inconclusive'}: with {added} put back, "
        f"the effect of {shift.term} leaves its 95% band at {shift.share_outside:.0%} of the rows."
    ]
    if shift.contrasts:
        item = max(shift.contrasts, key=_compute_distance)
        sentences.append(
            f"For {item.feature}, {item.contrast}: {_format_estimate(item.selected, ratio_name)} "
            f"as selected, and {_format_estimate(item.augmented, ratio_name)} adjusted."
        )
    if not shift.flagged:
        sentences.append("Chance can explain that, because the added features overlap the term.")
    return " ".join(sentences)


def _compute_distance(item: ContrastShift) -> float:
    """Return the change of the estimate, in widths of its original interval."""
    width = item.selected.upper - item.selected.lower
    return abs(item.augmented.estimate - item.selected.estimate) / width if width > 0 else 0.0


def _format_estimate(item: Estimate, ratio_name: str | None) -> str:
    values = np.array([item.estimate, item.lower, item.upper])
    if ratio_name is None:
        return "{:+.3g} ({:.3g}, {:.3g})".format(*values)
    with np.errstate(over="ignore"):
        return "{} {:#.4g} ({:#.4g}, {:#.4g})".format(ratio_name, *np.exp(values))
