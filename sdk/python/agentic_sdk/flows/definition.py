"""An agent's definition, which is imported to the orchestrator before its first run."""

import asyncio
import hashlib
import json
import random
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.connection import path_segment
from agentic_sdk.client.local_tools import Function
from agentic_sdk.errors import ConflictError, NotFoundError, PlatformError, RunFailedError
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
    handoffs: Mapping[str, "Definition[Any]"] = field(default_factory=dict)
    """By id, every agent that may take over from it, directly or through others."""

    def with_handoffs(self, targets: Iterable["Definition[Any]"]) -> "Definition[T]":
        """Adds the agents and their functions, which this program runs for all of them."""
        agents: dict[str, Definition[Any]] = {self.id: self}
        functions = dict(self.functions)
        for each in (d for target in targets for d in (target, *target.handoffs.values())):
            if agents.setdefault(each.id, each).manifest != each.manifest:
                raise ValueError(f"Two different agents are named {each.id!r}. Rename one.")
            for name, function in each.functions.items():
                if functions.setdefault(name, function) != function:
                    raise ValueError(f"Two different tools are named {name!r}. Rename one.")
        del agents[self.id]
        return replace(self, functions=functions, handoffs=agents)

    @property
    def has_tools(self) -> bool:
        """Whether the agent may have tools. A registered agent is assumed to have them."""
        return self.manifest is None or bool({"tools", "handoffs"} & set(json.loads(self.manifest)))

    def result_of(self, run: Run) -> T:
        text, value = run["output"] or "", run["structuredOutput"]
        if self.output is None and (answered := self.handoffs.get(answered_by(run))):
            return cast(T, answered.result_of(run))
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


def answered_by(run: Run) -> str:
    return (run.get("handedTo") or [run["agentId"]])[-1]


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
    with ExitStack() as stack:
        agents = {
            each.id: stack.enter_context(_in_use(each.id, each.manifest, client))
            for each in (definition, *definition.handoffs.values())
            if each.manifest
        }
        known, tries = agents[definition.id], 0
        while True:
            if known.version is None or await _any_replaced(agents, definition.id, client):
                await _import(agents, client)
            try:
                return await run(known.version)
            except ConflictError as error:
                tries += 1
                if error.code != "agent_changed" or tries == _MAX_IMPORTS:
                    raise
            known.version = None
            await asyncio.sleep(random.uniform(0, 0.1 * (tries - 1)))


async def _any_replaced(
    agents: Mapping[str, _Imported], first: str, client: PlatformClient
) -> bool:
    """Checks the agents that may take over. The start request checks the first."""
    try:
        for id, known in agents.items():
            path = f"/api/agents/{path_segment(id)}"
            if id != first and (await client.get(path))["version"] != known.version:
                return True
    except NotFoundError:
        return True
    return False


async def _import(agents: Mapping[str, _Imported], client: PlatformClient) -> None:
    """Imports the manifests and notes their versions. Fails if a change awaits approval."""
    texts = {f"Agent({id!r})": known.manifest for id, known in agents.items()}
    imported = await client.import_agents(texts=texts)
    for id in agents if imported["warnings"] else ():
        stored = await client.get(f"/api/agents/{path_segment(id)}")
        if "manifest" in (stored.get("requestedChange") or {}):
            raise PlatformError(
                f"This definition of {id!r} waits for an administrator, who can approve it with "
                f"POST /api/agents/{id}/approve. Until then a run would get the earlier one.",
                code="change_requested",
            )
    for each in imported["agents"]:
        agents[each["id"]].version = each["version"]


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
