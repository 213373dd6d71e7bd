"""The contract of every registered selection method."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from gamr import InputError, selection
from gamr.selection.discovery import load_method_classes

ROW_COUNT = 150
FAST_PARAMETERS = {
    "BayesianLasso": {"sweeps": 500},
    "GradientBoosting": {"step_lengths": [0.05, 0.2], "cv": 3},
    "SpikeAndSlab": {"draws": 500, "burn_in": 50},
}

parametrize_methods = pytest.mark.parametrize(
    "cls", load_method_classes().values(), ids=load_method_classes()
)
pytestmark = pytest.mark.filterwarnings("ignore::gamr.GamrWarning")


def create_seeded_method(cls, **parameters):
    return cls(random_state=0, **FAST_PARAMETERS.get(cls.__name__, {}), **parameters)


def make_data(with_category):
    """Return five columns, two of them informative, with non-syntactic names and mixed scales."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.random((ROW_COUNT, 5)), columns=["a b", "2x", "y", "größe", 'system("id")']
    )
    signal = 4 * X["2x"] - 3 * X["größe"] + rng.normal(0, 0.5, ROW_COUNT)
    X["2x"] = 1e6 + 1e3 * X["2x"]
    if with_category:
        X["y"] = rng.choice(["north", "south", "west"], ROW_COUNT)
    return X, signal


@parametrize_methods
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_method_selects_transforms_and_predicts(cls, family):
    X, y = make_data(True)
    if family == "binomial":
        y = (y + np.random.default_rng(1).logistic(0, 0.5, ROW_COUNT) > 0.5).map(
            {True: "up", False: "down"}
        )
    method = create_seeded_method(cls)
    if family not in [supported.name for supported in cls.supported_families]:
        with pytest.raises(InputError, match=f"{cls.__name__} cannot take a {family} target"):
            method.fit(X, y)
        return

    method.fit(X, y)

    assert method.selected_ == list(X.columns[method.get_support()])
    assert sorted(method.ranked_) == sorted(method.selected_)
    pd.testing.assert_frame_equal(method.transform(X), X[method.selected_])
    if cls.kind != "unsupervised":
        assert {"2x", "größe"} <= set(method.selected_)
        assert method.score(X, y) > 0.65
    predict = "predict_proba" if family == "binomial" else "predict"
    restored = pickle.loads(pickle.dumps(method))
    expected = getattr(method, predict)(X)
    assert_allclose(getattr(restored, predict)(X.iloc[:1, ::-1]), expected[:1], rtol=1e-8)


@parametrize_methods
def test_method_is_reproducible_and_respects_max_features(cls):
    X, y = make_data(True)
    method = create_seeded_method(cls, max_features=3)

    first, second = (clone(method).fit(X, y).ranked_ for _ in range(2))

    assert first == second
    assert 1 <= len(first) <= 3


@parametrize_methods
def test_method_accepts_single_column(cls):
    X, y = make_data(False)
    assert create_seeded_method(cls).fit(X[["2x"]], y).selected_ == ["2x"]


@parametrize_methods
def test_method_rejects_unsupported_inputs(cls):
    X, y = make_data(True)
    cases = {
        "weights": (
            cls.supports_weights,
            X[["2x"]],
            {"sample_weight": np.arange(1, ROW_COUNT + 1)},
        ),
        "offset": (cls.supports_offset, X[["2x"]], {"offset": np.ones(ROW_COUNT)}),
        "missing value": (False, X.shift(1), {}),
    }
    for message, (is_supported, data, extra) in cases.items():
        if not is_supported:
            with pytest.raises(InputError, match=message):
                cls().fit(data, y, **extra)


def test_package_exports_every_method():
    assert all(getattr(selection, name) is cls for name, cls in load_method_classes().items())
    assert not hasattr(selection, "Nothing")


@parametrize_methods
def test_docstring_lists_exactly_the_parameters(cls):
    section = re.search(r"^Parameters\n-+\n(.*?)\n\n", cls.__doc__, re.MULTILINE | re.DOTALL)[1]
    assert sorted(re.findall(r"^(\w+) :", section, re.MULTILINE)) == sorted(cls().get_params())


@parametrize_methods
def test_constraints_reject_invalid_value_of_every_parameter(cls):
    X, y = make_data(False)
    # These three are validated where they are parsed.
    for name in cls().get_params().keys() - {"family", "random_state", "cv"}:
        with pytest.raises(InputError, match=f"^{name} must be .*, not 'invalid'"):
            cls(**{name: "invalid"}).fit(X, y)
