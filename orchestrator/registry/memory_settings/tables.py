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
    agent_id: Name | None = None
    window_messages: int | None = Field(None, ge=0, le=10_000)
    summary_model: ModelSpec | None = None
    embedding_model: ModelSpec | None = None
    groups: Annotated[list[Id], Field(max_length=32)] | None = None
    writes: Annotated[list[MemoryScope], Field(max_length=4)] | None = None


class MemorySetting(ResourceRow):
    __tablename__ = "memory_settings"

    spec: Mapped[MemorySettingSpec] = mapped_column(Typed(MemorySettingSpec))
    agent_id: Mapped[str | None]
