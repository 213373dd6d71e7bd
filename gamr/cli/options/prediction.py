"""The scoring options of ``predict``. The command receives them as ``prediction``."""

from dataclasses import dataclass

import click

from gamr.cli.options.decorators import bundle_options, combine_decorators


@dataclass(frozen=True)
class PredictionArguments:
    """The values of the scoring options."""

    id_columns: tuple[str, ...]
    offset: str | None
    exposure: str | None
    exclude: tuple[str, ...]
    unseen: str
    reason_count: int | None
    adverse: str | None
    times: tuple[float, ...]


prediction_options = combine_decorators(
    click.option(
        "--id",
        "id_columns",
        metavar="COLUMN",
        multiple=True,
        help="Copy this column to the output. Repeatable.",
    ),
    click.option(
        "--offset", metavar="COLUMN", help="The offset, if not the column saved with the model."
    ),
    click.option(
        "--exposure",
        metavar="COLUMN",
        help="The exposure, if not the column saved with the model. "
        "Its log is added to the offset.",
    ),
    click.option(
        "--exclude",
        metavar="TERM",
        multiple=True,
        help="Omit a term, or the terms of a column, such as a random effect for new sites.",
    ),
    click.option(
        "--unseen",
        type=click.Choice(["raise", "average"]),
        default="raise",
        help="For a category, empty cell or special value that training lacked: report the row "
        "as a problem, or use the column's average effect.",
    ),
    click.option(
        "--reasons",
        "reason_count",
        type=click.IntRange(1, 100),
        metavar="N",
        help="Add the N features with the most adverse contributions to each row.",
    ),
    click.option(
        "--adverse",
        metavar="OUTCOME",
        help="The adverse outcome for --reasons: a class, or else high or low. "
        "By default 1, or high.",
    ),
    click.option(
        "--at-time",
        "times",
        type=click.FloatRange(0),
        metavar="T",
        multiple=True,
        help="For a Cox model, add the probability of survival to this time. Repeatable.",
    ),
    bundle_options("prediction", PredictionArguments),
)
