"""Handles elicitations that a tool sends during a call, while the connection stays open.

The call stays `executing` throughout, so a worker crash is recovered like any other.
"""

import asyncio
import time
from datetime import timedelta

from orchestrator.domain.calls import CallStatus
from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.segments import Question
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admission
from orchestrator.engine.gateway.elicitations import Elicitations
from orchestrator.engine.runs import queries
from orchestrator.engine.surfaces import elicitations, run_status
from orchestrator.engine.surfaces.surfaces import settled_topic
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.infra.db.database import Database, is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.db.tables import new_id

MAX_WAIT = timedelta(hours=1)
_AFTER_OUTAGE = Wait(seconds=0.5)
_WHILE_PAUSED = Wait(seconds=1)


class LiveElicitations:
    """Asks the questions of one attempt, one at a time."""

    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        questions: Elicitations,
        admission: Admission,
        call: Call,
    ):
        self._database = database
        self._notifications = notifications
        self._questions = questions
        self._admission = admission
        self._call = call
        self._lock = asyncio.Lock()
        self.waited_seconds = 0.0
        self.unanswered = False
        """Whether the latest question is still open, or ended without a person's answer."""

    async def ask(self, params: Json) -> JsonObject:
        id = new_id()
        question = elicitations.question(id, self._call.tool_name, params)
        async with self._lock:
            started, self.unanswered = time.monotonic(), True
            try:
                return await self._wait(id, question)
            except asyncio.CancelledError:
                await self._withdraw(id)
                raise
            finally:
                self.waited_seconds += time.monotonic() - started

    async def _wait(self, id: str, question: Question) -> JsonObject:
        question = question.model_copy(update={"expires_at": now() + MAX_WAIT})
        with self._notifications.subscribe(settled_topic(id)) as settled:
            while True:
                try:
                    found = await self._poll(id, question)
                except Exception as error:
                    if not is_outage(error):
                        raise
                    found = _AFTER_OUTAGE
                if not isinstance(found, Wait):
                    return found
                await settled.wait(found.seconds)

    async def _poll(self, id: str, question: Question) -> JsonObject | Wait:
        """Returns the answer or how long to wait for it. Opens the surface on the first call."""
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, self._call.run_id)
            call = await tx.get_one(Call, self._call.id)
            is_live = call.status is CallStatus.EXECUTING and call.attempt == self._call.attempt
            if run.cancelled_by or run.is_preview or not is_live:
                return elicitations.CANCEL
            if (surface := await tx.get(Surface, id)) is None:
                surface = await self._questions.open(tx, run, call, id, question)
            wait = await self._questions.apply_deadlines(tx, run, surface)
            await run_status.refresh(tx, run)
            if wait or surface.response is None:
                return wait or elicitations.CANCEL
            # The answer lets the tool continue, so the call must still be authorised.
            if run.paused:
                return _WHILE_PAUSED if now() < surface.expires_at else elicitations.CANCEL
            if not await self._admission.may_continue(tx, run, call):
                return elicitations.CANCEL
        self.unanswered = False
        return surface.response

    async def _withdraw(self, id: str) -> None:
        try:
            async with self._database.transaction() as tx:
                run = await queries.lock(tx, self._call.run_id)
                await self._questions.withdraw(tx, run, self._call, id=id)
                await run_status.refresh(tx, run)
        except Exception as error:
            # After an outage, recording the attempt's outcome withdraws the question.
            if not is_outage(error):
                raise
