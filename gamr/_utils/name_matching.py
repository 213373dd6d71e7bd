"""Name lookup that ignores case, whitespace and Unicode normalization form."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable

lazy import pandas as pd

from gamr.errors import InputError


def find_column(frame: pd.DataFrame, name: str) -> str:
    """Return the column of ``frame`` that matches ``name``, as in `find_name`."""
    return find_name(frame.columns, name, kind="column")


def find_name(names: Iterable[str], name: str, kind: str) -> str:
    """Return the exact match for ``name`` in ``names``, or else the only normalized match.

    ``kind`` is the noun for a name in the error message.
    """
    normalized = {candidate: _normalize_name(candidate) for candidate in names}
    query, matches = _normalize_name(name), list_matching_names(normalized, name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{name!r} matches each of the {kind}s {matches}. Use the exact name.")
    close_keys = difflib.get_close_matches(query, normalized.values(), n=3, cutoff=0)
    nearest = [
        candidate for key in close_keys for candidate in normalized if normalized[candidate] == key
    ]
    suggestions = ", ".join(map(repr, dict.fromkeys(nearest)))
    raise InputError(f"There is no {kind} {name!r}. The nearest names are {suggestions}.")


def list_matching_names(names: Collection[str], name: str) -> list[str]:
    """Return the exact match for ``name`` in ``names``, or else every normalized match."""
    if name in names:
        return [name]
    query = _normalize_name(name)
    return [candidate for candidate in names if _normalize_name(candidate) == query]


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
