"""The classification of why a feature is selected or excluded."""

from dataclasses import replace
from enum import StrEnum

from gamr.search.config import SearchConfig
from gamr.search.constraints import ViolationKind
from gamr.search.evaluation import Evaluation, FailureKind
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset


class Cause(StrEnum):
    """The documented values of ``cause``."""

    CHOSEN = "chosen"
    KEPT = "kept"
    TREATMENT = "treatment"
    CONFOUNDER = "confounder"
    NEEDED_BY_PAIR = "needed by pair"
    SCREENED_OUT = "screened out"
    SET_ASIDE = "set aside"
    NO_FIT = "no fit"
    TOO_FEW_ROWS = "too few rows"
    EXTREME_ROWS = "extreme rows"
    REDUNDANT = "redundant"
    NOT_SIGNIFICANT = "not significant"
    TOO_LITTLE_GAIN = "too little gain"
    MAX_FEATURES = "max_features"
    INTERACTIONS = "interactions"
    MISSED = "missed"
    LOWER_SCORE = "lower score"


# In order of precedence. An insignificant feature usually has a small gain too.
VIOLATION_KINDS = {
    Cause.REDUNDANT: ViolationKind.CONCURVITY,
    Cause.NOT_SIGNIFICANT: ViolationKind.P_VALUE,
    Cause.TOO_LITTLE_GAIN: ViolationKind.GAIN,
}


def extend_subset(space: SearchSpace, subset: Subset, feature: int) -> Subset:
    """Return `CandidateSet.insert_feature`, but with one interaction beyond the maximum allowed."""
    if space.candidates[feature].is_interaction:
        count = space.composition.max_interactions + 1
        space = replace(space, composition=replace(space.composition, max_interactions=count))
    return space.insert_feature(subset, feature)


def classify_exclusion(
    added: Evaluation | None,
    best: Evaluation,
    config: SearchConfig,
    spurious_cause: Cause | None = None,
) -> Cause:
    """Return why a feature is not in ``best``, for both ``explain`` and the report.

    Parameters
    ----------
    added : Evaluation or None
        The evaluation of ``best`` with the feature; None if it was pruned for its concurvity.
    best : Evaluation
        The selected subset.
    config : SearchConfig
        The configuration of the search.
    spurious_cause : Cause, optional
        TOO_FEW_ROWS or EXTREME_ROWS, if the caller has found that it makes ``added`` infeasible.
    """
    if spurious_cause:
        return spurious_cause
    if added is None:
        return Cause.REDUNDANT
    if added.failure:
        is_too_large = added.failure.kind is FailureKind.TOO_MANY_COEFFICIENTS
        return Cause.TOO_FEW_ROWS if is_too_large else Cause.NO_FIT
    violated = {violation.kind for violation in config.constraints.find_violations(added)}
    for cause, kind in VIOLATION_KINDS.items():
        if kind in violated:
            return cause
    if not config.constraints.allows_size(len(added.columns)):
        return Cause.MAX_FEATURES
    if len(added.interaction_names) > config.interactions:
        return Cause.INTERACTIONS
    return Cause.MISSED if added.sort_key < best.sort_key else Cause.LOWER_SCORE
