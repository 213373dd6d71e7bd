"""Result tables for one target and one ``max_features``, computed on first access."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
lazy import networkx as nx

from gamr._utils.typing import FloatArray, IndexArray
from gamr.studies.selection_map.clustering import cluster_methods
from gamr.studies.selection_map.measures import compute_stability_score
from gamr.studies.selection_map.runs import MapRun
from gamr.studies.selection_map.similarity import (
    ClusterMembershipDepth,
    compute_similarities,
    compute_similarity_curve,
)

# The layout keeps only this fraction of the edges between methods, those of highest similarity,
# so that dissimilar methods do not attract each other.
LAYOUT_EDGE_FRACTION = 0.25
RUN_COLUMNS = (
    *("method", "resample", "selected", "error", "diversity"),
    *("seconds", "failure", "warning"),
)


@dataclass(frozen=True, eq=False)
class TargetMap:
    """The runs of all methods for one ``target`` and ``max_features``.

    Parameters
    ----------
    target : str
        The name of the target.
    max_features : int
        The maximum size of a selection.
    features : sequence of str
        The candidates.
    kinds : dict
        The kind of each method, by label.
    records : sequence of MapRun
        One record for each method and resample.
    seed : int
        The seed of the layout.
    """

    target: str
    max_features: int
    features: Sequence[str]
    kinds: dict[str, str]
    records: Sequence[MapRun]
    seed: int

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row for each method and resample."""
        runs = pd.DataFrame(map(vars, self.records))[list(RUN_COLUMNS)]
        runs.insert(3, "n_features", runs["selected"].map(len, na_action="ignore").astype(float))
        runs.insert(5, "rank", runs.groupby("resample")["error"].rank(ascending=False, pct=True))
        return runs.astype({"failure": "str", "warning": "str"})

    @cached_property
    def selections(self) -> pd.DataFrame:
        """One row for each feature of each selection."""
        rows = [
            (run.method, run.resample, feature)
            for run in self.records
            for feature in run.selected or ()
        ]
        return pd.DataFrame(rows, columns=["method", "resample", "feature"])

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """One row for each method and each feature that it selected at least once."""
        rows = [
            (method, feature, count, count / len(selections))
            for method, selections in self._selections_by_method.items()
            for feature, count in _count_features(selections).most_common()
        ]
        return pd.DataFrame(rows, columns=["method", "feature", "count", "frequency"])

    @cached_property
    def similarity(self) -> pd.DataFrame:
        """The mean similarity within a resample, as a square table of the methods."""
        total, count = np.zeros((2, len(self.kinds), len(self.kinds)))
        methods = pd.Index(self.kinds, name="method")
        for nodes, block in self._compute_similarity_blocks("resample"):
            method_indices = methods.get_indexer(self._nodes["method"].iloc[nodes])
            total[np.ix_(method_indices, method_indices)] += block
            count[np.ix_(method_indices, method_indices)] += 1
        mean = total / np.where(count > 0, count, np.nan)
        return pd.DataFrame(mean, methods, methods.rename("other"))

    @cached_property
    def layout(self) -> pd.DataFrame:
        """The coordinates of each selection in a force-directed layout."""
        graph = nx.empty_graph(len(self._nodes))
        graph.add_weighted_edges_from(self._build_edges("method").itertuples(index=False))
        edges = self._build_edges("resample")
        strong_edges = edges[edges["weight"] >= edges["weight"].quantile(1 - LAYOUT_EDGE_FRACTION)]
        graph.add_weighted_edges_from(strong_edges.itertuples(index=False))
        coordinates = nx.spring_layout(graph, seed=self.seed, method="force")
        x, y = np.reshape([coordinates[node] for node in graph], (-1, 2)).astype(float).T
        return self._nodes.assign(x=x, y=y)

    def summarize_methods(self, n_clusters: int) -> pd.DataFrame:
        """Return one row for each method, in descending order of mean rank.

        Parameters
        ----------
        n_clusters : int
            The number of clusters of methods.
        """
        by_method = self.runs.groupby("method", sort=False)
        stability = [
            compute_stability_score(
                np.array([*_count_features(selections).values()]),
                len(selections),
                len(self.features),
            )
            for selections in self._selections_by_method.values()
        ]
        columns = {
            "kind": list(self.kinds.values()),
            "rank": by_method["rank"].mean(),
            "rank_se": by_method["rank"].sem(),
            "diversity": by_method["diversity"].mean(),
            "stability": stability,
            "n_features": by_method["n_features"].mean(),
            "seconds": by_method["seconds"].median(),
            "n_failed": by_method["failure"].count(),
        }
        table = pd.DataFrame(columns).reset_index()
        table = table.sort_values("rank", ascending=False, kind="stable", ignore_index=True)
        labels, outliers = self._cluster_methods(n_clusters)
        clusters = pd.factorize(table["method"].map(labels))[0] + 1
        table.insert(2, "cluster", pd.Series(clusters, dtype="Int64").mask(clusters == 0))
        return table.assign(outlier=table["method"].isin(outliers))

    def compute_similarity_matrix(self) -> pd.DataFrame:
        """Return the similarity of each pair of selections."""
        labels = pd.MultiIndex.from_frame(self._nodes)
        matrix = compute_similarities(self._depths) if len(labels) else np.empty((0, 0))
        return pd.DataFrame(matrix, labels, labels, copy=False)

    def compute_curve(self, method: str, other: str) -> pd.DataFrame:
        """Return the similarity of two methods by cluster count, over their successful resamples.

        Parameters
        ----------
        method, other : str
            The labels of the methods.
        """
        first, second = (
            {
                run.resample: run.depth
                for run in self.records
                if run.method == label and run.depth is not None
            }
            for label in (method, other)
        )
        curves = pd.DataFrame(
            [compute_similarity_curve(first[i], second[i]) for i in first if i in second],
            columns=range(1, len(self.features) + 1),
            dtype=float,
        )
        lower, upper = curves.quantile(0.25), curves.quantile(0.75)
        table = pd.DataFrame({"similarity": curves.mean(), "lower": lower, "upper": upper})
        return table.rename_axis("n_clusters").reset_index()

    @cached_property
    def _selections_by_method(self) -> dict[str, list[tuple[str, ...]]]:
        return {
            label: [
                run.selected
                for run in self.records
                if run.method == label and run.selected is not None
            ]
            for label in self.kinds
        }

    @cached_property
    def _nodes(self) -> pd.DataFrame:
        """The ``method`` and ``resample`` of each successful run."""
        successful_runs = self.runs[self.runs["failure"].isna()]
        return successful_runs[["method", "resample"]].reset_index(drop=True)

    @cached_property
    def _depths(self) -> ClusterMembershipDepth:
        return np.array([run.depth for run in self.records if run.depth is not None])

    def _cluster_methods(self, n_clusters: int) -> tuple[dict[str, int], list[str]]:
        """Return the cluster label of each method that has a selection, and the outliers."""
        methods = [label for label, selections in self._selections_by_method.items() if selections]
        similarity = self.similarity.loc[methods, methods].fillna(0).to_numpy()
        labels, is_outlier = cluster_methods(similarity, n_clusters)
        return dict(zip(methods, labels, strict=True)), list(compress(methods, is_outlier))

    def _compute_similarity_blocks(self, group_by: str) -> list[tuple[IndexArray, FloatArray]]:
        """Return the node indices and their similarities for each value of column ``group_by``."""
        groups = self._nodes.groupby(group_by, sort=False).indices.values()
        return [(nodes, compute_similarities(self._depths[nodes])) for nodes in groups]

    def _build_edges(self, group_by: str) -> pd.DataFrame:
        edges = [
            (int(nodes[i]), int(nodes[j]), block[i, j])
            for nodes, block in self._compute_similarity_blocks(group_by)
            for i, j in zip(*np.triu_indices(len(nodes), 1), strict=True)
        ]
        return pd.DataFrame(edges, columns=["first", "second", "weight"])


def _count_features(selections: Sequence[Sequence[str]]) -> Counter[str]:
    return Counter(feature for selection in selections for feature in selection)
