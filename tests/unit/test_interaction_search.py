"""The search over a space with pairs and joint terms."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from gamr._execution.checkpoint import open_checkpoint
from gamr._execution.runner import TaskRunner
from gamr.data.dataset import validate_dataset
from gamr.errors import InputError
from gamr.search.api import run_search
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.candidate import Composition
from gamr.search.config import ModelOptions, SearchConfig, SearchOptions
from gamr.search.constraints import Constraints
from gamr.search.context import SearchContext
from gamr.search.deadline import Deadline
from gamr.search.evaluation import get_fitted_terms
from gamr.search.pruning import SubsetPruner
from gamr.search.significance import FalseDiscoveryControl
from gamr.search.space_builder import build_configured_space
from gamr.search.strategies.branch_and_bound import BranchAndBound

ROW_COUNT = 300


def search(X, y, **parameters):
    config = SearchConfig(random_state=0, **parameters)
    return run_search(validate_dataset(X, y), config, TaskRunner())


@pytest.fixture(scope="module")
def products():
    """Neither a nor b has an effect by itself, but each has one with another column."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROW_COUNT, 5)), columns=list("abcde"))
    y = 3 * X["a"] * X["b"] + X["c"] + X["c"] * X["d"] + rng.normal(0, 0.3, ROW_COUNT)
    return X, y


@pytest.fixture(scope="module")
def surface():
    """The target depends on two columns with the correlation 0.9."""
    rng = np.random.default_rng(1)
    lon, noise, z, unused = rng.normal(size=(4, ROW_COUNT))
    X = pd.DataFrame({"lon": lon, "z": z, "lat": 0.9 * lon + 0.44 * noise, "unused": unused})
    return X, z + np.sin(lon) * noise * 2 + noise + rng.normal(0, 0.3, ROW_COUNT)


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_pairs_are_found_without_main_effects(products, rule):
    result = search(*products, interactions=2, rule=rule, basis_size=BasisSizePolicy(5))
    assert result.interactions == [("a", "b"), ("c", "d")]
    assert result.selected == list("abcd")
    assert result.screened_pair_count == 10


def test_interactions_and_max_features_limit_the_subset(products):
    assert search(*products, interactions=1).interactions == [("a", "b")]
    result = search(*products, interactions=2, constraints=Constraints(max_features=2))
    assert result.best.features == ("a", "b", "a:b")


@pytest.mark.parametrize(
    "parameters", [{"holdout": 0.3}, {"options": SearchOptions(subsample=200)}]
)
def test_samples_of_rows_run_both_stages(products, parameters):
    result = search(*products, interactions=1, **parameters)
    assert result.interactions == [("a", "b")]
    if result.holdout:  # The additive part is 0.33 of a variance of 1.53, and a:b is 1.
        assert result.holdout.score > 0.7


def test_joint_term_replaces_its_columns(surface):
    constraints = Constraints(keep=["lat"])
    result = search(*surface, joint=[("lon", "lat")], constraints=constraints, holdout=0.3)
    assert result.space.feature_names == ["lon,lat", "z", "unused"]
    assert result.selected == list(result.holdout.selected) == ["lon", "z", "lat"]
    assert (result.interactions, result.joint) == ([], [("lon", "lat")])


def test_search_offers_a_joint_term_for_redundant_columns(surface):
    result = search(*surface, interactions=1)
    assert result.best.features == ("z", "lon,lat")
    assert result.interactions == [("lon", "lat")]
    assert not result.space.is_valid_subset(result.space.find_subset(["lon", "lon,lat"]))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"interactions": -1}, "interactions"),
        ({"joint": ["lon", "lat"]}, "list of tuples"),
        ({"joint": [("lon", "absent")]}, "absent"),
        ({"joint": [("lon", "group")]}, "categorical"),
        ({"joint": [("lon", "lat"), ("lat", "z")]}, "no other term"),
        ({"joint": [("lon", "lat")], "treatment": "z"}, "both treatment and joint"),
    ],
)
def test_invalid_parameters_are_rejected(surface, parameters, message):
    X, y = surface
    with pytest.raises(InputError, match=message):
        search(X.assign(group=np.resize(list("uvw"), ROW_COUNT)), y, **parameters)


def test_limit_of_a_pair_counts_the_screened_pairs():
    interactions = {"a:b": ("a", "b"), "a:c": ("a", "c")}
    control = FalseDiscoveryControl(10, interactions=interactions, screened_count=45)
    features = ["a", "b", "d", "a:b"]
    assert control.list_limits(0.1, features) == pytest.approx([0.03, 0.03, 0.03, 0.1 / 45])
    assert control.list_exempt(features) == {"a", "b"}


def test_concurvity_of_a_product_is_its_partial_r_squared():
    rng = np.random.default_rng(2)
    a, noise = rng.normal(size=(2, ROW_COUNT))
    b = (a + rng.normal(size=ROW_COUNT) > 1).astype(float)
    X = pd.DataFrame({"a": a, "b": b, "c": a * b + 3 * noise})
    config = SearchConfig()
    dataset = validate_dataset(X, rng.normal(size=ROW_COUNT))
    composition = Composition(pairs=(("a", "b"),), max_interactions=1, screened_count=3)
    space = build_configured_space(dataset, config).compose(composition)
    [evaluation] = SearchContext(space, config).evaluate_subsets([(0, 1, 2, 3)])
    design, product = np.column_stack([np.ones(ROW_COUNT), X]), a * b
    partial, full = (np.linalg.lstsq(design[:, :stop], product)[1].item() for stop in (3, 4))
    assert evaluation.terms[-1].worst == pytest.approx(1 - full / partial)


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_pruner_and_evaluator_measure_the_same_concurvity(rule):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROW_COUNT, 2)), columns=["a", "b"])
    X["b"] += 0.4 * X["a"]
    X["f"], X["g"] = rng.choice(list("uvw"), (2, ROW_COUNT))
    y = np.sin(9 * X["a"]) + X["b"] + rng.normal(0, 0.1, ROW_COUNT)
    X.loc[:20, "b"] = np.nan
    config = SearchConfig(rule=rule, basis_size=BasisSizePolicy(5))
    pairs = (("a", "b"), ("b", "f"), ("f", "g"))
    space = build_configured_space(validate_dataset(X, y, missing="indicator"), config)
    space = space.compose(Composition(pairs=pairs, max_interactions=3, screened_count=6))
    context = SearchContext(space, config)
    [evaluation] = context.evaluate_subsets([tuple(range(7))])
    assert evaluation.basis_sizes["a"] > 5
    pruner = SubsetPruner(context.resources, config.constraints)
    actual = pruner.compute_worst_concurvity(get_fitted_terms(space, evaluation))
    expected = np.nan_to_num([term.worst for term in evaluation.terms])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_proof_equals_brute_force(surface, rule):
    X, y = surface
    options = SearchOptions(exact=True)
    config = SearchConfig(rule=rule, options=options, basis_size=BasisSizePolicy(4, grow_k=False))
    dataset = validate_dataset(X, y + X["z"] * X["unused"])
    composition = Composition(
        pairs=(("z", "unused"), ("lon", "z")),
        joint_pairs=(("lon", "lat"),),
        max_interactions=2,
        screened_count=6,
    )
    space = build_configured_space(dataset, config).compose(composition)
    subsets = (item for size in range(1, 8) for item in combinations(range(7), size))
    evaluations = SearchContext(space, config).evaluate_subsets(
        filter(space.is_valid_subset, subsets)
    )
    expected = config.constraints.sort_feasible(evaluations)[0]
    context = SearchContext(space, config)
    state = context.create_state(config.constraints, Deadline.from_time_limit(None))
    assert BranchAndBound(state).run_search() is None
    assert state.list_feasible()[0].subset == expected.subset
    result = run_search(dataset, replace(config, interactions=2), TaskRunner())
    assert result.proven
    assert result.best.features == expected.features


def test_interaction_is_not_mistaken_for_overdispersion(products):
    X, _ = products
    y = np.random.default_rng(4).poisson(np.exp(1.5 + 1.5 * X["a"] * X["b"]))
    model = ModelOptions(family="poisson")
    assert search(X, y, model=model).space.fit_options.scale > 2
    for parameters in ({"interactions": 1}, {"joint": [("a", "b")]}):
        result = search(X, y, model=model, **parameters)
        assert result.selected == ["a", "b"]
        assert result.space.fit_options.scale is None


def test_strong_pair_does_not_mask_a_weak_feature(products):
    X, _ = products
    y = 10 * X["a"] * X["b"] + 0.2 * X["e"] + np.random.default_rng(5).normal(0, 0.2, ROW_COUNT)
    assert search(X, y, interactions=1).best.features == ("a", "b", "e", "a:b")


def test_checkpoint_restores_both_stages(products, tmp_path, caplog):
    dataset, config = validate_dataset(*products), SearchConfig(interactions=1, random_state=0)
    histories = []
    for _ in range(2):
        caplog.clear()
        with (
            caplog.at_level("DEBUG", "gamr"),
            open_checkpoint(tmp_path / "search.db", 0) as (checkpoint, _),
        ):
            result = run_search(dataset, config, TaskRunner(checkpoint=checkpoint))
        histories.append(result.tabulate_history())
    assert "gamr.search.evaluator" not in {record.name for record in caplog.records}
    assert result.selected == list("abc")
    pd.testing.assert_frame_equal(*histories)
