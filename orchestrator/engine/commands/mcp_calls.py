"""Handles tool calls made through `/mcp` with an agent key or a delegation token.

Each call is a run of its own.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import bindparam, exists, select

from orchestrator.domain.calls import CallStatus, ToolResult
from orchestrator.domain.clock import now
from orchestrator.domain.json import digest
from orchestrator.domain.principals import agent_actor
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.calls import mcp_repeats, mcp_requests
from orchestrator.engine.calls.mcp_repeats import Repeat
from orchestrator.engine.calls.tables import (
    Call,
    CallResult,
    McpCall,
    McpRequest,
    RequestState,
)
from orchestrator.engine.commands import connection_access
from orchestrator.engine.commands.agent_keys import authenticate_key, conversation_of, hold_key
from orchestrator.engine.commands.connect import with_connect_link
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.single_call_runs import (
    RESTING,
    CallRequest,
    SingleCallRuns,
    WaitingForPerson,
    final_result,
    find_wait,
)
from orchestrator.engine.delegation.tokens import DelegationTokens
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.registry.agents.tables import ToolListing
from orchestrator.registry.tools.tables import Tool

_POLL_SECONDS = 0.02
_POLL = Query(
    select(Run.status, Run.finished_at, Run.erased, Run.error, CallResult.result)
    .outerjoin(Call, Call.run_id == Run.id)
    .outerjoin(CallResult, CallResult.call_id == Call.id)
    .where(Run.id == bindparam("run"))
    .add_cte(mcp_repeats.BEGIN_DELIVERY.cte())
)


@dataclass(frozen=True)
class Caller:
    id: str
    """The id of the agent key, or of the delegation's run."""
    tenant_id: str
    chain: list[str]
    conversation: int
    tools: Sequence[OfferedTool]
    key_digest: str | None = None
    listing: ToolListing = "auto"
    readers: Sequence[Tool] = ()
    """The tools that stand for the resources and prompts that it is granted."""


@dataclass(frozen=True)
class Ticket:
    """Links one request to the call that it waits for."""

    run_id: str
    request_id: str
    is_ambiguous: bool = False
    """The request could be either a retry or a deliberate second call."""
    has_just_begun: bool = False
    """There is nothing to poll for until the run's status changes."""


def request_topic(cancel_key: str) -> str:
    """Returns the topic that wakes a cancellation which arrived before its request."""
    return f"request:{cancel_key}"


class McpCalls:
    def __init__(
        self,
        database: Database,
        policy_cache: PolicyCache,
        tokens: DelegationTokens,
        runs: SingleCallRuns,
        run_control: RunControl,
    ):
        self._database = database
        self._policy_cache = policy_cache
        self._tokens = tokens
        self._runs = runs
        self._run_control = run_control

    async def authenticate_key(self, secret: str, agent_id: str | None = None) -> Caller:
        """With `agent_id`, the secret must be the access token of a connection to that agent."""

        async def identify(tx: Tx) -> Caller:
            key = await (
                connection_access.authenticate(tx, secret, agent_id)
                if agent_id
                else authenticate_key(tx, secret)
            )
            chain = [key.agent_id]
            return await self._caller(
                tx, key.id, key.tenant_id, chain, conversation_of(key), key.digest
            )

        return await self._database.step(identify)

    async def authenticate_token(self, token: str) -> Caller:
        async def identify(tx: Tx) -> Caller:
            run = await self._tokens.run_of(tx, token)
            return await self._caller(tx, run.id, run.tenant_id, run.chain, run.conversation, None)

        return await self._database.step(identify)

    async def _caller(
        self, tx: Tx, id: str, tenant_id: str, chain: list[str], conversation: int, key: str | None
    ) -> Caller:
        snapshot = await self._policy_cache.current(tx, tenant_id)
        agent = snapshot.agents.get(chain[-1])
        return Caller(
            id,
            tenant_id,
            chain,
            conversation,
            snapshot.offered_to(chain),
            key_digest=key,
            listing=agent.spec.tool_listing if agent else "auto",
            readers=snapshot.readers_of(chain),
        )

    async def submit(
        self, caller: Caller, request: CallRequest, cancel_key: str, watch: Callable[[str], None]
    ) -> Ticket:
        """Starts the call, or joins the earlier call that it repeats.

        `watch` gets the id of each run that this tries to start, before anything can happen to it.
        """
        work = partial(self._start_or_join, caller, request, cancel_key, watch)
        queue = None if caller.key_digest else caller.id  # A delegation's calls change its run.
        while True:
            if ticket := await self._database.step(work, queue=queue):
                return ticket
            await asyncio.sleep(_POLL_SECONDS)

    async def _start_or_join(
        self,
        caller: Caller,
        request: CallRequest,
        cancel_key: str,
        watch: Callable[[str], None],
        tx: Tx,
    ) -> Ticket | None:
        """Returns None while the result of an identical call is being delivered."""
        mcp_call = McpCall(
            caller_id=caller.id,
            request_digest=digest([caller.id, request.tool_name, request.arguments]),
            idempotency_key=request.idempotency_key and digest(request.idempotency_key),
        )
        # Unique indexes keep out a repeat that arrives at the same moment.
        await tx.guard(caller.conversation)
        if first := await mcp_repeats.find_original(tx, mcp_call):
            if request.idempotency_key:
                return await _join(tx, first, cancel_key, Repeat.RETRY)
            if mcp_repeats.is_being_delivered(first):
                return None
            if (repeat := await _classify_repeat_of(tx, first)) is not Repeat.NEW_CALL:
                return await _join(tx, first, cancel_key, repeat)
            first.delivered = True
        snapshot = await self._policy_cache.current(tx, caller.tenant_id)
        if caller.key_digest:
            key = await hold_key(tx, caller.key_digest)
            run = await self._runs.start_for_key(tx, snapshot, key, caller.conversation, request)
        else:
            run = await self._runs.start_for_delegation(tx, snapshot, caller.id, request)
        tool = snapshot.tools.get(request.tool_name)
        mcp_call.run_id, mcp_call.made_at = run.id, now()
        mcp_call.read_only = bool(tool and tool.is_read_only)
        tx.add(mcp_call)
        tx.notify(request_topic(cancel_key))
        tx.topics.discard(queries.status_topic(run.id))  # It would wake only this request.
        watch(run.id)
        request_id = mcp_requests.add(tx, run.id, cancel_key)
        return Ticket(run.id, request_id, has_just_begun=not run.paused)

    async def poll(self, ticket: Ticket) -> ToolResult | WaitingForPerson | None:
        """Returns the result, what the call waits for, or None while it is working.

        A caller that gets the result must report with `end_request` whether it was delivered.
        """
        (found,) = await self._database.fetch(_POLL, run=ticket.run_id, now=now())
        status, finished_at, erased, error, result = found
        if not finished_at:
            if status not in RESTING:
                return None
            async with self._database.reading() as tx:
                wait = await find_wait(tx, await tx.get_one(Run, ticket.run_id))
                return await with_connect_link(tx, wait)
        ended = final_result(result, error, erased=bool(erased))
        return _ambiguous_repeat(ticket.run_id, ended) if ticket.is_ambiguous else ended

    async def keep_waiting(self, ticket: Ticket) -> None:
        await mcp_requests.report(self._database, ticket.request_id, RequestState.WAITING)

    async def end_request(self, ticket: Ticket, *, answered: bool, had_result: bool) -> None:
        """Records that the request has ended, with a response or a disconnect."""
        state = RequestState.ANSWERED if answered else RequestState.DISCONNECTED
        if had_result:
            await mcp_repeats.end_delivery(self._database, ticket.run_id, ticket.request_id, state)
        else:
            await mcp_requests.report(self._database, ticket.request_id, state)

    async def cancel(self, caller: Caller, cancel_key: str, *, is_unique: bool) -> bool:
        """Cancels the call that a request made. Returns False if no such request has arrived.

        `is_unique` says that no other client can have a request with that key.
        """
        async with self._database.transaction() as tx:
            await tx.lock(caller.conversation)
            named = await mcp_requests.find_by_cancel_key(tx, cancel_key)
            for request in named:
                if request.state is not RequestState.CANCELLED:
                    await self._withdraw(tx, caller, request, is_unique)
        return bool(named)

    async def withdraw_if_unattended(self, caller: Caller, ticket: Ticket) -> None:
        """Cancels the call of a request that has ended, unless a repeat has since joined it."""
        async with self._database.transaction() as tx:
            await tx.lock(caller.conversation)
            request = await tx.get(McpRequest, ticket.request_id)
            if request is None or request.state is RequestState.CANCELLED:
                return
            if await mcp_requests.clients_gone(tx, [ticket.run_id]):
                await self._withdraw(tx, caller, request, is_unique=False)

    async def _withdraw(self, tx: Tx, caller: Caller, request: McpRequest, is_unique: bool) -> None:
        run, mcp_call = (
            await tx.get_one(Run, request.run_id),
            await tx.get_one(McpCall, request.run_id),
        )
        call = await tx.scalar(select(Call).filter_by(run_id=run.id))
        was_sent = bool(call and call.attempt)
        if mcp_call.delivered:  # An identical call may have been made since.
            mcp_call.is_first = False
        if run.finished_at:
            if is_unique and was_sent and await mcp_requests.is_latest(tx, request):
                mcp_call.delivered = False  # the cancellation arrived after the result was sent
        elif call is None or await _can_cancel(tx, run, call):
            await self._run_control.cancel_tree(
                tx, run, run.owner_id if caller.key_digest else agent_actor(run.agent_id)
            )
            mcp_call.delivered = not was_sent
        request.state = RequestState.CANCELLED


async def _join(tx: Tx, first: McpCall, cancel_key: str, repeat: Repeat) -> Ticket:
    await mcp_requests.forget_old(tx, first.run_id)
    tx.notify(request_topic(cancel_key))
    request_id = mcp_requests.add(tx, first.run_id, cancel_key)
    return Ticket(first.run_id, request_id, repeat is Repeat.AMBIGUOUS)


async def _classify_repeat_of(tx: Tx, first: McpCall) -> Repeat:
    run = await tx.get_one(Run, first.run_id)
    call = await tx.scalar(select(Call).filter_by(run_id=run.id))
    sent = bool(call and call.attempt)
    approval = await tx.get(Surface, call.approval_id) if call and call.approval_id else None
    released_at = (approval and approval.settled_at) or first.made_at
    return mcp_repeats.classify(
        read_only=first.read_only,
        sent=sent,
        asked=bool(await tx.scalar(select(exists().where(Surface.run_id == run.id)))),
        ended_ago=now() - run.finished_at if run.finished_at else None,
        written_since=sent and await mcp_repeats.has_written_since(tx, first, released_at),
    )


def _ambiguous_repeat(run_id: str, result: ToolResult) -> ToolResult:
    return ToolResult.failure(
        "ambiguous_repeat",
        f"Nothing was done now. You made this same call earlier, as the run {run_id}, and did not "
        "get its result, which is in `result`. You have made another write since. To make the "
        "call once more, repeat it.",
        runId=run_id,
        result={
            "content": result.content,
            "structuredContent": result.structured,
            "isError": result.is_error,
        },
    )


async def _can_cancel(tx: Tx, run: Run, call: Call) -> bool:
    """A write that has been sent cannot be cancelled, unless the tool is waiting for input."""
    if call.status is CallStatus.SETTLED:
        return False
    if call.read_only:
        return True
    if call.status is CallStatus.EXECUTING:
        return await find_wait(tx, run) is not None
    return call.status not in (CallStatus.IN_DOUBT, CallStatus.SCREENING)
