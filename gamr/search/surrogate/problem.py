"""The choice of the linearized problem that suits a family."""

from gamr.search.evaluation import Dispersion
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.surrogate.irls import LinearizedProblem
from gamr.search.surrogate.stacked import StackedProblem

type Problem = LinearizedProblem | StackedProblem


def create_problem(
    resources: SearchResources, subset: Subset, dispersion: Dispersion | None = None
) -> Problem:
    """Linearize the family of ``resources`` at the fit of ``subset`` with ``dispersion``."""
    if resources.space.family.predictor_count > 1:
        return StackedProblem(resources, subset)
    return LinearizedProblem(resources, subset, dispersion)
