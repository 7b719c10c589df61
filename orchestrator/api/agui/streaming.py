"""Streams a thread's events as one AG-UI run, until the session is idle or needs its client."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence

from sqlalchemy import bindparam, select, update

from orchestrator.api.agui import interrupts, threads
from orchestrator.api.agui.tables import Position, Thread
from orchestrator.api.agui.threads import PendingSurface
from orchestrator.api.services import Services
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import FunctionCall, Message, ToolCall
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs import events, transcript
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import views
from orchestrator.engine.surfaces.surfaces import activity_of
from orchestrator.engine.surfaces.tables import Kind
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

_SUBAGENT = "SUBAGENT"
_KEYS = {
    _SUBAGENT: "subagentRunId",
    "STEP": "stepName",
    "TEXT_MESSAGE": "messageId",
    "REASONING_MESSAGE": "messageId",
}


class OpenSpans:
    """Tracks the messages, steps and sub-agents that have started but not finished.

    A response must close them all before it ends, and the next response reopens them.
    """

    def __init__(self, open: Iterable[JsonObject]):
        self._open: dict[tuple[str, str], JsonObject] = {}
        for event in open:
            self.track(event)

    @property
    def open(self) -> list[JsonObject]:
        return list(self._open.values())

    def track(self, event: JsonObject) -> None:
        family, _, phase = event["type"].rpartition("_")
        if family in _KEYS:
            key = family, event[_KEYS[family]]
            if phase in ("START", "STARTED"):
                self._open[key] = event
            elif phase != "CONTENT":
                self._open.pop(key, None)

    def is_redundant(self, event: JsonObject) -> bool:
        """An agent's step may share its name with a phase, and clients refuse a second start."""
        if not event["type"].startswith("STEP_"):
            return False
        return (("STEP", event["stepName"]) in self._open) is (event["type"] == "STEP_STARTED")

    def subagent_of(self, pending: PendingSurface) -> str | None:
        return next((id for id in reversed(pending.path) if (_SUBAGENT, id) in self._open), None)

    def suspend(self, pending: Sequence[PendingSurface]) -> Iterator[JsonObject]:
        for family, id in reversed(self._open):
            if family != _SUBAGENT:
                ending = "STEP_FINISHED" if family == "STEP" else f"{family}_END"
                yield {"type": ending, _KEYS[family]: id}
                continue
            own = [each.surface.id for each in pending if self.subagent_of(each) == id]
            outcome = {"type": "suspended", **({"interruptIds": own} if own else {})}
            yield {"type": "SUBAGENT_FINISHED", "subagentRunId": id, "outcome": outcome}


_MOVE = Query(
    update(Thread)
    .filter_by(key=bindparam("thread"))
    .values(position=bindparam("to"), is_streaming=False)
)
_STOPPING = {
    "type": "RUN_ERROR",
    "code": "server_stopping",
    "message": "This server is stopping. The run goes on: send the same request again.",
}


class ThreadStream:
    def __init__(self, services: Services, thread: Thread, since: Position, *, resync: bool):
        """Set `resync` if the client may have missed events, or may already have some."""
        self._services = services
        self._thread = thread
        self._number, self._after, self._end_sent = since.run_number, since.after, since.told_end
        self._spans = OpenSpans(since.open)
        self._resync = resync or any("messageId" in event for event in since.open)
        self._shown: set[str] = set()
        self._ending: list[JsonObject] = []

    async def events(self) -> AsyncIterator[JsonObject]:
        for event in self._spans.open:
            yield event
        run_id = await self._run_id(self._number)
        assert run_id
        while True:
            async for event in self._follow(run_id):
                yield event
            if not self._ending:
                yield _STOPPING
                return
            if not self._end_sent or not (run_id := await self._run_id(self._number + 1)):
                break
            self._number, self._after, self._end_sent = self._number + 1, 0, False
            self._ending = []
        for event in await self._close():
            yield event

    async def _run_id(self, number: int) -> str | None:
        return await threads.run_id(self._services.database, self._thread, number)

    async def _follow(self, run_id: str) -> AsyncIterator[JsonObject]:
        """Yields a run's events until it ends or needs its client, or this process stops.

        In the first two cases it sets `_ending`.
        """
        with self._services.streams.follow(run_id, self._after) as cursor:
            while not self._services.notifications.closing:
                for number, event in await cursor.next():
                    if event["type"] in events.TERMINAL:
                        if await self._is_unreported_failure(event):
                            value = {"code": event["code"], "message": event["message"]}
                            yield {"type": "CUSTOM", "name": "earlier_run_failed", "value": value}
                        self._ending, self._end_sent = [event], True
                        return
                    self._after = number
                    if event["type"] == "MESSAGES_SNAPSHOT":
                        yield await self._with_queued(event)
                    elif self._should_forward(event):
                        yield event
                if cursor.status is RunStatus.AWAITING_INPUT:
                    async with self._services.database.reading() as tx:
                        if await self._is_paused(tx, run_id):
                            return

    async def _with_queued(self, snapshot: JsonObject) -> JsonObject:
        """Adds the queued runs' messages, since a client drops whatever a snapshot lacks."""
        later = threads.runs_of(self._thread).where(Run.number > self._number).order_by(Run.number)
        async with self._services.database.reading() as tx:
            inputs = await tx.execute(later.with_only_columns(Run.input_id, Run.input))
        held = {message["id"] for message in snapshot["messages"]}
        queued = [
            Message(id=id, role="user", content=said).dump()
            for id, said in inputs
            if id and id not in held
        ]
        return snapshot | {"messages": snapshot["messages"] + queued}

    async def _is_unreported_failure(self, event: JsonObject) -> bool:
        """Whether this failure is new to the client and a later run follows.

        A response has only one terminal event, which belongs to its last run.
        """
        is_new = event["type"] == "RUN_ERROR" and not self._end_sent
        return is_new and await self._run_id(self._number + 1) is not None

    def _should_forward(self, event: JsonObject) -> bool:
        if self._spans.is_redundant(event):
            return False
        self._spans.track(event)
        match event:
            case {"type": "RUN_STARTED"}:
                return False
            case {"activityType": "a2ui-surface", "content": {"surface": {"kind": kind}}}:
                self._shown.add(event["messageId"])
                return bool(kind != Kind.CLIENT_TOOL)
        return True

    async def _is_paused(self, tx: Tx, run_id: str) -> bool:
        awaiting = select(Run.id).filter_by(
            id=run_id, status=RunStatus.AWAITING_INPUT, last_event=self._after
        )
        if not await tx.scalar(awaiting):
            return False
        pending = await threads.pending(tx, self._thread)
        ending = await self._pause(tx, pending)
        # Every surface change adds an event. If none was added, `pending` is still current.
        if pending and await tx.scalar(awaiting):
            self._ending = ending
        return bool(self._ending)

    async def _pause(self, tx: Tx, pending: Sequence[PendingSurface]) -> list[JsonObject]:
        """Returns the events that end a paused response.

        A response has one outcome, so client tool calls come before interrupts for people.
        """
        if own := [each for each in pending if each.surface.kind is Kind.CLIENT_TOOL]:
            unseen = [
                event for each in own if not each.is_seen for event in _tool_call_events(each)
            ]
            outcome = {"type": "success", "pendingToolCallIds": [p.tool_call_id for p in own]}
            return [*unseen, *self._spans.suspend([]), {"type": "RUN_FINISHED", "outcome": outcome}]
        seen = await views.views(tx, [each.surface for each in pending])
        asked = [
            interrupts.interrupt(each, view, self._spans.subagent_of(each))
            for each, view in zip(pending, seen, strict=True)
        ]
        return [
            *(activity_of(view) for view in seen if view.id not in self._shown),
            *self._spans.suspend(pending),
            {"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": asked}},
        ]

    async def _close(self) -> list[JsonObject]:
        """Stores the position before the last event, since the client may return immediately."""
        *closing, last = self._ending
        thread = self._thread
        position = Position(
            run_number=self._number,
            after=self._after,
            open=self._spans.open,
            told_end=self._end_sent,
        )
        await self._services.database.fetch(_MOVE, thread=thread.key, to=position)
        if self._resync:
            async with self._services.database.reading() as tx:
                said = await transcript.of_session(tx, thread.tenant_id, thread.session_id)
            closing.append(await self._with_queued(events.messages_snapshot(said)))
        return [*closing, last]


def _tool_call_events(pending: PendingSurface) -> Iterable[JsonObject]:
    """Declares a silent step's tool call, which the client must see in order to run it."""
    card = pending.surface.card
    assert card
    function = FunctionCall(name=card.name, arguments=compact(card.arguments))
    call = ToolCall(id=pending.tool_call_id or "", function=function)
    return events.calls_declared(Message(id=call.id, role="assistant", tool_calls=[call]))
