"""The statistics of one fitted subset. `Constraints` decides whether they are feasible."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf, isnan, nan

from gamr.model.concurvity import MEASURES
from gamr.model.terms import SizedTerms, TermRole
from gamr.search.significance import Significance
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset


@dataclass(frozen=True, slots=True)
class TermResult:
    """The statistics of one fitted term.

    Attributes
    ----------
    feature : str or None
        None for a base term, and for a missing-value indicator that several features share.
    k : int or None
        None for a parametric term.
    gain : float
        The decrease in score if the whole feature is removed; NaN unless ``min_gain`` is set.
    worst, observed, estimate : float
        The concurvity; NaN unless ``role`` is FEATURE.
    base_concurvity : tuple of float or None
        Each of ``MEASURES`` with the base terms alone, if ``concurvity_scope`` ignores them.
    """

    feature: str | None
    column: str
    label: str
    role: TermRole
    k: int | None
    edf: float
    p_value: float
    gain: float
    worst: float
    observed: float
    estimate: float
    base_concurvity: tuple[float, ...] | None = None

    def get_concurvity(self, measure: str) -> float:
        """Return the concurvity by ``measure``: "worst", "observed" or "estimate"."""
        return {"worst": self.worst, "observed": self.observed, "estimate": self.estimate}[measure]

    def get_base_concurvity(self, measure: str) -> float:
        """Return the element of ``base_concurvity`` for ``measure``, or NaN."""
        return self.base_concurvity[MEASURES.index(measure)] if self.base_concurvity else nan


@dataclass(frozen=True, slots=True)
class Dispersion:
    """A family's estimated ``theta``, on mgcv's working scale, and its ``scale``."""

    theta: float | tuple[float, ...]
    scale: float


class FailureKind(Enum):
    """The reason why a subset has no usable fit."""

    TOO_MANY_COEFFICIENTS = auto()
    MGCV_ERROR = auto()
    NUMERICAL_DEFECT = auto()
    NON_FINITE_SCORE = auto()
    SEPARATION = auto()
    EXCLUDED_COLUMN = auto()


@dataclass(frozen=True, slots=True)
class Failure:
    """The ``kind`` of a failed evaluation, and a ``message`` that can follow "because"."""

    kind: FailureKind
    message: str

    def __str__(self) -> str:
        return self.message

    @property
    def is_inconclusive(self) -> bool:
        """Whether the computation failed, so that the subset is not known to be infeasible."""
        return self.kind in (
            FailureKind.MGCV_ERROR,
            FailureKind.NUMERICAL_DEFECT,
            FailureKind.NON_FINITE_SCORE,
        )


@dataclass(frozen=True, slots=True)
class Evaluation:
    """The final fit of one subset.

    Attributes
    ----------
    score : float
        NaN if there is no fit.
    terms : tuple of TermResult
        In the order of `SearchSpace.list_terms`; empty if there is no fit.
    dispersion : Dispersion or None
        None unless the family has a ``theta``.
    significance : Significance
        That of the search space. A checkpoint stores neither this nor ``base_score``.
    base_score : float
        The score without features, if the rule requires an improvement on it.
    composed_columns : tuple of str or None
        `columns`, if the space has joint terms or pairs. A checkpoint does not store it.
    """

    subset: Subset
    features: tuple[str, ...]
    score: float = nan
    terms: tuple[TermResult, ...] = ()
    failure: Failure | None = None
    warnings: tuple[str, ...] = ()
    dispersion: Dispersion | None = None
    significance: Significance = field(default=Significance(), repr=False)
    base_score: float = field(default=-inf, repr=False)
    composed_columns: tuple[str, ...] | None = field(default=None, repr=False, compare=False)

    @property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that ``features`` read, in column order."""
        return self.features if self.composed_columns is None else self.composed_columns

    @property
    def interaction_names(self) -> tuple[str, ...]:
        """Those of ``features`` that count towards ``interactions``."""
        return tuple(name for name in self.features if name in self.significance.interactions)

    @property
    def sort_key(self) -> tuple[float, int, Subset]:
        """Sorts the best first: by score, then by fewer features, then by column order."""
        return inf if isnan(self.score) else -self.score, len(self.subset), self.subset

    @property
    def basis_sizes(self) -> dict[str, int]:
        """The final ``k`` of each smooth, by column name."""
        return {term.column: term.k for term in self.terms if term.k}

    def get_max_concurvity(self, measure: str) -> float:
        """Return the highest concurvity by ``measure`` among the constrained terms, or NaN."""
        constrained = (term for term in self.terms if term.role is TermRole.FEATURE)
        return max((term.get_concurvity(measure) for term in constrained), default=nan)

    def compute_feature_p_values(self) -> list[tuple[TermResult, float]]:
        """Return the main term of each feature, with the joint p-value of all its terms."""
        terms_by_feature: dict[str, list[TermResult]] = {}
        for term in sorted(self.terms, key=lambda term: term.role is TermRole.MISSING_INDICATOR):
            if term.feature is not None:
                terms_by_feature.setdefault(term.feature, []).append(term)
        return [
            (terms[0], compute_joint_p_value([term.p_value for term in terms]))
            for terms in terms_by_feature.values()
        ]


def compute_joint_p_value(p_values: Sequence[float]) -> float:
    """Return the Bonferroni p-value that no term has an effect, ignoring NaN ``p_values``."""
    defined = [p_value for p_value in p_values if not isnan(p_value)]
    return min(len(defined) * min(defined), 1.0) if defined else nan


def get_fitted_terms(space: SearchSpace, evaluation: Evaluation) -> SizedTerms:
    """Return the terms of ``space`` in the final fit of ``evaluation``, each with its ``k``."""
    sizes, terms = evaluation.basis_sizes, space.list_terms(evaluation.subset)
    return tuple((term, term.resolve_k(sizes.get(term.name, 0))) for term in terms)
