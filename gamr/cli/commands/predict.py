"""``gamr predict``: score a file with a saved model."""

from pathlib import Path

import click
lazy import pandas as pd

from gamr.cli.examples import format_examples
from gamr.cli.io.console import print_to_stderr
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.job import JobCommand
from gamr.cli.options.common import INPUT_PATH, OUTPUT_PATH
from gamr.cli.options.prediction import PredictionArguments, prediction_options
from gamr.cli.options.reading import reading_options
from gamr.cli.records import print_json_with_record
from gamr.errors import InputError
lazy from gamr.cli.io.writing import check_output_suffix, list_records, print_csv, write_table
lazy from gamr.cli.scoring import score_file
lazy from gamr.estimators.persistence import load


@click.command(
    "predict",
    cls=JobCommand,
    starts_r=False,
    epilog=format_examples("gamr predict model.gamr new.csv --id customer --output scores.csv"),
)
@click.argument("model_path", metavar="MODEL", type=INPUT_PATH)
@click.argument("data_path", metavar="DATA", type=INPUT_PATH)
@click.option(
    "--output", "-o", "output_path", type=OUTPUT_PATH, help="A .csv, .tsv, .xlsx or .parquet file."
)
@prediction_options
@reading_options
def predict_rows(
    model_path: Path,
    data_path: Path,
    output_path: Path | None,
    prediction: PredictionArguments,
    read_options: ReadOptions,
    as_json: bool,
) -> None:
    """Score each row of DATA with a MODEL that --save wrote.

    The output has one row for each row of DATA. An invalid row has no prediction, and its column
    "problem" gives the reason. Without --output, the table is printed as CSV.
    """
    if output_path is not None:
        check_output_suffix(output_path)
    table = score_file(load(model_path), data_path, read_options, prediction)
    if output_path is not None:
        write_table(table, output_path)
    if as_json:
        print_json_with_record({"predictions": list_records(table)})
    elif output_path is None:
        print_csv(table)
    _report_row_errors(table)


def _report_row_errors(table: pd.DataFrame) -> None:
    errors = table["problem"].dropna()
    if errors.empty:
        return
    first_error = f"Row {table['row'][errors.index[0]]}: {errors.iloc[0]}"
    if len(errors) == len(table):
        raise InputError(f"No row could be scored. {first_error}")
    print_to_stderr(f"{len(errors):,} of {len(table):,} rows could not be scored. {first_error}")
