"""The methods that start from the full GAM, against the references and plain R."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gamr import GamrWarning, InputError
from gamr.selection import (
    DoublePenalty,
    FullModel,
    Garrote,
    ModifiedBackfitting,
    ShrinkageSmooth,
    Stepwise,
)

TARGETS = {"concrete": "CompressiveStrength", "simulated": "Y"}
METHODS = [Stepwise, DoublePenalty, ShrinkageSmooth, Garrote, ModifiedBackfitting]
R_PREAMBLE = """
    library(mgcv)
    d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    family <- get(commandArgs(TRUE)[2])()
    fit <- function(f, ...) gam(f, family, d, weights = w, method = "REML", ...)
    print_numbers <- function(x) cat(sprintf("%.17g", x))
"""

parametrize_datasets = pytest.mark.parametrize("name", TARGETS)
parametrize_families = pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "nb"])
pytestmark = pytest.mark.filterwarnings("ignore:The model extrapolates")


@pytest.fixture(scope="module")
def reference_results(shared):
    return json.loads((shared / "reference" / "peer_results.json").read_text())


@pytest.fixture
def reference_scorer(shared, name):
    """A function that fits a method to a reference dataset and returns its test cor²."""

    def score_method(method):
        train, test = (pd.read_csv(shared / "data" / f"{name}_{p}.csv") for p in ("train", "test"))
        y = train.pop(TARGETS[name])
        return np.corrcoef(method.fit(train, y).predict(test), test[TARGETS[name]])[0, 1] ** 2

    return score_method


def make_mixed_data(family, n=240):
    """Return mixed-type columns (three informative), a target, weights and an offset."""
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"x": rng.random(n), "g": rng.choice(list("abc"), n), "noise": rng.random(n)})
    X["flag"], X["h"] = rng.integers(0, 2, n), rng.choice(list("uvw"), n)
    offset = rng.normal(0, 0.4, n)
    eta = np.sin(6 * X["x"]) + 1.2 * (X["g"] == "b") - X["flag"] + offset
    y = {
        "gaussian": rng.normal(eta, 0.5),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-1.5 * eta))),
        "poisson": rng.poisson(2 * np.exp(eta)),
        "nb": rng.negative_binomial(3, 3 / (3 + 2 * np.exp(eta))),
    }[family]
    return X, y, rng.integers(1, 3, n), offset


def predict_mean(method, X, offset=None):
    if method.family_ == "binomial":
        return method.predict_proba(X, offset)[:, 1]
    return method.predict(X, offset)


@pytest.fixture
def r_comparison(rscript, tmp_path, family):
    """A function that returns a method's fitted values and the output of R code."""

    def fit_both(method, code, *attributes):
        X, y, weights, offset = make_mixed_data(family)
        method.set_params(family=family, random_state=0).fit(X, y, weights, offset)
        X.assign(y=y, w=weights, o=offset).to_csv(tmp_path / "d.csv", index=False)
        fitted_values = (getattr(method, name) for name in attributes)
        printed = rscript(R_PREAMBLE + code, tmp_path / "d.csv", family, *fitted_values)
        return predict_mean(method, X, offset), np.array(printed.split(), dtype=float)

    return fit_both


@parametrize_datasets
@pytest.mark.parametrize(
    ("key", "method"),
    [
        ("full", FullModel()),
        ("stepwise_p_value", Stepwise()),
        ("stepwise_adjusted_r2", Stepwise(criterion="adjusted_r2")),
        ("double_penalty", DoublePenalty()),
        ("shrinkage", ShrinkageSmooth()),
    ],
)
def test_mgcv_methods_match_reference(reference_results, reference_scorer, name, key, method):
    expected = reference_results["packages"][key][name]

    assert reference_scorer(method) == pytest.approx(expected["test_cor2"], abs=1e-5)

    assert (method.selected_, method.fitter_) == (expected["selected"], "gam")
    if key == "stepwise_p_value":
        assert method.dropped_ == expected["dropped_in_order"]
    if key == "stepwise_adjusted_r2":
        assert method.score_ == pytest.approx(expected["train_score"], abs=1e-6)
    if key in ("double_penalty", "shrinkage"):
        assert method.edf_.to_dict() == pytest.approx(expected["edf"], abs=1e-3)


@parametrize_datasets
@pytest.mark.parametrize("criterion", ["aicc", "bic"])
def test_backfitting_matches_prototype(reference_results, reference_scorer, name, criterion):
    runs = reference_results["specification_prototypes"]["backfitting"][name]
    (expected,) = (r for r in runs if r["criterion"] == criterion and not r["reversed_columns"])
    method = ModifiedBackfitting(criterion=criterion)

    assert reference_scorer(method) == pytest.approx(expected["test_cor2"], abs=1e-5)

    assert method.df_.to_dict() == expected["df"]
    assert method.criterion_value_ == pytest.approx(expected["value"], abs=0.01)
    assert method.n_sweeps_ == expected["sweeps"]


@parametrize_datasets
def test_garrote_selection_matches_a_prototype_seed(reference_results, reference_scorer, name):
    runs = [run["min"] for run in reference_results["specification_prototypes"]["garrote"][name]]
    method = Garrote(random_state=0)

    assert reference_scorer(method) == pytest.approx(runs[0]["test_cor2"], abs=2e-3)

    assert method.selected_ in [run["selected"] for run in runs]


@parametrize_families
def test_garrote_minimizes_penalized_deviance(r_comparison):
    """The expected values come from nlminb, which is independent of glmnet."""
    method = Garrote(cv=3, rule="one_se")
    fitted, expected = r_comparison(
        method,
        """
        m <- fit(y ~ s(x) + g + s(noise) + flag + h + offset(o))
        terms <- predict(m, type = "terms")[, c("s(x)", "g", "s(noise)", "flag", "h")]
        mu <- function(b) m$family$linkinv(b[1] + drop(terms %*% b[-1]) + d$o)
        loss <- function(b) {
          sum(m$family$dev.resids(d$y, mu(b), d$w)) / (2 * sum(d$w)) +
            as.numeric(commandArgs(TRUE)[3]) * sum(b[-1])
        }
        b <- nlminb(rep(0.5, 6), loss, lower = c(-Inf, rep(0, 5)))$par
        print_numbers(c(b[-1], mu(b)))""",
        "penalty_",
    )

    assert_allclose(method.weights_, expected[:5], atol=2e-3)
    assert_allclose(fitted, expected[5:], rtol=3e-3, atol=1e-3)
    assert method.selected_ == list(method.weights_.index[expected[:5] > 0])
    assert {"x", "g"} <= set(method.selected_) <= {"x", "g", "flag"}


@pytest.mark.parametrize("family", ["binomial", "nb"])
def test_double_penalty_uses_random_effects_for_parametric_terms(r_comparison):
    method = DoublePenalty()
    fitted, expected = r_comparison(
        method,
        """
        m <- fit(
          y ~ s(g, bs = "re") + s(flag, bs = "re") + s(h, bs = "re") + s(x) + s(noise) + offset(o),
          select = TRUE
        )
        print_numbers(c(summary(m)$edf, fitted(m)))""",
    )

    assert_allclose(method.edf_[["g", "flag", "h", "x", "noise"]], expected[:5], atol=1e-4)
    assert_allclose(fitted, expected[5:], rtol=1e-5)


@pytest.mark.parametrize("family", ["poisson"])
def test_stepwise_tests_factor_levels_jointly(r_comparison):
    method = Stepwise()
    fitted, expected = r_comparison(
        method,
        """
        full <- summary(fit(y ~ s(x) + g + s(noise) + flag + h + offset(o)))
        reduced <- fit(y ~ s(x) + g + flag + offset(o))
        print_numbers(c(max(full$pTerms.pv, full$s.pv), fitted(reduced)))""",
    )

    assert sorted(method.dropped_) == ["h", "noise"]
    assert method.steps_["p_value"][0] == pytest.approx(expected[0], rel=1e-4)
    assert_allclose(fitted, expected[1:], rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_backfitting_on_factors_matches_stepwise_bic_glm(rscript, tmp_path, family):
    X, y, weights, offset = make_mixed_data(family)
    X.assign(y=y, w=weights, o=offset).to_csv(tmp_path / "d.csv", index=False)
    code = """
        d <- read.csv(commandArgs(TRUE)[1])
        full <- glm(y ~ h + g + flag + offset(o), commandArgs(TRUE)[2], d, w)
        best <- step(full, k = log(nrow(d)), trace = 0)
        cat(as.numeric(c("h", "g", "flag") %in% labels(terms(best))), fitted(best))"""
    expected = np.array(rscript(code, tmp_path / "d.csv", family).split(), dtype=float)

    method = ModifiedBackfitting(family=family, criterion="bic")
    method.fit(X[["h", "g", "flag"]], y, weights, offset)

    assert_allclose(method.df_, expected[:3] * [2, 2, 1])
    fitted = predict_mean(method, X[method.selected_], offset)
    assert_allclose(fitted, expected[3:], rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize("cls", METHODS)
def test_bam_matches_gam_with_shifted_origin_and_reordered_levels(cls):
    X, y, weights, offset = make_mixed_data("nb")
    X = X[["x", "g", "flag"]]
    transformed = X.assign(
        flag=1e9 + X["flag"], g=pd.Categorical(X["g"], list("cab"), ordered=True)
    )

    plain = cls(family="nb", random_state=0).fit(X, y, weights, offset)
    other = cls(family="nb", random_state=0, fitter="bam").fit(transformed, y, weights, offset)

    assert (other.fitter_, other.selected_) == ("bam", ["x", "g", "flag"])
    assert_allclose(other.predict(transformed, offset), plain.predict(X, offset), rtol=0.05)


@pytest.mark.parametrize(
    "method", [*(cls() for cls in METHODS), Stepwise(criterion="adjusted_r2")], ids=repr
)
@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
def test_null_feature_gives_intercept_only_model(method):
    X = pd.DataFrame({"x": np.tile(np.arange(20.0), 2)})
    y = np.repeat([1.0, 4.0], 20) + np.r_[np.cos(X["x"][:20]), -np.cos(X["x"][:20])]

    method.set_params(random_state=0).fit(X, y)

    assert method.selected_ == []
    assert_allclose(method.predict(X), 2.5)


@pytest.mark.parametrize("cls", METHODS)
@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
def test_gam_method_handles_collinear_columns(cls):
    X, y, _, offset = make_mixed_data("gaussian", n=120)
    X = X[["x", "g", "flag"]].assign(twice=2 * X["x"], is_b=X["g"] == "b")

    assert cls(random_state=0).fit(X, y - offset).score(X, y - offset) > 0.7


def test_backfitting_warns_when_not_converged():
    X, y, _, _ = make_mixed_data("gaussian")
    with pytest.warns(GamrWarning, match="did not converge within max_sweeps=1,"):
        assert not ModifiedBackfitting(max_sweeps=1).fit(X, y).converged_


@pytest.mark.parametrize(
    ("method", "n", "message"),
    [
        (Stepwise(criterion="aic"), 60, "criterion must be"),
        (Stepwise(alpha=5), 60, "alpha must be"),
        (DoublePenalty(min_edf=-1), 60, "min_edf must be"),
        (ShrinkageSmooth(fitter="lm"), 60, "fitter must be"),
        (Garrote(rule="max"), 60, "rule must be"),
        (ModifiedBackfitting(criterion="gcv"), 60, "criterion must be"),
        (ModifiedBackfitting(max_sweeps=0), 60, "max_sweeps must be"),
        (FullModel(), 20, "24 coefficients for 20 rows"),
    ],
)
def test_gam_method_rejects_invalid_input(method, n, message):
    X, y, _, _ = make_mixed_data("gaussian", n)
    with pytest.raises(InputError, match=message):
        method.fit(X, y)
