"""Drives an A2A agent.

Each segment sends one message to a remote task, and lasts until the task ends or asks for input. A
message that may have arrived is never sent again, because A2A lets an agent treat a duplicate as
new work.
"""

import asyncio
import time
from contextlib import aclosing

from orchestrator.domain.segments import AgentFault, EmitEvent, Segment, SegmentRequest
from orchestrator.engine.delegation.sends import RemoteSends, RemoteTaskState
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.a2a import errors, wire
from orchestrator.engine.turns.drivers.a2a.cards import AgentCards
from orchestrator.engine.turns.drivers.a2a.client import LIMITS, A2aClient
from orchestrator.engine.turns.drivers.a2a.request import build_message, message_id
from orchestrator.engine.turns.drivers.a2a.segment_builder import TaskText, build_segment, digest_of
from orchestrator.engine.turns.drivers.errors import redact_secrets
from orchestrator.infra.db.database import Database

_FIRST_POLL_SECONDS = 0.1
_MAX_POLL_SECONDS = 2
# If delivery of an answer is uncertain, the paused task has this long to show that it arrived.
_CONFIRM_SECONDS = 5


class A2aDriver:
    def __init__(self, database: Database, cards: AgentCards, public_url: str):
        self._database = database
        self._cards = cards
        self._mcp_url = f"{public_url.rstrip('/')}/mcp"

    async def next_segment(self, request: SegmentRequest, show: EmitEvent) -> Segment:
        sends = RemoteSends(self._database, request.run_id, request.number)
        standing = await sends.standing()
        async with self._database.reading() as tx:
            run = await tx.get_one(Run, request.run_id)
        try:
            if standing.sent and not standing.task_id:
                raise errors.delivery_unknown(
                    "The call broke off before the agent had named its task."
                )
            client = await self._cards.client_for(run, request.url, request.headers)
            exchange = _Exchange(client, sends, standing, request, show, bool(run.parent_call_id))
            return await exchange.segment(self._mcp_url)
        except AgentFault as fault:
            raise fault.with_message(redact_secrets(fault.message, request)) from None


class _Exchange:
    """Sends one segment's message, and follows the task until it ends or pauses."""

    def __init__(
        self,
        client: A2aClient,
        sends: RemoteSends,
        standing: RemoteTaskState,
        request: SegmentRequest,
        show: EmitEvent,
        is_delegated: bool,
    ):
        self._is_delegated = is_delegated
        self._client = client
        self._sends = sends
        self._standing = standing
        self._request = request
        self._text = TaskText(
            request.run_id, show, standing.pause.artifacts if standing.pause else {}
        )

    async def segment(self, mcp_url: str) -> Segment:
        standing = self._standing
        try:
            status = None if standing.sent else await self._send(mcp_url)
            segment, pause = build_segment(
                status or await self._poll(), self._text, self._request.state
            )
        except AgentFault as fault:
            would_retry = fault.code in ("agent_unreachable", "agent_protocol_error")
            if would_retry and standing.sent and not standing.task_id:
                raise errors.delivery_unknown(fault.message) from None
            raise
        if pause:
            await self._sends.note(pause=pause)
        return segment

    async def _send(self, mcp_url: str) -> wire.Status | None:
        """Returns the task's last status, or None if the task must be polled."""
        standing = self._standing
        message = build_message(
            self._request, standing, mcp_url, with_history=self._client.is_governed
        )
        event: wire.Event | None
        try:
            async with aclosing(self._client.send(message, self._claim)) as events:
                while True:
                    # Until the task's id is known, only this connection can deliver its result, so
                    # there is no timeout.
                    timeout = LIMITS.silence_seconds if standing.arrived else None
                    async with asyncio.timeout(timeout):
                        event = await anext(events, None)
                    if event is None:
                        break
                    if status := await self._handle(event, may_be_stale=self._client.streams):
                        return status
                    if self._goes_on_alone(event):
                        return None
            if not standing.arrived:
                raise errors.ConnectionLost("closed its stream without a word")
        except errors.AgentBusy:
            if standing.sent:
                await self._sends.withdraw()
                standing.sent = False
            raise
        except (errors.ConnectionLost, TimeoutError):
            if standing.sent and standing.task_id:
                return None
            raise
        raise errors.incomplete()

    def _goes_on_alone(self, event: wire.Event) -> bool:
        """Whether the agent has queued the task instead of blocking, as fasta2a does.

        A sub-agent that answers WORKING has failed its delegation.
        """
        if self._client.streams or not isinstance(event, wire.Task):
            return False
        return event.status.state == "SUBMITTED" or not self._is_delegated

    async def _claim(self) -> None:
        if not await self._sends.claim():
            raise AgentFault("agent_unreachable", "An earlier attempt has sent the message.")
        self._standing.sent = True

    async def _poll(self) -> wire.Status:
        """Polls the task. Whatever broke the stream would break a new subscription too."""
        standing, ours = self._standing, message_id(self._request)
        assert standing.task_id
        delay, deadline = _FIRST_POLL_SECONDS, time.monotonic() + _CONFIRM_SECONDS
        while True:
            task = await self._client.get(standing.task_id, with_history=not standing.arrived)
            in_history = any(message.message_id == ours for message in task.history or ())
            if standing.arrived or in_history or not self._is_old_pause(task.status):
                if status := await self._handle(task, may_be_stale=True):
                    return status
            elif time.monotonic() > deadline:
                raise errors.delivery_unknown(
                    "The call broke off, and the agent's task has not moved."
                )
            await asyncio.sleep(delay)
            delay = min(delay * 2, _MAX_POLL_SECONDS)

    async def _handle(self, event: wire.Event, *, may_be_stale: bool) -> wire.Status | None:
        """Handles one event. Returns the task's status if the task has ended or paused."""
        standing = self._standing
        if not standing.arrived:
            standing.task_id = event.task_id or standing.task_id
            standing.context_id = event.context_id or standing.context_id
            await self._sends.note(task_id=standing.task_id, context_id=standing.context_id)
            standing.arrived = True
            if isinstance(event, wire.Message):
                return wire.Status(state="COMPLETED", message=event)
        if isinstance(event, wire.Message):
            self._text.progress(event)
            return None
        if isinstance(event, wire.ArtifactUpdate):
            self._text.artifact(event.artifact, append=bool(event.append))
            return None
        if isinstance(event, wire.Task):
            for artifact in event.artifacts or ():
                self._text.artifact(artifact, append=False)
            if may_be_stale and self._is_old_pause(event.status):
                return None
        if event.status.is_ended_or_paused:
            return event.status
        if event.status.message:
            self._text.progress(event.status.message)
        return None

    def _is_old_pause(self, status: wire.Status) -> bool:
        pause = self._standing.pause
        return pause is not None and pause.status_digest == digest_of(status)
