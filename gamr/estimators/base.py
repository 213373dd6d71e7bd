"""Input validation that all estimators share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from gamr.data.columns import to_frame
from gamr.prediction.tables import InputSchema


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that matches a frame's columns by name, and an array's by position."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _set_schema(self, schema: InputSchema) -> None:
        """Store ``schema`` and the scikit-learn attributes that derive from it."""
        self._schema = schema
        self.n_features_in_ = len(schema.column_names)
        self.__dict__.pop("feature_names_in_", None)
        if schema.has_feature_names:
            self.feature_names_in_ = np.array(schema.column_names, dtype=object)

    def _align_columns(self, X: Any, required_columns: Sequence[str]) -> pd.DataFrame:
        """Convert ``X`` to a frame that has ``required_columns`` under their training names."""
        frame = to_frame(X)
        schema = self._schema
        if schema.check_columns(X, frame.columns.tolist(), required_columns, type(self).__name__):
            return frame
        return frame.set_axis(list(schema.column_names), axis="columns")


def warn_if_column_vector(y: Any) -> None:
    """Issue scikit-learn's ``DataConversionWarning`` if ``y`` has shape (n_samples, 1)."""
    if tuple(getattr(y, "shape", ()))[1:] == (1,):
        column_or_1d(y, warn=True)
