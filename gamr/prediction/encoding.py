"""Validation and encoding of the rows that a model predicts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
lazy from numpy.typing import NDArray

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import BoolArray, FloatArray
from gamr.errors import InputError, warn
from gamr.prediction.columns import (
    UNSEEN_HINT,
    InputColumn,
    check_complete,
    check_vector_shape,
    encode_family_index,
    encode_numbers,
)
from gamr.prediction.means import FAMILY_INDEX
from gamr.prediction.missing import MissingMasks, MissingValueRules
from gamr.prediction.tables import Table, format_member_name
from gamr.prediction.vectors import Vector, convert_to_array

type EncodedColumns = dict[str, NDArray[Any]]

UNSEEN_CHOICES = ("raise", "average")
# The column that holds the groups of a fit. New rows never supply it.
GROUP_COLUMN = "(group)"
# A fraction of the training range. The extremes of any new sample lie a little outside that range.
EXTRAPOLATION_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class RowEncoder:
    """Converts the user's columns to the arrays that a predictor reads, by alias.

    Attributes
    ----------
    ranges : dict
        The minimum and maximum training value, by the alias of a column that is not categorical.
    random_aliases : set of str
        The factors that only random effects read, whose new levels get the code -1.
    offset_aliases : set of str
        The columns that an ``offset()`` reads, which have no average effect.
    index_column : str or None
        The column that numbers each row's family, from 1 to ``family_count``.
    """

    columns: tuple[InputColumn, ...]
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    has_offset: bool = False
    missing_rules: MissingValueRules = field(default_factory=MissingValueRules)
    random_aliases: frozenset[str] = frozenset()
    offset_aliases: frozenset[str] = frozenset()
    index_column: str | None = None
    family_count: int = 0

    @cached_property
    def input_names(self) -> list[str]:
        """The names of the user's columns that a prediction of all terms needs."""
        names = [name for sources in self._sources.values() for name in sources]
        names += filter(None, [self.index_column])
        return [name for name in dict.fromkeys(names) if name != GROUP_COLUMN]

    def can_average(self, column: InputColumn) -> bool:
        """Return whether ``unseen="average"`` applies to ``column``."""
        return not column.members and column.alias not in self.offset_aliases

    def encode_table(
        self, table: Table, unseen: str = "raise", names: Collection[str] | None = None
    ) -> tuple[EncodedColumns, dict[str, BoolArray]]:
        """Return the encoded columns, and the mask of each one's placeholders, both by alias.

        With ``unseen="average"``, a value without an estimate gets a placeholder. ``names`` has
        the columns of ``table`` to read, by default `input_names`; the others are omitted.
        """
        data = self._encode_numeric_array(table) if names is None else {}
        placeholders: dict[str, BoolArray] = {}
        if data and len(data) == len(self.columns) and not self.index_column:
            return data, placeholders
        averages = unseen == "average"
        masks = self.missing_rules.find_masks(
            table, self.input_names if names is None else names, averages
        )
        unchecked = {}
        for column in self.columns:
            alias = column.alias
            if column.name == GROUP_COLUMN:  # Every row is from a new, typical group.
                data[alias] = np.full(table.row_count, -1)
                continue
            sources = [name for name in self._sources[alias] if names is None or name in names]
            # An indicator needs any of its sources, and a matrix all of its members.
            if alias in data or len(sources) < max(len(column.members), 1):
                continue
            if (values := self._encode_numeric_column(column, table)) is not None:
                data[alias] = values
                continue
            if column.members:
                values = self._encode_matrix(column, table, masks)
            elif averages and self.can_average(column):
                values, is_unseen = self._encode_with_placeholders(column, table, masks, sources)
                if is_unseen.any():
                    placeholders[alias] = is_unseen
            else:
                if column.name not in masks.indicators:
                    is_missing = _find_unknown(column.name, table, masks)
                    check_complete(is_missing, f"Column {column.name!r}", UNSEEN_HINT)
                accepts_new_levels = alias in self.random_aliases
                values = self._encode_values(column, column.name, table, masks, accepts_new_levels)
            data[alias] = unchecked[alias] = values
        self._warn_on_extrapolation(unchecked)
        if self.index_column:
            data[FAMILY_INDEX] = self._encode_index(table, self.index_column)
        return data, placeholders

    def encode_plain_row(self, table: Table) -> dict[str, float] | None:
        """Return the only row of an array as floats by alias, or None if it needs `encode_table`.

        For one row, Python's comparisons are several times faster than numpy's.
        """
        array, limits = table.array, self._row_limits
        if array is None or limits is None or len(array) != 1 or array.dtype.kind not in "fiu":
            return None
        [values], positions, row = array.tolist(), table.positions, {}
        for alias, name, low, high in limits:
            row[alias] = value = float(values[positions[name]])
            if not low <= value <= high:
                return None
        return row

    def encode_offset(self, offset: Any, row_count: int) -> EncodedColumns:
        """Return ``offset``, which has ``row_count`` values or is None, under its name in R."""
        if offset is None:
            if self.has_offset:
                raise InputError(
                    "The model was fitted with an offset, so it needs one to predict. Pass "
                    "offset= with one value for each row, or with zeros to omit it."
                )
            return {}
        if not self.has_offset:
            raise InputError(
                "The model was fitted without an offset, so it cannot use one. "
                "Omit offset=, or refit with it."
            )
        array = convert_to_array(offset)
        check_vector_shape(array.shape, row_count, "offset")
        vector = Vector("offset", array.ravel())
        check_complete(vector.find_missing(), "offset")
        return {".offset": encode_numbers(vector, "offset")}

    @cached_property
    def _sources(self) -> dict[str, tuple[str, ...]]:
        get_sources = self.missing_rules.get_source_columns
        return {column.alias: column.members or get_sources(column.name) for column in self.columns}

    @cached_property
    def _limits(self) -> dict[str, tuple[float, float]]:
        """The interval outside which a value is an extrapolation, by alias."""
        margins = {
            alias: EXTRAPOLATION_MARGIN * (high - low) for alias, (low, high) in self.ranges.items()
        }
        return {
            alias: (low - margins[alias], high + margins[alias])
            for alias, (low, high) in self.ranges.items()
        }

    @cached_property
    def _plain_names(self) -> dict[str, str]:
        """The name of each numeric column that needs no imputation, by alias."""
        rules = self.missing_rules
        treated = {*rules.special_values, *rules.imputation_values, *rules.indicators}
        return {
            column.alias: column.name
            for column in self.columns
            if column.kind == "number"
            and column.alias in self.ranges
            and not (column.members or column.name in treated)
        }

    @cached_property
    def _plain_limits(self) -> tuple[FloatArray, FloatArray]:
        limits = np.array([self._limits[alias] for alias in self._plain_names])
        return limits[:, :1], limits[:, 1:]

    @cached_property
    def _row_limits(self) -> list[tuple[str, str, float, float]] | None:
        """The alias, name and limits of each column; None if the model reads anything else."""
        if len(self._plain_names) < len(self.columns) or self.has_offset or self.index_column:
            return None
        return [(alias, name, *self._limits[alias]) for alias, name in self._plain_names.items()]

    def _encode_numeric_array(self, table: Table) -> EncodedColumns:
        """Return all plain columns of a numeric array at once, or none if a value needs a check."""
        array = table.array
        if array is None or array.dtype.kind not in "fiu" or not self._plain_names:
            return {}
        indices = [table.positions[name] for name in self._plain_names.values()]
        rows = np.ascontiguousarray(array.T[indices], dtype=np.float64)
        low, high = self._plain_limits
        # NaN and infinity fail these comparisons too.
        if np.count_nonzero((rows >= low) & (rows <= high)) < rows.size:
            return {}
        return dict(zip(self._plain_names, rows, strict=True))

    def _encode_numeric_column(self, column: InputColumn, table: Table) -> FloatArray | None:
        """Return the values of a plain ``column``, or None if one needs a check."""
        if column.alias not in self._plain_names:
            return None
        if (values := table.read_vector(column.name).get_plain_numbers()) is None:
            return None
        low, high = self._limits[column.alias]
        is_inside = np.count_nonzero((values >= low) & (values <= high)) == len(values)
        return values if is_inside else None

    def _encode_values(
        self,
        column: InputColumn,
        name: str,
        table: Table,
        masks: MissingMasks,
        accepts_new_levels: bool = False,
        is_skipped: BoolArray | None = None,
    ) -> NDArray[Any]:
        """Encode and impute the column ``name`` of ``table``. Rows in ``is_skipped`` are 0."""
        if name in masks.indicators:
            return masks.indicators[name]
        vector, is_imputed = table.read_vector(name), masks.imputed.get(name)
        omitted = [mask for mask in (is_imputed, is_skipped) if mask is not None and mask.any()]
        imputation_value = self.missing_rules.imputation_values.get(name)
        if is_imputed is not None and imputation_value is None:  # It never had another value.
            return column.encode_new_vector(Vector(name, np.zeros(len(vector))))
        if not omitted:
            return column.encode_new_vector(vector, accepts_new_levels)
        is_known = ~np.logical_or.reduce(omitted)
        known = column.encode_new_vector(vector.select_rows(is_known), accepts_new_levels)
        values = np.zeros(len(vector), known.dtype)
        values[is_known] = known
        if is_imputed is not None and is_imputed.any():
            imputed = Vector.from_value(name, imputation_value)
            values[is_imputed] = column.encode_vector(imputed, accepts_new_levels)
        return values

    def _encode_with_placeholders(
        self, column: InputColumn, table: Table, masks: MissingMasks, sources: Collection[str]
    ) -> tuple[NDArray[Any], BoolArray]:
        # An indicator is unknown wherever one of its source columns is.
        is_unseen = np.logical_or.reduce([_find_unknown(name, table, masks) for name in sources])
        values = self._encode_values(column, column.name, table, masks, True, is_unseen)
        if column.kind != "category":
            placeholder, _ = self.ranges.get(column.alias, (0.0, 0.0))
            return np.where(is_unseen, placeholder, values), is_unseen
        if column.alias in self.random_aliases:  # A new level gets the population effect.
            return values, is_unseen
        return values.clip(0), is_unseen | (values < 0)

    def _encode_matrix(
        self, column: InputColumn, table: Table, masks: MissingMasks
    ) -> NDArray[Any]:
        width = len(column.members)
        is_array = column.members[-1] == format_member_name(column.name, width - 1)
        if is_array and format_member_name(column.name, width) in table:
            raise InputError(
                f"Matrix {column.name!r} had {format_count(width, 'column')} in the training "
                "data, but has more here. Pass a matrix of the same width."
            )
        is_missing = np.array([_find_unknown(name, table, masks) for name in column.members])
        check_complete(is_missing, f"Column {column.name!r}", UNSEEN_HINT)
        return np.column_stack(
            [self._encode_values(column, name, table, masks) for name in column.members]
        )

    def _encode_index(self, table: Table, name: str) -> FloatArray:
        if name not in table:
            raise InputError(
                "Family 'gfam' needs each row's family index. Fit and predict with a DataFrame X, "
                f"and give it the column {name!r} to predict."
            )
        return encode_family_index(table.read_vector(name), name, self.family_count)

    def _warn_on_extrapolation(self, data: EncodedColumns) -> None:
        masks = {}
        for column in self.columns:
            if column.alias in data and column.alias in self._limits:
                values, (low, high) = data[column.alias], self._limits[column.alias]
                if (is_outside := (values < low) | (values > high)).any():
                    masks[column.name] = is_outside.reshape(len(values), -1).any(axis=1)
        if masks:
            row_count = int(np.any(list(masks.values()), axis=0).sum())
            warn(
                f"The model extrapolates in {format_count(row_count, 'row')}, far outside the "
                f"training range of {format_list(masks)}. No data supports those predictions."
            )


def _find_unknown(name: str, table: Table, masks: MissingMasks) -> BoolArray:
    """Return the rows of the column ``name`` that are missing or unseen, and are not imputed."""
    is_unknown = table.read_vector(name).find_missing()
    if name in masks.imputed:
        is_unknown = is_unknown & ~masks.imputed[name]
    return is_unknown | masks.unseen[name] if name in masks.unseen else is_unknown
