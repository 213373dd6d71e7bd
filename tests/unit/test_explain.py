"""Explanations, and the two causes of spurious concurvity."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from gamr import ExactSearch, HybridSearch
from gamr.cli.main import main
from gamr.data.dataset import validate_dataset
from gamr.datasets import make_concurvity
from gamr.errors import GamrWarning, InputError
from gamr.search.config import SearchConfig
from gamr.search.context import SearchContext
from gamr.search.diagnostics.concurvity_analysis import ConcurvityAnalysis, diagnose_concurvity
from gamr.search.diagnostics.exclusion import tabulate_exclusions
from gamr.search.space_builder import build_search_space


def fit_search(X, y, **parameters):
    return HybridSearch(random_state=0, **parameters).fit(X, y)


def fit_paper_search(X, y, **parameters):
    return fit_search(X, y, rule="paper", **parameters)


def generate_few_rows(seed=0, n_rows=100):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(n_rows, 5)), columns=list("abcde"))
    return X, np.sin(3 * X).sum(axis=1) + rng.normal(0, 0.2, n_rows)


def generate_extreme_rows(rows=(17,), n_rows=400, n_columns=3):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, n_columns)), columns=list("abcde")[:n_columns])
    X.loc[list(rows), ["a", "b"]] = 30
    return X, np.tanh(X).sum(axis=1) + rng.normal(0, 0.3, n_rows)


def analyze_full_model(X, y):
    context = SearchContext(build_search_space(validate_dataset(X, y)), SearchConfig())
    return ConcurvityAnalysis.from_subset(context.resources, tuple(range(X.shape[1])))


def get_scenario_table(explanation, name):
    return explanation.table.query("scenario == @name").set_index("term")


def get_first_excluded(fitted):
    return next(name for name in fitted.feature_names_in_ if name not in fitted.selected_)


@pytest.fixture(scope="module")
def concrete(shared):
    X = pd.read_csv(shared / "data" / "concrete_train.csv")
    y = X.pop("CompressiveStrength")
    table = pd.read_csv(shared / "reference" / "concrete_subsets.csv", index_col="subset")
    return fit_paper_search(X, y), table


@pytest.fixture(scope="module")
def simulated():
    X, y = make_concurvity(400, random_state=0)
    noise = np.random.default_rng(1).uniform(size=400)
    return X[["X1", "X3", "X5"]].assign(noise=noise, constant=1), y


@pytest.mark.parametrize("feature", ["Superplasticizer", "FlyAsh", "Water"])
def test_scenarios_match_reference_table(concrete, feature):
    fitted, reference = concrete
    explanation = fitted.explain(feature)
    for _, rows in explanation.table.groupby("scenario"):
        expected = reference.loc["+".join(rows["features"].iloc[0])]
        assert_allclose(rows["score"], expected["score"], atol=1e-6)
        assert rows["concurvity"].max() == pytest.approx(expected["max_worst"], abs=1e-6)
        assert "+".join(map(str, rows["k"])) == expected["k"]
        assert (rows["feasible"] == expected["feasible"]).all()

    feasible = reference[reference["feasible"]]
    alternatives = feasible[feasible.index.str.contains(feature) != (feature in fitted.selected_)]
    names, score = alternatives["score"].idxmax().replace("+", ", "), alternatives["score"].max()
    assert f"it is {names}, which scores {score:.4f}." in explanation.sentence


def test_explain_names_redundant_pair_and_substitute(concrete):
    fitted, reference = concrete
    explanation = fitted.explain("Superplasticizer")
    added = reference.loc["Cement+BlastFurnaceSlag+Water+Superplasticizer+Age"]
    pair = reference.loc["Water+Superplasticizer"]
    assert explanation.cause == "redundant"
    for phrase in (
        f"rises from 0.8558 to {added['score']:.4f}",
        f"but s(Superplasticizer) has concurvity {added['max_worst']:.3g}, above 0.5",
        f"beside Water alone, s(Superplasticizer) has concurvity {pair['max_worst']:.3g},",
    ):
        assert phrase in explanation.sentence
    assert "Superplasticizer could replace it" in fitted.explain("Water").sentence
    assert fitted.artefacts_ == []


def test_smallest_group_is_minimal(concrete):
    fitted, reference = concrete
    group = get_scenario_table(fitted.explain("FlyAsh"), "smallest group")["features"].iloc[0]
    assert len(group) == 3
    for others in combinations(fitted.selected_, len(group) - 2):
        names = [name for name in fitted.feature_names_in_ if name in {*others, "FlyAsh"}]
        assert reference.loc["+".join(names), "max_worst"] <= 0.5


def test_explain_each_column_kind_after_unpickling(simulated):
    fitted = pickle.loads(pickle.dumps(ExactSearch().fit(*simulated)))
    evaluation_count = len(fitted.result_.evaluations)
    explanations = {name: fitted.explain(name) for name in simulated[0]}
    assert {name: explanation.cause for name, explanation in explanations.items()} == {
        "X1": "chosen",
        "X3": "redundant",
        "X5": "chosen",
        "noise": "not significant",
        "constant": "set aside",
    }
    assert "The best set with it is X1, X3," in str(explanations["X3"])
    assert "It has no substitute" in str(explanations["X1"])
    assert fitted.set_aside_["constant"] in str(explanations["constant"])
    assert list(explanations["constant"].table["reason"]) == [fitted.set_aside_["constant"]]
    assert len(fitted.result_.evaluations) == evaluation_count
    assert fitted.artefacts_ == []
    with pytest.raises(InputError, match="Did you mean 'noise'"):
        fitted.explain("Nose")


def test_explain_keep_max_features_and_lower_score(simulated):
    fitted = fit_search(*simulated, keep="X5", max_features=1)
    assert fitted.explain("X5").cause == "kept"
    assert fitted.explain("X1").cause == "max_features"
    assert "max_features is 1" in fitted.explain("X1").sentence
    X, y = simulated
    # Each row is repeated with both values of the indicator, so it explains nothing.
    repeated = pd.concat(X[["X1", "X5"]].assign(noise=flag) for flag in (0, 1))
    lenient = fit_search(repeated, pd.concat([y, y + 1e-3]), alpha=1)
    assert lenient.explain("noise").cause == "lower score"


@pytest.mark.parametrize("measure", ["observed", "estimate"])
def test_explain_uses_configured_measure(simulated, measure):
    explanation = fit_search(*simulated, measure=measure, keep="X5").explain("X3")
    [term] = (t for t in explanation.scenarios["added"].evaluation.terms if t.feature == "X3")
    assert get_scenario_table(explanation, "added").loc["s(X3)", "concurvity"] == getattr(
        term, measure
    )
    assert "beside X5 alone" in explanation.sentence


def test_explain_with_empty_selection(simulated):
    X, y = simulated
    with pytest.warns(GamrWarning, match="No feasible set"):
        fitted = fit_search(X[["noise"]], y)
    assert "No feasible set was found with it. The term" in fitted.explain("noise").sentence


def test_explanation_escapes_feature_name(simulated):
    X, y = simulated
    name = "<script>\x1b[31m"
    explanation = fit_search(X[["X1"]].set_axis([name], axis=1), y).explain(name)
    assert "<script>" not in explanation._repr_html_()
    assert "&lt;script&gt;" in explanation._repr_html_()
    assert "\x1b" not in str(explanation)


@pytest.mark.parametrize("seed", range(4))
def test_chance_concurvity_suggests_effective_k(seed):
    X, y = generate_few_rows(seed)
    fitted = fit_paper_search(X, y)
    assert [finding.feature for finding in fitted.artefacts_] == sorted({*X} - {*fitted.selected_})
    k = fitted.artefacts_[0].k
    assert f"Try k={k}." in str(fitted.summary())
    assert fit_paper_search(X, y, k=k).selected_ == list(X)

    explanation = fitted.explain(get_first_excluded(fitted))
    assert explanation.cause == "too few rows"
    assert "redundant" not in explanation.sentence
    smaller = explanation.scenarios["smaller k"]
    assert f"With k={smaller.basis_size.k} " in explanation.sentence
    refitted = fit_paper_search(X[list(smaller.evaluation.features)], y, k=smaller.basis_size.k)
    assert explanation.feature in refitted.selected_
    assert refitted.score_ == pytest.approx(smaller.evaluation.score)


def test_permutation_threshold_matches_mgcv(rscript, tmp_path):
    X, y = generate_few_rows()
    X.to_csv(path := tmp_path / "data.csv", index=False)
    script = """
        suppressMessages(library(mgcv))
        d <- read.csv(commandArgs(TRUE))
        bases <- lapply(d, function(x) smoothCon(s(x), data.frame(x), absorb.cons = TRUE)[[1]]$X)
        others <- do.call(cbind, bases[-1])
        set.seed(1)
        cat(quantile(replicate(1000, cancor(bases$a[sample(100), ], others)$cor[1]^2), 0.98))"""
    expected = float(rscript(script, path))
    assert analyze_full_model(X, y).compute_permutation_threshold(0) == pytest.approx(
        expected, abs=0.04
    )


@pytest.mark.parametrize("n_rows", [50, 100])
def test_redundancy_on_few_rows_is_not_diagnosed_as_chance(n_rows):
    X, y = generate_few_rows(n_rows=n_rows)
    X["e"] = X["a"] + np.random.default_rng(1).normal(0, 0.05, n_rows)
    assert diagnose_concurvity(analyze_full_model(X, y), 0.5) is None


def test_redundancy_with_extreme_row_is_not_diagnosed_as_spurious():
    X, y = generate_extreme_rows()
    X["b"] = X["a"] + np.random.default_rng(1).normal(0, 0.3, len(X))
    assert diagnose_concurvity(analyze_full_model(X, y), 0.5) is None


def test_concurvity_without_rows_matches_canonical_correlation():
    analysis = analyze_full_model(*generate_few_rows())
    reduced = ConcurvityAnalysis(analysis.bases, analysis.sized_terms, excluded_rows=(3, 40, 41))
    blocks = analysis.bases.get_design(analysis.sized_terms).blocks
    kept = [
        np.delete(block.evaluate_functions(slice(None)), reduced.excluded_rows, axis=1).T
        for block in blocks
    ]
    own, others = (np.linalg.qr(m - m.mean(axis=0))[0] for m in (kept[0], np.hstack(kept[1:])))
    assert reduced.worst[0] == pytest.approx(np.linalg.norm(own.T @ others, 2) ** 2, abs=1e-5)


@pytest.mark.parametrize("rows", [(17,), (5, 17, 300)])
def test_extreme_rows_are_reported_by_label(rows):
    X, y = generate_extreme_rows(rows)
    X.index = [f"id{i}" for i in range(len(X))]
    X.iloc[2, 2] = np.nan
    labels = {f"id{i}" for i in rows}
    fitted = fit_search(X, y, missing="drop")
    [finding] = fitted.artefacts_
    assert set(finding.rows) == labels
    assert all(repr(label) in str(fitted.summary()) for label in labels)

    explanation = fitted.explain(finding.feature)
    assert explanation.cause == "extreme rows"
    assert "redundant" not in explanation.sentence
    assert all(repr(label) in explanation.sentence for label in labels)
    clean = fit_search(X.drop(index=list(labels)), y.drop(index=list(rows)), missing="drop")
    without_rows = get_scenario_table(explanation, "without rows")
    assert_allclose(without_rows["score"], clean.score_)
    assert_allclose(without_rows["concurvity"], clean.terms_["concurvity"], atol=1e-8)


def test_diagnosis_with_extreme_row_and_chance():
    X, y = generate_extreme_rows(n_rows=90, n_columns=5)
    analysis = analyze_full_model(X, y)
    diagnosis = diagnose_concurvity(analysis, 0.5)
    encoded = build_search_space(validate_dataset(X, y)).data
    assert encoded.get_row_labels(diagnosis.extreme_rows) == (17,)
    assert diagnosis.involves_chance


def test_spurious_concurvity_without_gain_is_not_reported():
    X, _ = generate_extreme_rows()
    y = np.tanh(X["a"]) + X["c"] + np.random.default_rng(2).normal(0, 0.3, len(X))
    fitted = fit_search(X, y)
    assert fitted.selected_ == ["a", "c"]
    assert fitted.artefacts_ == []


def test_spurious_concurvity_with_binary_target_and_subsample():
    X, y = generate_extreme_rows()
    for fitted in fit_paper_search(X, y > 0), fit_search(X, y, subsample=390):
        assert [finding.rows for finding in fitted.artefacts_] == [(17,)]


@pytest.mark.parametrize("generate_data", [generate_few_rows, generate_extreme_rows])
def test_spurious_concurvity_is_independent_of_row_order_and_workers(generate_data):
    X, y = generate_data()
    serial, parallel = fit_paper_search(X, y), fit_paper_search(X[::-1], y[::-1], n_jobs=2)
    assert serial.artefacts_ == parallel.artefacts_ != []


def test_cli_numbers_extreme_rows_from_one(tmp_path):
    X, y = generate_extreme_rows()
    X.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)

    def run_select(*options):
        return CliRunner().invoke(main, ["select", str(path), "--target", "y", *options])

    process = run_select("--explain", "A", "--explain", "b", "--json")
    result = json.loads(process.stdout)
    [finding] = result["artefacts"]
    assert finding["rows"] == [18]
    assert path.read_text().splitlines()[18].startswith("30.0,30.0,")
    assert "Row 1 is the first" in process.stderr
    assert {e["cause"] for e in result["explanations"]} == {"chosen", "extreme rows"}

    text = run_select("--explain", finding["feature"]).stdout
    assert "Without row 18 it is within the limit" in text
    assert f"{finding['feature']} is left out because of extreme rows" in text
    assert "no candidate" in run_select("--explain", "y").stderr
    assert "nearest names" in run_select("--explain", "z").stderr


def test_unrelated_feature_under_max_features_is_not_a_substitute():
    X, y = generate_few_rows(n_rows=300)
    fitted = fit_search(X, y, max_features=2)
    explanation = fitted.explain(fitted.selected_[0])
    assert set(explanation.scenarios["best without"].evaluation.features) - set(fitted.selected_)
    assert "It has no substitute" in explanation.sentence


def test_redundancy_in_skewed_data_exceeds_permutation_threshold(shared):
    X = pd.read_csv(shared / "data" / "pima.csv")
    y = X.pop("diabetes")
    explanation = fit_paper_search(X, y, family="binomial").explain("pregnant")
    age = get_scenario_table(explanation, "added").loc["s(age)"]
    assert explanation.cause == "redundant"
    assert age["chance"] < 0.5 < age["concurvity"]


def test_explain_aliased_category_reports_missing_p_value():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(list("uvw"), 200)})
    X["region"] = X["town"].map({"u": "north", "v": "north", "w": "south"})
    y = (X["town"] == "u") + rng.normal(0, 0.3, 200)
    sentence = fit_search(X, y).explain("region").sentence
    assert "left out as redundant" in sentence
    assert "region has no p-value" in sentence


@pytest.mark.filterwarnings("ignore:No feasible set")
@pytest.mark.parametrize(
    ("parameters", "expected_causes"),
    [
        ({}, {"redundant", "not significant", "set aside"}),
        ({"min_gain": 0.01}, {"not significant"}),
        ({"min_gain": 0.01, "alpha": 1}, {"too little gain"}),
        ({"min_gain": 0.99}, {"too little gain", "not significant"}),
        ({"max_features": 1}, {"max_features"}),
        ({"measure": "observed", "keep": "X5"}, {"redundant"}),
    ],
)
def test_exclusion_table_agrees_with_explain(simulated, parameters, expected_causes):
    fitted = fit_search(*simulated, **parameters)
    causes = tabulate_exclusions(fitted.result_).set_index("feature")["cause"].to_dict()
    excluded = [name for name in simulated[0] if name not in fitted.selected_]
    assert causes == {name: fitted.explain(name).cause for name in excluded}
    assert expected_causes <= set(causes.values())


@pytest.mark.parametrize(
    ("generate_data", "expected_cause"),
    [(generate_few_rows, "too few rows"), (generate_extreme_rows, "extreme rows")],
)
def test_exclusion_table_agrees_with_explain_on_spurious_concurvity(generate_data, expected_cause):
    fitted = fit_paper_search(*generate_data())
    table = tabulate_exclusions(fitted.result_)
    assert set(table["cause"]) == {expected_cause}
    assert {fitted.explain(name).cause for name in table["feature"]} == {expected_cause}


def test_exclusion_table_reason_matches_cause_under_min_gain(simulated):
    table = tabulate_exclusions(fit_search(*simulated, min_gain=0.01).result_)
    noise = table.set_index("feature").loc["noise"]
    assert noise["cause"] == "not significant"
    assert "With it, noise has p-value" in noise["reason"]
