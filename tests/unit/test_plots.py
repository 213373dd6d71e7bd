"""The plots match their tables, and render user-supplied text literally."""

import io
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose
from scipy import stats

import gamr
from gamr import GAMClassifier, GAMRegressor, InputError
from gamr.reporting.plots.axes import escape_label
from gamr.reporting.plots.points import subsample_points

ROW_COUNT = 240
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": rng.uniform(size=ROW_COUNT),
        "u": rng.uniform(size=ROW_COUNT),
        "v": rng.uniform(size=ROW_COUNT),
        "g": rng.choice(["_a", "$b$", r"$\nope$"], ROW_COUNT),
        "site": rng.choice([f"site {i}" for i in range(30)], ROW_COUNT),
    }
)
Y = np.sin(6 * X["x"]) + X["u"] * X["v"] + rng.normal(0, 0.5, ROW_COUNT)
DAYS = pd.date_range("2020-01-01", periods=ROW_COUNT)


def extract_rendered_text(figure):
    """Return the SVG's text nodes. Mathtext is split into glyphs, so only literal text matches."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return {node.text for node in ET.fromstring(svg.getvalue()).iterfind(".//{*}text")}


@pytest.fixture(scope="module")
def model():
    return GAMRegressor("s(x) + te(u, v, k=3) + g + s(site, bs='re')").fit(X, Y)


def test_plot_curve_matches_partial_effects(model):
    (ax,) = model.plot("x", residuals=True, level=0.8).axes
    table, rows = model.partial_effects(terms="x", level=0.8), model.partial_residuals(terms="x")
    curve, _zero, points, rug = ax.lines
    assert_allclose(curve.get_xydata(), table[["x", "effect"]])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*table.lower, *table.upper}
    assert_allclose(points.get_xydata(), rows[["x", "partial_residual"]])
    assert np.abs(np.subtract.outer(X["x"].to_numpy(), rug.get_xdata())).min(axis=1).max() < 1e-3


def test_plot_has_one_panel_per_term_and_preserves_rc_params(model):
    before = mpl.rcParams.copy()
    figure = model.plot()
    labels = {ax.get_title("left").partition(", edf")[0] for ax in figure.axes}
    assert labels == {"g", "s(x)", "te(u,v)", "s(site)"}
    assert {*X["g"], "Normal quantiles of 30 levels"} <= extract_rendered_text(figure)
    assert {**mpl.rcParams.copy(), "backend": None} == {**before, "backend": None}


def test_plot_escapes_names_and_legends():
    frame = X.rename(columns={"x": "$x$"})
    figure = GAMRegressor("s(`$x$`, g, bs='fs', k=4)").fit(frame, Y).plot()
    assert {"$x$", *X["g"]} <= extract_rendered_text(figure)


@pytest.mark.parametrize(
    "times",
    [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.date, DAYS.to_period(), DAYS - DAYS[0]],
    ids=["naive", "zoned", "date", "period", "duration"],
)
def test_plots_support_all_time_types(times):
    frame = pd.DataFrame({"t": times, "x": X["x"]})
    figure = GAMRegressor("s(t, k=4) + ti(t, x, k=3)").fit(frame, Y).plot(residuals=True)
    assert "t" in extract_rendered_text(figure)
    assert np.ptp(figure.axes[0].lines[0].get_xydata()[:, 0]) == pytest.approx(ROW_COUNT - 1)
    assert "t" in extract_rendered_text(gamr.plot_pairs(frame))


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (GAMClassifier(k=4), Y > 0),
        (GAMClassifier(k=4), np.digitize(Y, [0, 0.7])),
        (GAMRegressor(family="gaulss", k=4), Y),
        (GAMRegressor(family="quasipoisson", k=4), np.exp(Y)),
        (GAMRegressor(family="tw", k=4), np.exp(Y)),
        (GAMRegressor(family="nb", k=4, fitter="bam"), np.exp(Y).round()),
    ],
    ids=["binomial", "multinom", "gaulss", "quasi", "tw", "bam"],
)
def test_plots_support_other_families(estimator, y):
    model = estimator.fit(X[["x", "g"]], y)
    for scale in ("link", "response"):
        assert f"s(x), edf {model.edf_['s(x)']:.1f}" in extract_rendered_text(
            model.plot(scale=scale)
        )
    quantiles = model.plot_diagnostics().axes[0].lines[0]
    assert_allclose(quantiles.get_ydata(), np.sort(model.residuals()))
    assert np.isfinite(quantiles.get_xdata()).all()


def test_multiclass_plot_labels_each_log_odds():
    labels = np.array(["$a$", "b", "c"])[np.digitize(Y, [0, 0.7])]
    model = GAMClassifier(k=4).fit(X[["x"]], labels)
    assert [ax.get_ylabel() for ax in model.plot().axes] == [
        rf"Log odds of {label} against \$a\$" for label in "bc"
    ]
    # Probabilities sum to one, so a row's residuals sum to zero.
    points = model.plot_diagnostics().axes[1].lines[0].get_ydata()
    assert_allclose(np.reshape(points, (ROW_COUNT, 3)).sum(axis=1), 0, atol=1e-12)


def test_residual_quantiles_of_gaussian_match_normal(model):
    table = model.residual_quantiles()
    sigma = np.sqrt(model.deviance_ / (ROW_COUNT - model.edf_.sum()))
    normal = sigma * stats.norm.ppf((np.arange(ROW_COUNT) + 0.5) / ROW_COUNT)
    assert_allclose(table["expected"][5:-5], normal[5:-5], atol=0.1 * sigma)
    assert table["residual"].between(table["lower"], table["upper"]).mean() > 0.8


def test_concurvity_heat_map_has_explaining_term_in_columns(model):
    ax = model.plot_concurvity("estimate").axes[0]
    cells, terms = ax.images[0].get_array(), [label.get_text() for label in ax.get_yticklabels()]
    for pair in model.concurvity(full=False).itertuples():
        assert cells[terms.index(pair.term), terms.index(pair.other)] == pair.estimate
    assert_allclose(cells[:, -1], model.concurvity()["estimate"])


def test_plots_report_unsupported_input(model):
    with pytest.raises(InputError, match="no term to draw"):
        GAMRegressor("1").fit(X, Y).plot()
    with pytest.raises(InputError, match="no measure 'best'"):
        model.plot_concurvity("best")
    with pytest.raises(InputError, match="fewer than two"):
        GAMRegressor("s(x)").fit(X, Y).plot_concurvity()
    with pytest.raises(InputError, match="13 columns"):
        gamr.plot_pairs(np.eye(13))


def test_plot_pairs_skips_missing_values():
    frame = X[["x", "u", "g"]].mask(rng.uniform(size=(ROW_COUNT, 3)) < 0.1).convert_dtypes()
    figure = gamr.plot_pairs(frame)
    assert len(figure.axes) == 6
    assert_allclose(figure.axes[1].lines[0].get_xydata(), frame[["x", "u"]].astype(float))
    assert set(X["g"]) <= extract_rendered_text(figure)


def test_subsample_points_keeps_extremes():
    points = pd.DataFrame(rng.normal(size=(100_000, 2)))
    sample = subsample_points(points)
    assert len(sample) <= 5040
    assert sample.agg(["min", "max"]).equals(points.agg(["min", "max"]))


def test_escape_label_fits_width_and_keeps_suffix():
    for length in range(1, 90):
        text = "".join(rng.choice(list("abc "), length)) + "z"
        lines = escape_label(text, 12, max_lines=2).split("\n")
        assert len(lines) <= 2
        assert max(map(len, lines)) <= 12
        assert lines[-1].endswith("z")


def test_headless_figure_bypasses_pyplot_and_renders_png():
    run_code("""
        import gamr, matplotlib.pyplot as plt
        figure = gamr.plot_pairs([[1, 2], [3, 5]])
        assert plt.get_fignums() == []
        assert figure._repr_png_().startswith(b"\\x89PNG")
    """)


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_plot_pairs_jitter_is_uncorrelated_with_simulated_data(seed):
    frame = pd.DataFrame({"x": np.random.default_rng(seed).uniform(size=200), "g": [*"ab"] * 100})
    (points,) = [line.get_xydata() for ax in gamr.plot_pairs(frame).axes for line in ax.lines]
    assert abs(np.corrcoef(points[:, 0], points[:, 1] - points[:, 1].round())[0, 1]) < 0.3
