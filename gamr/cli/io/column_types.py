"""Type inference for text columns, with errors that name the first invalid cell."""

import sys
from collections.abc import Collection

import pandas as pd

from gamr._utils.name_matching import find_column
from gamr.cli.io.file_formats import RawTable
from gamr.cli.io.identifiers import MAX_EXACT_INTEGER
from gamr.cli.io.labels import format_column, merge_labels
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.value_parsing import has_time_zone, is_date, is_number, parse_dates, parse_numbers
from gamr.errors import InputError

# Up to this many distinct values such as "36 months" are categories; more are measurements.
_MAX_SUFFIXED_CATEGORIES = 10
# A short prefix rejects most non-numeric columns before the whole column is parsed.
_PRECHECK_CELL_COUNT = 20
# Eight-digit quantities and identifiers are valid dates far less often than this.
_MIN_COMPACT_DATE_FRACTION = 0.9
MISSING_MARKERS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}


def convert_columns(
    table: RawTable, options: ReadOptions, unused: Collection[str] = ()
) -> pd.DataFrame:
    """Convert each column of ``table`` to numbers, dates, booleans, text or categories.

    An invalid column raises ``InputError``, unless it is in ``unused``, where it stays text.
    """
    categorical = {find_column(table.frame, name) for name in options.categorical}
    numeric = {find_column(table.frame, name) for name in options.numeric}
    columns = {
        name: mask_missing(cells, options, table.is_typed) for name, cells in table.frame.items()
    }
    texts = {name: column.dropna() for name, column in columns.items() if column.dtype == "str"}
    parses = {
        name: parse_with_valid_marks(text, options)
        for name, text in texts.items()
        if name in numeric or not (table.is_typed or _has_codes(text))
    }
    # Columns with a single valid decimal mark disambiguate values such as "1.234" in the others.
    marks = {min(parses[name]) for name in parses.keys() - categorical if len(parses[name]) == 1}

    def convert_column(name: str, values: pd.Series) -> pd.Series:
        if values.dtype == object and values.map(pd.api.types.is_list_like).any():
            raise InputError(f"Column {name!r} has lists or records. Flatten it, or use --drop.")
        if name in categorical:
            values = _convert_category_codes(values, parses.get(name, {}))
        elif parses.get(name):
            numbers = _choose_numbers(values, parses[name], marks, table.implies_decimal_point)
            values = mask_missing(numbers, options)
        elif name in texts:
            values = _convert_non_numeric(values, name not in parses, options)
            if name in numeric and values.dtype == "str":
                _choose_complete_parses(values, [parse_numbers(values, ".")], "numbers")
        if values.dtype in ("str", "category"):
            return merge_labels(values, options.letter_case)
        if values.dtype.kind in "if" and name not in numeric | categorical:
            return _convert_compact_dates(values)
        has_missing_booleans = values.dtype == bool and len(values) < len(table.frame)
        return values.astype("boolean") if has_missing_booleans else values

    for name, values in (columns | texts).items():
        try:
            columns[name] = convert_column(name, values)
        except InputError:
            if name not in unused:
                raise
    return pd.DataFrame(columns, table.frame.index).astype(dict.fromkeys(categorical, "category"))


def mask_missing(column: pd.Series, options: ReadOptions, is_typed: bool = False) -> pd.Series:
    """Replace ``options.na`` and, unless ``is_typed``, the default markers with NaN."""
    markers: list[object] = [marker.strip() for marker in options.na]
    if column.dtype == "str":
        column = column.str.strip() if is_typed else column
        markers += [""] if is_typed else ["", *MISSING_MARKERS.difference(options.not_na)]
    elif column.dtype.kind in "iuf":
        markers = list(pd.to_numeric(pd.Series(markers), errors="coerce").dropna())
    elif column.dtype == "category":
        markers.append("")
    return column.mask(column.isin(markers)) if markers and column.dtype != object else column


def parse_with_valid_marks(text: pd.Series, options: ReadOptions) -> dict[str, pd.Series]:
    """Return the numbers of ``text`` under each decimal mark that makes every cell a number."""
    return {
        mark: numbers
        for mark in options.decimal or ".,"
        if is_number(text.iloc[:_PRECHECK_CELL_COUNT], mark).all()
        and (numbers := parse_numbers(text, mark)).notna().all()
    }


def _has_codes(text: pd.Series) -> bool:
    """Return whether ``text`` has integers with a leading zero, or that round to one double."""
    if text.empty or not text.str.isdigit().all():
        return False
    is_long = text.str.len().max() > sys.float_info.dig
    is_merged = is_long and parse_numbers(text, ".").nunique() < text.nunique()
    return bool(is_merged or text.str.match(r"0\d").any())


def _convert_integers(numbers: pd.Series) -> pd.Series:
    is_exact = (numbers.abs() < MAX_EXACT_INTEGER).all()
    is_integer = len(numbers) and is_exact and numbers.equals(numbers.round())
    return numbers.astype("int64") if is_integer else numbers


def _convert_category_codes(text: pd.Series, parses: dict[str, pd.Series]) -> pd.Series:
    """Parse numeric codes as a workbook would, unless that merges codes such as 1.1 and 1.10."""
    numbers = next(map(_convert_integers, parses.values()), text)
    return numbers if numbers.nunique() == text.nunique() else text


def _choose_numbers(
    text: pd.Series, parses: dict[str, pd.Series], marks: set[str], implies_decimal_point: bool
) -> pd.Series:
    numbers, *others = parses.values()
    if others and not (ambiguous := text[numbers != others[0]]).empty:
        if implies_decimal_point and "." in ambiguous.iloc[0]:
            marks = marks | {"."}
        if len(marks) != 1:
            raise InputError(
                f"{_describe_first_cell(ambiguous)}, which may contain a decimal mark or a "
                "thousands separator. Specify the decimal mark: --decimal . or --decimal ,"
            )
        numbers = parses[min(marks)]
    return _convert_integers(numbers)


def _convert_non_numeric(
    text: pd.Series, is_declared_text: bool, options: ReadOptions
) -> pd.Series:
    distinct = text.drop_duplicates()
    if text.empty:
        return text.astype(float)
    if distinct.str.lower().isin(["true", "false"]).all():
        return text.str.lower() == "true"
    if _is_majority(text, distinct[is_date(distinct)]):
        return _convert_dates(text, options)
    if is_declared_text:
        return text
    numeric_cells = distinct[is_number(distinct, ".") | is_number(distinct, ",")]
    if _is_majority(text, numeric_cells):
        _choose_complete_parses(text, [text.where(text.isin(numeric_cells))], "numbers")
        parses = [parse_numbers(text, mark) for mark in options.decimal or ".,"]
        _choose_complete_parses(text, parses, "numbers with one unit and decimal mark (--decimal)")
    suffixes = distinct.str.replace(r"^[+-]?\d[\d.,]* ?", "", regex=True)
    if len(distinct) > _MAX_SUFFIXED_CATEGORIES and suffixes.nunique() == 1:
        raise InputError(
            f"{_describe_first_cell(text)}: numbers with a unit. Move the unit to the "
            "column name, or read the column as categories with --categorical."
        )
    return text


def _convert_dates(text: pd.Series, options: ReadOptions) -> pd.Series:
    parses = [parse_dates(text, order) for order in options.candidate_date_orders]
    parses = _choose_complete_parses(text, parses, "dates in one order (--date-order)")
    if not (ambiguous := text[parses[0] != parses[-1]]).empty:
        raise InputError(
            f"{_describe_first_cell(ambiguous)}, which may have the day or the month first. "
            "Specify --date-order dmy or --date-order mdy."
        )
    return parses[0].dt.tz_localize("UTC") if has_time_zone(text).all() else parses[0]


def _convert_compact_dates(numbers: pd.Series) -> pd.Series:
    """Convert a column of integers such as 20240131 to dates, and return any other unchanged."""
    if numbers.between(1900_01_01, 2099_12_31).sum() <= numbers.count() / 2:
        return numbers
    text = format_column(numbers.dropna())
    dates = pd.to_datetime(text, format="%Y%m%d", errors="coerce").dt.as_unit("us")
    if dates.notna().mean() < _MIN_COMPACT_DATE_FRACTION:
        return numbers
    return _choose_complete_parses(text, [dates], "dates (unless --numeric names it)")[0]


def _choose_complete_parses(
    text: pd.Series, parses: list[pd.Series], expected: str
) -> list[pd.Series]:
    """Return the ``parses`` without invalid cells, or raise for the invalid cells of the best."""
    invalid_cells = text[max(parses, key=pd.Series.count).isna()]
    if invalid_cells.empty:
        return [values for values in parses if values.notna().all()]
    count_text = f" (one of {len(invalid_cells)} such cells)" if len(invalid_cells) > 1 else ""
    raise InputError(
        f"{_describe_first_cell(invalid_cells)}{count_text}, among {expected}. Correct the cell, "
        "mark it as missing with --na, or read the column as categories with --categorical."
    )


def _is_majority(text: pd.Series, matches: pd.Series) -> bool:
    """Return whether the distinct ``matches`` fill half of the cells, or are most distinct values.

    The second condition detects a column in which one marker, such as "?", fills most cells.
    """
    return len(matches) > 0 and (
        text.isin(matches).mean() >= 0.5 or 2 * len(matches) > text.nunique()
    )


def _describe_first_cell(cells: pd.Series) -> str:
    return f"Column {cells.name!r} has {cells.iloc[0]!r} in row {cells.index[0]}"
