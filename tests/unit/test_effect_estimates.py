"""Contrasts, marginal effects and smooth differences: identities, kinds of model and bad input."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import gamr
from gamr import InputError
from gamr._utils import chunking
from gamr.model.inspection.effect_sizes import compute_effect_sizes

pytestmark = pytest.mark.filterwarnings("ignore::gamr.GamrWarning")

ROW_COUNT = 200
NUMBER_COLUMNS = ["estimate", "se", "lower", "upper"]


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(1)
    frame = pd.DataFrame(generator.uniform(0.5, 2, (ROW_COUNT, 2)), columns=["x", "z"])
    frame["f"] = generator.choice(["a", "b", "$c^$"], ROW_COUNT)
    frame["site"] = generator.choice(list("pqrstu"), ROW_COUNT)
    frame["y"] = 3 + np.sin(3 * frame.x) * (frame.f == "b") + frame.z
    frame["y"] += generator.normal(0, 0.3, ROW_COUNT)
    frame["count"] = generator.poisson(frame.y)
    return frame.set_axis(frame.index + 100)


@pytest.fixture(scope="module")
def model(data):
    formula = 'y ~ f + s(x, by = f, k = 6) + z + s(site, bs = "re")'
    return gamr.gam(formula, data, method="REML")


def get_effect_sizes(estimator, names=None):
    return compute_effect_sizes(estimator.get_fit_state().model, names)


def test_linear_effects_are_the_coefficient(model, data):
    expected = np.array([model.coef_["z"], np.sqrt(model.get_covariance().loc["z", "z"])])
    slope = model.estimate_marginal_effects(features="z")
    assert_allclose(slope[["estimate", "se"]].iloc[0], expected, rtol=1e-7)
    size = get_effect_sizes(model, ["z"])
    distance = np.ptp(data.z.quantile([0.25, 0.75]))
    assert_allclose(size[["estimate", "se"]].iloc[0], expected * distance)
    assert_allclose(size.upper - size.estimate, 1.959964 * size.se, rtol=1e-6)


def test_default_features_omit_random_factors_and_excluded_terms(model):
    assert set(model.estimate_marginal_effects().feature) == {"f", "x", "z"}
    assert set(model.estimate_marginal_effects(exclude="z").feature) == {"f", "x"}


def test_forms_of_reference_agree(model, data):
    rows = data[:1].loc[[100] * 3].assign(x=[0.6, 1.0, 1.4]).set_axis(list("uvw"))
    expected = model.estimate_contrasts(rows, rows.assign(x=1.0))
    assert expected.index.tolist() == list("uvw")
    assert_allclose(expected.loc["v"], 0, atol=1e-12)
    for reference in ({"x": 1.0}, rows[1:2], rows.loc["v"]):
        assert_frame_equal(model.estimate_contrasts(rows, reference), expected)
    assert model.estimate_contrasts(rows[:0], {"x": 1.0}).shape == (0, 4)
    assert_allclose(model.estimate_contrasts(rows, rows), 0)


def test_results_do_not_depend_on_chunks(data, monkeypatch):
    model = gamr.gam("count ~ f + s(x, k = 4) + z", data, "poisson")

    def compute_tables():
        yield model.estimate_marginal_effects()
        yield model.estimate_contrasts(data, {"x": 1}, "ratio")
        yield model.estimate_contrasts(data, {"x": 1}, "difference", average=True)

    expected = list(compute_tables())
    monkeypatch.setattr(chunking, "MAX_CHUNK_CELLS", 500)
    for table, expected_table in zip(compute_tables(), expected, strict=True):
        assert_frame_equal(table, expected_table, rtol=1e-7)


def test_offset_is_required_only_where_it_does_not_cancel(data):
    offset = np.log(data.z)
    model = gamr.GAMRegressor("x", family="poisson").fit(data, data["count"], offset=offset)
    ratio = model.estimate_contrasts(data, {"x": 1}, "ratio")
    assert_allclose(ratio.estimate, np.exp(model.coef_["x"] * (data.x - 1)))
    slope = model.coef_["x"] * model.predict(data, offset).mean()
    assert_allclose(model.estimate_marginal_effects().estimate, slope, rtol=1e-7)
    assert_allclose(model.estimate_marginal_effects(data, offset=offset).estimate, slope, rtol=1e-7)
    with pytest.raises(InputError, match="needs one to predict"):
        model.estimate_contrasts(data, {"x": 1}, "difference")


@pytest.mark.parametrize("formula", ["y ~ log(w)", "y ~ z + offset(log(w))"])
def test_slope_of_a_logarithm_over_ten_orders_of_magnitude(formula, data):
    data = data.assign(w=np.logspace(-5, 5, ROW_COUNT))
    model = gamr.gam(formula, data)
    expected = model.coef_.get("log(w)", 1) * (1 / data.w).mean()
    assert_allclose(model.estimate_marginal_effects(features="w").estimate, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "contrasts"),
    [("y ~ I(n > 2)", ["3.25 vs 1.75"]), ("y ~ factor(n)", ["2 vs 1", "3 vs 1", "4 vs 1"])],
)
def test_column_without_a_slope_is_compared_between_values(formula, contrasts, data):
    model = gamr.gam(formula, data.assign(n=np.arange(ROW_COUNT) % 4 + 1))
    table = model.estimate_marginal_effects()
    assert table.contrast.tolist() == contrasts
    assert_allclose(table.estimate, model.coef_[1:])


def test_effect_size_of_a_mostly_constant_column_is_not_zero(data):
    data = data.assign(z=data.z.where(data.z > 1.8, 0))
    model = gamr.gam("y ~ z", data)
    assert_allclose(get_effect_sizes(model).estimate, model.coef_["z"] * data.z.quantile(0.95))


def test_effect_size_outside_the_domain_is_missing(data):
    model = gamr.gam("y ~ log(w - x)", data.assign(w=data.x + data.z / 10))
    assert get_effect_sizes(model).estimate.isna().all()


def test_imputed_rows_are_not_averaged(data):
    X = data[["x", "z"]].assign(z=data.z.where(data.x > 0.9))
    model = gamr.GAMRegressor(k=4, missing="indicator").fit(X, data.y)
    table = model.estimate_marginal_effects()
    assert table.feature.tolist() == ["x", "z"]
    assert_frame_equal(table[1:], model.estimate_marginal_effects(X.dropna())[1:])
    high, low = (X[:1].assign(z=X.z.quantile(p)) for p in (0.75, 0.25))
    expected = model.predict(high) - model.predict(low)
    assert_allclose(get_effect_sizes(model, ["z"]).estimate, expected)


def test_matrix_members_move_together(data):
    lags = np.random.default_rng(2).uniform(size=(ROW_COUNT, 3))
    arrays = {"y": data.y + lags.sum(axis=1), "m": lags, "lag": np.tile([0, 1, 2], (ROW_COUNT, 1))}
    model = gamr.gam("y ~ s(lag, by = m, k = 3)", arrays)
    expected = model.predict(arrays | {"m": lags + 1})[0] - model.predict(arrays)[0]
    table = model.estimate_marginal_effects()
    assert table.feature.tolist() == ["m"]
    assert_allclose(table.estimate, expected, rtol=1e-7)
    distance = np.ptp(np.quantile(lags, [0.25, 0.75]))
    assert_allclose(get_effect_sizes(model).estimate, expected * distance)


def test_survival_ratio_is_the_hazard_ratio(data):
    target = pd.DataFrame({"event": data.x > 0.7, "time": data.y})
    model = gamr.GAMSurvival("z + s(x, k = 4)", strata="f").fit(data, target)
    table = model.estimate_contrasts(data[:3], {"z": 1}, "ratio")
    assert_allclose(table.estimate, np.exp(model.coef_["z"] * (data.z[:3] - 1)))
    assert_allclose(model.estimate_marginal_effects(features="z").estimate, model.coef_["z"])
    with pytest.raises(InputError, match="Cox model"):
        model.estimate_contrasts(data, {"z": 1}, "difference")
    with pytest.raises(InputError, match="same stratum"):
        model.estimate_contrasts(data, {"f": "a"}, "ratio")


@pytest.mark.parametrize(
    "estimator",
    [
        gamr.GAMRegressor(k=5, fitter="bam", family="nb"),
        gamr.GAMRegressor(k=5, monotone={"z": "increasing"}),
        gamr.GAMRegressor(k=5, correlation=gamr.AR1("x", rho=0.3)),
        gamr.GAMRegressor(k=5, family="ziP"),
        gamr.GAMRegressor(k=5, family="gaulss"),
        gamr.GAMQuantileRegressor(k=5, lsig=0.0),
    ],
    ids=["bam", "monotone", "serial", "zero_inflated", "location_scale", "quantile"],
)
def test_loaded_model_gives_the_slope_of_its_predictions(estimator, data, tmp_path):
    X = data[["z"]].assign(x=np.arange(ROW_COUNT))
    estimator.fit(X, data["count"]).save(tmp_path / "model.gamr", include_data=True)
    model = gamr.load(tmp_path / "model.gamr")
    high, low = (model.predict(X.assign(z=X.z + step)) for step in (1e-5, -1e-5))
    table = model.estimate_marginal_effects(features="z")
    assert_allclose(table.estimate, (high - low).mean() / 2e-5, rtol=1e-5)
    contrasts = model.estimate_contrasts(X, {"z": 1}, "difference")
    assert_allclose(contrasts.estimate, model.predict(X) - model.predict(X.assign(z=1)), atol=1e-9)
    assert (table.se > 0).all()
    assert (get_effect_sizes(model).se > 0).all()


def test_classes_have_a_row_each(data):
    model = gamr.GAMClassifier("x + z").fit(data, data.f)
    table = model.estimate_marginal_effects(features="x")
    assert table["class"].tolist() == list(model.classes_)
    assert_allclose(table.estimate.sum(), 0, atol=1e-9)
    table = model.estimate_marginal_effects(features="x", scale="link")
    assert_allclose(table.estimate, model.coef_[["x", "x.1"]], rtol=1e-7)
    assert get_effect_sizes(model, ["x"]).contrast.is_unique


def test_simultaneous_band_covers_posterior_curves(model):
    table = model.estimate_smooth_differences("x", reference="a").query("level == 'b'")
    rows = table[["x"]].assign(z=1.0, site="p")
    draws = [model.posterior_draws(rows.assign(f=f), 2000, "link", random_state=5) for f in "ba"]
    curves = draws[0] - draws[1]
    is_inside = curves.ge(table.lower_simultaneous, 0) & curves.le(table.upper_simultaneous, 0)
    assert is_inside.all().mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    "terms",
    [
        's(x, f, bs = "fs", k = 4)',
        's(x, k = 4) + s(x, f, bs = "sz", k = 4)',
        "o + s(x) + s(x, by = o)",
    ],
)
def test_smooth_difference_is_the_contrast_of_two_levels(terms, data):
    data = data.assign(o=pd.Categorical(data.f, ordered=True))
    model, rows = gamr.gam(f"y ~ {terms}", data), data[:5]
    table = model.estimate_smooth_differences(X=rows, reference="a").query("level == 'b'")
    expected = model.estimate_contrasts(rows.assign(f="b", o="b"), {"f": "a", "o": "a"})
    assert_frame_equal(table[NUMBER_COLUMNS], expected)


def test_dates_reserved_names_and_unsupported_points(data):
    dates = pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(data.x * 400, "D")
    data = data.assign(level=dates)[(data.f != "b") | (data.x < 1.5)]
    model = gamr.gam("y ~ f + s(level, by = f, k = 4)", data)
    table = model.estimate_smooth_differences(reference="a").query("level == 'b'")
    assert str(table.level_.dt.tz) == "Asia/Tokyo"
    assert table.supported.iloc[[50, -1]].tolist() == [True, False]
    assert model.estimate_marginal_effects(features="level").contrast.item() == "slope per day"
    assert get_effect_sizes(model, ["level"]).contrast.item().startswith("2021-")
    model.plot_smooth_differences(reference="a", n_points=10).savefig(BytesIO(), dpi=30)


def test_plots_show_the_tables(model, data):
    rows = data[:1].loc[[100] * 20].assign(x=np.linspace(2, 0.6, 20))
    figure = model.plot_contrasts(rows, {"x": 1}, "ratio")
    expected = model.estimate_contrasts(rows, {"x": 1}, "ratio").estimate[::-1]
    assert_allclose(figure.axes[0].lines[0].get_ydata(), expected)
    marginal = model.plot_marginal_effects()
    assert [ax.get_title("left") for ax in marginal.axes] == ["f", "x", "z"]
    differences = model.plot_smooth_differences("s(x)")
    assert len(differences.axes) == 3
    surface = gamr.gam("y ~ f + te(x, z, by = f, k = 3)", data).plot_smooth_differences(
        reference="a", n_points=8
    )
    for item in (figure, marginal, differences, surface, model.plot_contrasts(data[:3], {"x": 1})):
        item.savefig(BytesIO(), dpi=30)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, d: m.estimate_contrasts(d, d[:2]), "reference has 2 rows"),
        (lambda m, d: m.estimate_contrasts(d, {"X": 1}), "Did you mean 'x'"),
        (lambda m, d: m.estimate_contrasts(d, d[["x"]]), "reference is invalid"),
        (lambda m, d: m.estimate_contrasts(d, "a"), "reference must be a table"),
        (lambda m, d: m.estimate_contrasts(d, d[::-1]), "another order"),
        (lambda m, d: m.estimate_contrasts(d, d, "odds"), "scale"),
        (lambda m, d: m.estimate_contrasts(d, {"z": -99}, "ratio"), "positive means"),
        (lambda m, d: m.estimate_marginal_effects(d[:0]), "no rows"),
        (lambda m, d: m.estimate_marginal_effects(offset=d.x), "X is None"),
        (lambda m, _: m.estimate_marginal_effects(features="w"), "features names 'w'"),
        (lambda m, _: m.estimate_marginal_effects(level=95), "level must be"),
        (lambda m, _: m.estimate_smooth_differences("z"), r"Choose from 's\(x\):f'"),
        (lambda m, _: m.estimate_smooth_differences(reference="d"), "no level of 'f'"),
        (lambda m, _: m.estimate_smooth_differences(exclude="f"), "include_means=False"),
        (lambda _, d: gamr.gam("y ~ x", d).estimate_smooth_differences(), "no smooth for each"),
    ],
)
def test_bad_input_is_rejected(call, message, model, data):
    with pytest.raises(InputError, match=message):
        call(model, data)
