"""The public names, result classes and commands, for the reference pages and their tests."""

import inspect
from annotationlib import Format, get_annotations
from functools import cached_property
from typing import get_args

import gamr
from gamr.prediction.survival import StepFunction
from gamr.search.findings import ExcludedFeature, SpuriousConcurvity

# The result classes that no return annotation names, because they are items of a collection.
ITEM_CLASSES = (ExcludedFeature, SpuriousConcurvity, StepFunction)
# gamr's own packages call these, so they have no underscore. They are not part of the API.
INTERNAL_MEMBERS = frozenset({
    "build_config", "fit_spec", "fit_with_checkpoint", "from_model", "get_cv", "get_fit_state",
    "get_fitter", "get_hash_fields", "get_requested_rule", "get_scorer", "get_source",
    "has_reversed_classes", "list_notes", "select_features", "set_fit_state", "set_source",
    "term_rows", "validate", "validate_training_data",
})  # fmt: skip
SCIKIT_LEARN_MEMBERS = frozenset(
    {"get_feature_names_out", "get_params", "get_support", "set_params"}
)


def collect_public_names():
    """Return each exported class and function, by qualified name."""
    return {
        f"{module.__name__}.{name}": value
        for module in (gamr, gamr.selection, gamr.datasets)
        for name in module.__all__
        if not inspect.ismodule(value := getattr(module, name))
    }


def collect_members(cls):
    """Return the function of each public method and property of ``cls``, inherited or not."""
    functions = {name: _unwrap_property(value) for name, value in inspect.getmembers(cls)}
    return {
        name: function
        for name, function in functions.items()
        if inspect.isroutine(function) and not name.startswith("_") and name not in INTERNAL_MEMBERS
        if _is_from_gamr(function) or name in SCIKIT_LEARN_MEMBERS
    }


def collect_result_classes():
    """Return the other classes of gamr that public functions and members return, by name."""
    exported = list(collect_public_names().values())
    visited, pending = [], [*exported, *ITEM_CLASSES]
    while pending:
        if (value := pending.pop()) in visited:
            continue
        visited.append(value)
        for function in collect_members(value).values() if inspect.isclass(value) else [value]:
            annotation = get_annotations(function, format=Format.FORWARDREF).get("return")
            pending += filter(_is_from_gamr, filter(inspect.isclass, _list_types(annotation)))
    classes = sorted((cls for cls in visited if cls not in exported), key=lambda cls: cls.__name__)
    return {f"{cls.__module__}.{cls.__name__}": cls for cls in classes}


def _list_types(annotation):
    return [annotation, *(part for item in get_args(annotation) for part in _list_types(item))]


def _unwrap_property(value):
    if isinstance(value, cached_property):
        return value.func
    return value.fget if isinstance(value, property) else value


def _is_from_gamr(value):
    return (getattr(value, "__module__", None) or "").startswith("gamr.")
