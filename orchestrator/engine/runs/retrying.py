"""Hands a failed run's progress to the new run that retries it.

An ended run stays ended, so its stream, audit events and webhooks each have one ending. The retry
comes next in the same session, where it finds the messages and the results of the calls.
"""

from sqlalchemy import select

from orchestrator.domain.json import Json
from orchestrator.domain.usage import by_model
from orchestrator.engine.runs import transitions
from orchestrator.engine.runs.tables import FlowRun, Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import AgentSpec, AgentVersion
from orchestrator.registry.manifests import step_order
from orchestrator.registry.manifests.format import Flow, Node, Sequential


async def take_over(tx: Tx, run: Run, failed: Run, *, starts_over: bool) -> None:
    """Copies the failed run's progress to its retry.

    Steps, tokens and cost carry over. The time limit starts again, since a hung agent may have used
    it up.
    """
    await tx.refresh(failed, ["input"])
    failed.retried_as = run.id
    run.retried, run.session_id = [*failed.retried, failed.id], failed.session_id
    run.input, run.input_changed = failed.input, failed.input_changed
    transitions.excerpt_input(run, failed.input)
    run.usage_before = by_model([*failed.usage_before, *failed.usage_by_model])
    run.schedule_id = failed.schedule_id
    run.steps, run.delegations = failed.steps, failed.delegations

    turn, before = run.turn, failed.turn
    turn.state, turn.page = before.state, before.page
    if not starts_over:
        turn.segment, turn.asked_questions = before.segment, before.asked_questions
        turn.awaits_children = before.awaits_children
        if progress := await tx.scalar(select(FlowRun.progress).filter_by(run_id=failed.id)):
            transitions.save_progress(run, progress)
    # The input has been screened. The answers to questions that are asked again have not.
    transitions.mark_screened(failed)
    turn.screened_before = turn.segment + (0 if turn.asked_questions else 1)


async def spec_of(tx: Tx, run: Run) -> AgentSpec:
    """Returns the agent's definition as the run had it."""
    key = run.tenant_id, run.agent_id, run.agent_version
    return (await tx.get_one(AgentVersion, key)).spec


async def incompatible_change(tx: Tx, failed: Run, now: AgentSpec) -> str | None:
    """Returns why an agent defined as `now` cannot use the progress of its failed run, if so."""
    if failed.protocol not in now.protocols:
        return f"The agent {failed.agent_id!r} is no longer reached in the same way."
    if _outline((await spec_of(tx, failed)).manifest) != _outline(now.manifest):
        return f"The kind or the steps of the agent {failed.agent_id!r} have changed."
    return None


def _outline(node: Node | None) -> Json:
    """What a flow's progress relies on: which steps there are, and their order."""
    if not isinstance(node, Flow):
        return node and node.kind
    steps = [[step.key, step.ref, _outline(step.agent)] for step in node.steps]
    is_phase = isinstance(node, Sequential) and node.phase is not None
    return [node.kind, is_phase, steps, step_order.needs_of(node)]
