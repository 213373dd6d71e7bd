"""check_residuals: its power, its calibration, its inputs, and its sections of a report."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gamr

ROW_COUNT = 400
FORMULA = "s(x, bs='cr')"
DISTRIBUTION_TESTS = ["uniformity", "dispersion", "zeros"]


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def X(rng):
    frame = pd.DataFrame(rng.random((ROW_COUNT, 3)), columns=["x", "lon", "lat"])
    return frame.assign(day=np.arange(ROW_COUNT))


def check_model(model, **options):
    return model.check_residuals(**options).set_index("test")


def draw_ar1_errors(rng, rho):
    return lfilter([1], [1, -rho], rng.normal(size=ROW_COUNT))


def test_overdispersion_fails_poisson_and_passes_negative_binomial(X, rng):
    y = rng.poisson(rng.gamma(2, np.exp(X["x"]) / 2))
    poisson = check_model(gamr.GAMRegressor(FORMULA, family="poisson").fit(X, y))
    assert list(poisson.index) == DISTRIBUTION_TESTS
    assert (poisson["p_value"] < 0.01).all()
    # The variance is 1 + mean / 2 times Poisson's, and the average mean is e - 1.
    assert poisson.loc["dispersion", "statistic"] == pytest.approx(1 + (np.e - 1) / 2, rel=0.2)
    assert poisson.loc["zeros", "statistic"] == (y == 0).sum()
    correct = check_model(gamr.GAMRegressor(FORMULA, family="nb").fit(X, y))
    assert (correct["p_value"] > 0.01).all()


def test_large_counts_pass_the_test_of_zeros(X, rng):
    model = gamr.GAMRegressor("x", family="poisson").fit(X, rng.poisson(50, ROW_COUNT))
    assert check_model(model).loc["zeros", "p_value"] == 1


def test_skewness_and_heteroscedasticity_fail_a_gaussian_model(X, rng):
    table = check_model(gamr.GAMRegressor(FORMULA).fit(X, rng.gamma(2, np.exp(2 * X["x"]))))
    assert (table.loc[["uniformity", "dispersion_trend"], "p_value"] < 0.01).all()


def test_autocorrelation_is_tested_on_standardized_residuals(X, rng):
    y = X["x"] + draw_ar1_errors(rng, 0.6)
    independent = check_model(gamr.GAMRegressor("x + day").fit(X, y)).loc["autocorrelation"]
    assert independent["statistic"] == pytest.approx(0.6, abs=0.1)
    assert independent["p_value"] < 0.01
    for rho, is_rejected in [("auto", False), (0.6, False), (0.2, True)]:
        model = gamr.GAMRegressor("x", correlation=gamr.AR1("day", rho=rho)).fit(X, y)
        table = check_model(model, time="day")
        assert (table.loc["autocorrelation", "p_value"] < 0.01) == is_rejected


def test_replicates_have_the_negative_autocorrelation_of_a_fitted_trend(X, rng):
    model = gamr.GAMRegressor("s(day, bs='cr', k=60, fx=TRUE)").fit(X, rng.normal(size=ROW_COUNT))
    design = model.build_model_matrix(X).to_numpy()
    residual_maker = np.eye(ROW_COUNT) - design @ np.linalg.pinv(design)
    expected = np.trace(residual_maker, 1) / np.trace(residual_maker)
    band = check_model(model, n_simulations=1000).loc["autocorrelation", ["lower", "upper"]]
    assert expected < -0.15
    assert band.mean() == pytest.approx(expected, abs=0.015)


def test_groups_separate_interleaved_series(X, rng):
    y = draw_ar1_errors(rng, 0.7)
    model = gamr.GAMRegressor("x").fit(X, y)
    for max_rows in (ROW_COUNT, 200):
        table = check_model(model, time=X["day"] % 20, groups=X["day"] // 20, max_rows=max_rows)
        assert table.loc["autocorrelation", "statistic"] == pytest.approx(0.7, abs=0.12)


def test_spatial_pattern_fails_only_without_a_spatial_smooth(X, rng):
    y = np.sin(5 * X["lon"]) + np.cos(5 * X["lat"]) + rng.normal(size=ROW_COUNT)
    for formula, is_rejected in [("x", True), ("s(lon, lat)", False)]:
        table = check_model(gamr.GAMRegressor(formula).fit(X, y), coordinates=X[["lon", "lat"]])
        assert (table.loc["spatial_autocorrelation", "p_value"] < 0.01) == is_rejected


def test_result_depends_on_the_seed_but_not_on_row_order(X, rng):
    X = X.round(1).assign(day=X["day"] // 4, y=rng.poisson(2, ROW_COUNT))
    tables = []
    for rows, seed in [(X, 0), (X.sample(frac=1, random_state=1), 0), (X, 1)]:
        model = gamr.GAMRegressor("x", family="poisson").fit(rows, rows["y"])
        options = {"time": X["day"], "coordinates": rows[["lon", "lat"]].to_numpy()}
        tables.append(check_model(model, **options, max_rows=300, random_state=seed))
    pd.testing.assert_frame_equal(tables[0], tables[1], atol=1e-5)
    assert not tables[0].equals(tables[2])


def test_values_for_all_input_rows_skip_rows_of_weight_zero(X, rng):
    weights = (X["day"] % 7 > 0).astype(float)
    model = gamr.GAMRegressor("x").fit(X, draw_ar1_errors(rng, 0.5), sample_weight=weights)
    expected = check_model(model, time=X["day"])
    pd.testing.assert_frame_equal(check_model(model, time=X["day"].to_numpy()), expected)


@pytest.mark.parametrize(
    ("family", "draw_target"),
    [
        ("Gamma", lambda rng, x: rng.gamma(3, 1 / (1 + x))),
        ("tw", lambda rng, x: rng.gamma(rng.poisson(np.exp(x)), np.exp(x))),
        ("betar", lambda rng, x: rng.beta(2 + 4 * x, 6 - 4 * x)),
        ("scat", lambda rng, x: x + rng.standard_t(4, len(x))),
        ("ziP", lambda rng, x: rng.poisson(3 * np.exp(x)) * (rng.random(len(x)) < 0.7)),
        ("gumbls", lambda rng, x: rng.gumbel(x)),
        (
            "cnorm",
            lambda rng, x: np.c_[(y := rng.normal(x)).clip(0), np.where(y < 0, -np.inf, y)],
        ),
    ],
)
def test_correct_family_passes(X, rng, family, draw_target):
    model = gamr.GAMRegressor("x", family=family).fit(X, draw_target(rng, X["x"].to_numpy()))
    assert (check_model(model, time=X["day"])["p_value"] > 0.01).all()


def test_classes_have_no_test_of_dispersion(X, rng):
    latent = rng.logistic(2 * X["x"])
    for family, cut_points in [("binomial", [1]), ("ocat", [0, 1, 2])]:
        model = gamr.GAMClassifier("x", family=family).fit(X, np.digitize(latent, cut_points))
        table = check_model(model)
        assert list(table.index) == ["uniformity"]
        assert table["p_value"].item() > 0.01


def test_target_selects_one_of_several(X, rng):
    y = pd.DataFrame({"normal": rng.normal(X["x"]), "skewed": rng.exponential(size=ROW_COUNT)})
    model = gamr.GAMRegressor("x", family="mvn").fit(X, y)
    assert check_model(model, target="normal").loc["uniformity", "p_value"] > 0.01
    assert check_model(model, target="skewed").loc["uniformity", "p_value"] < 0.01
    with pytest.raises(gamr.InputError, match="target="):
        model.check_residuals()


def test_quasi_family_has_only_tests_of_autocorrelation(X, rng):
    y = rng.poisson(np.exp(1 + draw_ar1_errors(rng, 0.8) / 3))
    model = gamr.GAMRegressor("x", family="quasipoisson").fit(X, y)
    assert check_model(model, time=X["day"])["p_value"].to_dict() == {"autocorrelation": 2 / 251}
    with pytest.raises(gamr.InputError, match="no distribution"):
        model.check_residuals()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "day"}, "Pass the values"),
        ({"time": [1, 2]}, "one value for each"),
        ({"time": np.full(ROW_COUNT, np.nan)}, "missing"),
        ({"time": np.ones(ROW_COUNT)}, "no row follows"),
        ({"time": ["a", "b"] * (ROW_COUNT // 2)}, "unordered labels"),
        ({"groups": "x"}, "Pass time="),
        ({"coordinates": np.ones((ROW_COUNT, 2))}, "distinct locations"),
        ({"coordinates": 3}, "list of column names"),
        ({"n_simulations": 5}, "n_simulations"),
        ({"target": "y"}, "Omit it"),
    ],
)
def test_invalid_option_raises_input_error(X, rng, options, message):
    model = gamr.GAMRegressor("x").fit(X, rng.normal(size=ROW_COUNT))
    with pytest.raises(gamr.InputError, match=message):
        model.check_residuals(**options)


def test_plot_has_a_panel_for_each_test(X, rng):
    model = gamr.GAMRegressor("x + day", family="poisson").fit(X, rng.poisson(2, ROW_COUNT))
    figure = model.plot_residual_checks(coordinates=X[["lon", "lat"]])
    titles = [ax.get_title("left").partition(",")[0] for ax in figure.axes[:5]]
    assert titles == [
        "Uniformity", "Dispersion", "Zeros", "Autocorrelation", "Spatial autocorrelation"
    ]  # fmt: skip


def test_report_shows_failed_checks_and_basis_sizes(X, rng, tmp_path):
    model = gamr.GAMRegressor("s(day, bs='cr')").fit(X, draw_ar1_errors(rng, 0.7))
    model.report(tmp_path / "model.html")
    page = (tmp_path / "model.html").read_text()
    assert "The autocorrelation test fails" in page
    assert "The residuals have a pattern along s(day)" in page


def test_map_shows_mean_residual_of_rows_at_one_location(X, rng):
    sites = np.arange(ROW_COUNT) % 20
    coordinates = pd.DataFrame({"lon": sites % 5, "lat": sites // 5})
    y = rng.normal(3.0 * (sites == 7))

    figure = gamr.GAMRegressor("x").fit(X, y).plot_residual_checks(coordinates=coordinates)

    [points] = next(ax for ax in figure.axes if ax.get_xlabel() == "lon").collections
    residuals = points.get_array()
    assert len(residuals) == 20
    assert points.get_offsets()[residuals.argmax()].tolist() == [2, 1]
    # The mean of 20 uniform residuals has a standard deviation of 0.065.
    assert np.abs(np.sort(residuals)[:-1] - 0.5).max() < 0.25
