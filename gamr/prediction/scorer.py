"""Predictions, contributions and reasons, from the user's ``X`` to the user's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from numpy.typing import NDArray

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray, IndexArray
from gamr.errors import InputError
from gamr.prediction.encoding import UNSEEN_CHOICES, RowEncoder
from gamr.prediction.predictor import Predictor
from gamr.prediction.tables import InputSchema, Table, check_row_order
lazy from gamr._utils.validation import check_choice

type TermNames = str | Sequence[str] | None

NUMERIC_OUTCOMES = ["low", "high"]


@dataclass(frozen=True, eq=False)
class Scorer:
    """The implementation of an estimator's prediction methods, whose parameters it shares.

    Attributes
    ----------
    estimator_name : str
        The name of the estimator's class, for messages.
    classes : ndarray or None
        The labels of a classifier in model order, the reference first; None for a regressor.
    is_ordinal : bool
        Whether one linear predictor orders all ``classes``.
    direction : {1, -1}
        Whether the mean increases or decreases with the linear predictor.
    target_names : tuple of str
        The name of each column of a prediction, if the model has several targets.
    """

    estimator_name: str
    schema: InputSchema
    encoder: RowEncoder
    predictor: Predictor
    classes: np.ndarray | None
    is_ordinal: bool
    direction: int
    target_names: tuple[str, ...]

    @cached_property
    def sorted_classes(self) -> NDArray[Any]:
        """The labels of a classifier, in the order of its probabilities."""
        assert self.classes is not None
        return np.asarray(self.classes[argsort_classes(self.classes)])

    def predict_response(
        self, X: Any, offset: Any = None, exclude: TermNames = None, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's expected response, with any classes in sorted order."""
        table, labels, names = self._read_table(X, offset, exclude, unseen)
        if offset is None and not labels and (row := self.encoder.encode_plain_row(table)):
            return sort_class_response(self.predictor.predict_row(row), self.classes)
        offsets = self.encoder.encode_offset(offset, table.row_count)
        data, placeholders = self.encoder.encode_table(table, unseen, names)
        data |= offsets
        if table.row_count == 1 and not (labels or placeholders):
            row = {alias: values.tolist()[0] for alias, values in data.items()}
            response = self.predictor.predict_row(row)
        else:
            response = self.predictor.predict(data, table.row_count, labels, placeholders)
        return sort_class_response(response, self.classes)

    def predict_probabilities(
        self, X: Any, offset: Any = None, exclude: TermNames = None, unseen: str = "raise"
    ) -> FloatArray:
        """Return each row's probability of each of `sorted_classes`."""
        return to_class_probabilities(self.predict_response(X, offset, exclude, unseen))

    def select_classes(self, probabilities: FloatArray) -> NDArray[Any]:
        """Return the most probable class in each row of ``probabilities``."""
        return np.asarray(self.sorted_classes[probabilities.argmax(axis=1)])

    def compute_contributions(self, X: Any, offset: Any = None, unseen: str = "raise") -> Any:
        """Return each term's value in each row: a DataFrame, or without pandas a dict of arrays."""
        table, _, _ = self._read_table(X, offset, None, unseen)
        offsets = self.encoder.encode_offset(offset, table.row_count)
        data, placeholders = self.encoder.encode_table(table, unseen)
        data |= offsets
        names, values = self.predictor.compute_contributions(data, table.row_count, placeholders)
        if _has_pandas():
            return pd.DataFrame(values, table.index, names)
        columns: dict[str, FloatArray] = {}
        for name, column in zip(names, values.T, strict=True):
            columns[name] = columns.get(name, 0.0) + column  # Two terms can have one label.
        return columns

    def rank_reasons(
        self, X: Any, count: int, adverse: Any, exclude: TermNames = None, unseen: str = "raise"
    ) -> Any:
        """Return each row's most adverse features, in the type of `compute_contributions`."""
        table, labels, names = self._read_table(X, None, exclude, unseen)
        data, placeholders = self.encoder.encode_table(table, unseen, names)
        reasons = self.predictor.rank_reasons(
            data, table.row_count, count, self.get_adverse_sign(adverse), labels, placeholders
        )
        return pd.DataFrame(reasons, table.index, dtype="str") if _has_pandas() else reasons

    def get_adverse_sign(self, adverse: Any) -> int:
        """Return 1 if a higher linear predictor favors the outcome ``adverse``, and else -1."""
        outcomes = NUMERIC_OUTCOMES if self.classes is None else list(self.classes)
        if self.is_ordinal:
            outcomes = [outcomes[0], outcomes[-1]]
        if len(outcomes) != 2:
            raise InputError(
                "reasons requires a numeric target or exactly two classes, but the model has "
                f"{len(outcomes)} classes. Fit a model of one class against the others."
            )
        if adverse is None and outcomes in ([0, 1], [1, 0], NUMERIC_OUTCOMES):
            adverse = outcomes[1] if self.classes is None else 1
        if adverse not in outcomes:
            raise InputError(
                f"adverse (--adverse) must name the unfavorable outcome, one of "
                f"{format_list(outcomes)}, not {adverse!r}."
            )
        return (1 if adverse == outcomes[1] else -1) * self.direction

    def _read_table(
        self, X: Any, offset: Any, exclude: TermNames, unseen: str
    ) -> tuple[Table, Sequence[str], Sequence[str] | None]:
        """Return ``X``, the labels of the excluded terms, and the columns to read if not all."""
        if not (isinstance(unseen, str) and unseen in UNSEEN_CHOICES):
            check_choice("unseen", unseen, UNSEEN_CHOICES)
        if offset is not None:
            check_row_order(X, offset=offset)
        if exclude is None:
            return (
                self.schema.read_table(X, self.encoder.input_names, self.estimator_name),
                (),
                None,
            )
        labels, names = self.predictor.resolve_excluded_terms(exclude)
        return self.schema.read_table(X, names, self.estimator_name), labels, names


def argsort_classes(classes: NDArray[Any]) -> IndexArray:
    """Return the indices that put ``classes`` in the sorted order that scikit-learn requires."""
    return classes.argsort()


def sort_class_response(response: FloatArray, classes: NDArray[Any] | None) -> FloatArray:
    """Convert ``response``, for any ``classes`` in model order, to their sorted order."""
    if classes is None:
        return response
    order = argsort_classes(classes)
    if response.ndim == 2:
        return response[:, order]
    return 1 - response if order[0] else response


def to_class_probabilities(response: FloatArray) -> FloatArray:
    """Return a column for each class. For two classes, ``response`` has only the second."""
    if response.ndim == 2:
        return response
    probability = response.clip(0, 1)  # The log link can exceed 1 on new rows.
    return np.column_stack([1 - probability, probability])


@cache
def _has_pandas() -> bool:
    return find_spec("pandas") is not None
