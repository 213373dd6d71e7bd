"""Reading a table in any supported format into a typed DataFrame."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from gamr.cli.io.column_types import convert_columns
from gamr.cli.io.file_formats import read_raw_table
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reinterpretation import is_reinterpreted
from gamr.cli.io.totals import check_no_totals_row
from gamr.errors import InputError

# The entry of a table's ``attrs`` that is true if the first release read the file differently.
REINTERPRETED_KEY = "is_reinterpreted"
_DEFAULT_OPTIONS = ReadOptions()


def read_table(
    path: Path,
    options: ReadOptions = _DEFAULT_OPTIONS,
    find_unused_columns: Callable[[pd.DataFrame], Collection[str]] = lambda _: (),
) -> pd.DataFrame:
    """Read the non-empty rows of ``path`` as numbers, dates, booleans, text and categories.

    The index is the 1-based position below the header, and counts empty rows.

    ``options`` overrides format detection. ``find_unused_columns`` takes the unconverted table and
    returns the columns that the job ignores, in which an invalid cell is not an error.
    """
    with add_path_to_errors(path):
        raw_table = read_raw_table(path, options)
        unused = find_unused_columns(raw_table.frame)
        frame = convert_columns(raw_table, options, unused)
        if options.skip_footer != 0:
            check_no_totals_row(frame)
    # The first release ignored --skip-footer for a typed file.
    if (raw_table.is_typed and options.skip_footer) or any(
        is_reinterpreted(raw_table, frame[name]) for name in frame if name not in unused
    ):
        frame.attrs[REINTERPRETED_KEY] = True
    return frame.set_axis(frame.index - raw_table.header_row)


@contextmanager
def add_path_to_errors(path: Path) -> Iterator[None]:
    """Re-raise an ``OSError`` or ``InputError`` as an ``InputError`` that names ``path``."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
