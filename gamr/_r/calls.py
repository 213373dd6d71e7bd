"""Calls to the functions in ``rscripts/``."""

from collections.abc import Callable
from typing import Any

from gamr._r.call_thread import run_operation
from gamr._r.conversion import from_r, release_pending_objects, to_r
from gamr.errors import RError, RWarning, warn


def call(function: str, /, *, translate: Callable[[str], str] = str, **arguments: Any) -> Any:
    """Call the R function named ``function`` with ``arguments``; emit its warnings as RWarning.

    ``translate`` is applied to R's error and warning messages, to replace aliases with column
    names. An R error raises RError.
    """
    value, messages = call_capturing_warnings(function, translate=translate, **arguments)
    for message in messages:
        warn(message, RWarning)
    return value


def call_capturing_warnings(
    function: str, /, *, translate: Callable[[str], str] = str, **arguments: Any
) -> tuple[Any, list[str]]:
    """Like `call`, but return the value together with R's warning messages."""

    def call_function(environment: Any) -> Any:
        release_pending_objects()
        return from_r(environment["call_with_handlers"](function, to_r(arguments)))

    response = run_operation(call_function)
    if response["error"]:
        raise RError(translate(response["error"][0]))
    return response["value"], [translate(message) for message in response["warnings"]]
