"""Loading of training and test files, as the data options specify."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gamr._utils.name_matching import find_column
from gamr._utils.text import format_count, format_list
from gamr._utils.validation import check_column_names
from gamr.cli.io.column_roles import ColumnRoles
from gamr.cli.io.labels import format_column, match_levels
from gamr.cli.io.reading import REINTERPRETED_KEY, read_table
from gamr.cli.job import separate_checkpoint_keys
from gamr.cli.options.data import DataArguments
from gamr.data.columns import infer_kind
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families import is_auto_family
from gamr.model.size import MAX_COEFFICIENTS_PER_ROW
from gamr.search.tuning import MAX_COLUMNS

# An integer target with this many distinct values may be either counts or class codes.
AMBIGUOUS_DISTINCT_COUNTS = range(3, 11)


def read_training_table(
    data: DataArguments,
    feature_columns: Collection[str] | None = None,
    extra_columns: Collection[str] = (),
    is_selection: bool = True,
) -> pd.DataFrame:
    """Read DATA, indexed by the row numbers that ``gamr predict`` writes.

    An invalid cell is an error only in ``extra_columns``, in columns with a role, and in the
    ``feature_columns`` (by default all) that --drop does not name. ``is_selection`` says which
    limit on the number of features applies: that of a selection, or that of one model.
    """

    def find_unused_columns(frame: pd.DataFrame) -> set[str]:
        unused = {find_column(frame, name) for name in data.drop}
        if feature_columns is not None:
            unused |= set(frame).difference(feature_columns)
        required = _find_required_columns(data, frame, extra_columns)
        _check_feature_count(len(set(frame) - unused - required), len(frame), is_selection)
        return unused - required

    table = read_table(data.path, data.read_options, find_unused_columns)
    _check_reinterpretation(table)
    return table


def build_training_dataset(
    data: DataArguments,
    table: pd.DataFrame,
    feature_columns: Collection[str] | None = None,
    base_columns: Collection[str] = (),
    retained_columns: Collection[str] = (),
) -> Dataset:
    """Assign the roles in ``data`` to the columns of ``table``, and validate them.

    ``feature_columns`` restricts the features, and ``base_columns`` are those that --base reads.
    ``retained_columns``, such as strata, stay in the frame whatever other option names them.
    """
    check_column_names([*(feature_columns or ()), *base_columns], list(table), "The formula")
    if data.time and infer_kind(table[find_column(table, data.time)]) == "category":
        raise InputError(f"--time needs dates or numbers, but {data.time!r} contains text.")
    dropped = list(data.drop)
    if feature_columns is not None:
        dropped += [name for name in table if name not in feature_columns]
    if retained := [find_column(table, name) for name in retained_columns]:
        dropped = [name for name in dropped if find_column(table, name) not in retained]
        base_columns = [*base_columns, *retained]
    dataset = _create_roles(data, dropped, base_columns).build_dataset(table, data.missing)
    if is_auto_family(data.family) and not data.event:
        _check_unambiguous_target(dataset)
    return dataset


def load_test_dataset(data: DataArguments, path: Path, training_dataset: Dataset) -> Dataset:
    """Read ``path`` with the options in ``data``, keeping the features of ``training_dataset``."""
    feature_columns = list(training_dataset.frame)

    def find_unused_columns(frame: pd.DataFrame) -> set[str]:
        return set(frame) - _find_required_columns(data, frame, feature_columns)

    # The training table fixes the types, which a few test rows might not show.
    features, options = training_dataset.frame, data.read_options
    numeric = (*options.numeric, *features.select_dtypes("number", exclude="timedelta"))
    table = read_table(path, replace(options, numeric=numeric), find_unused_columns)
    _check_reinterpretation(table)
    table = table.drop(columns=list(find_unused_columns(table)))
    table = table.rename(columns={find_column(table, name): name for name in feature_columns})
    for name, column in table.items():
        is_target = name == find_column(table, data.target)
        training_column = training_dataset.target if is_target else features.get(name, pd.Series())
        levels = training_column.dropna().unique()
        if len(levels) and isinstance(levels[0], str):
            matches = match_levels(column, levels, options.letter_case)
            table[name] = matches.fillna(format_column(column))
    return _create_roles(data).build_dataset(table, data.missing)


def find_consecutive_quantities(features: pd.DataFrame, keep: Collection[str]) -> list[str]:
    """Return the columns in ``keep`` that could be taken for identifiers: distinct integers."""
    columns = (features[find_column(features, name)] for name in keep)
    return [
        str(column.name)
        for column in columns
        if infer_kind(column) == "number" and column.is_unique and not (column % 1).any()
    ]


def shift_quantities(features: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Add 0.5 to the columns ``names``, so that no selection method takes them for identifiers.

    Each method detects identifiers in its own ``fit``. A study reports only selections and scores,
    which depend on a feature's origin only through the logarithmic forms of a search.
    """
    shifted = features.copy(deep=False)
    for name in names:
        shifted[name] = features[name] + 0.5
    return shifted


def _check_reinterpretation(table: pd.DataFrame) -> None:
    if table.attrs.pop(REINTERPRETED_KEY, False):
        separate_checkpoint_keys()


def _check_feature_count(feature_count: int, row_count: int, is_selection: bool) -> None:
    """Reject too many features before type inference, which takes milliseconds per column."""
    limit = MAX_COLUMNS if is_selection else max(MAX_COLUMNS, MAX_COEFFICIENTS_PER_ROW * row_count)
    if feature_count > limit:
        job = "a selection" if is_selection else f"a model of {format_count(row_count, 'row')}"
        raise InputError(
            f"The data has {feature_count:,} feature columns, but the limit for {job} is "
            f"{limit:,}. Drop some columns first."
        )


def _find_required_columns(
    data: DataArguments, table: pd.DataFrame, extra_columns: Collection[str]
) -> set[str]:
    role_columns = (data.target, data.weights, data.offset, data.exposure, data.group, data.time)
    return {
        find_column(table, name) for name in (*role_columns, data.event, *extra_columns) if name
    }


def _create_roles(
    data: DataArguments, drop: Collection[str] = (), base_columns: Collection[str] = ()
) -> ColumnRoles:
    if data.group and data.time:
        raise InputError("Give --group or --time, not both.")
    return ColumnRoles(
        target=data.target,
        event=data.event,
        weights=data.weights,
        offset=data.offset,
        exposure=data.exposure,
        group=data.group or data.time,
        drop=tuple(drop),
        base_columns=base_columns,
    )


def _check_unambiguous_target(dataset: Dataset) -> None:
    values = dataset.target.unique()
    if (
        len(values) in AMBIGUOUS_DISTINCT_COUNTS
        and infer_kind(dataset.target) == "number"
        and not (dataset.encode_numeric_target() % 1).any()
    ):
        raise InputError(
            f"{dataset.target_label} has only the integers "
            f"{format_list(sorted(values), len(values))}, which may be class codes. If they are "
            "quantities, specify --family gaussian or --family poisson. If they are classes, "
            "specify --family multinom, or --family ocat if they are ordered."
        )
