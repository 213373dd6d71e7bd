"""The concurvity path, the omitted-variable check and stability."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gamr
from gamr.datasets import make_concurvity
from gamr.studies.path import ConcurvityPath


def read_dataset(shared, name, target):
    table = pd.read_csv(shared / "data" / f"{name}.csv")
    return table.drop(columns=target), table[target]


def make_confounded_data(row_count=400):
    """Both a and b are causes, but their concurvity prevents selecting both."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "c"])
    X["b"] = X.a + rng.normal(0, 0.5, row_count)
    X["$g^$"] = rng.choice(["$u^$", "v", "w"], row_count)
    return X, 2 * X.a + X.b + np.sin(X.c) + (X["$g^$"] == "v") + rng.normal(0, 0.5, row_count)


def render_plot(result):
    figure = result.plot()
    figure.savefig(BytesIO(), format="png")
    return figure


def test_path_matches_reference_optimum_at_each_limit(shared):
    subsets = pd.read_csv(shared / "reference" / "concrete_subsets.csv").query("max_p <= 0.05")
    data = read_dataset(shared, "concrete_train", "CompressiveStrength")
    table = gamr.concurvity_path(*data, rule="paper", holdout=None, random_state=0).table

    assert len(table) == 10
    for row in table.itertuples():
        best = subsets[subsets.max_worst <= row.limit].nlargest(1, "score").iloc[0]
        assert "+".join(row.selected) == best.subset
        assert (row.score, row.concurvity) == pytest.approx((best.score, best.max_worst), abs=1e-5)


def test_path_matches_separate_search_at_each_limit():
    X, y = make_confounded_data(300)
    template = gamr.ExactSearch(k=5, random_state=0)
    path = gamr.concurvity_path(X[::-1], y[::-1], template, limits=[1, 0.001, 0.5, 0.6])

    assert list(path.table.limit) == [0.001, 0.5, 0.6, 1]
    assert path.table.proven.all()
    for row in path.table.itertuples():
        separate_search = gamr.ExactSearch(
            k=5, random_state=0, max_concurvity=row.limit, holdout=0.25
        )
        separate_search.fit(X, y)
        assert list(row.selected) == separate_search.selected_
        assert list(row.holdout_selected) == separate_search.holdout_selected_
        assert row.holdout_score == pytest.approx(separate_search.holdout_score_)
    assert path.omitted_variable_check().flagged == ["a"]
    assert path.omitted_variable_check(1).n_models == 0
    assert "optimistic" in repr(path)
    assert list(render_plot(path).axes[0].lines[1].get_ydata()) == list(path.table.holdout_score)


def test_path_and_stability_handle_no_feasible_subset():
    X, y = np.tile([[0], [1]], (20, 1)), np.repeat(np.arange(20.0), 2)
    path = gamr.concurvity_path(X, y, limits=[0.5], random_state=0)
    result = gamr.stability(X, y, n_resamples=2, random_state=0)

    assert list(path.table.selected) == list(result.sets.selected) == [()]
    assert path.table.holdout_score[0] == 0
    assert "(none)" in repr(result)
    render_plot(path), render_plot(result)
    with pytest.raises(gamr.InputError, match="no curves"):
        path.omitted_variable_check()


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("concurvity_path", {"limits": [0.5, 2]}, "limits"),
        ("concurvity_path", {"limits": 0.5}, "limits"),
        ("concurvity_path", {"search": gamr.ExactSearch}, "instance"),
        ("concurvity_path", {"famly": "nb"}, "no parameter 'famly'"),
        ("concurvity_path", {"test": (pd.DataFrame({"X1": [0]}), [0])}, "lack 'X2'"),
        ("concurvity_path", {"test": (np.ones((1, 7)), [0], None, [0])}, "offset"),
        ("stability", {"fraction": 1}, "fraction"),
        ("stability", {"n_resamples": 0}, "n_resamples"),
    ],
)
def test_path_and_stability_reject_invalid_parameters(study, options, message):
    with pytest.raises(gamr.InputError, match=message):
        getattr(gamr, study)(*make_concurvity(50, random_state=0), **options)


def test_omitted_variable_check_flags_nothing_without_omitted_cause(shared):
    search = gamr.HybridSearch(random_state=0).fit(*read_dataset(shared, "simulated_train", "Y"))
    check = gamr.omitted_variable_check(search)
    assert list(check.table.feature) == ["X1", "X5", "X6"]
    assert check.table["shift"][0] < 1
    assert "The check is inconclusive for X6:" in repr(check)
    assert "No effect shifts" not in repr(check)
    assert check.flagged == []


def test_omitted_variable_check_shifts_match_plain_mgcv(rscript, tmp_path):
    X, y = make_confounded_data()
    X.set_axis(["a", "c", "b", "g"], axis=1).assign(y=y).to_csv(tmp_path / "data.csv")
    expected = rscript(
        """
        library(mgcv)
        d <- read.csv(commandArgs(TRUE))
        predict_terms <- function(f) {
          predict(gam(f, data = d, method = "REML"), type = "terms", se = TRUE)
        }
        original <- predict_terms(y ~ s(a) + s(c) + g)
        augmented <- predict_terms(y ~ s(a) + s(c) + g + s(b))
        squared_shifts <- colSums((augmented$fit[, 2:3] - original$fit[, 2:3])^2)
        cat(sqrt(squared_shifts / colSums(original$se[, 2:3]^2)))""",
        tmp_path / "data.csv",
    )
    check = gamr.omitted_variable_check(gamr.HybridSearch(rule="paper", grow_k=False).fit(X, y))

    assert check.flagged == ["a"]
    shifts = np.array(expected.split(), dtype=float) / 1.959964
    assert list(check.table["shift"][:2]) == pytest.approx(shifts, rel=1e-3)
    assert [ax.get_title("left")[:5] for ax in render_plot(check).axes] == [
        "Moves",
        "Stead",
        "Stead",
    ]


def test_omitted_variable_check_adds_many_features_in_batches():
    X, y = make_confounded_data(150)
    X = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(150, 36))).add_prefix("noise"))
    X["id"] = np.minimum(np.arange(150), 145).astype(str)
    search = gamr.HybridSearch(k=5, keep=["a", "c"], max_features=2).fit(X, y)
    check = gamr.omitted_variable_check(search)

    assert check.n_models > 1
    assert check.flagged == ["a"]
    assert "b" in check.table.put_back[0]
    assert check.unchecked == ("id",)


def test_omitted_variable_check_requires_fitted_search():
    with pytest.raises(gamr.InputError, match="fit first"):
        gamr.omitted_variable_check(gamr.HybridSearch())


def test_stability_splits_near_duplicates_for_any_n_jobs_and_row_order(capsys):
    rng = np.random.default_rng(3)
    cause, other = rng.normal(size=(2, 150))
    near_duplicates = rng.normal(cause, 0.02, (2, 150))
    X = pd.DataFrame({"left": near_duplicates[0], "right": near_duplicates[1], "other": other})
    y = rng.normal(cause + other)
    options = {"n_resamples": 10, "fraction": 0.5, "k": 4, "random_state": 0}
    result = gamr.stability(X, y, progress=True, **options)
    reversed_result = gamr.stability(X[::-1], y[::-1], n_jobs=2, **options)

    assert_frame_equal(result.resamples, reversed_result.resamples)
    count = result.table.set_index("feature")["count"]
    assert count["other"] == count["left"] + count["right"] == result.sets["count"].sum() == 10
    assert 0 < count["left"] < 10
    assert "Resampling" in capsys.readouterr().err
    assert [bar.get_width() for bar in render_plot(result).axes[0].patches] == list(
        result.table.frequency
    )


def test_stability_counts_and_excludes_failed_resamples():
    X, y = np.random.default_rng(0).normal(size=(40, 1)), np.arange(40) == 0
    with pytest.warns(gamr.GamrWarning, match="of 8 resamples failed"):
        result = gamr.stability(
            X, 1.0 * y, family="gaussian", fraction=0.5, n_resamples=8, random_state=0
        )
    assert 0 < result.n_failed == 8 - result.sets["count"].sum()
    assert result.sets.frequency.sum() == pytest.approx(1)


def test_omitted_variable_check_skips_exact_copies():
    X, y = make_confounded_data()
    X = X.assign(inches=X.c / 2.54 + 1, is_v=X["$g^$"] == "v")
    search = gamr.HybridSearch(keep=["a", "c", "$g^$"], max_features=3).fit(X, y)
    check = gamr.omitted_variable_check(search)

    assert check.flagged == ["a"]
    assert check.unchecked == ("inches", "is_v")
    assert "exact copy" in repr(check)


def test_omitted_variable_check_separates_jointly_aliased_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["men", "women"])
    X["total"] = X.men + X.women
    search = gamr.HybridSearch(keep="total", max_features=1).fit(X, X.total + rng.normal(size=300))
    check = gamr.omitted_variable_check(search)
    assert (check.n_models, check.flagged, check.unchecked) == (2, [], ())


def test_path_repr_notes_different_holdout_selection():
    table = pd.DataFrame({"limit": [0.2, 0.5], "selected": [("a",), ("a", "b")], "score": 0.5})
    assert "another set" not in repr(ConcurvityPath(table, {}, 0.5, "paper"))
    table = table.assign(holdout_score=0.4, holdout_selected=[("a",), ("a",)])
    assert "At 0.5, the training rows chose another set" in repr(
        ConcurvityPath(table, {}, 0.5, "paper")
    )
