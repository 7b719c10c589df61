"""The memory settings spec and table."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Id, Name
from orchestrator.infra.clients.models import ModelSpec
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow

MemoryScope = Literal["user", "agent", "group", "tenant"]


class MemorySettingSpec(Spec):
    """A memory setting says how much of a session an agent gets, and what it may remember."""

    agent_id: Name | None = Field(
        None, description="The agent that it applies to. Without one, it is the tenant's default."
    )
    window_messages: int | None = Field(
        None,
        ge=0,
        le=10_000,
        description="How many messages of earlier runs the agent is sent. By default, the whole "
        "session.",
    )
    summary_model: ModelSpec | None = Field(
        None, description="The model that summarises the messages outside that window."
    )
    embedding_model: ModelSpec | None = Field(
        None, description="The model that lets a search of the memory match by meaning."
    )
    groups: Annotated[list[Id], Field(max_length=32)] | None = Field(
        None, description="The groups of agents whose memory the agent shares."
    )
    writes: Annotated[list[MemoryScope], Field(max_length=4)] | None = Field(
        None,
        description="The scopes of memory that the agent may change. By default, only the user's.",
    )


class MemorySetting(ResourceRow):
    __tablename__ = "memory_settings"

    spec: Mapped[MemorySettingSpec] = mapped_column(Typed(MemorySettingSpec))
    agent_id: Mapped[str | None]
