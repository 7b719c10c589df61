"""Starting a run. Once this commits, the run happens, whatever stops afterwards."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import StringConstraints
from sqlalchemy import select

from orchestrator import tracing
from orchestrator.agents.tables import Agent
from orchestrator.control.steer import Steering
from orchestrator.db.database import Database, Tx
from orchestrator.db.tables import new_id
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid, NotFound, TooMany
from orchestrator.domain.json import digest
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.people import Principal, Role
from orchestrator.resources.resource import find
from orchestrator.runs import records
from orchestrator.runs.lifecycle import Lifecycle
from orchestrator.runs.tables import Run, Session

MAX_INPUT_CHARACTERS = 2_000_000
MAX_QUEUED_RUNS = 100


class RunRequest(Model):
    id: UUID | None = None
    agent_id: Name
    input: Annotated[str, StringConstraints(min_length=1, max_length=MAX_INPUT_CHARACTERS)]
    session_id: Id | None = None
    on_behalf_of: Name | None = None
    if_busy: Literal["reject", "enqueue", "interrupt"] = "reject"


class Starter:
    def __init__(self, database: Database, lifecycle: Lifecycle, steering: Steering):
        self._database = database
        self._lifecycle = lifecycle
        self._steering = steering

    async def start(self, actor: Principal, request: RunRequest, key: str | None = None) -> str:
        """Returns the run's id. `key` makes it safe to repeat."""
        actor.require(Role.USER, Role.SERVICE, Role.DEVELOPER, to="run agents")
        if request.on_behalf_of:
            actor.require(Role.SERVICE, to="act on behalf of someone")
        user_id = request.on_behalf_of or actor.id
        run = Run(
            id=str(request.id or new_id()),
            tenant_id=actor.tenant_id,
            session_id=request.session_id or new_id(),
            owner_id=actor.id,
            user_id=user_id,
            input=request.input,
            traceparent=tracing.new_traceparent(),
        )
        run.root_run_id = run.id
        run.conversation = records.lock_key(run.tenant_id, run.session_id)
        async with self._database.transaction() as tx:
            if key is not None:
                run.idempotency_key = digest([actor.tenant_id, actor.id, user_id, key])
                run.request_digest = digest(request.dump())
                if earlier := await _started_before(tx, run):
                    return earlier
            if request.id:
                await _require_unused(tx, run.id)
            agent = await _agent(tx, actor, request.agent_id)
            run.agent_id, run.agent_version, run.chain = agent.id, agent.version, [agent.id]
            if request.session_id:
                session, is_free = await self._join_session(tx, actor, run, request)
            else:
                session, is_free = _new_session(tx, run), True
            session.runs += 1
            run.number = session.runs
            self._lifecycle.create(tx, run)
            if is_free:
                self._lifecycle.begin(tx, run, session, request.input)
        return run.id

    async def _join_session(
        self, tx: Tx, actor: Principal, run: Run, request: RunRequest
    ) -> tuple[Session, bool]:
        await tx.lock(run.conversation)
        session = await tx.get(Session, (run.tenant_id, run.session_id))
        if session is None:
            return _new_session(tx, run), True
        if (session.owner_id, session.user_id) != (run.owner_id, run.user_id):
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


async def _started_before(tx: Tx, run: Run) -> str | None:
    await tx.lock(records.lock_key(run.idempotency_key or ""))
    earlier = await tx.scalar(select(Run).filter_by(idempotency_key=run.idempotency_key))
    if earlier and earlier.request_digest != run.request_digest:
        raise Conflict(
            "That Idempotency-Key was used with another body. Use a new key for a new request.",
            code="idempotency_conflict",
        )
    return earlier.id if earlier else None


async def _require_unused(tx: Tx, run_id: str) -> None:
    await tx.lock(records.lock_key(run_id))
    if await tx.scalar(select(Run.id).filter_by(id=run_id)):
        raise Conflict("A run has that id already. Choose another.", code="already_exists")


async def _agent(tx: Tx, actor: Principal, reference: str) -> Agent:
    agent = await find(tx, Agent, actor.tenant_id, reference)
    if agent is None:
        raise NotFound(f"There is no agent {reference!r}. Check the name, or register it.")
    if not agent.spec.ag_ui_url:
        raise Invalid(
            f"The agent {agent.id!r} has no address yet. Give it an `agUiUrl`.",
            code="agent_has_no_address",
        )
    return agent


def _new_session(tx: Tx, run: Run) -> Session:
    session = Session(
        tenant_id=run.tenant_id,
        id=run.session_id,
        owner_id=run.owner_id,
        user_id=run.user_id,
        agent_id=run.agent_id,
        runs=0,
        state={},
        created_at=now(),
    )
    tx.add(session)
    return session
