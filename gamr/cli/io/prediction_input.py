"""The input of ``gamr predict``. The model fixes the column types, and errors are per row."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from gamr._utils.name_matching import find_column
from gamr.cli.io.column_types import convert_columns, mask_missing, parse_with_valid_marks
from gamr.cli.io.file_formats import RawTable, read_raw_table
from gamr.cli.io.labels import format_column, match_levels
from gamr.cli.io.read_options import ReadOptions
from gamr.cli.io.reading import add_path_to_errors
from gamr.cli.io.value_parsing import has_time_zone, is_number, parse_dates, parse_numbers
from gamr.data.columns import is_boolean
from gamr.prediction.columns import InputColumn
from gamr.prediction.encoding import RowEncoder

_BOOLEAN_CODES = {"false": "0", "true": "1"}


class PredictionInput:
    """The non-empty rows of a file, indexed by their 1-based position below the header.

    Empty rows count towards the position.

    Attributes
    ----------
    frame : DataFrame
        The ``required_columns``, under the model's names.
    ids : DataFrame
        The ``id_columns``, unaltered: exact text, workbook values or Arrow arrays.
    row_errors : Series
        The reason why each row cannot be scored, or an empty string.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        encoder: RowEncoder,
        required_columns: Sequence[str],
        id_columns: Sequence[str] = (),
        *,
        unseen: str = "raise",
    ) -> None:
        self._encoder, self._options = encoder, options
        self._levels = {c.name: c.levels for c in reversed(encoder.columns) if c.levels}
        self._time_types = {c.name: c.time_type for c in encoder.columns if c.time_type}
        self._time_names = {c.name for c in encoder.columns if _is_time(c)}
        self._text_names = {c.name for c in encoder.columns if _has_levels(c, str)}
        # Only text levels take value labels. Other columns and identifiers keep their codes.
        categorical = tuple(name for name in required_columns if name in self._text_names)
        options = replace(
            options, categorical=categorical, numeric=(*required_columns, *id_columns)
        )
        with add_path_to_errors(path):
            raw_table = read_raw_table(path, options)
            cells = raw_table.frame
            self.row_errors = pd.Series("", cells.index)
            columns = {name: cells[find_column(cells, name)] for name in required_columns}
            id_names = dict.fromkeys(find_column(cells, name) for name in id_columns)
            self.ids = raw_table.source[list(id_names)]
            self.frame = self._convert_columns(raw_table, columns)
        for name in required_columns:
            self._validate_column(self.frame[name], unseen)
        row_numbers = cells.index - raw_table.header_row
        for table in (self.frame, self.ids, self.row_errors):
            table.index = row_numbers

    def reject_rows(self, cells: pd.Series, format_error: Callable[[Hashable], str]) -> None:
        """Store ``format_error(value)`` for each row of ``cells`` that has no error yet."""
        new_cells = cells[self.row_errors[cells.index] == ""]
        self.row_errors[new_cells.index] = [format_error(value) for value in new_cells]

    def _convert_columns(self, raw_table: RawTable, columns: dict[str, pd.Series]) -> pd.DataFrame:
        options, index = self._options, raw_table.frame.index
        converted, texts = {}, {}
        for name, column in columns.items():
            is_time = name in self._time_names
            if name in self._text_names:
                levels = [level for level in self._levels[name] if level not in options.na]
                cells = mask_missing(format_column(column), options, raw_table.is_typed)
                converted[name] = match_levels(column, levels, options.letter_case).fillna(cells)
            elif column.dtype.kind in ("Mm" if is_time else "iuf"):
                converted[name] = mask_missing(column, options)
            else:
                text = mask_missing(format_column(column).str.strip(), options).dropna()
                filter_text = self._filter_dates if is_time else self._filter_numbers
                texts[name] = filter_text(text.rename(name))
        # Columns that the model does not read can still disambiguate the decimal mark.
        used_names = {column.name for column in columns.values()} | set(columns)
        for name, column in raw_table.frame.select_dtypes("str").items():
            text = mask_missing(column, options).dropna()
            if name not in used_names and len(parse_with_valid_marks(text, options)) == 1:
                texts[name] = text
        text_table = replace(raw_table, frame=pd.DataFrame(texts, index), is_typed=False)
        numeric = tuple(name for name in texts if name not in self._time_names)
        parsed = convert_columns(text_table, replace(options, categorical=(), numeric=numeric))
        for name in texts:
            if self._time_types.get(name) == "aware":
                converted[name] = pd.to_datetime(parsed[name], utc=True)
        frame = pd.DataFrame(dict(parsed.items()) | converted, index)[list(columns)]
        # The first release read times with a zone as naive UTC, also for the levels of a factor.
        for name in frame.select_dtypes("datetimetz"):
            if any(
                getattr(level, "tzinfo", True) is None for level in self._levels.get(name, ())[:1]
            ):
                frame[name] = frame[name].dt.tz_convert(None)
        return frame

    def _filter_dates(self, text: pd.Series) -> pd.Series:
        orders = self._options.candidate_date_orders
        is_valid = np.any([parse_dates(text, order).notna() for order in orders], axis=0)
        text = self._filter_cells(text, is_valid, "a date")
        time_type, has_zone = self._time_types.get(str(text.name)), has_time_zone(text)
        if time_type == "aware":
            return self._filter_cells(text, has_zone, "a time with a zone, as in training")
        if time_type == "naive":
            return self._filter_cells(text, ~has_zone, "a time without a zone, as in training")
        return text

    def _filter_numbers(self, text: pd.Series) -> pd.Series:
        boolean_codes = text.str.lower().map(_BOOLEAN_CODES).astype("str")
        if is_boolean(pd.Series(self._levels.get(str(text.name), ()))):
            text = boolean_codes.fillna(text)
            return self._filter_cells(text, text.isin(_BOOLEAN_CODES.values()), "true or false")
        if boolean_codes.notna().all():
            return boolean_codes
        marks = self._options.decimal or ".,"
        is_valid = np.any([is_number(text, mark) for mark in marks], axis=0)
        text = self._filter_cells(text, is_valid, "a number")
        is_valid = np.any([parse_numbers(text, mark).notna() for mark in marks], axis=0)
        return self._filter_cells(text, is_valid, "in the unit of the other rows")

    def _filter_cells(
        self, text: pd.Series, is_valid: pd.Series | np.ndarray, expected: str
    ) -> pd.Series:
        """Return the valid cells of ``text``, and reject the rows of the others."""
        self.reject_rows(
            text[~is_valid],
            lambda value: f"Column {text.name!r} has {value!r}, which is not {expected}.",
        )
        return text[is_valid]

    def _validate_column(self, column: pd.Series, unseen: str) -> None:
        """Reject the rows with a missing, infinite or unseen value that the model cannot encode."""
        name, rules = str(column.name), self._encoder.missing_rules
        codes = [code for _, code in rules.get_indicators(name).values()]
        can_average = self._can_average(name)
        is_averaged = can_average and unseen == "average"
        hint = " --unseen average gives it the column's average effect." if can_average else ""
        if None not in codes and not is_averaged:
            self.reject_rows(column[column.isna()], lambda _: f"Column {name!r} is empty.{hint}")
        values = column[column.notna() & ~column.isin(codes)]
        is_unseen = values.isin(rules.special_values.get(name, ()))
        if levels := self._levels.get(name):
            if not self._accepts_new_levels(name):
                is_unseen |= ~values.astype(object).isin(levels)
        elif values.dtype.kind == "f":
            self.reject_rows(values[np.isinf(values)], lambda _: f"Column {name!r} is infinite.")
        self.reject_rows(
            values[is_unseen & (not is_averaged)],
            lambda value: (
                f"Column {name!r} has {value!r}, which is not in the training data.{hint}"
            ),
        )

    def _can_average(self, name: str) -> bool:
        """Return whether terms read the column ``name``, and no offset does."""
        encoder = self._encoder
        aliases = (column.alias for column in encoder.columns if column.name == name)
        return name in encoder.input_names and encoder.offset_aliases.isdisjoint(aliases)

    def _accepts_new_levels(self, name: str) -> bool:
        factors = (c for c in self._encoder.columns if c.name == name and c.levels)
        return all(column.alias in self._encoder.random_aliases for column in factors)


def _is_time(column: InputColumn) -> bool:
    return column.kind == "time" or _has_levels(column, datetime)


def _has_levels(column: InputColumn, level_type: type) -> bool:
    return any(isinstance(level, level_type) for level in column.levels[:1])
