"""An agent's definition, which is imported to the platform before its first run."""

import asyncio
import hashlib
import json
import random
import re
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.connection import path_segment
from agentic_sdk.client.local_tools import Function
from agentic_sdk.errors import ConflictError, PlatformError, RunFailedError
from agentic_sdk.results import Run

T = TypeVar("T")

_MAX_IMPORTS = 10


@dataclass(frozen=True)
class Definition(Generic[T]):
    id: str
    manifest: str | None
    """This is None for an agent that is already registered."""
    functions: Mapping[str, Function]
    output: TypeAdapter[Any] | None
    is_wrapped: bool = False
    """Whether `output` parses a wrapper object whose `value` is the result."""

    @property
    def has_tools(self) -> bool:
        """Whether the agent may have tools. A registered agent is assumed to have them."""
        return self.manifest is None or "tools" in json.loads(self.manifest)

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
    # Without the hash, two non-ASCII names could share an id.
    return f"{id or 'agent'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


@dataclass
class _Imported:
    manifest: str
    version: int | None = None
    calls: int = 0


_imported: dict[tuple[str, str | None, str], _Imported] = {}
_lock = threading.Lock()


async def run_as_defined(
    definition: Definition[Any], client: PlatformClient, run: Callable[[int | None], Awaitable[Run]]
) -> Run:
    """Runs the agent, importing it on first use and again if another program has replaced it.

    `run` receives the agent version that the start request must require.
    """
    if definition.manifest is None:
        return await run(None)
    with _in_use(definition.id, definition.manifest, client) as known:
        tries = 0
        while True:
            if known.version is None:
                known.version = await _import(definition.id, known.manifest, client)
            try:
                return await run(known.version)
            except ConflictError as error:
                tries += 1
                if error.code != "agent_changed" or tries == _MAX_IMPORTS:
                    raise
            known.version = None
            await asyncio.sleep(random.uniform(0, 0.1 * (tries - 1)))


async def _import(id: str, manifest: str, client: PlatformClient) -> int:
    """Imports the manifest and returns its version. Fails if the change awaits approval."""
    imported = await client.import_agents(texts={f"Agent({id!r})": manifest})
    if imported["warnings"]:
        stored = await client.get(f"/api/agents/{path_segment(id)}")
        if "manifest" in (stored.get("requestedChange") or {}):
            raise PlatformError(
                f"This definition of {id!r} waits for an administrator, who can approve it with "
                f"POST /api/agents/{id}/approve. Until then a run would get the earlier one.",
                code="change_requested",
            )
    return imported["agents"][0]["version"]


@contextmanager
def _in_use(id: str, manifest: str, client: PlatformClient) -> Iterator[_Imported]:
    """Refuses a second definition of one name, as the two would keep replacing each other."""
    key = client.url, client._token, id
    with _lock:
        known = _imported.get(key)
        if known is None or known.manifest != manifest:
            if known and known.calls:
                raise ValueError(
                    f"Two different agents named {id!r} are running at once. Give each "
                    "a name of its own, or put what differs in the input."
                )
            known = _imported[key] = _Imported(manifest)
        known.calls += 1
    try:
        yield known
    finally:
        with _lock:
            known.calls -= 1
