"""The decorator that declares a selection method, and the table that it fills."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, dataclass_transform

from gamr.selection.base import BaseSelectionMethod
from gamr.selection.docstrings import inherit_docstring_entries

type Study = Literal["compare", "map"]

# For each class, the studies that run it by default, with the parameters that they pass.
REGISTERED_METHODS: dict[type[BaseSelectionMethod], dict[str, Mapping[str, Any]]] = {}


@dataclass_transform(eq_default=False, kw_only_default=True)
def register[M: BaseSelectionMethod](**studies: Mapping[str, Any]) -> Callable[[type[M]], type[M]]:
    """Return a class decorator that registers a selection method.

    The annotated attributes of the class become keyword-only parameters, and its docstring
    inherits the parameters and attributes that its base classes document.

    Parameters
    ----------
    **studies : dict
        ``compare={...}`` or ``map={...}`` makes the method a default of that study, which
        instantiates it with the given parameters.
    """

    def register_class(cls: type[M]) -> type[M]:
        REGISTERED_METHODS[cls] = studies
        inherit_docstring_entries(cls, BaseSelectionMethod)
        return dataclass(eq=False, repr=False, kw_only=True)(cls)

    return register_class
