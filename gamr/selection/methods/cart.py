"""A classification or regression tree, by rpart."""

from collections.abc import Mapping
from functools import partial

from gamr import _r
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult


@register(compare={})
class CART(BaseSelectionMethod):
    """Fit one tree with rpart's defaults, and select the features of its primary splits.

    The features are ranked by rpart's importance. `predict` uses the tree, unless `max_features`
    removes one of its features.
    """

    kind = "embedded"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        fit = _r.call("fit_cart", data=data.values, y=data.y, is_binary=data.is_binary)
        columns = {column.alias: column for column in data.space.data.columns}
        split_columns = [columns[alias] for alias in fit["split_columns"]]
        # A category that is unseen at a node is routed by surrogate splits on other columns.
        needs_surrogates = any(len(column.levels) > 2 for column in split_columns)
        return SelectionResult(
            [column.name for column in split_columns],
            partial(_predict_tree, fit["tree"]),
            required_columns=data.feature_names if needs_surrogates else None,
        )


def _predict_tree(
    tree: _r.RObject, columns: Mapping[str, EncodedValues], row_count: int
) -> FloatArray:
    predictions: FloatArray = _r.call("predict_cart", tree=tree, data=columns, row_count=row_count)
    return predictions
