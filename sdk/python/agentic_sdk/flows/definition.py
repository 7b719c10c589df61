"""What the platform must know of an agent before it can run, and telling it once."""

import hashlib
import json
import re
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.local_tools import Function
from agentic_sdk.errors import RunFailedError
from agentic_sdk.results import Run

T = TypeVar("T")


@dataclass(frozen=True)
class Definition(Generic[T]):
    id: str
    manifest: str | None
    """None for an agent that is registered already."""
    functions: Mapping[str, Function]
    output: TypeAdapter[Any] | None
    is_wrapped: bool = False
    """Whether the result is the `value` of what `output` reads."""

    def result_of(self, run: Run) -> T:
        text, value = run["output"] or "", run["structuredOutput"]
        if self.output is None:
            return cast(T, text)
        try:
            result = self.output.validate_json(text if value is None else json.dumps(value))
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the reply"
            detail = f"What {self.id!r} gave does not fit its output_type: {place}: {fault['msg']}."
            raise RunFailedError(detail, code="invalid_output", run=run) from None
        return cast(T, result.value if self.is_wrapped else result)


def id_for(name: str) -> str:
    id = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")
    if name.isascii():
        return id
    # Two names in another script would otherwise share an id.
    return f"{id or 'agent'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass
class _Imported:
    manifest: str
    saved: bool = False
    calls: int = 0


_imported: dict[tuple[str, str | None, str], _Imported] = {}
_lock = threading.Lock()


@asynccontextmanager
async def in_force(definition: Definition[Any], client: PlatformClient) -> AsyncIterator[None]:
    """Imports it on first use. A run gets its agent's latest version, so while one definition is
    in use, another of the same name is refused: its instructions would reach the wrong call."""
    if definition.manifest is None:
        yield
        return
    key = client.url, client._token, definition.id
    with _lock:
        known = _imported.get(key)
        if known is None or known.manifest != definition.manifest:
            if known and known.calls:
                raise ValueError(
                    f"Two different agents named {definition.id!r} are running at once. Give each "
                    "a name of its own, or put what differs in the input."
                )
            known = _imported[key] = _Imported(definition.manifest)
        known.calls += 1
    try:
        if not known.saved:
            await client.import_agents(texts={f"Agent({definition.id!r})": known.manifest})
            known.saved = True
        yield
    finally:
        with _lock:
            known.calls -= 1
