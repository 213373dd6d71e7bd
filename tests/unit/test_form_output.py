"""The forms and limits of the adaptive rule, in tables, text, reports and studies."""

from html import unescape

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamr
from gamr.search.constraints import ConstraintViolation, ViolationKind

ROW_COUNT = 300
EXPECTED_FORMS = {"dose": "line", "income": "log line", "hour": "smooth", "site": "shrunken"}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.uniform(size=ROW_COUNT),
            "income": rng.lognormal(size=ROW_COUNT),
            "hour": rng.uniform(size=ROW_COUNT),
            "site": rng.choice(list("abcdefgh"), ROW_COUNT),
            "noise": rng.normal(size=ROW_COUNT),
        }
    )
    mean = 2 * X["dose"] + np.log(X["income"]) + np.sin(6 * X["hour"]) + X["site"].isin(["a", "b"])
    return X, mean + rng.normal(0, 0.3, ROW_COUNT)


@pytest.fixture(scope="module")
def search(data):
    return gamr.HybridSearch(random_state=0).fit(*data)


def read_report(search, directory):
    search.report(path := directory / "report.html")
    return unescape(path.read_text(encoding="utf-8"))


def test_terms_have_forms(search):
    assert search.terms_.set_index("feature")["form"].to_dict() == EXPECTED_FORMS


def test_summary_and_report_state_forms_and_limit(search, tmp_path):
    for text in str(search.summary()), read_report(search, tmp_path):
        assert "adaptive rule" in text
        assert "0.04 (0.05 * 4 selected / 5 candidates)" in text
        assert "A line, because there is no strong evidence of curvature" in text
        assert "Shrunken towards no effect, because it has 8 levels." in text


def test_explain_states_form_of_selected_and_excluded_features(search):
    assert "is a line in the logarithm, because" in search.explain("income").sentence
    explanation = search.explain("noise")
    assert "above 0.05" in explanation.sentence  # 0.05 * 5 selected / 5 candidates
    assert "The term noise is a line, because" in explanation.sentence


def test_log_line_effect_is_on_original_scale(search):
    curve = search.model_.partial_effects().dropna(subset="income")
    assert_allclose(np.diff(curve["effect"]) / np.diff(np.log(curve["income"])), 1, atol=0.05)


def test_omitted_variable_check_covers_each_form(search):
    check = gamr.omitted_variable_check(search)
    assert list(check.table["term"]) == list(search.terms_["term"])
    assert (check.rule, check.flagged) == ("adaptive", [])


def test_shrunken_indicator_has_one_label(data):
    X, y = data
    X = X[["dose", "hour"]].assign(dose=X["dose"].mask(np.arange(ROW_COUNT) < 5))
    search = gamr.HybridSearch(missing="indicator", random_state=0).fit(X, y)
    assert "s(dose missing)" in list(search.terms_["term"])
    assert set(search.terms_["term"]) < set(search.model_.contributions(X))


def test_compare_measures_concurvity_of_search_forms():
    # Ten basis functions for each column exceed the limit on so few rows, but lines do not.
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(100, 5)), columns=list("abcde"))
    y = X.sum(axis=1) + rng.normal(0, 0.1, 100)
    table = gamr.compare(X, y, ["HybridSearch", "FullModel"], random_state=0).table
    assert list(table["n_features"]) == [5, 5]
    assert table["n_violators"][0] == 0 < table["n_violators"][1]


def test_group_effect_is_reported_but_is_no_reason(data, tmp_path):
    X, y = data
    groups = np.arange(ROW_COUNT) // 20
    y = y + np.random.default_rng(1).normal(size=15)[groups]
    search = gamr.HybridSearch(random_state=0).fit(X[["dose", "income"]], y, groups=groups)

    report = read_report(search, tmp_path)

    assert "random intercept for groups" in report
    assert "base terms, None" not in report
    assert set(search.model_.reasons(X, n=3).stack().dropna()) == {"dose", "income"}


@pytest.mark.parametrize(
    ("p_value", "expected"),
    [(0.42731, "0.427, above 0.0167"), (0.016671, "0.016671, above 0.016667")],
)
def test_violation_has_the_digits_that_distinguish_value_from_limit(search, p_value, expected):
    term = search.result_.best.terms[0]

    violation = ConstraintViolation(term, ViolationKind.P_VALUE, p_value, 0.05 / 3)

    assert str(violation).endswith(f"has p-value {expected}")
