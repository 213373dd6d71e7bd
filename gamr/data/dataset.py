"""Validation of the arguments of ``fit``, and selection of the rows to fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import BoolArray, FloatArray, IndexArray
from gamr._utils.validation import check_choice
from gamr.data.columns import infer_kind, to_frame
from gamr.errors import InputError
from gamr.prediction.columns import (
    check_complete,
    check_vector_shape,
    describe_missing_values,
    encode_numbers,
)
from gamr.prediction.scorer import argsort_classes
from gamr.prediction.tables import check_row_order
from gamr.prediction.vectors import Vector

MISSING_POLICIES = ("raise", "drop", "indicator")
TARGET_ROLE = "The target"


@dataclass(frozen=True)
class Dataset:
    """The usable rows of positive weight, in input order.

    Attributes
    ----------
    original_row_indices : ndarray
        The index of each row in the input.
    n_incomplete : int
        The number of rows that were dropped for a missing value.
    n_input_rows : int
        The number of rows in the input.
    groups : Series or None
        A split keeps the rows that have the same label in the same partition.
    extra_targets : tuple of Series
        The columns of a matrix target after the first, which is ``target``.
    """

    frame: pd.DataFrame
    target: pd.Series
    weights: FloatArray | None
    offset: FloatArray | None
    original_row_indices: IndexArray
    n_incomplete: int
    n_input_rows: int
    groups: pd.Series | None = None
    extra_targets: tuple[pd.Series, ...] = ()

    @property
    def target_width(self) -> int:
        """The number of columns of the target."""
        return 1 + len(self.extra_targets)

    @property
    def is_survival(self) -> bool:
        """Whether the target is a time, followed by a nullable boolean event indicator."""
        return any(isinstance(series.dtype, pd.BooleanDtype) for series in self.extra_targets[:1])

    @property
    def has_nonunit_weights(self) -> bool:
        """Whether any row has a weight other than 1."""
        return self.weights is not None and bool((self.weights != 1).any())

    @property
    def target_label(self) -> str:
        """The name of the target in error messages."""
        return _format_label(self.target, TARGET_ROLE)

    @property
    def has_classes(self) -> bool:
        """Whether the target is categorical or has exactly two values."""
        return self.target.nunique() == 2 or infer_kind(self.target) == "category"

    @property
    def has_proportions(self) -> bool:
        """Whether the target has more than two values, all from 0 to 1."""
        if self.has_classes or infer_kind(self.target) != "number":
            return False
        return bool(self.target.between(0, 1).all())

    @property
    def has_reversed_classes(self) -> bool:
        """Whether the target has two classes, whose model order reverses their sorted order."""
        if not isinstance(self.target.dtype, pd.CategoricalDtype):
            return False
        return np.array_equal(argsort_classes(self.encode_class_target()[0]), [1, 0])

    def join_targets(self) -> pd.Series | pd.DataFrame:
        """Return ``target``, with any ``extra_targets`` as further columns."""
        if not self.extra_targets:
            return self.target
        return pd.concat([self.target, *self.extra_targets], axis="columns")

    def get_hash_fields(self) -> dict[str, Any]:
        """Return the content under the keys, and in the order, that checkpoint format 1 hashes."""
        return {
            "frame": self.frame,
            "target": self.target,
            "weights": self.weights,
            "offset": self.offset,
            "rows": self.original_row_indices,
            "n_incomplete": self.n_incomplete,
            "n_given": self.n_input_rows,
            "groups": self.groups,
        } | ({"extra_targets": self.extra_targets} if self.extra_targets else {})

    def encode_numeric_target(self) -> FloatArray:
        """Return the target as finite numbers."""
        return to_numbers(self.target, self.target_label)

    def encode_matrix_target(self) -> FloatArray:
        """Return every column of the target as numbers. Only the first must be finite."""
        extra_columns = (
            to_numbers(series, _format_label(series, _format_target_role(index)), allow_inf=True)
            for index, series in enumerate(self.extra_targets, 1)
        )
        return np.column_stack([self.encode_numeric_target(), *extra_columns])

    def encode_class_target(self) -> tuple[NDArray[Any], FloatArray]:
        """Return the classes in model order, and the class index of each row.

        Model order is that of a Categorical's categories, as in R, and otherwise sorted order.
        """
        if self.extra_targets:
            raise InputError(
                f"y must be one column of class labels, but has {self.target_width} columns."
            )
        if infer_kind(self.target) == "number":
            self.encode_numeric_target()
        classes, codes = np.unique(np.asarray(self.target.infer_objects()), return_inverse=True)
        if isinstance(self.target.dtype, pd.CategoricalDtype):
            order = np.argsort(self.target.cat.categories.get_indexer(classes))
            classes, codes = classes[order], np.argsort(order)[codes]
        return classes, codes.astype(np.float64)

    def encode_discrete_target(self) -> tuple[NDArray[Any], FloatArray]:
        """Like `encode_class_target`, but reject a constant or continuous target."""
        self.check_target_varies()
        classes, y = self.encode_class_target()
        if len(classes) > 2 and _is_continuous(classes):
            raise InputError(
                f"{self.target_label} has {len(classes):,} continuous values: "
                f"{format_list(classes, 4)}. Recode it as classes, or fit a regression."
            )
        return classes, y

    def encode_binary_target(self) -> tuple[NDArray[Any], FloatArray]:
        """Return the two classes in model order, and the 0/1 indicator of the second."""
        self.check_target_varies()
        classes, y = self.encode_class_target()
        if self.has_proportions:
            raise InputError(
                f"{self.target_label} has continuous values from 0 to 1: "
                f"{format_list(classes, 4)}. For proportions, use GAMRegressor or a search, with "
                "family 'binomial' and the numbers of trials as sample_weight, or with family "
                "'quasibinomial' or 'betar'."
            )
        if len(classes) > 2:
            noun = "continuous values" if _is_continuous(classes) else "classes"
            raise InputError(
                f"Only binary classification is supported. {self.target_label} has "
                f"{len(classes):,} {noun}: {format_list(classes, 4)}. "
                "Recode it as two classes, or fit a regression."
            )
        return classes, y

    def check_target_varies(self) -> None:
        """Raise InputError if the target is constant."""
        # A matched case-control study has one survival time, and only its events vary.
        has_varying_events = self.is_survival and self.extra_targets[0].nunique() > 1
        # The first rows usually settle it, without hashing every value.
        is_constant = self.target.head(100).nunique() < 2 and self.target.nunique() < 2
        if is_constant and not has_varying_events:
            raise InputError(
                f"{self.target_label} is {format_list(self.target[:1])} in every row (one class, "
                f"{format_count(len(self.target), 'sample')}), so there is nothing to explain. "
                "Choose a target that varies."
            )


def describe_modelled_classes(classes: NDArray[Any]) -> str:
    """Return a line that names ``classes``, which are in model order, by their roles."""
    reference, *others = classes.tolist()
    noun = "class" if len(others) == 1 else "classes"
    return (
        f"Modelled {noun}: {format_list(others, len(others))}, against {format_list([reference])}"
    )


def validate_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    missing: str | None = "raise",
    groups: Any = None,
    *,
    check_index: bool = True,
    allow_matrix_target: bool = False,
) -> Dataset:
    """Validate the arguments of ``fit``. Rows are matched by position, as in scikit-learn.

    ``missing=None`` is like "raise", for a caller that has no ``missing`` parameter to suggest.
    ``missing="indicator"`` drops only the rows with a missing target, weight, offset or group.
    ``check_index`` applies `check_row_order`; disable it if the index of ``X`` is not the user's.
    ``allow_matrix_target`` accepts a ``y`` with several columns.
    """
    if missing is not None:
        check_choice("missing", missing, MISSING_POLICIES)
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    frame = to_frame(X)
    target_columns = split_target_columns(y) if allow_matrix_target else [y]
    targets = {_format_target_role(index): column for index, column in enumerate(target_columns)}
    arguments = targets | {"sample_weight": sample_weight, "offset": offset, "groups": groups}
    if check_index:
        check_row_order(X, y=y, sample_weight=sample_weight, offset=offset, groups=groups)
    vectors = {
        role: to_series(vector, len(frame), role).set_axis(frame.index)
        for role, vector in arguments.items()
        if vector is not None
    }
    n_input_rows = len(frame)
    rows, n_incomplete = _select_rows(frame, vectors, missing)
    if rows.size < n_input_rows:
        frame = frame.iloc[rows]
        vectors = {role: series.iloc[rows] for role, series in vectors.items()}
    weights, offset = (
        to_numbers(vectors[role], _format_label(vectors[role], role)) if role in vectors else None
        for role in ("sample_weight", "offset")
    )
    return Dataset(
        frame=frame,
        target=vectors[TARGET_ROLE],
        weights=weights,
        offset=offset,
        original_row_indices=rows,
        n_incomplete=n_incomplete,
        n_input_rows=n_input_rows,
        groups=vectors.get("groups"),
        extra_targets=tuple(vectors[role] for role in targets if role != TARGET_ROLE),
    )


def split_target_columns(y: Any) -> list[Any]:
    """Return the columns of a ``y`` that has several, and otherwise ``[y]``."""
    table = y.to_pandas() if hasattr(y, "to_pandas") else y
    if isinstance(table, pd.DataFrame):
        return [column for _, column in table.items()] if table.shape[1] > 1 else [y]
    if isinstance(table, pd.Series | pd.Categorical):
        return [y]
    array = np.asarray(table)
    return list(array.T) if array.ndim == 2 and array.shape[1] > 1 else [y]


def _select_rows(
    frame: pd.DataFrame, vectors: Mapping[str, pd.Series], missing: str | None
) -> tuple[IndexArray, int]:
    """Return the indices of the complete rows of nonzero weight, and the incomplete row count."""
    has_weight = np.ones(len(frame), dtype=bool)
    if "sample_weight" in vectors:
        has_weight = _check_weights(vectors["sample_weight"]) != 0
    missing_masks = {}
    if missing != "indicator":
        for name, mask in zip(frame.columns, frame.isna().to_numpy().T, strict=True):
            missing_masks[f"Column {name!r}"] = mask & has_weight
    for role, series in vectors.items():
        missing_masks[_format_label(series, role)] = _find_missing_values(series) & has_weight

    is_incomplete = np.any(list(missing_masks.values()), axis=0)
    rows = np.flatnonzero(has_weight & ~is_incomplete)
    if is_incomplete.any() and (missing in (None, "raise") or not rows.size):
        option = " with missing='drop'" if missing else ""
        remedy = f"drop those rows{option}" if rows.size else "drop the columns"
        message = f"{describe_missing_values(missing_masks)}. Impute them, or {remedy}."
        if missing == "raise" and frame.isna().any(axis=None):
            message += " In a GAM or a search, missing='indicator' keeps rows that lack a feature."
        raise InputError(message)
    if not rows.size:
        raise InputError("The data has no rows.")
    return rows, int(is_incomplete.sum())


def build_response_columns(
    y: FloatArray, weights: FloatArray | None, offset: FloatArray | None
) -> dict[str, FloatArray]:
    """Return ``y``, ``weights`` and ``offset``, unless None, under their column names in R."""
    columns = {"y": y, ".weights": weights, ".offset": offset}
    return {name: np.asarray(values) for name, values in columns.items() if values is not None}


def to_series(vector: Any, row_count: int, label: str) -> pd.Series:
    """Return ``vector`` as a Series of length ``row_count``. ``label`` names it in errors."""
    if is_converted := hasattr(vector, "to_pandas"):
        vector = vector.to_pandas()
    if isinstance(vector, pd.DataFrame) and vector.shape[1] == 1:
        vector = vector.iloc[:, 0]
    dtype = getattr(vector, "dtype", None)
    if is_converted and isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
        # Polars and Arrow list unordered categories by first appearance, which is arbitrary.
        vector = vector.cat.reorder_categories(dtype.categories.sort_values())
    if not isinstance(vector, pd.Series | pd.Categorical | list):
        vector = np.asarray(vector)
    check_vector_shape(np.shape(vector), row_count, label)
    return pd.Series(np.ravel(vector) if np.ndim(vector) == 2 else vector)


def to_numbers(series: pd.Series, label: str, *, allow_inf: bool = False) -> FloatArray:
    """Return a numeric or boolean ``series`` as floats, which are finite unless ``allow_inf``.

    ``label`` names the series in errors.
    """
    return encode_numbers(Vector(series.name, series), label, allow_inf=allow_inf)


def check_no_missing(series: pd.Series, label: str) -> None:
    """Raise InputError if ``series`` has missing values. ``label`` names it in the error."""
    check_complete(_find_missing_values(series), label)


def _find_missing_values(series: pd.Series) -> BoolArray:
    return np.asarray(series.array.isna())  # series.isna() would allocate a second Series.


def _format_target_role(index: int) -> str:
    return f"Target column {index + 1}" if index else TARGET_ROLE


def _format_label(series: pd.Series, role: str) -> str:
    return role if series.name is None else f"{role} {series.name!r}"


def _is_continuous(classes: NDArray[Any]) -> bool:
    return bool(classes.dtype.kind == "f" and (classes % 1).any())


def _check_weights(series: pd.Series) -> FloatArray:
    label = _format_label(series, "sample_weight")
    weights = to_numbers(series, label)
    if (weights < 0).any():
        raise InputError(f"{label} has negative values. Each weight must be zero or positive.")
    if not weights.any():
        raise InputError(f"{label} is zero in every row. At least one weight must be positive.")
    return weights
