"""Imputation and indicator columns for missing values and sentinel values.

A missing or sentinel value is imputed, and flagged in a 0/1 indicator column. The indicator's
coefficient absorbs the contribution of the imputed value. The smooth is therefore fitted to the
other rows only, and the coefficient is the effect relative to the imputed value.
"""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from gamr._utils.text import format_list
from gamr._utils.typing import BoolArray
from gamr._utils.validation import check_column_names
from gamr.data.columns import infer_kind
from gamr.errors import InputError
from gamr.prediction.missing import MissingCode, MissingValueRules
from gamr.prediction.tables import Table
from gamr.prediction.vectors import Vector

type SpecialValues = Mapping[str, Any] | Collection[Hashable] | Hashable

# An indicator can have a code of every column, and its name appears in tables and plots.
MAX_NAMED_CODES = 3


class MissingValueEncoder(MissingValueRules):
    """A fitted transformer that imputes missing and sentinel values and adds their indicators."""

    @classmethod
    def fit(cls, frame: pd.DataFrame, special_values: Mapping[str, tuple[Hashable, ...]]) -> Self:
        """Return the encoder for ``frame``. ``special_values`` is from `parse_special_values`."""
        if not (special_values or frame.isna().to_numpy().any()):
            return cls()
        imputation_values = {}
        codes_by_mask: dict[bytes, list[MissingCode]] = {}
        for name in frame.columns[frame.isna().any() | frame.columns.isin(list(special_values))]:
            series, values = frame[name], (None, *special_values.get(name, ()))
            vector = Vector(name, series)
            masks = {value: mask for value in values if (mask := vector.find_value(value)).any()}
            if masks:
                observed = series[~np.any(list(masks.values()), axis=0)]
                imputation_values[name] = _compute_imputation_value(observed)
            for value, mask in masks.items():
                codes_by_mask.setdefault(np.packbits(mask).tobytes(), []).append((name, value))
        indicators: dict[str, tuple[MissingCode, ...]] = {}
        for codes in codes_by_mask.values():
            name = format_indicator_name(codes)
            while name in frame.columns or name in indicators:
                name += "_"
            indicators[name] = tuple(codes)
        declared = {name: special_values[name] for name in frame if name in special_values}
        return cls(declared, imputation_values, indicators)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Impute the training columns that ``frame`` contains, and append their indicators.

        A sentinel value that training lacked raises InputError.
        """
        masks = self.find_masks(Table.from_frame(frame), frame.columns, allow_unseen=False)
        new_columns: dict[str, Any] = {
            name: _impute_series(frame[name], mask, self.imputation_values[name])
            for name, mask in masks.imputed.items()
        }
        new_columns |= masks.indicators
        if not new_columns:
            return frame
        return pd.DataFrame(dict(frame.items()) | new_columns, frame.index)


def format_indicator_name(codes: Collection[MissingCode]) -> str:
    """Return the name of the indicator for ``codes``, which lists the first few of them."""
    parts = [f"{name} missing" if value is None else f"{name} = {value}" for name, value in codes]
    suffix = f" & {len(parts) - MAX_NAMED_CODES} more" if len(parts) > MAX_NAMED_CODES else ""
    return " & ".join(parts[:MAX_NAMED_CODES]) + suffix


def parse_special_values(
    special_values: SpecialValues, frame: pd.DataFrame
) -> dict[str, tuple[Hashable, ...]]:
    """Return the sentinel values for each column of ``frame``.

    Unless ``special_values`` is a mapping, each value applies to every column of its kind.
    """
    if special_values is None:
        return {}
    is_mapping = isinstance(special_values, Mapping)
    by_column: Mapping[str, Any] = (
        special_values
        if isinstance(special_values, Mapping)
        else dict.fromkeys(frame.columns, special_values)
    )
    check_column_names(map(str, by_column), list(frame.columns), "special_values")
    parsed = {}
    for name, declared in by_column.items():
        kind = infer_kind(frame[str(name)])
        values = pd.Series(list(declared) if is_list_like(declared) else [declared], dtype=object)
        if values.isna().any():
            raise InputError("special_values cannot contain NaN or None. Use missing='indicator'.")
        compatible = [value for value in values if infer_kind(pd.Series([value])) == kind]
        if is_mapping and kind == "category":
            compatible = list(values)
        elif is_mapping and len(compatible) < len(values):
            raise InputError(
                f"special_values gives {format_list(values)} for column {name!r}, in which each "
                f"value is a {kind}. Use values of the column's own type."
            )
        if compatible:
            parsed[str(name)] = tuple(dict.fromkeys(compatible))
    return parsed


def _compute_imputation_value(observed: pd.Series) -> Any:
    """Return the mode of categories, or else the lower median, which adds no distinct value."""
    if observed.empty:
        return None
    if infer_kind(observed) == "category":
        return observed.mode().iloc[0]
    return observed.sort_values().iloc[(len(observed) - 1) // 2]


def _impute_series(series: pd.Series, mask: BoolArray, value: Any) -> pd.Series:
    if value is None or mask.all():  # The dtype of an entirely missing column is arbitrary.
        return pd.Series(0.0 if value is None else value, series.index)
    if isinstance(series.dtype, pd.CategoricalDtype):
        if value not in series.cat.categories:
            series = series.cat.add_categories([value])
        return series.mask(mask, value)
    return series.astype(object).mask(mask, value).infer_objects()
