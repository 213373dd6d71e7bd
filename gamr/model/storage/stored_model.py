"""The R model of a model file, which is rebuilt from its tree at its first use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gamr._r import DeferredRObject
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.model.fitted import FittedModel
from gamr.model.storage.code import UnsafeContentError
from gamr.model.storage.extraction import Node, extract_model_tree
from gamr.model.storage.validation import check_model_fields, check_model_tree


def create_r_handle(tree: Mapping[str, Node], family: Family) -> DeferredRObject:
    """Validate ``tree``, and return the gam that R will rebuild from it and from ``family``."""
    check_model_tree(tree)
    return DeferredRObject("rebuild_model", {"tree": tree, "family": family.to_r()})


def get_model_tree(model: FittedModel) -> Any:
    """Return the tree of R's object in ``model``, after the checks that a load will apply."""
    if isinstance(model.r_handle, DeferredRObject):
        return model.r_handle.arguments["tree"]
    tree = extract_model_tree(model.r_handle.to_bytes())
    try:
        check_model_tree(tree)
        check_model_fields(model)
    except UnsafeContentError as error:
        raise InputError(
            f"A model file cannot hold {error}, which this model has. Change the formula, or "
            "pickle the model."
        ) from error
    return tree


@contextmanager
def reject_unsafe_file(name: str) -> Iterator[None]:
    """Turn an UnsafeContentError into an InputError about the model file ``name``."""
    try:
        yield
    except UnsafeContentError as error:
        raise InputError(
            f"{name!r} holds {error}, which no file of save() does. The file was altered, and "
            "none of it has run. Get the original file."
        ) from error
