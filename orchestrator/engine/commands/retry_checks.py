"""Checks that a failed run, with its unfinished steps, can go on without repeating anything."""

from typing import NoReturn

from sqlalchemy import exists, select
from sqlalchemy.orm import undefer

from orchestrator.domain.calls import CallError
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.domain.guardrails import Stage
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.calls import sent_calls
from orchestrator.engine.delegation import sends
from orchestrator.engine.runs import queries, retrying
from orchestrator.engine.runs.tables import FlowRun, Run
from orchestrator.engine.surfaces.surfaces import questions_of
from orchestrator.engine.surfaces.tables import SurfaceStatus
from orchestrator.engine.turns import input_guardrails
from orchestrator.engine.turns.drivers.flow.scheduler import Progress
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.registry.manifests.format import Flow, Llm, Media, Step, ToolStep, node_at

_START_ANEW = "Check what its calls did, and start a new run for what is left."
_FINAL_CAUSES: dict[str, str] = {
    CallError.BLOCKED: "A guardrail blocked it, and a retry does not overrule that.",
    CallError.REJECTED: "An approver rejected it, and a retry does not overrule that.",
    "workflow_lost": "Its workflow was lost, so the record of its calls may be incomplete.",
}


def refuse(cause: str, remedy: str = _START_ANEW) -> NoReturn:
    raise Conflict(f"The run cannot be retried. {cause} {remedy}", code="not_retryable")


async def require_resumable(tx: Tx, run: Run, snapshot: PolicySnapshot) -> None:
    """`run` is the failed run, or a run beneath it that did not complete."""
    if run.erased:
        refuse("Its content was erased.")
    if run.error and run.error.code in _FINAL_CAUSES:
        refuse(_FINAL_CAUSES[run.error.code])
    if stop := snapshot.stop_for(run.chain):
        _refuse_during(stop.id)
    await _require_screened_input(tx, run, snapshot)
    await _require_answerable(tx, run)
    if run.protocol is Protocol.A2A and await sends.any_sent(tx, run.id):
        refuse(
            f"The A2A agent {run.agent_id!r} may have received the message. Its task cannot be "
            "resumed, and a new task would begin the work again."
        )
    if run.protocol is Protocol.MANIFEST:
        manifest = (await retrying.spec_of(tx, run)).manifest
        assert manifest
        node = node_at(manifest, run.assignment.place if run.assignment else [])
        if isinstance(node, Flow):
            await _require_steps(tx, run, snapshot)
        elif isinstance(node, Step):
            await _require_delegation(tx, run, node, snapshot)
        elif isinstance(node, ToolStep):
            await _require_call(tx, run, snapshot)


async def makes_its_call_again(tx: Tx, run: Run) -> bool:
    """Whether the agent is a single tool or approval step, whose call gave no result."""
    manifest = (await retrying.spec_of(tx, run)).manifest
    if manifest is None or isinstance(manifest, Llm | Media | Flow):
        return False
    return not await sent_calls.has_result(tx, run)


def _refuse_during(stop_id: str | None) -> NoReturn:
    refuse(f"The emergency stop {stop_id!r} is in force.", "Retry once it has been lifted.")


async def _require_screened_input(tx: Tx, run: Run, snapshot: PolicySnapshot) -> None:
    guardrails = input_guardrails.guardrails_on(Stage.INPUT, run, snapshot)
    is_unscreened = input_guardrails.has_new_input(run) and any(
        each.spec.action != "log" for each in guardrails
    )
    await tx.refresh(run, ["input"])
    if is_unscreened or run.input == input_guardrails.WITHHELD:
        refuse("Its input never passed the guardrails.")


async def _require_answerable(tx: Tx, run: Run) -> None:
    for surface in await questions_of(tx, run) if run.turn.asked_questions else ():
        assert surface.question
        if surface.question.tool_call_id:
            refuse("It stopped at a call that the agent runs itself, which may have run.")
        if surface.status is SurfaceStatus.RESOLVED:
            if surface.response is None:
                refuse("An answer never passed the guardrails.")
        elif surface.question.expires_at and surface.question.expires_at <= now():
            refuse("The agent's own deadline for an answer has passed.")


async def _require_steps(tx: Tx, flow: Run, snapshot: PolicySnapshot) -> None:
    stored = await tx.scalar(select(FlowRun.progress).filter_by(run_id=flow.id))
    has_steps = exists().where(queries.in_subtree(flow), Run.parent_run_id == flow.id)
    if not stored and await tx.scalar(select(has_steps)):
        refuse("It failed under an earlier release, which did not keep a failed flow's progress.")
    at = Progress.model_validate(stored or {})
    edited = (record.approval_run_id for record in at.edits)
    ids = {*at.live.values(), *at.ended.values(), *at.stored.values(), at.carried, *edited} - {None}
    steps = list(await tx.scalars(select(Run).where(Run.id.in_(ids)).options(undefer(Run.input))))
    if len(steps) < len(ids) or any(step.erased for step in steps):
        refuse("The result of a step was erased, or the flow used up its steps.")
    for step in steps:
        if step.status is not RunStatus.COMPLETED:
            await require_resumable(tx, step, snapshot)


async def _require_delegation(tx: Tx, run: Run, step: Step, snapshot: PolicySnapshot) -> None:
    if await sent_calls.has_result(tx, run):
        return
    if child := await sent_calls.last_delegated(tx, [*run.retried, run.id]):
        if child.status is RunStatus.COMPLETED:
            refuse(f"The agent {child.agent_id!r} completed its step, but the result was not kept.")
        agent = snapshot.agents.get(child.agent_id)
        if agent is None or agent.created_at > child.created_at:
            refuse(f"The agent {child.agent_id!r} was deleted.")
        if not step.version and (
            cause := await retrying.incompatible_change(tx, child, agent.spec)
        ):
            refuse(cause)
        await require_resumable(tx, child, snapshot)


async def _require_call(tx: Tx, run: Run, snapshot: PolicySnapshot) -> None:
    call = await sent_calls.latest(tx, [*run.retried, run.id])
    if call is None or call.error is None:
        return
    if call.may_have_run and not call.read_only and call.error != CallError.TOOL_UNAVAILABLE:
        refuse(
            f"Its call of {call.tool_name!r} was sent and ended with {call.error}. It may have "
            "changed something, so it is not sent again."
        )
    tool = snapshot.tools.get(call.tool_name)
    if tool and (stop := snapshot.stop_for(run.chain, tool.id)):
        _refuse_during(stop.id)
