"""Cox models against plain mgcv, and the concordance index against its definition."""

import subprocess
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gamr
from gamr.cli.exit_codes import ExitCode
from gamr.model.concordance import compute_concordance

PLAIN_SCRIPT = """
d <- read.csv(commandArgs(TRUE))
m <- mgcv::gam({response} ~ s(x, k = 5) + z, mgcv::cox.ph(), d, weights = event)
p <- predict(m, transform(d, time = 0.5), type = "response", se.fit = TRUE)
write.csv(data.frame(risk = predict(m, d), survival = p$fit, se = p$se.fit), row.names = FALSE)
"""


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    time, censoring = rng.exponential(np.exp(-np.sin(x) - z)), rng.exponential(2, 200)
    columns = {"time": np.minimum(time, censoring).round(2), "event": 1 * (time < censoring)}
    return pd.DataFrame({"x": x, "z": z, "site": rng.integers(1, 4, 200), **columns})


@pytest.mark.parametrize("response", ["time", "cbind(time, site)"])
def test_survival_equals_plain_mgcv_and_survives_saving(data, response, tmp_path):
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "plain.R").write_text(PLAIN_SCRIPT.format(response=response))
    command = ["Rscript", tmp_path / "plain.R", tmp_path / "data.csv"]
    expected = pd.read_csv(StringIO(subprocess.check_output(command, text=True)))
    model = gamr.gam(f"{response} ~ s(x, k = 5) + z", data, family="cox.ph", weights="event")
    table = model.predict_survival_interval(data, [0.5]).assign(risk=model.predict(data))
    np.testing.assert_allclose(table[expected.columns], expected, atol=1e-6)
    strata = data["site"] * (response != "time")
    np.testing.assert_allclose(model.residuals("martingale").groupby(strata).sum(), 0, atol=1e-8)
    model.save(tmp_path / "model.gamr", include_data=True)
    curves = gamr.load(tmp_path / "model.gamr").predict_survival_function(data)
    np.testing.assert_allclose([curve(0.5) for curve in curves], expected["survival"], atol=1e-6)


def test_concordance_equals_its_definition(data):
    time, event, site = data[["time", "event", "site"]].to_numpy().T
    risk = data["z"].round(1).to_numpy()
    is_later = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = is_later & (event[:, None] == 1) & (site[:, None] == site)
    expected = (np.sign(risk[:, None] - risk)[pairs].mean() + 1) / 2
    assert compute_concordance(np.c_[time, event, site], risk) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The model extrapolates")
def test_pipeline_takes_a_structured_target(data):
    y = data[["event", "time"]].astype({"event": bool}).to_records(index=False)
    pipeline = make_pipeline(StandardScaler(), gamr.GAMSurvival(k=4))
    assert cross_val_score(pipeline, data[["x", "z"]], y, cv=2, error_score="raise").min() > 0.65


def test_a_design_without_variation_is_rejected(data):
    with pytest.raises(gamr.InputError, match="needs a term that varies"):
        gamr.GAMSurvival("z").fit(data.assign(z=0.0), data[["event", "time"]])


def test_a_large_constant_in_a_linear_term_changes_nothing(data):
    y, shifted = data[["event", "time"]], data.assign(z=data["z"] + 2000)
    expected, actual = (
        gamr.GAMSurvival("z").fit(X, y).predict_survival_function(X, return_array=True)
        for X in (data, shifted)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_search_that_selects_nothing_predicts_one_risk(data, tmp_path):
    X, y = data[["site"]], data[["event", "time"]]
    with pytest.warns(gamr.GamrWarning, match="No feasible set"):
        search = gamr.HybridSearch(family="cox.ph", k=3, alpha=1e-6).fit(X, y)
    assert search.selected_ == []
    assert search.score(X, y) == pytest.approx(0.5)
    assert search.feature_importances_.tolist() == [0]
    search.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Which features explain time?" in page
    assert "not significant" in page


def test_select_writes_a_report_but_no_model_if_it_selects_nothing(data, tmp_path):
    data[["site", "event", "time"]].to_csv(tmp_path / "data.csv", index=False)
    options = "--target=time", "--event=event", "--alpha=1e-6"
    outputs = "--report", tmp_path / "report.html", "--save", tmp_path / "model.gamr"
    run_gamr(
        "select", tmp_path / "data.csv", *options, *outputs, exit_code=ExitCode.NOTHING_FEASIBLE
    )
    assert "not significant" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "model.gamr").exists()
