"""Imitates the orchestrator's agent loop inside the test's process."""

import asyncio
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from agentic_sdk.agent import AgenticAgent
from agentic_sdk.declarations import callable_name
from agentic_sdk.errors import ConflictError, InvalidRequestError, NotFoundError, PlatformError
from agentic_sdk.server.agui_input import RunInput
from agentic_sdk.surfaces.a2ui import SUBMIT
from agentic_sdk.testing.mock_session import Run, Session
from agentic_sdk.testing.mock_tools import MockTool, RecordedCall, ToolHandler, needs_approval
from agentic_sdk.testing.segments import Segment, run_input, user_message
from agentic_sdk.turns import AgentMessage, Skill, Tool, new_id
from agentic_sdk.wire import JsonObject, compact

DEFAULT_SESSION = "default"
USER = "tester"


class RunFailedError(PlatformError):
    """The run ended with the status `failed` and this `code`."""


@dataclass
class PendingSurface:
    kind: Literal["tool_approval", "agent"]
    session_id: str
    prompt: str
    call: RecordedCall | None = None
    """The tool call that is waiting for approval."""
    envelopes: list[JsonObject] = field(default_factory=list, repr=False)
    """The A2UI envelopes of an agent's question."""
    id: str = field(default_factory=new_id)


class MockPlatform:
    """Each awaited method runs the agent until it ends or waits, and returns its latest text."""

    def __init__(self, agent: AgenticAgent, *, max_steps: int = 50):
        self.agent, self.max_steps = agent, max_steps
        self.calls: list[RecordedCall] = []
        """Every call that the agent has requested, in order."""
        self.pending: list[PendingSurface] = []
        """The surfaces that are waiting for a person."""
        self._tools: dict[str, MockTool] = {}
        self._skills: dict[str, Skill] = {}
        self._sessions: dict[str, Session] = {}
        self._runs: dict[str, Run] = {}
        for skill in agent.new_skills:
            self.add_skill(skill.name, skill.instructions)

    def register_tool(
        self,
        name: str,
        handler: ToolHandler,
        *,
        description: str = "",
        input_schema: JsonObject | None = None,
        require_approval: bool | None = None,
        allow_edit: bool = False,
    ) -> None:
        """`handler` takes the arguments and returns text or JSON. It may be async, or raise."""
        name = callable_name(name)
        if require_approval is None:
            require_approval = needs_approval(self.agent, name)
        schema = input_schema or {"type": "object"}
        offered = Tool(name=name, description=description, parameters=schema)
        self._tools[name] = MockTool(offered, handler, require_approval, allow_edit)

    def add_skill(self, name: str, instructions: str, *, version: int = 1) -> None:
        self._skills[name] = Skill(name=name, version=version, instructions=instructions)

    def messages(self, session_id: str = DEFAULT_SESSION) -> list[AgentMessage]:
        """Returns the session's history, as the agent receives it."""
        sent = run_input(session_id, self._session(session_id).messages)
        return RunInput.model_validate(sent).conversation().messages

    def state(self, session_id: str = DEFAULT_SESSION) -> JsonObject:
        """Returns the state that the session's next run starts with."""
        return deepcopy(self._session(session_id).state)

    async def send_message(self, text: str, *, session_id: str = DEFAULT_SESSION) -> str:
        if session_id in self._runs:
            detail = "The session is busy. Answer what is in `pending`, or use another session."
            raise ConflictError(detail, code="session_busy", status=409)
        session = self._session(session_id)
        session.messages.append(user_message(text))
        self._runs[session_id] = Run(session, session.state)
        return await self._advance(session_id)

    async def approve(
        self, surface: PendingSurface | None = None, *, edited_args: JsonObject | None = None
    ) -> str:
        """Approves `surface`. Like `reject` and `answer`, it defaults to the only pending one."""
        edit = {} if edited_args is None else {"editedArgs": edited_args}
        return await self.answer({"confirmed": True} | edit, surface)

    async def reject(
        self, surface: PendingSurface | None = None, *, reason: str | None = None
    ) -> str:
        said: JsonObject = {"reason": reason} if reason else {}
        return await self.answer({"confirmed": False} | said, surface)

    async def answer(
        self,
        context: JsonObject,
        surface: PendingSurface | None = None,
        *,
        action: str = SUBMIT,
        data_model: JsonObject | None = None,
    ) -> str:
        """Submits what a button would, such as `{"selected": ["small"]}`."""
        surface = self._still_pending(surface)
        run = self._runs[surface.session_id]
        if surface.call:
            self._decide(surface.call, context)
        else:
            run.session.messages.append(user_message(f"Submitted {compact(context)}"))
            run.answer = {
                "action": {"kind": "event", "name": action, "context": context},
                "dataModel": data_model,
                "respondedBy": USER,
                "respondedAt": datetime.now(UTC).isoformat(),
            }
        self.pending = [other for other in self.pending if other is not surface]
        cleared = [surface.call] if surface.call and surface.call.status == "waiting" else []
        return await self._advance(surface.session_id, *cleared)

    def _session(self, id: str) -> Session:
        return self._sessions.setdefault(id, Session(id))

    def _still_pending(self, surface: PendingSurface | None) -> PendingSurface:
        if surface is None and not self.pending:
            failed = [
                f" {call.name} failed with {call.error}." for call in self.calls if call.error
            ]
            raise NotFoundError(
                f"Nothing is pending.{''.join(failed[-1:])}", code="not_found", status=404
            )
        if surface is None and len(self.pending) > 1:
            detail = f"{len(self.pending)} surfaces are pending. Name one of `pending`."
            raise NotFoundError(detail, code="not_found", status=404)
        if surface and surface not in self.pending:
            raise ConflictError("Too late: it was answered.", code="surface_resolved", status=409)
        return surface or self.pending[0]

    def _decide(self, call: RecordedCall, context: JsonObject) -> None:
        confirmed, edited = context.get("confirmed"), context.get("editedArgs")
        if not isinstance(confirmed, bool):
            detail = "An approval needs `confirmed`, as true or false."
            raise InvalidRequestError(detail, code="invalid", status=422)
        if not confirmed:
            why = f" Reason: {context['reason']}" if context.get("reason") else ""
            call._fail("rejected", f"{USER} rejected {call.name}.{why}")
        elif edited not in (None, call.arguments):
            tool = self._tools[call.name]
            if not tool.allow_edit:
                detail = (
                    "An edit needs `allow_edit=True`, as it needs `allowEdit` on the orchestrator."
                )
                raise InvalidRequestError(detail, code="edit_not_allowed", status=422)
            if error := tool.validation_error(edited):
                detail = f"The edit is refused. {error}"
                raise InvalidRequestError(detail, code="invalid_arguments", status=422)
            call.arguments, call.edited = edited, True

    async def _advance(self, session_id: str, *cleared: RecordedCall) -> str:
        run = self._runs[session_id]
        try:
            await self._execute(*cleared)
            while not self._waits(run):
                segment = await self._turn(run)
                if not (segment.calls or segment.interrupts):
                    run.session.state = run.state
                    del self._runs[session_id]
                    return segment.reply
                await self._execute(*self._admit(run, segment))
        except BaseException:
            self._abandon(run)
            raise
        return run.said

    def _waits(self, run: Run) -> bool:
        asks = any(surface.session_id == run.session.id for surface in self.pending)
        return asks or any(call.status == "waiting" for call in run.calls)

    async def _execute(self, *calls: RecordedCall) -> None:
        await asyncio.gather(*(self._tools[call.name].run(call) for call in calls))

    async def _turn(self, run: Run) -> Segment:
        run.hand_over_results()
        if run.steps >= self.max_steps:
            raise RunFailedError(
                f"The run reached maxSteps ({self.max_steps}). "
                "Raise it in the agent's `limits` if that is too low.",
                code="budget_exceeded",
            )
        tools = [tool.offered for tool in self._tools.values()]
        segment = await run.turn(self.agent, tools, list(self._skills.values()))
        if segment.error:
            raise RunFailedError(segment.error, code="agent_error")
        if segment.repeated_call:
            raise RunFailedError(
                "The agent broke the AG-UI protocol: two tool calls in one step have the id "
                f"{segment.repeated_call!r}. Fix the agent.",
                code="agent_protocol_error",
            )
        run.commit(segment)
        return segment

    def _admit(self, run: Run, segment: Segment) -> list[RecordedCall]:
        """Returns the calls that may run at once."""
        session_id, cleared = run.session.id, []
        self.calls += run.calls
        for call in run.calls:
            if not (tool := self._tools.get(call.name)):
                unknown = f"There is no tool named {call.name!r}. Call one that is offered."
                call._fail("unknown_tool", unknown)
            elif error := tool.validation_error(call.arguments):
                call._fail("invalid_arguments", error)
            elif tool.require_approval:
                prompt = f"Approve {call.name}?"
                self.pending.append(PendingSurface("tool_approval", session_id, prompt, call))
            else:
                cleared.append(call)
        for asked in segment.interrupts:
            self.pending.append(
                PendingSurface("agent", session_id, asked["message"], envelopes=segment.envelopes)
            )
        return cleared

    def _abandon(self, run: Run) -> None:
        for call in run.calls:
            if call.status == "waiting":
                call._fail("cancelled", "The run ended first.")
        run.hand_over_results()
        self.pending = [each for each in self.pending if each.session_id != run.session.id]
        del self._runs[run.session.id]
