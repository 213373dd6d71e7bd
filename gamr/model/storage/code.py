"""The allow-list for R code in a model file: that of `grammar`, applied to compiled formulas.

These checks need no R, so a file is rejected before R receives any part of it.
"""

import re
from typing import NoReturn

from gamr.data.columns import ALIAS
from gamr.data.series import SERIES_COLUMNS
from gamr.model.formula.grammar import ALLOWED_FUNCTIONS, BASIS_FUNCTIONS, SMOOTH_OPTIONS

# R writes a constant that is a matrix or has names with structure(), and the penalty of an
# automatic interaction has diag().
FUNCTIONS = frozenset([*ALLOWED_FUNCTIONS, *BASIS_FUNCTIONS.values(), "~", "structure", "diag"])
# Any other argument of structure() could be a class, and so select a function.
STRUCTURE_KEYWORDS = frozenset(["dim", "dimnames", "names", "by", *SMOOTH_OPTIONS])
# Besides the aliases of columns: gamr's own columns, and R's constants.
VARIABLES = frozenset([
    "y", ".weights", ".offset", *SERIES_COLUMNS,
    "TRUE", "FALSE", "NULL", "Inf", "NaN", "NA", "NA_integer_", "NA_real_", "NA_character_",
])  # fmt: skip
# The columns that model.frame() makes from arguments of the fit.
ARGUMENT_COLUMNS = frozenset(["(weights)", "(offset)", "(AR.start)"])
# There is no token for an assignment, a comment, a raw string, a bracket or "::" by itself. R calls
# the function that a string names if a parenthesis follows it.
TOKEN = re.compile(
    r"""
    [ \n]+
    | (?: "(?:[^"\\\0]|\\.)*+" ) (?![ \n]*\()
    | (?P<keyword> (?!\d)[\w.]++ | `(?:[^`\\\0]|\\.)++` ) [ ]*=(?!=)
    | objects\$[\w.]++ (?!")
    | [0-9]++ (?:\.[0-9]*+)? (?:e[+-]?[0-9]++)? [Li]? (?![\w.])
    | (?P<name> (?:splines::)?[\w.]++ )
    | %% | %/% | %in% | [<>=!]= | <(?![-<]) | -(?!>) | :(?![:=]) | [>+*/^&|!~(),]
    """,
    re.VERBOSE,
)
# The length to which an error message shortens the content of a file.
MAX_EXCERPT_LENGTH = 80


class UnsafeContentError(ValueError):
    """A model holds something that R could run, and that no fit produces."""


def reject_content(description: str, content: object) -> NoReturn:
    """Raise UnsafeContentError for ``content``, whose role is ``description``."""
    raise UnsafeContentError(f"{description} {ascii(content)[:MAX_EXCERPT_LENGTH]}")


def is_variable(name: str) -> bool:
    """Return whether a compiled formula may read the variable ``name``."""
    return name in VARIABLES or ALIAS.fullmatch(name) is not None


def check_code(text: str) -> None:
    """Raise UnsafeContentError unless each token of the R code ``text`` is on the allow-list."""
    offset, names, keywords = 0, set(), set()
    while offset < len(text):
        if (token := TOKEN.match(text, offset)) is None:
            reject_content("the code", text[offset:])
        names.add(token["name"])
        keywords.add(token["keyword"])
        offset = token.end()
    for name in filter(None, names):
        if not (name in FUNCTIONS or is_variable(name)):
            reject_content("the name", name)
    if "structure" in names:
        check_structure_keywords(set(filter(None, keywords)))


def check_variable(text: str) -> None:
    """Raise UnsafeContentError unless ``text`` can be the name of a column in a model frame."""
    if text in ARGUMENT_COLUMNS:
        return
    check_code(text)
    # An RDS export replaces each alias by the column's name, which could end the quotation.
    if any(token[0][0] in '"`' and ALIAS.search(token[0]) for token in TOKEN.finditer(text)):
        reject_content("a quoted alias in", text)


def check_structure_keywords(keywords: set[str]) -> None:
    """Raise UnsafeContentError unless code that calls structure() may have ``keywords``."""
    if unknown_keywords := keywords - STRUCTURE_KEYWORDS:
        reject_content("the attribute", min(unknown_keywords))
