"""Overrides for the format detection of the table reader."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The values of the reading options, which ``options/reading.py`` describes.

    A format setting of None is detected from the content.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    date_order: str | None = None
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    letter_case: str | None = None

    @property
    def candidate_date_orders(self) -> list[str]:
        """The orders to try for an all-numeric date that does not start with a 4-digit year."""
        return [self.date_order] if self.date_order else ["dmy", "mdy"]
