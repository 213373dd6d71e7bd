"""The groups of links that families accept, under R's names. The first of each is R's default."""

REAL_LINKS = ("identity", "log", "inverse")
COUNT_LINKS = ("log", "identity", "sqrt")
PROPORTION_LINKS = ("logit", "probit", "cloglog", "cauchit")
