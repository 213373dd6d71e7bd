"""The terms that count towards the concurvity of a candidate, under each ``concurvity_scope``."""

from gamr.model.terms import SizedTerms, TermRole

ALL_TERMS = "all"
CANDIDATES = "candidates"
# A random effect never counts: it spans every column that is constant within its groups.
IGNORED_ROLES = {ALL_TERMS: (TermRole.RANDOM,), CANDIDATES: (TermRole.RANDOM, TermRole.BASE)}
SCOPES = tuple(IGNORED_ROLES)


def is_in_scope(role: TermRole, scope: str) -> bool:
    """Return whether a term with ``role`` counts towards concurvity under ``scope``."""
    return role not in IGNORED_ROLES[scope]


def select_terms_in_scope(sized_terms: SizedTerms, scope: str) -> SizedTerms:
    """Return those of ``sized_terms`` that count towards concurvity under ``scope``."""
    ignored_roles = IGNORED_ROLES[scope]
    return tuple(sized for sized in sized_terms if sized[0].role not in ignored_roles)
