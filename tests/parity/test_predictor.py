"""The numpy predictor against plain predict.gam, inside and outside the training ranges."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_code import evaluate_r

import gamr
from gamr.errors import InputError
from gamr.model.formula.grammar import ELEMENTWISE_FUNCTIONS
from gamr.model.predictor.r_evaluation import REvaluator
from gamr.model.predictor.verification import remove_inexact_forms
from gamr.prediction.predictor import Predictor

pytestmark = pytest.mark.filterwarnings("ignore::gamr.errors.GamrWarning")

PARAMETRIC_FORMULAS = [
    "1",
    "x + g + o + flag",
    "0 + x + g + h",
    "0 + x:g + o",
    "g * h * x",
    "g / x + o:z + g:o",
    "poly(x, 4) * g + poly(z, 2, raw = TRUE) + scale(w)",
    "ns(x, df = 4):h + bs(z, df = 6) + bs(log(w), degree = 1, knots = c(0.3, 0.6))",
    "ns(x, 1) + poly(z, 1) + poly(w, 2):ns(x, 2)",
    "I(x > 0.5) * z + I(g == 'b') + I(g %in% c('a', 'c') & z < 0.4) + I(!(x > 0.2 | w > 2))",
    "factor(x > 0.3) + ordered(z <= 0.6) + interaction(g, h)",
    "log(w, base = 3) + round(x, 1) + pmin(x, z, 0.7) + ifelse(x > z, no = w, yes = 2)",
    "pnorm(x, sd = 2, lower.tail = FALSE) + qnorm(plogis(z)) + qlogis(pnorm(w), scale = 2)",
    "I(x %% 0.3) + I(z %/% 0.25) + atan2(x, w) + I(-x^2 / w) + sign(z - 0.5) + ceiling(3 * w)",
    "s(log(w), k = 5, by = g) + g + offset(sqrt(w)) + offset(x / 2)",
    "s(x, k = 5, by = interaction(g, h)) + te(z, w, k = 3) + s(h, bs = 're')",
]
LOCATION_SCALE = ["s(x, k = 5) + g", "z"]
FAMILY_CASES = [
    *[("binary", f"binomial(link = '{link}')") for link in ("logit", "probit", "cloglog")],
    ("binary", "binomial(link = 'cauchit')"),
    ("count", "poisson(link = 'sqrt')"),
    ("count", "nb"),
    ("count", "ziP(b = 0.2)"),
    ("positive", "Gamma"),
    ("positive", "Tweedie(1.5, power(0.1))"),
    ("rank", "ocat(R = 3)"),
]


def create_rows(row_count, seed, margin=0.0):
    generator = np.random.default_rng(seed)
    x, z, w = generator.uniform(-margin, 1 + margin, (3, row_count))
    signal = np.sin(3 * x) + z / 2
    y = signal + generator.normal(0, 0.3, row_count)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "w": 1 + 2 * w,
            "g": generator.choice(list("abc"), row_count),
            "h": generator.choice(list("uv"), row_count),
            "o": pd.Categorical(generator.integers(4, size=row_count), range(4), ordered=True),
            "flag": generator.uniform(size=row_count) < 0.5,
            "y": y,
            "binary": (generator.uniform(size=row_count) < 0.2 + signal / 3).astype(int),
            "count": generator.poisson(np.exp(signal)) * (generator.uniform(size=row_count) < 0.8),
            "positive": generator.gamma(20, (3 + signal) / 20),
            "rank": np.digitize(signal + generator.logistic(0, 0.5, row_count), [0.5, 1.2]) + 1,
        }
    )


TRAINING_ROWS, NEW_ROWS = create_rows(200, 0), create_rows(60, 1, margin=0.4)


def get_model(estimator):
    model = estimator.get_fit_state().model
    assert not model.predictor.needs_r
    return model


def predict_in_r(model, code, rows=NEW_ROWS):
    code = f"new <- list2DF(c(new, list(row = seq_len(n)))); suppressWarnings({code})"
    return evaluate_r(code, m=model.r_handle, new=model.encode_rows(rows), n=len(rows))


def encode_rows(model, rows):
    return {name: getattr(x, "codes", x) for name, x in model.encode_rows(rows).items()}


def predict_without_r(model, rows=NEW_ROWS):
    predictor = Predictor(model.predictor.to_fields())
    return predictor.predict(encode_rows(model, rows), len(rows))


@pytest.mark.parametrize("formula", PARAMETRIC_FORMULAS)
def test_terms_and_expressions_match_predict_gam(formula):
    model = get_model(gamr.GAMRegressor(formula).fit(TRAINING_ROWS, TRAINING_ROWS.y))

    expected = predict_in_r(model, "as.vector(mgcv::predict.gam(m, new))")

    assert_allclose(predict_without_r(model), expected, rtol=1e-6, atol=1e-6)
    assert predict_without_r(model, NEW_ROWS[:1]) == pytest.approx(expected[:1], abs=1e-6)


@pytest.mark.parametrize(("target", "family"), FAMILY_CASES)
def test_mean_of_one_linear_predictor_matches_predict_gam(target, family):
    model = get_model(gamr.gam(f"{target} ~ s(x, k = 5) + g", family=family, data=TRAINING_ROWS))

    expected = predict_in_r(model, "mgcv::predict.gam(m, new, type = 'response')")

    assert_allclose(predict_without_r(model), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("target", "family", "formulas", "mean"),
    [
        ("y", "gaulss", LOCATION_SCALE, "r[, 1]"),
        ("positive", "gammals", LOCATION_SCALE, "r[, 1]"),
        ("count", "ziplss", LOCATION_SCALE, "c(r)"),
        ("y", "gumbls(b = -2)", LOCATION_SCALE, "r[, 1] - digamma(1) * exp(r[, 2])"),
        ("y", "gevlss", ["x", "z", "1"], "r[, 1] + exp(r[, 2]) * (gamma(1 - r[, 3]) - 1) / r[, 3]"),
        (
            "y",
            "shash",
            ["x", "z", "1", "1"],
            """apply(r, 1, function(p) integrate(function(z) dnorm(z) * (p[1] + exp(p[2] + p[4]) *
                 sinh((asinh(z) + p[3]) / exp(p[4]))), -12, 12, rel.tol = 1e-10)$value)""",
        ),
        ("I(rank - 1)", "multinom(K = 2)", ["g", "z - 1", "1 + 2 ~ s(x, k = 5) - 1"], "r"),
        ("I(rank - 1)", "multinom(K = 2)", ["g + offset(w)", "z", "1 + 2 ~ w - 1"], "r"),
    ],
)
def test_mean_of_several_linear_predictors_matches_predict_gam(target, family, formulas, mean):
    first, *others = formulas
    formulas = [f"{target} ~ {first}", *(text if "~" in text else f"~ {text}" for text in others)]
    model = get_model(gamr.gam(formulas, family=family, data=TRAINING_ROWS))

    expected = predict_in_r(model, f"{{r <- mgcv::predict.gam(m, new, type = 'response'); {mean}}}")

    assert_allclose(predict_without_r(model), expected, rtol=1e-6, atol=1e-7)


@pytest.fixture(scope="module")
def additive_model():
    formula = "s(x, k = 5) + s(z, bs = 'cc', k = 5) + w + o + s(g, bs = 're')"
    return get_model(gamr.GAMClassifier(formula).fit(TRAINING_ROWS, TRAINING_ROWS.binary))


def test_one_row_has_the_same_bits_as_in_a_batch(additive_model):
    rows = NEW_ROWS.assign(g=NEW_ROWS.g.replace("c", "new level"))

    single = [additive_model.predict(rows[index : index + 1]).item() for index in range(len(rows))]

    assert_array_equal(single, additive_model.predict(rows))


def test_contributions_match_the_terms_of_predict_gam(additive_model):
    data = encode_rows(additive_model, NEW_ROWS)

    names, values = additive_model.predictor.compute_contributions(data, len(NEW_ROWS))

    assert names == ["(Intercept)", "w", "o", "s(x)", "s(z)", "s(g)"]
    expected = predict_in_r(additive_model, "mgcv::predict.gam(m, new, type = 'terms')")
    assert_allclose(values[:, 1:], expected, atol=1e-6)


def test_a_form_that_fails_the_check_is_evaluated_by_r_or_named(additive_model):
    model, data = additive_model, encode_rows(additive_model, NEW_ROWS)
    evaluator = REvaluator(model.call_r, model.family, model.columns, model.ranges)
    fields = pickle.loads(pickle.dumps(model.predictor)).to_fields()
    fields["terms"][0]["form"]["coefficients"] *= 1.001
    fields["mean"]["links"] = ["probit"]

    checked = remove_inexact_forms(fields, evaluator, model.random_aliases)

    assert [term["name"] for term in checked["terms"] if term["form"] is None] == ["w"]
    assert checked["mean"] is None
    expected = predict_in_r(model, "c(mgcv::predict.gam(m, new, type = 'response'))")
    assert_allclose(Predictor(checked, evaluator).predict(data, len(NEW_ROWS)), expected, atol=1e-7)
    with pytest.raises(InputError, match="The term w cannot be evaluated without R"):
        Predictor(checked).predict(data, len(NEW_ROWS))


def test_rows_outside_the_domain_of_an_expression_are_rejected():
    rows = TRAINING_ROWS.query("g != 'a' or h != 'u'")
    estimator = gamr.GAMRegressor("log(w) + interaction(g, h)").fit(rows, rows.y)

    with pytest.raises(InputError, match=r"log\(w\) has no finite value in 2 rows"):
        estimator.predict(rows[:2].assign(w=-1.0))
    with pytest.raises(InputError, match=r"interaction\(g, h\) has no level of the training data"):
        estimator.predict(rows[:2].assign(g="a", h="u"))


def test_cox_risk_and_survival_match_predict_gam():
    target = pd.DataFrame({"event": TRAINING_ROWS.flag, "time": TRAINING_ROWS.positive})
    model = get_model(gamr.GAMSurvival("s(x, k = 5) + g").fit(TRAINING_ROWS, target))
    predictor, row_count = Predictor(model.predictor.to_fields()), len(NEW_ROWS)
    data = encode_rows(model, NEW_ROWS)

    risk = predictor.predict(data, row_count)
    times, hazards = predictor.baseline.tabulate_hazards(risk, np.zeros(row_count, np.intp))

    expected_risk = predict_in_r(model, "c(mgcv::predict.gam(m, new))")
    assert_allclose(risk, expected_risk, atol=1e-6)
    code = f"c(mgcv::predict.gam(m, cbind(new, y = {float(times[100])!r}), type = 'response'))"
    assert_allclose(np.exp(-hazards[:, 100]), predict_in_r(model, code), atol=1e-6)


def test_every_function_that_a_formula_allows_is_translated():
    calls = [f"{name}(x / 2)" for name in ELEMENTWISE_FUNCTIONS if name not in ("atan2", "ifelse")]
    estimator = gamr.GAMRegressor(f"I({' + '.join(calls)})").fit(TRAINING_ROWS, TRAINING_ROWS.y)
    model, rows = get_model(estimator), NEW_ROWS.query("x > 0")

    expected = predict_in_r(model, "c(mgcv::predict.gam(m, new))", rows)

    assert_allclose(predict_without_r(model, rows), expected, atol=1e-9)
