"""One call of an agent, from its description to its result."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from agentic_sdk.client.runs import Context, Input
from agentic_sdk.flows.definition import Definition, in_force
from agentic_sdk.flows.events import AgentResult, TextDelta
from agentic_sdk.flows.scope import current_scope
from agentic_sdk.results import Event

T = TypeVar("T")


# By identity, since `asyncio.gather` runs equal awaitables only once.
@dataclass(frozen=True, eq=False)
class ExecutionSpec(Generic[T]):
    """Each method returns a changed copy, and each `await` is one run."""

    _definition: Definition[T] = field(repr=False)
    input: Input
    is_streaming: bool = False
    is_silent: bool = False
    is_isolated: bool = False
    is_snapshot: bool = False
    max_turns_limit: int | None = None

    def stream(self) -> Self:
        """Shows the text as it comes."""
        return replace(self, is_streaming=True)

    def silent(self) -> Self:
        """Shows nothing. The run is still recorded, and still joins the history."""
        return replace(self, is_silent=True)

    def isolated(self) -> Self:
        """Sees only its input, and adds nothing to the history. It outranks `snapshot`."""
        return replace(self, is_isolated=True)

    def snapshot(self) -> Self:
        """Sees the history as of its start, and adds nothing to it."""
        return replace(self, is_snapshot=True)

    def max_turns(self, max_turns: int) -> Self:
        """Lowers the agent's own limit on calls of its model."""
        if max_turns < 1:
            raise ValueError(f"max_turns must be at least 1, not {max_turns}.")
        return replace(self, max_turns_limit=max_turns)

    def __await__(self) -> Generator[Any, None, T]:
        return self._run().__await__()

    @property
    def _context(self) -> Context:
        return "isolated" if self.is_isolated else "snapshot" if self.is_snapshot else "session"

    async def _run(self) -> T:
        agent, run_id = self._definition, ""

        async def show(event: Event) -> None:
            nonlocal run_id
            if event["type"] == "RUN_STARTED":
                run_id = event["runId"]
            elif event["type"] == "TEXT_MESSAGE_CONTENT":
                await scope.emit(TextDelta(event["delta"], agent.id, run_id, event["messageId"]))

        async with current_scope() as scope, in_force(agent, scope.client):
            run = await scope.client.run(
                agent.id,
                self.input,
                client_tools=agent.functions,
                on_surface=scope.on_surface,
                on_event=show if self.is_streaming and not self.is_silent else None,
                session_id=scope.session_id,
                on_behalf_of=scope.on_behalf_of,
                if_busy="enqueue",
                max_steps=self.max_turns_limit,
                context=self._context,
                phases=scope.open_phases or None,
            )
            result = agent.result_of(run)
            if self._context == "session":
                scope.replied(run["id"])
            if not self.is_silent:
                await scope.emit(AgentResult(result, agent.id, run["id"]))
            return result
