"""The selector adapters that ``compare`` and ``selection_map`` share."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE, SelectKBest, f_regression

from gamr import HybridSearch, InputError, compare, selection_map, stability
from gamr.data.dataset import validate_dataset
from gamr.datasets import make_concurvity
from gamr.search.space_builder import build_search_space
from gamr.selection import MRMR, Correlation, FullModel, Lasso, Stepwise
from gamr.studies.adapters import GamrAdapter, SklearnAdapter, create_adapter

X, y = make_concurvity(150, random_state=0)
X = X[["X1", "X5"]]


@pytest.fixture
def dataset():
    return validate_dataset(X, y)


@pytest.fixture
def space(dataset):
    return build_search_space(dataset, sort_rows=False)


@pytest.mark.parametrize(
    ("selector", "adapter_class", "kind"),
    [
        (Correlation(), GamrAdapter, "filter"),
        (HybridSearch(), GamrAdapter, "search"),
        (SelectKBest(), SklearnAdapter, "other"),
    ],
)
def test_create_adapter_dispatches_on_selector_type(selector, adapter_class, kind):
    adapter = create_adapter(selector)
    assert (type(adapter), adapter.kind) == (adapter_class, kind)


def test_relative_cost_orders_search_above_cross_validation_above_filter():
    selectors = HybridSearch(), Lasso(), Stepwise(), Correlation()
    assert [create_adapter(selector).relative_cost for selector in selectors] == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("own_seed", "overwrite", "expected"), [(None, False, 7), (1, False, 1), (1, True, 7)]
)
def test_clone_with_seed_sets_nested_random_state(own_seed, overwrite, expected):
    selector = RFE(RandomForestRegressor(random_state=own_seed))
    seeded = create_adapter(selector).clone_with_seed(7, overwrite=overwrite)
    assert seeded.selector.estimator.random_state == expected
    assert selector.estimator.random_state == own_seed


def test_refit_fitter_is_that_of_method_but_not_of_search():
    assert create_adapter(FullModel(fitter="bam")).refit_fitter == "bam"
    assert create_adapter(HybridSearch(fitter="bam")).refit_fitter == "auto"


def test_family_mismatch_is_rejected_for_both_studies(dataset, space):
    adapter = create_adapter(HybridSearch(family="poisson"))
    message = "family='poisson', but the study has family='gaussian'"
    with pytest.raises(InputError, match=message):
        adapter.check_data(space)
    with pytest.raises(InputError, match=message):
        adapter.configure_for_resampling(dataset, space, 2)


def test_sklearn_adapter_rejects_unsupported_fit_parameter():
    weighted = build_search_space(validate_dataset(X, y, np.full(len(y), 2.0)))
    with pytest.raises(InputError, match="SelectKBest cannot take sample_weight"):
        create_adapter(SelectKBest()).check_data(weighted)


def test_sklearn_adapter_restores_global_generator(dataset, space):
    expected_state = repr(np.random.get_state())  # noqa: NPY002
    assert create_adapter(SelectKBest(f_regression, k=2)).fit(dataset, space, 1, None) == list(X)
    assert repr(np.random.get_state()) == expected_state  # noqa: NPY002


@pytest.mark.parametrize(("own_value", "expected"), [(None, 2), (1, 1), (5, 2)])
def test_configure_for_resampling_uses_lower_max_features(own_value, expected, dataset, space):
    selector = MRMR(max_features=own_value)
    adapter = create_adapter(selector).configure_for_resampling(dataset, space, 2)
    assert (adapter.selector.max_features, selector.max_features) == (expected, own_value)


@pytest.mark.parametrize(("selector", "expected"), [(Correlation(), True), (Stepwise(), False)])
def test_only_default_map_methods_accept_duplicate_rows(selector, expected, dataset, space):
    adapter = create_adapter(selector).configure_for_resampling(dataset, space, 2)
    assert adapter.accepts_duplicate_rows is expected


@pytest.mark.parametrize(
    "run_study",
    [
        lambda **options: compare(X, y, HybridSearch(k=4), **options),
        lambda **options: selection_map(X, y, HybridSearch(k=4), 2, 1, **options),
        lambda **options: stability(X, y, k=4, n_resamples=1, **options),
    ],
    ids=["compare", "selection_map", "stability"],
)
def test_nested_search_stores_evaluations_in_study_checkpoint(run_study, tmp_path):
    run_study(random_state=0, checkpoint=tmp_path / "study.sqlite")
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as connection:
        results = [result for (result,) in connection.execute("SELECT result FROM work")]
    assert any('"Verdict"' in result for result in results)
