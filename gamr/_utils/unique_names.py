"""Names for the user's columns in a table that has columns of its own."""

from collections.abc import Collection, Iterable


def map_unique_names(names: Iterable[str], reserved: Collection[str]) -> dict[str, str]:
    """Map each of ``names`` to a unique name outside ``reserved``, by appending underscores."""
    mapping = {name: name for name in names}
    for name in [name for name in mapping if name in reserved]:
        while mapping[name] in reserved or list(mapping.values()).count(mapping[name]) > 1:
            mapping[name] += "_"
    return mapping
