"""The shared parts of the selection methods: registration, results and numerical helpers."""

from typing import ClassVar

import numpy as np
import pytest
from fresh_python import run_code
from numpy.testing import assert_allclose, assert_array_equal

from gamr import InputError
from gamr._r import Factor
from gamr._utils.parameters import Integer
from gamr.datasets import make_concurvity
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.cross_validation import select_best_index
from gamr.selection.discovery import create_default_methods, load_method_classes
from gamr.selection.numerics.ranking import argsort_descending
from gamr.selection.numerics.scaling import UnitRangeScaler
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult

X, y = make_concurvity(80, random_state=0)


def predict_zeros(columns, row_count):
    return np.zeros(row_count)


@register(compare={})
class LastColumns(BaseSelectionMethod):
    """Select the last columns.

    Parameters
    ----------
    count : int, default=2
        The number of columns.
    max_features : int, optional
        An overriding description.

    Notes
    -----
    A section that is not inherited.
    """

    kind = "baseline"
    parameter_constraints: ClassVar = {"count": Integer(1)}

    count: int = 2

    def _select_features(self, data):
        features = data.feature_names[::-1][: self.count]
        return SelectionResult(features, predict_zeros, fitted_attributes={"count": self.count})


def test_registered_subclass_is_complete_selector():
    method = LastColumns().fit(X, y)

    assert (method.ranked_, method.selected_, method.count_) == (["X7", "X6"], ["X6", "X7"], 2)
    assert method.has_own_model_
    assert_array_equal(method.predict(X), 0)


@pytest.mark.parametrize("name", ["count", "max_features"])
def test_validate_merges_own_and_inherited_constraints(name):
    with pytest.raises(InputError, match=f"^{name} must be .*integer of at least 1, not 0"):
        LastColumns(**{name: 0}).fit(X, y)


def test_truncated_result_drops_predictor_and_keeps_attributes():
    method = LastColumns(count=3, max_features=1).fit(X, y)
    assert (method.selected_, method.has_own_model_, method.count_) == (["X7"], False, 3)


def test_own_predictor_rejects_exclude():
    with pytest.raises(InputError, match="exclude='X7' is not supported"):
        LastColumns().fit(X, y).predict(X, exclude="X7")


def test_docstring_inherits_and_overrides_entries():
    docstring = LastColumns.__doc__

    assert "\nrandom_state : " in docstring
    assert "\nselected_ : " in docstring
    assert docstring.count("\nmax_features : ") == 1
    assert "An overriding description." in docstring
    assert docstring.endswith("Notes\n-----\nA section that is not inherited.")


def test_discovery_ignores_methods_outside_package():
    assert "LastColumns" not in load_method_classes()
    assert LastColumns not in map(type, create_default_methods("compare"))


def test_discovery_does_not_import_plotting_libraries():
    run_code(
        "import sys; from gamr.selection import HSICLasso\n"
        "assert not {'pyHSICLasso', 'matplotlib'} & set(sys.modules)"
    )


@pytest.mark.parametrize(("rule", "expected"), [("min", 2), ("one_se", 1)])
def test_select_best_index_applies_rule(rule, expected):
    losses = [[9.0, 2.5, 1.0, np.nan], [9.0, 2.5, 3.0, 0.0]]
    assert select_best_index(losses, rule) == expected


def test_argsort_descending_breaks_rounding_ties_by_index():
    assert_array_equal(argsort_descending(np.array([0.3, 0.1 + 0.2, 1.0])), [2, 0, 1])


def test_scaler_transforms_only_fitted_numeric_columns():
    factor = Factor(np.array([0, 1], np.int32), ("a", "b"))
    scaler = UnitRangeScaler.fit({"x": np.array([2.0, 6.0]), "g": factor})
    columns = {"x": np.array([3.0, 10.0]), "g": factor, ".offset": np.array([5.0, 7.0])}

    scaled = scaler.transform(columns)

    assert_allclose(scaled["x"], [0.25, 2])
    assert_allclose(scaler.transform(columns, clip=True)["x"], [0.25, 1])
    assert scaled["g"] is factor
    assert scaled[".offset"] is columns[".offset"]
