"""The scales, labels and grids of the plots of partial effects."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose

from gamr import GAMRegressor, GAMSurvival

ROW_COUNT = 300
rng = np.random.default_rng(0)
X = pd.DataFrame({name: rng.uniform(size=ROW_COUNT) for name in "xuv"})
X["g"] = rng.choice([f"level {index}" for index in range(8)], ROW_COUNT)
Y = np.sin(6 * X.x) + 8 * (X.u - 0.5) * (X.v - 0.5) + rng.normal(0, 0.3, ROW_COUNT)


@pytest.fixture(scope="module")
def model():
    return GAMRegressor("s(x) + ti(u, v, k=3) + ti(x, u, k=3)", select=True).fit(X, Y)


def test_surfaces_share_a_scale_with_curves(model):
    curve, real, null = model.plot().axes
    estimates = model.partial_effects().query("supported").effect
    assert null.child_axes[0].get_ylim() == real.child_axes[0].get_ylim()
    assert null.child_axes[0].get_ylim()[1] >= estimates.abs().max()
    assert curve.get_ylim()[0] <= estimates.min()
    assert model.plot(share_y=False).axes[2].child_axes[0].get_ylim()[1] < estimates.max() / 2


def test_surface_has_hatching_and_contours_of_its_standard_error(model):
    (ax,) = model.plot("ti(u,v)").axes
    _, hatching, contours = ax.findobj(ContourSet)
    table = model.partial_effects(terms="ti(u,v)")
    assert table.se.min() < min(contours.levels) <= max(contours.levels) < table.se.max()
    interior = table[table.u.between(0.1, 0.9) & table.v.between(0.1, 0.9) & table.supported]
    is_hatched = hatching.get_paths()[0].contains_points(interior[["u", "v"]])
    assert (is_hatched == (interior.lower * interior.upper < 0)).all()


def test_title_has_the_edf(model):
    edf = model.summary().smooth.edf.iloc[0]
    assert model.plot("s(x)").axes[0].get_title("left") == f"s(x), edf {edf:.1f}"


def test_plot_passes_its_options_to_the_table(model):
    options = {"scale": "response", "unconditional": True, "exclude": "u"}
    (ax,), table = model.plot(**options).axes, model.partial_effects(**options)
    assert_allclose(ax.lines[0].get_ydata(), table.effect)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*table.lower, *table.upper}


def test_slope_far_from_zero_does_not_flatten_other_curves():
    frame = X.assign(year=2000 + X.u)
    line, curve = GAMRegressor("year + s(x)").fit(frame, Y + X.u).plot(se_with_mean=True).axes
    assert np.ptp(line.get_ylim()) == pytest.approx(np.ptp(curve.get_ylim()))
    assert np.ptp(curve.get_ylim()) < 5


def test_each_of_many_curves_is_in_a_legend():
    axes = GAMRegressor("s(x, g, bs='fs', k=3)").fit(X, Y).plot().axes
    labels = [text.get_text() for ax in axes for text in ax.get_legend().get_texts()]
    assert labels == sorted(set(X.g))


def test_grid_follows_the_basis_size():
    model = GAMRegressor("s(x, bs='cr', k=60) + te(u, v, k=c(12, 3))", sp=[1, 1, 1]).fit(X, Y)
    assert model.partial_effects()[["x", "u", "v"]].nunique().tolist() == [300, 60, 30]


@pytest.mark.parametrize(
    ("first", "second", "horizontal"),
    [("lat", "long", "long"), ("siteLatitude", "b", "b"), ("lon", "lat", "lon"), ("a", "b", "a")],
)
def test_longitude_is_horizontal(first, second, horizontal):
    frame = pd.DataFrame({first: X.u, second: X.v + 10})
    (ax,) = GAMRegressor(f"te({first}, {second}, k=3)").fit(frame, Y).plot().axes
    assert ax.get_xlabel() == horizontal
    assert_allclose(ax.get_xlim(), frame[horizontal].agg(["min", "max"]))


def test_term_of_three_matrices_has_a_surface_for_each_lag():
    data = {name: rng.uniform(size=(ROW_COUNT, 3)) for name in ("dose", "heat")}
    data["lag"] = np.tile(np.arange(3.0), (ROW_COUNT, 1))
    y = data["dose"][:, 0] * data["heat"][:, 0] + rng.normal(0, 0.1, ROW_COUNT)
    axes = GAMRegressor("te(lag, dose, heat, k=3)").fit(data, y).plot().axes
    assert [ax.get_title("left").split("\n")[1] for ax in axes] == [f"lag = {i}" for i in range(3)]
    assert {(ax.get_xlabel(), ax.get_ylabel()) for ax in axes} == {("dose", "heat")}


def test_slices_equal_the_term_at_quantiles_of_its_last_column():
    model = GAMRegressor("x:u:v").fit(X, Y + 5 * X.x * X.u * X.v)
    corner = model.coef_.iloc[1] * X.x.max() * X.u.max()
    for ax, probability in zip(model.plot().axes, (0.1, 0.5, 0.9), strict=True):
        # The quantiles are 0.1 to 1 apart, so two significant digits of that are two decimals.
        value = np.quantile(X.v, probability, method="inverted_cdf").round(2)
        assert ax.get_title("left").endswith(f"v = {value:.3g}")
        assert ax.findobj(ContourSet)[0].zmax == pytest.approx(corner * value, rel=0.2)


def test_report_gives_effect_size_ratio_and_importance(tmp_path):
    counts = np.random.default_rng(1).poisson(np.exp(1 + X.u))
    model = GAMRegressor("u + s(g, bs='re')", family="poisson").fit(X[["u", "g"]], counts)
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    effect = model.coef_["u"] * np.ptp(X.u.quantile([0.25, 0.75]))
    assert f">{effect:.3g} (" in page
    assert f">{np.exp(effect):#.4g} (" in page
    assert all(f">{importance:.3f}<" in page for importance in model.feature_importances_)


def test_hazard_ratios_share_a_log_axis_with_a_line_at_one():
    times = np.random.default_rng(1).exponential(np.exp(-4 * X.x))
    model = GAMSurvival("g + s(x, k=4)").fit(X, pd.DataFrame({"event": times < 1, "time": times}))

    levels, curve = model.plot(scale="response").axes

    bands = model.partial_effects(scale="response")
    low, high = curve.get_ylim()
    assert (levels.get_xscale(), curve.get_yscale()) == ("log", "log")
    assert levels.get_xlim() == (low, high)
    assert bands.lower.min() / 2 < low < bands.lower.min()
    assert bands.upper.max() < high < 2 * bands.upper.max()
    assert [1, 1] in [list(line.get_ydata()) for line in curve.lines]
    assert model.plot().axes[1].get_yscale() == "linear"
