"""``gamr compare``: compare selection methods by test score and concurvity."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
lazy import numpy as np

from gamr.cli.examples import format_examples
from gamr.cli.io.console import print_to_stderr
from gamr.cli.job import JobCommand
from gamr.cli.options.common import (
    INPUT_PATH,
    POSITIVE_INTEGER,
    execution_options,
    report_option,
    rule_option,
)
from gamr.cli.options.data import (
    DataArguments,
    add_data_options,
    keep_candidate_option,
    response_options,
    splitting_options,
)
from gamr.cli.records import format_record, print_json_with_record
from gamr.errors import InputError
lazy from gamr._execution.runner import TaskRunner
lazy from gamr._utils.validation import create_generator
lazy from gamr.cli.data_loading import (
    build_training_dataset,
    find_consecutive_quantities,
    load_test_dataset,
    read_training_table,
    shift_quantities,
)
lazy from gamr.studies.comparison.data import DEFAULT_TEST_SIZE, TrainTestData
lazy from gamr.studies.comparison.result import Comparison, write_comparison_report
lazy from gamr.studies.comparison.study import run_comparison
lazy from gamr.studies.methods import resolve_methods


@click.command(
    "compare",
    cls=JobCommand,
    epilog=format_examples("gamr compare data.csv --target y --method Lasso --method HybridSearch"),
)
@add_data_options(response_options, splitting_options, execution_options)
@report_option
@click.option(
    "--method",
    "method_names",
    metavar="NAME",
    multiple=True,
    help="A method, such as Stepwise. Repeatable. By default all of the paper's methods run.",
)
@click.option(
    "--test",
    "test_path",
    type=INPUT_PATH,
    help="The test set. By default 30% of DATA is held out.",
)
@click.option(
    "--repeats",
    "n_repeats",
    type=POSITIVE_INTEGER,
    default=1,
    help="The number of runs of each method, on the same rows with different seeds.",
)
@keep_candidate_option
@rule_option
def compare_methods(
    data: DataArguments,
    method_names: tuple[str, ...],
    test_path: Path | None,
    n_repeats: int,
    keep: tuple[str, ...],
    rule: str,
    report_path: Path | None,
    seed: int,
    runner: TaskRunner,
    as_json: bool,
) -> None:
    """Run several selection methods on one training set, and score them on a test set.

    DATA is a table, such as CSV or Excel. Every column that no option names is a candidate.
    """
    data.check_no_missing_indicator()
    selectors = resolve_methods(method_names or None, "compare", rule)
    split_rng, method_rng = create_generator(seed).spawn(2)
    train_test_data = _load_train_test_data(data, test_path, keep, split_rng)
    holdout = data.create_holdout(DEFAULT_TEST_SIZE)
    comparison = run_comparison(
        train_test_data, selectors, method_rng, runner, n_repeats, holdout=holdout
    )
    if as_json:
        print_json_with_record(_serialize_comparison(comparison))
        for note in comparison.list_notes():
            print_to_stderr(note)
    else:
        click.echo(comparison)
    if report_path:
        write_comparison_report(comparison, report_path, format_record())
    if comparison.table["test_score"].isna().all():
        raise InputError("No method gave a score.")


def _load_train_test_data(
    data: DataArguments, test_path: Path | None, keep: tuple[str, ...], rng: np.random.Generator
) -> TrainTestData:
    dataset = build_training_dataset(data, read_training_table(data))
    quantities = find_consecutive_quantities(dataset.frame, keep)
    dataset = replace(dataset, frame=shift_quantities(dataset.frame, quantities))
    if test_path is None:
        holdout = data.create_holdout(DEFAULT_TEST_SIZE)
        return TrainTestData.from_split(dataset, data.family, rng, holdout)
    test = load_test_dataset(data, test_path, dataset)
    test_frame = shift_quantities(test.frame, quantities)
    test_arguments = test_frame, test.target, test.weights, test.offset, test.groups
    train_test_data = TrainTestData.from_test_set(dataset, data.family, test_arguments, "raise")
    incomplete_row_count = train_test_data.incomplete_row_count + test.n_incomplete
    return replace(train_test_data, incomplete_row_count=incomplete_row_count)


def _serialize_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "family": comparison.family,
        "rules": comparison.rules,
        "metric": comparison.metric,
        "n_train": comparison.n_train,
        "n_test": comparison.n_test,
        "n_unseen": comparison.n_unseen,
        "n_incomplete": comparison.n_incomplete,
        "set_aside": comparison.set_aside,
        "table": comparison.table,
        "runs": comparison.runs,
    }
