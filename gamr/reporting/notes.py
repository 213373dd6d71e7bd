"""The caveats of a search result, which its text summary and its page both show."""

from collections.abc import Iterator
from math import isnan

from gamr._utils.text import format_count
from gamr.data.exclusions import ExclusionReason
from gamr.reporting.advice import (
    describe_autocorrelation,
    describe_base_overlap,
    describe_serial_errors,
    iter_limit_cost_notes,
)
from gamr.reporting.effect_shifts import iter_effect_shift_notes
from gamr.reporting.rule_text import iter_rule_notes
from gamr.search.diagnostics.spurious_concurvity import describe_spurious_concurvity
from gamr.search.result import SearchResult

OPTIMISM_NOTE = "Scores and p-values after a search are optimistic"
KEEP_HINT = " If it is a quantity, name it in keep (--keep)."


def list_search_notes(result: SearchResult) -> list[str]:
    """List the score's caveats, the excluded columns and rows, and mgcv's warnings."""
    notes = list(filter(None, [result.near_separation, describe_autocorrelation(result)]))
    notes += iter_effect_shift_notes(result)
    notes += filter(None, [describe_base_overlap(result)])
    notes += iter_limit_cost_notes(result)
    notes += describe_spurious_concurvity(result.artefacts, result.config.basis_size.k)
    notes += _describe_holdout(result)
    notes += iter_rule_notes(result)
    notes += filter(None, [describe_serial_errors(result)])
    if result.fitter == "bam":
        notes.append("mgcv's bam(discrete = TRUE) made the fits, on finely rounded columns.")
    notes += [
        f"Set aside {name}: {exclusion}.{KEEP_HINT if exclusion.is_ambiguous else ''}"
        for name, exclusion in result.space.excluded_columns.items()
        if exclusion.reason not in (ExclusionReason.BASE_TERM, ExclusionReason.SERIES_INDEX)
    ]
    if result.n_incomplete:
        notes.append(f"Left out {format_count(result.n_incomplete, 'row')} with missing values.")
    return notes + [f"mgcv warned: {message}" for message in result.best.warnings]


def _describe_holdout(result: SearchResult) -> Iterator[str]:
    if (holdout := result.holdout) is None:
        if result.selected:
            yield f"{OPTIMISM_NOTE}; holdout=0.25 (--holdout 0.25) gives an honest score."
        return
    yield f"{OPTIMISM_NOTE}; the held-out score is not."
    score = "not defined" if isnan(holdout.score) else f"{holdout.score:.4f}"
    metric = "concordance" if result.family.is_survival else "score"
    names = *holdout.selected, *holdout.interactions
    is_same_subset = names == (*result.selected, *result.best.interaction_names)
    selected = "the same set" if is_same_subset else ", ".join(names)
    yield (
        f"Held-out {metric}: {score} on {format_count(holdout.n_test, 'row')}. Searching the other "
        f"{holdout.n_train:,} chose {selected if holdout.selected else 'nothing'}."
    )
    if calibration := holdout.calibration:
        yield (
            f"On those rows: Brier score {calibration.brier:.4f}, Gini {calibration.gini:.3f}, "
            f"KS {calibration.ks:.3f}."
        )
    if holdout.n_unseen:
        yield (
            f"In {format_count(holdout.n_unseen, 'held-out row')}, a category that training "
            "lacked got its column's average effect."
        )
