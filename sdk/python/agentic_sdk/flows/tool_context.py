"""Gives a call's own values, such as a database handle, to its tools. They stay in this process."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, cast, get_origin

from typing_extensions import TypeVar

from agentic_sdk.client.local_tools import Function

T = TypeVar("T", default=Any)


@dataclass(frozen=True)
class RunContext(Generic[T]):
    """A tool whose first parameter has this type gets it from the call, never from the model."""

    context: T


def with_context(functions: Mapping[str, Function], value: object) -> dict[str, Function]:
    return {
        name: _bind(function, RunContext(value)) if _takes_context(name, function) else function
        for name, function in functions.items()
    }


def _bind(function: Function, context: RunContext[object]) -> Function:
    """Returns a function without the first parameter.

    With a `partial`, Pydantic would not find the names in annotations that are written as text.
    """
    signature = inspect.signature(function, eval_str=True)
    _, *rest = signature.parameters.values()

    def bound(*args: Any, **kwargs: Any) -> Any:
        return function(context, *args, **kwargs)

    async def bound_async(*args: Any, **kwargs: Any) -> Any:
        return await bound(*args, **kwargs)

    tool: Any = bound_async if inspect.iscoroutinefunction(function) else bound
    tool.__doc__ = inspect.getdoc(function.func if isinstance(function, partial) else function)
    tool.__signature__ = signature.replace(parameters=rest)
    tool.__annotations__ = {p.name: p.annotation for p in rest if p.annotation is not p.empty}
    return cast(Function, tool)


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
