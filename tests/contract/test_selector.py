"""The contract of BaseSelector, tested on HybridSearch."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from gamr import GamrWarning, HybridSearch, InputError

ROW_COUNT = 200
INFORMATIVE_FEATURES = ["wave", "group", "steps"]


def create_search(**parameters):
    return HybridSearch(**{"k": 5, "alpha": 0.001, "random_state": 0} | parameters)


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "wave": rng.uniform(0, 4, ROW_COUNT).astype("float32"),
            "noise": rng.normal(size=ROW_COUNT),
            "group": pd.Categorical(rng.choice(["a", "b"], ROW_COUNT)),
            "constant": 1,
            "steps": pd.array(rng.integers(6, size=ROW_COUNT), dtype="Int64"),
        },
        index=rng.permutation(ROW_COUNT),
    )


@pytest.fixture(scope="module")
def y(X):
    noise = np.random.default_rng(1).normal(0, 0.4, ROW_COUNT)
    return np.sin(X["wave"]) + (X["group"] == "b") + X["steps"].astype(float) / 3 + noise


@pytest.fixture(scope="module")
def labels(y):
    return np.where(y > y.median(), "yes", "no")


@pytest.fixture(scope="module")
def search(X, y):
    return create_search().fit(X, y)


def compute_adjusted_score(model, row_count):
    return (
        1
        - (row_count - 1) / (row_count - model.edf_.sum()) * model.deviance_ / model.null_deviance_
    )


def test_selection_attributes_are_consistent(search):
    assert search.selected_ == search.get_feature_names_out().tolist() == INFORMATIVE_FEATURES
    assert search.get_support().tolist() == [True, False, True, False, True]
    assert search.model_.feature_names_in_.tolist() == INFORMATIVE_FEATURES
    assert list(search.set_aside_) == ["constant"]
    assert len(search.terms_) == 3
    assert all(name in str(search.summary()) for name in INFORMATIVE_FEATURES)


def test_transform_preserves_container_and_dtypes(search, X):
    assert_frame_equal(search.transform(X), X[INFORMATIVE_FEATURES])
    assert_frame_equal(
        search.transform(X.iloc[:, ::-1].assign(extra=np.nan)), X[INFORMATIVE_FEATURES]
    )
    table = pa.Table.from_pandas(X, preserve_index=False)
    assert search.transform(table).equals(table.select(INFORMATIVE_FEATURES))
    columns = search.transform({name: series.tolist() for name, series in X.items()})
    assert pd.DataFrame(columns).to_dict("list") == X[INFORMATIVE_FEATURES].to_dict("list")


def test_predict_requires_only_selected_columns(search, X):
    assert_array_equal(search.predict(X[INFORMATIVE_FEATURES[::-1]]), search.model_.predict(X))
    with pytest.raises(InputError, match="X lacks 'steps'"):
        search.predict(X.drop(columns="steps"))


def test_array_columns_match_by_position(X, y):
    array = X[["noise", "wave", "steps"]].to_numpy(np.float32)
    search = create_search().fit(array, y)
    assert search.selected_ == search.get_feature_names_out().tolist() == ["x1", "x2"]
    assert_array_equal(search.transform(array), array[:, 1:], strict=True)


def test_final_model_reproduces_score_with_weights_and_offset(X, y):
    rng = np.random.default_rng(2)
    weights, offset = rng.integers(4, size=ROW_COUNT), rng.normal(0, 0.3, ROW_COUNT)
    counts = rng.poisson(np.exp(y + offset))
    X_incomplete = X.assign(noise=X["noise"].mask(X["noise"] > 1))

    search = create_search(rule="paper", family="poisson", missing="drop").fit(
        X_incomplete, counts, weights, offset
    )

    is_used = (weights > 0) & X_incomplete["noise"].notna()
    assert (search.n_rows_, search.n_incomplete_) == (
        is_used.sum(),
        (weights > 0).sum() - is_used.sum(),
    )
    assert compute_adjusted_score(search.model_, is_used.sum()) == pytest.approx(
        search.score_, abs=1e-6
    )
    assert search.score(X_incomplete[is_used], counts[is_used], offset=offset[is_used]) > 0.5
    with pytest.raises(InputError, match="fitted with an offset"):
        search.predict(X)


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "probit"), ("Gamma", "log"), ("nb", None), ("tw", None)]
)
def test_final_model_has_search_family_and_link(X, y, labels, family, link):
    target = labels if family == "binomial" else np.ceil(np.exp(y))
    search = create_search(rule="paper", family=family, link=link).fit(X[["wave", "group"]], target)
    assert search.selected_
    assert compute_adjusted_score(search.model_, ROW_COUNT) == pytest.approx(
        search.score_, abs=1e-6
    )


def test_final_model_has_increased_k(X):
    y = np.sin(7 * X["wave"]) + np.random.default_rng(3).normal(0, 0.1, ROW_COUNT)
    search = create_search(rule="paper", k=10).fit(X[["wave"]], y)
    assert len(search.model_.coef_) > 10
    assert compute_adjusted_score(search.model_, ROW_COUNT) == pytest.approx(
        search.score_, abs=1e-6
    )


def test_final_model_is_intercept_without_feasible_subset(X, y):
    with pytest.warns(GamrWarning):
        search = create_search().fit(X[["noise"]], y)
    assert search.selected_ == []
    assert search.transform(X).shape == (ROW_COUNT, 0)
    assert_allclose(search.predict(X), np.full(ROW_COUNT, y.mean()))


def test_estimator_type_follows_family(X, y, labels):
    assert is_classifier(HybridSearch("binomial"))
    assert not hasattr(HybridSearch("poisson"), "predict_proba")

    search = create_search().fit(X, labels)
    assert (search.family_, search.classes_.tolist()) == ("binomial", ["no", "yes"])
    assert is_classifier(search)
    assert_array_equal(search.predict(X) == "yes", search.predict_proba(X)[:, 1] > 0.5)
    assert search.score(X, labels) == np.mean(search.predict(X) == labels)

    search.fit(X, y)
    assert is_regressor(search)
    assert not hasattr(search, "classes_")
    assert not hasattr(search, "predict_proba")


@pytest.mark.parametrize("family", ["auto", "binomial"])
def test_cross_validation_scores_probabilities(X, labels, family):
    scores = cross_val_score(
        create_search(family=family, alpha=0.05), X, labels, cv=2, scoring="roc_auc"
    )
    assert scores.min() > 0.75


def test_selector_works_as_pipeline_step(X, y):
    numbers = X.drop(columns="group")
    pipeline = make_pipeline(create_search(), LinearRegression()).set_output(transform="pandas")
    pipeline.fit(numbers, y)
    assert pipeline[-1].feature_names_in_.tolist() == ["wave", "steps"]
    selected = X[["wave", "steps"]]
    assert_allclose(
        pipeline.predict(numbers), LinearRegression().fit(selected, y).predict(selected)
    )


@pytest.mark.parametrize("create_seed", [int, np.random.RandomState, np.random.default_rng])
def test_clone_reproduces_search(X, y, create_seed):
    search = create_search(
        random_state=create_seed(5), variant="paper", memory_size=3, n_generations=2
    )
    first, second = (clone(search).fit(X, y).history_ for _ in range(2))
    assert_frame_equal(first, second)


@pytest.mark.parametrize("random_state", [-1, 0.5, "seed"])
def test_fit_rejects_invalid_random_state(X, y, random_state):
    with pytest.raises(InputError, match="random_state must be"):
        create_search(random_state=random_state).fit(X, y)


def test_pickled_search_prints_summary_without_r(search, X, tmp_path):
    pickled = pickle.dumps(search)
    assert_array_equal(pickle.loads(pickled).predict(X), search.predict(X))
    (tmp_path / "search").write_bytes(pickled)
    process = run_code(
        """
        import pathlib, pickle, sys
        print(pickle.loads(pathlib.Path("search").read_bytes()).summary())
        assert "rpy2" not in sys.modules
        """,
        cwd=tmp_path,
    )
    assert all(name in process.stdout for name in INFORMATIVE_FEATURES)
