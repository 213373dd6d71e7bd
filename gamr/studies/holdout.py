"""Validation and encoding of a test set, consistently with the training set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.columns import Column, to_frame
from gamr.data.dataset import Dataset, check_no_missing, validate_dataset
from gamr.errors import InputError
from gamr.estimators.survival import align_survival_target
from gamr.model.formula.base_terms import add_base_offsets
from gamr.prediction.encoding import GROUP_COLUMN
from gamr.prediction.tables import is_frame
from gamr.search.encoded_dataset import EncodedDataset


def validate_test_set(
    test: Any,
    train: Dataset,
    encoded_train: EncodedDataset,
    missing: str | None,
    extra_names: Sequence[str] = (),
) -> Dataset:
    """Validate the ``test`` parameter; keep ``extra_names`` and what ``encoded_train`` reads."""
    if not (isinstance(test, tuple | list) and 2 <= len(test) <= 5):
        raise InputError(
            "test must be (X, y), optionally followed by sample_weight, offset and groups."
        )
    X, y, sample_weight, offset, groups = (*test, None, None, None)[:5]
    if (offset is None) != (train.offset is None):
        raise InputError(
            "test must have an offset if and only if the training data has one. Pass it as "
            "test=(X, y, sample_weight, offset), where sample_weight may be None."
        )
    frame, train_names = to_frame(X), train.frame.columns
    if not is_frame(X) and frame.shape[1] == len(train_names):
        frame = frame.set_axis(train_names, axis="columns")
    source_names = (
        name
        for column in encoded_train.columns
        for name in encoded_train.missing_encoder.get_source_columns(column.name)
    )
    required_names = list(dict.fromkeys([*source_names, *extra_names]))
    if absent_names := [name for name in required_names if name not in frame.columns]:
        raise InputError(
            f"The test rows lack {format_list(absent_names)}. Pass test with the columns of X."
        )
    dataset = validate_dataset(
        frame[required_names],
        align_survival_target(X, y) if train.is_survival else y,
        sample_weight,
        offset,
        missing,
        groups,
        check_index=isinstance(X, pd.DataFrame),
        allow_matrix_target=train.is_survival,
    )
    if train.groups is not None and dataset.groups is not None:
        common_groups = dataset.groups[dataset.groups.isin(train.groups)].unique()
        if len(common_groups):
            raise InputError(
                f"The test rows share the groups {format_list(common_groups, 3)} with the "
                "training rows, which biases every score upward. Assign each group to one set."
            )
    return dataset


def encode_test_set(test: Dataset, encoded_train: EncodedDataset) -> EncodedDataset:
    """Encode ``test`` with the columns of ``encoded_train``. Unseen categories get new levels."""
    frame = encoded_train.missing_encoder.transform(test.frame)
    frame = frame.assign(**{GROUP_COLUMN: -1})  # No training group has this rank.
    for name in frame.columns.intersection([column.name for column in encoded_train.columns]):
        check_no_missing(frame[name], f"Column {name!r} of the test rows")
    values = {
        column.alias: _add_unseen_levels(column, frame[column.name]).encode_new_rows(
            frame[column.name]
        )
        for column in encoded_train.columns
    }
    return replace(
        encoded_train,
        values=values,
        y=_encode_target(test, encoded_train),
        row_labels=test.frame.index,
        original_row_indices=test.original_row_indices,
        groups=None,
        weights=test.weights,
        offset=add_base_offsets(
            test.offset, encoded_train.base_offsets, encoded_train.columns, values
        ),
    )


def _encode_target(test: Dataset, encoded_train: EncodedDataset) -> FloatArray:
    family, classes = encoded_train.family, encoded_train.classes
    label = f"{test.target_label} of the test rows"
    if classes is None:
        y = test.encode_numeric_target()
        family.check_response(y, label, test.weights)
        return test.encode_matrix_target() if test.extra_targets else y
    codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(test.target, dtype=object))
    if (codes < 0).any():
        raise InputError(
            f"{label} contains {format_list(test.target[codes < 0].unique())}. "
            f"Recode it as the training classes, {format_list(classes)}."
        )
    class_codes = np.unique(encoded_train.y)  # The first class's code depends on the family.
    return np.asarray(class_codes[codes], dtype=np.float64)


def _add_unseen_levels(column: Column, series: pd.Series) -> Column:
    if column.kind != "category":
        return column
    return replace(column, levels=tuple(dict.fromkeys([*column.levels, *series.unique()])))
