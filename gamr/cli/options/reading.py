"""The options that override format detection. A command receives them as ``read_options``."""

import click

from gamr.cli.io.read_options import ReadOptions
from gamr.cli.options.decorators import bundle_options, combine_decorators

reading_options = combine_decorators(
    click.option(
        "--categorical",
        metavar="COLUMN",
        multiple=True,
        help="Read this column's codes as categories. Repeatable.",
    ),
    click.option(
        "--na",
        metavar="TEXT",
        multiple=True,
        help="An additional missing-value marker, such as '?' or -999. Repeatable.",
    ),
    click.option("--separator", metavar="CHAR", help="The cell delimiter, or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1252."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    click.option(
        "--skip-rows",
        type=click.IntRange(min=0),
        metavar="N",
        help="The number of rows above the column names.",
    ),
    click.option(
        "--skip-footer",
        type=click.IntRange(min=0),
        metavar="N",
        help="The number of rows of totals or notes below the data.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="The order of day, month and year in dates such as 01/02/2024.",
    ),
    click.option(
        "--not-na",
        metavar="TEXT",
        multiple=True,
        help="Read this default missing-value marker, such as NA, as text. Repeatable.",
    ),
    click.option(
        "--numeric",
        metavar="COLUMN",
        multiple=True,
        help="Read values such as 007, 20240131 or labelled codes as numbers. Repeatable.",
    ),
    click.option(
        "--letter-case",
        type=click.Choice(["merge", "keep"]),
        help="Merge labels that differ only in letter case, or keep them apart.",
    ),
    bundle_options("read_options", ReadOptions),
)
