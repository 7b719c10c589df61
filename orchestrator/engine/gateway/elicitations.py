"""Handles MCP elicitations, the questions that a tool asks the user.

A stateless tool returns its questions, and is called again with the answers. `live_elicitations.py`
handles a tool that asks over an open connection.
"""

from collections.abc import Mapping

from orchestrator.domain.approvals import default_requirement
from orchestrator.domain.calls import (
    MAX_QUESTIONS,
    CallError,
    CallStatus,
    Continuation,
    InputRequired,
    UnusableQuestion,
)
from orchestrator.domain.json import digest
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.segments import Question
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import elicitations
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import CallCard, Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.tools.tables import Tool

MAX_ROUNDS = 10
_REPEAT_SOON = Wait(seconds=0.5)


class Elicitations:
    def __init__(self, surfaces: Surfaces):
        self._surfaces = surfaces

    async def open(self, tx: Tx, run: Run, call: Call, id: str, question: Question) -> Surface:
        card = CallCard.of(call.tool_name, call.salted_arguments, [])
        asked = [default_requirement(run.owner_id)]
        return await self._surfaces.open(
            tx, run, Kind.ELICITATION, asked, id=id, call_id=call.id, card=card, question=question
        )

    async def apply_deadlines(self, tx: Tx, run: Run, surface: Surface) -> Wait | None:
        return await self._surfaces.apply_deadlines(tx, run, surface)

    async def withdraw(self, tx: Tx, run: Run, call: Call, **only: str) -> None:
        """Cancels the call's pending questions, because nothing waits for the answers any more."""
        await self._surfaces.cancel_pending(
            tx, run, SYSTEM, call_id=call.id, kind=Kind.ELICITATION, **only
        )

    async def begin_round(
        self, tx: Tx, run: Run, call: Call, tool: Tool, required: InputRequired
    ) -> Wait | None:
        if run.cancelled_by:
            ledger.cancel(tx, run, call)
            return None
        if run.is_preview and required.questions:
            cause = "The tool asked a question, and a preview has nobody to answer it."
            ledger.fail(tx, run, call, CallError.TOOL_ERROR, cause)
            return None
        number = call.continuation.round + 1 if call.continuation else 1
        ids = {key: new_id() for key in required.questions}
        try:
            questions = _parse_questions(call, required, number, ids)
        except UnusableQuestion as error:
            ledger.fail(tx, run, call, CallError.TOOL_ERROR, str(error))
            return None
        continuation = Continuation(
            about=call_digest(call, tool), round=number, state=required.state, surface_ids=ids
        )
        transitions.begin_questions(call, continuation)
        if not questions:
            return _REPEAT_SOON
        transitions.move(call, CallStatus.WAITING)
        for id, question in questions.items():
            transitions.wait_on(call, (await self.open(tx, run, call, id, question)).id)
        return await self.apply_decision(tx, run, call)

    async def apply_decision(self, tx: Tx, run: Run, call: Call) -> Wait | None:
        """Returns the call to admission once every question of the round is answered."""
        assert call.continuation
        asked = {
            k: await tx.get_one(Surface, id) for k, id in call.continuation.surface_ids.items()
        }
        waits = [await self.apply_deadlines(tx, run, surface) for surface in asked.values()]
        statuses = {surface.status for surface in asked.values()}
        if SurfaceStatus.CANCELLED in statuses:
            ledger.cancel(tx, run, call)
        elif SurfaceStatus.EXPIRED in statuses:
            await self.withdraw(tx, run, call)
            ledger.fail(tx, run, call, CallError.EXPIRED, "Nobody answered the tool in time.")
        elif SurfaceStatus.PENDING not in statuses:
            answers = {key: elicitations.result_of(surface) for key, surface in asked.items()}
            transitions.answer_questions(call, answers)
        return None if call.settled_at else next(filter(None, waits), None)


def call_digest(call: Call, tool: Tool) -> str:
    """Returns a digest of the tool and arguments, which ties answers to the call that asked."""
    defined = [tool.defined_at.timestamp()] if tool.defined_at else []
    return digest([tool.id, tool.server_name, tool.remote_name, call.arguments, *defined])


def _parse_questions(
    call: Call, required: InputRequired, number: int, ids: Mapping[str, str]
) -> dict[str, Question]:
    if number > MAX_ROUNDS:
        raise UnusableQuestion(f"The tool asked for input in more than {MAX_ROUNDS} rounds.")
    if len(ids) > MAX_QUESTIONS:
        raise UnusableQuestion(f"The tool asked more than {MAX_QUESTIONS} questions at once.")
    return {
        ids[key]: elicitations.question(ids[key], call.tool_name, params)
        for key, params in required.questions.items()
    }
