"""Describes and runs one call of an agent."""

import asyncio
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

from agentic_sdk.client.runs import Context, Input
from agentic_sdk.errors import RunFailedError
from agentic_sdk.flows.definition import Definition, answered_by, run_as_defined
from agentic_sdk.flows.events import AgentResult, TextDelta
from agentic_sdk.flows.models import RunConfig, fields_of
from agentic_sdk.flows.scope import Scope, current_scope
from agentic_sdk.flows.speaker import Speaker
from agentic_sdk.flows.tool_context import with_context
from agentic_sdk.results import Event, JsonObject, Run

T = TypeVar("T")


# Compare by identity, because `asyncio.gather` runs equal awaitables only once.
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
    _model_settings: JsonObject | None = None
    _tool_context: object = field(default=None, repr=False)

    def stream(self) -> Self:
        """Shows the text as it comes."""
        return replace(self, is_streaming=True)

    def silent(self) -> Self:
        """Shows nothing. The run is still recorded, and still joins the history."""
        return replace(self, is_silent=True)

    def isolated(self) -> Self:
        """Gives the agent only its input, and adds nothing to the history. Overrides `snapshot`."""
        return replace(self, is_isolated=True)

    def snapshot(self) -> Self:
        """Gives the agent the history as of the call's start, and adds nothing to it."""
        return replace(self, is_snapshot=True)

    def max_turns(self, max_turns: int) -> Self:
        """Lowers the agent's own limit on model calls."""
        if max_turns < 1:
            raise ValueError(f"max_turns must be at least 1, not {max_turns}.")
        return replace(self, max_turns_limit=max_turns)

    def run_config(self, run_config: RunConfig) -> Self:
        """Changes the model's settings for this call. The agent's definition stays as it is."""
        if not isinstance(run_config, RunConfig):
            raise TypeError(
                "`run_config` takes agentic_sdk.flows.RunConfig, not "
                f"{type(run_config).__module__}.{type(run_config).__name__}."
            )
        settings = run_config.model_settings
        return replace(self, _model_settings=(settings and fields_of(settings)) or None)

    def context(self, context: object) -> Self:
        """Gives a value to the tools that take a `RunContext`. It never leaves this process."""
        return replace(self, _tool_context=context)

    def run_kwarg(self, **kwargs: Any) -> Self:
        """Sets `max_turns`, `run_config` and `context` by keyword."""
        changed = self
        for name, value in kwargs.items():
            if name not in ("max_turns", "run_config", "context"):
                raise TypeError(
                    f"A call cannot be given `{name}`. It takes max_turns, run_config and context; "
                    "the session and the event handler belong to the Runner."
                )
            changed = getattr(changed, name)(value)
        return changed

    def __await__(self) -> Generator[Any, None, T]:
        return self._run().__await__()

    @property
    def _context(self) -> Context:
        return "isolated" if self.is_isolated else "snapshot" if self.is_snapshot else "session"

    async def _run(self) -> T:
        agent = self._definition
        async with current_scope() as scope:
            run = await self._run_once(scope)
            result = agent.result_of(run)
            if self._context == "session":
                scope.replied(run)
            if not self.is_silent:
                await scope.emit(AgentResult(result, answered_by(run), run["id"]))
            return result

    async def _run_once(self, scope: Scope) -> Run:
        """Starts the call's run, or attaches to the one that it had before a restart."""
        agent, client, progress = self._definition, scope.client, scope.progress
        place = scope.session_id, scope.on_behalf_of, scope.open_phases, self._context
        functions = with_context(agent.functions, self._tool_context)
        # A call with other settings is another call.
        settings = [self._model_settings] if self._model_settings else []
        call_id = progress.next_id("call", agent.id, self.input, place, *settings)
        run_id, exists = await progress.run_for(
            call_id, scope.on_behalf_of, has_tools=agent.has_tools
        )

        speaker = Speaker(agent.id)

        async def on_event(event: Event) -> None:
            speaker.follow(event)
            if event["type"] == "RUN_STARTED":
                progress.started(call_id)
            elif event["type"] == "TEXT_MESSAGE_CONTENT" and self._shows_text:
                await scope.emit(TextDelta(event["delta"], speaker.id, run_id, event["messageId"]))

        async def start(version: int | None) -> Run:
            return await client.run(
                agent.id,
                self.input,
                client_tools=functions,
                on_surface=scope.on_surface,
                on_event=on_event,
                run_id=run_id,
                if_agent_version=version,
                session_id=scope.session_id,
                on_behalf_of=scope.on_behalf_of,
                if_busy="enqueue",
                max_steps=self.max_turns_limit,
                model_settings=self._model_settings,
                context=self._context,
                phases=scope.open_phases or None,
            )

        if not exists:
            return await run_as_defined(agent, client, start)
        try:
            return await client.attach(
                run_id, client_tools=functions, on_surface=scope.on_surface, on_event=on_event
            )
        except RunFailedError as error:
            error.add_note(progress.why_not_repeated)
            raise
        except BaseException:
            await asyncio.shield(client._abandon(run_id))
            raise

    @property
    def _shows_text(self) -> bool:
        return self.is_streaming and not self.is_silent
