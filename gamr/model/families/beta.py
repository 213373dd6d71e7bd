"""The beta distribution."""

from gamr.model.families.base import Family
from gamr.model.families.links import PROPORTION_LINKS
from gamr.model.families.support import UNIT_INTERVAL


class Beta(Family):
    """A continuous proportion."""

    name = "betar"
    links = PROPORTION_LINKS
    parameter_names = ("theta", "eps")
    support = UNIT_INTERVAL
    has_known_scale = True
    has_theta = True
    supports_search = True
    has_likelihood_score = True
    theta_names = ("precision",)
