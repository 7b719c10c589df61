"""Passes a conversation to a child run, and takes what that run said back into the session."""

from sqlalchemy import select

from orchestrator.domain.flows import HistoryRange, StepAssignment
from orchestrator.domain.handoffs import Takeover
from orchestrator.engine.runs import retrying, transcript, transitions
from orchestrator.engine.runs.tables import FlowRun, Part, Run
from orchestrator.infra.db.database import Tx


async def pass_conversation(tx: Tx, parent: Run, child: Run) -> None:
    """Gives a new child run its parent's input, history and readers."""
    await tx.refresh(parent, ["input"])
    turn = await transcript.of_run(tx, parent)
    # With one id, the message stands once in the history that the child's model reads.
    child.input, child.input_id = parent.input, turn[0].id
    transitions.excerpt_input(child, parent.input)
    route = parent.handed_to or []
    child.handed_to = route[1:] if route[:1] == [child.agent_id] else []

    part = parent.assignment or StepAssignment()
    before = part.takeover or Takeover(handed_by=[], turn_messages=0)
    assignment = StepAssignment(
        input_is_json=part.input_is_json,
        silent=part.silent,
        audience=None if part.silent else part.audience or parent.id,
        takeover=Takeover(
            handed_by=[*before.handed_by, parent.agent_id],
            turn_messages=before.turn_messages + len(turn),
        ),
    )
    manifest = (await retrying.spec_of(tx, parent)).manifest
    is_isolated = manifest is not None and manifest.context == "isolated" and not part.place
    own = HistoryRange(
        session_id=parent.session_id,
        first_run=parent.first_number if is_isolated else 0,
        run=parent.number,
        segment=parent.turn.segment - 1,  # The last segment is the handoff's own, open call.
    )
    earlier = [own] if is_isolated else [*(parent.earlier or ()), own]
    child.flow = FlowRun(run_id=child.id, assignment=assignment, earlier=earlier)


async def keep_messages(tx: Tx, parent: Run, child: Run) -> None:
    """Copies an ended child's messages to its parent, after the result of the handoff's call.

    A failed or cancelled child's are kept too, or a later turn would repeat its writes.
    """
    _, *said = await transcript.of_run(tx, child, for_agent_only=True)
    for position, message in enumerate(said, 1):
        if message.role == "assistant" and not message.name:
            message = message.model_copy(update={"name": child.agent_id})
        transcript.add(tx, parent, parent.turn.segment, Part.RESULTS, message, position)


async def set_route(tx: Tx, run: Run, route: list[str]) -> None:
    """Records who holds the run's conversation, in every run that passed it on."""
    run.handed_to = route
    while run.takeover:
        route = [run.agent_id, *route]
        run = await tx.get_one(Run, run.parent_run_id)
        run.handed_to = route


async def current_route(tx: Tx, run: Run) -> list[str]:
    """Returns the agents through which the conversation was last passed on, if it was."""
    if run.handed_to is not None or run.parent_run_id:
        return run.handed_to or []
    earlier = (
        select(Run.handed_to)
        .filter_by(tenant_id=run.tenant_id, session_id=run.session_id, agent_id=run.agent_id)
        .where(Run.number < run.number, Run.handed_to.is_not(None))
    )
    return await tx.scalar(earlier.order_by(Run.number.desc()).limit(1)) or []
