"""Every shortcut against plain mgcv in a separate R process, on randomly drawn models.

Case ``i`` is drawn from seed ``i``. The variable GAMR_SHORTCUT_CASES sets the number of cases.
"""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_mgcv import REPORT, assert_same_fit, read_reports
from r_code import evaluate_r

from gamr import GAMRegressor
from gamr._r import Factor

pytestmark = pytest.mark.filterwarnings("ignore::gamr.errors.GamrWarning")

# The first term of each case cycles through these, so that the default count covers them all.
FIRST_TERMS = (
    *(f"s(a, k=5, bs='{basis}')" for basis in ("ts", "cr", "cs", "cc", "ps", "bs")),
    *(f"{constructor}(a, b, k=3)" for constructor in ("te", "ti", "t2")),
    *("s(a, by=g, k=4)", "s(a, by=g, k=4, id=1)", "s(a, by=b, k=4)", "s(a, k=5, sp=0.01)"),
    *("s(a, k=4, fx=TRUE)", "s(a, k=6, m=3)", "s(a, b, k=8)", "s(a, g, bs='fs', k=4)"),
    *("s(site, bs='re')", "s(sqrt(a), k=5)", "a:g", "poly(a, 2)"),
)
FAMILIES = (
    *[("gaussian", "identity")] * 3,
    *(("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "log"), ("poisson", "log")),
    *(("Gamma", "log"), ("nb", "log")),
)
CASE_COUNT = int(os.environ.get("GAMR_SHORTCUT_CASES", len(FIRST_TERMS)))
# Above 2,000 distinct values, a thin plate basis is built piecewise.
PIECEWISE_ROW_COUNT = 2100
REFERENCE_SCRIPT = """
    suppressMessages(library(mgcv))
    for (path in list.files(commandArgs(TRUE), "input$", full.names = TRUE)) {
      case <- readRDS(path)
      data <- list2DF(case$data)
      family <- do.call(case$family, list(link = case$link))
      model <- gam(as.formula(case$formula), family, data, .weights, method = "REML")
      tests <- summary(model)
      saveRDS(
        list(
          model = model, p_value = c(tests$pTerms.pv, tests$s.pv),
          prediction = predict(model, data, type = "response", se.fit = TRUE)
        ),
        sub("input$", "output", path)
      )
    }
"""
SEARCH_FIT = """
    search <- create_search_workspace(data, list(name = family, arguments = list(link = link)))
    search <- search$.handle
    formula <- make_formula(formula)
    environment(formula) <- list2env(list(search = search), parent = environment(formula))
    fit <- function() {
      fit_subset_model(
        formula, search$data, make_family(search$family), "gam", list(method = "REML")
      )
    }
    fit()  # Fills the cache.
    model <- fit()
    reference <- readRDS(path)$model
    # These describe the call or the optimizer's path, or are unique only up to a rotation.
    ignored <- c(
      "call", "formula", "pred.formula", "terms", "pterms", "model", "family", "smooth", "iter",
      "var.summary", "outer.info", "rV", "R", "dVkk"
    )
    list_numbers <- function(model) {
      fields <- Filter(function(x) is.numeric(x) || is.logical(x), unclass(model))
      fields$R_gram <- crossprod(model$R)
      lapply(fields[setdiff(names(fields), ignored)], as.numeric)
    }
    list(
      actual = list_numbers(model), expected = list_numbers(reference),
      p_value = compute_term_tests(model)$p_value
    )
"""
# These depend on the unit of a linear column, and on the signs of a basis's eigenvectors.
COEFFICIENT_FIELDS = {"coefficients", "Vp", "Ve", "Vc", "F", "R_gram", "cmX", "db.drho", "edf2"}


@dataclass(frozen=True)
class Case:
    terms: str
    family: str
    link: str
    frame: pd.DataFrame
    linear_origin: float
    linear_unit: float

    @property
    def rescaled_frame(self):
        """Plain mgcv drops an ill-scaled linear column, so only gamr gets this frame."""
        return self.frame.assign(t=self.linear_origin + self.linear_unit * self.frame.t)

    def format_formula(self, smooth_options=""):
        return f"{self.terms} + s(x, k=6{smooth_options})"


def draw_case(seed):
    rng = np.random.default_rng(seed)
    row_count = PIECEWISE_ROW_COUNT if seed % 10 == 3 else int(rng.integers(150, 500))
    frame = pd.DataFrame(rng.uniform(size=(row_count, 4)), columns=list("abxt"))
    if row_count < PIECEWISE_ROW_COUNT and rng.random() < 0.6:  # Duplicate rows can be merged.
        frame = frame.iloc[rng.integers(60, size=row_count)].reset_index(drop=True)
    frame["g"] = pd.Categorical(rng.choice(list("pq"), row_count))
    frame["grade"] = pd.Categorical(np.digitize(frame.t * 7 % 1, [0.3, 0.6]), ordered=True)
    frame["site"] = pd.Categorical((frame.b * 70 % 7).astype(int))
    frame["o"] = rng.choice([0, 0.5], row_count) * rng.integers(2)
    eta = np.sin(5 * frame.x) + np.cos(4 * frame.a) * frame.b + frame.t / 2 + frame.o - 0.5
    eta += rng.normal(0, 0.15, 7)[frame.site.cat.codes]

    family, link = FAMILIES[rng.integers(len(FAMILIES))]
    weights = rng.integers(1, 4, row_count) if rng.random() < 0.6 else np.ones(row_count)
    if family == "gaussian" and rng.random() < 0.5:
        weights = 10 ** (rng.uniform(-1, 1, row_count) + rng.uniform(-6, 6))
    frame["w"] = 1.0 * weights
    frame["y"] = 1.0 * np.asarray(
        {
            "gaussian": eta + rng.normal(0, 0.4, row_count),
            "binomial": rng.logistic(size=row_count) < 2 * eta,
            "poisson": rng.poisson(np.exp(eta)),
            "Gamma": rng.gamma(4, np.exp(eta) / 4),
            "nb": rng.negative_binomial(2, 2 / (2 + np.exp(eta + 1))),
        }[family]
    )
    skewed = np.exp(rng.choice([1, 6]) * frame.x)
    frame["x"] = (skewed + rng.choice([0, 1e4])) * 10.0 ** rng.choice([-6, 0, 0, 9])
    others = [term for term in ("g", "grade", "offset(o)") if rng.random() < 0.5]
    terms = " + ".join(["t", *others, FIRST_TERMS[seed % len(FIRST_TERMS)]])
    origin, unit = [(0, 1), (0, 1), (0, 1e-9), (0, 1e12), (1e6, 1)][rng.integers(5)]
    return Case(terms, family, link, frame, origin, unit)


def encode_frame(frame):
    def encode(series):
        if series.dtype != "category":
            return series.to_numpy(float)
        levels = tuple(map(str, series.cat.categories))
        return Factor(series.cat.codes.to_numpy(np.int32), levels, series.cat.ordered)

    return {
        name: encode(series) for name, series in frame.rename(columns={"w": ".weights"}).items()
    }


def assert_close(actual, expected, name, tolerance=1e-4):
    """Compare relative to the largest value. mgcv stops at a relative gradient of 1e-6."""
    assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max(initial=0), err_msg=name)


@pytest.fixture(scope="module")
def reference_directory(rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shortcuts")
    for seed in range(CASE_COUNT):
        case = draw_case(seed)
        evaluate_r(
            "saveRDS(list(data = data, formula = formula, family = family, link = link), path)",
            data=encode_frame(case.frame),
            formula=f"y ~ {case.format_formula()}",
            family=case.family,
            link=case.link,
            path=str(directory / f"{seed}.input"),
        )
    rscript(REFERENCE_SCRIPT, directory)
    return directory


@pytest.mark.parametrize("seed", range(CASE_COUNT))
def test_search_fit_matches_plain_mgcv(reference_directory, seed):
    case, path = draw_case(seed), str(reference_directory / f"{seed}.output")

    reply = evaluate_r(
        SEARCH_FIT,
        data=encode_frame(case.rescaled_frame),
        formula=f"y ~ {case.format_formula(', bs="cached", xt=search')}",
        family=case.family,
        link=case.link,
        path=path,
    )

    actual, expected = reply["actual"], reply["expected"]
    assert set(expected) <= set(actual)
    names = set(actual) & set(expected)
    if (case.linear_origin, case.linear_unit) != (0, 1) or len(case.frame) == PIECEWISE_ROW_COUNT:
        # The REML score includes the log determinant of the change of basis.
        names -= {*COEFFICIENT_FIELDS, "gcv.ubre"}
    for name in sorted(names):
        assert_close(actual[name], expected[name], name)
    assert_allclose(reply["p_value"], evaluate_r("readRDS(path)$p_value", path=path), 1e-3, 1e-6)


@pytest.mark.parametrize("seed", range(CASE_COUNT))
def test_predictions_match_plain_mgcv(reference_directory, seed):
    case, path = draw_case(seed), str(reference_directory / f"{seed}.output")
    frame, expected = case.rescaled_frame, evaluate_r("readRDS(path)$prediction", path=path)
    model = GAMRegressor(case.format_formula(), case.family, link=case.link)

    predicted = model.fit(frame, frame.y, frame.w).predict(frame)

    assert_close(predicted, expected["fit"], "fit")
    # A variance is a quadratic form, whose rounding error grows with (origin / spread) squared.
    se_tolerance = 1e-3 if case.linear_origin else 1e-4
    assert_close(model.predict_interval(frame).se, expected["se.fit"], "se", se_tolerance)
    assert_close(model.predict(frame[:3]), predicted[:3], "batch", 1e-7)


def test_piecewise_bases_of_several_predictors_match_plain_mgcv(rscript, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(PIECEWISE_ROW_COUNT, 2)), columns=["x", "z"])
    frame["y"] = rng.normal(np.sin(5 * frame.x), np.exp(frame.z**2))
    frame.to_csv(tmp_path / "data.csv", index=False)
    code = """
        data <- read.csv(commandArgs(TRUE))
        report("fit", gam(list(y ~ s(x, k = 5), ~ s(z, k = 5)), gaulss, data), data[1:400, ])
    """
    expected = read_reports(rscript(REPORT + code, tmp_path / "data.csv"))["fit"]

    model = GAMRegressor(["s(x, k=5)", "s(z, k=5)"], "gaulss").fit(frame, frame.y)

    assert_same_fit(model, frame[:400], expected)
