"""Parsing of R's call of a family constructor, such as ``Gamma(link = log)``."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gamr._r import call
from gamr._utils.text import format_list
from gamr.errors import InputError
from gamr.model.families import Family
from gamr.model.families.registry import find_family_class, load_family_classes
from gamr.model.formula.evaluation import evaluate_expression
from gamr.model.formula.syntax import Node, parse_formula

# The arguments for which R reads an unquoted name, as in link = log, as text.
SYMBOLIC_ARGUMENTS = ("link", "variance")
NULL = Node("number", "NULL")


@dataclass(frozen=True, slots=True)
class FamilyCall:
    """A family's class, and the values of the estimators' ``link`` and ``family_params``."""

    family_class: type[Family]
    link: Any
    parameters: dict[str, Any]


def parse_family_call(text: str, link: Any = None, parameters: Any = None) -> FamilyCall:
    """Parse ``text``, a family's name or call, and add ``link`` and ``parameters``."""
    if not isinstance(text, str):
        raise InputError(f"family must be text such as 'Gamma(link=log)', not {text!r}.")
    if not isinstance(parameters, dict | None):
        raise InputError(f"family_params must be a dict, not {parameters!r}.")
    family_class, arguments = _parse_call(parse_formula(text))
    keyword_arguments = ({} if link is None else {"link": link}) | (parameters or {})
    if duplicates := sorted(arguments.keys() & keyword_arguments.keys()):
        raise InputError(
            f"family={text!r} already sets {format_list(duplicates)}. Remove it there, or from "
            "link and family_params."
        )
    arguments |= keyword_arguments
    return FamilyCall(family_class, arguments.pop("link", None), arguments)


def _parse_call(node: Node) -> tuple[type[Family], dict[str, Any]]:
    family_class = find_family_class(node.text.strip('"'), load_family_classes().values())
    if not node.arguments:
        return family_class, {}
    formals = call("list_family_arguments", name=family_class.name)
    positional_names = (name for name in formals if name not in node.keywords)
    arguments = {}
    for keyword, argument in zip(node.keywords, node.arguments, strict=True):
        name = keyword or next(positional_names, "")
        if name not in formals or name in arguments:
            raise InputError(
                f"Family {family_class.name!r} takes each of {format_list(formals)} at most once, "
                f"but got {repr(keyword) if keyword else 'too many arguments'}."
            )
        arguments[name] = _parse_value(argument, is_symbolic=name in SYMBOLIC_ARGUMENTS)
    return family_class, {name: value for name, value in arguments.items() if value is not None}


def _parse_value(node: Node, *, is_symbolic: bool) -> Any:
    if node == NULL:
        return None
    if node.function in ("c", "list"):
        return [_parse_value(item, is_symbolic=is_symbolic) for item in node.arguments]
    if is_symbolic or node.kind == "string":
        return _format_symbol(node)
    if node.kind != "number" and node.text in load_family_classes():
        family_class, arguments = _parse_call(node)
        return {"family": family_class.name, **arguments}
    if names := node.list_names():
        raise InputError(
            f"family has the name {names[0]!r} where it needs a constant. Write its value, as in "
            "'nb(theta=3)', or pass it in family_params."
        )
    return evaluate_expression(node, pd.DataFrame()).item()


def _format_symbol(node: Node) -> str:
    """Return ``node`` as text, which the family then looks up among its valid choices."""
    if node.kind != "call":
        return node.text.strip('"')
    arguments = [_format_symbol(argument) for argument in node.arguments]
    return node.format_call(arguments).replace(" ", "").replace("lambda=", "")
