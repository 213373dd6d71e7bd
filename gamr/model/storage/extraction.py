"""Extraction of the data in a serialized gam, as a tree without functions or environments.

A node of the tree is None for NULL, or a dict with ``type``, any ``attributes`` by name, and:

==============================  ===================================================================
``type``                        Other keys
==============================  ===================================================================
logical, integer, double        ``values``, a flat array. The first two are int32, with R's NA
character                       ``values``, a list of strings, with None for NA
numerals                        ``values``, an array of the numbers that a character vector formats
list                            ``values``, a list of nodes
S4                              None: its attributes are its class and slots
symbol                          ``name``
call                            ``name`` of the function, ``values`` and any ``keywords``. A sum has
                                all its summands as ``values``
==============================  ===================================================================
"""

from typing import Any

import numpy as np

from gamr.model.storage.serialization import RValue, parse_serialized

type Node = dict[str, Any] | None

NUMERIC_TYPES = ("logical", "integer", "double")
DATA_TYPES = (*NUMERIC_TYPES, "character", "numerals", "list", "S4", "symbol", "call")
# The family and the call are rebuilt. Only bam.update() reads the others.
OMITTED_FIELDS = ("family", "call", "G", "qrx", "AR.sname", "weights.name")
# A two-dimensional adaptive smooth keeps the basis of its penalties, which mgcv never reads again.
# Its variables are no columns, so validation would reject it.
PENALTY_BASIS_FIELD = "pen.smooth"
# The variables in the environment of an extended family that a fit changes.
FAMILY_VARIABLES = {"theta": ".Theta", "co": ".co"}
# Checking shorter character vectors for row numbers would save no time.
MIN_NUMERAL_COUNT = 100


def extract_model_tree(serialized: bytes) -> dict[str, Node]:
    """Return the nodes of the ``serialized`` gam: ``model``, and what its fit set in its family."""
    model = parse_serialized(serialized)
    if model is None or (family := model.get_item("family")) is None:
        raise ValueError("The serialized R value has no family.")
    fields = [name for name in _list_names(model) if name not in OMITTED_FIELDS]
    return {"model": _convert_value(_select_items(model, fields)), **_extract_family(family)}


def _extract_family(family: RValue) -> dict[str, Node]:
    pairs = zip(_list_names(family), family.values, strict=True)
    fields = [
        name
        for name, value in pairs
        if value and (value.type in NUMERIC_TYPES or name in ("family", "data"))
    ]
    selected = _select_items(family, fields)
    selected.attributes.pop("class", None)
    getter = family.get_item("getTheta")
    variables = getter.tags[0].values if getter and getter.type == "closure" else {}
    state = {key: variables.get(name) for key, name in FAMILY_VARIABLES.items()}
    if members := variables.get(".fl"):  # gfam() has each row's member as an attribute.
        state["member_index"] = members.attributes.get("fifull") or members.attributes.get("fi")
    return {key: _convert_value(value) for key, value in {"family": selected, **state}.items()}


def _list_names(value: RValue) -> list[str]:
    names = value.attributes.get("names")
    return list(names.values) if names else []


def _select_items(value: RValue, names: list[str]) -> RValue:
    attributes = value.attributes | {"names": RValue("character", names)}
    return RValue("list", [value.get_item(name) for name in names], attributes)


def _convert_value(value: RValue | None) -> Node:
    """Return the node of ``value``, which is None for anything but data and syntax."""
    if value is None or value.type not in DATA_TYPES:
        return None
    if value.type == "list" and PENALTY_BASIS_FIELD in (names := _list_names(value)):
        value = _select_items(value, [name for name in names if name != PENALTY_BASIS_FIELD])
    node: dict[str, Any] = {"type": value.type}
    match value.type:
        case "symbol":
            node["name"] = value.values
        case "call":
            node |= _convert_call(value)
        case "list":
            node["values"] = [_convert_value(item) for item in value.values]
        case "character" if _has_row_numbers(value.values):
            node = {"type": "numerals", "values": np.arange(1, len(value.values) + 1, dtype="i4")}
        case type_name if type_name != "S4":
            node["values"] = value.values
    pairs = ((name, _convert_value(item)) for name, item in value.attributes.items())
    attributes = {name: item for name, item in pairs if item is not None}
    return node | {"attributes": attributes} if attributes else node


def _has_row_numbers(strings: list[str | None]) -> bool:
    is_long = len(strings) >= MIN_NUMERAL_COUNT
    return is_long and all(text == str(number) for number, text in enumerate(strings, 1))


def _convert_call(call: RValue) -> dict[str, Any]:
    name, arguments = _get_function_name(call), call.values[1:]
    keywords = [tag.values if tag else "" for tag in call.tags[1:]]
    if _is_sum(call):
        summands = []
        while _is_sum(call):
            call, last = call.values[1:]
            summands.append(last)
        arguments = [call, *reversed(summands)]
    node = {"name": name, "values": [_convert_value(argument) for argument in arguments]}
    return node | {"keywords": keywords} if any(keywords) else node


def _is_sum(value: RValue | None) -> bool:
    if value is None or value.type != "call" or len(value.values) != 3:
        return False
    return _get_function_name(value) == "+"


def _get_function_name(call: RValue) -> str:
    """Return the name of the function of ``call``, with any package; "" if it has no name."""
    match call.values[0]:
        case RValue("symbol", str(name)):
            return name
        case RValue("call", [RValue("symbol", "::"), RValue("symbol", package), RValue(_, name)]):
            return f"{package}::{name}"
    return ""
