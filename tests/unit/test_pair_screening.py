"""The screen that chooses which pairs become candidates."""

import numpy as np
import pandas as pd
import pytest
from interaction_recovery import SCENARIOS, generate_table
from scipy.special import expit, softmax

from gamr.data.dataset import validate_dataset
from gamr.data.survival import to_survival_frame
from gamr.search.config import ModelOptions, SearchConfig
from gamr.search.context import SearchContext
from gamr.search.interactions import screening
from gamr.search.space_builder import build_configured_space


def screen_table(X, y, selected=(), count=6, config=None, **dataset_options):
    """Return the names of the pairs and joint pairs, and the number screened."""
    config = config or SearchConfig()
    space = build_configured_space(validate_dataset(X, y, **dataset_options), config)
    context = SearchContext(space, config)
    [best] = context.evaluate_subsets([space.find_subset(selected)])
    result = screening.screen_pairs(context, best, count)
    pairs, joint_pairs = (
        list(map(space.get_names, items)) for items in (result.pairs, result.joint_pairs)
    )
    return pairs, joint_pairs, result.screened_count


def generate_columns(row_count=400, column_count=4, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x"), rng


@pytest.mark.parametrize("name", ["numeric", "mixed", "categorical", "no_main_effects"])
def test_planted_pair_ranks_first_among_correlated_features(name):
    X, y = generate_table(0, SCENARIOS[name], "gaussian")
    pairs, joint_pairs, screened_count = screen_table(X, y, ["x0", "x1", "x2", "g0"])
    assert (pairs[0], joint_pairs, screened_count) == (SCENARIOS[name].pair, [], 11 * 10 // 2)


@pytest.mark.parametrize("family", ["binomial", "nb", "multinom", "ocat", "cox.ph"])
def test_pair_is_found_in_each_family(family):
    X, rng = generate_columns()
    eta = X.x0 + np.tanh(X.x1) * X.x3 * 1.5
    cumulative = softmax(np.column_stack([0 * eta, X.x0, eta]), axis=1).cumsum(axis=1)
    times = rng.exponential(np.exp(-eta))
    y = {
        "binomial": rng.binomial(1, expit(eta)),
        "nb": rng.poisson(rng.gamma(5, np.exp(eta / 2))),
        "multinom": (rng.random((len(X), 1)) > cumulative).sum(axis=1),
        "ocat": np.digitize(eta + rng.logistic(size=len(X)), [-1, 1]),
        "cox.ph": to_survival_frame(pd.DataFrame({"event": X.index % 5 > 0, "time": times})),
    }[family]
    config = SearchConfig(model=ModelOptions(family))
    pairs, _, _ = screen_table(X, y, ["x0"], config=config, allow_matrix_target=True)
    assert pairs[0] == ("x1", "x3")


def test_unequal_variances_give_no_pair():
    X, rng = generate_columns(1000)
    y = X.x0 + (0.1 + (X.x1 * X.x2) ** 2) * rng.normal(size=len(X))
    assert screen_table(X, y, ["x0"])[:2] == ([], [])


def test_omitted_main_effect_gives_no_pair():
    X, rng = generate_columns()
    X["x2"] = X.x0 + X.x1 + 0.3 * X.x2  # Its square contains x0 * x1.
    y = X.x2**2 + rng.normal(size=len(X))
    assert screen_table(X, y, ["x0", "x1"])[:2] == ([], [])


def test_substitutes_of_a_strong_pair_do_not_displace_a_weak_pair():
    X, rng = generate_columns(600, 6)
    X[["x1", "x2", "x3"]] = X[["x1", "x2", "x3"]].add(X.x0 * 0.7, axis=0)
    y = 3 * X.x0 * X.x1 + 0.8 * X.x4 * X.x5 + rng.normal(size=len(X))
    assert screen_table(X, y, count=2)[0] == [("x0", "x1"), ("x4", "x5")]


def test_columns_that_exceed_the_limit_together_are_a_joint_pair():
    X, rng = generate_columns(600)
    X["x1"] = X.x0 + 0.6 * X.x1  # The squared correlation is 0.74.
    y = np.tanh(X.x0) * (X.x1 - X.x0) * 3 + rng.normal(size=len(X))
    pairs, joint_pairs, _ = screen_table(X, y, ["x0"])
    assert joint_pairs == [("x0", "x1")]
    assert ("x0", "x1") not in pairs


@pytest.mark.parametrize(("slope", "expected"), [(1, [("x0", "x1")]), (0, [])])
def test_excluded_column_is_in_a_joint_pair_only_if_it_has_an_effect(slope, expected):
    X, rng = generate_columns(600)
    X["x1"] = X.x0 + 0.6 * X.x1
    y = 2 * X.x0 + slope * X.x1 + rng.normal(size=len(X))
    assert screen_table(X, y, ["x0"])[1] == expected


@pytest.mark.parametrize(
    "config",
    [
        SearchConfig(model=ModelOptions(monotone={"x0": "increasing"})),
        SearchConfig().with_constraints(exclude=["x0"]),
        SearchConfig(treatment=["x0"]),
    ],
    ids=["monotone", "exclude", "treatment"],
)
def test_constrained_feature_is_in_no_pair(config):
    X, rng = generate_columns()
    y = X.x0 * X.x1 + X.x2 * X.x3 + rng.normal(size=len(X))
    assert screen_table(X, y, config=config) == ([("x2", "x3")], [], 3)


@pytest.mark.parametrize("fitter", ["gam", "bam"])  # Only gam has a random intercept.
def test_correlated_rows_in_groups_give_no_pair(fitter):
    X, rng = generate_columns(40, 6)
    groups = np.repeat(X.index, 15)
    X = X.loc[groups].reset_index(drop=True)
    X[["x4", "x5"]] = rng.normal(size=(len(X), 2))
    y = rng.normal(size=40)[groups] + 0.7 * X.x4 * X.x5 + rng.normal(size=len(X))
    config = SearchConfig(model=ModelOptions(fitter=fitter))
    assert screen_table(X, y, config=config, groups=groups)[0][0] == ("x4", "x5")
    additive_y = y - 0.7 * X.x4 * X.x5
    assert screen_table(X, additive_y, config=config, groups=groups)[0] == []


def test_missing_values_and_many_levels():
    X, rng = generate_columns(800)
    codes = rng.geometric(0.15, len(X))
    X["level"] = pd.Series(codes).astype(str) + "th"
    y = X.x0 * np.where(codes % 2, 1, -1) + rng.normal(size=len(X))
    X.loc[::10, "x0"] = np.nan
    assert screen_table(X, y, missing="indicator")[0][0] == ("x0", "level")


def test_limits_on_rows_features_and_tests(monkeypatch):
    monkeypatch.setattr(screening, "MAX_SCREENED_ROWS", 300)
    monkeypatch.setattr(screening, "MAX_SCREENED_FEATURES", 20)
    monkeypatch.setattr(screening, "MAX_TESTED_CELLS", 0)
    monkeypatch.setattr(screening, "MIN_TESTED_PAIRS", 3)
    X, rng = generate_columns(600, 25)
    y = X.x23 + X.x24 + X.x23 * X.x24 + rng.normal(size=len(X))
    assert screen_table(X, y, ["x23"]) == ([("x23", "x24")], [], 20 * 19 // 2)


def test_one_feature_has_no_pairs():
    X, rng = generate_columns(100, 1)
    assert screen_table(X, X.x0 + rng.normal(size=len(X)), ["x0"]) == ([], [], 0)
