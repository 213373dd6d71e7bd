"""The two-step call of mgcv: ``fit=False`` returns a set-up, and ``G=`` fits it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

from gamr._utils.text import format_list
from gamr.errors import InputError

# As in mgcv, these come from the call with fit=False, and all others from the call with G.
SETUP_ARGUMENTS = frozenset({
    "formula", "data", "family", "link", "family_params", "weights", "subset", "na_action",
    "offset", "AR_start", "knots", "select", "matrices", "objects", "discrete", "sp", "min_sp",
    "paraPen", "H", "drop_intercept",
})  # fmt: skip
SETUP_DEFAULTS = {"family": "gaussian", "na_action": "na.omit", "select": False, "discrete": False}


@dataclass(frozen=True, eq=False, repr=False)
class ModelSetup:
    """The ``arguments`` that define a model. They are validated when it is fitted."""

    arguments: Mapping[str, Any]

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the set-up of a call with ``fit=False`` and ``arguments``."""
        return cls({name: copy(arguments[name]) for name in arguments.keys() & SETUP_ARGUMENTS})

    def merge_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the set-up's arguments with those of the call that fits it, which may set sp."""
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None and not (name in SETUP_DEFAULTS and value == SETUP_DEFAULTS[name])
        }
        if conflicts := sorted(given.keys() & SETUP_ARGUMENTS - {"sp"}):
            raise InputError(
                f"G already defines the model, so {format_list(conflicts)} would be ignored. "
                "Pass that to the call with fit=False."
            )
        return {**self.arguments, **given}
