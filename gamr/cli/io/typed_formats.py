"""Readers of the formats that declare their column types."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
lazy import pyarrow.dataset as ds
lazy import pyreadstat
lazy import rdata

from gamr._utils.name_matching import find_column
from gamr._utils.text import format_list
from gamr.cli.io.header_detection import check_unique_names
from gamr.cli.io.limits import check_shape
from gamr.cli.io.read_options import ReadOptions
from gamr.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
_READSTAT_FUNCTIONS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
TYPED_SUFFIXES = (*PARQUET_SUFFIXES, ".feather", ".arrow", ".rds", *_READSTAT_FUNCTIONS)


def read_typed_table(
    content: bytes, suffix: str, path: Path, options: ReadOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read ``content`` in the format of ``suffix``, with a model's dtypes and with Arrow's.

    A SAS catalog is looked up beside ``path``.
    """
    if suffix in _READSTAT_FUNCTIONS:
        table = _read_labelled_table(content, suffix, path, options)
    elif suffix == ".rds":
        table = _read_r_table(content, options)
    else:
        table = _read_arrow_table(content, suffix)
    check_shape(*table.shape)
    check_unique_names(names := [name.strip() for name in table.column_names])
    index = pd.RangeIndex(1, table.num_rows + 1 - (options.skip_footer or 0))
    if index.empty:
        raise InputError("The file has no rows of data.")
    columns = dict(zip(names, table[: len(index)].columns, strict=True))
    frame = pd.DataFrame({name: _convert_arrow_column(columns[name]) for name in names})
    source = {name: pd.arrays.ArrowExtensionArray(columns[name]) for name in names}
    return frame.set_axis(index), pd.DataFrame(source, index)


def _convert_arrow_column(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type) or pa.types.is_null(column.type):
        # The cast through string gives the same double as parsing the value in a CSV file.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = "UTC" if getattr(column.type, "tz", None) else None
        column = column.cast(pa.timestamp("us", zone), safe=False)
    elif pa.types.is_boolean(column.type) and column.null_count:
        return column.to_pandas().astype("boolean")
    return column.to_pandas()


def _read_arrow_table(content: bytes, suffix: str) -> pa.Table:
    file_format = ds.ParquetFileFormat() if suffix in PARQUET_SUFFIXES else ds.IpcFileFormat()
    fragment = file_format.make_fragment(pa.py_buffer(content))
    names = fragment.physical_schema.names
    check_unique_names(names)
    check_shape(fragment.count_rows(), len(names))
    # pandas stores an unnamed index in these columns, which are row labels and not data.
    return fragment.to_table().drop_columns(
        [name for name in names if name.startswith("__index_level_")]
    )


def _read_labelled_table(content: bytes, suffix: str, path: Path, options: ReadOptions) -> pa.Table:
    read_file = getattr(pyreadstat, _READSTAT_FUNCTIONS[suffix])
    frame, metadata = read_file(io.BytesIO(content), encoding=options.encoding)
    label_sets = dict(metadata.value_labels)
    if suffix == ".sas7bdat":
        for catalog in (path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")):
            if catalog.is_file():
                _, catalog_metadata = pyreadstat.read_sas7bcat(io.BytesIO(catalog.read_bytes()))
                label_sets |= catalog_metadata.value_labels
    labels = {name: label_sets.get(key, {}) for name, key in metadata.variable_to_label.items()}
    return _build_labelled_table(frame, labels, options)


def _read_r_table(content: bytes, options: ReadOptions) -> pa.Table:
    labels = {}

    def convert_frame(columns: dict[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
        for name, column in columns.items():
            if isinstance(column, tuple):
                columns[name], codes = column
                labels[name] = {code: label for label, code in codes.to_series().items()}
        return rdata.conversion.dataframe_constructor(columns, attributes)

    constructors: dict[str | bytes, Any] = {
        "Date": lambda values, _: pd.to_datetime(pd.Series(values, dtype=float), unit="D").array,
        "POSIXct": lambda values, _: (
            pd.to_datetime(pd.Series(values, dtype=float), unit="s", utc=True).array
        ),
        # bit64 stores each integer in the bits of a double, and NA as the smallest integer.
        "integer64": lambda values, _: pd.arrays.IntegerArray(
            bits := values.view("i8"), bits == -(2**63)
        ),
        # Only the data frame has the column's name, so it receives the values with their labels.
        "haven_labelled": lambda values, attributes: (
            (values, attributes["labels"]) if "labels" in attributes else values
        ),
        "data.frame": convert_frame,
    }
    with warnings.catch_warnings():
        # rdata warns of each class that it reads as its parent class, such as a tibble.
        warnings.filterwarnings("ignore", module="rdata")
        frame = rdata.read_rds(
            io.BytesIO(content),
            constructor_dict={**rdata.conversion.DEFAULT_CLASS_MAP, **constructors},
            default_encoding=options.encoding,
        )
    if not isinstance(frame, pd.DataFrame):
        raise InputError("The file does not hold a data frame. Save one with saveRDS().")
    return _build_labelled_table(frame, labels, options)


def _build_labelled_table(
    frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]], options: ReadOptions
) -> pa.Table:
    """Apply the value ``labels`` of each column, unless ``options`` makes it numeric."""
    categorical = {find_column(frame, name) for name in options.categorical}
    numeric = {find_column(frame, name) for name in options.numeric} - categorical
    for name in (name for name in labels if labels[name] and name not in numeric):
        frame[name] = _apply_labels(frame[name], labels[name], options.na, name in categorical)
    return pa.Table.from_pandas(frame, preserve_index=False)


def _apply_labels(
    codes: pd.Series, labels: Mapping[Any, str], markers: tuple[str, ...], is_categorical: bool
) -> pd.Series:
    """Replace ``codes`` with ``labels`` if every value has one. Otherwise they are quantities.

    If ``is_categorical``, a numeric code without a label is its own label.
    """
    if is_categorical and codes.dtype.kind in "iuf":
        labels = {code: _format_code(code) for code in sorted(codes.dropna().unique())} | {**labels}
    missing_codes = [code for code in labels if {labels[code], _format_code(code)} & {*markers}]
    codes = codes.mask(codes.isin(["", *missing_codes]))
    labels = {code: label for code, label in labels.items() if (codes == code).any()}
    if labels and codes.dropna().isin(labels).all():
        return codes.map(labels).astype(pd.CategoricalDtype(list(dict.fromkeys(labels.values()))))
    if labels:
        warnings.warn(
            f"Column {codes.name!r} keeps its codes, because only some have labels: "
            f"{format_list(labels.items())}. Mark a code for a missing value with --na.",
            stacklevel=2,
        )
    return codes


def _format_code(code: object) -> str:
    return str(code).removesuffix(".0")
