"""Descriptions of a search's pairs and joint terms, for its text summary and its page."""

from collections.abc import Iterator

from gamr._utils.text import format_count, join_names
from gamr.search.result import SearchResult
from gamr.search.significance import Significance


def iter_composition_lines(result: SearchResult) -> Iterator[str]:
    """Yield the selected pairs and joint terms, as lines of the text summary."""
    pairs, joint_terms = _list_selected_names(result)
    if pairs or (result.config.interactions and not result.interactions):
        yield f"Interactions: {', '.join(pairs) or 'none'}"
    if joint_terms:
        yield f"Joint terms: {'; '.join(joint_terms)}"


def describe_composition(result: SearchResult) -> str:
    """Return the selected pairs and joint terms as a clause to follow the columns, or ""."""
    clauses = [
        f"the {noun}{'s' * (len(names) > 1)} {join_names(names, len(names))}"
        for noun, names in zip(
            ("interaction", "joint term"), _list_selected_names(result), strict=True
        )
        if names
    ]
    return f", with {' and '.join(clauses)}" if clauses else ""


def describe_screening(result: SearchResult) -> str | None:
    """Return which pairs were candidates, and so what a proof or a bound covers."""
    if not result.config.interactions:
        return None
    names = result.space.get_names(result.space.interaction_indices)
    screened = format_count(result.screened_pair_count, "pair")
    outcome = f"Of {screened}, the screening made {join_names(names, len(names)) or 'none'} "
    outcome += "candidates." if len(names) > 1 else "a candidate."
    if result.upper_bound is None:
        return outcome
    subject = "proof" if result.proven else "bound"
    if not names:
        return f"{outcome} The {subject} covers only the sets without a pair."
    count = min(result.config.interactions, len(names))
    pairs = f"at most {count} of these" if len(names) > 1 else "or without it"
    return f"{outcome} The {subject} covers the sets with {pairs}, and no other pair."


def describe_pair_limits(result: SearchResult) -> str | None:
    """Return the limits on the selected interactions; None if there are none."""
    if not (names := result.best.interaction_names):
        return None
    alpha, significance = result.constraints.alpha, result.space.significance
    unadjusted = Significance(
        interactions=significance.interactions, screened_count=significance.screened_count
    )
    limit = f"{unadjusted.list_limits(alpha, names)[0]:.3g}"
    if alpha < 1:
        limit += (
            f" ({alpha:g} * {len(names):,} selected / "
            f"{format_count(result.screened_pair_count, 'pair')})"
        )
    sentence = f"Each interaction needs p <= {limit}."
    if not result.pairs:
        return sentence
    return (
        f"{sentence} A pair's main effects are not tested, and its concurvity is measured after "
        "projecting them out."
    )


def _list_selected_names(result: SearchResult) -> tuple[list[str], list[str]]:
    """Return the names of the selected pairs, and of the selected joint terms."""
    candidates = [result.space.candidates[index] for index in result.best.subset]
    return (
        [candidate.name for candidate in candidates if candidate.is_pair],
        [candidate.name for candidate in candidates if candidate.is_joint],
    )
