"""What a user sees of a search with pairs or joint terms: results, explanations and studies."""

import re

import numpy as np
import pandas as pd
import pytest

import gamr
from gamr import ExactSearch, HybridSearch
from gamr.errors import InputError
from gamr.search.diagnostics.exclusion import tabulate_exclusions

ROW_COUNT = 300


@pytest.fixture(scope="module")
def data():
    """Return a target with the pairs a:b and b:c, in which c has no main effect and d no effect."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROW_COUNT, 4)), columns=list("abcd"))
    y = X["a"] + X["b"] + 3 * X["a"] * X["b"] + 1.5 * X["b"] * X["c"]
    return X.assign(constant=1.0), y + rng.normal(0, 0.3, ROW_COUNT)


@pytest.fixture(scope="module")
def two_pairs(data):
    return ExactSearch(interactions=2, random_state=0).fit(*data)


@pytest.fixture(scope="module")
def spatial_data():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.uniform(-1, 1, (ROW_COUNT, 4)), columns=["lon", "x", "lat", "noise"])
    y = X["x"] + 2 * np.exp(-3 * (X["lon"] ** 2 + X["lat"] ** 2))
    return X, y + rng.normal(0, 0.2, ROW_COUNT)


@pytest.fixture(scope="module")
def joint_search(spatial_data):
    return HybridSearch(joint=[("lon", "lat")], random_state=0).fit(*spatial_data)


def test_results_list_columns_and_pairs_separately(data, two_pairs):
    assert two_pairs.selected_ == ["a", "b", "c"]
    assert two_pairs.interactions_ == [("a", "b"), ("b", "c")]
    assert two_pairs.get_support().tolist() == [True, True, True, False, False]
    assert list(two_pairs.transform(data[0])) == ["a", "b", "c"]
    terms = two_pairs.terms_
    assert terms["feature"].tolist() == ["a", "b", "c", "a:b", "b:c"]
    assert terms["form"].notna().all()
    best = two_pairs.history_.sort_values("score").iloc[-1]
    assert (best["features"], best["n_features"]) == (("a", "b", "c", "a:b", "b:c"), 3)


def test_summary_names_the_pairs_that_the_proof_covers(two_pairs):
    summary = str(two_pairs.summary())
    assert two_pairs.proven_ is True
    assert "Interactions: a:b, b:c" in summary
    assert re.search(r"Of 6 pairs, the screening made a:b.*b:c.* The proof covers", summary)
    assert "p <= 0.0167 (0.05 * 2 selected / 6 pairs)" in summary
    assert "p <= 0.0375 (0.05 * 3 selected / 4 candidates)" in summary


def test_report_shows_the_pairs(two_pairs, tmp_path):
    two_pairs.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "with the interactions a:b and b:c" in page
    assert "The proof covers" in page


@pytest.mark.parametrize("feature", ["a:b", "b:a", ("b", "a")])
def test_explain_accepts_a_pair_in_either_order(two_pairs, feature):
    explanation = two_pairs.explain(feature)
    assert (explanation.feature, explanation.cause) == ("a:b", "chosen")


def test_explain_identifies_a_main_effect_that_only_a_pair_needs(two_pairs):
    explanation = two_pairs.explain("c")
    assert explanation.cause == "needed by pair"
    assert "and so without b:c" in explanation.sentence
    assert two_pairs.explain("a").cause == "chosen"


def test_explain_fits_a_pair_that_the_screening_dropped(two_pairs):
    explanation = two_pairs.explain("d:a")
    assert (explanation.feature, explanation.cause) == ("a:d", "screened out")
    assert {"d", "a:d", "a:b", "b:c"} <= set(explanation.scenarios["added"].evaluation.features)
    assert two_pairs.explain("a:constant").cause == "set aside"


def test_explain_reports_a_pair_beyond_the_maximum(data):
    explanation = HybridSearch(interactions=1, random_state=0).fit(*data).explain("b:c")
    assert explanation.cause == "interactions"
    assert "it has 2 pairs, and interactions is 1" in explanation.sentence
    assert explanation.scenarios["best with"].evaluation.interaction_names == ("b:c",)


def test_a_proxy_and_its_pair_are_redundant_with_the_original(data):
    X, y = data
    X = X.assign(proxy=X["a"] + np.random.default_rng(2).normal(0, 0.2, ROW_COUNT))
    search = HybridSearch(interactions=2, random_state=0).fit(X, y)
    group = search.explain("b:proxy").scenarios["smallest group"]
    assert set(group.evaluation.features) == {"a", "b", "proxy", "a:b", "b:proxy"}
    reasons = tabulate_exclusions(search.result_).set_index("feature")["reason"]
    assert reasons["proxy"].endswith("It overlaps most with a.")


def test_a_column_with_a_colon_takes_precedence_over_the_pair(data):
    X, y = data
    search = HybridSearch(interactions=2, random_state=0).fit(X.rename(columns={"d": "a:b"}), y)
    assert search.interactions_ == [("a", "b"), ("b", "c")]
    assert search.explain("a:b").cause == "not significant"
    assert search.explain(("a", "b")).cause == "chosen"


@pytest.mark.parametrize(
    ("feature", "message"),
    [("a:e", "'e', which is not a column"), ("a:a", "not a column"), ("a,b", "not a candidate")],
)
def test_explain_rejects_an_unknown_feature(two_pairs, feature, message):
    with pytest.raises(InputError, match=message):
        two_pairs.explain(feature)


def test_a_joint_term_stands_for_its_columns(joint_search):
    assert joint_search.selected_ == ["lon", "x", "lat"]
    assert joint_search.interactions_ == []
    assert "Joint terms: lon,lat" in str(joint_search.summary())
    explanation = joint_search.explain("lat")
    assert (explanation.feature, explanation.cause) == ("lat", "chosen")
    assert explanation.sentence.startswith("lat is part of the joint term lon,lat")
    assert joint_search.explain("lat,lon").feature == "lon,lat"
    with pytest.raises(InputError, match="interactions is 0"):
        joint_search.explain("x:noise")


@pytest.mark.parametrize(
    "parameters",
    [
        {"interactions": -1},
        {"interactions": [("a", "b")]},
        {"joint": ("a", "b")},
        {"joint": [("a",)]},
        {"joint": [("a", "e")]},
        {"joint": [("a", "b"), ("b", "c")]},
    ],
)
def test_invalid_parameters_are_named(data, parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        HybridSearch(**parameters).fit(*data)


def test_stability_counts_each_pair(data):
    result = gamr.stability(*data, interactions=1, n_resamples=2, random_state=0)
    frequencies = result.table.set_index("feature")["frequency"].to_dict()
    assert frequencies == {"a": 1, "b": 1, "a:b": 1, "c": 0, "d": 0}
    assert result.sets["n_features"].tolist() == [2]


def test_omitted_variable_check_covers_pairs_and_joint_terms(two_pairs, joint_search):
    for search in (two_pairs, joint_search):
        check = gamr.omitted_variable_check(search)
        assert set(check.table["feature"]) == set(search.terms_["feature"])
        assert not check.flagged


def test_path_and_comparison_use_the_pairs(data):
    search = HybridSearch(rule="paper", k=5, interactions=2)
    path = gamr.concurvity_path(*data, search, limits=[0.5], random_state=0)
    assert "a:b" in path.table["selected"][0]
    # The noise leaves at most 0.95, and an additive model about 0.35.
    assert path.table["holdout_score"][0] > 0.8
    [row] = gamr.compare(*data, {"pairs": search}, random_state=0).table.to_dict("records")
    assert (row["selected"], row["violators"]) == (("a", "b", "c"), ())
    assert row["test_score"] > 0.8
