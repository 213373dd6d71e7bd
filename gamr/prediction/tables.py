"""The user's ``X`` as named columns: an array, a dict of arrays, or a frame of any library."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import pandas as pd
lazy from numpy.typing import NDArray

from gamr._utils.text import format_list
from gamr.errors import InputError, warn
from gamr.prediction.vectors import Vector, convert_to_array, is_pandas_object


@dataclass(slots=True, eq=False)
class Table:
    """Named columns of equal length. A column is converted only when it is read.

    Attributes
    ----------
    positions : dict
        The position of each column, by name.
    get_column : callable
        Returns the column at a position, in the user's own type.
    index : Index or None
        The row labels of a pandas frame.
    array : ndarray or None
        All columns, if the user passed a two-dimensional array.
    """

    positions: Mapping[str, int]
    get_column: Callable[[int], Any]
    row_count: int
    index: Any = None
    array: np.ndarray | None = None

    @classmethod
    def from_frame(cls, X: Any) -> Self:
        """Read ``X``, for which `is_frame` is True."""
        if is_array_dict(X):
            labels, columns = zip(*split_array_dict(X), strict=True)
            return cls(index_column_names(labels), columns.__getitem__, len(columns[0]))
        if hasattr(type(X), "to_series") and hasattr(type(X), "get_column"):  # polars
            return cls(index_column_names(X.columns), X.to_series, len(X))
        frame = convert_to_pandas(X)
        labels = frame.columns.tolist()
        return cls(index_column_names(labels), lambda i: frame[labels[i]], len(frame), frame.index)

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    def read_vector(self, name: str) -> Vector:
        """Return the column ``name``."""
        return Vector(name, self.get_column(self.positions[name]))


@dataclass(frozen=True)
class InputSchema:
    """The columns of the ``X`` that ``fit`` received.

    Attributes
    ----------
    is_frame : bool
        Whether ``X`` was a frame, whose columns are matched by name.
    has_feature_names : bool
        Whether all column labels were strings, which ``feature_names_in_`` requires.
    """

    column_names: tuple[str, ...]
    is_frame: bool
    has_feature_names: bool

    @classmethod
    def from_data(cls, X: Any, frame: pd.DataFrame) -> Self:
        """Describe ``X``, from which ``frame`` was converted."""
        return cls(tuple(frame.columns.tolist()), is_frame(X), _has_feature_names(X))

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each training column, by name."""
        return index_column_names(self.column_names)

    def read_table(self, X: Any, required_columns: Iterable[str], estimator_name: str) -> Table:
        """Return ``X`` with the training names, and check that it has ``required_columns``."""
        if type(X) is np.ndarray or not is_frame(X):
            array = to_array(X)
            self._check_positional_match(False, array.shape[1], estimator_name)
            return Table(self.positions, array.T.__getitem__, len(array), array=array)
        table = Table.from_frame(X)
        if not self.check_columns(X, table.positions, required_columns, estimator_name):
            table.positions = self.positions
        return table

    def check_columns(
        self,
        X: Any,
        names: Mapping[str, int] | Sequence[str],
        required_columns: Iterable[str],
        estimator_name: str,
    ) -> bool:
        """Check ``names``, the columns of ``X``, and return whether they are matched by name."""
        # The order of a dict's keys, as in a parsed request, identifies no column.
        if not (is_array_dict(X) or (self.is_frame and is_frame(X))):
            self._check_positional_match(_has_feature_names(X), len(names), estimator_name)
            return False
        if missing_columns := [name for name in required_columns if name not in names]:
            raise InputError(
                f"X lacks {format_list(missing_columns)}, which the model requires. Columns are "
                f"matched by name: add or rename them. X has {format_list(names) or 'no columns'}."
            )
        return True

    def _check_positional_match(self, has_names: bool, count: int, estimator_name: str) -> None:
        """Warn and raise in scikit-learn's words, which its users' filters and checks match."""
        if has_names != self.has_feature_names:
            warn(
                f"X has feature names, but {estimator_name} was fitted without feature names"
                if has_names
                else f"X does not have valid feature names, but {estimator_name} was fitted with "
                "feature names",
                UserWarning,
            )
        if count != len(self.column_names):
            raise InputError(
                f"X has {count} features, but {estimator_name} is expecting "
                f"{len(self.column_names)} features as input."
            )


def is_frame(X: Any) -> bool:
    """Return whether ``X`` has column names, as pandas, polars and Arrow tables and dicts do."""
    return (is_pandas_object(X) and X.ndim == 2) or is_array_dict(X) or hasattr(X, "to_pandas")


def is_array_dict(X: Any) -> bool:
    """Return whether ``X`` maps names to arrays. SciPy's sparse DOK format is a dict too."""
    return isinstance(X, Mapping) and not hasattr(X, "toarray")


def convert_to_pandas(X: Any) -> pd.DataFrame:
    """Return ``X``, a pandas, polars or Arrow table, as a DataFrame."""
    frame = X if is_pandas_object(X) else X.to_pandas()
    if not isinstance(frame, pd.DataFrame):
        raise InputError("X must be a table with one column per feature, not a single series.")
    return frame


def index_column_names(labels: Iterable[Any]) -> dict[str, int]:
    """Return the position of each of ``labels`` by its text, which must be unique."""
    names = list(map(str, labels))
    positions = {name: index for index, name in enumerate(names)}
    if len(positions) < len(names):
        duplicates = format_list(dict.fromkeys(name for name in names if names.count(name) > 1))
        raise InputError(
            f"More than one column is named {duplicates}. Rename or drop the duplicates."
        )
    return positions


def format_member_name(name: str, index: int) -> str:
    """Return the name in a frame of column ``index`` of the two-dimensional array ``name``."""
    return f"{name}[{index}]"


def split_array_dict(arrays: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """Return the name and values of each column of ``arrays``. A 2-D array gives several."""
    columns: list[tuple[Any, Any]] = []
    for name, values in arrays.items():
        if (dimension_count := _count_dimensions(values)) == 1:
            columns.append((name, values))
        elif dimension_count == 2:
            is_pandas = is_pandas_object(values)
            members = [s for _, s in values.items()] if is_pandas else convert_to_array(values).T
            columns += [(format_member_name(name, i), member) for i, member in enumerate(members)]
        elif np.isscalar(values):
            raise InputError(
                f"X[{name!r}] is a scalar, but must be a vector with one value for each row. "
                "For a single row, pass a list of one value."
            )
        else:
            raise InputError(
                f"X[{name!r}] must be a vector or a rectangular matrix with one row for each "
                "observation. Pass any other data in the estimator's parameter 'objects'."
            )
    if not columns:
        raise InputError("X has no columns.")
    first_name, first_values = columns[0]
    for name, values in columns:
        if len(values) != len(first_values):
            raise InputError(
                f"The arrays in X must have the same number of rows, but {first_name!r} has "
                f"{len(first_values):,} and {name!r} has {len(values):,}."
            )
    return columns


def to_array(X: Any) -> NDArray[Any]:
    """Return ``X``, which has no column names, as a dense two-dimensional array.

    The messages contain the phrases that scikit-learn's estimator checks require.
    """
    if type(X) is np.ndarray:
        array = X
    elif hasattr(X, "toarray"):
        raise TypeError("Sparse data was passed, but dense data is required. Pass X.toarray().")
    else:
        try:
            array = convert_to_array(X)
        except ValueError as error:
            raise InputError("The rows of X must all have the same number of values.") from error
    if array.ndim != 2:
        if array.dtype.names or (array.size and isinstance(array.flat[0], Mapping)):
            raise InputError(
                "X is a sequence of records. Pass a dict of columns, such as {'x': [1.0, 2.0]}, "
                "or a DataFrame."
            )
        raise InputError(
            f"Expected 2D array, got {array.ndim}D array instead. Reshape your data to (rows, "
            "columns): X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one column."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Convert X to real numbers.")
    if not array.size:
        raise InputError(
            f"Found array with 0 {'feature' if len(array) else 'sample'}(s) (shape={array.shape}) "
            "while a minimum of 1 is required."
        )
    return array


def check_row_order(X: Any, /, **vectors: Any) -> None:
    """Raise InputError if one of ``vectors`` has the pandas index of ``X`` in another order.

    Any other index, such as that of a lagged target, does not contradict matching by position.
    """
    if not (is_pandas_object(X) and X.ndim == 2):
        return
    for name, vector in vectors.items():
        if is_pandas_object(vector) and _is_reordered(vector.index, X.index):
            raise InputError(
                f"The index of {name} has the labels of X's index in another order, but rows are "
                f"matched by position. Pass {name}.loc[X.index] to match them by label, or "
                f"{name}.to_numpy() if the positions are right."
            )


def _is_reordered(index: pd.Index, reference: pd.Index) -> bool:
    if len(index) != len(reference) or index.equals(reference):
        return False
    # As objects, equal labels compare equal across dtypes, and a MultiIndex has tuples.
    labels = np.concatenate([index.to_numpy(object), reference.to_numpy(object)])
    codes, reference_codes = pd.factorize(labels)[0].reshape(2, -1)
    is_permutation = np.array_equal(np.sort(codes), np.sort(reference_codes))
    return is_permutation and not np.array_equal(codes, reference_codes)


def _has_feature_names(X: Any) -> bool:
    if is_pandas_object(X) and X.ndim == 2:
        return len(X.columns) > 0 and all(isinstance(label, str) for label in X.columns)
    return is_frame(X)


def _count_dimensions(values: Any) -> int:
    try:
        return int(np.ndim(values))
    except ValueError:  # A ragged list.
        return 0
