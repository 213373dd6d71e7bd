"""The result of `selection_map`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr._utils.name_matching import find_name
from gamr._utils.text import escape_control_characters, format_count, format_list
from gamr._utils.typing import PathLike
from gamr._utils.validation import check_integer
from gamr.errors import InputError
from gamr.reporting.map_text import list_outlier_notes
from gamr.reporting.records import TargetMapReport
from gamr.reporting.rule_text import list_method_rule_notes
from gamr.studies.formatting import format_method_table
from gamr.studies.selection_map.similarity import get_averaged_cluster_counts
from gamr.studies.selection_map.target_map import TargetMap
lazy from gamr.reporting.html.page import Table, render_fragment
lazy from gamr.reporting.html.studies import build_map_page
lazy from gamr.reporting.plots import maps
lazy from gamr.reporting.plots.figures import register_with_pyplot

COLUMN_FORMATS = {
    "cluster": "d",
    "rank": ".2f",
    "diversity": ".3f",
    "stability": ".2f",
    "n_features": ".1f",
    "seconds": ".2f",
    "n_failed": "d",
}


@dataclass(frozen=True, eq=False, repr=False)
class SelectionMap:
    """The selections of several methods over a bootstrap. It contains no rows of the data.

    Every table starts with the columns ``target`` and ``max_features``. A plot shows one pair of
    them: if the study has several, select one with `at`.

    Attributes
    ----------
    target_maps : sequence of TargetMap
        The runs for each target and each value of ``max_features``.
    skipped : DataFrame
        The default methods that do not support a ``target``: ``method``, ``reason``.
    set_aside : DataFrame
        The columns that were not candidates for a ``target``: ``feature``, ``reason``.
    n_clusters : int
        The number of clusters of methods in `table`.
    rules : dict
        The rule of each search among the methods, by label.

    Examples
    --------
    >>> from gamr import selection_map
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> methods = ["Correlation", "ForwardAIC"]
    >>> result = selection_map(X, y, methods, max_features=[1, 2], n_resamples=2, random_state=0)
    >>> len(result.runs), len(result.at(max_features=2).runs)
    (8, 4)
    """

    target_maps: Sequence[TargetMap]
    skipped: pd.DataFrame
    set_aside: pd.DataFrame
    n_clusters: int
    rules: dict[str, str]

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per ``method``, in descending order of rank.

        It has ``kind``, ``cluster``, ``stability``, the means of ``rank`` (with ``rank_se``),
        ``diversity`` and ``n_features``, the median ``seconds`` of a run, ``n_failed``, and
        ``outlier``, which is True in the cluster of methods that resemble no others.
        """
        return self._concat_tables(lambda item: item.summarize_methods(self.n_clusters))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One row per ``method`` and ``resample``.

        It has ``selected``, ``n_features``, ``error``, ``rank``, ``diversity`` and ``seconds``,
        and any ``failure`` or first ``warning``.
        """
        return self._concat_tables(lambda item: item.runs)

    @cached_property
    def selections(self) -> pd.DataFrame:
        """One row per selected feature: ``method``, ``resample``, ``feature``."""
        return self._concat_tables(lambda item: item.selections)

    @cached_property
    def frequencies(self) -> pd.DataFrame:
        """One row per ``method`` and ``feature`` that it selected: ``count``, ``frequency``."""
        return self._concat_tables(lambda item: item.frequencies)

    @cached_property
    def similarity(self) -> pd.DataFrame:
        """The mean ``similarity`` of each ``method`` and each ``other``, within a resample."""
        return self._concat_tables(
            lambda item: item.similarity.stack().reset_index(name="similarity")
        )

    def curve(self, method: str, other: str) -> pd.DataFrame:
        """Return the similarity of two methods at each number of feature clusters.

        Parameters
        ----------
        method, other : str
            The labels of the methods.

        Returns
        -------
        DataFrame
            ``n_clusters``, the mean ``similarity``, and its quartiles over the resamples as
            ``lower`` and ``upper``.
        """
        labels = self._resolve_labels(method, other)
        return self._concat_tables(lambda item: item.compute_curve(*labels))

    def clusters(self, n_clusters: int) -> pd.DataFrame:
        """Return the ``cluster`` of each ``method``. The best ranked method is in cluster 1.

        ``outlier`` is True in the cluster of methods that resemble no others.

        Parameters
        ----------
        n_clusters : int
            The number of clusters.
        """
        count = check_integer("n_clusters", n_clusters, 1)
        return self._concat_tables(
            lambda item: item.summarize_methods(count)[["method", "cluster", "outlier"]]
        )

    def layout(self) -> pd.DataFrame:
        """Return ``x`` and ``y`` for each ``method`` and ``resample``. The first call is slow."""
        return self._concat_tables(lambda item: item.layout)

    def similarity_matrix(self) -> pd.DataFrame:
        """Return the similarity of all selections, each expanded by its resample's dendrogram."""
        self._check_single_map()
        return self.target_maps[0].compute_similarity_matrix()

    def at(self, target: object = None, max_features: int | None = None) -> Self:
        """Return the results for one target, one value of ``max_features``, or both.

        Parameters
        ----------
        target : str, optional
            The name of the target. The default is all targets.
        max_features : int, optional
            The maximum size of a selection. The default is all values.

        Returns
        -------
        SelectionMap
        """
        matches = [
            item
            for item in self.target_maps
            if (target is None or str(target) == item.target)
            and max_features in (None, item.max_features)
        ]
        if not matches:
            raise InputError(
                f"The study has no results for target={target!r} and "
                f"max_features={max_features!r}. Choose from {self._format_keys()}."
            )
        targets = [item.target for item in matches]
        skipped, set_aside = (
            table[table["target"].isin(targets)] for table in (self.skipped, self.set_aside)
        )
        if max_features is not None:
            skipped = skipped[skipped["max_features"] == max_features]
        return type(self)(matches, skipped, set_aside, self.n_clusters, self.rules)

    def plot(self) -> Figure:
        """Plot the map: one point per selection, and each method's label at its mean."""
        self._check_single_map()
        return register_with_pyplot(maps.plot_map(self.layout(), self.table))

    def plot_scores(self) -> Figure:
        """Plot each method's rank, diversity and stability."""
        self._check_single_map()
        return register_with_pyplot(maps.plot_scores(self.runs, self.table))

    def plot_rank_against_diversity(self) -> Figure:
        """Plot each method's mean rank against its mean diversity."""
        self._check_single_map()
        return register_with_pyplot(maps.plot_rank_against_diversity(self.table))

    def plot_curve(self, method: str, other: str) -> Figure:
        """Plot the similarity of two methods at each number of feature clusters.

        Parameters
        ----------
        method, other : str
            The labels of the methods.
        """
        self._check_single_map()
        method, other = self._resolve_labels(method, other)
        curve = self.curve(method, other)
        averaged_counts = get_averaged_cluster_counts(len(curve))
        return register_with_pyplot(maps.plot_curve(curve, method, other, averaged_counts))

    def plot_features(self) -> Figure:
        """Plot the most frequently selected features, by method."""
        self._check_single_map()
        return register_with_pyplot(maps.plot_features(self.frequencies, self.table))

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page, with a section per target and ``max_features``.

        Parameters
        ----------
        path : str or Path
            The output file.
        """
        write_map_report(self, path)

    def _repr_html_(self) -> str:
        return render_fragment(Table(self.table), *list_method_rule_notes(self.rules))

    def __repr__(self) -> str:
        sections = [_format_target_map(item, self.n_clusters) for item in self.target_maps]
        notes = map(escape_control_characters, list_method_rule_notes(self.rules))
        return "\n\n".join(filter(None, [*sections, "\n".join(notes)]))

    def _concat_tables(self, get_table: Callable[[TargetMap], pd.DataFrame]) -> pd.DataFrame:
        tables = {(item.target, item.max_features): get_table(item) for item in self.target_maps}
        key_columns = ["target", "max_features"]
        return pd.concat(tables, names=key_columns).reset_index(key_columns).reset_index(drop=True)

    def _resolve_labels(self, *names: str) -> list[str]:
        labels = list(self.table["method"].unique())
        return [find_name(labels, name, kind="method") for name in names]

    def _check_single_map(self) -> None:
        if len(self.target_maps) > 1:
            raise InputError(
                "The study has several targets or values of max_features. First select one with "
                f".at(target, max_features), from {self._format_keys()}."
            )

    def _format_keys(self) -> str:
        return format_list(((item.target, item.max_features) for item in self.target_maps), 12)


def write_map_report(result: SelectionMap, path: PathLike, record: str | None = None) -> None:
    """Write the HTML page of ``result`` to ``path``, with a command's ``record`` as YAML."""
    reports = []
    for item in result.target_maps:
        single_map = result.at(item.target, item.max_features)
        reports.append(
            TargetMapReport(
                target=item.target,
                max_features=item.max_features,
                table=single_map.table,
                runs=single_map.runs,
                layout=single_map.layout(),
                frequencies=single_map.frequencies,
            )
        )
    build_map_page(reports, result.skipped, list_method_rule_notes(result.rules)).write(
        path, record
    )


def _format_target_map(target_map: TargetMap, n_clusters: int) -> str:
    heading = (
        f"{escape_control_characters(target_map.target)}: at most {target_map.max_features:,} of "
        f"{format_count(len(target_map.features), 'feature')}, "
        f"{format_count(target_map.runs['resample'].nunique(), 'resample')}"
    )
    columns = {name: (name, format_spec) for name, format_spec in COLUMN_FORMATS.items()}
    table = target_map.summarize_methods(n_clusters)
    lines = format_method_table(table, "method", columns)
    return "\n".join([heading, *lines, *list_outlier_notes(table)])
