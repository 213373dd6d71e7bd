"""The families and candidates of the studies that score the predictions of several methods."""

from itertools import islice
from typing import Any, NoReturn

from gamr.data.dataset import Dataset
from gamr.data.survival import is_survival_target
from gamr.errors import InputError
from gamr.model.families import is_auto_family, is_binary_family
from gamr.search.space import SearchSpace
from gamr.search.space_builder import build_search_space


def build_study_space(dataset: Dataset, family: str) -> SearchSpace:
    """Return the unsorted space of ``dataset``, or raise InputError if ``family`` is unsupported.

    Each method predicts one mean for a row, and receives only the name of the family.
    """
    if is_binary_family(family) and dataset.has_proportions:
        _reject_family(dataset, f"{family!r} with proportions")
    space = build_search_space(dataset, family, sort_rows=False)
    resolved = space.family
    has_arguments = resolved.parameters or resolved.link != resolved.links[0]
    if resolved.has_likelihood_score or resolved.has_trials or has_arguments:
        _reject_family(dataset, repr(resolved.name if is_auto_family(family) else family))
    return space


def check_has_candidates(space: SearchSpace) -> None:
    """Raise InputError, with the first exclusion reasons, if ``space`` has no candidate."""
    if not space.candidates:
        exclusions = islice(space.excluded_columns.items(), 3)
        reasons = "".join(f" {name!r}: {exclusion}." for name, exclusion in exclusions)
        raise InputError(
            f"No column is a candidate, so there is nothing to select.{reasons} "
            "Add columns that vary."
        )


def reject_survival_target(y: Any) -> None:
    """Raise InputError if ``y`` is a survival target."""
    if is_survival_target(y):
        raise InputError(
            "y is a survival target, which a comparison or a map cannot use: the other selection "
            "methods do not model censored times. Use HybridSearch, stability or concurvity_path."
        )


def _reject_family(dataset: Dataset, description: str) -> NoReturn:
    raise InputError(
        f"A comparison or a map cannot use family {description}: the other selection methods do "
        f"not model it. {dataset.target_label} needs HybridSearch alone, a recoding as two "
        "classes, or another family."
    )
