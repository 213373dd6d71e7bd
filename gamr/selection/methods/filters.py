"""Univariate filters, which score each feature independently."""

import numpy as np
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.feature_selection import r_regression
lazy from sklearn.tree import DecisionTreeClassifier

from gamr._utils.typing import FloatArray
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.numeric import NumericMethod

# InformationGain discretizes the target into deciles.
CLASS_COUNT = 10


@register(map={})
class Correlation(NumericMethod):
    """Select the features with the largest absolute Pearson correlation with the target."""

    kind = "filter"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        return self._select_top_scores(data, np.abs(r_regression(data.standardized, data.y)))


@register(map={})
class InformationGain(NumericMethod):
    """Select the features whose best single split reduces the entropy of the target most.

    The target is discretized by rank into ten equal-frequency classes. Tied values are in the same
    class, so a binary target keeps its two classes.
    """

    kind = "filter"

    def _select_features(self, data: SelectionData) -> SelectionResult:
        return self._select_top_scores(data, compute_information_gains(data.standardized, data.y))


def compute_information_gains(x: FloatArray, y: FloatArray) -> FloatArray:
    """Return the information gain about `y`, in bits, of each column of `x`."""
    classes = (CLASS_COUNT * (rankdata(y) - 1) // len(y)).astype(int)
    # Trees use single precision, which merges close values but represents their ranks exactly.
    ranks = rankdata(x, "dense", axis=0).astype(np.float32)
    stump = DecisionTreeClassifier(
        criterion="entropy", max_depth=1, random_state=np.random.RandomState(0)
    )
    with config_context(skip_parameter_validation=True):
        trees = (stump.fit(column[:, None], classes, check_input=False).tree_ for column in ranks.T)
        return np.array([tree.compute_feature_importances(normalize=False)[0] for tree in trees])
