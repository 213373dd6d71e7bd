"""Resolution of the argument of ``explain``: a column, a pair or a joint term."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product

from gamr._utils.name_matching import list_matching_names
from gamr._utils.text import format_list
from gamr._utils.validation import check_column_names
from gamr.errors import InputError
from gamr.model.interactions import MAX_JOINT_COLUMNS, describe_pair_restriction
from gamr.search.result import SearchResult

NO_INTERACTIONS_MESSAGE = (
    "explain names the pair {!r}, but interactions is 0, so the search has no pairs. Set "
    "interactions (--interactions) to at least 1."
)


@dataclass(frozen=True, slots=True)
class FeatureQuery:
    """One column, the two ``columns`` of a pair or, if ``is_joint``, those of a joint term."""

    columns: tuple[str, ...]
    is_joint: bool = False

    @property
    def is_pair(self) -> bool:
        """Whether it names a pair."""
        return len(self.columns) > 1 and not self.is_joint


def parse_column_group(text: str, column_names: Collection[str]) -> FeatureQuery | None:
    """Return the pair "a:b" or the joint term "a,b" that ``text`` names; None if it is neither."""
    queries = [
        FeatureQuery(columns, is_joint)
        for separator, max_size, is_joint in ((":", 2, False), (",", MAX_JOINT_COLUMNS, True))
        for columns in _list_splits(text, separator, max_size, column_names)
    ]
    if len(queries) > 1:
        raise InputError(
            f"explain names {text!r}, which may mean any of "
            f"{format_list(query.columns for query in queries)}. Reverse the order of its columns, "
            "or pass one of those tuples in Python."
        )
    return queries[0] if queries else None


def parse_query(result: SearchResult, feature: str | Sequence[str]) -> FeatureQuery:
    """Return the columns that ``feature`` names. A column's name takes precedence over a pair's."""
    space = result.space
    column_names = [*space.column_names, *space.excluded_columns]
    if not isinstance(feature, str):
        columns = tuple(map(str, feature))
        check_column_names(columns, column_names, "explain")
        if not 2 <= len(columns) == len(set(columns)):
            raise InputError(f"explain needs a name or different columns, not {feature!r}.")
        return FeatureQuery(columns, is_joint=len(columns) > 2)
    if feature in column_names:
        return FeatureQuery((feature,))
    if feature in space.feature_indices:
        candidate = space.candidates[space.feature_indices[feature]]
        return FeatureQuery(candidate.columns, candidate.is_joint)
    if (query := parse_column_group(feature, column_names)) is None:
        first, separator, second = feature.partition(":")
        if separator and first != second and {first, second} & set(column_names):
            check_column_names([first, second], column_names, "explain")
        check_column_names([feature], column_names, "explain")
    assert query is not None
    return query


def find_candidate(result: SearchResult, query: FeatureQuery) -> int | None:
    """Return the index of the candidate for ``query``, or None if there is none.

    A joint term stands for its columns and their pairs if it is selected or the user's.
    """
    space, columns = result.space, set(query.columns)
    for index, candidate in enumerate(space.candidates):
        is_active = index in result.best.subset or not candidate.is_interaction
        if candidate.is_joint and is_active and columns <= set(candidate.columns):
            return index
    matches = [
        index
        for index, candidate in enumerate(space.candidates)
        if columns == set(candidate.columns) and (candidate.is_joint or not query.is_joint)
    ]
    return matches[0] if matches else None


def find_pair_exclusion(result: SearchResult, columns: Sequence[str]) -> str | None:
    """Return why the screening cannot consider the pair ``columns``; None if it can."""
    space = result.space
    for name in columns:
        if exclusion := space.excluded_columns.get(name):
            return f"{name} is not a candidate ({exclusion})"
        [index] = space.find_subset([name])
        candidate = space.candidates[index]
        if candidate.is_joint:
            return f"{name} is in the joint term {candidate.name}"
        if name in result.config.treatment:
            return f"{name} is a treatment, which must have a single effect"
        if restriction := describe_pair_restriction(candidate.terms[0]):
            return f"{name} cannot be in a pair ({restriction})"
    return None


def add_pair_candidate(result: SearchResult, columns: Sequence[str]) -> SearchResult:
    """Return ``result`` with the pair ``columns`` in its space, and only its best evaluation."""
    space, best = result.space, result.best
    pair = space.get_columns(space.find_subset(columns))
    space = space.compose(replace(space.composition, pairs=(*space.composition.pairs, pair)))
    best = replace(best, subset=space.find_subset(best.features))
    return replace(result, space=space, evaluations=(best,) if best.terms else ())


def _list_splits(
    text: str, separator: str, max_size: int, column_names: Collection[str]
) -> list[tuple[str, ...]]:
    """Return each way to split ``text`` into 2 to ``max_size`` different ``column_names``."""
    positions = [index for index, character in enumerate(text) if character == separator]
    splits: list[tuple[str, ...]] = []
    for size in range(2, max_size + 1):
        for cuts in combinations(positions, size - 1):
            parts = (text[start + 1 : stop] for start, stop in pairwise((-1, *cuts, len(text))))
            splits += product(*(list_matching_names(column_names, part) for part in parts))
    return [columns for columns in splits if len(set(columns)) == len(columns)]
