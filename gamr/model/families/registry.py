"""Discovery of the `Family` subclasses, and resolution of the ``family`` parameter."""

import importlib
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.dataset import Dataset
from gamr.errors import InputError
from gamr.model.families.base import Family, FamilyParameters, is_auto_family
from gamr.model.families.binomial import Binomial, BinomialProportion
from gamr.model.families.cox import CoxProportionalHazards
from gamr.model.families.gaussian import Gaussian
from gamr.model.families.multinomial import Multinomial
from gamr.model.families.ordered_categorical import OrderedCategorical

# With fewer, the labels are probably identifiers or misread numbers, and no test has any power.
MIN_ROWS_PER_CLASS = 5


@cache
def load_family_classes() -> dict[str, type[Family]]:
    """Import every module of this package, and return its families by name, alphabetically."""
    classes: dict[str, type[Family]] = {}
    for module_info in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = importlib.import_module(f"{__spec__.parent}.{module_info.name}")
        for member in vars(module).values():
            if isinstance(member, type) and issubclass(member, Family) and "name" in vars(member):
                classes[member.name] = member
    return {name: classes[name] for name in sorted(classes, key=str.casefold)}


def create_family(
    name: str, link: str | Sequence[str] | None = None, parameters: Mapping[str, Any] | None = None
) -> Family:
    """Return a regressor's family from its ``name`` in any case, ``link`` and ``parameters``."""
    if OrderedCategorical.has_name(name):
        raise InputError(f"Family {name!r} is for classes. Use GAMClassifier(family={name!r}).")
    classes = (
        cls for cls in load_family_classes().values() if not (cls.is_multiclass or cls.is_quantile)
    )
    return find_family_class(name, classes).from_arguments(link, parameters)


def create_classifier_family(class_count: int, link: str | None = None) -> Family:
    """Return the family for a target with ``class_count`` labels."""
    if class_count == 2:
        return Binomial.from_arguments(link)
    return Multinomial.from_class_count(class_count, link)


def resolve_classifier_family(
    dataset: Dataset,
    name: str = "auto",
    link: str | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> tuple[Family, FloatArray, NDArray[Any]]:
    """Return a classifier's family, the encoded target of ``dataset``, and its classes."""
    if not is_auto_family(name):
        find_family_class(name, (Binomial, Multinomial, OrderedCategorical))
    if OrderedCategorical.has_name(name):
        classes, y = OrderedCategorical.encode_classes(dataset)
        return OrderedCategorical.from_class_count(len(classes), link, parameters), y, classes
    if is_binary_family(name):
        classes, y = dataset.encode_binary_target()
    else:
        classes, y = dataset.encode_discrete_target()
    family = create_classifier_family(len(classes), link)
    if parameters and dict(parameters) != dict(family.parameters):
        raise InputError(
            f"family_params={parameters!r} does not apply to family {family.name!r} with "
            f"{len(classes)} classes. Omit family_params."
        )
    return family, y, classes


def restore_family(name: str, link: str, parameters: FamilyParameters) -> Family:
    """Return a family from the fields of a model file, which were validated before the fit."""
    return load_family_classes()[name](link, parameters)


def resolve_search_family(
    dataset: Dataset,
    name: str = "auto",
    link: str | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> tuple[Family, FloatArray]:
    """Return a selector's family, and the target of ``dataset`` encoded for it."""
    dataset.check_target_varies()
    if is_auto_family(name) and dataset.is_survival:
        name = CoxProportionalHazards.name
    if is_binary_family(name) and has_weighted_proportions(dataset):
        family: Family = BinomialProportion.from_arguments(link, parameters)
        return family, family.encode_response(dataset)
    if is_classifier_family(name, dataset.has_classes) or is_binary_family(name):
        family, y, classes = resolve_classifier_family(dataset, name, link, parameters)
        if family.is_multiclass and len(classes) > len(y) / MIN_ROWS_PER_CLASS:
            raise InputError(
                f"{dataset.target_label} has {len(classes):,} classes in {len(y):,} rows: "
                f"{format_list(classes, 4)}. A search needs an average of {MIN_ROWS_PER_CLASS} "
                "rows in a class. Merge classes, or convert the target to numbers."
            )
    else:
        choices = (cls for cls in load_family_classes().values() if cls.supports_search)
        family_class = find_family_class(resolve_regressor_family_name(name), choices)
        family = family_class.from_arguments(link, parameters)
        y = family.encode_response(dataset)
    family.check_dataset(dataset)
    return family, y


def has_weighted_proportions(dataset: Dataset) -> bool:
    """Return whether ``dataset`` has proportions, and weights that can be their trials."""
    return dataset.weights is not None and dataset.has_proportions


def is_binary_family(name: object) -> bool:
    """Return whether the parameter ``family=name`` requests binary classification."""
    return Binomial.has_name(name)


def is_classifier_family(name: object, has_classes: bool) -> bool:
    """Return whether ``family=name`` means classification; ``has_classes`` describes the target."""
    is_multiclass = Multinomial.has_name(name) or OrderedCategorical.has_name(name)
    return is_multiclass or (has_classes and (is_auto_family(name) or is_binary_family(name)))


def resolve_regressor_family_name(name: str) -> str:
    """Return ``name``, or the default family's name if ``name`` is "auto"."""
    return Gaussian.name if is_auto_family(name) else name


def find_family_class(name: object, classes: Iterable[type[Family]]) -> type[Family]:
    """Return the one of ``classes`` that has ``name``, ignoring case."""
    choices = list(classes)
    for cls in choices:
        if cls.has_name(name):
            return cls
    names = format_list([cls.name for cls in choices], len(choices))
    raise InputError(f"There is no family {name!r} for this estimator. Choose from {names}.")
