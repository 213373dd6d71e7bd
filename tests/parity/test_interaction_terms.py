"""The terms of ``interactions`` and ``joint``, against plain mgcv and against their definitions."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError
from tests.command_line import run_gamr

ROW_COUNT = 240
PAIRS = [("a", "b"), ("g", "a"), ("g", "h"), ("a", "dose"), ("g", "x"), ("dose", "x")]
PARAMETERS = {
    "k": 4,
    "forms": {"b": "log smooth", "x": "line"},
    "interactions": PAIRS,
    "joint": [("lon", "lat")],
}
FIT_IN_R = """
library(mgcv)
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
d$log_b <- log(d$b)
d$dose_c <- d$dose - 0.5
d$x_c <- d$x - 2.5
sum_to_zero <- function(n) list(S = diag(n) + 1e4, rank = n)
cells <- expand.grid(g = 1:3, h = 1:2)
shared_margins <- outer(cells$g, cells$g, `==`) + outer(cells$h, cells$h, `==`)
cell_penalty <- list(S = diag(6) + 1e4 * shared_margins, rank = 6)
model <- gam(
  y ~ s(a, k = 4) + s(log_b, k = 4) + g + h + dose + x + s(lon, lat, k = 16) + ti(a, log_b) +
    s(a, g, bs = "sz", k = 5, m = c(1, 0), id = 1, xt = list(max.knots = 200)) +
    s(g, h, bs = "re", xt = cell_penalty) + ti(a, by = dose_c) +
    s(g, bs = "re", by = x_c, xt = sum_to_zero(3)) + I(dose_c * x_c),
  data = d, method = "REML"
)
cat(fitted(model))
"""


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(ROW_COUNT, 3)), columns=["a", "lon", "lat"]).assign(
        b=rng.lognormal(size=ROW_COUNT),
        g=rng.choice(["east", "north", "west"], ROW_COUNT),
        h=rng.choice(["new", "old"], ROW_COUNT),
        dose=rng.permutation(ROW_COUNT) % 2,
        x=rng.permutation(np.linspace(0, 5, ROW_COUNT)),
    )
    mean = (
        (X.a - 0.5) * np.log(X.b)
        + (X.g == "east") * np.sin(6 * X.a)
        + (X.g == "north") * (X.h == "new")
        + X.dose * (X.a + 0.2 * X.x)
        + 0.4 * X.x * (X.g == "west")
        + np.sin(4 * X.lon * X.lat)
    )
    return X, (mean + rng.normal(0, 0.2, ROW_COUNT)).rename("y")


@pytest.fixture(scope="module")
def model(table):
    return GAMRegressor(**PARAMETERS).fit(*table)


@pytest.fixture(scope="module")
def table_path(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("pairs") / "table.csv"
    pd.concat(table, axis="columns").to_csv(path, index=False)
    return path


def parse_numbers(output):
    return np.array(output.splitlines()[-1].split(), dtype=float)


def test_each_kind_of_term_matches_plain_mgcv(model, table, table_path, rscript):
    expected = parse_numbers(rscript(FIT_IN_R, table_path))

    assert_allclose(model.predict(table[0]), expected, atol=1e-3)
    assert {"s(lon,lat)", "s(a,g)", "ti(g,h)", "ti(a):I(dose - 0.5)"} <= set(model.edf_.index)
    assert "s(lon)" not in model.edf_.index


def test_exports_predict_as_the_model(model, table, table_path, tmp_path, rscript):
    X, _ = table
    model.save(tmp_path / "full.gamr", include_data=True)
    model.save(tmp_path / "stripped.gamr", include_data=False)
    model.save_rds(tmp_path / "model.rds")
    model.to_r_script(tmp_path / "fit.R")
    paths = tmp_path / "model.rds", table_path, tmp_path / "fit.R"
    code = """
    paths <- commandArgs(TRUE)
    source(paths[3])
    cat(predict(readRDS(paths[1]), read.csv(paths[2])), fitted(model))
    """

    expected = model.predict(X)
    assert_allclose(parse_numbers(rscript(code, *paths)), np.tile(expected, 2), atol=1e-4)
    # Without rows, the joint surface is refitted on a grid of knots.
    assert_allclose(gamr.load(tmp_path / "stripped.gamr").predict(X), expected, atol=1e-3)
    loaded = gamr.load(tmp_path / "full.gamr")
    assert loaded.interactions == PAIRS
    pd.testing.assert_frame_equal(loaded.concurvity(), model.concurvity())


def test_concurvity_of_a_pair_excludes_its_parents(table):
    X, y = table
    parameters = {"forms": {"x": "line"}, "interactions": [("g", "h")]}

    worst = GAMRegressor(**parameters).fit(X[["g", "h", "x"]], y).concurvity(full=False)

    worst = worst.set_index(["term", "other"])["worst"]
    assert_allclose(worst[[("g", "ti(g,h)"), ("ti(g,h)", "h")]], 0, atol=1e-10)
    explained = [
        np.var(design @ np.linalg.lstsq(design, X.x)[0]) / np.var(X.x)
        for frame in (X.g + X.h, X[["g", "h"]])
        for design in [pd.get_dummies(frame).to_numpy(float)]
    ]
    assert worst["x", "ti(g,h)"] == pytest.approx(explained[0] - explained[1])


def test_a_pair_keeps_the_standard_error_of_its_parent():
    X = pd.DataFrame({"g": np.tile(["a", "b"], 100), "h": np.repeat(["c", "d"], 100)})
    y = 1.0 * ((X.g == "a") == (X.h == "c")) + np.random.default_rng(1).normal(0, 0.5, 200)

    summary = GAMRegressor(interactions=[("g", "h")]).fit(X, y).summary()

    # In a balanced design, that of a difference between two means of 100 rows.
    expected = np.sqrt(y.groupby([X.g, X.h]).var().mean() * 2 / 100)
    assert_allclose(summary.parametric["se"][1:], expected, rtol=0.02)


def test_a_cell_without_training_rows_is_predicted(table):
    X, y = table[0][["g", "h"]], table[1]
    is_absent = (X.g == "east") & (X.h == "old")

    fitted = GAMRegressor(interactions=[("g", "h")]).fit(X[~is_absent], y[~is_absent])

    assert y.min() < fitted.predict(X[is_absent])[0] < y.max()


def test_two_lines_can_have_a_curved_interaction(table):
    X = table[0][["lon", "lat"]]
    mean = ((X.lon - 0.5) ** 2 - 1 / 12) * (X.lat - 0.5)
    y = mean + np.random.default_rng(2).normal(0, 0.005, ROW_COUNT)
    estimator = GAMRegressor(forms=dict.fromkeys(X, "line"), interactions=[("lon", "lat")])

    assert estimator.fit(X, y).score(X, mean) > 0.95


def test_new_levels(model, table):
    X, y = table
    rows = X.head(3).assign(g="south")
    shrunken = GAMRegressor(k=4, forms={"g": "shrunken"}, interactions=[("a", "g")])

    with pytest.raises(InputError, match="'south'"):
        model.predict(rows)
    contributions = model.contributions(rows, unseen="average")
    assert_allclose(contributions["s(a,g)"], model.contributions(X)["s(a,g)"].mean())
    assert_allclose(contributions.sum(axis="columns"), model.predict(rows, unseen="average"))
    assert_allclose(shrunken.fit(X[["a", "g"]], y).contributions(rows)["ti(a,g)"], 0)


def test_a_pair_is_zero_where_a_parent_is_missing(table):
    X, y = table[0][["a", "b", "g", "lat"]].copy(), table[1]
    X.loc[:29, ["a", "lat"]] = np.nan  # They share an indicator.
    pairs = [("a", "b"), ("a", "g")]

    fitted = GAMRegressor(k=4, missing="indicator", interactions=pairs).fit(X, y)

    contributions = fitted.contributions(X).filter(like="ti(")
    assert contributions.shape[1] == len(pairs)
    assert not contributions[:30].any(axis=None)
    assert contributions[30:].all(axis=None)
    effects = fitted.partial_effects(terms=list(contributions), n_points=4)
    assert effects.groupby("kind")["effect"].std().loc[["surface", "curves"]].min() > 0.1
    assert {"a & b", "a & g"} <= set(fitted.reasons(X, n=1)["reason_1"])


def test_a_joint_term_of_different_units_does_not_depend_on_them(table):
    X, y = table[0][["lon", "lat"]], table[1]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(1000 * X.lat, unit="D")
    frames = X.assign(lat=days), X.assign(lat=X.lat / 1e4)

    first, second = (GAMRegressor(joint=[("lon", "lat")]).fit(frame, y) for frame in frames)

    assert list(first.edf_.index) == ["(Intercept)", "te(lon,lat)"]
    assert_allclose(first.predict(frames[0]), second.predict(frames[1]), atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e7])
def test_bam_has_the_labels_and_tests_of_gam(table, unit, tmp_path, rscript):
    X = table[0][["g", "h", "x"]].assign(x=unit * table[0].x)
    X = X.assign(a=table[0].a, few=np.floor(3 * table[0].lon))
    pairs = [("g", "h"), ("g", "x"), ("a", "few")]
    estimator = GAMRegressor(k=4, forms={"x": "line"}, interactions=pairs)

    expected = estimator.fit(X, table[1]).summary().smooth
    fitted = clone(estimator).set_params(fitter="bam").fit(X, table[1])

    actual = fitted.summary().smooth
    assert list(actual["term"]) == list(expected["term"])
    assert_allclose(actual["statistic"][2:4], expected["statistic"][2:4], rtol=0.05)
    fitted.to_r_script(tmp_path / "fit.R")
    code = "source(commandArgs(TRUE)); cat(summary(model)$s.table[, 3])"
    assert_allclose(parse_numbers(rscript(code, tmp_path / "fit.R")), actual["statistic"], 1e-3)


def test_report_of_a_classifier_with_a_logarithm_in_a_pair(table, tmp_path):
    X, y = table[0][["a", "b"]], table[1] > table[1].median()
    estimator = GAMClassifier(k=4, forms={"b": "log smooth"}, interactions=[("b", "a")])

    estimator.fit(X, y).report(tmp_path / "report.html")

    assert estimator.k_check()["k_index"].notna().all()
    assert "ti(a,log(pmax(b" in (tmp_path / "report.html").read_text()


def test_difference_smooths_beside_a_monotone_term(table):
    X, y = table[0][["a", "g", "x"]], table[1]

    fitted = GAMRegressor(k=4, monotone={"x": "increasing"}, interactions=[("a", "g")]).fit(X, y)

    assert fitted.summary().smooth.set_index("term")["p_value"]["ti(a,g)"] < 1e-6


def test_fit_command(table_path):
    options = "--k", 3, "--interaction", "g,h", "--joint", "lon,lat", "--json"

    result = json.loads(run_gamr("fit", table_path, "--target", "y", *options).stdout)

    assert {"ti(g,h)", "s(lon,lat)"} <= {row["term"] for row in result["terms"]}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"interactions": 5}, "list of tuples"),
        ({"interactions": ("a", "b")}, "list of tuples"),
        ({"interactions": [("a", "a")]}, "2 different columns"),
        ({"interactions": [("a", "absent")]}, "'absent'"),
        ({"interactions": [("a", "b")], "formula": "s(a)"}, "automatic terms"),
        ({"interactions": [("a", "b")], "base": "s(a)"}, "is in base"),
        ({"interactions": [("a", "b")], "monotone": {"a": "increasing"}}, "monotone"),
        ({"interactions": [("a", "b")], "joint": [("a", "x")]}, "no other term"),
        ({"joint": [("a", "g")]}, "categorical"),
        ({"joint": [("a", "dose")]}, "fewer than 3"),
    ],
)
def test_invalid_groups(table, parameters, message):
    with pytest.raises(InputError, match=message):
        GAMRegressor(**parameters).fit(*table)
