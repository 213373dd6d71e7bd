"""Parsing of the ``methods`` parameter of `compare` and `selection_map`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sklearn.base import clone

from gamr._utils.name_matching import find_name
from gamr._utils.validation import check_choice
from gamr.errors import InputError
from gamr.estimators.search import ExactSearch, HybridSearch
from gamr.estimators.search_base import BaseSearch
from gamr.search.rule_resolution import AUTO_RULE, RULE_CHOICES, fill_default_rule
from gamr.selection import discovery
from gamr.selection.registry import Study

SEARCH_CLASSES = {cls.__name__: cls for cls in (HybridSearch, ExactSearch)}


def resolve_methods(methods: Any, study: Study, rule: str = AUTO_RULE) -> dict[str, Any]:
    """Return new, unfitted selectors by label, in the order of ``methods``.

    ``methods`` is a name, a class, an instance, a list of those or a dict of those by label. None
    selects the defaults of ``study``. A name or a class gets the parameters that are registered
    for ``study``. A search whose parameters leave its rule open gets ``rule``.
    """
    check_choice("rule", rule, RULE_CHOICES)
    if methods is None:
        searches = [HybridSearch()] if study == "compare" else []
        methods = [*discovery.create_default_methods(study), *searches]
    if isinstance(methods, Mapping):
        labels, entries = list(map(str, methods)), list(methods.values())
    else:
        is_single = (
            isinstance(methods, str) or hasattr(methods, "fit") or not isinstance(methods, Iterable)
        )
        labels, entries = [], [methods] if is_single else list(methods)
    if not entries:
        raise InputError("methods is empty. Pass at least one method, or None for the defaults.")
    selectors = [_create_selector(entry, study) for entry in entries]
    labels = _deduplicate_labels(labels or _generate_labels(selectors))
    for search in list_searches(selectors):
        if search.correlation is not None:
            raise InputError(
                f"{type(search).__name__} in methods has correlation={search.correlation!r}, but a "
                "comparison or a map samples and scores the rows as independent. Omit correlation, "
                "or use the search's holdout, stability or concurvity_path."
            )
        search.rule = fill_default_rule(search.get_requested_rule(), rule)
    return dict(zip(labels, selectors, strict=True))


def list_searches(selectors: Iterable[Any]) -> list[BaseSearch]:
    """Return the searches among ``selectors`` and their nested estimators."""
    values = (value for item in selectors for value in (item, *item.get_params().values()))
    return [value for value in values if isinstance(value, BaseSearch)]


def collect_rules(selectors: Mapping[str, Any]) -> dict[str, str]:
    """Return the rule of each of ``selectors`` that is or contains a search, by label."""
    return {
        label: fill_default_rule(search.get_requested_rule())
        for label, selector in selectors.items()
        for search in list_searches([selector])
    }


def _create_selector(method: Any, study: Study) -> Any:
    if isinstance(method, str):
        classes: dict[str, type] = {**discovery.load_method_classes(), **SEARCH_CLASSES}
        method = classes[find_name(classes, method, kind="method")]
    if not all(hasattr(method, name) for name in ("fit", "get_params", "get_support")):
        raise InputError(
            f"methods contains {method!r}, which is not a feature selector. Pass the name of a "
            "gamr method, or a scikit-learn estimator with fit() and get_support()."
        )
    if not isinstance(method, type):
        return clone(method)
    if method in discovery.load_method_classes().values():
        return discovery.create_configured_method(method, study)
    try:
        return method()
    except TypeError as error:
        raise InputError(
            f"methods contains the class {method.__name__}, which has required parameters. "
            "Pass an instance."
        ) from error


def _generate_labels(selectors: Sequence[Any]) -> list[str]:
    """Label each selector by its class and the parameters that vary within that class."""
    labels = []
    for selector in selectors:
        class_name = type(selector).__name__
        peers = [_format_parameters(peer) for peer in selectors if type(peer) is type(selector)]
        differences = ", ".join(
            f"{name}={value}"
            for name, value in _format_parameters(selector).items()
            if any(peer[name] != value for peer in peers)
        )
        labels.append(f"{class_name}({differences})" if differences else class_name)
    return labels


def _format_parameters(selector: Any) -> dict[str, str]:
    return {
        name: getattr(value, "__name__", " ".join(repr(value).split()))
        for name, value in selector.get_params(deep=False).items()
    }


def _deduplicate_labels(labels: Sequence[str]) -> list[str]:
    """Append " #2", " #3" and so on to the repeated occurrences of a label."""
    counts: Counter[str] = Counter()
    unique_labels = []
    for label in labels:
        counts[label] += 1
        unique_labels.append(label if counts[label] == 1 else f"{label} #{counts[label]}")
    return unique_labels
