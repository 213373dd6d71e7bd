"""The constraints that a feasible subset satisfies."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import inf, isnan

from gamr._utils.parameters import (
    POSITIVE_FRACTION,
    Choice,
    Constraint,
    Integer,
    Interval,
    Nullable,
    validate_parameters,
)
from gamr._utils.text import format_count
from gamr.errors import InputError
from gamr.model.concurvity import MEASURES
from gamr.model.terms import TermRole
from gamr.search.concurvity_scope import ALL_TERMS, SCOPES
from gamr.search.evaluation import Evaluation, TermResult

PARAMETER_CONSTRAINTS: dict[str, Constraint] = {
    "max_concurvity": POSITIVE_FRACTION,
    "alpha": POSITIVE_FRACTION,
    "measure": Choice(MEASURES),
    "concurvity_scope": Choice(SCOPES),
    "min_gain": Nullable(Interval(0, 1, closed="left")),
    "max_features": Nullable(Integer(1)),
}


class ViolationKind(StrEnum):
    """The statistic that violates its limit, in the order of reporting."""

    CONCURVITY = "concurvity"
    GAIN = "gain"
    P_VALUE = "p-value"
    SCORE = "score"


KIND_ORDER = {kind: index for index, kind in enumerate(ViolationKind)}


@dataclass(frozen=True, slots=True)
class ConstraintViolation:
    """A statistic of ``term`` whose ``value`` is NaN or on the wrong side of ``limit``."""

    term: TermResult
    kind: ViolationKind
    value: float
    limit: float

    def __str__(self) -> str:
        if isnan(self.value):
            return f"{self.term.label} has no {self.kind}"
        if self.kind is ViolationKind.SCORE:
            return f"its score is {self.value:.3g}, below {self.limit:.3g} without any feature"
        if self.kind is ViolationKind.GAIN:
            return f"{self.term.feature} adds {self.value:.3g} to the score, below {self.limit:g}"
        # Use enough digits to distinguish the value from the limit.
        roundings = ((f"{self.value:.{n}g}", f"{self.limit:.{n}g}") for n in range(3, 18))
        value, limit = next(pair for pair in roundings if pair[0] != pair[1])
        return f"{self.term.label} has {self.kind} {value}, above {limit}"


@dataclass(frozen=True)
class Constraints:
    """The definition of a feasible subset.

    Attributes
    ----------
    exclude : collection of str
        The features that a subset must not contain.

    The other attributes are the `HybridSearch` parameters of the same names.
    """

    max_concurvity: float = 0.5
    measure: str = "worst"
    alpha: float = 0.05
    keep: Collection[str] = ()
    max_features: int | None = None
    min_gain: float | None = None
    exclude: Collection[str] = ()
    concurvity_scope: str = ALL_TERMS

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep", parse_feature_names(self.keep, "keep"))
        validate_parameters(vars(self), PARAMETER_CONSTRAINTS)
        if not self.allows_size(len(self.keep)):
            raise InputError(
                f"keep names {format_count(len(self.keep), 'feature')}, but max_features is "
                f"{self.max_features}. Keep fewer features, or increase max_features."
            )

    def find_violations(self, evaluation: Evaluation) -> list[ConstraintViolation]:
        """Return the violations in ``evaluation``, by kind and then by decreasing size."""
        violations = [
            ConstraintViolation(term, ViolationKind.CONCURVITY, value, self.max_concurvity)
            for term in evaluation.terms
            if term.role is TermRole.FEATURE
            and not (value := term.get_concurvity(self.measure)) <= self.max_concurvity
        ]
        p_values = evaluation.compute_feature_p_values()
        features = [str(term.feature) for term, _ in p_values]
        exempt = evaluation.significance.list_exempt(features)
        limits = evaluation.significance.list_limits(self.alpha, features)
        for (term, p_value), limit in zip(p_values, limits, strict=True):
            if not (p_value <= limit or term.feature in exempt):
                violations.append(ConstraintViolation(term, ViolationKind.P_VALUE, p_value, limit))
        if self.min_gain is not None:
            violations += [
                ConstraintViolation(term, ViolationKind.GAIN, term.gain, self.min_gain)
                for term, _ in p_values
                if not (term.gain >= self.min_gain or term.feature in exempt)
            ]
        min_score = self.resolve_min_score(evaluation.base_score)
        if p_values and not violations and evaluation.score < min_score:
            term, _ = max(p_values, key=lambda item: item[1])
            return [ConstraintViolation(term, ViolationKind.SCORE, evaluation.score, min_score)]
        return sorted(violations, key=_get_violation_sort_key)

    def exceeds_concurvity(self, evaluation: Evaluation) -> bool:
        """Return whether a term of ``evaluation`` violates ``max_concurvity``."""
        violations = self.find_violations(evaluation)
        return any(violation.kind is ViolationKind.CONCURVITY for violation in violations)

    def resolve_min_score(self, base_score: float) -> float:
        """Return the lowest feasible score. ``alpha=1`` waives every test of significance."""
        return base_score if self.alpha < 1 else -inf

    def is_feasible(self, evaluation: Evaluation) -> bool:
        """Return whether ``evaluation`` has neither a failure nor a violation."""
        return not (evaluation.failure or self.find_violations(evaluation))

    def is_inconclusive(self, evaluation: Evaluation) -> bool:
        """Return whether only a failed computation keeps ``evaluation`` from being feasible."""
        if evaluation.failure:
            return evaluation.failure.is_inconclusive
        # A gain is NaN if the fit without the feature failed.
        violations = self.find_violations(evaluation)
        return bool(violations) and all(
            violation.kind is ViolationKind.GAIN and isnan(violation.value)
            for violation in violations
        )

    def describe_infeasibility(self, evaluation: Evaluation) -> str | None:
        """Return the failure or first violation of ``evaluation``, or None if it is feasible."""
        if evaluation.failure:
            return evaluation.failure.message
        return next(map(str, self.find_violations(evaluation)), None)

    def allows_size(self, feature_count: int) -> bool:
        """Return whether ``feature_count`` is within ``max_features``."""
        return self.max_features is None or feature_count <= self.max_features

    def allows_features(
        self, names: Collection[str], columns: Collection[str] | None = None
    ) -> bool:
        """Return whether ``names`` is not empty and satisfies keep, exclude and max_features.

        ``columns`` are those that ``names`` read, by default the same. max_features counts them.
        """
        columns = names if columns is None else columns
        members = {*names, *columns}
        return (
            len(names) > 0
            and self.allows_size(len(columns))
            and members.issuperset(self.keep)
            and members.isdisjoint(self.exclude)
        )

    def allows_evaluation(self, evaluation: Evaluation) -> bool:
        """Return `allows_features` for the subset of ``evaluation``."""
        return self.allows_features(evaluation.features, evaluation.columns)

    def sort_feasible(self, evaluations: Iterable[Evaluation]) -> list[Evaluation]:
        """Return the allowed and feasible ``evaluations``, the best first."""
        feasible = (
            evaluation
            for evaluation in evaluations
            if self.allows_evaluation(evaluation) and self.is_feasible(evaluation)
        )
        return sorted(feasible, key=lambda evaluation: evaluation.sort_key)


def parse_feature_names(names: object, parameter: str) -> tuple[str, ...]:
    """Return the distinct ``names``, the value of ``parameter``: None, a name, or several."""
    if names is None or isinstance(names, str):
        return () if names is None else (names,)
    if not isinstance(names, Iterable):
        raise InputError(f"{parameter} must be a column name or a list of them, not {names!r}.")
    return tuple(dict.fromkeys(map(str, names)))


def _get_violation_sort_key(violation: ConstraintViolation) -> tuple[int, float]:
    return KIND_ORDER[violation.kind], -abs(violation.value - violation.limit)
