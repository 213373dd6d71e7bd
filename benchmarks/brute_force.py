"""Compare both searches with brute force on generated problems.

python benchmarks/brute_force.py [--first 100] [--count 60] [--features 6] [--ill-conditioned]
    [--rule paper]
"""

from collections import Counter
from dataclasses import replace

import click
import numpy as np
from generated import (
    GeneratedProblem,
    generate_ill_conditioned_problem,
    generate_problem,
    list_all_subsets,
)
from joblib import Parallel, delayed

from gamr.errors import InputError
from gamr.search.config import RULE_NAMES
from gamr.search.context import SearchContext
from gamr.search.deadline import Deadline
from gamr.search.evaluation import Evaluation, get_fitted_terms
from gamr.search.pruning import ProofPruner
from gamr.search.strategies.bounds import ScoreBounds
from gamr.search.strategies.branch_and_bound import BranchAndBound
from gamr.search.surrogate.irls import LinearizedProblem

GUIDED_PROPERTY = "the guided search finds the optimum"

type Outcome = tuple[dict[str, bool], dict[str, bool]]
"""The checks that must hold for a problem, and its properties, by description."""


def check_problem(problem: GeneratedProblem) -> Outcome:
    """Compare the searches of ``problem`` with the evaluations of all its subsets."""
    config, constraints = problem.config, problem.config.constraints
    context = SearchContext(problem.build_space(), config)
    result = context.search(np.random.default_rng(0))
    evaluations = context.evaluate_subsets(list_all_subsets(context.space))
    feasible = constraints.sort_feasible(evaluations)

    # A new context has no incumbent, so branch and bound must find the optimum itself.
    space = context.space
    state = SearchContext(space, config).create_state(constraints, Deadline())
    open_bound = BranchAndBound(state).run_search()
    resources = state.resources
    pruner = ProofPruner(resources, constraints)
    bounds = [
        ScoreBounds(resources, LinearizedProblem(resources, subset))
        for subset in {(), result.best.subset}
    ]

    def has_optimum(found: list[Evaluation]) -> bool:
        # Evaluations contain NaN, so equal ones do not compare equal.
        return [item.sort_key for item in found[:1]] == [item.sort_key for item in feasible[:1]]

    def has_valid_bounds(evaluation: Evaluation) -> bool:
        fitted = get_fitted_terms(space, evaluation)
        spans = fitted, config.basis_size.maximize_k(fitted)
        size = len(evaluation.subset)
        return all(
            item.compute_bound(span, 1, min_features=size) >= evaluation.score
            for item in bounds
            for span in spans
        )

    checks = {
        "branch and bound finds the optimum": has_optimum(state.list_feasible()),
        "only a failed fit leaves the proof open": open_bound is None
        or any(map(constraints.is_inconclusive, evaluations)),
        "every subset's bound holds": all(
            has_valid_bounds(evaluation) for evaluation in evaluations if evaluation.terms
        ),
        "no feasible subset is pruned": all(
            pruner.is_subset_admissible(evaluation.subset) for evaluation in feasible
        ),
    }
    arguments = (*problem.fit_arguments, *problem.constraint_arguments, *problem.properties)
    sizes = feasible[0].basis_sizes.values() if feasible else ()
    return checks, {
        "the proof is complete": open_bound is None,
        GUIDED_PROPERTY: has_optimum(result.feasible),
        "(with a feasible subset)": bool(feasible),
        "(a larger k in the optimum)": any(k > config.basis_size.k for k in sizes),
        **{f"(with {name})": True for name in arguments if name != "measure"},
    }


def check_seed(seed: int, n_features: int, is_ill_conditioned: bool, rule: str) -> Outcome:
    """Check the problem of ``seed``, unless the search refuses its input."""
    generate = generate_ill_conditioned_problem if is_ill_conditioned else generate_problem
    try:
        return check_problem(replace(generate(seed, n_features), rule=rule))
    except InputError as error:
        click.echo(f"Seed {seed} is refused: {error}")
        return {}, {"(refused with an InputError)": True}


@click.command(help=__doc__)
@click.option("--first", default=100, help="The first seed.")
@click.option("--count", default=60, help="The number of problems.")
@click.option("--features", default=6, help="The number of features in each.")
@click.option("--ill-conditioned", is_flag=True, help="Add base terms, weights and outliers.")
@click.option("--rule", default="adaptive", type=click.Choice(RULE_NAMES))
@click.option("--jobs", default=-1, help="The number of processes.")
def main(
    first: int, count: int, features: int, ill_conditioned: bool, rule: str, jobs: int
) -> None:
    """Print each failed check, and the totals."""
    seeds = range(first, first + count)
    totals: Counter[str] = Counter()
    outcomes = Parallel(jobs, return_as="generator")(
        delayed(check_seed)(seed, features, ill_conditioned, rule) for seed in seeds
    )
    for seed, (checks, properties) in zip(seeds, outcomes, strict=True):
        totals.update({label: int(value) for label, value in (checks | properties).items()})
        failed = [label for label, has_passed in checks.items() if not has_passed]
        outcome = f"FAILED: {'; '.join(failed)}." if failed else "done."
        is_missed = not properties.get(GUIDED_PROPERTY, True)
        click.echo(f"Seed {seed}: {outcome}" + " The guided search missed the optimum." * is_missed)
    for label, total in totals.items():
        click.echo(f"{total:4} of {count}: {label}")


if __name__ == "__main__":
    main()
