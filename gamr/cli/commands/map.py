"""``gamr map``: cluster and rank selection methods over bootstrap resamples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from gamr.cli.examples import format_examples
from gamr.cli.io.console import print_to_stderr
from gamr.cli.job import JobCommand
from gamr.cli.options.common import POSITIVE_INTEGER, execution_options, report_option, rule_option
from gamr.cli.options.data import DataArguments, add_data_options, keep_candidate_option
from gamr.cli.records import format_record, print_json_with_record
from gamr.errors import InputError
lazy from gamr._execution.runner import TaskRunner
lazy from gamr._utils.name_matching import find_column
lazy from gamr._utils.text import format_count
lazy from gamr.cli.data_loading import (
    build_training_dataset,
    find_consecutive_quantities,
    read_training_table,
    shift_quantities,
)
lazy from gamr.studies.selection_map.result import SelectionMap, write_map_report
lazy from gamr.studies.selection_map.study import MapInputs, run_selection_map

_targets_option = click.option(
    "--target",
    "target_names",
    metavar="COLUMN",
    required=True,
    multiple=True,
    help="A response column. Repeatable.",
)


@click.command(
    "map",
    cls=JobCommand,
    epilog=format_examples("gamr map data.csv --target y --max-features 10 --report map.html"),
)
@add_data_options(_targets_option, execution_options)
@report_option
@click.option(
    "--method",
    "method_names",
    metavar="NAME",
    multiple=True,
    help="A method, such as Lasso. Repeatable. By default the article's 23 methods run.",
)
@click.option(
    "--max-features",
    type=POSITIVE_INTEGER,
    multiple=True,
    default=[10],
    help="The maximum number of selected features. Repeatable.",
)
@click.option(
    "--resamples",
    "n_resamples",
    type=POSITIVE_INTEGER,
    default=100,
    help="The number of bootstrap samples.",
)
@click.option("--group", metavar="COLUMN", help="Rows with the same value are resampled together.")
@click.option(
    "--clusters",
    "n_clusters",
    type=POSITIVE_INTEGER,
    default=4,
    help="The number of clusters of methods. Any outliers form one of them.",
)
@keep_candidate_option
@rule_option
def map_methods(
    data: DataArguments,
    target_names: tuple[str, ...],
    method_names: tuple[str, ...],
    max_features: tuple[int, ...],
    n_resamples: int,
    n_clusters: int,
    keep: tuple[str, ...],
    rule: str,
    report_path: Path | None,
    seed: int,
    runner: TaskRunner,
    as_json: bool,
) -> None:
    """Find which selection methods select the same information, and which predict best.

    DATA is a table, such as CSV or Excel. Every column that no option names is a candidate.
    """
    data.check_no_missing_indicator()
    X, y, groups, dropped_row_count = _load_complete_rows(
        replace(data, group=None), target_names, data.group
    )
    inputs = MapInputs.from_arguments(
        shift_quantities(X, find_consecutive_quantities(X, keep)),
        dict(y.items()),
        methods=method_names or None,
        max_features=max_features,
        n_resamples=n_resamples,
        groups=groups,
        family=data.family,
        rule=rule,
        n_clusters=n_clusters,
    )
    result = run_selection_map(replace(inputs, dropped_row_count=dropped_row_count), seed, runner)
    for name, reason in result.set_aside[["feature", "reason"]].drop_duplicates().to_numpy():
        print_to_stderr(f"Column {name!r} was set aside: {reason}.")
    if as_json:
        print_json_with_record(_serialize_map(result))
    else:
        click.echo(result)
    if report_path:
        write_map_report(result, report_path, format_record())


def _load_complete_rows(
    data: DataArguments, target_names: Sequence[str], group_name: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None, int]:
    """Return the features, targets and groups of the complete rows, and the count of the others."""
    table = read_training_table(data, extra_columns=[*target_names, *filter(None, [group_name])])
    targets = list(dict.fromkeys(find_column(table, name) for name in target_names))
    group = None if group_name is None else find_column(table, group_name)
    if group in targets:
        raise InputError("--target and --group must name different columns.")
    non_features = [*targets, *filter(None, [group])]
    drop = tuple(name for name in data.drop if find_column(table, name) not in non_features)
    # Each iteration validates one target. All of them drop the same incomplete rows.
    for target in targets:
        dataset = build_training_dataset(replace(data, target=target, drop=drop), table)
    if dataset.n_incomplete:
        print_to_stderr(f"Left out {format_count(dataset.n_incomplete, 'row')} with an empty cell.")
    rows = table.iloc[dataset.original_row_indices]
    features = [name for name in dataset.frame if name not in non_features]
    groups = None if group is None else rows[group]
    return rows[features], rows[targets], groups, dataset.n_incomplete


def _serialize_map(result: SelectionMap) -> dict[str, Any]:
    return {
        "table": result.table,
        "similarity": result.similarity,
        "frequencies": result.frequencies,
        "runs": result.runs,
        "rules": result.rules,
        "skipped": result.skipped,
        "set_aside": result.set_aside,
    }
