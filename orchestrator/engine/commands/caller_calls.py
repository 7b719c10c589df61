"""Handles the requests of `/api/calls`. Each call is a run of its own, as on `/mcp`."""

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from orchestrator.domain.calls import CallStatus
from orchestrator.domain.errors import Conflict, NotFound
from orchestrator.domain.temporal import CallKey, Wait
from orchestrator.engine.calls import caller_calls
from orchestrator.engine.calls.mcp_repeats import require_same_request
from orchestrator.engine.calls.tables import Call, CallerCall
from orchestrator.engine.commands import caller_sessions
from orchestrator.engine.commands.agent_keys import hold_key
from orchestrator.engine.commands.caller_answers import answer_of
from orchestrator.engine.commands.caller_schemas import (
    CallAnswer,
    CallIdentity,
    CallReport,
    NewCall,
)
from orchestrator.engine.commands.caller_sessions import KeyHolder, UserMessages
from orchestrator.engine.commands.connect import WaitingToConnect, with_connect_link
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.single_call_runs import CallRequest, SingleCallRuns, find_wait
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.gateway import Gateway
from orchestrator.engine.gateway.screening import CallScreening, Unscreened
from orchestrator.engine.gateway.service_requests import ServiceReplies, ServiceRequest
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.identity import keys
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.tools.tables import ToolKind

OWN_WORK_SECONDS = 10
"""However short its `wait`, a request waits this long for the orchestrator's own work."""
# Not every step of the workflow changes the run's status, which is what wakes a request.
_LOOK_AGAIN_SECONDS = 1


@dataclass(frozen=True)
class Client:
    """The one who sent a request, and how long they wait for its answer."""

    holder: KeyHolder
    wait_seconds: float
    has_left: Callable[[], Awaitable[bool]]


@dataclass(frozen=True)
class _Found:
    answer: CallAnswer
    wait: Wait | None = None


class _CallTaken(Exception):
    """Two hooks waited for one call, and the other was told to run it."""


class CallerCalls:
    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        policy_cache: PolicyCache,
        runs: SingleCallRuns,
        run_control: RunControl,
        gateway: Gateway,
        screening: CallScreening,
        user_messages: UserMessages,
        public_url: str,
    ):
        self._database = database
        self._notifications = notifications
        self._policy_cache = policy_cache
        self._runs = runs
        self._run_control = run_control
        self._gateway = gateway
        self._screening = screening
        self._user_messages = user_messages
        self._public_url = public_url

    async def authenticate(self, secret: str) -> KeyHolder:
        return await self._database.step(lambda tx: caller_sessions.authenticate(tx, secret))

    async def add_user_message(self, holder: KeyHolder, session_id: str, text: str) -> None:
        await self._user_messages.add(holder, holder.session(session_id), session_id, text)

    async def ask(self, client: Client, body: NewCall, request: CallRequest) -> CallAnswer:
        """Starts the call, or goes on with the one that the request repeats."""
        holder, began = client.holder, time.monotonic()
        key = holder.own("key", request.idempotency_key)
        session = holder.session(body.session_id) if body.session_id else None
        if body.user_message and holder.is_trusted:
            session = session or key  # Without an id, the call is a session of its own.
            await self._user_messages.add(holder, session, body.session_id, body.user_message)
        start = partial(self._start_or_join, holder, body, request, key, session)
        while True:
            run_id = await self._database.step(start, queue=session)
            left = replace(client, wait_seconds=client.wait_seconds - (time.monotonic() - began))
            try:
                return await self._wait(left, run_id, partial(self._collect, holder, run_id, key))
            except _CallTaken:
                continue

    async def resume(self, client: Client, id: str) -> CallAnswer:
        return await self._wait(client, id, partial(self._collect, client.holder, id, None))

    async def look(self, holder: KeyHolder, id: str) -> CallAnswer:
        return await self._with_url((await self._look(holder, id)).answer)

    async def cancel(self, client: Client, id: str) -> CallAnswer:
        """Withdraws a call that has never been sent, or given to its caller."""
        async with self._database.transaction() as tx:
            _, run, call = await _lock(tx, client.holder, id)
            is_withdrawn = not (run.finished_at or (call and (call.attempt or call.settled_at)))
            if is_withdrawn:
                await self._run_control.cancel_tree(tx, run, run.owner_id)
        return await (self.resume(client, id) if is_withdrawn else self.look(client.holder, id))

    async def find(self, holder: KeyHolder, named: str | CallIdentity) -> str:
        """Returns the id of the call with that idempotency key, or of that unreported hook call."""

        async def find(tx: Tx) -> CallerCall | None:
            if isinstance(named, str):
                return await tx.find(CallerCall, idempotency_key=holder.own("key", named))
            place = _place_digest(holder, named, is_hook=True)
            call_digest = caller_calls.call_digest(place, named.arguments)
            return await caller_calls.find_unreported(tx, call_digest)

        if (row := await self._database.step(find)) is None:
            raise NotFound("You have no such call that awaits a result. Ask before you run one.")
        return row.run_id

    async def report(self, client: Client, id: str, report: CallReport) -> CallAnswer:
        async def record(tx: Tx) -> CallAnswer:
            row, run, call = await _lock(tx, client.holder, id)
            if not run.erased:
                attempt = report.attempt or (call.attempt if call else 0)
                if not (call and run.runs_in_caller and 0 < attempt <= call.attempt):
                    raise Conflict(
                        "You were not told to run this call or attempt, so it has no result. "
                        "Run a call only when its status is `run`.",
                        code="not_running",
                    )
                await self._gateway.record_report(tx, run, call, attempt, report.outcome)
            return await answer_of(tx, row, run, call)

        answer = await self._database.step(record, queue=id)
        if answer.status == "finished":
            return answer
        return await self._wait(client, id, partial(self._look, client.holder, id))

    async def _start_or_join(
        self,
        holder: KeyHolder,
        body: NewCall,
        request: CallRequest,
        idempotency_key: str,
        session: str | None,
        tx: Tx,
    ) -> str:
        key, conversation = (
            await hold_key(tx, holder.key.digest),
            holder.conversation(body.session_id),
        )
        place = _place_digest(holder, body, is_hook=body.hook)
        request_digest = caller_calls.call_digest(place, body.arguments)
        await tx.guard(conversation)
        if first := await tx.find(CallerCall, idempotency_key=idempotency_key):
            require_same_request(first.request_digest, request_digest)
            return first.run_id
        # An assistant gives a new id to a call that it repeats after its hook has stopped waiting.
        twin = await caller_calls.find_not_given(tx, request_digest) if body.hook else None
        if twin and _is_same_project(twin, body):
            return twin.run_id
        snapshot = await self._policy_cache.current(tx, key.tenant_id)
        tool = snapshot.tool(plain_name(body.tool))
        # Many names share one callable name, and only the registered one is that tool.
        if tool and body.tool in (tool.key, tool.spec.name):
            request = replace(request, tool_name=tool.key)
        else:
            tool = None
        # A caller that has a function of its own must not get another tool of that name run.
        in_caller = bool(body.runs_in) or body.hook or tool is None or tool.kind is ToolKind.CALLER
        run = await self._runs.start_for_key(
            tx, snapshot, key, conversation, request, runs_in_caller=in_caller
        )
        if session:
            await caller_calls.add_to_session(tx, run, session)
        tx.topics.discard(queries.status_topic(run.id))  # Nobody knows the run yet.
        tx.add(
            CallerCall(
                run_id=run.id,
                scope=holder.scope,
                key_id=key.id,
                idempotency_key=idempotency_key,
                request_digest=request_digest,
                place_digest=place,
                tool_name=body.tool,
                working_directory=body.working_directory,
                workspace=body.workspace,
                is_hook=body.hook,
                open_digest=request_digest if body.hook else None,
            )
        )
        return run.id

    async def _wait(
        self, client: Client, id: str, look: Callable[[], Awaitable[_Found]]
    ) -> CallAnswer:
        began = time.monotonic()
        with self._notifications.subscribe(queries.status_topic(id)) as status:
            found = await look()
            while found.answer.status == "waiting":
                seconds, pause = client.wait_seconds, math.inf
                if found.answer.waiting_for == "server":
                    seconds, pause = max(seconds, OWN_WORK_SECONDS), _LOOK_AGAIN_SECONDS
                if (left := began + seconds - time.monotonic()) <= 0:
                    break
                if found.wait and found.wait.seconds is not None:
                    pause = found.wait.seconds
                await status.wait(min(left, pause))
                # A `run` that is sent to nobody would be an unknown outcome.
                if self._notifications.closing or await client.has_left():
                    break
                found = await look()
        return await self._with_url(found.answer)

    async def _look(self, holder: KeyHolder, id: str) -> _Found:
        async def read(tx: Tx) -> _Found:
            return _Found(await answer_of(tx, *await _lock(tx, holder, id)))

        return await self._database.step(read)

    async def _collect(self, holder: KeyHolder, id: str, idempotency_key: str | None) -> _Found:
        """Advances the call as far as it goes, asking guardrails between the transactions."""
        replies = None
        while True:
            advance = partial(self._advance, holder, id, idempotency_key, replies)
            step = await self._database.step(advance, queue=id)
            if isinstance(step, ServiceRequest):
                replies = await self._screening.ask_services(step)
            elif isinstance(step, Unscreened):
                await self._screening.screen(CallKey(id, 1, 0), step)
            else:
                return step

    async def _advance(
        self,
        holder: KeyHolder,
        id: str,
        idempotency_key: str | None,
        replies: ServiceReplies | None,
        tx: Tx,
    ) -> _Found | ServiceRequest | Unscreened:
        await keys.require_valid(tx, holder.key.digest)  # It may have expired during the wait.
        row, run, call = await _lock(tx, holder, id)
        if call and call.attempt and idempotency_key not in (None, row.idempotency_key):
            raise _CallTaken
        step = None
        if call and run.runs_in_caller and call.status not in _NEED_NO_CALLER:
            step = await self._gateway.advance_for_caller(tx, run, call, replies)
        if isinstance(step, ServiceRequest | Unscreened):
            return step
        if isinstance(step, Admitted):
            row.idempotency_key = idempotency_key or row.idempotency_key
            return _Found(await answer_of(tx, row, run, call, was_admitted=True))
        answer = await answer_of(tx, row, run, call)
        if answer.waiting_for == "caller":  # It is asking, so it is a rate limit that delays it.
            answer = answer.model_copy(update={"waiting_for": "server"})
        return _Found(answer, step)

    async def _with_url(self, answer: CallAnswer) -> CallAnswer:
        if answer.waiting_for != "person":
            return answer
        async with self._database.reading() as tx:
            wait = await find_wait(tx, await tx.get_one(Run, answer.run_id))
            wait = await with_connect_link(tx, wait)
        if isinstance(wait, WaitingToConnect):
            return answer.model_copy(update={"url": wait.url})
        page = (
            f"surfaces/{wait.surface_id}" if wait and wait.surface_id else f"runs/{answer.run_id}"
        )
        return answer.model_copy(update={"url": f"{self._public_url}/{page}"})


_NEED_NO_CALLER = (CallStatus.SCREENING, CallStatus.SETTLED)


async def _lock(tx: Tx, holder: KeyHolder, id: str) -> tuple[CallerCall, Run, Call | None]:
    # In an ordinary transaction, rows must be read after the lock is granted.
    if not tx.is_optimistic:
        await queries.lock_if_exists(tx, id)
    row = await tx.get(CallerCall, id)
    if row is None or row.scope != holder.scope:
        raise NotFound(f"You have no call with the id {id!r}.")
    return row, await queries.lock(tx, id), await tx.find(Call, run_id=id, segment=1, position=0)


def _place_digest(holder: KeyHolder, call: CallIdentity, *, is_hook: bool) -> str:
    return holder.own(call.tool, call.session_id, call.working_directory, is_hook)


def _is_same_project(earlier: CallerCall, body: NewCall) -> bool:
    projects = {each.project if each else None for each in (earlier.workspace, body.workspace)}
    return len(projects) == 1
