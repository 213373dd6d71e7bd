"""Discovery of the built-in selection methods, for the studies and the command line."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from gamr.selection import methods
from gamr.selection.base import BaseSelectionMethod
from gamr.selection.registry import REGISTERED_METHODS, Study


@cache
def load_method_classes() -> dict[str, type[BaseSelectionMethod]]:
    """Import every module in ``methods/``; return its classes by name, sorted by kind and name."""
    for module in iter_modules(methods.__path__):
        import_module(f"{methods.__name__}.{module.name}")
    built_in = (cls for cls in REGISTERED_METHODS if cls.__module__.startswith(methods.__name__))
    return {cls.__name__: cls for cls in sorted(built_in, key=lambda cls: (cls.kind, cls.__name__))}


def create_default_methods(study: Study) -> list[BaseSelectionMethod]:
    """Return a new instance of each method that `study` runs by default."""
    return [
        create_configured_method(cls, study)
        for cls in load_method_classes().values()
        if study in REGISTERED_METHODS[cls]
    ]


def create_configured_method(cls: type[BaseSelectionMethod], study: Study) -> BaseSelectionMethod:
    """Instantiate `cls` with the parameters that it registered for `study`."""
    return cls(**REGISTERED_METHODS[cls].get(study, {}))
