from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.db.tables import Table, Typed
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Name, Prose
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import Limits
from orchestrator.resources.fields import CredentialHeaders, Url
from orchestrator.resources.resource import Spec
from orchestrator.resources.tables import ResourceRow

RiskClass = Literal["supervised", "semi-autonomous", "autonomous"]


class AgentSpec(Spec):
    name: Name
    description: Prose | None = None
    ag_ui_url: Url | None = None
    a2a_url: Url | None = Field(None, alias="a2aUrl")
    headers: CredentialHeaders | None = None
    risk_classification: RiskClass = "semi-autonomous"
    runtime: Name | None = None
    execution_mode: Name | None = None
    config: JsonObject = {}
    limits: Limits = Limits()
    retention: Retention | None = None


class Agent(ResourceRow):
    __tablename__ = "agents"

    spec: Mapped[AgentSpec] = mapped_column(Typed(AgentSpec))
    version: Mapped[int]


class AgentVersion(Table):
    """Never changed, and kept when its agent is deleted: runs refer to it."""

    __tablename__ = "agent_versions"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    agent_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    spec: Mapped[AgentSpec] = mapped_column(Typed(AgentSpec))
    secrets: Mapped[bytes | None]
    created_by: Mapped[str]
    created_at: Mapped[datetime]
