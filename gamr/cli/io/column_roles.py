"""Conversion of a table to a ``Dataset``, by the role of each column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gamr._utils.name_matching import find_column
from gamr.data.dataset import Dataset, to_numbers, validate_dataset
from gamr.data.survival import join_survival_columns
from gamr.errors import InputError
from gamr.prediction.columns import describe_missing_values

# Dropping more rows than this without an explicit --missing could bias the result unnoticed.
MAX_DROPPED_FRACTION = 0.25


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that options name. All other columns are features.

    Attributes
    ----------
    base_columns : collection of str
        The columns that --base reads. ``group`` stays in the features if it is one of them.
    """

    target: str
    weights: str | None = None
    offset: str | None = None
    exposure: str | None = None
    group: str | None = None
    drop: Sequence[str] = ()
    base_columns: Collection[str] = ()
    event: str | None = None

    def build_dataset(self, table: pd.DataFrame, missing: str | None = None) -> Dataset:
        """Split ``table`` by role and validate it.

        If ``missing`` is None, incomplete rows are dropped up to ``MAX_DROPPED_FRACTION``.
        """
        columns_by_role = self._find_columns(table)
        dropped = {find_column(table, name) for name in self.drop} - set(columns_by_role.values())
        table = table.drop(columns=list(dropped))
        if missing not in ("drop", "indicator"):
            _check_incomplete_rows(table, 0 if missing == "raise" else MAX_DROPPED_FRACTION)
        series_by_role = {role: table[name] for role, name in columns_by_role.items()}
        offset = series_by_role.get("offset")
        if "exposure" in series_by_role:
            log_exposure = _compute_log_exposure(series_by_role["exposure"])
            offset = (
                log_exposure if offset is None else log_exposure + to_numbers(offset, "--offset")
            )
        non_features = [
            name
            for role, name in columns_by_role.items()
            if role != "group" or name not in self.base_columns
        ]
        target = series_by_role["target"]
        if self.event is not None:
            target = join_survival_columns(target, _parse_events(series_by_role["event"]))
        return validate_dataset(
            table.drop(columns=non_features),
            target,
            series_by_role.get("weights"),
            offset,
            "indicator" if missing == "indicator" else "drop",
            series_by_role.get("group"),
            allow_matrix_target=True,
        )

    def _find_columns(self, table: pd.DataFrame) -> dict[str, str]:
        requested = {
            "target": self.target,
            "event": self.event,
            "weights": self.weights,
            "offset": self.offset,
            "exposure": self.exposure,
            "group": self.group,
        }
        columns_by_role = {
            role: find_column(table, name) for role, name in requested.items() if name is not None
        }
        if len(set(columns_by_role.values())) < len(columns_by_role):
            options = ", ".join(f"--{role}" for role in columns_by_role)
            raise InputError(f"{options} must name different columns.")
        return columns_by_role


def _check_incomplete_rows(table: pd.DataFrame, max_fraction: float) -> None:
    is_missing = table.isna()
    incomplete_count = int(is_missing.any(axis="columns").sum())
    if incomplete_count > max_fraction * len(table):
        description = describe_missing_values(
            {f"Column {name!r}": mask.to_numpy() for name, mask in is_missing.items()}
        )
        raise InputError(
            f"{incomplete_count:,} of {len(table):,} rows have an empty cell. {description}. "
            "Exclude such columns with --drop, drop those rows with --missing drop, "
            "or add an effect for missing values with --missing indicator."
        )


def _compute_log_exposure(series: pd.Series) -> pd.Series:
    label = f"The exposure {series.name!r}"
    exposure = to_numbers(series, label)
    if (exposure <= 0).any():
        raise InputError(f"{label} must be positive. Remove the rows with an exposure <= 0.")
    return pd.Series(np.log(exposure), series.index, name=series.name)


def _parse_events(series: pd.Series) -> pd.Series:
    """Return ``series`` as numbers if it is the text TRUE and FALSE, and otherwise unchanged."""
    numbers = series.astype("str").str.casefold().map({"true": 1, "false": 0})
    return numbers if numbers.count() == series.count() else series
