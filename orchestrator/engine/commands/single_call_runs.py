"""Starts the run of one call, for a caller with an agent key or a delegation token.

`/mcp` and `/api/calls` share this.
"""

from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.json import JsonObject
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import Failure, Protocol, RunStatus
from orchestrator.engine.calls import open_calls
from orchestrator.engine.delegation.tokens import require_live
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.lifecycle import Lifecycle, new_root_run
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.runs.transitions import describe_caller, mark_preview
from orchestrator.engine.surfaces.tables import Surface, SurfaceStatus
from orchestrator.engine.turns.drivers.single_call import single_call_input
from orchestrator.engine.turns.single_calls import SingleCalls
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.identity.tables import AgentKey
from orchestrator.infra import tracing
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.tables import Agent

RESTING = (RunStatus.AWAITING_INPUT, RunStatus.PAUSED)


@dataclass(frozen=True)
class CallRequest:
    tool_name: str
    arguments: JsonObject
    idempotency_key: str | None
    traceparent: str | None
    tracestate: str | None
    wants_progress: bool = False


@dataclass(frozen=True)
class WaitingForPerson:
    """The call waits for a person to answer the surface or, if there is none, to resume the run."""

    surface_id: str | None


class SingleCallRuns:
    def __init__(self, lifecycle: Lifecycle, capacity: Capacity, single_calls: SingleCalls):
        self._lifecycle = lifecycle
        self._capacity = capacity
        self._single_calls = single_calls

    async def start_for_key(
        self,
        tx: Tx,
        snapshot: PolicySnapshot,
        key: AgentKey,
        conversation: int,
        request: CallRequest,
        *,
        runs_in_caller: bool = False,
    ) -> Run:
        """`key` comes from `hold_key`."""
        if not runs_in_caller:
            await open_calls.require_room(tx, conversation, None)
            await self._capacity.take(tx, key.tenant_id)
        run = new_root_run(
            await tx.get_one(Agent, (key.tenant_id, key.agent_id)),
            Protocol.CALL,
            key.user_id,
            key.user_id,
            input=single_call_input(request.tool_name, request.arguments),
            conversation=conversation,
            traceparent=tracing.root_context(request.traceparent, request.tracestate),
        )
        describe_caller(run, runs_it=runs_in_caller, wants_progress=request.wants_progress)
        self._lifecycle.begin_in_private_session(tx, run, {}, key)
        await self._single_calls.declare(tx, run, snapshot)
        return run

    async def start_for_delegation(
        self, tx: Tx, snapshot: PolicySnapshot, run_id: str, request: CallRequest
    ) -> Run:
        parent = require_live(await tx.get(Run, run_id))
        await open_calls.require_room(tx, parent.conversation, parent.id)
        input = single_call_input(request.tool_name, request.arguments)
        run = self._lifecycle.begin_child_call(tx, parent, input)
        describe_caller(run, runs_it=False, wants_progress=request.wants_progress)
        await self._single_calls.declare(tx, run, snapshot)
        return run

    async def start_for_preview(
        self, tx: Tx, asking: Run, tool_name: str, arguments: JsonObject
    ) -> Run:
        """Starts a run with the rights of `asking`, but outside its tree and its session.

        So that run never waits for it, and neither its agent nor its policies learn the result.
        """
        await self._capacity.take(tx, asking.tenant_id)
        run = new_root_run(
            await tx.get_one(Agent, (asking.tenant_id, asking.agent_id)),
            Protocol.CALL,
            asking.owner_id,
            asking.user_id,
            input=single_call_input(tool_name, arguments),
        )
        tree = [*await queries.ancestors(tx, asking), asking]
        erasing = [each.retention for each in tree if each.retention and each.retention.steps()]
        mark_preview(run, asking.chain, min(erasing, key=Retention.steps, default=None))
        self._lifecycle.begin_in_private_session(tx, run, {})
        return run


def final_result(result: ToolResult | None, error: Failure | None, *, erased: bool) -> ToolResult:
    """Returns the call's result, or else why its run ended without one."""
    if erased:
        return ToolResult.failure("erased", "This call has ended, and its result was erased.")
    error = error or Failure(code=CallError.CANCELLED, message="The run was cancelled.")
    return result or ToolResult.failure(error.code, error.message)


async def find_wait(tx: Tx, run: Run) -> WaitingForPerson | None:
    if run.status not in RESTING:
        return None
    pending = select(Surface.id).filter_by(status=SurfaceStatus.PENDING)
    pending = pending.where(Surface.run_id.in_(select(Run.id).where(queries.in_subtree(run))))
    surface_id = await tx.scalar(pending.order_by(Surface.seq).limit(1))
    return WaitingForPerson(surface_id) if surface_id or run.paused else None
