"""Descriptions of the rule of a result, which its text summary and its page both show."""

from collections.abc import Iterator, Mapping

from gamr.search.result import SearchResult
from gamr.search.significance import FalseDiscoveryControl


def describe_p_value_limit(result: SearchResult) -> str:
    """Return the largest p-value that a selected feature may have, with its derivation."""
    alpha, significance = result.constraints.alpha, result.space.significance
    if not isinstance(significance, FalseDiscoveryControl) or alpha == 1:
        return f"{alpha:g}"
    pairs = {candidate.name for candidate in result.space.candidates if candidate.is_pair}
    features = [name for name in result.best.features if name not in pairs]
    selected_count, candidate_count = len(features), significance.candidate_count
    limit = f"{alpha:g} * selected / {candidate_count:,} candidates"
    if selected_count:
        level = FalseDiscoveryControl(candidate_count).list_limits(alpha, features)[0]
        limit = (
            f"{level:.3g} ({alpha:g} * {selected_count:,} selected / {candidate_count:,} "
            f"candidate{'s' * (candidate_count != 1)})"
        )
    has_tested_kept_feature = significance.prespecified and not significance.exempt
    return f"{limit}, or {alpha:g} if it is kept" if has_tested_kept_feature else limit


def iter_rule_notes(result: SearchResult) -> Iterator[str]:
    """Yield how the rule adapted the fits or tests to overdispersion and to grouped rows."""
    space, significance = result.space, result.space.significance
    if (scale := space.fit_options.scale) is not None:
        noun = "proportions" if space.family.has_trials else "counts"
        yield (
            f"The {noun} are overdispersed, so the tests and the score use a scale of {scale:.3g} "
            f"({space.model_family.name})."
        )
    if space.has_group_effect:
        yield "Every model has a random intercept for groups. Predictions are for a typical group."
    if isinstance(significance, FalseDiscoveryControl) and significance.design_effects:
        yield (
            "Rows in one group are correlated and the models have no random intercept, so each "
            "feature's limit on the p-value is tightened by its design effect."
        )


def describe_study_rule(rule: str) -> str:
    """Name the ``rule`` that all searches of a study used."""
    return f"The searches used the {rule} rule."


def list_method_rule_notes(rules: Mapping[str, str]) -> list[str]:
    """Name the rule of each search in a study. ``rules`` is keyed by method label."""
    return [f"{label} used the {rule} rule." for label, rule in rules.items()]
