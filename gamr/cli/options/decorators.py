"""Decorators that attach a group of options to a command."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

type Callback = Callable[..., Any]
type Decorator = Callable[[Callback], Callback]


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return a decorator that is equivalent to stacking ``decorators`` from top to bottom."""

    def decorate(callback: Callback) -> Callback:
        for decorator in reversed(decorators):
            callback = decorator(callback)
        return callback

    return decorate


def bundle_options(keyword: str, bundle_class: type) -> Decorator:
    """Pass the options named by the fields of ``bundle_class`` as the one argument ``keyword``.

    A field for which the command has no option is None.
    """

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def call_with_bundle(**arguments: Any) -> Any:
            values = {field.name: arguments.pop(field.name, None) for field in fields(bundle_class)}
            return callback(**{keyword: bundle_class(**values)}, **arguments)

        return call_with_bundle

    return decorate
