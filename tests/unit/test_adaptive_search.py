"""Searches under the adaptive rule: their model, their invariances and their error control."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import chi2, nbinom
from sklearn.base import clone

import gamr
from gamr import HybridSearch
from gamr.data.dataset import validate_dataset
from gamr.model.families import create_family
from gamr.model.forms import Form
from gamr.search.context import SearchContext
from gamr.search.form_decision import FormReason
from gamr.search.rules import pilot
from gamr.search.significance import FalseDiscoveryControl
from gamr.search.space_builder import build_configured_space

ROW_COUNT = 300
GROUPS = np.repeat(np.arange(30), 10)


def create_search(family="auto", **parameters):
    return HybridSearch(family, rule="adaptive", random_state=0, **parameters)


def build_space(X, y, family="auto", *, groups=None, weights=None, **parameters):
    dataset = validate_dataset(X, y, weights, groups=groups)
    return build_configured_space(dataset, create_search(family, **parameters).build_config())


def generate_table(family="gaussian"):
    rng = np.random.default_rng(0)
    u, z, site = rng.uniform(size=ROW_COUNT), rng.normal(size=ROW_COUNT), rng.integers(8, size=300)
    X = pd.DataFrame({"curve": u, "skewed": np.exp(z), "site": np.array(list("abcdefgh"))[site]})
    X["noise"] = rng.normal(size=ROW_COUNT)
    eta = np.sin(6 * u) + 0.5 * z + np.linspace(-1, 1, 8)[site]
    mean = np.exp(1 + eta)
    targets = {
        "gaussian": eta + rng.normal(0, 0.5, ROW_COUNT),
        "binomial": rng.binomial(1, expit(2 * eta)),
        "poisson": rng.poisson(mean * rng.gamma(3, 1 / 3, ROW_COUNT)),
        "Gamma": rng.gamma(4, mean / 4),
        "tw": rng.gamma(2 * rng.poisson(mean), 0.5),
    }
    return X, (targets | {"nb": targets["poisson"]})[family]


@pytest.mark.parametrize(
    ("family", "parameters", "fit_arguments"),
    [
        ("gaussian", {}, {"groups": GROUPS}),
        ("gaussian", {"monotone": {"skewed": "increasing"}, "base": "noise"}, {}),
        ("binomial", {"missing": "indicator"}, {}),
        ("poisson", {}, {"offset": np.linspace(0, 0.2, ROW_COUNT)}),
        ("poisson", {"fitter": "bam"}, {}),
        ("nb", {}, {}),
        ("Gamma", {"link": "log"}, {"sample_weight": np.linspace(1, 3, ROW_COUNT)}),
        ("tw", {}, {}),
    ],
)
def test_model_is_the_evaluated_model(family, parameters, fit_arguments, rscript, tmp_path):
    X, y = generate_table(family)
    if "missing" in parameters:
        X.loc[:4, "skewed"] = np.nan
    search = create_search(family, **parameters).fit(X, y, **fit_arguments)
    assert search.selected_[:3] == ["curve", "skewed", "site"]
    model, offset = search.model_, fit_arguments.get("offset")
    assert_allclose(model.edf_[search.terms_.term], search.terms_.edf, atol=1e-3)

    predicted = model.predict_response(X, offset)
    refit = clone(model).fit(X[model.feature_names_in_], y, **fit_arguments)
    assert_allclose(refit.predict_response(X, offset), predicted, rtol=1e-6)
    model.save(tmp_path / "model.gamr", include_data=True)
    loaded = gamr.load(tmp_path / "model.gamr")
    assert_allclose(loaded.predict_response(X, offset), predicted)
    assert loaded.get_params() == model.get_params()
    if family in ("binomial", "poisson"):
        loaded.to_r_script(script := tmp_path / "model.R")
        code = (
            f"invisible(capture.output(source('{script}'))); cat(format(model$deviance, digits=12))"
        )
        assert float(rscript(code)) == pytest.approx(model.deviance_, 1e-6)


def test_result_is_independent_of_row_order_and_workers():
    X, y = generate_table("binomial")
    order = np.random.default_rng(1).permutation(ROW_COUNT)
    first, second = create_search().fit(X, y), create_search(n_jobs=2).fit(X.iloc[order], y[order])
    pd.testing.assert_frame_equal(first.history_, second.history_, check_exact=True)


def test_result_is_independent_of_units():
    X, y = generate_table()
    weights = np.linspace(1, 3, ROW_COUNT)
    first = create_search().fit(X, y, weights)
    second = create_search().fit(X.assign(skewed=X.skewed * 1e6), y * 1e-5 + 3, weights * 1e7)
    assert second.selected_ == first.selected_
    assert second.score_ == pytest.approx(first.score_, abs=1e-5)


def test_checkpoint_restores_the_significance_limit(tmp_path):
    X, y = generate_table()
    first, second = (create_search(checkpoint=tmp_path / "job").fit(X, y) for _ in range(2))
    pd.testing.assert_frame_equal(first.history_, second.history_)
    limits = second.result_.best.significance.list_limits(0.05, second.selected_)
    assert limits == pytest.approx([0.05 * 3 / 4] * 3)


def test_limits_and_penalties_follow_benjamini_hochberg():
    control = FalseDiscoveryControl(20, prespecified=("kept",))
    assert control.list_limits(0.1, ["a", "kept"]) == pytest.approx([0.01, 0.1])
    assert control.list_limits(1, ["a"]) == [1]
    steps = np.diff(control.list_size_penalties(0.1))
    assert_allclose(steps, chi2.isf(0.1 * np.arange(1, 21) / 20, 1) - 2)


def test_each_form_records_its_reason():
    X, y = generate_table()
    X["date"] = (
        pd.Timestamp("2000-01-01")
        + pd.to_timedelta(X.skewed**2, "D").sample(frac=1, random_state=0).to_numpy()
    )
    X["flag"], X["rare"] = X.index % 2, X.index < 3
    decisions = build_space(X, y).form_decisions
    assert {name: (item.form, item.reason) for name, item in decisions.items()} == {
        "curve": (Form.SMOOTH, FormReason.CURVATURE),
        "skewed": (Form.LOG_LINE, FormReason.NO_CURVATURE),
        "site": (Form.SHRUNKEN, FormReason.MANY_LEVELS),
        "noise": (Form.LINE, FormReason.NO_CURVATURE),
        "date": (Form.LINE, FormReason.NO_CURVATURE),
        "flag": (Form.LINE, FormReason.TWO_VALUES),
        "rare": (Form.SHRUNKEN, FormReason.RARE_LEVEL),
    }
    assert decisions["site"].describe().endswith("because it has 8 levels.")
    assert all("None" not in item.describe() for item in decisions.values())


@pytest.mark.parametrize(
    ("k", "grow_k", "expected"), [(10, True, 20), (10, False, 10), (7, True, 14)]
)
def test_k_and_grow_k_size_the_smooths(k, grow_k, expected):
    X, y = generate_table()
    space = build_space(X, y + 2 * np.sin(30 * X.curve), k=k, grow_k=grow_k)
    assert space.form_decisions["curve"].k == expected


def test_line_does_not_hide_a_curved_dependence():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=ROW_COUNT)
    X = pd.DataFrame({"x": x, "proxy": (x - 0.5) ** 2 + rng.normal(0, 0.01, ROW_COUNT)})
    y = x + 10 * (x - 0.5) ** 2 + rng.normal(0, 0.2, ROW_COUNT)
    assert create_search().fit(X, y).selected_ == ["x"]


def test_pilot_of_a_partition_reads_no_other_row():
    X, y = generate_table()
    space = build_space(X, y)
    rows = np.flatnonzero(space.data.original_row_indices < 150)
    assert space.take_rows(rows).scale == pytest.approx(build_space(X[:150], y[:150]).scale)


def test_pilot_samples_a_large_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(2 * pilot.MAX_PILOT_ROWS, 2)), columns=["curve", "line"])
    y = np.sin(6 * X.curve) + X.line + rng.normal(0, 0.5, len(X))
    space = build_space(X, y)
    assert [item.form for item in space.form_decisions.values()] == [Form.SMOOTH, Form.LINE]
    assert space.scale == pytest.approx(0.25, 0.03)
    assert space.null_deviance == pytest.approx(np.sum((y - y.mean()) ** 2))


@pytest.mark.parametrize("weight", [1, 50])
def test_poisson_counts_keep_their_family(weight):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=ROW_COUNT)})
    weights = np.full(ROW_COUNT, weight)
    space = build_space(X, rng.poisson(np.exp(1 + X.x)), "poisson", weights=weights)
    assert (space.model_family.name, space.fit_options.scale) == ("poisson", None)


def test_negative_binomial_dual_is_the_conjugate_of_the_deviance():
    theta = 2.5
    dual = create_family("nb", parameters={"theta": theta}).deviance_dual

    def compute_objective(eta, y, residual):
        fitted, saturated = (
            nbinom.logpmf(y, theta, theta / (theta + mu)) for mu in (np.exp(eta), y)
        )
        return 2 * (saturated - fitted) + 2 * residual * eta

    for y, residual in [(0, -1.2), (3, 0.7), (8, -2.0)]:
        expected = minimize_scalar(compute_objective, (-1, 1), args=(y, residual)).fun
        assert dual(np.array(y), np.array(residual)) == pytest.approx(expected)


@pytest.mark.parametrize("parameters", [{}, {"monotone": {"x": "increasing"}}, {"fitter": "bam"}])
def test_groups_exclude_group_level_noise(parameters):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(30, 5))[GROUPS], columns=["cause", *"abcd"]).round()
    X["x"] = rng.uniform(size=ROW_COUNT)
    y = 2 * X.x + 4 * X.cause + rng.normal(size=30)[GROUPS] + rng.normal(0, 0.3, ROW_COUNT)
    search = create_search(**parameters).fit(X, y, groups=GROUPS)
    assert search.selected_ == ["cause", "x"]
    assert search.result_.space.has_group_effect == (not parameters)
    assert search.set_aside_ == {}
    assert len(create_search(**parameters).fit(X, y).selected_) > 2


def test_groups_get_no_effect_if_they_are_times_or_in_base():
    X, y = generate_table()
    assert build_space(X, y, groups=GROUPS).has_group_effect
    assert not build_space(X, y, groups=GROUPS, holdout=gamr.OutOfTime()).has_group_effect
    assert not build_space(X, y, groups=np.arange(ROW_COUNT)).has_group_effect
    assert not build_space(X, y, groups=X.site, base="s(site, bs='re')").has_group_effect


@pytest.mark.parametrize("base", [None, "t"])
def test_subset_that_scores_below_no_features_is_infeasible(base):
    rng = np.random.default_rng(0)
    shared, difference = rng.normal(size=(2, 40))
    # Neither column is significant alone, so the pilot is empty, and its scale is that of y.
    X = pd.DataFrame(rng.normal(size=(40, 30))).add_prefix("x")
    X = X.assign(x0=shared + 0.3 * difference, x1=shared - 0.3 * difference, t=rng.normal(size=40))
    y = difference + rng.normal(0, 1.4, 40)
    search = create_search(base=base, max_concurvity=1, max_features=2)
    with pytest.warns(gamr.GamrWarning, match="No feasible set"):
        assert search.fit(X, y).selected_ == []
    context = SearchContext(search.result_.space, search.result_.config)
    [pair] = context.evaluate_subsets([(0, 1)])
    assert max(p_value for _, p_value in pair.compute_feature_p_values()) < 0.05 * 2 / 31
    assert "without any feature" in search.result_.constraints.describe_infeasibility(pair)


def test_nearly_separated_classes_get_finite_estimates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROW_COUNT, 3)), columns=list("abc"))
    search = create_search().fit(X, X.a + X.b > 0)
    assert search.selected_ == ["a", "b"]
    assert search.model_.coef_.abs().max() < 5
