"""What all the integrations share: how a tool is declared, and which tools are refused."""

import asyncio
from collections.abc import Collection, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from agentic_sdk.calls import declaration_of
from agentic_sdk.errors import PlatformError

T = TypeVar("T")


class UngovernedToolError(PlatformError):
    """The agent has a tool whose calls cannot be intercepted."""

    def __init__(self, detail: str):
        super().__init__(detail, code="ungoverned_tool")


def exempt_names(exempt: Iterable[str]) -> frozenset[str]:
    if isinstance(exempt, str):
        raise TypeError(f"exempt takes a list of tools' names. Write exempt=[{exempt!r}].")
    return frozenset(exempt)


def refuse_hosted(names: Iterable[str], exempt: Collection[str]) -> None:
    if refused := sorted({name for name in names if name not in exempt}):
        raise UngovernedToolError(
            f"Cannot govern {', '.join(refused)}: the model's provider or other code runs such a "
            "tool, so its calls cannot be checked first. Replace it with a function, or pass "
            f"exempt={refused!r} to let it run unchecked."
        )


def governed_name(name: str, function: Any) -> str:
    """A `@governed` function keeps its own name, so that an alias does not escape its rules."""
    declared = declaration_of(function) if function else None
    return str(declared["name"]) if declared else name


def declaration(
    name: str, description: str | None, schema: Mapping[str, Any], function: Any = None
) -> dict[str, Any]:
    """The schema is the framework's, because it describes the arguments that the model sends."""
    described = {"description": description} if description else {}
    declared = declaration_of(function) if function else None
    return {"name": name, **described, **(declared or {}), "inputSchema": dict(schema)}


def with_defaults(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """Rules must see the value that the tool will use for an argument that the model left out."""
    defaults = {
        name: field["default"]
        for name, field in schema.get("properties", {}).items()
        if isinstance(field, dict) and field.get("default") is not None
    }
    return {**defaults, **arguments}


def run_apart(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs it on a thread of its own, because this one may be running an event loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()
