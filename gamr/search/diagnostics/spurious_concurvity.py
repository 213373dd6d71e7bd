"""Detection of features that would improve the best subset, but for spurious concurvity."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from gamr._utils.text import format_count, format_list
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.diagnostics.concurvity_analysis import (
    ConcurvityAnalysis,
    diagnose_concurvity,
    find_max_admissible_k,
)
from gamr.search.diagnostics.neighborhood import UnconstrainedNeighborhood
from gamr.search.findings import SpuriousConcurvity
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset, add_features
from gamr.search.tuning import MAX_BLOCKED_MOVES


def find_spurious_concurvity(
    context: SearchContext, constraints: Constraints
) -> tuple[SpuriousConcurvity, ...]:
    """Diagnose the additions and swaps that would improve the best subset in ``context``."""
    space, resources, evaluations = context.space, context.resources, context.evaluations
    feasible, limit = constraints.sort_feasible(evaluations.values()), constraints.max_concurvity
    if constraints.measure != "worst" or limit == 1 or not feasible:
        return ()
    neighborhood = UnconstrainedNeighborhood(context, constraints, feasible[0])
    findings: dict[int, SpuriousConcurvity] = {}
    chance_subsets: list[Subset] = []
    for feature, subset in neighborhood.find_blocked_moves()[:MAX_BLOCKED_MOVES]:
        if feature in findings:
            continue
        analysis = ConcurvityAnalysis.from_subset(
            resources, subset, evaluations.get(subset), constraints.concurvity_scope
        )
        diagnosis = diagnose_concurvity(analysis, limit)
        if diagnosis is None or not neighborhood.is_improvement(subset):
            continue
        rows, threshold = diagnosis.extreme_rows, None
        if diagnosis.involves_chance:
            reduced = replace(analysis, excluded_rows=rows) if rows else analysis
            threshold = reduced.compute_permutation_threshold(int(reduced.worst.argmax()))
        findings[feature] = SpuriousConcurvity(
            feature=space.candidates[feature].name,
            concurvity=float(analysis.worst.max()),
            n_rows=space.n_rows,
            rows=space.data.get_row_labels(rows),
            chance=threshold,
        )
        if not rows:
            chance_subsets.append(subset)
    k = _find_common_k(resources, constraints, chance_subsets) if chance_subsets else None
    ordered = (findings[feature] for feature in sorted(findings))
    return tuple(finding if finding.rows else replace(finding, k=k) for finding in ordered)


def _find_common_k(
    resources: SearchResources, constraints: Constraints, subsets: Sequence[Subset]
) -> int | None:
    """Return a ``k`` at which the union of ``subsets`` is admissible, or else each by itself."""
    union = add_features((), *chain(*subsets))
    if k := find_max_admissible_k(resources, constraints, union):
        return k
    sizes = (find_max_admissible_k(resources, constraints, subset) for subset in subsets)
    return min(filter(None, sizes), default=None)


def describe_spurious_concurvity(findings: Sequence[SpuriousConcurvity], k: int) -> Iterator[str]:
    """Yield one note for all ``findings`` caused by chance at ``k``, and one for each other."""
    if by_chance := [finding for finding in findings if not finding.rows]:
        highest = max(by_chance, key=lambda finding: finding.concurvity)
        if highest.k is None:
            advice = "Use more rows or fewer features, or raise max_concurvity."
        else:
            advice = f"Try k={highest.k}." if highest.k < k else "Try a fixed k (grow_k=False)."
        yield (
            f"Too few rows for this k: {', '.join(finding.feature for finding in by_chance)} "
            f"would probably improve the answer, but concurvity would be {highest.concurvity:.3f}, "
            f"and on {format_count(highest.n_rows, 'row')} shuffled columns reach "
            f"{highest.chance:.3f}. {advice}"
        )
    for finding in findings:
        if finding.rows:
            outcome = "within the limit" if finding.chance is None else "at chance level"
            yield (
                f"Extreme rows: {finding.feature} would probably improve the answer, but "
                f"concurvity would be {finding.concurvity:.3f}. Without "
                f"{format_row_labels(finding.rows)} it is {outcome}. Check the values there."
            )


def format_row_labels(labels: Sequence[Hashable]) -> str:
    """Format ``labels`` as "row 3" or "rows 3, 8"."""
    items = (label if isinstance(label, int) else str(label) for label in labels)
    return f"{'rows' if len(labels) > 1 else 'row'} {format_list(items)}"
