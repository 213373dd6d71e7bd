"""Row chunks that bound the memory of matrix computations."""

from collections.abc import Iterator

# A chunk of float64 values then takes at most 32 MB.
MAX_CHUNK_CELLS = 4_000_000


def iter_row_chunks(row_count: int, column_count: int) -> Iterator[slice]:
    """Yield consecutive slices of ``row_count`` rows, each of ``column_count`` values.

    A slice covers at most ``MAX_CHUNK_CELLS`` values, but always at least one row.
    """
    chunk_size = max(MAX_CHUNK_CELLS // max(column_count, 1), 1)
    for start in range(0, row_count, chunk_size):
        yield slice(start, min(start + chunk_size, row_count))
