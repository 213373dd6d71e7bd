"""Searches with ordinal, multi-class, zero-inflated, proportion and quasi families."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, xlogy
from scipy.stats import beta

import gamr
from gamr import ExactSearch, HybridSearch, InputError
from tests.planted_families import (
    CAUSES,
    FAMILY_BY_KIND,
    find_best_by_brute_force,
    make_planted_data,
)

KINDS = list(FAMILY_BY_KIND)
OPTIONS = {"k": 5, "grow_k": False, "random_state": 0}


@pytest.mark.parametrize("kind", KINDS)
def test_exact_search_recovers_causes_and_equals_brute_force(kind):
    X, y, weights = make_planted_data(kind, 1)
    search = ExactSearch(family=FAMILY_BY_KIND[kind], **OPTIONS)
    search.fit(X[[*CAUSES, "line_decoy"]], y, weights)
    assert search.selected_ == CAUSES
    assert search.proven_
    expected = find_best_by_brute_force(search.result_)
    assert (search.selected_, search.score_) == (list(expected.features), expected.score)


def test_multiclass_score_and_predictions(tmp_path):
    X, y, _ = make_planted_data("multiclass", 1)
    search = HybridSearch(rule="paper", holdout=0.3, **OPTIONS).fit(X, y)
    assert (search.family_, search.selected_) == ("multinom", CAUSES)
    probabilities, counts = search.predict_proba(X), np.unique(y, return_counts=True)[1]
    assert (search.predict(X) == search.classes_[probabilities.argmax(axis=1)]).all()
    log_likelihood = np.log(probabilities[y[:, None] == search.classes_]).sum()
    change = 2 * (xlogy(counts, counts / len(y)).sum() - log_likelihood)
    expected = 1 - np.exp((change + search.terms_["edf"].sum()) / len(y))
    assert search.score_ == pytest.approx(expected, abs=1e-4)
    assert 0.2 < search.holdout_score_ < 0.7
    assert "line" in search.explain("line_decoy").sentence
    search.report(tmp_path / "report.html")


def test_multiclass_p_value_does_not_depend_on_reference_class():
    X, y, _ = make_planted_data("multiclass", 1)
    p_values = [
        HybridSearch(**OPTIONS).fit(X[["line"]] > 0, pd.Categorical(y, order)).terms_["p_value"]
        for order in (["a", "b", "c"], ["b", "c", "a"])
    ]
    assert p_values[0].item() == pytest.approx(p_values[1].item(), rel=0.01, abs=0)


def test_beta_score_is_the_likelihood_ratio_to_the_null_model():
    X, y, _ = make_planted_data("beta", 1)
    search = HybridSearch(family="betar", rule="paper", **OPTIONS).fit(X[CAUSES], y)
    mean, precision = search.predict(X), search.model_.family_params_["theta"]
    log_likelihood = beta.logpdf(y, mean * precision, (1 - mean) * precision).sum()
    null_log_likelihood = beta.logpdf(y, *beta.fit(y, floc=0, fscale=1)).sum()
    change = 2 * (null_log_likelihood - log_likelihood) + search.terms_["edf"].sum()
    assert search.score_ == pytest.approx(1 - np.exp(change / len(y)), abs=1e-4)


def test_overdispersed_proportions_use_quasibinomial():
    X, y, trials = make_planted_data("trials", 1)
    search = HybridSearch(family="binomial", **OPTIONS).fit(X, y, trials)
    assert search.model_.family == "quasibinomial"
    assert not hasattr(search, "classes_")


def test_binomial_proportions_keep_their_family_when_saved(tmp_path):
    X, _, trials = make_planted_data("trials", 1)
    y = np.random.default_rng(0).binomial(trials, expit(X["line"])) / trials
    search = HybridSearch(family="binomial", **OPTIONS).fit(X[["line"]], y, trials)
    search.model_.save(tmp_path / "model.gamr")
    loaded = gamr.load(tmp_path / "model.gamr")
    assert loaded.family == "binomial"
    assert loaded.predict(X) == pytest.approx(expit(X["line"]), abs=0.03)


def test_ordinal_search_resumes_with_its_cut_points(tmp_path):
    X, y, _ = make_planted_data("ordinal", 1)
    search = HybridSearch(family="ocat", checkpoint=tmp_path / "job", **OPTIONS)
    expected = search.fit(X[CAUSES], y).result_.best
    assert len(expected.dispersion.theta) == 2
    assert search.fit(X[CAUSES], y).result_.best.dispersion == expected.dispersion


def test_unsupported_uses_of_classes_are_refused():
    X, y, _ = make_planted_data("multiclass", 1)
    with pytest.raises(InputError, match=r"comparison or a map cannot use.*multinom"):
        gamr.compare(X, y)
    with pytest.raises(InputError, match="cannot use fitter='bam'"):
        HybridSearch(fitter="bam").fit(X, y)
    with pytest.raises(InputError, match="ignores weights"):
        HybridSearch().fit(X, y, np.arange(1, len(y) + 1))
