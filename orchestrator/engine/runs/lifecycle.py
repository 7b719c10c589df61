"""Creates, begins and finishes runs."""

from collections.abc import Sequence
from functools import partial

from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.clock import now
from orchestrator.domain.flows import HistoryRange, NewStep, StepAssignment
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.principals import SYSTEM, agent_actor
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import DryRun, Protocol, RunOutcome, RunStatus
from orchestrator.domain.usage import cost
from orchestrator.engine.runs import (
    erasure,
    events,
    handoffs,
    queries,
    retrying,
    stream,
    transcript,
    transitions,
)
from orchestrator.engine.runs.tables import (
    FlowRun,
    Part,
    ReleaseRun,
    Run,
    RunClientTools,
    RunRetention,
    Session,
    Turn,
)
from orchestrator.identity import keys
from orchestrator.identity.tables import AgentKey
from orchestrator.infra import tracing
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.registry.agents.tables import Agent, AgentVersion
from orchestrator.registry.manifests import values


def new_root_run(
    agent: Agent,
    protocol: Protocol,
    owner_id: str,
    user_id: str,
    *,
    input: str | list[JsonObject],
    id: str | None = None,
    session_id: str | None = None,
    input_id: str | None = None,
    conversation: int | None = None,
    traceparent: str | None = None,
    max_steps: int | None = None,
    follows_retention: bool = True,
    schedule_id: str | None = None,
) -> Run:
    """Builds a root run without storing it. `max_steps` can only lower the agent's limit."""
    id, session_id, limits = id or new_id(), session_id or new_id(), agent.spec.limits
    if max_steps and max_steps < limits.max_steps:
        limits = limits.model_copy(update={"max_steps": max_steps})
    run = _new_run(
        id,
        tenant_id=agent.tenant_id,
        agent_id=agent.id,
        agent_version=agent.version,
        protocol=protocol,
        limits=limits,
        session_id=session_id,
        owner_id=owner_id,
        user_id=user_id,
        root_run_id=id,
        lineage=[],
        chain=[agent.id],
        input=input,
        input_id=input_id,
        conversation=conversation or lock_key(agent.tenant_id, session_id),
        traceparent=traceparent or tracing.new_traceparent(),
        schedule_id=schedule_id,
    )
    transitions.excerpt_input(run, input)
    _set_retention(run, agent.spec.retention if follows_retention else None)
    return run


def assign(
    run: Run, assignment: StepAssignment | None, earlier: list[HistoryRange] | None = None
) -> None:
    """Sets a new run's step in a flow, and the history that it reads from other sessions."""
    if assignment or earlier:
        run.flow = FlowRun(run_id=run.id, assignment=assignment, earlier=earlier)


def report_to(run: Run, workflow_id: str, rehearsal: DryRun | None = None) -> None:
    """Makes a new run part of an evaluation or a release."""
    run.release = ReleaseRun(run_id=run.id, reports_to=workflow_id, rehearsal=rehearsal)


def offer_client_tools(run: Run, tools: Sequence[ClientTool]) -> None:
    if tools:
        run.client = RunClientTools(run_id=run.id, tools=list(tools))


def store_record(tx: Tx, run: Run, session: Session, output: str) -> None:
    """Stores a completed run that never ran, to hold messages that come from elsewhere."""
    session.runs += 1
    run.number, run.status, run.last_event = session.runs, RunStatus.COMPLETED, 0
    run.turn.segment, run.turn.screened_before, run.output = 1, 2, output
    run.input_tokens = run.output_tokens = run.total_tokens = 0
    run.created_at = run.finished_at = now()
    if run.retention:
        erasure.schedule(run, run.finished_at)
    tx.add(run)


def title_of(run: Run) -> str:
    """Returns the title for a session that begins with this run."""
    return Message(id=run.id, role="user", content=run.input).text.strip()[:100]


def new_session(tx: Tx, run: Run, state: Json, *, is_private: bool = False) -> Session:
    session = Session(
        tenant_id=run.tenant_id,
        id=run.session_id,
        owner_id=run.owner_id,
        user_id=run.user_id,
        agent_id=run.agent_id,
        is_private=is_private,
        title="" if is_private else title_of(run),
        runs=0,
        state=state,
        created_at=now(),
    )
    tx.add(session)
    return session


class Lifecycle:
    def __init__(self, outbox: Outbox):
        self._outbox = outbox

    def create(self, tx: Tx, run: Run, session: Session, key: AgentKey | None = None) -> None:
        """Stores the run, which stays queued until `begin`."""
        session.runs += 1
        run.number, run.status, run.last_event, run.created_at = (
            session.runs,
            RunStatus.QUEUED,
            0,
            now(),
        )
        tx.add(run)
        stream.append(tx, run, events.run_started(run), *events.phase(run, "STARTED"))
        data = {
            "agentId": run.agent_id,
            "agentVersion": run.agent_version,
            "sessionId": run.session_id,
            "userId": run.user_id,
            "chain": run.chain,
            "parentRunId": run.parent_run_id,
            "evaluationId": run.evaluation_id,
            **({"retryOf": run.retried[-1]} if run.retried else {}),
            **({"scheduleId": run.schedule_id} if run.schedule_id else {}),
            "keyId": key and key.id,
            **(keys.audit_fields(key) if key else {}),
        }
        actor = (
            agent_actor(run.chain[-2 if run.parent_call_id else -1])
            if run.lineage
            else run.owner_id
        )
        trail.record(tx, run.scope, trail.EventType.RUN_START, actor, data)

    def begin(self, tx: Tx, run: Run, session: Session) -> None:
        """Starts a queued run once its session is free."""
        run.turn.state = session.state if session.agent_id == run.agent_id else {}
        queries.set_status(tx, run, RunStatus.PAUSED if run.paused else RunStatus.RUNNING)
        said = Message(id=run.input_id or new_id(), role="user", content=run.input)
        transcript.add(tx, run, 0, Part.MESSAGES, said)
        self._start(tx, run)

    async def begin_retry(
        self, tx: Tx, run: Run, failed: Run, *, starts_over: bool = False
    ) -> None:
        """Stores a new run that continues `failed`, the last in its session, and starts it."""
        await retrying.take_over(tx, run, failed, starts_over=starts_over)
        self.create(tx, run, await tx.get_one(Session, (run.tenant_id, run.session_id)))
        if run.turn.state:
            stream.append(tx, run, events.state_snapshot(run.turn.state))
        queries.set_status(tx, run, RunStatus.PAUSED if run.paused else RunStatus.RUNNING)
        self._start(tx, run)

    def _start(self, tx: Tx, run: Run) -> None:
        if not run.parent_call_id:  # otherwise the parent's workflow starts it as a child workflow
            tx.before_commit.append(partial(self._start_workflow, tx, run))

    async def _start_workflow(self, tx: Tx, run: Run) -> None:
        """Runs last, since a single-call run may declare its call in the same transaction."""
        if run.runs_in_caller and run.turn.declared_calls:
            # Its caller's requests advance it, and usually end it before it needs a timer.
            self._outbox.send_later(tx, Topic.START_RUN, run.id, run.tenant_id)
            return
        calls = str(run.turn.declared_calls)
        self._outbox.send(tx, Topic.START_RUN, run.id, run.tenant_id, calls)

    async def delegate(
        self,
        tx: Tx,
        parent: Run,
        agent: Agent | AgentVersion,
        input: str,
        state: Json,
        call_ids: tuple[str, str],
        retries: Run | None = None,
        *,
        is_handoff: bool = False,
    ) -> Run:
        """Starts a child run, which continues `retries` if that is given.

        `call_ids` are the ledger's and the agent's ids for `invoke_agent`.
        """
        call_id, declared_id = call_ids
        said = values.unescape_input(agent.spec.manifest, input)
        child = _child_of(parent, agent.spec.protocols[-1], said)
        child.agent_id, child.agent_version = agent.spec.id or "", agent.version
        child.chain, child.parent_call_id = [*parent.chain, child.agent_id], call_id
        child.limits = agent.spec.limits.capped_by(parent.limits, parent.turn.worked_seconds)
        _set_retention(child, agent.spec.retention)
        if is_handoff:
            await handoffs.pass_conversation(tx, parent, child)
        elif part := parent.assignment:
            kept = {"audience": part.audience, "input_is_json": part.input_is_json}
            own = StepAssignment(silent=part.silent).model_copy(
                update=kept if part.hands_over else {}
            )
            assign(child, own, parent.earlier if part.hands_over else None)
        if retries:
            await self.begin_retry(tx, child, retries)
        else:
            self.begin_in_private_session(tx, child, state)
        root = await tx.get_one(Run, parent.root_run_id)
        root.delegations += 1
        if _is_silent(child):
            return child
        delegators = [a.id for a in await queries.ancestors(tx, child) if a.parent_call_id]
        in_root = declared_id if parent is root else None
        stream.append(tx, root, events.subagent_started(child, delegators[-1:], in_root))
        return child

    def begin_child_call(self, tx: Tx, parent: Run, input: str) -> Run:
        """Starts a child run for one call that the parent's agent makes through `/mcp`."""
        child = _child_of(parent, Protocol.CALL, input)
        self.begin_in_private_session(tx, child, {})
        return child

    async def begin_step(self, tx: Tx, flow: Run, step: NewStep) -> None:
        child = _child_of(flow, Protocol.MANIFEST, step.input, step.id)
        assign(child, step.assignment, step.earlier)
        child.limits = step.limits.model_copy(update={"retry_seconds": flow.limits.retry_seconds})
        _set_retention(child, step.retention)
        if step.retries:
            failed = await tx.get_one(Run, step.retries)
            await self.begin_retry(tx, child, failed, starts_over=step.starts_over)
        else:
            self.begin_in_private_session(tx, child, {})

    def begin_in_private_session(
        self, tx: Tx, run: Run, state: Json, key: AgentKey | None = None
    ) -> None:
        session = new_session(tx, run, state, is_private=True)
        self.create(tx, run, session, key)
        self.begin(tx, run, session)

    async def finish(self, tx: Tx, run: Run, verdict: RunOutcome) -> None:
        """Records the run's outcome. Its calls and children must have settled."""
        transitions.end_attempt(tx, run, error=transitions.INTERRUPTED)
        actor = run.cancelled_by or SYSTEM
        with tx.no_autoflush:  # so that all the final writes go in one statement
            session = await tx.get_one(Session, (run.tenant_id, run.session_id))
        if verdict.status is RunStatus.COMPLETED:
            actor = agent_actor(run.agent_id)
            if session.agent_id == run.agent_id:
                session.state = run.turn.state
        is_last = run.number == session.runs
        others = (
            [] if is_last else [r for r in await queries.live(tx, run.conversation) if r is not run]
        )
        run.finished_at, run.output, run.error, run.verdict = (
            now(),
            verdict.output,
            verdict.error,
            None,
        )
        run.output_is_json, run.turn.outage = verdict.output_is_json, None
        if run.retention:
            erasure.schedule(run, run.finished_at)
        queries.set_status(tx, run, verdict.status)
        stream.append(
            tx, run, *events.phase(run, "FINISHED"), events.run_ended(run, verdict.output)
        )
        data = {
            "status": run.status,
            "error": run.error and run.error.code,
            "tokens": run.total_tokens,
            "costUsd": cost(run.usage_by_model),
        }
        trail.record(tx, run.scope, trail.EventType.RUN_FINISH, actor, data)
        if run.protocol is Protocol.A2A and verdict.status is not RunStatus.COMPLETED:
            self._outbox.send(tx, Topic.CANCEL_REMOTE_TASK, run.id)
        if run.reports_to and not run.parent_run_id:
            self._outbox.send(tx, Topic.RUN_STEERED, run.reports_to)
        if run.parent_run_id:
            await self._notify_parent(tx, run, verdict)
        elif others and all(other.status is RunStatus.QUEUED for other in others):
            following = others[0]
            await tx.refresh(following, ["input"])
            self.begin(tx, following, session)

    async def _notify_parent(self, tx: Tx, run: Run, verdict: RunOutcome) -> None:
        parent = await tx.get_one(Run, run.parent_run_id)
        parent.live_children -= 1
        if run.takeover:
            await handoffs.keep_messages(tx, parent, run)
        if run.parent_call_id:
            if not _is_silent(run):
                root = await tx.get_one(Run, run.root_run_id)
                stream.append(tx, root, events.subagent_ended(run, verdict))
            return
        if run.assignment:
            ended_at = run.assignment.began_at + run.turn.worked_seconds
            parent.turn.worked_seconds = max(parent.turn.worked_seconds, ended_at)
        if parent.live_children < max(parent.turn.awaits_children, 1):
            self._outbox.send(tx, Topic.RUN_STEERED, parent.id)


def _is_silent(run: Run) -> bool:
    return run.assignment is not None and run.assignment.silent


def _new_run(id: str, **columns: object) -> Run:
    turn = Turn(run_id=id)
    return Run(id=id, turn=turn, flow=None, release=None, client=None, expiry=None, **columns)


def _set_retention(run: Run, retention: Retention | None) -> None:
    if retention:
        run.expiry = RunRetention(run_id=run.id, policy=retention)


def _child_of(
    parent: Run, protocol: Protocol, input: str | list[JsonObject], id: str | None = None
) -> Run:
    parent.live_children += 1
    child = _new_run(
        id or new_id(),
        tenant_id=parent.tenant_id,
        agent_id=parent.agent_id,
        agent_version=parent.agent_version,
        protocol=protocol,
        limits=parent.limits,
        session_id=new_id(),
        owner_id=parent.owner_id,
        user_id=parent.user_id,
        parent_run_id=parent.id,
        root_run_id=parent.root_run_id,
        lineage=[*parent.lineage, parent.id],
        chain=parent.chain,
        conversation=parent.conversation,
        traceparent=tracing.child_context(parent.traceparent),
        paused=parent.paused,
        input=input,
    )
    if parent.reports_to:
        report_to(child, parent.reports_to, parent.rehearsal)
    if parent.protocol is Protocol.MANIFEST and protocol is Protocol.MANIFEST:
        offer_client_tools(child, parent.client_tools)
        child.turn.page = parent.turn.page
    return child
