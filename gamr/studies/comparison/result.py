"""The result of `compare`."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.figure import Figure

from gamr._utils.text import escape_control_characters, format_count, format_table
from gamr._utils.typing import IndexArray, PathLike
from gamr.reporting.records import ComparisonReport
from gamr.reporting.rule_text import list_method_rule_notes
from gamr.studies.formatting import format_method_table
lazy from gamr.reporting.html.studies import build_comparison_page, render_comparison_fragment
lazy from gamr.reporting.plots.comparison import plot_scores, plot_selections
lazy from gamr.reporting.plots.figures import register_with_pyplot

# Keeps a printed selection to a few lines; ``table`` has all names.
MAX_DISPLAYED_FEATURES = 30


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The selection, test score and concurvity violations of each method.

    Attributes
    ----------
    table : DataFrame
        One row per method. ``selected`` is its most frequent set, which ``n_features``,
        ``violators``, ``violators_observed`` and their counts describe. ``test_score``,
        ``test_r2``, ``refit_score`` and ``seconds`` are means over the repeats.
        ``best_of_repeats`` is chosen on the test rows, and so is optimistic. ``failure`` is the
        error message of the first failed run.
    runs : DataFrame
        One row per run, with its ``warnings``.
    family : str
        The name of the family.
    metric : str
        The metric of the scores: "cor²", "AUC" or "deviance explained".
    max_concurvity : float
        The concurvity above which a feature is a violator.
    features : tuple of str
        The candidates.
    set_aside : dict
        The reason for each column that was not a candidate.
    n_train : int
        The number of training rows.
    test_rows : ndarray
        The index of each scored row, in ``X`` or in ``test``.
    n_unseen : int
        The number of test rows dropped for a category that is not in the training rows.
    n_incomplete : int
        The number of training and test rows dropped for a missing value.
    rules : dict
        The rule of each search among the methods, by label.

    Examples
    --------
    >>> from gamr import compare
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> comparison = compare(X, y, ["Correlation"], random_state=0)
    >>> comparison.metric, comparison.n_train, comparison.n_test
    ('cor²', 70, 30)
    """

    table: pd.DataFrame
    runs: pd.DataFrame
    family: str
    metric: str
    max_concurvity: float
    features: tuple[str, ...]
    set_aside: dict[str, str]
    n_train: int
    test_rows: IndexArray
    n_unseen: int
    n_incomplete: int
    rules: dict[str, str]

    @property
    def n_test(self) -> int:
        """The number of rows on which every method was scored."""
        return len(self.test_rows)

    @property
    def n_repeats(self) -> int:
        """The number of runs of each method."""
        return len(self.runs) // len(self.table)

    def plot_selections(self) -> Figure:
        """Plot which method selected which feature, with the violators marked."""
        return register_with_pyplot(plot_selections(self.runs, self.features, self.max_concurvity))

    def plot_scores(self) -> Figure:
        """Plot each method's score against its number of features, with the violators marked."""
        return register_with_pyplot(plot_scores(self.table, self.metric, self.max_concurvity))

    def report(self, path: PathLike) -> None:
        """Write the comparison as one self-contained HTML page.

        Parameters
        ----------
        path : str or Path
            The output file.
        """
        write_comparison_report(self, path)

    def list_notes(self) -> list[str]:
        """Describe the excluded columns, the dropped rows, the failures and the warnings."""
        notes = [f"{name} was set aside: {reason}." for name, reason in self.set_aside.items()]
        if self.n_incomplete:
            notes.append(f"Dropped for a missing value: {format_count(self.n_incomplete, 'row')}.")
        if self.n_unseen:
            notes.append(
                "Dropped from every score, for a category that is not in the training rows: "
                f"{format_count(self.n_unseen, 'test row')}."
            )
        for row in self.table[self.table["n_failed"] > 0].itertuples():
            frequency = f" in {row.n_failed} of {self.n_repeats} runs" if self.n_repeats > 1 else ""
            notes.append(f"{row.method} failed{frequency}: {row.failure}")
        methods_by_warning: dict[str, dict[str, None]] = defaultdict(dict)
        for run in self.runs.itertuples():
            for message in run.warnings:
                methods_by_warning[message][run.method] = None
        notes += [
            f"Warning ({', '.join(methods)}): {message}"
            for message, methods in methods_by_warning.items()
        ]
        return [escape_control_characters(" ".join(note.split())) for note in notes]

    def _repr_html_(self) -> str:
        return render_comparison_fragment(_build_report(self))

    def __repr__(self) -> str:
        repeats = f"; means of {self.n_repeats} repeats" if self.n_repeats > 1 else ""
        heading = (
            f"{format_count(len(self.table), 'method')}, {self.family}, {self.n_train:,} training "
            f"and {self.n_test:,} test rows{repeats}"
        )
        header = [heading, *map(escape_control_characters, list_method_rule_notes(self.rules))]
        sections = [header, self._format_scores(), self._format_selections(), self.list_notes()]
        return "\n\n".join("\n".join(lines) for lines in sections if lines)

    def _format_scores(self) -> list[str]:
        columns = {
            "Features": ("n_features", ".0f"),
            f"Test {self.metric}": ("test_score", ".3f"),
            "Refit": ("refit_score", ".3f"),
            "Violators": ("n_violators", ".0f"),
            "(observed)": ("n_violators_observed", ".0f"),
            "Seconds": ("seconds", ".2f"),
        }
        if self.n_repeats > 1:
            columns |= {
                "(sd)": ("seconds_sd", ".2f"),
                "Same set": ("same_set", ".0%"),
                f"Best of {self.n_repeats}": ("best_of_repeats", ".3f"),
            }
        return format_method_table(self.table, "Method", columns)

    def _format_selections(self) -> list[str]:
        rows = [
            (escape_control_characters(row.method), _format_set(row.selected, row.violators or ()))
            for row in self.table.itertuples()
            if row.selected is not None
        ]
        heading = f"Selected (* worst concurvity above {self.max_concurvity:g})"
        return [heading, *format_table(rows, "<<")] if rows else []


def write_comparison_report(
    comparison: Comparison, path: PathLike, record: str | None = None
) -> None:
    """Write the HTML page of ``comparison`` to ``path``, with a command's ``record`` as YAML."""
    build_comparison_page(_build_report(comparison)).write(path, record)


def _build_report(comparison: Comparison) -> ComparisonReport:
    return ComparisonReport(
        table=comparison.table,
        runs=comparison.runs,
        features=comparison.features,
        metric=comparison.metric,
        max_concurvity=comparison.max_concurvity,
        train_row_count=comparison.n_train,
        test_row_count=comparison.n_test,
        repeat_count=comparison.n_repeats,
        notes=[*list_method_rule_notes(comparison.rules), *comparison.list_notes()],
    )


def _format_set(selected: tuple[str, ...], violators: tuple[str, ...]) -> str:
    """Join the names in ``selected``, with an asterisk after each of ``violators``."""
    names = [
        escape_control_characters(name) + ("*" if name in violators else "")
        for name in selected[:MAX_DISPLAYED_FEATURES]
    ]
    suffix = f" and {len(selected) - len(names)} more" if len(selected) > len(names) else ""
    return ", ".join(names) + suffix or "(none)"
