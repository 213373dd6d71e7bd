"""Exclusion groups and parents, in the search space and in every strategy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated import list_all_subsets

from gamr._execution.runner import TaskRunner
from gamr.data.dataset import validate_dataset
from gamr.model.terms import Linear
from gamr.search.api import run_search
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.candidate import Candidate
from gamr.search.config import SearchConfig, SearchOptions
from gamr.search.constraints import Constraints
from gamr.search.diagnostics.explainer import explain_feature
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.space_builder import build_search_space

BASIS_SIZE = BasisSizePolicy(k=5, grow_k=False)


@pytest.fixture(scope="module")
def flat_space():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (300, 7)), columns=list("abcdefg"))
    y = X["a"] ** 2 + X["b"] + X["c"] + 0.3 * X["d"] + 2 * X["e"] + rng.normal(0, 0.3, 300)
    return build_search_space(validate_dataset(X, y))


@pytest.fixture(params=range(25))
def random_space(request, flat_space):
    """A space with random exclusion groups and acyclic parents."""
    rng = np.random.default_rng(request.param)
    names, ranks = flat_space.feature_names, rng.permutation(7)
    candidates = tuple(
        replace(
            candidate,
            exclusion_group=str(rng.integers(7)),
            parents=tuple(names[i] for i in np.flatnonzero((ranks < rank) & (rng.random(7) < 0.2))),
        )
        for candidate, rank in zip(flat_space.candidates, ranks, strict=True)
    )
    return replace(flat_space, candidates=candidates)


@pytest.fixture(scope="module")
def structured_space(flat_space):
    """Column a has two forms, b and c exclude each other, and e requires d."""
    a, b, c, d, e, *_ = flat_space.candidates
    linear_a = Candidate("linear a", (Linear.from_term(a.terms[0]),), a.exclusion_group)
    c, e = replace(c, exclusion_group=b.exclusion_group), replace(e, parents=("d",))
    return replace(flat_space, candidates=(a, linear_a, b, c, d, e))


@pytest.fixture(scope="module")
def valid_evaluations(structured_space):
    evaluator = SubsetEvaluator(structured_space, BASIS_SIZE)
    return [evaluator.evaluate_subset(item) for item in list_valid_subsets(structured_space)]


def satisfies_definition(space, subset):
    members = [space.candidates[feature] for feature in subset]
    names = {member.name for member in members}
    has_distinct_groups = len({member.exclusion_group for member in members}) == len(members)
    return has_distinct_groups and all(names >= set(member.parents) for member in members)


def list_valid_subsets(space):
    return [item for item in [(), *list_all_subsets(space)] if satisfies_definition(space, item)]


def test_every_subset_of_built_space_is_valid(flat_space):
    assert all(map(flat_space.is_valid_subset, list_all_subsets(flat_space)))


def test_is_valid_subset_matches_definition(random_space):
    for subset in list_all_subsets(random_space):
        assert random_space.is_valid_subset(subset) == satisfies_definition(random_space, subset)


def test_neighbors_are_exactly_the_valid_subsets_one_move_away(random_space):
    valid = list_valid_subsets(random_space)
    for subset in valid:
        neighborhood = random_space.list_neighbors(subset)
        scores = np.zeros(neighborhood.addition_mask.shape)
        moves = neighborhood.list_moves(scores[:, 0], scores, min_score=-1)
        expected = [
            other
            for other in valid
            if max(len(set(other) - set(subset)), len(set(subset) - set(other))) == 1
        ]
        assert sorted(neighbor for _, neighbor in moves) == sorted(expected)


def test_repair_subset_returns_valid_part_with_preferred_features(random_space):
    valid = list_valid_subsets(random_space)
    for subset in list_all_subsets(random_space):
        preferred = [item for item in valid if set(item) <= set(subset)][-1]
        repaired = random_space.repair_subset(subset, preferred)
        assert repaired in valid
        assert set(preferred) <= set(repaired) <= set(subset)


def test_insert_and_drop_feature_preserve_validity(random_space):
    valid = list_valid_subsets(random_space)
    insertable = set().union(*valid)
    for subset in valid:
        for feature in range(len(random_space.candidates)):
            inserted = random_space.insert_feature(subset, feature)
            assert inserted in valid
            assert (feature in inserted) == (feature in insertable)
            largest_part = [item for item in valid if set(item) <= set(subset) - {feature}][-1]
            assert random_space.drop_feature(subset, feature) == largest_part


def test_take_rows_drops_descendants_of_constant_candidate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": np.arange(40) < 20, "child": rng.random(40), "other": rng.random(40)})
    space = build_search_space(validate_dataset(X, rng.random(40)), sort_rows=False)
    flag, child, other = space.candidates
    space = replace(space, candidates=(flag, replace(child, parents=("flag",)), other))
    assert space.take_rows(np.arange(20)).feature_names == ["other"]


@pytest.mark.parametrize(
    "options",
    [SearchOptions(), SearchOptions(variant="paper", n_restarts=5), SearchOptions(exact=True)],
    ids=["guided", "paper", "exact"],
)
@pytest.mark.parametrize(
    "constraints",
    [
        Constraints(),
        Constraints(max_concurvity=1, alpha=1),
        Constraints(keep=["e", "linear a"], alpha=1),
        Constraints(max_features=2),
    ],
    ids=["default", "unconstrained", "keep", "max_features"],
)
def test_search_finds_best_valid_subset(structured_space, valid_evaluations, constraints, options):
    config = SearchConfig(constraints, BASIS_SIZE, options, random_state=0)

    result = run_search(structured_space, config, TaskRunner())

    assert all(satisfies_definition(structured_space, item.subset) for item in result.evaluations)
    assert result.best.features == constraints.sort_feasible(valid_evaluations)[0].features


def test_explain_fits_only_valid_subsets(structured_space):
    config = SearchConfig(basis_size=BASIS_SIZE, random_state=0)
    result = run_search(structured_space, config, TaskRunner())
    for name in structured_space.feature_names:
        for scenario in explain_feature(result, name).scenarios.values():
            assert satisfies_definition(structured_space, scenario.evaluation.subset)


def test_space_rejects_duplicate_candidate_names(flat_space):
    with pytest.raises(ValueError, match="must be unique"):
        replace(flat_space, candidates=flat_space.candidates[:1] * 2)
