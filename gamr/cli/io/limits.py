"""Size limits of an input file, which are checked before the memory is allocated."""

from gamr.errors import InputError

# A file is read into memory in full.
MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 16_384  # Excel's limit.
_BYTES_PER_CELL = 8


def check_size(byte_count: int) -> None:
    """Raise ``InputError`` if ``byte_count`` exceeds ``MAX_BYTES``."""
    if byte_count > MAX_BYTES:
        raise InputError(
            f"The file has or unpacks to at least {byte_count / 1e9:,.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. Save fewer rows or columns."
        )


def check_shape(row_count: int, column_count: int) -> None:
    """Raise ``InputError`` if a table of this shape exceeds ``MAX_COLUMNS`` or ``MAX_BYTES``."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"A row has {column_count:,} cells, and the limit is {MAX_COLUMNS:,} columns."
        )
    check_size(_BYTES_PER_CELL * row_count * column_count)
