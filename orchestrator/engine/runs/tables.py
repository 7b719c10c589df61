"""The tables of sessions, runs, turns, transcripts and stream events."""

from datetime import datetime
from enum import IntEnum

from sqlalchemy import Identity, Index, SmallInteger, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.clock import seconds_until
from orchestrator.domain.flows import HistoryRange, StepAssignment
from orchestrator.domain.handoffs import Takeover
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.page import PageInput
from orchestrator.domain.principals import Origin
from orchestrator.domain.retention import Erased, Retention
from orchestrator.domain.runs import (
    AgentOutage,
    DryRun,
    Failure,
    Limits,
    Protocol,
    RunOutcome,
    RunStatus,
)
from orchestrator.domain.segments import Usage
from orchestrator.infra.audit.trail import Scope
from orchestrator.infra.db.tables import JsonText, Table, Typed, belongs_to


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
    """A private session, such as a delegation's, is not listed and cannot be joined by id."""
    title: Mapped[str] = mapped_column(JsonText)
    """The beginning of the first message. It is empty for a private session."""
    runs: Mapped[int]
    state: Mapped[Json] = mapped_column(JsonText, nullable=True)
    """The agent's state, as its last completed run left it."""
    created_at: Mapped[datetime]


class Turn(Table):
    """A run's position in its loop of segments and calls. Every run has one."""

    __tablename__ = "turns"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    state: Mapped[Json] = mapped_column(JsonText, nullable=True)
    """The agent's state."""
    page: Mapped[PageInput | None] = mapped_column(Typed(PageInput))
    """What the client sent beside the user's message."""
    segment: Mapped[int] = mapped_column(default=0)
    """The last committed segment. The next three columns describe it."""
    declared_calls: Mapped[int] = mapped_column(default=0)
    asked_questions: Mapped[int] = mapped_column(default=0)
    awaits_children: Mapped[int] = mapped_column(default=0)
    """The run waits while at least this many children are live."""
    open_own_calls: Mapped[dict[str, int]] = mapped_column(JsonText, default=dict)
    """Calls that the agent will answer itself, and the segment that declared each."""

    attempt: Mapped[int] = mapped_column(default=0)
    """Only the latest attempt at a segment may stream or commit."""
    attempt_began_at: Mapped[datetime | None]
    """Null unless a request to the agent is in flight."""
    faults: Mapped[int] = mapped_column(default=0)
    outage: Mapped[AgentOutage | None] = mapped_column(Typed(AgentOutage))
    draft_after: Mapped[int | None]
    """Text events after this number belong to a segment that has not committed."""

    screened_before: Mapped[int] = mapped_column(default=0)
    """User input before this segment has passed the guardrails."""
    review_id: Mapped[str | None]
    """The surface on which the input, or a held segment, waits for a reviewer."""

    worked_seconds: Mapped[float] = mapped_column(default=0.0)
    calls_seconds: Mapped[float] = mapped_column(default=0.0)
    """The longest of the last segment's calls. The next segment adds it to `worked_seconds`."""

    @property
    def is_streaming(self) -> bool:
        return self.draft_after is not None


class FlowRun(Table):
    """The extra columns of a declarative agent's run, or of a step in a flow."""

    __tablename__ = "flow_runs"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    assignment: Mapped[StepAssignment | None] = mapped_column(Typed(StepAssignment))
    earlier: Mapped[list[HistoryRange] | None] = mapped_column(Typed(list[HistoryRange]))
    """History from other sessions, which the agent reads before its own session's."""
    progress: Mapped[JsonObject | None] = mapped_column(JsonText, deferred=True)
    """State that the driver needs for its next segment."""
    step_covers_writes: Mapped[bool] = mapped_column(default=False)
    """The run was waiting at an approval step when grants began to require `write`.

    That approval covers the write, so nobody is asked twice.
    """


class ReleaseRun(Table):
    """Marks a run that an evaluation or a release started, or a child of one."""

    __tablename__ = "release_runs"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    reports_to: Mapped[str]
    """The id of the evaluation or release, whose workflow is woken when the run ends or asks."""
    rehearsal: Mapped[DryRun | None] = mapped_column(Typed(DryRun))


class RunClientTools(Table):
    """The tools that a run's client executes. Its declarative child runs share them."""

    __tablename__ = "run_client_tools"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    tools: Mapped[list[ClientTool]] = mapped_column(Typed(list[ClientTool]))


class RunRetention(Table):
    __tablename__ = "run_retention"
    __table_args__ = (Index(None, "erase_at", postgresql_where="erase_at is not null"),)

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    policy: Mapped[Retention | None] = mapped_column(Typed(Retention))
    erase_at: Mapped[datetime | None]
    """When to next check the run's session for content to erase."""


class Run(Table):
    """A run's identity, position in its tree, status and outcome.

    The optional rows are loaded with the run but not locked with it. So while the run is live,
    nothing may change a column of theirs that is loaded that way.
    """

    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "owner_id", "seq"),
        Index(None, "tenant_id", "agent_id", "seq"),
        Index(None, "tenant_id", "status", "seq"),
        Index(None, "tenant_id", "created_at"),
        Index(None, "seq", postgresql_where="finished_at is null"),
        Index(None, "tenant_id", postgresql_where="status = 'running'"),
        Index(None, "conversation", postgresql_where="finished_at is null"),
        Index(None, "root_run_id", postgresql_where="parent_run_id is not null"),
        Index(None, "tenant_id", "schedule_id", "seq", postgresql_where="schedule_id is not null"),
        Index(
            None, "schedule_id", postgresql_where="schedule_id is not null and finished_at is null"
        ),
        UniqueConstraint("tenant_id", "session_id", "number"),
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
    """The run's position in its session."""
    owner_id: Mapped[str]
    """The account that started the tree."""
    user_id: Mapped[str]
    """The owner, or the application's user for whom a service acts."""
    conversation: Mapped[int]
    """The lock key of the root run's session. Every change to a run takes this lock first."""
    traceparent: Mapped[str]
    """A `tracing.Context`."""
    schedule_id: Mapped[str | None]
    """The schedule that started this root run. It may have been deleted since."""
    runs_in_caller: Mapped[bool] = mapped_column(default=False)
    """Its only call is executed by the program that made it through `/api/calls`."""
    wants_progress: Mapped[bool] = mapped_column(default=False)
    """The `/mcp` client that made its only call asked for the tool's progress."""
    in_caller_session: Mapped[bool] = mapped_column(default=False)
    """It has a `CallerSessionRun`."""
    is_preview: Mapped[bool] = mapped_column(default=False)
    """Its only call reads something for an approver's card. It may not write or ask anybody."""

    parent_run_id: Mapped[str | None]
    parent_call_id: Mapped[str | None]
    """The `invoke_agent` call that started the run."""
    root_run_id: Mapped[str]
    lineage: Mapped[list[str]]
    """The ids of the run's ancestors, from the root down."""
    chain: Mapped[list[str]]
    """Agent ids, from the root's to this run's own."""
    handed_to: Mapped[list[str] | None]
    """The agents through which it handed its conversation on. The last of them answers.

    Empty once the conversation has come back, and null if the run changed nothing about that.
    """
    live_children: Mapped[int] = mapped_column(default=0)
    delegations: Mapped[int] = mapped_column(default=0)
    steps: Mapped[int] = mapped_column(default=0)
    """The root counts the delegations and steps of its whole tree."""

    retried: Mapped[list[str]] = mapped_column(default=list)
    """The ids of the runs whose work this one continues, oldest first. They lie just before it in
    its session, and its segments are numbered on from theirs."""
    retried_as: Mapped[str | None]
    """The run that continues this one's work."""
    usage_before: Mapped[list[Usage]] = mapped_column(Typed(list[Usage]), default=list)
    """What the `retried` runs spent. It counts towards this run's limits, and is not charged."""

    status: Mapped[RunStatus]
    paused: Mapped[bool] = mapped_column(default=False)
    cancelled_by: Mapped[str | None]
    pending_surfaces: Mapped[int] = mapped_column(default=0)
    asking: Mapped[bool] = mapped_column(default=False)
    """The run has pending surfaces, and no undecided call that could open another."""
    rested_before: Mapped[float] = mapped_column(default=0.0)
    resting_since: Mapped[datetime | None]
    last_event: Mapped[int] = mapped_column(default=0)

    input: Mapped[str | list[JsonObject]] = mapped_column(
        JsonText, deferred=True, deferred_group="content"
    )
    input_excerpt: Mapped[str | None] = mapped_column(JsonText, deferred=True)
    """Set if the input is long or has parts, so that a list of surfaces need not read it all."""
    input_changed: Mapped[bool] = mapped_column(default=False)
    """A guardrail redacted or withheld the input."""
    input_id: Mapped[str | None]
    """The client's own id for the user's message."""
    verdict: Mapped[RunOutcome | None] = mapped_column(Typed(RunOutcome))
    """The outcome to record once the run's children have ended."""
    output: Mapped[str | None] = mapped_column(JsonText, deferred=True, deferred_group="content")
    output_is_json: Mapped[bool] = mapped_column(default=False)
    error: Mapped[Failure | None] = mapped_column(Typed(Failure))
    usage_by_model: Mapped[list[Usage]] = mapped_column(Typed(list[Usage]), default=list)
    """This and the three totals include all descendant runs."""
    input_tokens: Mapped[int] = mapped_column(default=0)
    output_tokens: Mapped[int] = mapped_column(default=0)
    total_tokens: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    finished_at: Mapped[datetime | None]
    erased: Mapped[Erased | None]

    turn: Mapped[Turn] = relationship(lazy="joined", innerjoin=True)
    flow: Mapped[FlowRun | None] = relationship(lazy="joined")
    release: Mapped[ReleaseRun | None] = relationship(lazy="joined")
    client: Mapped[RunClientTools | None] = relationship(lazy="joined")
    expiry: Mapped[RunRetention | None] = relationship(lazy="joined")

    def waited_seconds(self) -> float:
        """Returns the total time that the run has been paused or has waited for people."""
        return self.rested_before - (seconds_until(self.resting_since) if self.resting_since else 0)

    @property
    def is_stored(self) -> bool:
        """False in the transaction that creates the run, when nobody else can know of it."""
        return self.seq is not None

    @property
    def first_number(self) -> int:
        """The position in its session of the run that holds this one's input."""
        return self.number - len(self.retried)

    @property
    def waits_for_children(self) -> bool:
        return 0 < self.turn.awaits_children <= self.live_children

    @property
    def assignment(self) -> StepAssignment | None:
        return self.flow.assignment if self.flow else None

    @property
    def takeover(self) -> Takeover | None:
        return self.assignment.takeover if self.assignment else None

    @property
    def earlier(self) -> list[HistoryRange] | None:
        return self.flow.earlier if self.flow else None

    @property
    def progress(self) -> JsonObject:
        """The driver's saved state. Load the run with `queries.WITH_PROGRESS` to read this."""
        return (self.flow.progress if self.flow else None) or {}

    @property
    def rehearsal(self) -> DryRun | None:
        """The settings of the dry run, if the run is part of an evaluation."""
        return self.release.rehearsal if self.release else None

    @property
    def reports_to(self) -> str | None:
        return self.release.reports_to if self.release else None

    @property
    def evaluation_id(self) -> str | None:
        return self.reports_to if self.rehearsal else None

    @property
    def client_tools(self) -> list[ClientTool]:
        return self.client.tools if self.client else []

    @property
    def retention(self) -> Retention | None:
        return self.expiry.policy if self.expiry else None

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant_id, self.id, self.root_run_id)

    @property
    def origin(self) -> Origin:
        return Origin(
            self.tenant_id, self.id, self.root_run_id, self.owner_id, self.user_id, self.chain
        )


class IdempotencyKey(Table):
    __tablename__ = "run_idempotency_keys"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    request_digest: Mapped[str | None]
    """Null once the run is erased."""


class HeldSegment(Table):
    """An agent's output that waits for a reviewer."""

    __tablename__ = "held_segments"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    content: Mapped[Json] = mapped_column(JsonText)


class SegmentAttempt(Table):
    """One request to the agent. It is stored once it has ended."""

    __tablename__ = "segment_attempts"

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    attempt: Mapped[int] = mapped_column(primary_key=True)
    segment: Mapped[int]
    began_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    usage: Mapped[list[Usage]] = mapped_column(Typed(list[Usage]))
    error: Mapped[str | None]


class Part(IntEnum):
    """Orders a segment's messages. Models require results to follow their calls directly."""

    MESSAGES = 0
    RESULTS = 1
    NOTES = 2
    """Notes are for people who read the transcript. The agent does not receive them."""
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
