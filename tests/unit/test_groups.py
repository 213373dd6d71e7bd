"""No group is ever on both sides of a split."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

import gamr
from gamr import HybridSearch, InputError, OutOfTime, selection
from gamr.data import splitting
from gamr.data.dataset import validate_dataset
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.space_builder import build_search_space
from gamr.selection.cross_validation import create_folds

ROW_COUNT = 240
FAST_PARAMETERS = {"k": 4, "grow_k": False, "random_state": 0}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((ROW_COUNT, 3)), columns=list("abc"))
    return (
        X,
        3 * X["a"] + rng.normal(0, 0.3, ROW_COUNT),
        rng.choice(list("ABCDEFGHIJKL"), ROW_COUNT),
    )


@pytest.fixture
def row_samples(monkeypatch):
    """The row labels of every training or test set that is created."""
    recorded, take_rows = [], EncodedDataset.take_rows

    def take_and_record_rows(self, rows):
        sample = take_rows(self, rows)
        recorded.append(set(sample.row_labels))
        return sample

    monkeypatch.setattr(EncodedDataset, "take_rows", take_and_record_rows)
    return recorded


@pytest.mark.parametrize(
    "run_job",
    [
        lambda X, y, g: HybridSearch(holdout=0.25, **FAST_PARAMETERS).fit(X, y, groups=g),
        lambda X, y, g: HybridSearch(holdout=GroupKFold(3), **FAST_PARAMETERS).fit(X, y, groups=g),
        lambda X, y, g: HybridSearch(holdout=0.25, subsample=100, **FAST_PARAMETERS).fit(
            X, y, groups=g
        ),
        lambda X, y, g: gamr.stability(X, y, n_resamples=3, groups=g, **FAST_PARAMETERS),
        lambda X, y, g: gamr.stability(X, y, cv=GroupKFold(3), groups=g, **FAST_PARAMETERS),
        lambda X, y, g: gamr.concurvity_path(X, y, limits=[0.5], groups=g, **FAST_PARAMETERS),
        lambda X, y, g: selection.Garrote(random_state=0).fit(X, y, groups=g),
        lambda X, y, g: gamr.compare(X, y, ["Garrote"], groups=g, random_state=0),
    ],
    ids=[
        "holdout",
        "splitter",
        "subsample",
        "stability",
        "stability_cv",
        "path",
        "folds",
        "compare",
    ],
)
def test_row_samples_contain_whole_groups(run_job, data, row_samples):
    X, y, groups = data
    run_job(X, y, groups)

    assert min(map(len, row_samples)) < ROW_COUNT
    for sample in row_samples:
        assert sample == set(np.flatnonzero(np.isin(groups, groups[list(sample)])))


def test_compare_separates_groups_for_sklearn_selector(data):
    X, y, groups = data
    folds = []

    class RecordingRFECV(RFECV):
        def fit(self, X, y):
            folds.extend((X.index[train], X.index[test]) for train, test in self.cv)
            return super().fit(X, y)

    result = gamr.compare(X, y, [RecordingRFECV(LinearRegression())], groups=groups, random_state=0)

    train_groups = np.delete(groups, result.test_rows)
    assert set(groups[result.test_rows]).isdisjoint(train_groups)
    assert len(folds) == 5
    assert all(set(train_groups[train]).isdisjoint(train_groups[test]) for train, test in folds)


@pytest.mark.parametrize("seed", range(20))
def test_random_splits_and_folds_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), rng.integers(5, 30, 12))
    X, y = rng.random((len(groups), 1)), rng.integers(2, size=len(groups))
    dataset = validate_dataset(X, y if seed % 2 else X[:, 0], groups=rng.permutation(groups))
    space = build_search_space(dataset)
    encoded = space.data
    splitter = splitting.RandomSplitter(encoded, rng.uniform(0.3, 0.95), "")

    for split in (splitter.draw_split(rng), *create_folds(space, 4, seed)):
        assert sorted([*split.train, *split.test]) == list(range(len(groups)))
        assert set(encoded.groups[split.train]).isdisjoint(encoded.groups[split.test])


def test_out_of_time_tests_on_latest_rows(data):
    X, y, _ = data
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(ROW_COUNT)[::-1] // 10, "D")
    result = gamr.compare(X, y, ["CART"], groups=days, test_size=OutOfTime(0.25))
    assert list(result.test_rows) == list(range(60))


def test_splitter_receives_rows_in_input_order(data):
    X, y, _ = data
    X.loc[0, "a"] = np.nan
    encoded = build_search_space(validate_dataset(X, y, missing="drop")).data
    folds = np.where(np.arange(ROW_COUNT) < 200, -1, 0)

    for splitter in (TimeSeriesSplit(2, test_size=40), PredefinedSplit(folds)):
        test = splitting.create_holdout_splitter(encoded, splitter).draw_split(None).test
        assert sorted(encoded.original_row_indices[test]) == list(range(200, ROW_COUNT))


@pytest.mark.parametrize(
    ("run_job", "message"),
    [
        (lambda X, y, g: selection.Garrote(cv=13).fit(X, y, groups=g), "has 12 groups"),
        (lambda X, y, g: selection.Garrote(cv=KFold()).fit(X, y, groups=g), "group on both sides"),
        (lambda X, y, g: HybridSearch(holdout=GroupKFold(13)).fit(X, y, groups=g), "GroupKFold"),
        (lambda X, y, g: HybridSearch(holdout=0.2).fit(X, y, groups=[1] * ROW_COUNT), "one group"),
        (lambda X, y, g: HybridSearch(holdout=OutOfTime()).fit(X, y), "each row's time"),
        (lambda X, y, g: gamr.compare(X, y, groups=g, test=(X, y, None, None, g)), "share the"),
    ],
)
def test_impossible_split_raises(run_job, message, data):
    with pytest.raises(InputError, match=message):
        run_job(*data)
