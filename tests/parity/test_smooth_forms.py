"""Smooths as arrays, and models without knots, against predict.gam() in a separate R process."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from r_code import evaluate_r

from gamr._r import RObject, call
from gamr.model.predictor.smooth_forms import describe_smooths
from gamr.prediction.piecewise import MIN_LOOKUP_ROWS
from gamr.prediction.smooths import build_smooth_form

# The fitter and the terms of each case. smooth_forms.R has the columns.
CURVES = {
    "thin plate": "gam s(x) + s(skewed) + s(few, k=9) + s(time) + s(tiny)",
    "thin plate options": "gam s(x, bs='ts') + s(log(skewed), m=3) + s(w, bs='ds')"
    " + s(z, m=c(2, 0)) + s(tiny, pc=0)",
    "cubic": "gam s(x, bs='cr') + s(skewed, bs='cr') + s(few, k=5, bs='cs') + s(time, bs='cc')",
    "many cubic knots": "gam s(x, bs='cr', k=80)",
    "B-splines": "gam s(x, bs='ps') + s(skewed, bs='bs') + s(few, k=5, bs='cp')"
    " + s(time, bs='ps', m=c(3, 1)) + s(w, bs='bs', m=c(1, 1))",
    "adaptive": "gam s(x, bs='ad', k=15, m=3)",
    "Gaussian process": "gam s(x, bs='gp') + s(w, bs='gp', m=c(-4, 2)) + s(few, bs='gp', m=5, k=5)"
    " + s(z, bs='gp', m=c(2, 1, 2))",
    "shape constraint": "scasm s(skewed, bs='sc', xt='m+') + s(x)",
    "by": "gam s(x, by=g, k=5) + s(w, by=z) + s(time, by=o, k=5)",
    "te and t2": "gam te(x, z) + t2(w, time, k=3) + t2(few, tiny, k=3, full=TRUE)",
    "ti": "gam ti(x) + ti(x, z, bs=c('tp', 'ps')) + ti(w, time, few, k=3)",
    "side constraints": "gam s(x) + te(x, z, k=4)",
    "random effects": "gam s(g, bs='re') + s(g, h, bs='re') + s(w, h, bs='re')"
    " + te(x, g, bs=c('cc', 're'))",
    "factor smooths": "gam s(x, g, bs='fs', k=5) + s(g, h, w, bs='sz', k=4)",
    "Markov random field": "gam s(g, bs='mrf', k=3, xt=list(nb=neighbors))"
    " + te(g, x, bs=c('mrf', 'cr'), xt=list(list(nb=neighbors), NULL), k=c(3, 4))",
    "summation": "gam s(lags, by=loads) + te(lags, loads, k=3)",
    "bam": "bam s(skewed) + te(z, w, k=4) + s(x, by=g, k=4)",
    "discrete": "discrete s(x) + ti(z, w, k=4) + s(time, g, bs='fs', k=4) + s(g, h, bs='re')"
    " + s(h, tiny, bs='sz', k=4) + te(few, skewed, k=3)",
}
APPROXIMATED = {
    "corners": "gam s(x, m=1) + s(w, bs='gp', m=1) + s(z, bs='gp', m=c(2, 1, 1))"
    " + s(time, bs='ds', m=c(1, 0))",
    "thin plate surface": "gam s(x, z, k=10)",
    "skewed surface": "bam s(skewed, w, k=10)",
    "Gaussian process surface": "gam s(x, z, bs='gp', k=10)",
    "surface margin": "gam te(x, z, w, d=c(2, 1), k=c(8, 3))",
    "sphere": "gam s(latitude, longitude, bs='sos', k=6, m=4)",
}
OTHER_KERNELS = {
    "three variables": "gam s(x, z, w, k=20)",
    "Duchon": "gam s(x, z, bs='ds', m=c(1, 0.5), k=10) + s(w, few, bs='ds', k=10)",
    **{
        f"sphere of order {order}": f"gam s(latitude, longitude, bs='sos', k=10, m={order})"
        for order in range(-2, 4)
    },
}
CASES = CURVES | APPROXIMATED | OTHER_KERNELS
SOAP_FILM = "soap s(x, z, bs='so', xt=list(bnd=boundary, nmax=50), k=5) + s(w)"
# The first rows of a case are training rows, and the last are outside the training range.
TRAINING_ROWS = slice(100)


@dataclass(frozen=True)
class PlainModel:
    handle: RObject

    def call_r(self, function, /):
        return call(function, model=self.handle)

    def remove_knots(self):
        return PlainModel(evaluate_r("handle(remove_knots(model))", model=self.handle))


@pytest.fixture(scope="module")
def cases(rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("smooths")
    texts = CASES | {"soap film": SOAP_FILM}
    arguments = [part for text in texts.values() for part in text.split(" ", 1)]
    rscript(Path(__file__).with_name("smooth_forms.R"), directory, *arguments)
    return {
        name: call("identity", x=RObject((directory / str(number)).read_bytes()))
        for number, name in enumerate(texts, 1)
    }


def build_forms(model):
    return [build_smooth_form(fields) for fields in describe_smooths(model)]


def measure_errors(model, case):
    """The largest error of each smooth, relative to its spread or, if larger, to its value."""
    actual = np.column_stack([form.evaluate(case["variables"]) for form in build_forms(model)])
    expected = case["terms"]
    scales = np.maximum(expected[TRAINING_ROWS].std(axis=0), abs(expected))
    return (abs(actual - expected) / scales).max(axis=0)


def predict_design(model, case):
    code = "unname(mgcv::predict.gam(model, rows, type = 'lpmatrix')[, ])"
    return evaluate_r(code, model=model.handle, rows=case["new_rows"])


def assert_no_training_value(model, case):
    # A radial basis stores its knots minus a shift. Integers are also sizes and indices.
    code = """
        list_numbers <- function(node) {
          if (!is.list(node)) return(if (is.double(node)) c(node))
          knots <- node[["Xu"]] %||% node[["knt"]] %||% node[["knots"]]
          shifted <- if (!is.null(node[["shift"]])) t(knots) + c(node$shift)
          c(shifted, unlist(lapply(unclass(node), list_numbers), use.names = FALSE))
        }
        numbers <- list_numbers(lapply(model$smooth, strip_smooth_data))
        numbers[abs(numbers - round(numbers)) > 1e-12]"""
    numbers = np.sort(np.r_[evaluate_r(code, model=model.handle), -np.inf, np.inf])
    values = case["training_values"]
    margins = 1e-13 * abs(values)
    assert_array_equal(*(numbers.searchsorted(values + sign * margins) for sign in (-1, 1)))


@pytest.mark.parametrize("name", CASES)
def test_forms_equal_predict_gam_inside_and_outside_the_range(cases, name):
    assert measure_errors(PlainModel(cases[name]["model"]), cases[name]).max() < 1e-7


@pytest.mark.parametrize("name", CURVES)
def test_a_model_without_knots_has_the_same_forms_and_design(cases, name):
    case = cases[name]
    model = PlainModel(case["model"])
    stripped = model.remove_knots()
    assert_equal(describe_smooths(stripped), describe_smooths(model))
    expected = case["design"]
    scales = np.maximum(abs(expected[TRAINING_ROWS]).max(axis=0), abs(expected))
    assert (abs(predict_design(stripped, case) - expected) <= 1e-5 * scales).all()
    assert_no_training_value(stripped, case)


@pytest.mark.parametrize("name", APPROXIMATED)
def test_an_approximation_on_a_grid_is_within_its_tolerance(cases, name):
    case = cases[name]
    stripped = PlainModel(case["model"]).remove_knots()
    assert measure_errors(stripped, case).max() < 2e-3
    assert_no_training_value(stripped, case)
    assert_equal(describe_smooths(stripped.remove_knots()), describe_smooths(stripped))
    coefficients = evaluate_r("model$coefficients[-1]", model=stripped.handle)
    total = sum(form.evaluate(case["variables"]) for form in build_forms(stripped))
    assert_allclose(predict_design(stripped, case)[:, 1:] @ coefficients, total, 1e-6, 1e-6)


@pytest.mark.parametrize("name", ["cubic", "thin plate", "Gaussian process surface"])
def test_the_check_for_training_values_detects_knots(cases, name):
    with pytest.raises(AssertionError):
        assert_no_training_value(PlainModel(cases[name]["model"]), cases[name])


def test_no_break_is_a_value_of_a_column_of_integers(cases):
    curve = build_forms(PlainModel(cases["thin plate"]["model"]))[2].curve
    breaks = curve.breaks + curve.center
    assert abs(breaks - breaks.round()).min() > 1e-4


def test_a_soap_film_has_no_form_and_keeps_its_knots(cases):
    model = PlainModel(cases["soap film"]["model"])
    assert [fields is None for fields in describe_smooths(model)] == [True, False]
    code = "identical(remove_knots(model)$smooth[[1]], model$smooth[[1]])"
    assert evaluate_r(code, model=model.handle).item()


def test_a_surface_that_no_grid_matches_keeps_its_knots():
    columns = np.random.default_rng(0).random((60, 7))
    code = """
        rows <- data.frame(columns)
        model <- mgcv::gam(X7 ~ s(X1, X2, X3, X4, X5, X6, bs = "gp", k = 10), data = rows)
        catch_validation_error(remove_knots(model))"""
    (message,) = evaluate_r(code, columns=columns)["validation_error"]
    assert "s(X1,X2,X3,X4,X5,X6)" in message
    assert "include_data=True" in message


def test_the_grid_of_a_surface_with_cusps_does_not_converge_to_the_rows():
    a, b = np.random.default_rng(0).random((2, 30))
    code = """
        model <- mgcv::gam(sin(3 * a) + b ~ s(a, b, bs = "ds", m = c(1, 0.5), k = 10))
        expansion <- expand_smooth(model$smooth[[1]], coef(model), model$model)
        regrid_surface(convert_radial_basis(expansion$bases[[1]]), matrix(expansion$weights))"""
    surface = evaluate_r(code, a=a, b=b)
    differences = surface["knots"] + surface["shift"] - np.column_stack([a, b])[:, None]
    assert np.median(np.linalg.norm(differences, axis=2).min(axis=1)) > 1e-3


@pytest.mark.parametrize("name", ["thin plate", "cubic", "by", "ti", "summation", "surface margin"])
def test_a_value_does_not_depend_on_the_row_count(cases, name):
    variables = cases[name]["variables"]
    for form in build_forms(PlainModel(cases[name]["model"])):
        expected = form.evaluate(variables)
        many_rows = np.arange(10 * MIN_LOOKUP_ROWS) % len(expected)
        for rows in (many_rows, many_rows[:0], [0], [150], [299]):
            actual = form.evaluate({key: values[rows] for key, values in variables.items()})
            # Only a plain curve avoids matrix products, whose rounding depends on their size.
            tolerance = 0 if form.curve else 1e-9
            assert_allclose(actual, expected[rows], tolerance, tolerance, strict=True)


@pytest.mark.parametrize("name", ["random effects", "factor smooths"])
def test_a_new_level_gives_zero(cases, name):
    variables = cases[name]["variables"]
    is_new = np.arange(len(variables["g"])) % 2 == 0
    new_codes = {key: np.where(is_new, -1, variables[key]) for key in "gh"}
    for form in build_forms(PlainModel(cases[name]["model"])):
        expected = np.where(is_new, 0, form.evaluate(variables))
        assert_array_equal(form.evaluate(variables | new_codes), expected)
