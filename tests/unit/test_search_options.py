"""Base terms, missing values, monotone constraints and min_gain in both searches."""

import numpy as np
import pandas as pd
import pytest
from generated import list_all_subsets
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import gamr
from gamr import ExactSearch, GAMClassifier, GAMRegressor, HybridSearch, InputError
from gamr.data.dataset import validate_dataset
from gamr.datasets import make_scorecard, make_survey
from gamr.search.evaluator import SubsetEvaluator
from gamr.search.space_builder import build_configured_space

ROW_COUNT = 300


def generate_data(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((ROW_COUNT, 4)), columns=list("abcd"))
    X["c"] = X["a"] + rng.normal(0, 0.25, ROW_COUNT)
    X["site"] = rng.choice([f"s{i}" for i in range(12)], ROW_COUNT)
    level = X["site"].str[1:].astype(int) / 10
    y = np.sin(5 * X["a"]) + X["b"] + 0.3 * X["d"] + level + rng.normal(0, 0.3, ROW_COUNT)
    return X, y


OPTIONS = {
    "base": {"base": "s(d, k = 5) + site"},
    "random base": {"base": "s(site, bs = 're')"},
    "missing": {"missing": "indicator", "special_values": -9},
    "monotone": {"monotone": {"a": "decreasing", "b": "decreasing", "d": "increasing"}},
    "min_gain": {"min_gain": 0.03},
}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("name", OPTIONS)
def test_searches_match_brute_force_with_option(name, family):
    X, y = generate_data(list(OPTIONS).index(name))
    X = X if "base" in name else X.drop(columns="site")
    if family == "binomial":
        y = y > y.median()
    if name == "missing":
        X.loc[:59, ["a", "d"]], X.loc[50:79, "b"] = np.nan, -9
    parameters = OPTIONS[name] | {"k": 6, "grow_k": False, "random_state": 0}

    exact = ExactSearch(**parameters).fit(X, y)

    config = exact.build_config()
    space = build_configured_space(validate_dataset(X, y, missing=exact.missing), config)
    evaluator = SubsetEvaluator(space, config.basis_size, compute_gains=name == "min_gain")
    evaluations = map(evaluator.evaluate_subset, list_all_subsets(space))
    best = config.constraints.sort_feasible(evaluations)[0]
    assert exact.proven_
    assert (exact.selected_, exact.score_) == (list(best.features), pytest.approx(best.score))
    assert HybridSearch(**parameters).fit(X, y).selected_ == list(best.features)
    terms = exact.terms_.set_index("term")["edf"]
    assert_allclose(exact.model_.edf_[terms.index], terms, atol=2e-3)


def test_scorecard_search_selects_causes_and_missing_indicator():
    search = HybridSearch(
        missing="indicator",
        special_values={"enquiries": -999},
        monotone={"arrears": "increasing"},
        k=5,
        grow_k=False,
        alpha=0.001,
        min_gain=0.002,
        random_state=0,
    ).fit(*make_scorecard(6000, 10, random_state=0))
    value_p_value, indicator_p_value = search.terms_.query("feature == 'file_age'")["p_value"]

    causes = ["utilisation", "income", "age", "arrears", "enquiries", "purpose", "file_age"]
    assert search.selected_ == causes
    assert indicator_p_value < 1e-6 < 0.01 < value_p_value


def test_survey_search_selects_site_level_cause():
    X, y = make_survey(n_sites=120, n_visits=4, random_state=0)
    base = "s(lon, lat, k = 10) + s(site, bs = 're')"
    search = HybridSearch("nb", base=base, k=5, alpha=0.01, random_state=0)
    search.fit(X, y, groups=X["site"])

    assert search.selected_ == ["canopy", "temperature"]
    assert list(search.terms_["term"][:2]) == ["s(lon,lat)", "s(site)"]
    assert search.explain("shade").cause == "redundant"
    assert "base terms" in search.explain("site").sentence
    new = X.head(3).assign(site="never seen")
    expected = np.exp(search.model_.contributions(X.head(3)).drop(columns="s(site)").sum(axis=1))
    assert_allclose(search.predict(new, exclude="site"), expected)
    assert_allclose(search.predict(new.drop(columns="site"), exclude="s(site)"), expected)
    assert_allclose(search.predict(new), expected)


def test_random_effect_score_matches_plain_mgcv(tmp_path, rscript):
    X, y = generate_data(0)
    X.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)
    search = HybridSearch(rule="paper", base="s(site, bs='re')", grow_k=False, random_state=0)
    script = """
        d <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE)
        ml <- function(formula) mgcv::gam(formula, data = d, method = "ML")$gcv.ubre
        gain <- ml(y ~ s(site, bs = "re")) - ml(y ~ s(site, bs = "re") + s(a) + s(b))
        cat(1 - exp(-2 * (gain - 4) / nrow(d)))"""
    search.fit(X[["a", "b", "site"]], y)
    assert search.score_ == pytest.approx(float(rscript(script, path)), abs=1e-5)


def test_random_effect_accepts_numeric_codes_in_factor():
    X, y = generate_data(0)
    numbered = X.assign(site=X["site"].str[1:].astype(int))
    by_name = GAMRegressor(base="s(site, bs='re')").fit(X, y)
    by_number = GAMRegressor(base="s(factor(site), bs='re')").fit(numbered, y)
    assert_allclose(by_number.predict(numbered), by_name.predict(X), atol=1e-5)


@pytest.mark.parametrize("name", ["base", "random base", "missing", "monotone"])
def test_r_script_reproduces_search_model(name, rscript, tmp_path):
    X, y = generate_data(0)
    X = X if "base" in name else X.drop(columns="site")
    X.loc[:59, "a"], X.loc[50:79, "b"] = np.nan, -9
    rng = np.random.default_rng(0)
    weights, offset = rng.integers(1, 4, ROW_COUNT), rng.normal(0, 0.1, ROW_COUNT)
    search = HybridSearch(**OPTIONS["missing"] | OPTIONS[name], k=4, grow_k=False, random_state=0)
    model = search.fit(X, y, weights, offset).model_
    model.to_r_script(path := tmp_path / "fit.R")

    code = """
        invisible(capture.output(source(commandArgs(TRUE))))
        cat(sprintf("%.17g", c(sum(model$edf), fitted(model))))"""
    edf, *fitted = map(float, rscript(code, path).split())

    assert "a missing" in model.edf_
    assert edf == pytest.approx(1 + search.terms_["edf"].sum(), abs=5e-3)
    assert_allclose(fitted, search.predict(X, offset), atol=1e-6)


def test_base_terms_count_towards_concurvity_but_are_unconstrained():
    X, y = generate_data(0)
    X["copy"], X["noise"] = X["a"] ** 2, np.random.default_rng(1).random(ROW_COUNT)
    search = HybridSearch(base="s(a) + s(c) + noise", random_state=0).fit(X, y)

    assert "b" in search.selected_
    assert "copy" not in search.selected_
    assert "The base terms are enough" in search.explain("copy").sentence
    checked_features = gamr.omitted_variable_check(search).table["feature"].tolist()
    assert checked_features == [*search.selected_, "noise", "a", "c"]


def test_no_feasible_subset_fits_base_terms():
    X, y = generate_data(0)
    with pytest.warns(gamr.GamrWarning, match="No feasible set"):
        search = HybridSearch(rule="paper", base="s(a)", alpha=1e-300).fit(X[["a", "d"]], y)
    assert list(search.model_.edf_.index) == ["(Intercept)", "s(a)"]
    assert search.score_ == pytest.approx(search.model_.adjusted_r2_, abs=1e-6)


def test_gain_equals_score_decrease_without_feature():
    X, y = generate_data(0)
    X = X[["a", "b", "d"]]
    search = HybridSearch(rule="paper", min_gain=0, grow_k=False, alpha=0.5, random_state=0).fit(
        X, y
    )
    gains = search.terms_.set_index("feature")["gain"]

    decreases = [
        search.score_ - GAMRegressor().fit(X.drop(columns=c), y).adjusted_r2_ for c in "abd"
    ]
    assert_allclose(gains, decreases, atol=1e-6)
    search.set_params(min_gain=1.01 * gains["d"]).fit(X, y)
    assert search.selected_ == ["a", "b"]
    assert search.explain("d").cause == "too little gain"


@pytest.mark.parametrize(
    ("model", "transform_target"),
    [
        (GAMRegressor(), lambda y: y),
        (GAMRegressor(family="Gamma"), lambda y: np.exp(y / 3)),
        (GAMRegressor(family="nb"), lambda y: np.round(np.exp(y))),
        (GAMClassifier(), lambda y: y > 1),
    ],
    ids=["gaussian", "inverse link", "nb", "binomial"],
)
@pytest.mark.parametrize("direction", ["increasing", "decreasing"])
def test_monotone_curve_is_monotone_on_fine_grid(model, transform_target, direction):
    X, y = generate_data(0)
    X = X[["a", "b"]].assign(three=np.ceil(3 * X["d"]), four=np.ceil(4 * X["c"].rank() / ROW_COUNT))
    model.set_params(monotone=dict.fromkeys(X, direction)).fit(X, transform_target(y))

    for name in X:
        grid = X.median().to_frame().T.loc[[0] * 2000]
        grid[name] = np.linspace(X[name].min() - 0.05, X[name].max() + 0.05, 2000)
        mean = (
            model.predict_proba(grid)[:, 1] if hasattr(model, "classes_") else model.predict(grid)
        )
        assert (np.diff(mean) * (1 if direction == "increasing" else -1)).min() > -1e-9
    assert model.deviance_ <= model.null_deviance_ * (1 + 1e-6)
    assert model.deviance_ == pytest.approx((model.residuals() ** 2).sum())


def test_monotone_constraint_against_data_gives_flat_curve():
    X, y = generate_data(0)
    X, y = X[["a", "b"]], y + X["b"]
    constrained = GAMRegressor(monotone={"b": "decreasing"}).fit(X, y)

    assert_allclose(constrained.contributions(X)["s(b)"], 0, atol=1e-8)
    assert_allclose(constrained.predict(X), GAMRegressor().fit(X[["a"]], y).predict(X), atol=2e-3)


def test_monotone_fit_deviance_and_significance():
    X, y = generate_data(3)
    model = GAMClassifier(monotone={"a": "decreasing"}).fit(X[["a", "b"]], y > 1)
    assert model.deviance_ == pytest.approx(2 * ROW_COUNT * log_loss(y > 1, model.predict_proba(X)))
    assert model.summary().terms["p_value"][0] < 1e-6


def test_monotone_p_value_controls_type_one_error():
    rng = np.random.default_rng(0)
    model = GAMRegressor(monotone={"x0": "increasing"}, k=6)
    fits = (model.fit(rng.random((100, 1)), rng.normal(size=100)) for _ in range(60))
    assert sum(fit.summary().terms["p_value"][0] < 0.1 for fit in fits) <= 9


def test_bam_search_matches_gam():
    X, y = make_scorecard(6000, 10, random_state=0)
    parameters = {"missing": "indicator", "special_values": -999, "alpha": 0.001, "random_state": 0}
    search = HybridSearch(rule="paper", fitter="bam", **parameters).fit(X, y)

    assert "file_age" in search.selected_
    assert search.model_.fitter == "bam"
    assert "bam" in str(search.summary())
    by_gam = GAMClassifier(missing="indicator", special_values=-999).fit(search.transform(X), y)
    explained = 1 - by_gam.deviance_ / by_gam.null_deviance_ * 5999 / (6000 - by_gam.edf_.sum())
    assert search.score_ == pytest.approx(explained, abs=1e-3)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"base": "s(lon)"}, "base names 'lon', which is not a column"),
        ({"base": "1"}, "names no column"),
        ({"base": "s(a) + system('id')"}, "may not call 'system'"),
        ({"base": "s(a, bs = 're')"}, "'a' is not categorical"),
        ({"base": "s(a, b, bs = 'fs')"}, "'b' is not categorical"),
        ({"base": "s(a) + offset(log(b - 2))"}, "no finite value"),
        ({"base": "s(a)", "special_values": {"a": 0.5}}, "'a' is in base"),
        ({"monotone": {"site": "increasing"}}, "'site' cannot be monotone"),
        ({"monotone": {"a": "increasing"}, "base": "s(a)"}, "'a', which is in base"),
        ({"monotone": {"a": "up"}}, "'increasing', 'decreasing'"),
        ({"monotone": {"aa": "increasing"}}, "Did you mean 'a'"),
        ({"monotone": {"a": "increasing"}, "fitter": "bam"}, "bam can"),
        ({"special_values": {"a": "none"}}, "own type"),
    ],
)
@pytest.mark.parametrize("cls", [HybridSearch, GAMRegressor])
def test_invalid_option_combination_raises(cls, parameters, message):
    X, y = generate_data(0)
    X.loc[0, "a"] = 0.5
    with pytest.raises(InputError, match=message):
        cls(**parameters).fit(X, y)
