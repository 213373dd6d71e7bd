"""Quasi-likelihood with the Poisson variance function."""

from gamr.model.families.links import COUNT_LINKS
from gamr.model.families.poisson import Poisson
from gamr.model.families.quasi import QuasiLikelihood
from gamr.model.families.support import NON_NEGATIVE


class QuasiPoisson(QuasiLikelihood):
    """A non-negative target whose variance is proportional to its mean."""

    name = "quasipoisson"
    links = COUNT_LINKS
    support = NON_NEGATIVE
    can_separate = True
    deviance_duals = Poisson.deviance_duals
