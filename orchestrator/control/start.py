"""Starting a run. Once this commits, the run happens, whatever stops afterwards."""

from typing import Literal
from uuid import UUID

from sqlalchemy import select

from orchestrator import tracing
from orchestrator.agents.tables import Agent
from orchestrator.control.steer import Steering
from orchestrator.db.database import Database, Tx
from orchestrator.domain.client_tools import ClientTools
from orchestrator.domain.content import MAX_MESSAGE_ID, UserInput, as_stored
from orchestrator.domain.errors import Conflict, Invalid, NotFound, TooMany
from orchestrator.domain.json import digest
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.people import Principal, Role
from orchestrator.domain.runs import Protocol
from orchestrator.policy.limits.capacity import Capacity
from orchestrator.resources.resource import find
from orchestrator.runs import records
from orchestrator.runs.lifecycle import Lifecycle, new_session, root_run
from orchestrator.runs.tables import Run, Session

MAX_QUEUED_RUNS = 100


class RunRequest(Model):
    id: UUID | None = None
    agent_id: Name
    input: UserInput
    session_id: Id | None = None
    on_behalf_of: Name | None = None
    if_busy: Literal["reject", "enqueue", "interrupt"] = "reject"
    client_tools: ClientTools = []


class Starter:
    def __init__(
        self, database: Database, lifecycle: Lifecycle, steering: Steering, capacity: Capacity
    ):
        self._database = database
        self._lifecycle = lifecycle
        self._steering = steering
        self._capacity = capacity

    async def start(
        self,
        actor: Principal,
        request: RunRequest,
        key: str | None = None,
        *,
        traceparent: str | None = None,
        tracestate: str | None = None,
        message_id: str | None = None,
    ) -> str:
        """Returns the run's id. `key` makes it safe to repeat.

        `traceparent` is the caller's header, and `message_id` its own id for the input.
        """
        _require_runner(actor)
        if request.on_behalf_of:
            actor.require(Role.SERVICE, to="act on behalf of someone")
        user_id = request.on_behalf_of or actor.id
        async with self._database.transaction() as tx:
            repeatable = {}
            if key is not None:
                scoped, body = (
                    digest([actor.tenant_id, actor.id, user_id, key]),
                    digest(request.dump()),
                )
                if earlier := await _started_before(tx, scoped, body):
                    return earlier
                repeatable = {"idempotency_key": scoped, "request_digest": body}
            if request.id:
                await _require_unused(tx, str(request.id))
            if message_id and (len(message_id) > MAX_MESSAGE_ID or "\0" in message_id):
                raise Invalid(f"A message's id may have {MAX_MESSAGE_ID} characters, and no NUL.")
            agent = await runnable_agent(tx, actor, request.agent_id)
            await self._capacity.take(tx, actor.tenant_id)
            run = root_run(
                agent,
                Protocol.AG_UI if agent.spec.ag_ui_url else Protocol.A2A,
                actor.id,
                user_id,
                id=request.id and str(request.id),
                session_id=request.session_id,
                input=as_stored(request.input),
                input_id=message_id,
                traceparent=tracing.continuing(traceparent, tracestate),
                client_tools=request.client_tools,
                **repeatable,
            )
            if request.session_id:
                session, is_free = await self._join_session(tx, actor, run, request)
            else:
                session, is_free = new_session(tx, run, {}), True
            self._lifecycle.create(tx, run, session)
            if is_free:
                self._lifecycle.begin(tx, run, session)
        return run.id

    async def _join_session(
        self, tx: Tx, actor: Principal, run: Run, request: RunRequest
    ) -> tuple[Session, bool]:
        await tx.lock(run.conversation)
        session = await tx.get(Session, (run.tenant_id, run.session_id))
        if session is None:
            return new_session(tx, run, {}), True
        if session.is_private or (session.owner_id, session.user_id) != (run.owner_id, run.user_id):
            raise NotFound(f"The session {session.id!r} is not yours. Choose another `sessionId`.")
        if session.agent_id != run.agent_id:
            raise Conflict(
                f"The session {session.id!r} is with the agent {session.agent_id!r}. "
                "Use another session for another agent.",
                code="other_agent",
            )
        ahead = [r for r in await records.live(tx, run.conversation) if r.parent_run_id is None]
        if ahead and request.if_busy == "reject":
            raise Conflict(
                f"The session is busy with the run {ahead[0].id}. Wait for it, "
                "or send `ifBusy` as `enqueue` or `interrupt`.",
                code="session_busy",
            )
        if request.if_busy == "interrupt":
            for other in reversed(ahead):
                await self._steering.cancel_tree(tx, other, actor.id)
        elif len(ahead) > MAX_QUEUED_RUNS:
            raise TooMany(f"{MAX_QUEUED_RUNS} runs are queued in this session. Wait for some.")
        return session, all(other.finished_at for other in ahead)


async def _started_before(tx: Tx, key: str, body: str) -> str | None:
    await tx.lock(records.lock_key(key))
    earlier = await tx.scalar(select(Run).filter_by(idempotency_key=key))
    if earlier and not earlier.erased and earlier.request_digest != body:
        raise Conflict(
            "That Idempotency-Key was used with another body. Use a new key for a new request.",
            code="idempotency_conflict",
        )
    return earlier.id if earlier else None


async def _require_unused(tx: Tx, run_id: str) -> None:
    await tx.lock(records.lock_key(run_id))
    if await tx.scalar(select(Run.id).filter_by(id=run_id)):
        raise Conflict("A run has that id already. Choose another.", code="already_exists")


def _require_runner(actor: Principal) -> None:
    actor.require(Role.USER, Role.SERVICE, Role.DEVELOPER, to="run agents")


async def runnable_agent(tx: Tx, actor: Principal, reference: str) -> Agent:
    _require_runner(actor)
    agent = await find(tx, Agent, actor.tenant_id, reference)
    if agent is None:
        raise NotFound(f"There is no agent {reference!r}. Check the name, or register it.")
    if not agent.spec.ag_ui_url and not agent.spec.a2a_url:
        raise Invalid(
            f"The agent {agent.id!r} has no address yet. Give it an `agUiUrl` or an `a2aUrl`.",
            code="agent_has_no_address",
        )
    return agent
