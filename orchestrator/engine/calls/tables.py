from datetime import datetime
from enum import StrEnum

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.calls import CallError, CallStatus, Continuation, HeldReply, ToolResult
from orchestrator.domain.guardrails import Clearance
from orchestrator.domain.json import JsonObject
from orchestrator.domain.workspace import Workspace
from orchestrator.infra.audit.trail import Salted
from orchestrator.infra.db.tables import JsonText, Table, Typed, belongs_to


class CallEdit(Table):
    """An approver changed the call's arguments."""

    __tablename__ = "call_edits"

    call_id: Mapped[str] = mapped_column(belongs_to("calls.id"), primary_key=True)
    editor_id: Mapped[str]
    approval_policies: Mapped[list[str]]
    """The approval policies that applied when the edit was made."""
    original_arguments: Mapped[JsonObject | None] = mapped_column(JsonText)
    """The agent's own, before the first edit."""


class CallElicitation(Table):
    """The tool asked questions, and gets the answers when it is called again."""

    __tablename__ = "call_elicitations"

    call_id: Mapped[str] = mapped_column(belongs_to("calls.id"), primary_key=True)
    continuation: Mapped[Continuation | None] = mapped_column(Typed(Continuation))


class CallGuardrails(Table):
    """Guardrails apply to the call's arguments or result."""

    __tablename__ = "call_guardrails"

    call_id: Mapped[str] = mapped_column(belongs_to("calls.id"), primary_key=True)
    clearance: Mapped[Clearance | None] = mapped_column(Typed(Clearance))
    screens_result: Mapped[bool] = mapped_column(default=False)
    """The result must be held and screened before the call settles."""
    held: Mapped[HeldReply | None] = mapped_column(Typed(HeldReply))


class CallResult(Table):
    """The result of a run's only call. Agents read theirs from the transcript."""

    __tablename__ = "call_results"

    call_id: Mapped[str] = mapped_column(belongs_to("calls.id"), primary_key=True)
    result: Mapped[ToolResult] = mapped_column(Typed(ToolResult))


class Call(Table):
    __tablename__ = "calls"
    __table_args__ = (
        UniqueConstraint("run_id", "segment", "position"),
        Index(None, "conversation", postgresql_where="maybe_ran"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    """The id is also the idempotency key that the tool receives on every attempt."""
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
    segment: Mapped[int]
    position: Mapped[int]
    conversation: Mapped[int]
    declared_id: Mapped[str]
    """The id that the agent gave the call. It is not unique, because agents reuse ids."""
    tool_name: Mapped[str]
    arguments: Mapped[JsonObject] = mapped_column(JsonText)
    unreadable: Mapped[str | None]
    """Why the declared arguments could not be read."""
    unoffered: Mapped[bool] = mapped_column(default=False)
    """The model was not offered this tool, even if the agent may use it in other steps."""
    salt: Mapped[str]

    status: Mapped[CallStatus]
    decided_digest: Mapped[str | None]
    """The digest of the arguments at the latest decision."""
    verdict: Mapped[str | None]
    """The latest decision. It stays `ask` once people have approved."""
    surface_id: Mapped[str | None]
    """The latest surface that was opened for this call."""
    approval_id: Mapped[str | None]
    child_run_id: Mapped[str | None]
    requirements: Mapped[list[Requirement]] = mapped_column(Typed(list[Requirement]), default=list)
    """The approval requirements at admission. Their approvers also resolve an unknown outcome."""
    attempt: Mapped[int] = mapped_column(default=0)
    unsent_attempts: Mapped[int] = mapped_column(default=0)
    """How many attempts provably never reached the tool."""
    faults: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[datetime | None]
    """The tool's server asked not to be called again before this."""
    read_only: Mapped[bool] = mapped_column(default=False)
    safe_to_repeat: Mapped[bool] = mapped_column(default=False)
    send_by: Mapped[datetime | None]
    """The latest attempt's deadline for sending. Null once that attempt has reported."""
    maybe_ran: Mapped[bool] = mapped_column(default=False)
    """A write was sent, and its outcome is unknown."""
    resend_allowed: Mapped[bool] = mapped_column(default=False)
    """A person chose to try it again, and no attempt has been lost since."""

    error: Mapped[CallError | None]
    worked_seconds: Mapped[float] = mapped_column(default=0.0)
    created_at: Mapped[datetime]
    settled_at: Mapped[datetime | None]

    has_optional_rows: Mapped[bool] = mapped_column(default=False)
    """Whether any of the three rows below exists. If so, `ledger.lock` rereads them."""
    edit: Mapped[CallEdit | None] = relationship(lazy="joined")
    elicitation: Mapped[CallElicitation | None] = relationship(lazy="joined")
    guardrails: Mapped[CallGuardrails | None] = relationship(lazy="joined")

    @hybrid_property
    def is_undecided(self) -> bool:
        """A rate-limited call is also `declared`, and must not hide other calls' questions."""
        return (self.status == CallStatus.DECLARED) & (self.decided_digest == None)  # noqa: E711

    @hybrid_property
    def may_have_run(self) -> bool:
        """Unlike `maybe_ran`, this holds for reads and for known outcomes too."""
        return self.attempt > self.unsent_attempts

    @property
    def is_declared(self) -> bool:
        return self.status is CallStatus.DECLARED

    @property
    def continuation(self) -> Continuation | None:
        return self.elicitation.continuation if self.elicitation else None

    @property
    def clearance(self) -> Clearance | None:
        return self.guardrails.clearance if self.guardrails else None

    @property
    def screens_result(self) -> bool:
        return self.guardrails is not None and self.guardrails.screens_result

    @property
    def held(self) -> HeldReply | None:
        return self.guardrails.held if self.guardrails else None

    @property
    def salted_arguments(self) -> Salted:
        return Salted(self.salt, self.arguments)


class McpCall(Table):
    """A call made through `/mcp`, with the fields by which a repeated request finds it."""

    __tablename__ = "outside_calls"
    __table_args__ = (
        UniqueConstraint("caller_id", "idempotency_key"),
        Index(None, "request_digest", postgresql_where="not delivered"),
        Index(None, "caller_id", "made_at"),
        Index(
            "outside_calls_first_idx",
            "request_digest",
            unique=True,
            postgresql_where="is_first and not delivered and request_digest <> ''",
        ),
    )

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    caller_id: Mapped[str]
    """The id of the agent key, or of the delegated run."""
    request_digest: Mapped[str]
    idempotency_key: Mapped[str | None]
    offered_at: Mapped[datetime | None]
    """Set while a process is sending the result."""
    delivered: Mapped[bool] = mapped_column(default=False)
    """The caller has the result or no longer wants it, so a repeat is a new call."""
    is_first: Mapped[bool] = mapped_column(default=False)
    """No identical call was undelivered. Of two that arrive together, only one can store this."""
    read_only: Mapped[bool]
    made_at: Mapped[datetime]


class RequestState(StrEnum):
    WAITING = "waiting"
    ANSWERED = "answered"
    DISCONNECTED = "disconnected"
    CANCELLED = "cancelled"


class McpRequest(Table):
    """An HTTP request that made a call through `/mcp`, or repeated it."""

    __tablename__ = "outside_requests"
    __table_args__ = (Index(None, "run_id"), Index(None, "cancel_key"))

    id: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
    cancel_key: Mapped[str]
    """A digest of the caller, its MCP session and the JSON-RPC id, which a cancellation names."""
    state: Mapped[RequestState]
    seen_at: Mapped[datetime]
    """Renewed while the request waits, because a crashed process cannot report a disconnect."""


class ResourceSubscription(Table):
    """A client of `/mcp` wants to hear of changes to the resource that this run read."""

    __tablename__ = "resource_subscriptions"
    __table_args__ = (Index(None, "run_id"),)

    session: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the caller and its MCP session."""
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    prefix: Mapped[str]
    """What the client put before the URI, to name its server."""


class CallerCall(Table):
    """A call made through `/api/calls`."""

    __tablename__ = "caller_calls"
    __table_args__ = (Index(None, "open_digest", postgresql_where="open_digest is not null"),)

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    scope: Mapped[str]
    """A digest of the agent and the user whose call it is."""
    key_id: Mapped[str]
    idempotency_key: Mapped[str] = mapped_column(unique=True)
    """Of the hooks that wait for one call, this is the key of the one that was told to run it."""
    request_digest: Mapped[str]
    place_digest: Mapped[str]
    """Covers all of the request but its arguments."""
    tool_name: Mapped[str]
    working_directory: Mapped[str | None] = mapped_column(JsonText)
    workspace: Mapped[Workspace | None] = mapped_column(Typed(Workspace))
    is_hook: Mapped[bool]
    open_digest: Mapped[str | None]
    """Until a hook's call settles, a request without its key can find it by this."""

    has_workflow: Mapped[bool] = mapped_column(default=False)
    """A workflow has seen the call, and must be woken when the caller changes it."""
    collect_by: Mapped[datetime | None]
    """The call is free to be admitted, and expires unless its caller asks by then."""
    report_by: Mapped[datetime | None]
    admitted_under: Mapped[int | None]
    """The version of the configuration at the latest attempt."""
    reported: Mapped[list[int]] = mapped_column(JsonText, default=list)
    """The attempts whose reports have arrived."""


class CallerSessionRun(Table):
    """Places a call, or the record of a user's message, in a session that its caller named."""

    __tablename__ = "caller_session_runs"
    __table_args__ = (UniqueConstraint("session", "number"),)

    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), primary_key=True)
    session: Mapped[str]
    number: Mapped[int]
    message_digest: Mapped[str | None] = mapped_column(unique=True)
