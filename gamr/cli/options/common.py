"""Parameter types and options that are independent of the data and the model."""

from pathlib import Path

import click

from gamr.cli.io.console import log_to_stderr
from gamr.cli.options.decorators import combine_decorators

# Records and the output checks recognize input and output paths by these two type objects.
INPUT_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
POSITIVE_INTEGER = click.IntRange(min=1)


def _enable_logging(context: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    if is_verbose:
        context.find_root().with_resource(log_to_stderr())


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
verbose_option = click.option(
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_enable_logging,
    help="Print the log on standard error.",
)
record_option = click.option(
    "--record",
    "record_path",
    type=OUTPUT_PATH,
    metavar="FILE.yml",
    help="Write a study file with which gamr run repeats this job.",
)
report_option = click.option(
    "--report",
    "report_path",
    type=OUTPUT_PATH,
    metavar="FILE.html",
    help="Write an HTML report of the result.",
)
# JobCommand replaces "auto" with the rule that the job uses.
rule_option = click.option(
    "--rule",
    type=click.Choice(["auto", "adaptive", "paper"]),
    default="auto",
    help="The definition of a search's best set. auto is adaptive, but paper for the paper's "
    "variant, and an existing checkpoint resumes under its own rule.",
)
# JobCommand replaces the last three with the argument `runner`.
execution_options = combine_decorators(
    click.option("--seed", type=click.IntRange(min=0), default=0, help="The random seed."),
    click.option(
        "--jobs",
        "n_jobs",
        default=-1,
        help="The maximum number of worker processes; -1 is one for each core.",
    ),
    click.option(
        "--checkpoint",
        "checkpoint_path",
        type=OUTPUT_PATH,
        metavar="FILE",
        help="Store finished work in this file, and resume from it if the job was stopped.",
    ),
    click.option(
        "--scheduler",
        "scheduler_address",
        metavar="ADDRESS",
        help="Use the workers of this Dask scheduler, such as tcp://host:8786.",
    ),
)
