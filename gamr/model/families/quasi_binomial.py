"""Quasi-likelihood with the binomial variance function."""

from gamr.model.families.binomial import Binomial
from gamr.model.families.links import PROPORTION_LINKS
from gamr.model.families.quasi import QuasiLikelihood
from gamr.model.families.support import UNIT_INTERVAL


class QuasiBinomial(QuasiLikelihood):
    """A proportion with an estimated scale."""

    name = "quasibinomial"
    links = (*PROPORTION_LINKS, "log")
    support = UNIT_INTERVAL
    has_class_probabilities = True
    can_separate = True
    deviance_duals = Binomial.deviance_duals
    accepts_trials = True
