"""Terms, model specifications and the choice of fitter."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gamr import HybridSearch, InputError
from gamr.data.columns import Column
from gamr.data.dataset import build_response_columns, validate_dataset
from gamr.model.families import create_classifier_family, create_family
from gamr.model.fitted import FittedModel
from gamr.model.spec import FitOptions, FitterPolicy, ModelSpec, choose_fitter
from gamr.model.spec_builder import TermOptions, rebind_spec
from gamr.model.terms import (
    Categorical,
    Expression,
    Linear,
    Monotonicity,
    RandomEffect,
    Smooth,
    count_coefficients,
    create_term,
)
from gamr.model.training_data import TrainingData

ROW_COUNT = 300
GAUSSIAN = create_family("gaussian")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((ROW_COUNT, 3)), columns=["noise", "x", "z"])
    frame["flag"] = rng.integers(2, size=ROW_COUNT)
    frame["g"] = rng.choice(list("abc"), ROW_COUNT)
    signal = np.sin(6 * frame.x) + frame.z + frame.flag + (frame.g == "a")
    return frame.assign(y=signal + rng.normal(0, 0.2, ROW_COUNT))


@pytest.mark.parametrize(
    ("name", "default_form", "convert"),
    [
        ("flag", Linear, replace),
        ("flag", Linear, RandomEffect.from_term),
        ("g", Categorical, replace),
        ("g", Categorical, RandomEffect.from_term),
        ("x", Smooth, replace),
        ("x", Smooth, Linear.from_term),
        ("x", Smooth, lambda term: replace(term, basis="ts")),
        ("z", Smooth, lambda term: replace(term, monotonicity=Monotonicity.INCREASING)),
    ],
)
def test_term_label_and_coefficient_count_match_mgcv(frame, name, default_form, convert):
    column = Column.from_series(frame[name], 0)
    values = column.encode(frame[name])
    default_term = create_term(column, values)
    term = convert(default_term)
    sized_terms = ((term, term.resolve_k(4)),)
    response = build_response_columns(frame.y.to_numpy(), None, None)
    data = TrainingData({column: values}, response, np.arange(ROW_COUNT), frame.index)

    model = FittedModel.fit(ModelSpec.from_terms(sized_terms, GAUSSIAN, FitOptions()), data)

    assert type(default_term) is default_form
    assert list(model.edf.index) == ["(Intercept)", term.label]
    assert len(model.coefficients) == count_coefficients(sized_terms)


def test_recount_converts_smooth_with_two_values_to_linear():
    smooth = Smooth("x", "gamr0_", 20, indicator_aliases=("gamr1_",))

    term = smooth.recount(np.array([1.0, 2.0, 1.0]))

    assert (type(term), term.indicator_aliases) == (Linear, ("gamr1_",))
    assert smooth.recount(np.arange(5.0)).resolve_k(10) == 5
    assert smooth.recount(np.ones(5)).is_constant


def test_count_coefficients_rejects_formula_text():
    with pytest.raises(ValueError, match="unknown before the fit"):
        Expression.from_text("gamr0_:gamr1_").count_coefficients(0)


@pytest.mark.parametrize(
    ("family", "other_formulas"),
    [
        (GAUSSIAN, ()),
        (create_family("gaulss"), ("~ 1",)),
        (create_classifier_family(3), ("~ gamr0_ + s(gamr1_, k = 5)",)),
    ],
)
def test_spec_formulas_cover_each_predictor_and_round_trip(family, other_formulas):
    terms = [(Smooth("x", "gamr1_", 20), 5)]

    spec = ModelSpec.from_terms(terms, family, FitOptions(), base_formula="gamr0_")

    assert spec.formulas == ("y ~ gamr0_ + s(gamr1_, k = 5)", *other_formulas)
    restored = ModelSpec.from_formulas(spec.formulas, family, spec.options, {})
    assert restored.formulas == spec.formulas


@pytest.mark.parametrize(
    ("policy", "max_row_count", "counts"),
    [
        (FitterPolicy.SEARCH, 50_000, ()),
        (FitterPolicy.SINGLE_FIT, 3_000, (100,)),
        (FitterPolicy.NEAR_SEPARATION, 5_000, (100, 10)),
    ],
)
def test_choose_fitter_switches_to_bam_above_threshold(policy, max_row_count, counts):
    assert choose_fitter("auto", policy, max_row_count, *counts) == "gam"
    assert choose_fitter("auto", policy, max_row_count + 1, *counts) == "bam"
    assert choose_fitter("gam", policy, max_row_count + 1, *counts) == "gam"
    with pytest.raises(InputError, match="fitter must be"):
        choose_fitter("glm", policy, max_row_count)


def test_rebind_spec_keeps_term_forms_and_renumbers_aliases(frame):
    terms = [(Linear("z", "gamr7_", ROW_COUNT), 0), (Smooth("x", "gamr4_", ROW_COUNT), 6)]
    spec = ModelSpec.from_terms(terms, GAUSSIAN, FitOptions(method="ML"))
    dataset = validate_dataset(frame[["x", "z"]], frame.y)

    rebound, data = rebind_spec(spec, dataset, frame.y.to_numpy(), TermOptions())

    assert rebound.formulas == ("y ~ s(gamr0_, k = 6) + gamr1_",)
    assert rebound.options == spec.options
    assert [column.name for column in data.columns] == ["x", "z"]


@pytest.mark.parametrize("parameters", [{"base": "g"}, {"monotone": {"z": "increasing"}}])
def test_search_model_equals_fit_from_its_parameters(frame, parameters):
    X = frame.drop(columns="y")
    X.loc[:29, ["noise", "x"]] = np.nan
    search = HybridSearch(missing="indicator", min_gain=0.01, random_state=0, **parameters)

    model = search.fit(X, frame.y).model_

    expected = clone(model).fit(X.drop(columns="noise"), frame.y)
    assert model.get_fit_state().model.formulas == expected.get_fit_state().model.formulas
    pd.testing.assert_series_equal(model.coef_, expected.coef_, check_exact=True)
