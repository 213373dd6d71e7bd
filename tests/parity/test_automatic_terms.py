"""Automatic terms against plain mgcv, in a separate R process."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gamr import GAMClassifier, GAMRegressor

FEATURES = ["periodic", "group", "dose", "flag", "constant"]
TERMS = "s(periodic, k = 10) + group + s(dose, k = 6) + flag"
# The name of the target column: the family and link in gamr, and the family in R.
CASES = {
    "normal": ("gaussian", None, "gaussian()"),
    "event": ("binomial", None, "binomial()"),
    "probit": ("binomial", "probit", "binomial('probit')"),
    "count": ("poisson", None, "poisson()"),
    "positive": ("Gamma", "log", "Gamma('log')"),
    "dispersed": ("nb", None, "nb()"),
    "claims": ("tw", None, "tw()"),
}
REPORT = """
    suppressMessages(library(mgcv))
    d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    new <- read.csv(commandArgs(TRUE)[2])
    report <- function(case, m) {
      statistics <- list(
        coef = coef(m), predicted = predict(m, new, type = "response"),
        edf = c(sum(m$edf), summary(m)$edf),
        fit = c(deviance(m), m$null.deviance, summary(m)$r.sq)
      )
      for (name in names(statistics)) cat(case, name, sprintf("%.17g", statistics[[name]]), "\\n")
    }
"""


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 260
    d = pd.DataFrame(
        {
            "periodic": rng.uniform(0, 6, n),
            "group": rng.choice(["c", "a", "b"], n),
            "dose": rng.integers(6, size=n),
            "flag": rng.integers(2, size=n),
            "constant": 7.0,
            "w": rng.integers(1, 4, n),
            "o": rng.normal(0, 0.4, n),
        }
    )
    eta = np.sin(d.periodic) + 0.5 * (d.group == "b") + np.cos(d.dose) / 2 + 0.3 * d.flag + d.o
    mean = np.exp(eta)
    d["normal"] = rng.normal(eta)
    d["event"] = d["probit"] = rng.binomial(1, mean / (1 + mean))
    d["count"] = rng.poisson(mean)
    d["positive"] = rng.gamma(3, mean / 3)
    d["dispersed"] = rng.poisson(rng.gamma(2, mean / 2))
    d["claims"] = rng.gamma(2 * rng.poisson(mean), 0.5)
    return d


@pytest.fixture(scope="module")
def train(table):
    return table[:220]


@pytest.fixture(scope="module")
def new(table):
    return table[220:]


@pytest.fixture(scope="module")
def reference(train, new, rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("parity")
    train.to_csv(directory / "train.csv", index=False)
    new.to_csv(directory / "new.csv", index=False)
    models = {
        "intercept": "normal ~ 1",
        "intercept_offset": "count ~ offset(o), family = poisson()",
        "sizes": "normal ~ s(periodic, k = 15) + s(dose, k = 4)",
    }
    for target, (*_, family) in CASES.items():
        models[target] = f"{target} ~ {TERMS}, family = {family}"
        models[f"{target}_full"] = f"{target} ~ {TERMS} + offset(o), family = {family}, weights = w"
    fits = [f"report('{n}', gam({m}, data = d, method = 'REML'))" for n, m in models.items()]
    output = rscript(REPORT + "\n".join(fits), directory / "train.csv", directory / "new.csv")
    statistics = {name: {} for name in models}
    for case, name, *values in map(str.split, output.splitlines()):
        statistics[case][name] = np.array(values, dtype=float)
    return statistics


def assert_matches_reference(model, predicted, expected):
    smooth_edf = model.edf_[model.edf_.index.str.startswith("s(")]
    fit = [model.deviance_, model.null_deviance_, model.adjusted_r2_]
    assert_allclose(model.coef_, expected["coef"], rtol=1e-6, atol=1e-8)
    assert_allclose([model.edf_.sum(), *smooth_edf], expected["edf"], rtol=1e-6)
    assert_allclose(fit, expected["fit"], rtol=1e-6, atol=1e-10)
    assert_allclose(predicted, expected["predicted"], rtol=1e-6)


@pytest.mark.parametrize(
    "has_weights_and_offset", [False, True], ids=["plain", "weights and offset"]
)
@pytest.mark.parametrize("target", CASES)
def test_family_matches_mgcv(reference, train, new, target, has_weights_and_offset):
    family, link, _ = CASES[target]
    is_binary = family == "binomial"
    model = GAMClassifier(link=link) if is_binary else GAMRegressor(family=family, link=link)
    weights, offset, new_offset = (
        (train.w, train.o, new.o) if has_weights_and_offset else (None, None, None)
    )

    model.fit(train[FEATURES], train[target], weights, offset)

    predict = model.predict_proba if is_binary else model.predict
    predicted = predict(new, offset=new_offset)
    expected = reference[f"{target}_full" if has_weights_and_offset else target]
    assert_matches_reference(model, predicted[:, 1] if is_binary else predicted, expected)


def test_fit_without_columns_gives_intercept(reference, train, new):
    model = GAMRegressor().fit(train[[]], train.normal)
    assert_matches_reference(model, model.predict(new[[]]), reference["intercept"])


def test_fit_without_columns_applies_offset(reference, train, new):
    model = GAMRegressor(family="poisson").fit(train[[]], train["count"], offset=train.o)
    assert_matches_reference(
        model, model.predict(new[[]], offset=new.o), reference["intercept_offset"]
    )


def test_k_by_column_matches_mgcv(reference, train, new):
    model = GAMRegressor(k={"periodic": 15, "dose": 4}).fit(
        train[["periodic", "dose"]], train.normal
    )
    assert_matches_reference(model, model.predict(new), reference["sizes"])


def test_fit_excludes_zero_weight_rows(reference, train, new):
    padded = pd.concat([new.assign(group="only here", w=0), train])
    model = GAMRegressor().fit(padded[FEATURES], padded.normal, padded.w, padded.o)
    assert_matches_reference(model, model.predict(new, offset=new.o), reference["normal_full"])


@pytest.mark.parametrize(("origin", "unit"), [(1.7e18, 8.64e13), (0, 1e18), (0, 1e-18), (1e7, 1)])
def test_linear_column_scale_changes_only_coefficient(reference, train, new, origin, unit):
    def rescale(d):
        return d[FEATURES].assign(flag=origin + unit * d.flag)

    model = GAMRegressor().fit(rescale(train), train.normal)

    intercept, _, _, slope, *_ = reference["normal"]["coef"]
    assert_allclose(model.predict(rescale(new)), reference["normal"]["predicted"], atol=1e-6)
    assert_allclose(model.deviance_, reference["normal"]["fit"][0], rtol=1e-6)
    assert_allclose(model.coef_["flag"] * unit, slope, rtol=1e-6)
    assert_allclose(model.coef_["(Intercept)"], intercept - slope * origin / unit, rtol=1e-6)


@pytest.mark.parametrize(("origin", "unit"), [(1.7e18, 8.64e13), (0, 1e-18)])
def test_smooth_column_scale_leaves_predictions_unchanged(reference, train, new, origin, unit):
    def rescale(d):
        return d[FEATURES].assign(periodic=origin + unit * d.periodic)

    model = GAMRegressor().fit(rescale(train), train.normal)

    assert_allclose(model.predict(rescale(new)), reference["normal"]["predicted"], atol=1e-3)
