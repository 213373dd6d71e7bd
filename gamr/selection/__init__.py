"""Feature selection methods with the same estimator interface as the searches.

Every class that a module in ``methods/`` registers is an attribute of this package.
"""

from typing import Any

lazy from gamr.selection.discovery import load_method_classes


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return list(load_method_classes())
    # Lookups of submodules and dunder attributes must not import scikit-learn.
    if name[:1].isupper() and name in load_method_classes():
        return load_method_classes()[name]
    raise AttributeError(f"module 'gamr.selection' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(load_method_classes())
