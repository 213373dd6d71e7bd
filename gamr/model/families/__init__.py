"""Response distributions. The registry finds each `Family` subclass in this package."""

from gamr.model.families.base import SEPARATED_DEVIANCE, ComparisonMetric, Family, is_auto_family
from gamr.model.families.registry import (
    create_classifier_family,
    create_family,
    is_binary_family,
    is_classifier_family,
    resolve_classifier_family,
    resolve_regressor_family_name,
    resolve_search_family,
    restore_family,
)

__all__ = [
    "SEPARATED_DEVIANCE",
    "ComparisonMetric",
    "Family",
    "create_classifier_family",
    "create_family",
    "is_auto_family",
    "is_binary_family",
    "is_classifier_family",
    "resolve_classifier_family",
    "resolve_regressor_family_name",
    "resolve_search_family",
    "restore_family",
]
