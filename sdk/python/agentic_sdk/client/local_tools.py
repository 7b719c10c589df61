"""Turns a typed function into a tool that runs in the caller's own process."""

import asyncio
import inspect
import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias, cast

from agentic_sdk.errors import logger, message_for_model
from agentic_sdk.results import JsonObject

Function: TypeAlias = Callable[..., Any]


class LocalTool:
    def __init__(self, name: str, function: Any):
        # Imported here, so that a client with no tools starts without Pydantic.
        from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter

        if not callable(function):
            raise TypeError(f"The tool {name!r} must be a function, not {type(function).__name__}.")
        if not (inspect.isroutine(function) or isinstance(function, partial)):
            function = function.__call__
        self.name = name
        self._is_async = inspect.iscoroutinefunction(function)
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(cast(Any, function))
            schema = self._adapter.json_schema()
        except (PydanticUserError, PydanticUndefinedAnnotation, NameError) as error:
            cause = str(error).splitlines()[0].partition(". ")[0]
            raise TypeError(
                f"The tool {name!r} has a parameter that JSON cannot describe ({cause}). "
                "Use plain types, or dataclasses and models that its module defines."
            ) from None
        if schema.get("type") != "object":
            raise TypeError(f"The tool {name!r} is called by keyword. Give it no `*args` or `/`.")
        self.declaration = declaration(name, function, schema)

    async def answer(self, arguments: JsonObject) -> JsonObject:
        """Runs the function, and returns its `result` or its `error`."""
        from pydantic import ValidationError
        from pydantic_core import to_json

        try:
            call = self._adapter.validate_json
            result = await call_function(call, json.dumps(arguments), is_async=self._is_async)
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise  # This call was cancelled, not just something that it awaited.
            # The title distinguishes invalid arguments from a validation error inside the function.
            if isinstance(error, ValidationError) and error.title == self._adapter.validator.title:
                return {"error": f"ValidationError: {error}"}
            return {"error": message_for_model(error)}
        try:
            return {"result": json.loads(to_json(result, inf_nan_mode="strings"))}
        except ValueError:
            logger.exception("The result of the tool %s is not JSON", self.name)
            return {"error": "The tool ran, but its result is not JSON."}


def declaration(name: str, function: Function, schema: JsonObject) -> JsonObject:
    """Describes a tool and its parameters with the words of the function's docstring."""
    import docstring_parser

    documented = function.func if isinstance(function, partial) else function
    doc = docstring_parser.parse(inspect.getdoc(documented) or "")
    for parameter in doc.params:
        if parameter.description and parameter.arg_name in schema["properties"]:
            field = schema["properties"][parameter.arg_name]
            field.setdefault("description", parameter.description)
    return {"name": name, "description": (doc.description or "").strip(), "inputSchema": schema}


async def call_function(function: Function, argument: object, *, is_async: bool = False) -> Any:
    """Calls the function. A synchronous one runs in a thread, so that it blocks no other call."""
    if is_async or inspect.iscoroutinefunction(function):
        return await function(argument)

    def call() -> Any:
        try:
            return function(argument)
        except StopIteration as error:  # A future cannot hold this and would never finish.
            raise RuntimeError("The function raised StopIteration") from error

    result = await asyncio.to_thread(call)
    return await result if inspect.isawaitable(result) else result


def by_name(functions: Iterable[Function]) -> dict[str, Function]:
    named: dict[str, Function] = {}
    for function in functions:
        name = getattr(function.func if isinstance(function, partial) else function, "__name__", "")
        if not name.isidentifier():
            raise TypeError(
                f"A tool is known by its function's name, and this {type(function).__name__} has "
                "none. Define it with `def`."
            )
        if named.setdefault(name, function) != function:
            raise ValueError(f"Two tools are named {name!r}. Rename one.")
    return named
