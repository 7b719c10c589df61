"""Tool calls made from outside, with an agent key or a delegation token. Each is a run."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator import tracing
from orchestrator.access import keys
from orchestrator.access.tables import AgentKey
from orchestrator.agents.tables import Agent
from orchestrator.calls import repeats
from orchestrator.calls.tables import Call, OutsideCall
from orchestrator.control.steer import Steering
from orchestrator.db.database import Database, Tx
from orchestrator.delegation.tokens import DelegationTokens, require_live
from orchestrator.domain.calls import CallError
from orchestrator.domain.errors import NotFound, TooMany
from orchestrator.domain.json import JsonObject, digest
from orchestrator.domain.people import Principal
from orchestrator.domain.results import ToolResult
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.domain.segments import OfferedTool
from orchestrator.policy.limits.capacity import Capacity
from orchestrator.policy.rulebook import Rulebooks
from orchestrator.runs import records
from orchestrator.runs.lifecycle import Lifecycle, root_run
from orchestrator.runs.tables import Run
from orchestrator.surfaces.tables import Surface, SurfaceStatus
from orchestrator.turns.single_call import input_of

MAX_OPEN_CALLS = 64
_LOOK_AGAIN_SECONDS = 0.02


@dataclass(frozen=True)
class Caller:
    id: str
    """Of the key, or of the delegation's run."""
    tenant_id: str
    chain: list[str]
    conversation: int
    key_digest: str | None = None


@dataclass(frozen=True)
class CallRequest:
    tool_name: str
    arguments: JsonObject
    idempotency_key: str | None
    traceparent: str | None
    tracestate: str | None


@dataclass(frozen=True)
class Held:
    """It waits for a person: to answer the surface, or with none, to resume the run."""

    surface_id: str | None


class OutsideCalls:
    def __init__(
        self,
        database: Database,
        rulebooks: Rulebooks,
        tokens: DelegationTokens,
        lifecycle: Lifecycle,
        steering: Steering,
        capacity: Capacity,
    ):
        self._database = database
        self._rulebooks = rulebooks
        self._tokens = tokens
        self._lifecycle = lifecycle
        self._steering = steering
        self._capacity = capacity

    async def holder_of_key(self, secret: str) -> Caller:
        async with self._database.reading() as tx:
            key = await keys.authenticate(tx, secret)
        return Caller(key.id, key.tenant_id, [key.agent_id], _conversation_of(key), key.digest)

    async def holder_of_token(self, token: str) -> Caller:
        async with self._database.reading() as tx:
            run = await self._tokens.run_of(tx, token)
        return Caller(run.id, run.tenant_id, run.chain, run.conversation)

    async def tools(self, caller: Caller) -> list[OfferedTool]:
        async with self._database.reading() as tx:
            return (await self._rulebooks.current(tx, caller.tenant_id)).offered_to(caller.chain)

    async def submit(self, caller: Caller, request: CallRequest) -> str:
        """Returns the id of the call's run: a new one, or the one that it repeats."""
        call = OutsideCall(
            caller_id=caller.id,
            request_digest=digest([caller.id, request.tool_name, request.arguments]),
            idempotency_key=request.idempotency_key and digest(request.idempotency_key),
        )
        while True:
            async with self._database.transaction() as tx:
                await tx.lock(caller.conversation)
                first = await repeats.first_of(tx, call)
                if first is None:
                    call.run_id = await self._start(tx, caller, request)
                    tx.add(call)
                    return call.run_id
                if request.idempotency_key or not repeats.is_being_handed_over(first):
                    return first.run_id
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    async def look(self, run_id: str) -> ToolResult | Held | None:
        """None while it works. Whoever gets the result says with `sent` what became of it."""
        async with self._database.reading() as tx:
            run = await tx.get_one(Run, run_id)
            if not run.finished_at:
                return await _hold_on(tx, run)
            result = await tx.scalar(select(Call.result).filter_by(run_id=run_id))
            await repeats.offer(tx, run_id)
        if run.erased:
            return ToolResult.failure("erased", "This call has ended, and its result was erased.")
        if run.error:
            return result or ToolResult.failure(run.error.code, run.error.message)
        return result or ToolResult.failure(CallError.CANCELLED, "The run was cancelled.")

    async def sent(self, run_id: str, *, delivered: bool) -> None:
        async with self._database.transaction() as tx:
            await repeats.end_offer(tx, run_id, delivered=delivered)

    async def revoke_key(self, actor: Principal, agent_id: str, key_id: str) -> None:
        """Its open calls are cancelled, so that none is approved afterwards."""
        query = keys.visible_to(actor, agent_id).filter_by(id=key_id).with_for_update()
        async with self._database.transaction() as tx:
            if (key := await tx.scalar(query)) is None:
                raise NotFound(
                    f"The agent {agent_id!r} has no key of yours with the id {key_id!r}."
                )
            await tx.lock(_conversation_of(key))
            await keys.revoke(tx, actor, key)
            for run in await records.live(tx, _conversation_of(key)):
                if run.parent_run_id is None:
                    await self._steering.cancel_tree(tx, run, actor.id)

    async def _start(self, tx: Tx, caller: Caller, request: CallRequest) -> str:
        if await repeats.open_calls(tx, caller.conversation, caller.id) >= MAX_OPEN_CALLS:
            raise TooMany(
                f"{MAX_OPEN_CALLS} of your calls are open. Wait for some, or cancel their runs.",
                code="rate_limited",
            )
        input = input_of(request.tool_name, request.arguments)
        if caller.key_digest is None:
            parent = require_live(await tx.get(Run, caller.id))
            return self._lifecycle.call_for(tx, parent, input).id
        key = await keys.require_valid(tx, caller.key_digest)
        await self._capacity.take(tx, key.tenant_id)
        run = root_run(
            await tx.get_one(Agent, (key.tenant_id, key.agent_id)),
            Protocol.CALL,
            key.user_id,
            key.user_id,
            input=input,
            conversation=caller.conversation,
            traceparent=tracing.continuing(request.traceparent, request.tracestate),
        )
        self._lifecycle.begin_alone(tx, run, {}, key.id)
        return run.id


def _conversation_of(key: AgentKey) -> int:
    """A key's calls run side by side, yet share standing approvals and unknown writes."""
    return records.lock_key(key.tenant_id, "key", key.id)


async def _hold_on(tx: Tx, run: Run) -> Held | None:
    if run.status not in (RunStatus.AWAITING_INPUT, RunStatus.PAUSED):
        return None
    pending = select(Surface.id).filter_by(status=SurfaceStatus.PENDING)
    pending = pending.where(Surface.run_id.in_(select(Run.id).where(records.within(run))))
    surface_id = await tx.scalar(pending.order_by(Surface.seq).limit(1))
    return Held(surface_id) if surface_id or run.paused else None
