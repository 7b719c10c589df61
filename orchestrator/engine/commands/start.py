"""Starts runs. Once the transaction commits, the run executes even if this process crashes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field, WrapValidator
from sqlalchemy import select

from orchestrator.domain.client_tools import ClientTool, ClientTools
from orchestrator.domain.errors import Conflict, Invalid, TooMany
from orchestrator.domain.flows import ContextMode, StepAssignment
from orchestrator.domain.json import Json, JsonObject, compact, digest
from orchestrator.domain.messages import (
    MAX_MESSAGE_ID,
    Message,
    UserInput,
    dump_input,
    validate_run_input,
)
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.page import PageInput
from orchestrator.domain.principals import Origin, Principal, Role
from orchestrator.domain.runs import DryRun
from orchestrator.engine.artifacts import references
from orchestrator.engine.commands import ownership, session_choice
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.session_choice import MAX_PHASES, OpenPhase, SessionChoice
from orchestrator.engine.provisioning import model_settings
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.engine.runs import queries, transitions
from orchestrator.engine.runs.lifecycle import (
    Lifecycle,
    assign,
    new_root_run,
    new_session,
    offer_client_tools,
    report_to,
)
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.infra import tracing
from orchestrator.infra.clients.models import ModelSettings
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.agents import address_review, allowed_users, versions
from orchestrator.registry.agents.resources import named_agent
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.registry.manifests import values

MAX_QUEUED_RUNS = 100


class RunRequest(Model):
    id: UUID | None = None
    agent_id: Name
    if_agent_version: int | None = Field(
        None, ge=1, description="Start only if the run gets this version of the agent; else 409."
    )
    input: Annotated[UserInput | JsonObject, WrapValidator(validate_run_input)]
    session_id: Id | None = None
    on_behalf_of: Name | None = None
    if_busy: Literal["reject", "enqueue", "interrupt"] = "reject"
    client_tools: ClientTools = []
    max_steps: int | None = Field(None, ge=1, le=10_000, description="Lowers the agent's limit.")
    model_settings: ModelSettings | None = Field(
        None, description="On top of an `llm` agent's own. For its owner or an administrator."
    )
    context: ContextMode | None = Field(None, description="With one, agents can share a session.")
    phases: list[OpenPhase] = Field([], max_length=MAX_PHASES, description="The outermost first.")

    @property
    def input_content(self) -> str | list[JsonObject]:
        return compact(self.input) if isinstance(self.input, dict) else dump_input(self.input)

    @property
    def assignment(self) -> StepAssignment | None:
        settings = self.model_settings.dump() if self.model_settings else None
        is_json = isinstance(self.input, dict)
        if not (is_json or settings):
            return None
        return StepAssignment(input_is_json=is_json, model_settings=settings)

    @property
    def input_value(self) -> Json:
        is_object = isinstance(self.input, dict)
        return (
            self.input
            if is_object
            else Message(id="", role="user", content=self.input_content).text
        )


@dataclass(frozen=True)
class EvaluationRunOptions:
    """The settings of a run that is part of an evaluation."""

    version: int
    rehearsal: DryRun
    evaluation_id: str


@dataclass(frozen=True)
class ScheduledStart:
    schedule_id: str
    claim: Callable[[Tx], Awaitable[None]]
    """Runs in the transaction that stores the run, and raises if there is to be no run."""


class _ManifestUnchecked(Exception):
    """Leaves the transaction so that the manifest can be checked, which may call other servers."""

    def __init__(self, agent: Agent):
        self.agent = agent


class RunStarter:
    def __init__(
        self,
        database: Database,
        lifecycle: Lifecycle,
        run_control: RunControl,
        capacity: Capacity,
        readiness: Readiness,
    ):
        self._readiness = readiness
        self._database = database
        self._lifecycle = lifecycle
        self._run_control = run_control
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
        page: PageInput | None = None,
        evaluation_run: EvaluationRunOptions | None = None,
        scheduled: ScheduledStart | None = None,
    ) -> str:
        """Starts a run and returns its id. An idempotency `key` makes this safe to repeat.

        `traceparent` is the caller's header, and `message_id` is the caller's own id for the input.
        """
        _require_runner(actor)
        if request.on_behalf_of:
            actor.require(Role.SERVICE, to="act on behalf of someone")
        trace = tracing.root_context(traceparent, tracestate)
        start = partial(
            self._start, actor, request, key, trace, message_id, page, evaluation_run, scheduled
        )
        try:
            return await self._database.step(start)
        except _ManifestUnchecked as unchecked:
            agent, user_id = unchecked.agent, request.on_behalf_of or actor.id
        if request.model_settings:
            await model_settings.require_honoured(
                agent.spec.manifest, request.model_settings.dump()
            )
        who = StaticScope(actor.tenant_id, agent.id, user_id, actor.id)
        tools = await self._readiness.require(
            who,
            agent,
            request.input_value,
            request.client_tools,
            needs_handlers=evaluation_run is None,
        )
        return await self._database.step(partial(start, checked=(agent.version, tools)))

    async def _start(
        self,
        actor: Principal,
        request: RunRequest,
        key: str | None,
        trace: str,
        message_id: str | None,
        page: PageInput | None,
        evaluation_run: EvaluationRunOptions | None,
        scheduled: ScheduledStart | None,
        tx: Tx,
        checked: tuple[int, Sequence[ClientTool]] | None = None,
    ) -> str:
        user_id = request.on_behalf_of or actor.id
        choice = session_choice.choose_session(
            request.session_id, request.phases, request.context, actor.id
        )
        if evaluation_run:
            choice = SessionChoice(None, is_private=True)
        repeatable = None
        if key is not None:
            scoped, body = (
                digest([actor.tenant_id, actor.id, user_id, key]),
                digest(request.dump()),
            )
            if earlier := await _find_earlier_run(tx, scoped, body):
                return earlier
            repeatable = scoped, body
        if request.id:
            await _require_unused(tx, str(request.id))
        if message_id and (len(message_id) > MAX_MESSAGE_ID or "\0" in message_id):
            raise Invalid(f"A message's id may have {MAX_MESSAGE_ID} characters, and no NUL.")
        agent = await _agent_to_run(tx, actor, request, evaluation_run, checked and checked[0])
        if request.if_agent_version not in (None, agent.version):
            raise Conflict(
                f"The agent {agent.id!r} is at version {agent.version}, not "
                f"{request.if_agent_version}. Import yours again, or send no `ifAgentVersion`.",
                code="agent_changed",
            )
        if request.model_settings:
            await ownership.agent_to_manage(tx, actor, agent.id, to="change the model settings of")
            if not agent.spec.manifest:
                await model_settings.require_honoured(None, request.model_settings.dump())
        if agent.spec.manifest and checked is None:
            if not tx.is_optimistic:
                tx.expunge_all()  # so that the rollback leaves the agent readable
            raise _ManifestUnchecked(agent)
        if scheduled:
            await scheduled.claim(tx)
        await self._capacity.take(tx, actor.tenant_id)
        run_id = str(request.id or new_id())
        content = values.unescape_input(agent.spec.manifest, request.input_content)
        origin = Origin(actor.tenant_id, run_id, run_id, actor.id, user_id, [agent.id])
        if isinstance(content, list):
            content = await references.attach(tx, origin, content)
        elif isinstance(request.input, dict):
            await references.note_uses(tx, origin, request.input)
        run = new_root_run(
            agent,
            agent.spec.protocols[0],
            actor.id,
            user_id,
            id=run_id,
            session_id=choice.session_id,
            input=content,
            input_id=message_id,
            traceparent=trace,
            max_steps=request.max_steps,
            schedule_id=scheduled.schedule_id if scheduled else None,
        )
        transitions.set_page(run, page)
        offer_client_tools(run, checked[1] if checked else request.client_tools)
        if evaluation_run:
            report_to(run, evaluation_run.evaluation_id, evaluation_run.rehearsal)
        earlier_history = await session_choice.earlier_history(tx, run, choice)
        assign(run, request.assignment, earlier_history or None)
        session, is_free = await self._join_session(tx, actor, run, request, choice)
        self._lifecycle.create(tx, run, session)
        if repeatable:
            queries.add_idempotency_key(tx, run, *repeatable)
        if is_free:
            self._lifecycle.begin(tx, run, session)
        return run.id

    async def _join_session(
        self, tx: Tx, actor: Principal, run: Run, request: RunRequest, choice: SessionChoice
    ) -> tuple[Session, bool]:
        session = None
        if choice.session_id:
            await tx.guard(run.conversation)  # every start in a session changes its row
            session = await session_choice.find_own_session(tx, run, choice.session_id)
        if session is None:
            return new_session(tx, run, {}, is_private=choice.is_private), True
        if session.agent_id != run.agent_id and not (request.context or request.phases):
            raise Conflict(
                f"The session {session.id!r} is with the agent {session.agent_id!r}. "
                "Use another session for another agent, or send `context` to share it.",
                code="other_agent",
            )
        await session_choice.require_same_retention(tx, run, session)
        if not await queries.is_busy(tx, run.conversation):
            return session, True
        ahead = [r for r in await queries.live(tx, run.conversation) if r.parent_run_id is None]
        if ahead and request.if_busy == "reject":
            raise Conflict(
                f"The session is busy with the run {ahead[0].id}. Wait for it, answer what it "
                "asks, or send `ifBusy` (`--if-busy`) as `enqueue` or `interrupt`.",
                code="session_busy",
            )
        if request.if_busy == "interrupt":
            for other in reversed(ahead):
                await self._run_control.cancel_tree(tx, other, actor.id)
        elif len(ahead) > MAX_QUEUED_RUNS:
            raise TooMany(f"{MAX_QUEUED_RUNS} runs are queued in this session. Wait for some.")
        return session, all(other.finished_at for other in ahead)


async def _agent_to_run(
    tx: Tx,
    actor: Principal,
    request: RunRequest,
    evaluation_run: EvaluationRunOptions | None,
    checked: int | None,
) -> Agent:
    if evaluation_run:
        agent = await ownership.agent_to_manage(tx, actor, request.agent_id, to="evaluate")
        allowed_users.require(actor, agent)
        return versions.as_of(agent, await versions.get(tx, agent, evaluation_run.version))
    agent = await runnable_agent(tx, actor, request.agent_id)
    canary = agent.canary
    if canary and (checked or await _version_for(tx, agent, request.session_id)) == canary.version:
        return versions.as_of(agent, await versions.get(tx, agent, canary.version))
    return agent


async def _version_for(tx: Tx, agent: Agent, session_id: str | None) -> int:
    """Picks the version during a canary. A session stays on the version of its last run."""
    assert agent.canary
    earlier = select(Run.agent_version).filter_by(
        tenant_id=agent.tenant_id, session_id=session_id, agent_id=agent.id
    )
    if session_id and (last := await tx.scalar(earlier.order_by(Run.number.desc()).limit(1))):
        return last
    is_drawn = versions.is_canary_session(agent, session_id or new_id())
    return agent.canary.version if is_drawn else agent.version


async def _find_earlier_run(tx: Tx, key: str, body: str) -> str | None:
    await tx.guard(lock_key(key))
    earlier = await queries.find_idempotency_key(tx, key)
    if earlier and earlier.request_digest not in (None, body):
        raise Conflict(
            "That Idempotency-Key was used with another body. Use a new key for a new request.",
            code="idempotency_conflict",
        )
    return earlier.run_id if earlier else None


async def _require_unused(tx: Tx, run_id: str) -> None:
    await tx.guard(lock_key(run_id))
    if await tx.get(Run, run_id):
        raise Conflict("A run has that id already. Choose another.", code="already_exists")


def _require_runner(actor: Principal) -> None:
    actor.require(Role.USER, Role.SERVICE, Role.DEVELOPER, to="run agents")


async def runnable_agent(tx: Tx, actor: Principal, reference: str) -> Agent:
    _require_runner(actor)
    agent = await named_agent(tx, actor, reference)
    allowed_users.require(actor, agent)
    address_review.require_reviewed(agent.id, agent.spec)
    if not agent.spec.protocols:
        raise Invalid(
            f"The agent {agent.id!r} has no address yet. Give it an `agUiUrl` or an `a2aUrl`, "
            "or import a manifest.",
            code="agent_has_no_address",
        )
    return agent
