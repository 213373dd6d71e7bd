"""A model's inspection tables, against analytic results and on edge cases of mgcv."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.exceptions import NotFittedError

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError

ROW_COUNT = 300


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def X(rng):
    columns = {
        "x": rng.uniform(size=ROW_COUNT),
        "z": rng.uniform(size=ROW_COUNT),
        "g": rng.choice(list("abc"), ROW_COUNT),
    }
    return pd.DataFrame(columns, index=[f"row{i}" for i in rng.permutation(ROW_COUNT)])


@pytest.fixture
def y(X, rng):
    return np.sin(4 * X["x"]) + X["z"] + rng.normal(0, 0.2, ROW_COUNT)


def test_concurvity_of_linear_terms_equals_squared_correlation(X, y):
    X = X.assign(x_copy=X["x"] + X["z"] / 100)
    table = GAMRegressor("x + x_copy").fit(X, y).concurvity()
    assert_allclose(table.iloc[:, 1:], X["x"].corr(X["x_copy"]) ** 2, rtol=1e-9)


def test_concurvity_of_random_effect_equals_that_of_factor(X, y):
    random, fixed = (GAMRegressor(f"s(x) + {g}").fit(X, y) for g in ("s(g, bs='re')", "g"))
    assert_allclose(random.concurvity()["worst"], fixed.concurvity()["worst"])
    assert random.concurvity()["worst"].max() < 0.1


def test_concurvity_of_discrete_bam_matches_gam(X, y):
    X = X.assign(x=(X["x"] ** 4).round(2), z=(X["z"] ** 4).round(2))
    gam, bam = (GAMRegressor("s(x) + s(z)", fitter=f).fit(X, y) for f in ("gam", "bam"))
    assert_allclose(bam.concurvity()["worst"], gam.concurvity()["worst"], atol=0.02)


def test_concurvity_is_one_with_more_coefficients_than_rows(rng):
    model = GAMRegressor().fit(rng.uniform(size=(30, 5)), rng.normal(size=30))
    assert_allclose(model.concurvity()["worst"], 1)


def test_tables_are_independent_of_chunk_size(X, y, monkeypatch):
    model = GAMRegressor("s(x) + s(z)").fit(X, y)
    tables = (model.concurvity, model.term_rows, lambda: model.posterior_draws(X, 3))
    unchunked = [table() for table in tables]
    monkeypatch.setattr("gamr._utils.chunking.MAX_CHUNK_CELLS", 2000)
    for table, expected in zip(tables, unchunked, strict=True):
        assert_frame_equal(table(), expected)


def test_k_check_is_independent_of_tied_row_order(X, y):
    X, order = X.assign(x=(X["x"] * 7).round()), np.argsort(y.to_numpy())
    original = GAMRegressor("s(x, k=6)").fit(X, y).k_check()
    by_target = GAMRegressor("s(x, k=6)").fit(X.iloc[order], y.iloc[order]).k_check()
    assert_frame_equal(original, by_target, rtol=1e-5)
    assert original["p_value"].item() > 0.01


def test_partial_effects_grid_matches_term_kind(X, y, rng):
    X = X.assign(
        u=rng.uniform(1, 2, ROW_COUNT),
        n=rng.integers(1, 4, ROW_COUNT),
        flag=rng.random(ROW_COUNT) < 0.5,
    )
    formula = "te(x, z, k=3) + s(u, g, bs='fs', k=4) + s(z, by=flag, k=4) + s(x, by=u, k=4)"
    model = GAMRegressor(f"{formula} + factor(n) + log(u) + n:g").fit(X, y)
    table = model.partial_effects(n_points=5)
    shapes = table.groupby(["term", "kind", "variables"]).size().reset_index()
    assert set(map(tuple, shapes.to_numpy())) == {
        ("factor(n)", "levels", ("n",), 3),
        ("log(u)", "curve", ("u",), 5),
        ("n:g", "curves", ("n", "g"), 15),
        ("te(x,z)", "surface", ("x", "z"), 25),
        ("s(u,g)", "curves", ("u", "g"), 15),
        ("s(z):flagFalse", "curve", ("z",), 5),
        ("s(z):flagTrue", "curve", ("z",), 5),
        ("s(x):u", "curve", ("x",), 5),
    }
    log = table[table["term"] == "log(u)"]
    assert_allclose(log["effect"], model.coef_["log(u)"] * np.log(log["u"]))
    assert model.term_rows(terms="s(z):flagTrue").index.equals(X.index[X["flag"]])
    total = model.term_rows().groupby(level=0)["effect"].sum() + model.coef_["(Intercept)"]
    assert_allclose(total[X.index], model.predict(X), atol=1e-7)


def test_partial_effects_marks_surface_unsupported_far_from_data(X, y):
    X = X.assign(z=X["x"] + X["z"] / 10)
    table = GAMRegressor("s(x, z, k=8)").fit(X, y).partial_effects(n_points=3)
    assert list(table["supported"]) == list(np.eye(3, dtype=bool).ravel())


@pytest.mark.parametrize("formula", ["s(when)", "when"])
@pytest.mark.parametrize(
    "when",
    [
        pd.date_range("2024-01-01", periods=ROW_COUNT),
        pd.date_range("2024-01-01", periods=ROW_COUNT, freq="h", tz="Asia/Tokyo"),
        pd.timedelta_range("1D", periods=ROW_COUNT),
    ],
)
def test_partial_effects_preserves_time_types(y, when, formula):
    table = GAMRegressor(formula).fit(pd.DataFrame({"when": when}), y).partial_effects()
    assert list(map(str, table["when"].iloc[[0, -1]])) == list(map(str, when[[0, -1]]))
    assert table["se"].max() < 0.3


def test_tables_escape_reserved_and_markup_names(X, y):
    X = X.rename(columns={"x": "term", "z": "term_", "g": "<b>\x1b"})
    model = GAMRegressor().fit(X, y.rename("<i>"))
    table, summary = model.partial_effects(terms="term"), model.summary()
    assert table["variables"][0] == ("term__",)
    assert table["term__"].max() == X["term"].max()
    assert "&lt;i&gt; ~" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()
    assert r"<b>\x1bb" in str(summary)


def test_simultaneous_band_has_nominal_coverage(X, y):
    model = GAMRegressor("s(x)").fit(X, y)
    band = model.partial_effects(level=0.9)
    intercept = model.posterior_draws(None, 4000, random_state=5).iloc[0]
    curves = (model.posterior_draws(band[["x"]], 4000, "link", random_state=5) - intercept).T
    is_covered = (curves >= band["lower_simultaneous"]) & (curves <= band["upper_simultaneous"])
    assert is_covered.all(axis=1).mean() == pytest.approx(0.9, abs=0.02)
    assert_frame_equal(band, model.partial_effects(level=0.9))
    assert not band.equals(model.partial_effects(level=0.9, random_state=1))


def test_derivatives_match_analytic_values(X, y):
    X = X.assign(x=X["x"] + 1, z=X["z"] - X["z"].min())
    model = GAMRegressor("I(x^3) + sqrt(z) + x").fit(X, y)
    beta = model.coef_.iloc[1]
    slope, curvature = (model.derivatives(X, terms="I(x^3)", order=order) for order in (1, 2))
    assert_allclose(slope["derivative"], 3 * beta * X["x"] ** 2, rtol=1e-4)
    assert_allclose(curvature["derivative"], 6 * beta * X["x"], rtol=2e-3)
    assert_allclose(slope["se"], 3 * model.summary().parametric["se"][1] * X["x"] ** 2, rtol=1e-4)
    assert (model.derivatives(terms="x", order=2)["derivative"] == 0).all()
    assert np.isfinite(model.derivatives(terms="z")["derivative"]).all()


def test_prediction_interval_for_counts_uses_offset(X, rng):
    exposure = rng.uniform(20, 200, ROW_COUNT)
    counts = rng.poisson(exposure * np.exp(X["x"]))
    model = GAMRegressor("x", "poisson").fit(X, counts, offset=np.log(exposure))
    table = model.predict_interval(X[:20], 0.9, "prediction", np.log(exposure[:20]))
    assert_allclose(table["prediction"], model.predict(X[:20], np.log(exposure[:20])))
    assert_allclose(table["upper"], stats.poisson.ppf(0.95, table["prediction"]), atol=2)


def test_prediction_interval_for_gamma_narrows_with_weights(X, rng):
    weights = rng.choice([1.0, 9.0], ROW_COUNT)
    amounts = rng.gamma(4 * weights, 1 / (4 * weights))
    model = GAMRegressor("x", "Gamma", link="log").fit(X, amounts, weights)
    with pytest.raises(InputError, match="Pass sample_weight"):
        model.predict_interval(X[:2], kind="prediction")
    table = model.predict_interval(X[:2], 0.9, "prediction", sample_weight=[1, 9])
    assert_allclose(table["upper"], stats.gamma.ppf(0.95, [4, 36]) / [4, 36], rtol=0.1)


@pytest.mark.parametrize("family", ["nb", "tw", "betar", "scat", "gaulss", "inverse.gaussian"])
def test_prediction_interval_has_nominal_coverage(X, rng, family):
    target = {
        "nb": rng.negative_binomial(5, 0.1, ROW_COUNT),
        "tw": rng.gamma(3 * rng.poisson(4, ROW_COUNT)),
        "betar": rng.beta(3, 5, ROW_COUNT),
        "inverse.gaussian": rng.wald(2, 20, ROW_COUNT),
    }.get(family, rng.standard_t(8, ROW_COUNT))
    table = GAMRegressor("x", family).fit(X, target).predict_interval(X[:1], 0.8, "prediction")
    covered = (target >= table["lower"].item()) & (target <= table["upper"].item())
    assert covered.mean() == pytest.approx(0.8, abs=0.06)


def test_confidence_interval_is_unbounded_across_inverse_link_pole(rng):
    X = pd.DataFrame({"x": np.linspace(0, 1, 8)})
    model = GAMRegressor("x", "Gamma").fit(X, [1, 3, 0.2, 9, 0.5, 2, 60, 1])
    row = model.predict_interval(X[-1:], 0.9999).iloc[0]
    assert 0 < row["lower"] < row["prediction"] < row["upper"] == np.inf


def test_refit_without_influential_excludes_rows(X, y):
    X.loc["row7", "x"], y["row7"] = 5, 30
    weights = (X.index != "row9") * 1.0
    model = GAMRegressor("x + s(z)").fit(X, y, weights)
    before = model.coef_.copy()
    refitted, distances = model.refit_without_influential()
    assert list(distances.index) == ["row7"]
    expected = GAMRegressor("x + s(z)").fit(X.drop(["row7", "row9"]), y.drop(["row7", "row9"]))
    assert_allclose(refitted.coef_, expected.coef_, atol=1e-8)
    assert refitted.residuals().index.equals(expected.residuals().index)
    assert model.coef_.equals(before)


def test_aic_is_finite_with_zero_weights(X, y):
    weighted = GAMRegressor("s(x)").fit(X, y, np.arange(ROW_COUNT) > 0)
    assert weighted.aic_ == pytest.approx(GAMRegressor("s(x)").fit(X[1:], y[1:]).aic_)


def test_anova_omits_rank_without_aic_and_test_across_families(X, rng):
    counts = rng.poisson(3, ROW_COUNT)
    table = gamr.anova(*(GAMRegressor("x", f).fit(X, counts) for f in ("quasipoisson", "poisson")))
    assert table["aic_rank"].tolist() == [pd.NA, 1]
    assert table["p_value"].isna().all()


def test_anova_rejects_different_rows(X, y):
    model = GAMRegressor("x").fit(X, y)
    mismatches = {
        "numbers of rows": (X[1:], y[1:]),
        "going by their index": (X[::-1], y.to_numpy()),
        "values of the target": (X, y + 1),
        "weights": (X, y, X["z"]),
    }
    for message, arguments in mismatches.items():
        with pytest.raises(InputError, match=message):
            gamr.anova(model, GAMRegressor("x + z").fit(*arguments))


@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
def test_summary_reports_separation(X, y):
    assert "separates" in str(GAMClassifier("x").fit(X, X["x"] > 0.5).summary())
    assert not GAMClassifier("x").fit(X, y > 1).summary().separated


def test_intercept_only_model_returns_empty_tables(X, y):
    model = GAMRegressor("1").fit(X, y)
    tables = model.concurvity(), model.k_check(), model.partial_effects(), model.summary().terms
    assert all(table.empty and "term" in table for table in tables)
    assert_allclose(model.predict_interval(X[:1])["se"], y.sem())
    assert model.predict_interval(X[:0]).empty


def test_unsupported_tables_raise_input_error(X, y):
    multiclass = GAMClassifier("x").fit(X, X["g"])
    quasi = GAMRegressor("x", "quasipoisson").fit(X, y.abs())
    invalid_calls = {
        "no Cook's distance": multiclass.cooks_distance,
        "no leverage": multiclass.leverage,
        "no partial residuals": multiclass.partial_residuals,
        "no residuals of type": lambda: multiclass.residuals("pearson"),
        "no order": lambda: multiclass.predict_interval(X, kind="prediction"),
        "no distribution": lambda: quasi.posterior_draws(X, kind="observation"),
        "level must be": lambda: quasi.predict_interval(X, 95),
        "no term or column 'q'": lambda: quasi.partial_effects(terms="q"),
    }
    for message, call in invalid_calls.items():
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(NotFittedError):
        GAMRegressor().summary()
