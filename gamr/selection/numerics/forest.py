"""Random forests by ranger, for ranking and prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gamr import _r
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues
from gamr.selection.data import SelectionData


@dataclass(frozen=True)
class Forest:
    """A fitted random forest.

    Attributes
    ----------
    importance : dict
        The unscaled out-of-bag permutation importance of each feature, in descending order.
        Empty unless the forest was fitted with ``compute_importance=True``.
    """

    trees: _r.RObject
    aliases: tuple[str, ...]
    importance: dict[str, float]

    def predict(self, columns: Mapping[str, EncodedValues], row_count: int) -> FloatArray:
        """Return the expected response for the encoded `columns`."""
        inputs = {alias: columns[alias] for alias in self.aliases}
        predictions: FloatArray = _r.call("predict_forest", forest=self.trees, data=inputs)
        return predictions


def fit_forest(
    data: SelectionData,
    names: Sequence[str],
    tree_count: int,
    *,
    compute_importance: bool = False,
    keep_trees: bool = True,
    mtry: int | None = None,
) -> Forest:
    """Fit a forest on the features `names`, trying `mtry` of them at each split.

    `compute_importance` is needed to rank and `keep_trees` to predict; each adds run time.
    """
    indices = data.space.find_subset(names)
    aliases = list(data.values)
    columns = {aliases[i]: data.values[aliases[i]] for i in indices}
    fit = _r.call(
        "fit_forest",
        data=columns,
        y=data.y,
        is_binary=data.is_binary,
        seed=data.seed,
        tree_count=tree_count,
        compute_importance=compute_importance,
        keep_trees=keep_trees,
        mtry=mtry,
    )
    scores = fit["importance"] if compute_importance else np.empty(0)
    order = np.argsort(-scores, kind="stable")
    importance = {data.feature_names[indices[i]]: float(scores[i]) for i in order}
    return Forest(fit["forest"], tuple(columns), importance)
