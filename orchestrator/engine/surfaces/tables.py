from datetime import datetime
from enum import StrEnum
from typing import Self

from sqlalchemy import ARRAY, Identity, Index, Integer
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.approvals import (
    Ballot,
    Binding,
    Reason,
    Requirement,
    allows_standing_approval,
)
from orchestrator.domain.facts import Note
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.segments import Question
from orchestrator.infra.audit.trail import Salted
from orchestrator.infra.db.tables import JsonText, Table, Typed, belongs_to
from orchestrator.registry.connections.errors import ConsentNeeded
from orchestrator.registry.tools.tables import APPROVE_RELEASE, Definition

# Every search reads the entries that PostgreSQL has yet to sort into a GIN index. This is in kB.
_SHORT_BACKLOG = {"gin_pending_list_limit": 64}


class Kind(StrEnum):
    TOOL_APPROVAL = "tool_approval"
    OUTCOME_UNKNOWN = "outcome_unknown"
    AGENT = "agent"
    ELICITATION = "elicitation"
    REVIEW = "review"
    """A review of content that a guardrail holds."""
    CLIENT_TOOL = "client_tool"
    """A request for the run's own client to execute a tool. No person answers it."""
    CONNECT = "connect"
    """A request to connect to an MCP server, which a consent at its provider settles."""


class SurfaceStatus(StrEnum):
    PENDING = "pending"
    RESOLVED = "resolved"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class Choice(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    EDITED = "edited"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RETRY = "retry"
    ANSWERED = "answered"
    DECLINED = "declined"
    DISMISSED = "dismissed"
    """The person closed a tool's question without answering, which MCP calls `cancel`."""
    CONNECTED = "connected"
    OVERTAKEN = "overtaken"
    """The tool's result arrived late, so nobody had to choose."""


class CallCard(Model):
    """The details of a call that are shown to people."""

    name: str
    arguments: JsonObject
    argument_digest: str
    reasons: list[Reason]
    notes: list[Note] = []
    """The facts that policies read, in words."""
    listed: Definition | None = None
    """The definition that the server listed when the card was made, unless it is the pinned one."""
    changed_tool: str | None = None
    """Set if the card asks administrators to accept `listed` as this tool's definition."""
    connect: ConsentNeeded | None = None
    original_arguments: JsonObject | None = None
    """The agent's own arguments, if an approver has replaced them."""

    @property
    def tool_name(self) -> str:
        return self.changed_tool or self.name

    @classmethod
    def of(cls, name: str, arguments: Salted, reasons: list[Reason]) -> Self:
        return cls(
            name=name, arguments=arguments.value, argument_digest=arguments.digest, reasons=reasons
        )


class Surface(Table):
    __tablename__ = "surfaces"
    __table_args__ = (
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "status", "seq"),
        Index(None, "tenant_id", "status", "expires_at", "seq"),
        Index(None, "run_id"),
        Index(None, "root_run_id"),
        Index(None, "audience", postgresql_using="gin"),
        Index(None, "search_keys", postgresql_using="gin", postgresql_with=_SHORT_BACKLOG),
        Index(
            None,
            "asked",
            postgresql_using="gin",
            postgresql_with=_SHORT_BACKLOG,
            postgresql_where="status = 'pending'",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
    root_run_id: Mapped[str]
    segment: Mapped[int]
    call_id: Mapped[str | None]
    kind: Mapped[Kind]
    chain: Mapped[list[str]]
    owner_id: Mapped[str]
    user_id: Mapped[str]

    card: Mapped[CallCard | None] = mapped_column(Typed(CallCard))
    question: Mapped[Question | None] = mapped_column(Typed(Question))
    binding: Mapped[Binding | None] = mapped_column(Typed(Binding))
    requirements: Mapped[list[Requirement]] = mapped_column(Typed(list[Requirement]))
    escalated_seconds: Mapped[float]
    audience: Mapped[list[str]]
    """The labels of the people who can see it: the run's owner and everyone asked so far."""
    asked: Mapped[list[str]]
    """The labels of the people who may answer, each with its conditions. See `inbox.py`."""
    tool_name: Mapped[str | None]
    search_text: Mapped[str] = mapped_column(deferred=True)
    search_keys: Mapped[list[int]] = mapped_column(ARRAY(Integer), deferred=True)
    """With `tool_name` and `search_text`, what `search.py` derives from the card or question."""

    status: Mapped[SurfaceStatus]
    choice: Mapped[Choice | None]
    response: Mapped[JsonObject | None] = mapped_column(JsonText)
    held: Mapped[str | None] = mapped_column(JsonText)
    """The content of a pending review. Only people who may answer can read it."""
    requested_at: Mapped[datetime]
    """When the call was declared. It stays the same if people are asked again, as after an edit."""
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    settled_at: Mapped[datetime | None]

    @property
    def is_pending(self) -> bool:
        return self.status is SurfaceStatus.PENDING

    @property
    def consent_needed(self) -> ConsentNeeded | None:
        return self.card.connect if self.card else None

    @property
    def is_critical_approval(self) -> bool:
        """Without an approval policy, only a critical call requires an administrator alone."""
        if self.kind is not Kind.TOOL_APPROVAL or not self.card or self.card.changed_tool:
            return False
        return [(r.admins, r.approvers.users) for r in self.requirements] == [(True, [])]

    @property
    def can_stand(self) -> bool:
        is_approval = self.kind is Kind.TOOL_APPROVAL
        return is_approval and allows_standing_approval(
            self.requirements, self.card.reasons if self.card else []
        )

    @property
    def can_edit(self) -> bool:
        if self.kind is not Kind.TOOL_APPROVAL or (self.card and self.card.name == APPROVE_RELEASE):
            return False
        return all(r.allow_edit for r in self.requirements)

    @property
    def ballot(self) -> Ballot:
        requesters = (self.owner_id, self.user_id)
        return Ballot(self.requirements, requesters, self.requested_at, self.escalated_seconds)


class Vote(Table):
    __tablename__ = "votes"
    __table_args__ = (Index(None, "user_id", "at"),)

    surface_id: Mapped[str] = mapped_column(belongs_to("surfaces.id"), primary_key=True)
    user_id: Mapped[str] = mapped_column(primary_key=True)
    choice: Mapped[Choice]
    reason: Mapped[str | None] = mapped_column(JsonText)
    digest: Mapped[str]
    """The digest of the answer, which detects a repeated submission."""
    standing: Mapped[bool]
    void: Mapped[bool]
    """The vote no longer counts, because the arguments were edited after it."""
    lapsed: Mapped[bool] = mapped_column(default=False)
    """The voter was not eligible when the surface settled."""
    at: Mapped[datetime]


class SurfacePreview(Table):
    """The latest run that fetched an approval policy's preview for a surface."""

    __tablename__ = "surface_previews"
    __table_args__ = (Index(None, "run_id"),)

    surface_id: Mapped[str] = mapped_column(belongs_to("surfaces.id"), primary_key=True)
    policy: Mapped[str] = mapped_column(primary_key=True)
    tool_name: Mapped[str]
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
