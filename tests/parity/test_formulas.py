"""Formulas, families and parameters against plain mgcv, in a separate R process."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_mgcv import REPORT, assert_same_fit, read_reports

from gamr import GAMClassifier, GAMRegressor

TRAIN_ROW_COUNT = 200
SIMPLE = "s(x, k=6) + g"


def make_case(formula, target="normal", r="", *, r_formula=None, weights=False, **parameters):
    """Return the estimator, `target`, `weights`, and the equivalent R call with arguments `r`."""
    sides = r_formula or formula
    sides = [sides] if isinstance(sides, str) else sides
    r_text = f"{target} ~ " + ", ~ ".join(sides)
    fitter = parameters.get("fitter", "gam")
    arguments = [f"list({r_text})" if len(sides) > 1 else r_text, "data = d", r]
    arguments += ["weights = w"] * weights
    arguments += ["discrete = TRUE"] * (fitter == "bam")
    arguments += ["method = 'REML'"] * (fitter == "gam" and "method" not in parameters)
    estimator = GAMClassifier if target in ("event", "kind") else GAMRegressor
    call = f"{fitter}({', '.join(filter(None, arguments))})"
    return estimator(formula, **parameters), target, weights, call


def make_family_case(target, name, r, formula=SIMPLE, **parameters):
    return make_case(formula, target, f"family = {r}", family=name, **parameters)


CASES = {
    "bases": make_case("s(x, bs='cr') + s(z, bs='ps', m=c(2, 1)) + s(u, bs='ts', k=5)"),
    "more bases": make_case("s(x, bs='gp', k=8) + s(z, bs='bs') + s(u, bs='ds', k=5)"),
    "adaptive": make_case("s(x, bs='ad', k=15, m=3)"),
    "isotropic": make_case("s(x, z, k=15)"),
    "te": make_case("te(x, z, k=c(4, 3))"),
    "ti": make_case("ti(x) + ti(z) + ti(x, z, k=3)"),
    "t2": make_case("t2(x, z, k=4, bs=c('cr', 'tp'))"),
    "by a factor": make_case("g + s(x, by=g, k=5, id=1)"),
    "by a number": make_case("s(x, k=5) + s(z, by=u, k=5)"),
    "by a boolean": make_case("s(x, by=as.numeric(flag), k=5) + I(flag * z)"),
    "random effects": make_case("s(x) + s(site, bs='re') + s(z, site, bs='re')"),
    "converted to factor": make_case(
        "s(x) + s(factor(dose), bs='re')", r_formula="s(x) + s(dose_factor, bs='re')"
    ),
    "factor smooth": make_case("s(x, g, bs='fs', k=5, xt=list(bs='cr'))"),
    "sum to zero": make_case("s(x, k=5) + s(g, x, bs='sz', k=5)"),
    "cyclic": make_case("s(x, bs='cc')", r="knots = list(x = c(0, 6.3))", knots={"x": [0, 6.3]}),
    "fixed": make_case("s(x, k=5, fx=TRUE) + s(z, sp=0.123456789012345678) + s(u, pc=1, k=4)"),
    "interactions": make_case("s(x) + g * z + (u + flag)^2 - u + g:u"),
    "no intercept": make_case("g + s(x) - 1"),
    "factor": make_case("s(x) + factor(dose) * z + dose:u"),
    "ordered": make_case("s(x) + ordered(dose)"),
    "learned bases": make_case(
        "poly(x, 3) + scale(z) + ns(u, df=3)", r_formula="poly(x, 3) + scale(z) + splines::ns(u, 3)"
    ),
    "arithmetic": make_case("s(log(u)) + sin(2 * x / 6) + I(-z^2) + I(g == 'b' & u > 1)"),
    "pi": make_case(
        "s(z, k=4, fx=T) + sin(pi * x)", r_formula="s(z, k=4, fx=T) + sin(acos(-1) * x)"
    ),
    "non-syntactic name": make_case("s(`body mass`) + I(site %in% c('s1', 's2'))"),
    "ML": make_case(SIMPLE, r="method = 'ML'", method="ML"),
    "GCV": make_case(SIMPLE, r="method = 'GCV.Cp', gamma = 1.4", method="GCV.Cp", gamma=1.4),
    "NCV": make_case(SIMPLE, r="method = 'NCV'", method="NCV"),
    "select": make_case("s(x) + s(u)", r="select = TRUE", select=True, weights=True),
    "cloglog": make_case(SIMPLE, "event", "family = binomial('cloglog')", link="cloglog"),
    "offsets": make_family_case(
        "count",
        "poisson",
        "poisson",
        "offset(log(u)) + s(x) + offset(z / 9)",
        r_formula="s(x) + offset(log(u) + z / 9)",
    ),
    "Gamma": make_family_case("positive", "Gamma", "Gamma('log')", link="log", weights=True),
    "inverse.gaussian": make_family_case(
        "positive", "inverse.gaussian", "inverse.gaussian('log')", link="log"
    ),
    "quasipoisson": make_family_case("count", "quasipoisson", "quasipoisson"),
    "quasibinomial": make_family_case(
        "proportion", "quasibinomial", "quasibinomial('probit')", link="probit"
    ),
    "quasi": make_family_case(
        "positive", "quasi", "quasi('log', 'mu^2')", link="log", family_params={"variance": "mu^2"}
    ),
    "nb": make_family_case("count", "nb", "nb(3, 'sqrt')", link="sqrt", family_params={"theta": 3}),
    "tw": make_family_case("count", "tw", "tw(1.3)", family_params={"theta": 1.3}),
    "betar": make_family_case("proportion", "betar", "betar"),
    "scat": make_family_case("normal", "scat", "scat"),
    "scat fixed": make_family_case(
        "normal", "scat", "scat(c(5, 1))", family_params={"theta": (5, 1)}
    ),
    "gaulss": make_family_case(
        "normal", "gaulss", "gaulss", [SIMPLE + " + poly(z, 2)", "s(z, k=4) + u"]
    ),
    "gaulss constant": make_family_case("normal", "gaulss", "gaulss", r_formula=[SIMPLE, "1"]),
    "multinom": make_case(SIMPLE, "kind", "family = multinom(2)", r_formula=[SIMPLE] * 2),
    "multinom k=3": make_case(
        "s(x, k=3)", "kind", "family = multinom(2), optimizer = 'efs'", r_formula=["s(x, k=3)"] * 2
    ),
    "multinom list": make_case([SIMPLE, "z + offset(u)"], "kind", "family = multinom(2)"),
    "bam": make_case(
        "s(x) + te(z, u, k=3) + g", r="gamma = 2", fitter="bam", gamma=2, weights=True
    ),
    "bam poly": make_case("s(x) + poly(z, 2)", r="select = TRUE", fitter="bam", select=True),
    "bam binomial": make_case(SIMPLE, "event", "family = binomial", fitter="bam"),
    "bam nb": make_family_case("count", "nb", "nb", SIMPLE + " + offset(log(u))", fitter="bam"),
}


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(1), TRAIN_ROW_COUNT + 350
    d = pd.DataFrame(
        {
            "x": rng.uniform(0, 6, n),
            "z": rng.uniform(-1, 1, n),
            "u": rng.uniform(0.5, 2, n),
            "body mass": rng.uniform(50, 90, n),
            "g": rng.choice(["c", "a", "b"], n),
            "site": rng.choice([f"s{i}" for i in range(8)], n),
            "dose": rng.choice([1, 2, 5, 10], n),
            "flag": rng.random(n) < 0.5,
            "w": rng.integers(1, 4, n),
        }
    ).round(5)
    eta = np.sin(d.x) + d.z**2 + (d.g == "b") / 2 + np.cos(3 * d.u) / 2 + d.dose / 20
    eta += d.site.str[1].astype(int) / 10 - 1
    mean = np.exp(eta)
    d["normal"] = eta + rng.standard_t(5, n) / 2
    d["event"] = rng.binomial(1, mean / (1 + mean))
    d["kind"] = np.digitize(eta + rng.logistic(size=n), [-0.5, 0.7])
    d["count"] = rng.poisson(rng.gamma(3, mean))
    d["positive"] = rng.gamma(5, mean / 5)
    d["proportion"] = rng.beta(6 * mean, 6)
    return d.round(5)


@pytest.fixture(scope="module")
def reference(table, rscript, tmp_path_factory):
    path = tmp_path_factory.mktemp("formulas") / "table.csv"
    table.rename(columns={"body mass": "mass"}).to_csv(path, index=False)
    start = f"""
        all <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE)
        all <- transform(all, flag = flag == "True", dose_factor = factor(dose))
        d <- head(all, {TRAIN_ROW_COUNT})
        new <- tail(all, -{TRAIN_ROW_COUNT})
    """
    calls = [f"report('{name}', {call}, new)" for name, (*_, call) in CASES.items()]
    script = "\n".join([REPORT, start, *calls]).replace("`body mass`", "mass")
    return read_reports(rscript(script, path))


@pytest.mark.parametrize("name", CASES)
def test_model_matches_mgcv(reference, table, name):
    model, target, has_weights, _ = CASES[name]
    train, new = table[:TRAIN_ROW_COUNT], table[TRAIN_ROW_COUNT:]

    model.fit(train, train[target], train.w if has_weights else None)

    assert_same_fit(model, new, reference[name])
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(new[:1]), predict(new)[:1], rtol=1e-9)


def test_model_matches_mgcv_above_knot_limit(rscript, tmp_path):
    rng, path = np.random.default_rng(2), tmp_path / "long.csv"
    d = pd.DataFrame({"x": rng.lognormal(size=2600), "z": rng.normal(500, 1, 2600)}).round(7)
    d["y"] = (np.log(d.x) + np.sin(2 * d.z) + rng.normal(size=2600)).round(7)
    d.to_csv(path, index=False)
    script = """
        d <- read.csv(commandArgs(TRUE))
        report("long", gam(y ~ s(x, k = 12) + s(z), data = d, method = "REML"), d)
    """

    model = GAMRegressor("s(x, k=12) + s(z)").fit(d, d.y)

    assert_same_fit(model, d, read_reports(rscript(REPORT + script, path))["long"])
    assert "y ~ s(x, k = 12) + s(z)" in model.summary().text
