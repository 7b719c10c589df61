"""Appends and reads a run's numbered events."""

from functools import partial

from sqlalchemy import bindparam, select

from orchestrator.domain.json import JsonObject
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.events import messages_snapshot
from orchestrator.engine.runs.tables import Run, RunEvent
from orchestrator.infra.db.database import Tx

_AFTER = (
    select(RunEvent.number, RunEvent.event)
    .where(RunEvent.run_id == bindparam("run_id"), RunEvent.number > bindparam("after"))
    .order_by(RunEvent.number)
)
_RELAYED = {
    "all": ("STEP_", "TOOL_CALL_", "TEXT_MESSAGE_", "REASONING_MESSAGE_", "MESSAGES_SNAPSHOT"),
    "calls": ("TOOL_CALL_",),
    "phases": ("STEP_",),
}


def append(tx: Tx, run: Run, *events: JsonObject) -> None:
    """Appends events. The run must be locked, so that numbers commit in order with no gaps."""
    for event in events:
        run.last_event += 1
        tx.add(RunEvent(run_id=run.id, number=run.last_event, event=event))
        tx.notify_progress(topic(run.id))  # A run ends, or waits, with a change of status.
        part = run.assignment
        if part and part.audience and event["type"].startswith(_RELAYED[part.shows]):
            tx.before_commit.append(partial(_relay, tx, part.audience, event))


async def _relay(tx: Tx, run_id: str, event: JsonObject) -> None:
    """Copies a step's event to the stream of its flow."""
    flow = await tx.get_one(Run, run_id)
    if event["type"] == "MESSAGES_SNAPSHOT":
        event = messages_snapshot(await transcript.of_session(tx, flow.tenant_id, flow.session_id))
    if not flow.finished_at:
        append(tx, flow, event)


async def read(tx: Tx, run_id: str, after: int) -> list[tuple[int, JsonObject]]:
    rows = await tx.execute(_AFTER, {"run_id": run_id, "after": after})
    return [(number, event) for number, event in rows]


def topic(run_id: str) -> str:
    return f"events:{run_id}"
