"""The binomial distribution."""

from collections.abc import Mapping
from typing import ClassVar

lazy from scipy.special import entr

from gamr.model.families.base import ComparisonMetric, DevianceDual, Family, WeightType
from gamr.model.families.links import PROPORTION_LINKS
from gamr.model.families.support import UNIT_INTERVAL


class Binomial(Family):
    """Two classes, or a proportion whose weight is its number of trials."""

    name = "binomial"
    links = (*PROPORTION_LINKS, "log")
    support = UNIT_INTERVAL
    weight_type = WeightType.TRIALS
    has_known_scale = True
    has_class_probabilities = True
    accepts_trials = True
    is_binary = True
    supports_search = True
    can_separate = True
    deviance_duals: ClassVar[Mapping[str, DevianceDual]] = {
        "logit": lambda y, r: 2 * (entr(y - r) + entr(1 - y + r)),
    }
    comparison_metric = ComparisonMetric.AUC
    glmnet_family = "binomial"
    mboost_family = "Binomial"
    intercept_family = "quasibinomial"


class BinomialProportion(Binomial):
    """The binomial family in a search whose target is a proportion instead of two classes."""

    is_binary = False
    has_trials = True
    quasi_family_name = "quasibinomial"
    comparison_metric = ComparisonMetric.DEVIANCE_EXPLAINED
