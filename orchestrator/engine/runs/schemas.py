"""The API's views of runs and sessions, and long polling for a run's status."""

import time
from collections.abc import Callable
from datetime import datetime

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.domain.retention import Erased
from orchestrator.domain.runs import AgentOutage, Failure, Protocol, RunStatus
from orchestrator.domain.segments import Usage
from orchestrator.domain.usage import cost
from orchestrator.engine.runs import access, queries
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.infra import tracing
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.notifications import Notifications
from orchestrator.registry.manifests.values import from_text

_UNREAD_SECONDS = 1
_WITHHELD = "The cause is withheld, because it may quote the run's content."


class UsageView(Model):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    cost_usd: float | None = None
    """Null where a price is unknown, or no tokens were reported."""


class RunView(Model):
    id: str
    agent_id: str
    agent_version: int
    session_id: str
    parent_run_id: str | None
    root_run_id: str
    retry_of: str | None
    """The run whose work this one continues."""
    retried_as: str | None
    """The run that continues this one's work."""
    chain: list[str]
    handed_to: list[str] = []
    """The agents to which the conversation was handed, in order. The last of them answers."""
    step: str | None
    """The step's name, if the run is a step of a flow."""
    evaluation_id: str | None
    schedule_id: str | None = None
    protocol: Protocol
    user_id: str
    status: RunStatus
    cancel_requested: bool
    waiting_for_agent: AgentOutage | None
    input: str | list[JsonObject]
    output: str | None
    structured_output: Json
    """The parsed output, if a declarative agent's output is not text."""
    error: Failure | None
    usage: UsageView
    usage_by_model: list[Usage]
    trace_id: str
    created_at: datetime
    finished_at: datetime | None
    erased: Erased | None
    content_withheld: bool = False
    """The reader only owns the agent. The user, session, input and output are then empty."""


class SessionView(Model):
    id: str
    agent_id: str
    owner_id: str
    user_id: str
    title: str
    """The beginning of the session's first message."""
    runs: int
    created_at: datetime


def run_view(run: Run, reader: Principal) -> RunView:
    outage = None if run.turn.is_streaming else run.turn.outage
    content: JsonObject
    if queries.may_read(reader, run):
        is_json = run.output_is_json and run.output
        content = {
            "session_id": run.session_id,
            "user_id": run.user_id,
            "schedule_id": run.schedule_id,
            "waiting_for_agent": outage,
            "input": run.input,
            "output": run.output,
            "structured_output": from_text(run.output or "", True) if is_json else None,
            "error": run.error,
        }
    else:
        content = {
            "session_id": "",
            "user_id": "",
            "waiting_for_agent": outage and outage.model_copy(update={"cause": _WITHHELD}),
            "input": "",
            "output": None,
            "structured_output": None,
            "error": run.error and Failure(code=run.error.code, message=_WITHHELD),
            "content_withheld": True,
        }
    return RunView(
        **content,
        id=run.id,
        agent_id=run.agent_id,
        agent_version=run.agent_version,
        parent_run_id=run.parent_run_id,
        root_run_id=run.root_run_id,
        retry_of=run.retried[-1] if run.retried else None,
        retried_as=run.retried_as,
        chain=run.chain,
        handed_to=run.handed_to or [],
        step=run.assignment.name if run.assignment else None,
        evaluation_id=run.evaluation_id,
        protocol=run.protocol,
        status=run.status,
        cancel_requested=run.cancelled_by is not None,
        usage=UsageView(
            input_tokens=run.input_tokens,
            output_tokens=run.output_tokens,
            total_tokens=run.total_tokens,
            cost_usd=cost(run.usage_by_model or ()),
        ),
        usage_by_model=run.usage_by_model or [],
        trace_id=tracing.trace_id(run.traceparent),
        created_at=run.created_at,
        finished_at=run.finished_at,
        erased=run.erased,
    )


def session_view(session: Session) -> SessionView:
    return SessionView.model_validate(session, from_attributes=True)


def has_ended_or_waits(status: RunStatus) -> bool:
    """Returns whether the run has ended or needs a person."""
    return status not in (RunStatus.QUEUED, RunStatus.RUNNING)


async def wait_for(
    database: Database,
    notifications: Notifications,
    reader: Principal,
    run_id: str,
    seconds: float,
    until: Callable[[RunStatus], bool] = has_ended_or_waits,
    *,
    is_new: bool = False,
) -> RunView:
    """`is_new` saves reading a run that this request has just created, and so cannot be done."""
    deadline = time.monotonic() + seconds
    with notifications.subscribe(queries.status_topic(run_id)) as subscription:
        if is_new and seconds and not notifications.closing:
            # The limit catches a change that came before the subscription.
            await subscription.wait(min(seconds, _UNREAD_SECONDS))
        while True:
            run = await _read(database, reader, run_id)
            left = deadline - time.monotonic()
            if until(run.status) or left <= 0 or notifications.closing:
                return run_view(run, reader)
            await subscription.wait(left)


async def _read(database: Database, reader: Principal, run_id: str) -> Run:
    run = await database.read(Run, id=run_id)
    if run and not queries.may_read(reader, run) and access.may_own_agents(reader):
        async with database.reading() as tx:
            await (await access.of(tx, reader)).get(tx, run_id)
        return run
    return queries.require_visible(run, reader, run_id)
