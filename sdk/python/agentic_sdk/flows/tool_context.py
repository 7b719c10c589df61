"""Gives a call's own values, such as a database handle, to its tools. They stay in this process."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, get_origin

from typing_extensions import TypeVar

from agentic_sdk.client.local_tools import Function

T = TypeVar("T", default=Any)


@dataclass(frozen=True)
class RunContext(Generic[T]):
    """A tool whose first parameter has this type gets it from the call, never from the model."""

    context: T


def with_context(functions: Mapping[str, Function], value: object) -> dict[str, Function]:
    return {
        name: partial(function, RunContext(value)) if _takes_context(name, function) else function
        for name, function in functions.items()
    }


def _takes_context(name: str, function: Function) -> bool:
    parameters = list(inspect.signature(function).parameters.values())
    for number, parameter in enumerate(parameters):
        is_first = number == 0 and parameter.kind is not parameter.KEYWORD_ONLY
        if _mentions_context(parameter.annotation) and not is_first:
            raise TypeError(
                f"The model would fill in `{parameter.name}` of the tool {name!r}. "
                "Make its RunContext the first parameter, before any `*`."
            )
    return bool(parameters) and _mentions_context(parameters[0].annotation)


def _mentions_context(annotation: Any) -> bool:
    """An annotation may be text, a union such as `RunContext | None`, or a subscripted class."""
    if isinstance(annotation, str):
        return bool(re.search(r"\bRunContext\b", annotation))
    is_context = (get_origin(annotation) or annotation) is RunContext
    return is_context or any(map(_mentions_context, getattr(annotation, "__args__", ())))
