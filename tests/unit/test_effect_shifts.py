"""The default omitted-variable check of kept and base terms."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gamr
from gamr.cli.main import main

ADVICE = "treatment="


def make_confounded_data(confounder_effect=1.0):
    rng = np.random.default_rng(0)
    dose, other, *noise = rng.normal(size=(4, 300))
    X = pd.DataFrame({"dose": dose, "season": dose + noise[0] / 2, "other": other})
    return X, (dose + other + confounder_effect * X["season"] + noise[1]).rename("y")


def run_check(X, y, **settings):
    search = gamr.HybridSearch(k=4, random_state=0, **settings).fit(X, y)
    return str(search.summary()), search


@pytest.mark.parametrize("settings", [{"keep": "dose"}, {"base": "dose"}])
def test_both_estimates_match_least_squares(settings, tmp_path):
    X, y = make_confounded_data()
    summary, search = run_check(X, y, **settings)
    [shift] = search.result_.effect_check.shifts
    [contrast] = shift.contrasts
    interquartile_range = np.ptp(X["dose"].quantile([0.25, 0.75]))
    search.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert (shift.flagged, shift.put_back) == (True, ("season",))
    for actual, frame in [(contrast.selected, X[["dose", "other"]]), (contrast.augmented, X)]:
        expected = np.linalg.lstsq(frame.assign(intercept=1), y)[0][0] * interquartile_range
        assert actual.estimate == pytest.approx(expected, rel=1e-6)
        assert all(f"{expected:+.3g}" in text and ADVICE in text for text in (summary, html))
    assert "dose" in gamr.omitted_variable_check(search).flagged


@pytest.mark.parametrize(("kept", "confounder_effect"), [("other", 1.0), ("dose", 0.0)])
def test_unconfounded_kept_feature_is_not_flagged(kept, confounder_effect):
    summary, search = run_check(*make_confounded_data(confounder_effect), keep=kept)
    assert not any(shift.flagged for shift in search.result_.effect_check.shifts)
    assert ADVICE not in summary


def test_check_is_skipped_without_kept_or_base_terms():
    X, y = make_confounded_data()
    assert run_check(X, y)[1].result_.effect_check is None
    X["site"] = (np.arange(len(X)) % 10).astype(str)
    assert run_check(X, y, base="s(site, bs = 're')")[1].result_.effect_check is None


def test_surface_in_base_is_checked_without_any_selected_feature():
    X, y = make_confounded_data()
    with pytest.warns(gamr.GamrWarning, match="No feasible set"):
        summary, search = run_check(X, y, base="s(dose, other, k = 6)")
    check = gamr.omitted_variable_check(search)
    assert ADVICE in summary
    assert check.flagged == ["dose, other"]
    assert check.curves.empty
    assert check.plot().axes[0].get_title("left").startswith("Moves")


def test_copy_of_base_column_is_reported_as_unchecked():
    X, y = make_confounded_data(0.0)
    summary, _ = run_check(X.assign(season=2 * X["dose"]), y, base="s(dose, k = 4)")
    assert "could not add season" in summary
    assert ADVICE not in summary


@pytest.mark.parametrize("kind", ["multinom", "ocat", "cox.ph", "AR1", "bam"])
def test_check_covers_each_kind_of_model(kind):
    X, y = make_confounded_data(2.0)
    y = y + np.random.default_rng(1).normal(size=len(y))
    classes, settings = pd.qcut(y, 3, labels=["a", "b", "c"]), {"family": kind}
    targets = {
        "multinom": classes.astype(str),
        "ocat": classes,
        "cox.ph": pd.DataFrame({"time": np.exp(-y), "event": np.arange(len(y)) % 5 > 0}),
    }
    if kind == "AR1":
        X, settings = (
            X.assign(day=np.arange(len(y))),
            {"correlation": gamr.AR1(time="day", rho=0.2)},
        )
    elif kind == "bam":
        settings = {"fitter": "bam"}
    summary, search = run_check(X, targets.get(kind, y), keep="dose", **settings)
    assert search.result_.effect_check.failure is None
    assert ADVICE in summary


def test_select_command_reports_both_estimates(tmp_path):
    X, y = make_confounded_data()
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["select", str(tmp_path / "data.csv"), "--target", "y", "--keep", "dose", "--json"]
    result = CliRunner().invoke(main, arguments)
    [contrast] = json.loads(result.stdout)["effect_check"]["shifts"][0]["contrasts"]
    assert contrast["augmented"]["upper"] < contrast["selected"]["lower"]
    assert "--treatment" in result.stderr


def test_kept_ozone_is_flagged_in_chicago(shared):
    data = pd.read_csv(shared / "analyses" / "chicago.csv").drop(columns="pm25median")
    data = data.assign(doy=pd.date_range("1987-01-01", periods=len(data)).day_of_year).dropna()
    search = gamr.HybridSearch("poisson", keep=["o3median"], random_state=0)
    summary = str(search.fit(data.drop(columns="death"), data["death"]).summary())
    assert "Omitted-variable bias: with doy put back, the effect of s(o3median)" in summary
    assert ADVICE in summary


def test_inconclusive_shift_names_treatment(tmp_path):
    summary, search = run_check(*make_confounded_data(0.1), keep="dose")
    [shift] = search.result_.effect_check.shifts
    search.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")

    assert not shift.flagged
    for text in (summary, html):
        assert all(part in text for part in ("Inconclusive", "as selected, and", ADVICE))


def test_incomplete_confounder_is_adjusted_for_in_its_observed_rows():
    X, y = make_confounded_data()
    X["season"] = X["season"].mask(X.index < 120)
    _, search = run_check(X, y, keep="dose", missing="indicator")
    [shift] = search.result_.effect_check.shifts
    slope = np.linalg.lstsq(X[120:].assign(intercept=1), y[120:])[0][0]
    expected = slope * np.ptp(X["dose"].quantile([0.25, 0.75]))
    assert (shift.flagged, shift.put_back) == (True, ("season",))
    # The smooth of season is nearly a line.
    assert shift.contrasts[0].augmented.estimate == pytest.approx(expected, rel=0.05)
    assert "dose" in gamr.omitted_variable_check(search).flagged
