"""The map's clusters of methods, on similarity matrices with planted groups and outliers."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from gamr import selection_map
from gamr.datasets import make_concurvity
from gamr.studies.selection_map.clustering import cluster_methods, find_isolated_methods

OUTLIER = -1
SEEDS = range(20)


def plant_similarity(group_sizes, outlier_count, seed):
    """Return similarities near 0.8 in a group, 0.5 between groups and 0.25 for an outlier."""
    rng = np.random.default_rng(seed)
    groups = np.repeat([*range(len(group_sizes)), OUTLIER], [*group_sizes, outlier_count])
    groups = rng.permutation(groups)
    similarity = np.where(groups[:, None] == groups, 0.8, 0.5)
    similarity[groups == OUTLIER] = similarity[:, groups == OUTLIER] = 0.25
    noise = rng.uniform(-0.03, 0.03, similarity.shape)
    similarity += noise + noise.T
    np.fill_diagonal(similarity, 1)
    return similarity, groups


def draw_selection_similarity(seed):
    """Return the cosines of 1 to 25 random selections, some of them equal, and their labels."""
    rng = np.random.default_rng(seed)
    selections = np.column_stack([rng.random((30, 40)) < rng.random((30, 1)), np.ones(30)])
    selections = selections[rng.integers(30, size=rng.integers(1, 26))]
    labels = np.unique(selections, axis=0, return_inverse=True)[1]
    return np.where(labels[:, None] == labels, 1, cosine_similarity(selections)), labels


@pytest.mark.parametrize(
    ("group_sizes", "outlier_count"),
    [
        ([8, 6, 5], 4),
        ([12, 4, 3], 4),
        ([3, 3], 1),
        ([2, 2], 3),
        ([6], 3),
        ([10, 10, 8, 6, 5], 9),
        ([5, 5, 5, 5], 0),
        ([7, 2], 0),
        ([2, 2], 0),
    ],
)
def test_clusters_recover_planted_groups_and_outliers(group_sizes, outlier_count):
    for seed in SEEDS:
        similarity, groups = plant_similarity(group_sizes, outlier_count, seed)

        labels, is_outlier = cluster_methods(similarity, len(set(groups)))

        assert adjusted_rand_score(groups, labels) == 1
        assert list(is_outlier) == list(groups == OUTLIER)


@pytest.mark.parametrize("cluster_count", [2, 3, 5, 10, 20])
def test_outliers_form_one_cluster_for_any_count_that_other_methods_can_fill(cluster_count):
    similarity, groups = plant_similarity([8, 6, 5], 4, seed=0)

    labels, is_outlier = cluster_methods(similarity, cluster_count)

    assert is_outlier[groups == OUTLIER].all()
    assert list(is_outlier) == list(labels == labels[is_outlier][0])
    assert len(set(labels)) == cluster_count


def test_methods_at_the_edge_of_the_groups_take_no_cluster_of_their_own():
    for seed in SEEDS:
        similarity, groups = plant_similarity([8, 6, 5], 4, seed)
        # Each resembles three members of one group, so it is not isolated.
        for index, group in zip(np.flatnonzero(groups == OUTLIER)[:2], (0, 1), strict=True):
            neighbors = np.flatnonzero(groups == group)[:3]
            similarity[index, neighbors] = similarity[neighbors, index] = 0.6

        labels, is_outlier = cluster_methods(similarity, 4)

        assert find_isolated_methods(similarity).sum() == 2
        assert adjusted_rand_score(groups, labels) == 1
        assert list(is_outlier) == list(groups == OUTLIER)


def test_two_similar_outliers_do_not_mask_each_other_in_large_study():
    similarity, groups = plant_similarity([8, 6, 5], 4, seed=0)
    first, second = np.flatnonzero(groups == OUTLIER)[:2]
    similarity[first, second] = similarity[second, first] = 0.9

    assert list(find_isolated_methods(similarity)) == list(groups == OUTLIER)


@pytest.mark.parametrize("method_count", [0, 1, 2, 3, 7, 23])
@pytest.mark.parametrize("value", [0, 0.1, 0.7, 1])
def test_equally_similar_methods_are_not_outliers(method_count, value):
    similarity = np.where(np.eye(method_count), 1.0, value)

    assert not cluster_methods(similarity, 2)[1].any()


@pytest.mark.parametrize("seed", SEEDS)
def test_cluster_count_is_as_requested_and_equal_methods_share_cluster(seed):
    similarity, selection_labels = draw_selection_similarity(seed)

    for cluster_count in range(1, len(similarity) + 2):
        labels, is_outlier = cluster_methods(similarity, cluster_count)

        distinct_count = len(set(selection_labels))
        assert len(set(labels)) == min(cluster_count, distinct_count)
        assert len(set(zip(selection_labels, labels, strict=True))) == distinct_count
        assert len(set(labels[is_outlier])) <= 1
        assert not set(labels[is_outlier]) & set(labels[~is_outlier])


@pytest.mark.parametrize("cluster_count", [2, 4, 7])
def test_clusters_are_invariant_to_method_order_and_similarity_scale(cluster_count):
    for seed in SEEDS:
        similarity, _ = plant_similarity([6, 4, 3], 2, seed)
        order = np.random.default_rng(seed).permutation(len(similarity))

        labels, _ = cluster_methods(similarity, cluster_count)
        reordered, _ = cluster_methods(
            1 - (1 - similarity[np.ix_(order, order)]) / 3, cluster_count
        )

        assert adjusted_rand_score(labels[order], reordered) == 1


def test_map_marks_outliers_in_tables_summary_and_legend():
    X, _ = make_concurvity(120, random_state=0)
    rng = np.random.default_rng(1)
    X["X1"] = rng.normal(size=len(X))
    y = X["X1"] + rng.normal(0, 0.1, len(X))
    methods = {"a": "Correlation", "b": "Correlation", "c": "ForwardAIC", "d": "LaplacianScore"}

    study = selection_map(X, y, methods, 1, 3, random_state=0, n_clusters=2)

    assert list(study.table.loc[study.table["outlier"], "method"]) == ["d"]
    assert not study.clusters(1)["outlier"].any()
    assert "Cluster 2 holds the outliers" in repr(study)
    [legend] = study.plot_rank_against_diversity().legends
    assert [text.get_text() for text in legend.texts] == ["Cluster 1", "Cluster 2 (outliers)"]
