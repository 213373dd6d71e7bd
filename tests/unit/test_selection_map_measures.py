"""The measures, similarity and bootstrap of ``gamr.selection_map``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.model_selection import GroupKFold

from gamr.data.dataset import validate_dataset
from gamr.search.space_builder import build_search_space
from gamr.studies.selection_map import similarity
from gamr.studies.selection_map.bootstrap import Bootstrap, map_folds_to_resample
from gamr.studies.selection_map.measures import (
    PrincipalComponents,
    compute_feature_correlation,
    compute_out_of_bag_error,
    compute_stability_score,
)
from gamr.studies.selection_map.similarity import (
    FeatureDendrogram,
    compute_similarities,
    compute_similarity_curve,
)


def build_space(X, y):
    return build_search_space(validate_dataset(X, y), sort_rows=False)


def make_correlated_columns(rng, feature_count):
    return rng.normal(size=(60, 3)) @ rng.normal(size=(3, feature_count)) + rng.normal(
        size=(60, feature_count)
    )


def expand_at_each_cut(correlation, selected):
    tree, sets = linkage(correlation, "complete"), []
    for cluster_count in range(1, len(correlation) + 1):
        cluster = fcluster(tree, cluster_count, "maxclust")
        assert len(set(cluster)) == cluster_count
        sets.append({f for f, c in enumerate(cluster) if c in cluster[selected]})
    return sets


@pytest.mark.parametrize("feature_count", [2, 7, 10, 11, 25])
def test_similarities_match_set_based_definition(feature_count, monkeypatch):
    monkeypatch.setattr(similarity, "MAX_CHUNK_ELEMENTS", 1000)
    rng, depths, expanded = np.random.default_rng(feature_count), [], []
    for _ in range(3):
        correlation = np.corrcoef(make_correlated_columns(rng, feature_count).T)
        for size in rng.integers(1, min(feature_count, 6) + 1, size=4):
            selected = rng.choice(feature_count, size, replace=False)
            depths.append(FeatureDendrogram(correlation).compute_depth(selected))
            expanded.append(expand_at_each_cut(correlation, selected))
    cosine = np.vectorize(lambda a, b: len(a & b) / (len(a) * len(b)) ** 0.5)
    curves = cosine(np.array(expanded)[:, None], np.array(expanded))

    actual = compute_similarities(np.array(depths))

    assert_allclose(actual, curves[..., 9 if feature_count > 10 else 0 :].mean(axis=2), atol=1e-12)
    assert_allclose([[compute_similarity_curve(a, b) for b in depths] for a in depths], curves)
    assert (actual == actual.T).all()
    assert ((actual >= 0) & (actual <= 1)).all()
    assert (actual.diagonal() == 1).all()


def test_similarity_curve_treats_exact_copy_as_equal_until_last_cut():
    columns = make_correlated_columns(np.random.default_rng(0), 15)
    tree = FeatureDendrogram(np.corrcoef(np.column_stack([columns, columns[:, 0]]).T))

    curve = compute_similarity_curve(tree.compute_depth([0, 4]), tree.compute_depth([15, 4]))

    assert list(curve) == [1] * 15 + [0.5]


def test_similarities_of_empty_selections():
    tree = FeatureDendrogram(np.eye(3))
    depths = np.array([tree.compute_depth(selected) for selected in ([], [], [1])])

    assert compute_similarities(depths).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


def test_out_of_bag_error_and_diversity_match_plain_r(rscript, tmp_path):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(make_correlated_columns(rng, 4), columns=list("abcd"))
    X["g"] = rng.choice(list("uvw"), 60)
    y = X["a"] + (X["g"] == "v") + rng.normal(size=60)
    X.assign(y=y).to_csv(tmp_path / "d.csv", index=False)
    code = """
        d <- read.csv(commandArgs(TRUE)); s <- d[c(1:40, 1:10), ]; t <- d[41:60, ]
        error <- mean((t$y - predict(lm(y ~ a + g, s), t))^2)
        e <- eigen(cor(cbind(s[1:4], ave(s$y, s$g))))
        w <- proportions(abs(t(e$vectors) %*% c(1, 0, 0, 0, 1)) / sqrt(e$values))
        cat(sprintf("%.17g", c(error, exp(-sum(w * log(w))) / 5)))"""
    space = build_space(X.assign(a=X["a"] + 1e6), y)
    in_bag = np.r_[0:40, 0:10]

    error = compute_out_of_bag_error(space.data, [0, 4], in_bag, np.r_[40:60])
    diversity = PrincipalComponents(
        compute_feature_correlation(space.data, in_bag)
    ).compute_diversity([0, 4])

    assert_allclose([error, diversity], np.array(rscript(code, tmp_path / "d.csv").split(), float))


def test_out_of_bag_error_uses_mean_effect_for_unseen_category():
    space = build_space(pd.DataFrame({"g": list("aaabc")}), [1.0, 1, 1, 5, 12])

    assert compute_out_of_bag_error(space.data, [0], np.arange(4), np.array([4])) == pytest.approx(
        (12 - 2) ** 2
    )


def test_stability_score_equals_kuncheva_index_for_equal_sizes():
    rng, feature_count, k = np.random.default_rng(0), 12, 4
    sets = [set(rng.choice(7, k, replace=False)) for _ in range(9)]
    overlap = np.mean([len(a & b) for i, a in enumerate(sets) for b in sets[:i]])
    counts = np.bincount([feature for selected in sets for feature in selected])

    assert compute_stability_score(counts, 9, feature_count) == pytest.approx(
        (overlap * feature_count - k**2) / (k * (feature_count - k))
    )


@pytest.mark.parametrize("cv", [2, 4, 10, GroupKFold(3)])
def test_bootstrap_folds_do_not_split_groups(cv):
    rng = np.random.default_rng(0)
    sites = rng.integers(7, size=60)
    space = build_space(make_correlated_columns(rng, 3), rng.normal(size=60))
    folds = Bootstrap.from_groups(sites, 60, rng).create_folds(space, cv)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(60))
    assert all(set(sites[fold.train]).isdisjoint(sites[fold.test]) for fold in folds)


def test_bootstrap_keeps_groups_whole_and_duplicates_in_one_fold():
    rng, years = np.random.default_rng(0), np.repeat(np.arange(10), 6)
    space = build_space(make_correlated_columns(rng, 3), rng.normal(size=60))
    bootstrap = Bootstrap.from_groups(years, 60, rng)
    for index in range(10):
        resample = bootstrap.draw_resample(index)
        draw_counts = np.bincount(resample.in_bag_indices, minlength=60).reshape(10, 6)
        assert (draw_counts == draw_counts[:, :1]).all()
        assert draw_counts.sum() == 60
        assert set(resample.out_of_bag_indices) == set(range(60)) - set(resample.in_bag_indices)
        for fold in map_folds_to_resample(
            bootstrap.create_folds(space, 10), resample.in_bag_indices
        ):
            [year] = set(years[resample.in_bag_indices[fold.test]])
            assert set(years[resample.in_bag_indices[fold.train]]) == set(
                years[resample.in_bag_indices]
            ) - {year}
