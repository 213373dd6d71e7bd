"""Comparison of category labels that differ in Unicode form, width, whitespace or letter case."""

import re
from collections.abc import Hashable, Sequence
from unicodedata import normalize

import pandas as pd

from gamr.errors import InputError

# Full-width and half-width forms. NFKC of other characters would merge labels such as m² and m2.
_WIDTH_VARIANTS = re.compile(r"[\uff01-\uffee]+")


def normalize_label(label: Hashable, letter_case: str | None) -> str:
    """Return a key that is equal for the spellings of ``label`` under --letter-case."""
    text = _WIDTH_VARIANTS.sub(lambda match: normalize("NFKC", match[0]), str(label))
    key = " ".join(normalize("NFC", text).replace("\0", "").split())
    return key.casefold() if letter_case == "merge" else key


def merge_labels(column: pd.Series, letter_case: str | None) -> pd.Series:
    """Give each category of ``column`` its most frequent spelling, in the normal form NFC.

    Labels that differ only in case raise ``InputError`` if ``letter_case`` is None.
    """
    counts = column.value_counts()
    if counts.max() == 1:  # Identifiers are not categories.
        return column
    labels = [label for label in counts.index[counts > 0] if isinstance(label, str)]
    spellings: dict[str, str] = {}
    replacements = {}
    for label in labels:
        key = normalize_label(label, letter_case or "merge")
        spelling = spellings.setdefault(key, normalize("NFC", label))
        if spelling == label:
            continue
        if letter_case is None and normalize_label(spelling, None) != normalize_label(label, None):
            raise InputError(
                f"Column {column.name!r} has {spelling!r} and {label!r} (row "
                f"{(column == label).idxmax()}), which differ only in letter case. Give "
                "--letter-case merge if they are one category, or --letter-case keep if not."
            )
        replacements[label] = spelling
    if not replacements:
        return column
    merged = column.map(lambda label: replacements.get(label, label))
    return merged.astype("category" if column.dtype == "category" else "str")


def match_levels(
    column: pd.Series, levels: Sequence[Hashable], letter_case: str | None
) -> pd.Series:
    """Return the level that each cell of ``column`` spells, or NaN if there is none."""
    levels_by_text = {normalize_label(level, letter_case): level for level in levels}
    levels_by_text |= {str(level): level for level in levels}
    text = format_column(column)
    matches = {
        cell: levels_by_text.get(cell, levels_by_text.get(normalize_label(cell, letter_case)))
        for cell in text.dropna().unique()
    }
    return text.map(matches).astype("str")


def format_column(column: pd.Series) -> pd.Series:
    """Format a ``column`` of any type as it would appear in a CSV file."""
    text = column.astype("str")
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text
