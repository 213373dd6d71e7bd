"""The adaptive rule against tests/adaptive_rule.R, which states it again in plain R."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from gamr._execution.runner import TaskRunner
from gamr.data.columns import replace_aliases
from gamr.data.dataset import validate_dataset
from gamr.search.api import run_search
from gamr.search.config import ModelOptions, SearchConfig
from gamr.search.context import SearchContext


def generate_problem(case):
    """Return a table whose four columns need different forms, and its family and link."""
    rng = np.random.default_rng(sum(map(ord, case)))
    row_count = 150 if case == "few rows" else 400
    u, z = rng.uniform(size=row_count), rng.normal(size=row_count)
    level = rng.integers(7, size=row_count)
    X = pd.DataFrame(
        {
            "curve": u,
            "skewed": np.exp(z),
            "site": np.array(list("abcdefg"))[level],
            "other": u + rng.normal(0, 0.35, row_count),
        }
    )
    eta = np.sin(5 * u) + 0.5 * z + rng.normal(0, 0.5, 7)[level]
    noise, family, link = rng.normal(0, 0.4, row_count), "gaussian", "identity"
    match case:
        case "few rows":
            y = 6 * (u - 0.5) ** 2 + 0.5 * z + noise
        case "wiggly":
            y = np.sin(35 * u) + eta + noise
            X["other"] = (np.arange(row_count) < 5) * 3.0
        case "overlap":
            X["skewed"] = np.cos(14 * u) + rng.normal(0, 0.3, row_count)
            y = 8 * (u - 0.5) ** 2 + X.skewed + noise
        case "binomial":
            y, family, link = rng.binomial(1, expit(2 * eta)), case, "logit"
            X["other"] = np.where(np.arange(row_count) < 12, "rare", np.where(z > 0, "p", "q"))
        case "poisson":
            y, family, link = rng.poisson(np.exp(eta + noise)), case, "log"
            X["skewed"] = (X.skewed - np.exp(-1.5)).clip(0)
        case "Gamma":
            y, family, link = rng.gamma(4, np.exp(eta) / 4), case, "log"
    return X, y, family, link


# What each case is there to cover, as R writes it.
EXPECTED_TERMS = {
    "few rows": ["s(curve, k = 4)", "log(pmax(skewed, "],
    "wiggly": ["s(curve, k = 20)", 's(other, bs = "re")'],
    "overlap": ["s(curve, k = 4)"],
    "binomial": ['s(site, bs = "re")', 's(other, bs = "re")'],
    "poisson": ["log(pmax(skewed, 0) + "],
    "Gamma": ["s(curve, k = 10)", "; other"],
}


@pytest.mark.parametrize("case", EXPECTED_TERMS)
def test_every_subset_matches_plain_r(case, rscript, checkout, tmp_path):
    X, y, family, link = generate_problem(case)
    X.assign(y=y).to_csv(path := tmp_path / "data.csv", index=False)
    output = rscript(checkout / "tests" / "adaptive_rule.R", path, family, link)
    expected = pd.read_csv(StringIO(output))
    expected_terms = max(expected.terms, key=len)
    assert all(text in expected_terms for text in EXPECTED_TERMS[case]), expected_terms

    config = SearchConfig(model=ModelOptions(family, link), random_state=0, rule="adaptive")
    result = run_search(validate_dataset(X, y), config.with_options(exact=True), TaskRunner())
    assert result.proven
    assert result.selected == expected.features[0].split()

    space = result.space
    terms = [candidate.terms[0] for candidate in space.candidates]
    texts = "; ".join(term.format_for_r(term.resolve_k(0)) for term in terms)
    assert replace_aliases(texts, space.data.columns) == expected_terms
    context = SearchContext(space, config, evaluations=result.evaluations)
    evaluations = context.evaluate_subsets(space.find_subset(f.split()) for f in expected.features)
    for evaluation, row in zip(evaluations, expected.itertuples(), strict=True):
        assert evaluation.score == pytest.approx(row.score, abs=1e-5)
        assert evaluation.get_max_concurvity("worst") == pytest.approx(row.worst, abs=1e-6)
        p_value = max(term.p_value for term in evaluation.terms)
        assert p_value == pytest.approx(row.p_value, abs=2e-3)
        assert config.constraints.is_feasible(evaluation) == row.feasible
