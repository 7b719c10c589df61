from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import Index, Numeric
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Name
from orchestrator.infra.db.tables import Table, Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow

ARGUMENT_PREFIX = "args."
_TEN_YEARS = 3660 * 86_400

_Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=64)]
_KeyPart = Annotated[
    str, StringConstraints(pattern=r"^(user|agent|session|args\.[^\x00-\x1f]+)$", max_length=133)
]


class TotalSpec(Spec):
    """A total counts calls, or adds up one of their arguments, for policies to read."""

    name: _Identifier = Field(description="Policies read it as `context.totals.NAME`.")
    tools: list[Name] = Field(min_length=1, max_length=1000, description="Whose calls count.")
    sum: Name | None = Field(None, description="The argument to add up. By default, calls count 1.")
    per: list[_KeyPart] = Field(
        [],
        max_length=8,
        description="What keeps totals apart: `user`, `agent`, `session` or `args.NAME`.",
    )
    window_seconds: int | None = Field(
        None, ge=1, le=_TEN_YEARS, description="How long a call counts. By default, for ever."
    )
    counts: Literal["attempted", "succeeded"] = Field(
        "attempted", description="Use `attempted` for a limit, and `succeeded` for a precondition."
    )

    @property
    def key_arguments(self) -> list[str]:
        named = (part for part in self.per if part.startswith(ARGUMENT_PREFIX))
        return [part.removeprefix(ARGUMENT_PREFIX) for part in named]

    @property
    def is_limit(self) -> bool:
        return self.counts == "attempted"


class Total(ResourceRow):
    __tablename__ = "totals"

    spec: Mapped[TotalSpec] = mapped_column(Typed(TotalSpec))
    series: Mapped[str]
    """Names the total's entries and salts their keys. It changes with `sum`, `per` and `counts`."""


class Entry(Table):
    """One call's share of a total. It outlives the call, so that erasure resets no limit."""

    __tablename__ = "total_entries"
    __table_args__ = (
        Index(None, "key", "at", "call_id", "amount"),
        Index(None, "series", "at"),
        Index(None, "conversation", postgresql_where="conversation is not null"),
    )

    call_id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[bytes] = mapped_column(primary_key=True)
    """A salted hash of the values that `per` names."""
    amount: Mapped[Decimal] = mapped_column(Numeric, primary_key=True)
    """A call that is edited between two attempts may have run with both amounts."""
    series: Mapped[str]
    tool: Mapped[str]
    at: Mapped[datetime]
    running: Mapped[Decimal] = mapped_column(Numeric)
    """The key's amounts up to and including this one, so a window's sum takes two rows."""
    conversation: Mapped[int | None]
    """Set if only this session can have the key. The entry is then deleted with the session."""
