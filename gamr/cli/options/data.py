"""The DATA argument and the options that assign roles to its columns."""

from dataclasses import dataclass
from pathlib import Path

import click

from gamr.cli.io.read_options import ReadOptions
from gamr.cli.options.common import INPUT_PATH
from gamr.cli.options.decorators import Decorator, bundle_options, combine_decorators
from gamr.cli.options.reading import reading_options
from gamr.errors import InputError
lazy from gamr.data.splitting import OutOfTime

response_options = combine_decorators(
    click.option("--target", metavar="COLUMN", required=True, help="The response column."),
    click.option("--weights", metavar="COLUMN", help="The prior weight of each row."),
    click.option("--offset", metavar="COLUMN", help="A known part of the linear predictor."),
    click.option("--exposure", metavar="COLUMN", help="Its log is added to the offset."),
)
event_option = click.option(
    "--event",
    metavar="COLUMN",
    help="Fit a Cox model of the time in --target. COLUMN is 1 for an event and 0 if censored.",
)
keep_candidate_option = click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    help="Make this column of consecutive integers a candidate, as a quantity. Repeatable.",
)

splitting_options = combine_decorators(
    click.option(
        "--group", metavar="COLUMN", help="Rows with the same value stay in the same partition."
    ),
    click.option("--time", metavar="COLUMN", help="Test on the rows with its latest values."),
)


@dataclass(frozen=True)
class DataArguments:
    """The values of the data options. A column option that the command lacks is None."""

    path: Path
    target: str
    family: str
    drop: tuple[str, ...]
    weights: str | None
    offset: str | None
    exposure: str | None
    group: str | None
    time: str | None
    missing: str | None
    read_options: ReadOptions
    event: str | None = None

    def create_holdout(self, test_fraction: float | None) -> object:
        """Return ``test_fraction`` or, with --time, an out-of-time splitter of that size."""
        if self.time is None:
            return test_fraction
        return OutOfTime() if test_fraction is None else OutOfTime(test_fraction)

    def check_no_missing_indicator(self) -> None:
        """Reject --missing indicator, for a command whose methods need complete rows."""
        if self.missing == "indicator":
            raise InputError("--missing indicator is for select and fit. Use --missing drop.")


def add_data_options(*leading_options: Decorator) -> Decorator:
    """Add ``leading_options``, then the data and reading options, which arrive as ``data``."""
    return combine_decorators(
        *leading_options,
        click.argument("path", metavar="DATA", type=INPUT_PATH),
        click.option(
            "--family",
            default="auto",
            help="gaussian, binomial, poisson, Gamma, nb, tw, betar, ziP, ocat, multinom or a "
            "quasi family; auto is binomial for two values, multinom for more labels, and "
            "gaussian for other numbers.",
        ),
        click.option(
            "--drop",
            metavar="COLUMN",
            multiple=True,
            help="Exclude this column from the features. Repeatable.",
        ),
        click.option(
            "--missing",
            type=click.Choice(["drop", "raise", "indicator"]),
            help="How to handle rows with empty cells. By default up to a quarter of the rows "
            "are dropped. In select and fit, indicator keeps them and adds an effect for missing.",
        ),
        reading_options,
        bundle_options("data", DataArguments),
    )
