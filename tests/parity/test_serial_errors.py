"""AR(1) errors in models, searches and the command line, against plain R and brute force."""

import json
import subprocess
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter

import gamr
from gamr.cli.main import main
from gamr.search.context import SearchContext

ROW_COUNT = 240
CORRELATION = gamr.AR1("day", "site")
FEATURES = ["day", "site", "line", "curve", "decoy", "noise"]


@pytest.fixture(scope="module")
def table():
    """Two series in shuffled rows. The index is the order of site and day."""
    rng = np.random.default_rng(3)

    def draw_series(rho):
        return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(2, 120))).ravel()

    frame = pd.DataFrame({"day": np.tile(np.arange(120), 2), "site": np.repeat(["a", "b"], 120)})
    frame = frame.assign(line=draw_series(0.7), curve=draw_series(0), noise=draw_series(0.9))
    frame["decoy"] = frame["line"] + 0.4 * draw_series(0.5)
    frame["y"] = frame["line"] + np.sin(2 * frame["curve"]) + 0.7 * draw_series(0.75)
    frame["count"] = rng.poisson(np.exp(2 + 0.3 * frame["y"]))
    frame["weight"] = rng.uniform(0.5, 2, ROW_COUNT)
    return frame.sample(frac=1, random_state=0)


def run_plain_r(table, directory, code):
    table.sort_index().to_csv(directory / "table.csv", index=False)
    script = f'library(mgcv); d <- read.csv("table.csv"); cat(sprintf("%.12g", {{{code}}}))'
    output = subprocess.check_output(["Rscript", "-e", script], cwd=directory, text=True)
    return np.array(output.split(), dtype=float)


@pytest.mark.parametrize(
    ("family", "target", "discrete"), [("gaussian", "y", "FALSE"), ("poisson", "count", "TRUE")]
)
def test_shuffled_rows_match_bam(table, tmp_path, family, target, discrete):
    model = gamr.GAMRegressor("line + s(curve)", family, correlation=gamr.AR1("day", "site", 0.6))
    model.fit(table, table[target], table["weight"])
    expected = run_plain_r(
        table,
        tmp_path,
        f"m <- bam({target} ~ line + s(curve), {family}, d, weight, rho = 0.6, "
        f"AR.start = day == 0, discrete = {discrete}); c(coef(m), m$std.rsd)",
    )
    actual = [*model.coef_, *model.residuals("standardized").sort_index()]
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    np.testing.assert_allclose(model.fitted_values()["observed"], table[target])
    assert model.leverage().sum() == pytest.approx(model.edf_.sum(), rel=0.02)


def test_estimated_rho_matches_gls(table, tmp_path):
    model = gamr.GAMRegressor("line + curve", correlation=CORRELATION).fit(table, table["y"])
    [expected] = run_plain_r(
        table,
        tmp_path,
        "m <- nlme::gls(y ~ line + curve, d, nlme::corAR1(form = ~ day | site)); "
        "coef(m$modelStruct$corStruct, FALSE)",
    )
    assert model.rho_ == pytest.approx(expected, abs=2e-3)
    assert "rho" in str(model.summary())


def test_model_is_saved_reported_and_exported(table, tmp_path):
    X = table[["day", "site", "line", "curve"]]
    X = X.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(X["day"], unit="D"))
    model = gamr.GAMRegressor(correlation=CORRELATION).fit(X, table["y"])
    model.save(tmp_path / "model.gamr", include_data=True)
    loaded = gamr.load(tmp_path / "model.gamr")
    assert (loaded.correlation, loaded.rho_) == (CORRELATION, model.rho_)
    np.testing.assert_allclose(loaded.predict(X[["line", "curve"]]), model.predict(X))
    loaded.report(tmp_path / "model.html")
    loaded.to_r_script(tmp_path / "fit.R")
    expected = run_plain_r(table, tmp_path, 'capture.output(source("fit.R")); coef(model)')
    np.testing.assert_allclose(model.coef_, expected, atol=1e-6)
    refit, _ = loaded.refit_without_influential(loaded.cooks_distance().nlargest(2).iloc[1])
    assert (len(refit.residuals("standardized")), refit.rho_) == (ROW_COUNT - 1, model.rho_)
    with pytest.raises(gamr.InputError, match="aic_"):
        gamr.anova(model, loaded)


def test_intercept_alone_matches_gls(table, tmp_path):
    model = gamr.GAMRegressor(correlation=gamr.AR1("day", "site", 0.5))
    model.fit(table[["day", "site"]], table["y"]).to_r_script(tmp_path / "fit.R")
    expected = run_plain_r(
        table,
        tmp_path,
        "m <- nlme::gls(y ~ 1, d, nlme::corAR1(0.5, ~ day | site, fixed = TRUE)); "
        'capture.output(source("fit.R")); c(coef(m), sqrt(vcov(m)), coef(model))',
    )
    estimate, se = model.summary().parametric.loc[0, ["estimate", "se"]]
    np.testing.assert_allclose([estimate, se, estimate], expected, rtol=1e-4)


def test_bam_takes_rho_in_row_order(table, tmp_path):
    data = table.sort_index().assign(start=lambda frame: frame["day"] == 0)
    model = gamr.bam("y ~ line + s(curve)", data, rho=0.5, AR_start="start")
    code = "coef(bam(y ~ line + s(curve), data = d, rho = 0.5, AR.start = day == 0))"
    np.testing.assert_allclose(model.coef_, run_plain_r(table, tmp_path, code), atol=1e-6)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"correlation": gamr.AR1("day")}, "duplicate times"),
        ({"correlation": gamr.AR1("site")}, "unordered labels"),
        ({"correlation": gamr.AR1("week")}, "week"),
        ({"correlation": 0.5}, "gamr.AR1"),
        ({"correlation": CORRELATION, "family": "poisson"}, "without smooths"),
    ],
)
def test_invalid_input_is_rejected(table, parameters, message):
    with pytest.raises(gamr.InputError, match=message):
        gamr.GAMRegressor("line", **parameters).fit(table, table["count"])


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_exact_search_equals_brute_force(table, rule):
    search = gamr.ExactSearch(rule=rule, correlation=CORRELATION)
    result = search.fit(table[FEATURES], table["y"], table["weight"]).result_
    subsets = [subset for size in range(1, 5) for subset in combinations(range(4), size)]
    evaluations = SearchContext(result.space, result.config).evaluate_subsets(subsets)
    best = result.config.constraints.sort_feasible(evaluations)[0]
    assert search.proven_
    assert search.selected_ == list(best.features) == ["line", "curve"]
    assert search.score_ == pytest.approx(best.score)
    assert search.rho_ == search.model_.rho_ == pytest.approx(0.75, abs=0.12)
    terms = search.model_.summary().terms
    np.testing.assert_allclose(search.terms_["edf"], terms["edf"], atol=0.05)
    np.testing.assert_allclose(search.terms_["p_value"], terms["p_value"], atol=1e-8)
    worst = search.model_.concurvity()["worst"].to_numpy()[-2:]
    np.testing.assert_allclose([term.worst for term in result.best.terms], worst, atol=1e-6)


def test_search_holds_out_explains_and_reports(table, tmp_path):
    search = gamr.HybridSearch(correlation=CORRELATION, holdout=0.25, random_state=0)
    search.fit(table[FEATURES], table["y"])
    assert search.selected_ == search.holdout_selected_ == ["line", "curve"]
    assert search.result_.autocorrelation is None
    assert [search.explain(name).cause for name in ("decoy", "day")] == ["redundant", "set aside"]
    search.report(tmp_path / "search.html")
    assert "AR(1)" in (tmp_path / "search.html").read_text()
    ordered = table.sort_index()
    other = gamr.HybridSearch(correlation=CORRELATION, holdout=gamr.OutOfTime(), random_state=1)
    other.fit(ordered[FEATURES], ordered["y"])
    assert other.holdout_score_ == pytest.approx(search.holdout_score_)


def test_command_line_and_study_file(table, tmp_path):
    path = tmp_path / "table.csv"
    table[[*FEATURES, "y"]].to_csv(path, index=False)
    options = [str(path), "--target", "y", "--ar1-time", "day", "--ar1-groups", "site", "--json"]
    fit = CliRunner().invoke(main, ["fit", *options, "--formula", "line + s(curve)"])
    assert json.loads(fit.stdout)["rho"] == pytest.approx(0.75, abs=0.12)
    study = tmp_path / "study.yaml"
    study.write_text("command: select\ndata: table.csv\ntarget: y\nar1_time: day\nar1_groups: site")
    selection = CliRunner().invoke(main, ["run", str(study), "--json"])
    assert json.loads(selection.stdout)["selected"] == ["line", "curve"]
