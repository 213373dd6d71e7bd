"""The checks of ``joint`` against the data and the other parameters of a search."""

from gamr._utils.validation import check_column_names
from gamr.errors import InputError
from gamr.model.interactions import describe_joint_restriction
from gamr.search.config import SearchConfig
from gamr.search.space import SearchSpace


def check_joint_terms(space: SearchSpace, config: SearchConfig) -> None:
    """Raise InputError unless each group in ``config.joint`` can be one candidate of ``space``."""
    if config.joint and config.treatment:
        raise InputError(
            "A search cannot have both treatment and joint: the penalty of a joint term would "
            "leave confounding in the treatment's effect. Omit joint, or put the surface in base."
        )
    for columns in config.joint:
        check_column_names(columns, [*space.feature_names, *space.excluded_columns], "joint")
        for name in columns:
            if restriction := space.excluded_columns.get(name) or _describe_restriction(
                space, name
            ):
                raise InputError(
                    f"Column {name!r} cannot be in joint: {restriction}. Remove its entry of joint."
                )
    kept_columns = {*config.constraints.keep}
    kept_columns.update(*(group for group in config.joint if not kept_columns.isdisjoint(group)))
    if not config.constraints.allows_size(len(kept_columns)):
        raise InputError(
            f"keep needs {len(kept_columns)} columns with those of its joint terms, but "
            f"max_features is {config.constraints.max_features}. Increase max_features."
        )


def _describe_restriction(space: SearchSpace, name: str) -> str | None:
    term = space.candidates[space.feature_indices[name]].terms[0]
    if term.name != name:  # Only its missing-value indicator varies.
        return "it has only one value"
    return describe_joint_restriction(term, space.data.values)
