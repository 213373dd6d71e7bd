"""The surrogate's results."""

from dataclasses import dataclass
from math import inf

from gamr._utils.typing import FloatArray
from gamr.search.subsets import Neighborhood


@dataclass(frozen=True, slots=True)
class SurrogateEstimate:
    """The approximate score and feasibility of a subset.

    Attributes
    ----------
    normalized_violation : float
        The largest violation of a constraint, in units of the surrogate's tolerance for it.
    satisfies_other_constraints : bool
        Whether every constraint besides significance appears to hold.
    """

    score: float
    normalized_violation: float
    satisfies_other_constraints: bool = False

    @property
    def sort_key(self) -> tuple[float, float]:
        """Sorts the best last: by smaller violation, then by score."""
        return -max(self.normalized_violation, 0), self.score

    @property
    def appears_feasible(self) -> bool:
        """Whether the estimate violates no constraint."""
        return self.normalized_violation <= 0

    @property
    def is_within_tolerance(self) -> bool:
        """Whether mgcv might find the subset feasible."""
        return self.normalized_violation <= 1


INFEASIBLE_ESTIMATE = SurrogateEstimate(-inf, inf)


@dataclass(frozen=True, eq=False)
class NeighborScores:
    """Approximate scores in ``neighborhood``, at the smoothing parameters of its subset.

    Attributes
    ----------
    remainder_scores : ndarray of shape (n_remainders,)
        The score of the subset, then of the subset without each member.
    addition_scores : ndarray of shape (n_remainders, n_candidates)
        The score of each remainder with each candidate; -inf if that is invalid or pruned.
    """

    neighborhood: Neighborhood
    remainder_scores: FloatArray
    addition_scores: FloatArray
