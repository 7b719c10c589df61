from datetime import datetime
from enum import IntEnum

from sqlalchemy import Identity, Index, SmallInteger, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.audit.trail import Scope
from orchestrator.db.tables import JsonText, Table, Typed, belongs_to
from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.clock import seconds_until
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.rehearsals import Rehearsal
from orchestrator.domain.retention import Erased, Retention
from orchestrator.domain.runs import AgentOutage, Failure, Limits, Protocol, RunStatus, Verdict
from orchestrator.domain.segments import Usage
from orchestrator.domain.steps import Assignment, Excerpt


class Session(Table):
    __tablename__ = "sessions"
    __table_args__ = (Index(None, "tenant_id", "seq"), Index(None, "tenant_id", "owner_id", "seq"))

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    owner_id: Mapped[str]
    user_id: Mapped[str]
    agent_id: Mapped[str]
    is_private: Mapped[bool]
    """Such as a delegation's. It is not listed, and no run joins it by its id."""
    title: Mapped[str] = mapped_column(JsonText)
    """How its first message begins. Empty if it is private."""
    runs: Mapped[int]
    state: Mapped[Json] = mapped_column(JsonText, nullable=True)
    """The agent's, as its last completed run left it."""
    created_at: Mapped[datetime]


class Run(Table):
    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "owner_id", "seq"),
        Index(None, "tenant_id", "agent_id", "seq"),
        Index(None, "tenant_id", "status", "seq"),
        Index(None, "seq", postgresql_where="finished_at is null"),
        Index(None, "tenant_id", postgresql_where="status = 'running'"),
        Index(None, "conversation", postgresql_where="finished_at is null"),
        Index(None, "root_run_id", postgresql_where="parent_run_id is not null"),
        Index(None, "erase_at", postgresql_where="erase_at is not null"),
        UniqueConstraint("tenant_id", "session_id", "number"),
        Index(None, "idempotency_key", unique=True, postgresql_where="idempotency_key is not null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    agent_id: Mapped[str]
    agent_version: Mapped[int]
    protocol: Mapped[Protocol]
    limits: Mapped[Limits] = mapped_column(Typed(Limits))
    session_id: Mapped[str]
    number: Mapped[int]
    """Its place in the session."""
    owner_id: Mapped[str]
    """The account that started the tree."""
    user_id: Mapped[str]
    """The owner, or the application's user for whom a service acts."""
    parent_run_id: Mapped[str | None]
    parent_call_id: Mapped[str | None]
    """The `invoke_agent` call whose delegation it is."""
    root_run_id: Mapped[str]
    lineage: Mapped[list[str]]
    """The ids of its ancestors, from the root down."""
    chain: Mapped[list[str]]
    """Agent ids, from the root's to this run's own."""
    conversation: Mapped[int]
    """Stands for the root run's session. Whatever changes a run takes this lock first."""
    idempotency_key: Mapped[str | None]
    request_digest: Mapped[str | None]
    traceparent: Mapped[str]
    """A `tracing.Context`."""

    status: Mapped[RunStatus]
    paused: Mapped[bool] = mapped_column(default=False)
    cancelled_by: Mapped[str | None]
    verdict: Mapped[Verdict | None] = mapped_column(Typed(Verdict))
    """How it will end, once its children have."""
    live_children: Mapped[int] = mapped_column(default=0)
    delegations: Mapped[int] = mapped_column(default=0)
    steps: Mapped[int] = mapped_column(default=0)
    """These two are on the root: how many its tree has made."""
    pending_surfaces: Mapped[int] = mapped_column(default=0)
    asking: Mapped[bool] = mapped_column(default=False)
    """It has put all that it will ask for now."""
    input: Mapped[str | list[JsonObject]] = mapped_column(
        JsonText, deferred=True, deferred_group="content"
    )
    input_changed: Mapped[bool] = mapped_column(default=False)
    """By a guardrail."""
    input_id: Mapped[str | None]
    """The client's own id for the user's message."""
    client_tools: Mapped[list[ClientTool]] = mapped_column(Typed(list[ClientTool]), default=list)
    """A root's, which the declarative agents beneath it share."""
    step_covers_writes: Mapped[bool] = mapped_column(default=False)
    """Of a root that an upgrade found at an approval step, which is not to be asked twice."""
    assignment: Mapped[Assignment | None] = mapped_column(Typed(Assignment))
    rehearsal: Mapped[Rehearsal | None] = mapped_column(Typed(Rehearsal))
    reports_to: Mapped[str | None]
    """The evaluation or release whose run it is. That workflow is woken when it ends or asks."""
    earlier: Mapped[list[Excerpt] | None] = mapped_column(Typed(list[Excerpt]))
    """The history that its agent reads before its session's own."""
    progress: Mapped[JsonObject | None] = mapped_column(JsonText, deferred=True)
    output: Mapped[str | None] = mapped_column(JsonText, deferred=True, deferred_group="content")
    output_is_json: Mapped[bool] = mapped_column(default=False)
    error: Mapped[Failure | None] = mapped_column(Typed(Failure))
    state: Mapped[Json] = mapped_column(JsonText, nullable=True)

    segment: Mapped[int] = mapped_column(default=0)
    """The last one committed. The next four columns describe it."""
    declared_calls: Mapped[int] = mapped_column(default=0)
    asked_questions: Mapped[int] = mapped_column(default=0)
    awaits_children: Mapped[int] = mapped_column(default=0)
    """It waits for as long as so many are live."""
    open_own_calls: Mapped[dict[str, int]] = mapped_column(JsonText, default=dict)
    """Calls that the agent will answer itself, and the segment that declared each."""
    attempt: Mapped[int] = mapped_column(default=0)
    """Only the latest attempt at a segment may stream or commit."""
    attempt_began_at: Mapped[datetime | None]
    """Null unless the agent is being asked."""
    faults: Mapped[int] = mapped_column(default=0)
    outage: Mapped[AgentOutage | None] = mapped_column(Typed(AgentOutage))
    last_event: Mapped[int] = mapped_column(default=0)
    draft_after: Mapped[int | None]
    """Text events after this number belong to a segment that has not committed."""

    screened_before: Mapped[int] = mapped_column(default=0)
    """What people said before this segment has been through the guardrails."""
    review_id: Mapped[str | None]
    """The surface on which its input, or the segment that is held, waits for people."""
    held: Mapped[Json] = mapped_column(JsonText, nullable=True, deferred=True)

    worked_seconds: Mapped[float] = mapped_column(default=0.0)
    calls_seconds: Mapped[float] = mapped_column(default=0.0)
    """The longest of the last segment's calls. It joins `worked_seconds` with the next segment."""
    rested_before: Mapped[float] = mapped_column(default=0.0)
    resting_since: Mapped[datetime | None]
    input_tokens: Mapped[int] = mapped_column(default=0)
    output_tokens: Mapped[int] = mapped_column(default=0)
    total_tokens: Mapped[int] = mapped_column(default=0)
    usage_by_model: Mapped[list[Usage]] = mapped_column(Typed(list[Usage]), default=list)
    """Like the counts, it includes all runs beneath."""
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]

    retention: Mapped[Retention | None] = mapped_column(Typed(Retention))
    erase_at: Mapped[datetime | None]
    """When to look at what its session still holds."""
    erased: Mapped[Erased | None]

    def rested_seconds(self) -> float:
        """How long it has been paused or waited for people, in all."""
        return self.rested_before - (seconds_until(self.resting_since) if self.resting_since else 0)

    @property
    def is_streaming(self) -> bool:
        return self.draft_after is not None

    @property
    def waits_for_children(self) -> bool:
        return 0 < self.awaits_children <= self.live_children

    @property
    def evaluation_id(self) -> str | None:
        return self.reports_to if self.rehearsal else None

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant_id, self.id, self.root_run_id)


class SegmentAttempt(Table):
    """One request to the agent, once it has ended."""

    __tablename__ = "segment_attempts"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    segment: Mapped[int]
    began_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    usage: Mapped[list[Usage]] = mapped_column(Typed(list[Usage]))
    error: Mapped[str | None]


class Part(IntEnum):
    """Within a segment, results follow their calls at once, as models insist."""

    MESSAGES = 0
    RESULTS = 1
    NOTES = 2
    """For people who read the transcript. The agent does not get them."""
    ANSWERS = 3


class TranscriptEntry(Table):
    __tablename__ = "messages"
    __table_args__ = (
        Index(
            "messages_in_order_idx",
            *("tenant_id", "session_id", "run_number", "segment", "part", "position", "seq"),
        ),
    )

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    session_id: Mapped[str]
    run_number: Mapped[int]
    segment: Mapped[int]
    part: Mapped[int] = mapped_column(SmallInteger)
    position: Mapped[int]
    message: Mapped[Message] = mapped_column(Typed(Message))


class RunEvent(Table):
    __tablename__ = "run_events"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    event: Mapped[JsonObject] = mapped_column(JsonText)
