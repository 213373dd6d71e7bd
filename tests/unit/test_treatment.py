"""Searches with ``treatment``: double selection, the three estimates, and their presentation."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone

import gamr
from gamr import ExactSearch, HybridSearch, InputError
from gamr.search.context import SearchContext
from tests.command_line import run_gamr

MODELS = ["unadjusted", "as selected", "fully adjusted"]


def generate_table(row_count=300, effect=0.0, confounding=1.0, seed=0):
    """Return a table whose ``dose`` is a noisy sine of ``season``, and a target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(row_count, 3)), columns=["season", "age", "noise"])
    sine = np.sin(2 * np.pi * X["season"])
    X["dose"] = sine + rng.normal(0, 0.4, row_count)
    mean = effect * X["dose"] + confounding * sine + 2 * X["age"]
    return X, pd.Series(rng.normal(mean), name="y")


def get_selected_effect(search):
    return search.treatment_effect_.query("model == 'as selected'")


@pytest.fixture(scope="module")
def search():
    return ExactSearch(treatment="dose", random_state=0).fit(*generate_table())


def test_a_concurve_confounder_is_selected_and_marked(search):
    terms = search.terms_.set_index("feature")
    expected = {"season": "adjustment only", "age": "feature", "dose": "treatment"}
    assert terms["role"].to_dict() == expected
    assert terms.loc["season", "concurvity"] > 0.5
    assert terms.loc["dose", "p_value"] > 0.05
    assert search.adjusted_for_ == ["season", "age"]
    unadjusted, selected, _ = search.treatment_effect_.itertuples()
    assert selected.lower < 0 < selected.upper
    assert unadjusted.lower > 0


def test_the_three_estimates_match_plain_mgcv(search, rscript, tmp_path):
    X, y = generate_table()
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    dose = "dose" if "dose" in search.terms_["term"].tolist() else "s(dose)"
    code = f"""
        d <- read.csv(commandArgs(TRUE))
        new <- transform(d[c(1, 1), ], dose = quantile(d$dose, c(0.25, 0.75)))
        adjusted <- "+ s(season, k = 10, bs = 'cr', fx = TRUE) + age"
        for (terms in c("", adjusted, paste(adjusted, "+ noise"))) {{
          m <- mgcv::gam(as.formula(paste("y ~ {dose}", terms)), data = d, method = "REML")
          g <- diff(predict(m, new, type = "lpmatrix"))
          cat(sprintf("%.12g", c(g %*% coef(m), sqrt(g %*% m$Vp %*% t(g)))), "")
        }}"""
    expected = np.array(rscript(code, tmp_path / "data.csv").split(), dtype=float).reshape(3, 2)
    assert search.treatment_effect_["model"].tolist() == MODELS
    assert_allclose(search.treatment_effect_[["estimate", "se"]], expected, rtol=1e-4)


def test_the_proof_agrees_with_brute_force(search):
    result = search.result_
    subsets = [subset for size in range(1, 5) for subset in combinations(range(4), size)]
    evaluations = SearchContext(result.space, result.config).evaluate_subsets(subsets)
    assert search.proven_
    assert list(result.constraints.sort_feasible(evaluations)[0].features) == search.selected_


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_a_predictor_of_only_the_treatment_is_selected(rule):
    X, y = generate_table(confounding=0)
    search = HybridSearch(treatment="dose", rule=rule, min_gain=0.02, random_state=0).fit(X, y)
    assert search.selected_ == ["season", "age", "dose"]
    assert search.model_.edf_["s(season)"] == pytest.approx(9)
    refitted = clone(search.model_).fit(X[search.selected_], y)
    assert_allclose(refitted.predict(X), search.predict(X), atol=1e-5)


@pytest.mark.parametrize("effect", [0.5, -1.0])
def test_a_monotone_treatment_has_an_unpenalized_confounder(effect):
    search = HybridSearch(treatment="dose", monotone={"dose": "increasing"}, rule="paper")
    search.fit(*generate_table(effect=effect))
    assert search.model_.edf_["s(season)"] == pytest.approx(9, abs=0.01)
    [row] = get_selected_effect(search).itertuples()
    assert row.estimate == pytest.approx(0, abs=0.05) if effect < 0 else row.lower > 0


def test_the_r_script_reproduces_the_model(search, rscript, tmp_path):
    script = search.model_.to_r_script(tmp_path / "fit.R")
    assert "fx = TRUE" in script
    assert "s(season)" in rscript(
        "setwd(commandArgs(TRUE)); source('fit.R', echo = TRUE)", tmp_path
    )


def test_overlapping_predictors_of_the_target_are_both_selected():
    X, y = generate_table()
    X["weight"] = X["age"] + np.random.default_rng(1).normal(0, 0.15, len(X))
    search = HybridSearch(treatment="dose", keep="noise").fit(X, y + 3 * X["weight"] + X["age"])
    assert search.result_.adjustment_only == ["season", "age", "weight"]
    assert "noise" in search.selected_


def test_a_column_that_predicts_the_square_of_the_treatment_is_selected():
    X, y = generate_table()
    X["square"] = X["dose"] ** 2 + np.random.default_rng(1).normal(0, 0.2, len(X))
    assert "square" in HybridSearch(treatment="dose").fit(X, y).adjusted_for_


def test_categorical_and_several_treatments_are_not_shrunken():
    X, y = generate_table()
    rng = np.random.default_rng(1)
    X["arm"] = pd.qcut(X["noise"] + rng.normal(0, 0.3, len(X)), 6, labels=list("abcdef"))
    search = HybridSearch(treatment=["dose", "arm"]).fit(X, y + (X["arm"] == "b"))
    assert search.terms_.set_index("feature").loc["arm", "form"] == "factor"
    assert "noise" in search.adjusted_for_
    effects = get_selected_effect(search)
    assert effects["feature"].tolist() == ["dose", *["arm"] * 5]
    assert (abs(effects["estimate"] - [0, 1, 0, 0, 0, 0]) < 3 * effects["se"]).all()


@pytest.mark.parametrize("family", ["binomial", "poisson", "nb", "ocat", "multinom", "cox.ph"])
def test_each_family_recovers_a_null_effect(family):
    X, _ = generate_table()
    rng, eta = np.random.default_rng(1), np.sin(2 * np.pi * X["season"].to_numpy())
    classes = np.digitize(rng.logistic(eta), [-0.7, 0.7])
    times = {"time": rng.exponential(np.exp(-eta)), "event": rng.random(len(X)) < 0.8}
    y = {
        "binomial": rng.binomial(1, expit(eta)),
        "ocat": classes,
        "multinom": classes,
        "cox.ph": pd.DataFrame(times),
    }.get(family, rng.poisson(np.exp(eta)))
    search = HybridSearch(family, treatment="dose").fit(X[["season", "dose"]], y)
    effects = get_selected_effect(search)
    assert search.adjusted_for_ == ["season"]
    assert (abs(effects["estimate"]) < 3 * effects["se"]).all()
    assert "as selected" in str(search.summary())


@pytest.mark.parametrize(
    "function",
    [
        np.exp,
        np.square,
        np.abs,
        np.cos,
        lambda x: 1000 * x,
        lambda x: x > 0,
        lambda x: pd.cut(x, 3),
    ],
    ids=["exp", "square", "abs", "cos", "units", "threshold", "bins"],
)
def test_an_exact_function_of_the_treatment_is_rejected(function):
    X, y = generate_table()
    with pytest.raises(InputError, match="'derived' is an exact function of the treatment 'dose'"):
        HybridSearch(treatment="dose").fit(X.assign(derived=function(X["dose"])), y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"treatment": "dosis"}, "treatment.*'dosis'"),
        ({"treatment": 3}, "treatment must be a column name"),
        ({"treatment": "constant"}, "cannot be a treatment: it is constant"),
        ({"treatment": "dose", "base": "dose"}, "cannot be a treatment: it is in the base"),
        ({"treatment": "total"}, "'total' is an exact function of"),
        ({"treatment": "dose", "max_features": 1}, "max_features is 1, but treatment"),
    ],
)
def test_invalid_input_is_rejected(parameters, message):
    X, y = generate_table()
    with pytest.raises(InputError, match=message):
        HybridSearch(**parameters).fit(X.assign(constant=1, total=X["age"] + X["noise"]), y)


def test_too_many_candidates_leave_the_fully_adjusted_effect_missing():
    X, y = generate_table(row_count=60)
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 30))).add_prefix("z")
    with pytest.warns(UserWarning, match="fully adjusted effect is NaN"):
        search = HybridSearch(treatment="dose", random_state=0).fit(X.join(noise), y)
    assert search.treatment_effect_["estimate"].isna().tolist() == [False, False, True]
    assert "no fit" in str(search.summary())


def test_explain_names_the_treatment_and_its_predictors(search):
    causes = {name: search.explain(name).cause for name in ("dose", "season", "age")}
    assert causes == {"dose": "treatment", "season": "confounder", "age": "chosen"}
    assert "because it predicts the treatment" in search.explain("season").sentence


def test_the_summary_and_the_report_open_with_the_effect(search, tmp_path):
    summary = str(pickle.loads(pickle.dumps(search)).summary())
    assert summary.startswith("Effect of dose")
    search.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("fully adjusted") < page.index("The best set of features")
    assert "season (adjustment only)" in page
    for text in (summary, page):
        assert "Adjusted for: season, age." in text
        assert "must not be consequences of the treatment" in text
        assert "Adjustment only: season." in text


def test_a_saved_model_marks_its_plots(search, tmp_path):
    search.model_.save(tmp_path / "model.gamr")
    titles = [ax.get_title("left") for ax in gamr.load(tmp_path / "model.gamr").plot().axes]
    assert ["season" in title for title in titles if "adjustment only" in title] == [True]


def test_a_holdout_and_a_checkpoint_keep_the_confounder(tmp_path):
    search = HybridSearch(treatment="dose", holdout=0.25, checkpoint=tmp_path / "job")
    first, resumed = (clone(search).fit(*generate_table(confounding=0)) for _ in range(2))
    assert {"season", "dose"} <= set(first.holdout_selected_)
    pd.testing.assert_frame_equal(first.treatment_effect_, resumed.treatment_effect_)


def test_the_concurvity_path_rejects_a_treatment():
    with pytest.raises(InputError, match="cannot use treatment"):
        gamr.concurvity_path(*generate_table(), treatment="dose")


def test_the_command_line_and_a_study_file_give_the_same_effect(search, tmp_path):
    X, y = generate_table()
    X.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)
    study = tmp_path / "study.yaml"
    study.write_text("command: select\ndata: data.csv\ntarget: y\ntreatment: [dose]\n")
    for arguments in (["select", path, "--target", "y", "--treatment", "dose"], ["run", study]):
        output = json.loads(run_gamr(*arguments, "--json").stdout)
        estimates = [row["estimate"] for row in output["treatment_effect"]]
        assert_allclose(estimates, search.treatment_effect_["estimate"], rtol=1e-4)
        assert output["adjusted_for"] == ["season", "age"]


def test_chicago_keeps_the_season(shared):
    daily = pd.read_csv(shared / "analyses" / "chicago.csv").drop(columns="pm25median")
    daily = daily.assign(doy=pd.date_range("1987-01-01", periods=len(daily)).day_of_year).dropna()
    search = HybridSearch("poisson", treatment="o3median", random_state=0)
    search.fit(daily.drop(columns="death"), daily["death"])
    assert "doy" in search.adjusted_for_
    # The estimate and standard error of plain mgcv, with season, time and temperature.
    assert get_selected_effect(search)["estimate"].item() == pytest.approx(
        0.00022, abs=1.96 * 0.00417
    )


@pytest.mark.parametrize("column", ["dose", "season"])
@pytest.mark.parametrize("code", [np.nan, -999])
def test_indicator_of_treatment_or_confounder_is_rejected(column, code):
    X, y = generate_table()
    X.loc[:100, column] = code
    settings = {"missing": "indicator"} if np.isnan(code) else {"special_values": {column: code}}
    with pytest.raises(InputError, match=f"missing or special values in '{column}'"):
        HybridSearch(treatment="dose", random_state=0, **settings).fit(X, y)


def test_indicator_of_target_predictor_is_accepted():
    X, y = generate_table(effect=0.5)
    X.loc[:100, "age"] = np.nan
    search = HybridSearch(treatment="dose", missing="indicator", random_state=0).fit(X, y)
    [effect] = get_selected_effect(search).itertuples()
    assert search.adjusted_for_ == ["season", "age"]
    assert effect.lower < 0.5 * np.ptp(X["dose"].quantile([0.25, 0.75])) < effect.upper


def test_row_number_that_predicts_treatment_requires_keep():
    X, y = generate_table()
    X["season"] = X["season"].rank()
    with pytest.raises(InputError, match=r"'season' predicts the treatment 'dose'.*keep"):
        HybridSearch(treatment="dose", random_state=0).fit(X, y)
    search = HybridSearch(treatment="dose", keep="season", random_state=0).fit(X, y)
    [effect] = get_selected_effect(search).itertuples()
    assert effect.lower < 0 < effect.upper


def test_unrelated_row_number_is_listed_beside_the_effect():
    X, y = generate_table()
    X.loc[:20, "age"] = np.nan
    search = HybridSearch(treatment="dose", missing="drop", random_state=0)
    search.fit(X.assign(id=range(len(X))), y)
    assert "No model adjusts for the columns that were set aside: id." in str(search.summary())


def test_series_time_that_predicts_treatment_is_rejected():
    X, y = generate_table()
    search = HybridSearch(treatment="dose", correlation=gamr.AR1(time="season"))
    with pytest.raises(InputError, match=r"'season' predicts the treatment 'dose'.*in base"):
        search.fit(X, y)
