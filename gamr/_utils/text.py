"""Text formatting for messages and terminal output."""

from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any

lazy import numpy as np

# R's summaries print p-values below machine epsilon as this bound.
MIN_PRINTED_P_VALUE = 2e-16


def escape_control_characters(text: str) -> str:
    """Escape the non-printable characters of ``text``, so that a terminal cannot interpret them."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def format_table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Return one padded line for each of ``rows``. ``alignments`` has "<" or ">" per column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            f"{cell:{alignment}{width}}"
            for cell, alignment, width in zip(row, alignments, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def join_names(names: Sequence[str], limit: int = 8) -> str:
    """Format ``names`` as "a, b and c", replacing those beyond ``limit`` with their count."""
    parts = [*names[:limit], f"{len(names) - limit} more"] if len(names) > limit else list(names)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def format_list(items: Iterable[Any], limit: int = 8) -> str:
    """Join the reprs of ``items``, replacing those beyond ``limit`` with their count."""
    parts = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    suffix = f" and {len(parts) - limit} more" if len(parts) > limit else ""
    return ", ".join(parts[:limit]) + suffix


def format_count(count: int, noun: str) -> str:
    """Format ``count`` with ``noun`` in the singular or the regular plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_interval(values: Iterable[float], number_format: str, missing: str = "") -> str:
    """Format the estimate and two bounds in ``values``; ``missing`` stands for a NaN estimate."""
    estimate, lower, upper = values
    if isnan(estimate):
        return missing
    return f"{estimate:{number_format}} ({lower:{number_format}}, {upper:{number_format}})"


def format_p_value(p_value: float) -> str:
    """Format ``p_value`` as R's summaries do."""
    return f"<{MIN_PRINTED_P_VALUE}" if p_value < MIN_PRINTED_P_VALUE else f"{p_value:.3g}"
