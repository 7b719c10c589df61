"""Recognises the parameters that a framework fills in, without importing any framework."""

import re
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_CLASSES = {
    "agents": {"RunContextWrapper"},
    "google": {"ToolContext", "ReadonlyContext"},
    "langchain_core": {
        "InjectedToolArg",
        "RunnableConfig",
        "BaseRunManager",
        "BaseCallbackManager",
    },
    "langgraph": {"ToolRuntime", "Runtime"},
    "mcp": {"Context"},
    "pydantic_ai": {"RunContext"},
}
# Google ADK and LangChain fill these in by name.
_NAMES = ("tool_context", "run_manager")
_UNRESOLVED = re.compile(
    r"\b(RunContextWrapper|RunContext|ToolContext|ToolRuntime|RunnableConfig)\b"
)


def is_injected(parameter: Parameter, hint: Any) -> bool:
    """`hint` is a string if it names something that is imported only for type checkers."""
    if isinstance(hint, str):
        return _UNRESOLVED.search(hint) is not None
    return _is_context(hint) or (hint is Any and parameter.name in _NAMES)


def _is_context(hint: Any) -> bool:
    if (origin := get_origin(hint)) in (Annotated, Union, UnionType):
        return any(map(_is_context, get_args(hint)))
    kind = origin or hint
    return any(
        base.__name__ in _CLASSES.get(base.__module__.partition(".")[0], ())
        for base in (kind if isinstance(kind, type) else type(kind)).__mro__
    )
