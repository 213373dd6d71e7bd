"""The pruner rejects only subsets that are infeasible."""

from dataclasses import replace

import numpy as np
import pytest
from generated import generate_problem, list_all_subsets
from timing import PROBLEMS

from gamr.data.dataset import validate_dataset
from gamr.search.config import SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.pruning import SubsetPruner
from gamr.search.space_builder import build_search_space
from gamr.search.subsets import remove_feature


def create_pruner(space, constraints):
    return SubsetPruner(SearchContext(space, SearchConfig()).resources, constraints)


@pytest.mark.parametrize("seed", [0, 2, 6, 12, 18, 24, 30, 36])
def test_pruner_admits_every_feasible_subset(seed):
    case = replace(generate_problem(seed, n_features=5, max_rows=400), constraint_arguments={})
    space, evaluations = case.build_space(), case.evaluate_all_subsets()
    concurvities = [max(term.worst for term in evaluation.terms) for evaluation in evaluations]
    positive = [value for value in concurvities if value > 0]
    # A limit that a subset meets exactly exposes rounding errors.
    for limit in np.quantile(positive, [0.2, 0.5, 0.8], method="nearest"):
        constraints = Constraints(max_concurvity=limit, alpha=1)
        pruner = create_pruner(space, constraints)
        feasible = [evaluation.subset for evaluation in constraints.sort_feasible(evaluations)]
        assert all(map(pruner.is_subset_admissible, feasible))
        assert not all(pruner.is_subset_admissible(item.subset) for item in evaluations)
        for subset in feasible:
            for member in subset:
                neighborhood = space.list_neighbors(remove_feature(subset, member))
                assert pruner.compute_move_mask(neighborhood)[0, member]


@pytest.mark.parametrize("seed", range(3))
def test_pruner_rejects_moves_excluded_by_move_mask(seed):
    space = generate_problem(seed, n_features=12).build_space()
    pruner = create_pruner(space, Constraints())
    subset = pruner.repair_subset(tuple(range(8)), protected=(0,))
    assert pruner.is_subset_admissible(subset)
    assert 0 in subset
    neighborhood = space.list_neighbors(subset)
    masked = np.argwhere(~pruner.compute_move_mask(neighborhood)).tolist()
    neighbors = [
        neighborhood.get_neighbor(row, added) for row, added in masked if added not in subset
    ]
    assert neighbors
    assert not any(map(pruner.is_subset_admissible, neighbors))


def test_pruner_admits_103_subsets_of_concrete(shared):
    space = build_search_space(validate_dataset(*PROBLEMS["concrete"].load_data(shared)))
    pruner, subsets = create_pruner(space, Constraints()), list_all_subsets(space)
    assert len(subsets) == 255
    assert sum(map(pruner.is_subset_admissible, subsets)) == 103
