"""Studies and reports that must not leak the target or drop a part of the model."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LassoCV

import gamr
from gamr.model.inspection.holdout import calibrate_by_refit
from gamr.selection import RandomForest

ROW_COUNT = 240


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.uniform(size=(ROW_COUNT, 3)), columns=["a", "b", "t"])


@pytest.mark.parametrize("is_binary", [False, True])
def test_forest_importance_of_categories(X, rng, is_binary):
    noise, cause = rng.integers(0, 80, ROW_COUNT), rng.integers(0, 12, ROW_COUNT)
    X = X.assign(noise=noise.astype(str), cause=cause.astype(str))
    y = cause % 2 + rng.normal(0, 0.7, ROW_COUNT)
    method = RandomForest(n_trees=100, random_state=0).fit(X, y > 0.5 if is_binary else y)
    assert abs(method.importance_["noise"]) < 0.25 * method.importance_["cause"]


@pytest.mark.parametrize("option", ["base", "monotone", "special_values"])
def test_compare_refit_keeps_model_options(X, rng, option):
    y = np.sin(5 * X.t) + X.a + rng.normal(0, 0.2, ROW_COUNT)
    values = {"base": "s(t)", "monotone": {"t": "decreasing"}, "special_values": {"a": -1}}
    X.loc[:20, "a"] = -1
    search = gamr.HybridSearch(k=5, **{option: values[option]})
    (row,) = gamr.compare(X, y, [search], random_state=0).table.itertuples()
    assert row.n_failed == 0
    assert row.refit_score == row.test_score
    assert row.violators == ()


@pytest.mark.parametrize("has_test_set", [False, True])
def test_compare_passes_excluded_base_column(X, rng, has_test_set):
    X["t"] = np.arange(ROW_COUNT)
    y = X.t / 80 + X.a + rng.normal(0, 0.2, ROW_COUNT)
    options = {"test": (X, y)} if has_test_set else {}
    methods = [gamr.HybridSearch(base="t", k=4), "FullModel"]
    comparison = gamr.compare(X, y, methods, random_state=0, **options)
    assert comparison.table.n_failed.tolist() == [0, 0]
    assert comparison.table.refit_score[0] > 0.9


def test_report_gives_score_of_base_terms(X, rng, tmp_path):
    y = 3 * X.t + X.a + rng.normal(0, 0.2, ROW_COUNT)
    gamr.HybridSearch(base="t", k=4, random_state=0).fit(X, y).report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    score = float(re.search(r"Alone they score (\d\.\d+)", page)[1])
    assert score == pytest.approx(np.corrcoef(X.t, y)[0, 1] ** 2, abs=0.005)
    assert "Only sets whose effects can be read one at a time" not in page


def test_calibration_holds_out_whole_groups(X, rng):
    site = np.arange(ROW_COUNT) % 12
    y = rng.uniform(size=ROW_COUNT) < np.linspace(0.1, 0.9, 12)[site]
    model = gamr.GAMClassifier("s(site, bs='re')").fit(X.assign(site=site.astype(str)), y)
    bands = calibrate_by_refit(model.get_fit_state().model).bands
    assert sum(band.row_count for band in bands) == ROW_COUNT / 4
    assert np.ptp([band.predicted for band in bands]) < 1e-12


class FoldCheckingSelector(SelectFromModel):
    def fit(self, X, y):
        groups = X.index.to_numpy() % 20
        for train, test in self.estimator.cv:
            assert not set(groups[train]) & set(groups[test])
        return super().fit(X, y)


def test_map_groups_folds_of_sklearn_selector(X, rng):
    y, groups = X.a + rng.normal(0, 0.1, ROW_COUNT), np.arange(ROW_COUNT) % 20
    methods = [FoldCheckingSelector(LassoCV(alphas=3, cv=3))]
    study = gamr.selection_map(X, y, methods, 2, n_resamples=2, groups=groups, random_state=0)
    assert study.runs.failure.isna().all()


def test_path_accepts_new_missing_values_only_in_unselected_columns(X, rng):
    y = X.a + rng.normal(0, 0.1, ROW_COUNT)
    options = {"limits": [0.5], "missing": "indicator", "max_features": 1, "k": 4}

    def score_path(test_frame):
        path = gamr.concurvity_path(X, y, test=(test_frame, y), random_state=0, **options)
        return path.table.holdout_score.item()

    assert score_path(X.assign(b=np.nan)) == score_path(X)
    with pytest.raises(gamr.InputError, match="'a'"):
        score_path(X.assign(a=X.a.mask(X.a < 0.1)))


@pytest.mark.parametrize(
    "origin", [pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-01", tz="UTC"), pd.Timedelta(0)]
)
def test_omitted_variable_curves_keep_time_type(X, rng, origin):
    y = X.a + X.t + rng.normal(0, 0.1, ROW_COUNT)
    X["t"] = origin + pd.to_timedelta((100 * X.t).round(), "D")
    check = gamr.omitted_variable_check(gamr.HybridSearch(k=4, random_state=0).fit(X, y))
    assert set(check.curves.value[check.curves.feature == "t"]) == set(X.t)
    check.plot()
