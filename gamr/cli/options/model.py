"""The model options of ``select`` and ``fit``. A command receives them as ``model``."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
lazy import pandas as pd

from gamr.cli.options.common import OUTPUT_PATH
from gamr.cli.options.decorators import bundle_options, combine_decorators
from gamr.errors import InputError
lazy from gamr._utils.name_matching import find_column
lazy from gamr.data.series import AR1


@dataclass(frozen=True)
class ModelArguments:
    """The values of the model options, before their columns are matched to the data."""

    link: str | None
    k: int
    base: str | None
    special_values: tuple[str, ...]
    monotone: tuple[str, ...]
    ar1_time: str | None
    ar1_groups: str | None
    ar1_rho: float | None
    save_path: Path | None
    include_data: bool
    script_path: Path | None

    def parse_special_values(self, frame: pd.DataFrame) -> dict[str, list[Any]] | None:
        """Map columns of ``frame`` to their codes. A code without a column applies to all."""
        codes_by_column: dict[str, list[Any]] = {}
        for name, code in _parse_assignments(self.special_values, frame):
            for column in frame if name is None else [name]:
                if (value := _convert_code(code, frame[column])) is not None:
                    codes_by_column.setdefault(column, []).append(value)
                elif name is not None:
                    raise InputError(
                        f"--special-values has the code {code!r}, which does not match the type "
                        f"of column {name!r}."
                    )
        return codes_by_column or None

    def parse_correlation(self, frame: pd.DataFrame) -> AR1 | None:
        """Return the AR(1) errors that the options describe, on the columns of ``frame``."""
        if self.ar1_time is None:
            if self.ar1_groups is not None or self.ar1_rho is not None:
                raise InputError("--ar1-groups and --ar1-rho need --ar1-time. Add it.")
            return None
        groups = None if self.ar1_groups is None else find_column(frame, self.ar1_groups)
        rho = "auto" if self.ar1_rho is None else self.ar1_rho
        return AR1(find_column(frame, self.ar1_time), groups, rho)

    @property
    def series_columns(self) -> list[str]:
        """The columns that --ar1-time and --ar1-groups name."""
        return [name for name in (self.ar1_time, self.ar1_groups) if name is not None]

    def parse_monotone(self, frame: pd.DataFrame) -> dict[str, str] | None:
        """Map columns of ``frame`` to their directions."""
        directions = {}
        for name, direction in _parse_assignments(self.monotone, frame):
            if name is None:
                raise InputError(
                    f"--monotone must be COLUMN=increasing or COLUMN=decreasing, not {direction!r}."
                )
            directions[name] = direction
        return directions or None


model_options = combine_decorators(
    click.option("--link", help="The link function, if not R's default for the family."),
    click.option("--k", type=click.IntRange(min=3), default=10, help="A smooth's basis size."),
    click.option(
        "--base",
        metavar="FORMULA",
        help="Terms that are in every model, such as \"s(lon, lat) + s(site, bs='re')\".",
    ),
    click.option(
        "--special-values",
        metavar="[COLUMN=]CODE",
        multiple=True,
        help="A code, such as -999, that gets a separate effect. Repeatable.",
    ),
    click.option(
        "--monotone",
        metavar="COLUMN=DIRECTION",
        multiple=True,
        help="Constrain a smooth to be increasing or decreasing. Repeatable.",
    ),
    click.option("--ar1-time", metavar="COLUMN", help="Model AR(1) errors in this column's order."),
    click.option("--ar1-groups", metavar="COLUMN", help="Each value is a separate AR(1) series."),
    click.option(
        "--ar1-rho",
        type=click.FloatRange(-1, 1, min_open=True, max_open=True),
        help="The AR(1) coefficient. By default it is estimated.",
    ),
    click.option(
        "--save",
        "save_path",
        type=OUTPUT_PATH,
        metavar="FILE",
        help="Write the model, for gamr predict.",
    ),
    click.option(
        "--include-data/--no-include-data",
        default=False,
        help="Whether the saved model contains its training rows.",
    ),
    click.option(
        "--script",
        "script_path",
        type=OUTPUT_PATH,
        metavar="FILE.R",
        help="Write an R script that repeats the fit, and its data in the same directory.",
    ),
    bundle_options("model", ModelArguments),
)


def _parse_assignments(
    assignments: Iterable[str], frame: pd.DataFrame
) -> Iterator[tuple[str | None, str]]:
    """Split each ``[COLUMN=]VALUE`` into a column of ``frame``, or None, and the value."""
    for assignment in assignments:
        name, equals_sign, value = assignment.rpartition("=")
        yield find_column(frame, name) if equals_sign else None, value.strip()


def _convert_code(code: str, column: pd.Series) -> Any:
    """Convert ``code`` to the type of ``column``, or return None if that is impossible."""
    values = column.dropna().astype(object).infer_objects()
    if values.dtype.kind in "iuf":
        value = pd.to_numeric(code, errors="coerce")
        return None if pd.isna(value) else value.item()
    return code if values.dtype == "str" else None
