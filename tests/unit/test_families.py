"""The contract of every discovered family, against R's family objects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

from gamr import InputError
from gamr.data.dataset import validate_dataset
from gamr.model.families import (
    create_classifier_family,
    create_family,
    is_classifier_family,
    resolve_search_family,
    restore_family,
)
from gamr.model.families.registry import load_family_classes

REQUIRED_PARAMETERS = {"Tweedie": (("p", 1.5),), "negbin": (("theta", 3.0),)}
SINGLE_PREDICTOR_FAMILIES = [
    family
    for cls in load_family_classes().values()
    if not (cls.is_multiclass or cls.is_quantile)
    for link in cls.links
    if (family := cls(link, REQUIRED_PARAMETERS.get(cls.name, ()))).predictor_count == 1
    and not family.index_column  # Each member of gfam has its own link.
]


def format_family_id(family):
    return f"{family.name}-{family.link}"


def test_registry_discovers_every_family():
    assert set(load_family_classes()) == {
        *("gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "nb", "tw", "betar"),
        *("quasi", "quasibinomial", "quasipoisson", "scat", "gaulss", "multinom"),
        *("ziplss", "gammals", "gevlss", "gumbls", "shash", "twlss", "mvn", "elf"),
        *("ocat", "ziP", "cox.ph", "cnorm", "clog", "cpois", "bcg", "gfam", "Tweedie", "negbin"),
    }


@pytest.mark.parametrize("family", SINGLE_PREDICTOR_FAMILIES, ids=format_family_id)
def test_inverse_link_and_direction_match_r(family):
    eta = np.linspace(0.1, 2, 5)

    expected = evaluate_r("make_family(family)$linkinv(eta)", family=family.to_r(), eta=eta)

    assert_allclose(family.apply_inverse_link(eta), expected)
    assert (np.sign(np.diff(expected)) == family.direction).all()


@pytest.mark.parametrize(
    "family", [f for f in SINGLE_PREDICTOR_FAMILIES if f.deviance_dual], ids=format_family_id
)
def test_deviance_dual_equals_deviance_at_maximum_likelihood(family):
    is_proportion = family.has_class_probabilities
    y = np.array([0.0, 1, 1, 0, 1]) if is_proportion else np.array([1.0, 4, 2, 7, 3])
    mean = np.full(len(y), y.mean())
    code = "with(make_family(family), mu.eta(linkfun(mu)) / variance(mu))"
    residuals = (y - mean) * evaluate_r(code, family=family.to_r(), mu=mean)

    dual = family.deviance_dual(y, residuals).sum()

    assert dual == pytest.approx(family.compute_deviance({"y": y}, mean))


def test_compute_deviance_is_infinite_for_invalid_mean():
    assert create_family("poisson").compute_deviance({"y": np.ones(2)}, -np.ones(2)) == np.inf


@pytest.mark.parametrize(
    "family", [create_family("SCAT", "log", {"theta": (5, 1)}), create_classifier_family(4)]
)
def test_restore_family_round_trips_stored_fields(family):
    assert restore_family(family.name, family.link, family.parameters) == family


def test_resolve_search_family_infers_family_and_rejects_unsupported():
    X = pd.DataFrame({"x": range(4)})
    labels, numbers = validate_dataset(X, list("abba")), validate_dataset(X, [1, 2, 3, 4])

    family, y = resolve_search_family(labels)

    assert (family.name, y.tolist()) == ("binomial", [0, 1, 1, 0])
    assert resolve_search_family(numbers, "AUTO")[0].name == "gaussian"
    with pytest.raises(InputError, match="no family 'scat'"):
        resolve_search_family(numbers, "scat")


@pytest.mark.parametrize(
    ("name", "has_classes", "expected"),
    [
        ("Multinom", False, True),
        ("auto", True, True),
        ("binomial", False, False),
        ("poisson", True, False),
    ],
)
def test_is_classifier_family(name, has_classes, expected):
    assert is_classifier_family(name, has_classes) == expected
