"""The inputs that all strategies share."""

from dataclasses import dataclass

from gamr.search.cache import EvaluationCache
from gamr.search.constraints import Constraints
from gamr.search.deadline import Deadline
from gamr.search.evaluation import Dispersion, Evaluation
from gamr.search.pruning import SubsetPruner
from gamr.search.resources import SearchResources
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset
from gamr.search.surrogate.estimator import Surrogate
from gamr.search.surrogate.problem import create_problem


@dataclass(frozen=True, eq=False)
class SearchState:
    """One search under ``constraints``. A strategy's output is what it adds to ``cache``."""

    resources: SearchResources
    cache: EvaluationCache
    constraints: Constraints
    pruner: SubsetPruner
    deadline: Deadline

    @property
    def space(self) -> SearchSpace:
        """The space that is searched."""
        return self.resources.space

    @property
    def kept(self) -> Subset:
        """The features that every subset must contain."""
        return self.space.find_with_ancestors(self.constraints.keep)

    def list_feasible(self) -> list[Evaluation]:
        """Return the feasible evaluations so far, the best first."""
        return self.constraints.sort_feasible(self.cache.evaluations.values())

    def create_surrogate(self, subset: Subset, dispersion: Dispersion | None = None) -> Surrogate:
        """Return a surrogate that is linearized at the fit of ``subset`` with ``dispersion``."""
        problem = create_problem(self.resources, subset, dispersion)
        return Surrogate(self.resources, self.constraints, self.pruner, problem)
