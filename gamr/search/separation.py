"""Detection of features that are infeasible because they nearly separate the response.

If a term can drive some fitted values to zero, its coefficients and their standard errors diverge,
and its Wald p-value approaches 1.
"""

from functools import cache

lazy from scipy.special import chdtri

from gamr._utils.text import format_list
from gamr.search.constraints import ViolationKind
from gamr.search.evaluation import Evaluation, FailureKind
from gamr.search.objective import Objective
from gamr.search.resources import SearchResources
from gamr.search.result import SearchResult
from gamr.search.surrogate.problem import create_problem
from gamr.search.tuning import SEPARATION_GAIN_EDF, SEPARATION_LEVEL, SURROGATE_SEPARATED_DEVIANCE


def compute_separation_threshold(objective: Objective, best_score: float) -> float:
    """Return the score, far above ``best_score``, at which a large p-value suggests separation."""
    return best_score + SEPARATION_GAIN_EDF * objective.compute_cost_per_edf(best_score)


def describe_separation(resources: SearchResources, result: SearchResult) -> str | None:
    """Name the features that separation appears to have excluded from ``result.best``, if any."""
    space, constraints, best = result.space, result.constraints, result.best
    if not space.family.can_separate:
        return None

    @cache
    def compute_null_deviance() -> float:
        return create_problem(resources, (), best.dispersion).null_deviance

    def is_beyond_chance(evaluation: Evaluation) -> bool:
        """Test the likelihood ratio, which separation does not invalidate."""
        # With rare events, the score charges less for one edf than noise gains by it.
        unit = space.objective.compute_cost_per_edf(best.score) / space.objective.edf_penalty
        if space.objective.is_deviance_based:
            scale = evaluation.dispersion.scale if evaluation.dispersion else 1
            unit = max(unit, scale / compute_null_deviance())
        added = (term for term in evaluation.terms if term.feature not in (None, *best.features))
        edf = max(sum(term.edf for term in added), 1)
        return bool(evaluation.score - best.score > unit * chdtri(edf, SEPARATION_LEVEL))

    # The smallest subset comes first, because a larger one may include noise.
    allowed = sorted(result.allowed, key=lambda item: (len(item.subset), item.sort_key))
    threshold = compute_separation_threshold(space.objective, best.score)
    for evaluation in (item for item in allowed if item.score > threshold and not item.failure):
        violations = constraints.find_violations(evaluation)
        # A p-value between a stricter limit and alpha is not that of a diverging coefficient.
        features = [item.term.feature for item in violations if not item.value <= constraints.alpha]
        kinds = {violation.kind for violation in violations}
        if features and kinds == {ViolationKind.P_VALUE} and is_beyond_chance(evaluation):
            unselected = [name for name in features if name not in best.features]
            return (
                f"{format_list(evaluation.features)} would score {evaluation.score:.4f}, but "
                f"{constraints.describe_infeasibility(evaluation)}. Near separation makes a strong "
                f"effect look like none, here that of {format_list(unselected or features)}: some "
                "of its values occur in one class only. If that is a rare category, merge it with "
                "another."
            )
    separating = (item for item in allowed if _separates_classes(resources, item))
    if smallest := next(separating, None):
        return (
            f"The subset {format_list(smallest.features)} has no usable fit, because it separates "
            "the classes. Check whether a column in it leaks the target."
        )
    return None


def _separates_classes(resources: SearchResources, evaluation: Evaluation) -> bool:
    """Return whether separation is the cause of a failure of ``evaluation``."""
    if not evaluation.failure or resources.space.data.classes is None:
        return False
    if not evaluation.failure.is_inconclusive:
        return evaluation.failure.kind is FailureKind.SEPARATION
    problem = create_problem(resources, evaluation.subset)
    return problem.state.deviance < SURROGATE_SEPARATED_DEVIANCE * problem.null_deviance
