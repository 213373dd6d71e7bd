"""``gamr select``: search for the best feasible subset of a file's columns."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
lazy import pandas as pd

from gamr.cli.examples import format_examples
from gamr.cli.exit_codes import ExitCode
from gamr.cli.io.console import print_to_stderr
from gamr.cli.job import JobCommand
from gamr.cli.options.common import execution_options, report_option
from gamr.cli.options.data import (
    DataArguments,
    add_data_options,
    event_option,
    response_options,
    splitting_options,
)
from gamr.cli.options.search import SearchArguments, search_options
from gamr.cli.options.target import class_order_option, order_classes
from gamr.cli.records import format_record, print_json_with_record
from gamr.errors import InputError
lazy from gamr._execution.runner import TaskRunner
lazy from gamr._utils.name_matching import find_column, list_matching_names
lazy from gamr.cli.data_loading import build_training_dataset, read_training_table
lazy from gamr.cli.model_files import restore_integer_classes, write_model_files
lazy from gamr.cli.search_json import serialize_search_result
lazy from gamr.data.dataset import Dataset
lazy from gamr.estimators.refit import fit_result_model
lazy from gamr.estimators.reports import build_search_page
lazy from gamr.estimators.state import get_target_name
lazy from gamr.model.spec_builder import list_formula_columns
lazy from gamr.reporting.notes import list_search_notes
lazy from gamr.reporting.text.search import SearchSummary
lazy from gamr.reporting.treatment import iter_adjustment_notes
lazy from gamr.search.api import SearchInterrupted, run_search
lazy from gamr.search.diagnostics.explainer import explain_feature
lazy from gamr.search.diagnostics.explanation import Explanation
lazy from gamr.search.diagnostics.feature_lookup import NO_INTERACTIONS_MESSAGE, parse_column_group
lazy from gamr.search.result import SearchResult

ROW_NUMBERING_NOTE = "Row 1 is the first under the column names; empty rows are not counted."


@click.command(
    "select",
    cls=JobCommand,
    epilog=format_examples(
        "gamr select data.csv --target y --exact --report report.html",
        "gamr select data.csv --target y --explain age --save model.gamr",
    ),
)
@add_data_options(response_options, event_option, splitting_options, execution_options)
@report_option
@search_options
@class_order_option
@click.option(
    "--explain",
    "explain_columns",
    metavar="COLUMN",
    multiple=True,
    help="Explain why this column, or the pair A:B, is selected or excluded. Repeatable.",
)
def select_features(
    data: DataArguments,
    search: SearchArguments,
    class_order: tuple[str, ...],
    explain_columns: tuple[str, ...],
    report_path: Path | None,
    seed: int,
    runner: TaskRunner,
    as_json: bool,
) -> ExitCode:
    """Select the best set of features under a concurvity limit.

    DATA is a table, such as CSV or Excel. Every column that no option names is a candidate.
    """
    series_columns = search.model.series_columns
    table = read_training_table(data, extra_columns=series_columns)
    base_columns = list_formula_columns(search.model.base)
    dataset = build_training_dataset(data, table, None, base_columns, series_columns)
    dataset = replace(dataset, target=order_classes(dataset.target, class_order))
    explained_features = _find_explained_features(explain_columns, table, dataset, search)
    config = search.build_config(data, dataset.frame, seed)
    try:
        result = run_search(dataset, config, runner, with_summary_checks=True)
    except SearchInterrupted as interruption:
        if interruption.result.selected:
            print_to_stderr("The best set so far:")
            _print_result(interruption.result, [], as_json)
        raise
    explanations = [explain_feature(result, name, runner) for name in explained_features]
    _print_result(result, explanations, as_json)
    _print_notes(result, explanations, as_json)

    if report_path or search.model.save_path or search.model.script_path:
        estimator = fit_result_model(result, dataset)
        is_fitted = estimator.__sklearn_is_fitted__()  # A Cox model without terms is not.
        if is_fitted:
            restore_integer_classes(estimator, table, data.target)
        if not result.failure:
            write_model_files(estimator, data, search.model)
        if report_path:
            state = estimator.get_fit_state() if is_fitted else None
            page = build_search_page(result, state, get_target_name(dataset), runner)
            page.write(report_path, format_record())
    return ExitCode.NOTHING_FEASIBLE if result.failure else ExitCode.SUCCESS


def _find_explained_features(
    requested_names: Sequence[str], table: pd.DataFrame, dataset: Dataset, search: SearchArguments
) -> list[str]:
    """Validate the values of --explain before the search, and match their column names."""
    features, column_names = [], list(table)
    joint_groups = list(map(set, search.parse_joint(dataset.frame)))
    for name in requested_names:
        is_column = list_matching_names(column_names, name)
        query = None if is_column else parse_column_group(name, column_names)
        columns = query.columns if query else (find_column(table, name),)
        for column in columns:
            if column not in dataset.frame:
                raise InputError(
                    f"Column {column!r} is no candidate, because another option names it. "
                    "Remove it from that option or from --explain."
                )
        if query and not any(group.issuperset(columns) for group in joint_groups):
            if query.is_joint:
                raise InputError(
                    f"--explain names the joint term {name!r}, but --joint does not. Explain one "
                    "of its columns, or a pair as A:B."
                )
            if not search.interactions:
                raise InputError(NO_INTERACTIONS_MESSAGE.format(name))
        features.append(name if query else columns[0])
    return list(dict.fromkeys(features))


def _print_result(result: SearchResult, explanations: Sequence[Explanation], as_json: bool) -> None:
    if as_json:
        print_json_with_record(serialize_search_result(result, explanations))
        return
    click.echo(SearchSummary(result))
    for explanation in explanations:
        click.echo(f"\n{explanation}")


def _print_notes(result: SearchResult, explanations: Sequence[Explanation], as_json: bool) -> None:
    if as_json:  # The text summary includes these notes.
        for note in (
            *filter(None, [result.failure]),
            *iter_adjustment_notes(result),
            *list_search_notes(result),
        ):
            print_to_stderr(note)
    if any(spurious.rows for spurious in result.artefacts) or any(
        "without rows" in explanation.scenarios for explanation in explanations
    ):
        print_to_stderr(ROW_NUMBERING_NOTE)
