"""Far values, rounding, separation, and the verification of fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r

from gamr import ExactSearch, GAMClassifier, GAMRegressor, HybridSearch
from gamr.data.resolution import find_distinct_values, find_far_values
from gamr.errors import GamrWarning, InputError
from gamr.selection import RandomForest

ROW_COUNT = 320
GRID = np.linspace(0, 1, 101)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((ROW_COUNT, 2)), np.arange(ROW_COUNT) + 100, ["ratio", "other"])


@pytest.fixture
def y(X, rng):
    return np.cos(7 * X.ratio) + X.other + rng.normal(0, 0.2, ROW_COUNT)


@pytest.mark.parametrize(
    ("others", "far_values"),
    [
        (GRID, [9999]),
        (GRID, [-999_999, 999_998, 999_999]),
        (GRID, [99, 9999, 999_999]),
        (GRID, [9.97e36]),
        (1e-9 * GRID, [-1]),
        (1.7e9 + 3600 * GRID, [0]),
        ([0, 1], [99_999]),
        (GRID, []),
        ([*GRID, 150], []),
        (10 ** (12 * GRID), []),
        ([0, 0.1 + 0.2 - 0.3, 0.3 - 0.1 - 0.2, 1], []),
        ([7], []),
    ],
)
def test_find_far_values(others, far_values):
    values = np.array([*others, *far_values], dtype=float)
    assert_array_equal(values[find_far_values(values)], far_values)


@pytest.mark.parametrize(
    ("values", "expected_count"),
    [
        ([0.7, 0.1 * 7, 2], 2),
        ([0.7, np.float32(0.7), 2], 2),
        ([0, 0.1 + 0.2 - 0.3, 1], 2),
        ([0.7, 0.1 * 7], 1),
        ([1e-30, 2e-30, 3e-30], 3),
        ([1e12, 1e12 + 1, 1e12 + 2], 3),
        ([0, *(1.7e9 + np.arange(1000))], 1001),
    ],
)
def test_find_distinct_values(values, expected_count):
    assert len(find_distinct_values(np.array(values, dtype=float))) == expected_count


@pytest.mark.parametrize(
    "estimator",
    [
        GAMRegressor(),
        GAMRegressor(fitter="bam"),
        GAMRegressor(monotone={"ratio": "increasing"}),
        GAMRegressor("s(ratio, other)"),
        GAMRegressor("s(I(ratio / 10))"),
        HybridSearch(),
        ExactSearch(base="s(ratio)"),
        RandomForest(),
    ],
    ids=repr,
)
def test_far_value_error_names_column_rows_and_remedy(X, y, estimator):
    X.loc[[107, 230], "ratio"] = -99_999
    with pytest.raises(InputError, match=r"'ratio'.*2 rows \(index 107, 230\).*special_values"):
        estimator.fit(X, y)


@pytest.mark.parametrize(
    ("far_value", "parameters"),
    [
        (150, {}),
        (999_999, {"special_values": 999_999}),
        (999_999, {"formula": "s(log1p(ratio)) + other"}),
        (999_999, {"formula": "s(ratio, bs='cr') + other"}),
        (999_999, {"formula": "te(ratio, other, k=c(10, 3))"}),
    ],
)
def test_fit_recovers_curve_despite_far_value(X, y, far_value, parameters):
    X.loc[100, "ratio"] = far_value
    errors = GAMRegressor(**parameters).fit(X, y).predict(X) - np.cos(7 * X.ratio) - X.other
    assert errors[1:].std() < 0.08


@pytest.mark.filterwarnings("ignore::gamr.errors.RWarning")
@pytest.mark.parametrize("far_value", [60, 190])
@pytest.mark.parametrize(
    "estimator",
    [
        GAMRegressor(),
        GAMRegressor(family="nb"),
        GAMRegressor(family="gaulss"),
        GAMRegressor(select=True),
        GAMRegressor("s(ratio) + s(other, sp=1)"),
        ExactSearch("gaussian", random_state=0),
    ],
    ids=repr,
)
def test_fit_finds_curve_without_trend_despite_distant_value(X, rng, estimator, far_value):
    mean = np.exp(3 + np.cos(4 * np.pi * X.ratio) / 2)
    X.loc[100, "ratio"] = far_value
    predicted = estimator.fit(X, rng.poisson(mean)).predict(X)
    assert np.corrcoef(predicted[1:], mean[1:])[0, 1] > 0.95


@pytest.mark.filterwarnings("ignore:The model extrapolates")
def test_far_prediction_is_linear_in_any_batch(X, y):
    model = GAMRegressor("s(ratio)").fit(X, y)
    at_two, at_three = model.predict(pd.DataFrame({"ratio": [2.0, 3.0]}))
    new = pd.DataFrame({"ratio": [1e7, *X.ratio]})
    expected = at_two + (1e7 - 2) * (at_three - at_two)
    assert_allclose([model.predict(new[:1])[0], model.predict(new)[0]], expected, rtol=1e-6)


@pytest.mark.parametrize("levels", [(0.7, 2.0), (0.7, 2.0, 3.0, 5.0)])
def test_rounding_does_not_change_fit(X, y, rng, levels):
    exact = X.assign(dose=rng.choice(levels, ROW_COUNT))
    rounded = exact.assign(dose=exact.dose * rng.choice([1, 1 + 2**-52], ROW_COUNT))
    target = y + np.sqrt(exact.dose)
    expected = GAMRegressor().fit(exact, target).predict(exact)
    assert_allclose(GAMRegressor().fit(rounded, target).predict(rounded), expected, atol=0.02)


def test_search_excludes_column_that_is_constant_up_to_rounding(X, y, rng):
    X["total"] = rng.choice([0.7, 0.1 * 7], ROW_COUNT)
    assert HybridSearch(k=4, random_state=0).fit(X, y).set_aside_ == {"total": "it is constant"}


@pytest.mark.parametrize("level_count", [95, 96])
def test_ordered_column_with_many_levels_fits_level_means(y, level_count):
    codes = np.arange(ROW_COUNT) % level_count
    X = pd.DataFrame({"band": pd.Categorical(codes, ordered=True)}, y.index)
    predicted = GAMRegressor().fit(X, y).predict(X)
    assert_allclose(predicted, y.groupby(codes).transform("mean"), atol=1e-8)


@pytest.mark.filterwarnings("ignore::gamr.errors.RWarning")
@pytest.mark.parametrize("leak_type", ["number", "category", "multiclass"])
def test_separating_column_is_named(X, rng, leak_type):
    classes = rng.integers(3 if leak_type == "multiclass" else 2, size=ROW_COUNT)
    leak = classes.astype(str) if leak_type == "category" else (classes > 0) + X.other / 2
    with pytest.warns(GamrWarning, match="Column 'leak' separates the classes"):
        GAMClassifier(k=4).fit(X[["ratio"]].assign(leak=leak), classes)


@pytest.mark.filterwarnings("ignore::gamr.errors.RWarning")
def test_failed_fit_names_separating_column(X):
    with pytest.raises(InputError, match="Column 'ratio' separates the classes"):
        GAMClassifier().fit(X, np.digitize(X.ratio, [0.3, 0.6]))


@pytest.mark.filterwarnings("error")
def test_random_effect_is_not_reported_as_separating(X):
    group = np.arange(ROW_COUNT) % 4
    X = X.assign(group=group.astype(str))
    GAMClassifier("ratio + s(group, bs='re', sp=1)").fit(X, group > 1)


@pytest.mark.parametrize(
    ("options", "change", "expected"),
    [
        ("", "", None),
        ("control = list(maxit = 1), sp = 1", "", "its coefficients did not converge"),
        ("", "model$coefficients[2] <- NaN", "its coefficients are not finite"),
        (
            "",
            "model$smooth[[1]]$shift <- 0",
            "its predictions do not reproduce its fitted values",
        ),
    ],
)
def test_find_fit_defect(X, y, options, change, expected):
    code = f"""
        data <- data.frame(x, y)
        model <- suppressWarnings(mgcv::gam(y ~ s(x), poisson, data, {options}))
        {change}
        find_fit_defect(model, data)"""
    defect = evaluate_r(code, x=X.ratio.to_numpy(), y=np.exp(y).round().to_numpy())
    assert (defect and defect[0]) == expected
