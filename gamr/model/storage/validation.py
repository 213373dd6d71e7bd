"""Validation of everything in a model file that R would evaluate, parse, look up or dispatch on.

mgcv parses the names of a smooth's variables, R converts a string or a data frame to a formula by
parsing it, a contrast is the name of a function, and a class selects functions.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gamr.data.columns import ALIAS
from gamr.model.families.quasi import VARIANCE_FUNCTIONS
from gamr.model.families.registry import load_family_classes
from gamr.model.fitted import FittedModel
from gamr.model.formula.grammar import FACTOR_FUNCTIONS
from gamr.model.spec import METHODS, MODEL_FITTERS
from gamr.model.storage.code import (
    FUNCTIONS,
    check_code,
    check_structure_keywords,
    check_variable,
    is_variable,
    reject_content,
)
from gamr.model.storage.extraction import NUMERIC_TYPES, Node

type Check = Callable[[Node], None]

SMOOTH_CLASS = re.compile(
    r"\w[\w.]*\.smooth(\.spec)?|(fs|sz)\.interaction|random\.effect|duchon\.spline"
    r"|soap\.film|sf\.film|sf\.wiggly|sf|sw"
)
CLASSES = frozenset([
    "gam", "bam", "qgam", "glm", "lm", "split.gam.formula", "sweepDrop", "formula", "terms", "qr",
    "data.frame", "factor", "ordered", "AsIs", "matrix", "array", "table", "summaryDefault",
    "poly", "ns", "bs", "basis",
])  # fmt: skip
# The sparse matrices of the Matrix package.
S4_CLASS = re.compile(r"(d[gst][CRT]|p|ddi)Matrix")
S4_ATTRIBUTES = frozenset(
    ["class", "Dim", "Dimnames", "i", "j", "p", "x", "uplo", "diag", "factors", "perm", "margin"]
)
CONTRASTS = frozenset(["contr.treatment", "contr.poly"])
# The attributes whose strings R only compares and prints.
TEXT_ATTRIBUTES = frozenset(["names", "dimnames", "row.names", "levels", "qrc"])
# mgcv's text fields whose names extend that of a checked field, which `$` prefers if it is present.
SHADOWED_FIELDS = {"by.level": "by"}
ARRAY_TYPES = (*NUMERIC_TYPES, "numerals")
NODE_KEYS = {
    **{name: {"values"} for name in (*ARRAY_TYPES, "character", "list")},
    "S4": set(),
    "symbol": {"name"},
    "call": {"name", "values", "keywords"},
}
# mgcv numbers the labels of each linear predictor after the first.
PREDICTOR_SUFFIX = re.compile(r"\.[0-9]+\Z")
LINK_NAME = re.compile(r"[a-z]+|1/mu\^2")
ARGUMENT_NAME = re.compile(r"[A-Za-z][A-Za-z.]*")


def check_model_fields(model: FittedModel) -> None:
    """Raise UnsafeContentError if a field of ``model`` would be code in a refit or an export."""
    for formula in model.formulas:
        check_code(formula)
    _check_family_argument(model.family.to_r())
    options = model.spec.options
    if options.fitter not in MODEL_FITTERS or options.method not in (*METHODS, "fREML"):
        reject_content("the method", (options.fitter, options.method))
    if not isinstance(options.rho, Real | None):
        reject_content("the correlation", options.rho)
    for alias in [*model.spec.knots, *(column.alias for column in model.columns)]:
        if not ALIAS.fullmatch(alias):
            reject_content("the alias", alias)
    for column in model.columns:
        labels = (
            None,
            column.name,
            *(f"{function}({column.name})" for function in FACTOR_FUNCTIONS),
        )
        if not isinstance(column.name, str) or column.label not in labels:
            reject_content("the column", column.label or column.name)


def _check_family_argument(value: Any, key: str = "") -> None:
    """Check ``value``, a part of `Family.to_r`. mgcv pastes some arguments into code."""
    match value:
        case {"name": name, "arguments": dict(arguments)} if len(value) == 2:
            is_known = name == "power" or name in load_family_classes()
            if not (is_known and all(map(ARGUMENT_NAME.fullmatch, arguments))):
                reject_content("the family", value)
            for keyword, argument in arguments.items():
                _check_family_argument(argument, keyword)
        case list() | tuple():
            for item in value:
                _check_family_argument(item, key)
        case str() if key == "link" and LINK_NAME.fullmatch(value):
            pass
        case str() if key == "variance" and value in VARIANCE_FUNCTIONS:
            pass
        case _ if np.asarray(value).dtype.kind not in "biuf":
            reject_content("the family parameter", value)


def check_model_tree(tree: Mapping[str, Node]) -> None:
    """Raise UnsafeContentError unless ``tree``, as from `extract_model_tree`, is only data."""
    for node in tree.values():
        _check_node(node)
    _check_fields(MODEL_CHECKS, tree["model"])
    for key in tree.keys() - {"model", "family"}:
        _check_numbers(tree[key])
    for name, node in _iter_items(tree["family"]):
        if name != "family":
            _check_numbers(node)
        elif node is None or node["type"] != "character":
            reject_content("the family", node)


def _check_node(node: Node) -> None:
    """Check the structure, code, classes and attributes of ``node`` and its descendants."""
    if node is None:
        return
    if not node.keys() - {"type", "attributes"} <= NODE_KEYS[node["type"]]:
        reject_content("the keys", list(node))
    match node:
        case {"type": "call", "name": "$", "values": [{"name": "objects"} as owner, member]}:
            symbols = [{"type": "symbol", "name": str(part["name"])} for part in (owner, member)]
            if node != {"type": "call", "name": "$", "values": symbols}:
                reject_content("the object", member)
        case {"type": "call", "name": str(name), "values": list(arguments)}:
            _check_call(name, node.get("keywords", []))
            for argument in arguments:
                _check_node(argument)
        case {"type": "symbol", "name": str(name)}:
            if not is_variable(name):
                reject_content("the name", name)
        case {"type": "list", "values": list(items)}:
            for item in items:
                _check_node(item)
        case {"type": "character", "values": list(strings)}:
            _check_strings([text for text in strings if text is not None])
        case {"type": type_name, "values": np.ndarray(ndim=1)} if type_name in ARRAY_TYPES:
            pass
        case _ if node["type"] != "S4":
            reject_content("the value", node)
    _check_attributes(node)


def _check_strings(strings: list[str]) -> None:
    # R would truncate a string at this character, and so read another than was checked.
    if "\0" in "".join(strings):
        reject_content("the character", "\0")


def _check_call(name: str, keywords: list[str]) -> None:
    if name not in FUNCTIONS:
        reject_content("the function", name)
    _check_strings(keywords)
    if name == "structure":
        check_structure_keywords(set(filter(None, keywords)))
    # `$` reads a call by keyword, and R looks for `$formula` and `$terms` in a formula.
    if keywords and not name[0].isalpha():
        reject_content("the keywords", keywords)


def _check_attributes(node: dict[str, Any]) -> None:
    attributes = node.get("attributes", {})
    _check_strings(list(attributes))
    if node["type"] == "S4":
        [name] = _list_strings(attributes["class"])
        if not (S4_CLASS.fullmatch(name) and S4_ATTRIBUTES.issuperset(attributes)):
            reject_content("the class and slots", (name, *attributes))
        # methods::new() validates the slots.
        for slot in attributes.keys() - {"class"}:
            _check_node(attributes[slot])
        _check_node(attributes["class"] | {"attributes": {}})
        return
    for name, value in attributes.items():
        _check_node(value)
        if name not in TEXT_ATTRIBUTES:
            # Like `$`, attr() matches the start of a name.
            checks = (check for key, check in ATTRIBUTE_CHECKS.items() if name.startswith(key))
            next(checks, _check_numbers)(value)
    if any(map(SMOOTH_CLASS.fullmatch, _list_strings(attributes.get("class")))):
        _check_smooth(node)
    if node["type"] == "call" and _list_names(node):
        reject_content("the keywords", _list_names(node))


def _check_numbers(node: Node) -> None:
    """Check that ``node`` is numbers or lists of them, which no conversion turns into a name."""
    if node is None:
        return
    has_levels = "levels" in node.get("attributes", {})
    if has_levels or node["type"] not in (*NUMERIC_TYPES, "list", "S4"):
        reject_content("instead of numbers the value", node.get("values", node))
    if node["type"] == "list":
        for item in node["values"]:
            _check_numbers(item)


def _list_strings(node: Node) -> list[str]:
    if node is None:
        return []
    if node["type"] not in ("character", "numerals"):
        reject_content("instead of strings a value of type", node["type"])
    return ["NA" if text is None else str(text) for text in node["values"]]


def _list_names(node: Node) -> list[str]:
    attributes = node.get("attributes", {}) if node else {}
    if "dimnames" in attributes:  # R reads them as the names of a one-dimensional array.
        reject_content("instead of names the dimnames", attributes["dimnames"])
    return _list_strings(attributes.get("names"))


def _list_items(node: Node) -> list[Node]:
    if node is not None and node["type"] != "list":
        reject_content("instead of a list a value of type", node["type"])
    return node["values"] if node else []


def _iter_items(node: Node) -> Iterator[tuple[str, Node]]:
    items = _list_items(node)
    return zip(_list_names(node) or [""] * len(items), items, strict=True)


def _check_fields(checks: Mapping[str, Check], node: Node) -> None:
    """Apply ``checks`` to the elements of the list ``node`` that R's ``$`` can return for them."""
    items, names = list(_iter_items(node)), _list_names(node)
    for key, check in checks.items():
        # Without an element of the exact name, `$` returns one whose name starts with it.
        for name, item in items:
            is_shadowed = SHADOWED_FIELDS.get(name) == key and key in names
            if name.startswith(key) and not (is_shadowed or _is_plain_numbers(item)):
                check(item)


def _is_plain_numbers(node: Node) -> bool:
    return node is not None and node["type"] in NUMERIC_TYPES and "attributes" not in node


def _check_each(check: Check, node: Node) -> None:
    for item in _list_items(node):
        check(item)


def _check_classes(node: Node) -> None:
    for name in _list_strings(node):
        if name not in CLASSES and not SMOOTH_CLASS.fullmatch(name):
            reject_content("the class", name)


def _check_code_strings(node: Node) -> None:
    for text in _list_strings(node):
        check_variable(text)


def _check_term_labels(node: Node) -> None:
    for label in _list_strings(node):
        check_variable(PREDICTOR_SUFFIX.sub("", label))


def _check_variable_names(node: Node) -> None:
    if node is not None and node["type"] not in ("list", "character"):
        reject_content("instead of variables a value of type", node["type"])
    for name in _list_names(node):
        check_variable(name)


def _check_call_of(name: str, node: Node) -> None:
    if node is not None and (node["type"] != "call" or node["name"] != name):
        reject_content(f"instead of a call of {name} the value", node.get("values", node))


def _check_formulas(node: Node) -> None:
    """Check that ``node`` is a formula, or a list of one for each linear predictor."""
    if node is None or node["type"] != "list":
        _check_call_of("~", node)
        return
    if "class" in node.get("attributes", {}):
        reject_content("the class of formulas", node["attributes"]["class"])
    _check_each(partial(_check_call_of, "~"), node)


def _check_contrasts(node: Node) -> None:
    _check_variable_names(node)
    _check_each(_check_contrast, node)


def _check_contrast(node: Node) -> None:
    if node is not None and node["type"] == "list":  # As model.matrix() records them.
        _check_each(_check_contrast, node)
    elif node is None or node["type"] != "character":
        _check_numbers(node)
    elif not CONTRASTS.issuperset(node["values"]):
        reject_content("the contrast", node["values"])


def _check_term_matrix(node: Node) -> None:
    attributes = node.get("attributes", {}) if node else {}
    if node and (node["type"] not in NUMERIC_TYPES or attributes.keys() - {"dim", "dimnames"}):
        reject_content("instead of a matrix of terms the value", node)
    _check_each(_check_code_strings, attributes.get("dimnames"))


def _check_base(node: Node) -> None:
    # The `$base` of an "sz" smooth is its `base.bs`, from which `$` cannot read.
    if node is None or node["type"] != "character":
        _check_fields({"term": _check_code_strings, "bs": _check_classes}, node)


def _check_smooth(node: Node) -> None:
    _check_fields(SMOOTH_CHECKS, node)


ATTRIBUTE_CHECKS: dict[str, Check] = {
    "class": _check_classes,
    "term.labels": _check_term_labels,
    "contrasts": _check_contrast,
    "dataClasses": _check_variable_names,
    "factors": _check_term_matrix,
    **dict.fromkeys(("terms", "full"), partial(_check_call_of, "~")),
    **dict.fromkeys(("variables", "predvars"), partial(_check_call_of, "list")),
}
SMOOTH_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("term", "by", "fterm"), _check_code_strings),
    "form": partial(_check_call_of, "~"),
    "base": _check_base,
    "base.bs": _check_classes,
    "margin": partial(_check_each, _check_smooth),
}
# The result of interpret.gam(), which a discrete bam() keeps.
SPLIT_FORMULA_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("pf", "fake.formula", "pred.formula"), _check_formulas),
    **dict.fromkeys(("fake.names", "pred.names", "response"), _check_code_strings),
    "smooth.spec": partial(_check_each, _check_smooth),
}
MODEL_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("formula", "pred.formula", "terms", "pterms"), _check_formulas),
    **dict.fromkeys(("model", "var.summary", "xlevels"), _check_variable_names),
    "contrasts": _check_contrasts,
    "smooth": partial(_check_each, _check_smooth),
    "dinfo": partial(
        _check_fields,
        {"gp": partial(_check_fields, SPLIT_FORMULA_CHECKS), "pmf.names": _check_code_strings},
    ),
}
