"""One counterfactual fit in an explanation."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from math import nan

from gamr.search.basis_size import BasisSizePolicy
from gamr.search.constraints import Constraints, ConstraintViolation, ViolationKind
from gamr.search.evaluation import Evaluation

SCENARIO_COLUMNS = [
    *("features", "score", "feasible", "reason", "left_out_rows"),
    *("term", "k", "p_value", "concurvity", "chance"),
]


@dataclass(frozen=True, slots=True)
class Scenario:
    """An ``evaluation`` that was fitted under ``basis_size`` and tested against ``constraints``.

    Attributes
    ----------
    permutation_thresholds : mapping
        The concurvity that some terms reach when they are permuted, by label.
    excluded_rows : tuple
        The labels of the rows that were not fitted.
    proven : bool
        Whether the subset is the proven best of a further search.
    max_interactions : int or None
        The search's ``interactions``, if the subset may exceed it.
    """

    evaluation: Evaluation
    constraints: Constraints
    basis_size: BasisSizePolicy
    permutation_thresholds: Mapping[str, float] = field(default_factory=dict)
    excluded_rows: tuple[Hashable, ...] = ()
    proven: bool = False
    max_interactions: int | None = None

    @property
    def infeasibility(self) -> str | None:
        """The reason why the subset is infeasible or too large; None if it is neither."""
        reason = self.constraints.describe_infeasibility(self.evaluation)
        size, count = len(self.evaluation.columns), len(self.evaluation.interaction_names)
        if reason:
            return reason
        if not self.constraints.allows_size(size):
            return f"it has {size} features, and max_features is {self.constraints.max_features}"
        if self.max_interactions is not None and count > self.max_interactions:
            return f"it has {count} pairs, and interactions is {self.max_interactions}"
        return None

    @property
    def violations(self) -> list[ConstraintViolation]:
        """All violations, by kind and then by decreasing size."""
        return self.constraints.find_violations(self.evaluation)

    @property
    def concurvity_violations(self) -> list[ConstraintViolation]:
        """The violations of ``max_concurvity``, the largest first."""
        return [item for item in self.violations if item.kind is ViolationKind.CONCURVITY]

    @property
    def max_concurvity(self) -> float:
        """The highest concurvity of any constrained term."""
        return self.evaluation.get_max_concurvity(self.constraints.measure)

    def list_rows(self) -> list[tuple[object, ...]]:
        """Return the ``SCENARIO_COLUMNS`` of each term, or one row if there are no terms."""
        evaluation, reason = self.evaluation, self.infeasibility
        shared = evaluation.features, evaluation.score, reason is None, reason, self.excluded_rows
        term_rows: list[tuple[object, ...]] = [
            (
                term.label,
                term.k,
                term.p_value,
                term.get_concurvity(self.constraints.measure),
                self.permutation_thresholds.get(term.label, nan),
            )
            for term in evaluation.terms
        ]
        return [(*shared, *row) for row in term_rows or [(None, None, nan, nan, nan)]]
