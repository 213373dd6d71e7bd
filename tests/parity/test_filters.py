"""mRMR and HSIC-Lasso against their packages, their formulas and the reference results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit
from timing import PROBLEMS
lazy import pyHSICLasso

from gamr import InputError, _r
from gamr.data.dataset import validate_dataset
from gamr.search.space_builder import build_search_space
from gamr.selection import MRMR, HSICLasso
from gamr.selection.data import SelectionData
from gamr.selection.discovery import create_configured_method
from gamr.selection.methods import hsic_lasso
from gamr.selection.numerics import hsic
from gamr.selection.r_packages import is_r_package_installed

parametrize_datasets = pytest.mark.parametrize("name", ["concrete", "simulated"])
pytestmark = pytest.mark.filterwarnings("ignore::gamr.GamrWarning")


@pytest.fixture(scope="module")
def reference_results(shared):
    return json.loads((shared / "reference" / "peer_results.json").read_text())


@pytest.fixture
def _mrmre():
    if not is_r_package_installed("mRMRe"):
        pytest.skip("The R package mRMRe is not installed.")


def compute_test_cor2(method, shared, name):
    test = pd.read_csv(shared / "data" / f"{name}_test.csv")
    return np.corrcoef(method.predict(test), test[PROBLEMS[name].target])[0, 1] ** 2


def make_correlated_data(seed, row_count=120, column_count=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count)) @ rng.normal(size=(column_count, column_count))
    y = np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(size=row_count)
    return pd.DataFrame(X).add_prefix("x"), y


@parametrize_datasets
def test_mrmr_hsic_matches_reference(shared, reference_results, name):
    expected = reference_results["specification_prototypes"]["mrmr_hsic"][name]
    X, y = PROBLEMS[name].load_data(shared)
    columns = hsic.build_kernel_inputs(
        SelectionData(build_search_space(validate_dataset(X, y), sort_rows=False), 0)
    )
    relevance = hsic.NormalizedHSIC(columns, 0)(-1)[:-1]
    assert_allclose(relevance, [expected["relevance"][c] for c in X], atol=1e-6)
    assert MRMR(max_features=99).fit(X, y).ranked_ == expected["order"]
    assert MRMR().fit(X, y).ranked_ == expected["order"][:6]
    case = expected["by_count"][0]
    score = compute_test_cor2(MRMR(max_features=case["count"]).fit(X, y), shared, name)
    assert score == pytest.approx(case["refit"]["test_cor2"], abs=1e-4)


def test_blocked_hsic_matches_dense_kernel_matrices(monkeypatch):
    monkeypatch.setattr(hsic, "BLOCK_SIZE", 40)
    rng = np.random.default_rng(0)
    x = rng.standard_t(2, 100)
    group = _r.Factor(np.digitize(x, [-1, 0, 3]).astype(np.int32), tuple("abcd"))
    blocks = np.split(np.random.default_rng(7).permutation(100), [40, 80])

    def flatten_kernel(kernel):
        centered = [K - K.mean(0) - K.mean(1)[:, None] + K.mean() for K in map(kernel, blocks)]
        vector = np.concatenate([K.ravel() for K in centered])
        return vector / np.linalg.norm(vector)

    def compute_delta_kernel(rows):
        same = group.codes[rows] == group.codes[rows, None]
        return same / same.sum(axis=0)

    expected = flatten_kernel(compute_delta_kernel) @ flatten_kernel(
        lambda rows: np.exp(-((x[rows] - x[rows, None]) ** 2) / 2)
    )
    assert_allclose(hsic.NormalizedHSIC([x, group], 7)(0), [1, expected], atol=1e-10)


@parametrize_datasets
@pytest.mark.parametrize("engine", ["gamr", "mRMRe"])
def test_mrmr_pearson_matches_reference(request, shared, reference_results, name, engine):
    if engine == "mRMRe":
        request.getfixturevalue("_mrmre")
    for case in reference_results["packages"]["mrmre"][name]:
        method = MRMR(criterion="pearson", engine=engine, max_features=case["feature_count"])
        assert method.fit(*PROBLEMS[name].load_data(shared)).ranked_ == case["selected"]


@pytest.mark.usefixtures("_mrmre")
@pytest.mark.parametrize("seed", range(8))
def test_mrmr_pearson_matches_package(seed):
    X, y = make_correlated_data(seed)
    X = X.assign(flag=X["x0"] > 0, x1=(X["x1"] * 100 + 1e12).astype(int))
    y, count = (y > 0 if seed % 2 else y), seed + 1
    built_in = MRMR(criterion="pearson", max_features=count).fit(X, y)
    assert MRMR(engine="mRMRe", max_features=count).fit(X, y).ranked_ == built_in.ranked_


def test_mrmr_reports_missing_package():
    if is_r_package_installed("mRMRe"):
        pytest.skip("The R package mRMRe is installed.")
    with pytest.raises(InputError, match=r'install.packages\("mRMRe"\)'):
        MRMR(engine="mRMRe").fit(*make_correlated_data(0))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (MRMR(criterion="kendall"), "criterion must be"),
        (MRMR(engine="mrmre"), "engine must be"),
        (MRMR(engine="mRMRe", criterion="hsic"), "no criterion 'hsic'"),
        (HSICLasso(rule="best"), "rule must be"),
    ],
)
def test_filter_rejects_invalid_parameters(method, message):
    X, y = make_correlated_data(0)
    with pytest.raises(InputError, match=message):
        method.fit(X.assign(group=list("abc") * 40), y)


def test_mrmr_map_configuration_matches_published_set(shared):
    table = pd.read_csv(shared / "data" / "fred_md_transformed.csv", index_col="date")
    published = pd.read_csv(shared / "reference" / "tidyfit_selections.csv", index_col="algorithm")
    method = create_configured_method(MRMR, "map").set_params(max_features=10)
    method.fit(table.filter(regex="^(?!lead_)"), table["lead_INDPRO"])
    assert set(method.selected_) == set(published.loc["MRMR", "feature"])


@parametrize_datasets
def test_hsic_lasso_path_matches_reference_at_every_count(shared, reference_results, name):
    cases = reference_results["packages"]["hsic_lasso"][name]["by_count"]
    dataset = validate_dataset(*PROBLEMS[name].load_data(shared))
    data = SelectionData(build_search_space(dataset, sort_rows=False), 0)
    for weights, case in zip(
        hsic_lasso.compute_weights_by_count(data, len(cases)), cases, strict=True
    ):
        assert list(weights) == case["selected"]
        assert_allclose(list(weights.values()), case["weights"][: len(weights)], atol=2e-5)


def test_hsic_lasso_tuned_count_matches_reference(shared, reference_results):
    expected = reference_results["packages"]["hsic_lasso"]["simulated"]["cv"]
    X, y = PROBLEMS["simulated"].load_data(shared)
    method = HSICLasso(cv=PredefinedSplit(np.arange(len(y)) % 5)).fit(X, y)
    assert_allclose(list(method.cv_loss_.values()), expected["cv_mse_by_count"], rtol=1e-3)
    assert len(method.selected_) == expected["count_min"]
    assert compute_test_cor2(method, shared, "simulated") == pytest.approx(0.850, abs=1e-3)


@pytest.mark.filterwarnings("ignore:B 20 must be")
@pytest.mark.parametrize("seed", range(4))
def test_hsic_lasso_matches_package(seed):
    X, y = make_correlated_data(seed, row_count=70, column_count=12)
    y, count = (1.0 * (y > 0) if seed % 2 else y), seed + 2
    direct = pyHSICLasso.HSICLasso()
    direct.input(X.to_numpy(), y)
    (direct.classification if seed % 2 else direct.regression)(count, n_jobs=1)
    expected = {f"x{i}": direct.beta[i, 0] for i in direct.A if direct.beta[i, 0] > 1e-8}

    assert HSICLasso(max_features=count).fit(X + 1e9, y).weights_ == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("row_count", [12, 100])
def test_hsic_lasso_handles_duplicates_without_side_effects(row_count, capsys):
    X, y = make_correlated_data(0, row_count)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    original = HSICLasso(max_features=99).fit(X, y)
    duplicated = HSICLasso(max_features=99).fit(X.join((32 - 1.8 * X).add_suffix("_copy")), y)
    assert original.weights_
    assert duplicated.weights_ == pytest.approx(original.weights_, abs=1e-5)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert not capsys.readouterr().out


@pytest.mark.parametrize("cls", [MRMR, HSICLasso])
def test_filter_selects_categorical_column_as_one_feature(cls):
    X, y = make_correlated_data(0, 300)
    group = np.arange(300) % 8
    method = cls(max_features=1).fit(X.assign(group=pd.Categorical(group)), y + 6 * (group % 2))
    assert method.selected_ == ["group"]
