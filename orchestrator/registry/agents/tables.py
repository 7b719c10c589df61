"""The agent spec, and the tables for agents, their versions and their containers."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema
from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.model import Id, Model, Name, Prose
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import Limits, Protocol
from orchestrator.infra.db.tables import JsonText, Table, Typed
from orchestrator.infra.resources.fields import CredentialHeaders, Tags, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.registry.agents.container import ContainerSpec
from orchestrator.registry.manifests.format import Manifest, custom_model_addresses

RiskClass = Literal["supervised", "semi-autonomous", "autonomous"]
ToolListing = Literal["auto", "all", "search"]


class AllowedUsers(Model):
    users: list[Id] = Field(
        [], max_length=1000, description="The ids of users who may use the agent."
    )
    groups: list[Name] = Field(
        [], max_length=100, description="Groups whose members may use the agent."
    )


class AgentSpec(Spec):
    """An agent asks for tool calls. It has an address, a manifest, a container or a key."""

    name: Name = Field(description="The agent's name.")
    description: Prose | None = Field(
        None, description="Tells people and other agents what it does."
    )
    ag_ui_url: Url | None = Field(None, description="The address of an agent that speaks AG-UI.")
    a2a_url: Url | None = Field(
        None,
        alias="a2aUrl",
        description="The address of an agent that speaks A2A, under which its card lies.",
    )
    headers: CredentialHeaders | None = Field(
        None, description="Sent with each request to the agent. They are kept secret."
    )
    manifest: Annotated[Manifest, WithJsonSchema({"type": "object"})] | None = Field(
        None,
        description="The definition of a declarative agent, which the orchestrator runs itself.",
    )
    container: ContainerSpec | None = Field(
        None, description="An image that the orchestrator runs, in place of an address."
    )
    key_addresses: list[Url] = Field(
        [], max_length=500, description="Those of its models' `baseUrl` that are sent a key."
    )
    unreviewed_addresses: list[str] = Field(
        [],
        max_length=10_000,
        description="Chosen by a developer, so reached only on the public internet. "
        "An administrator approves one by removing it.",
    )
    allowed_users: AllowedUsers | None = Field(
        None, description="If set, only they and administrators may use the agent."
    )
    risk_classification: RiskClass = Field(
        "semi-autonomous",
        description="Which calls need approval: all but reads (supervised), those of high and "
        "critical risk (semi-autonomous), or only critical ones (autonomous).",
    )
    tags: Tags = Field(
        [], description="Policy reads them as `principal.tags`. An administrator decides them."
    )
    trust_user_message: bool = Field(
        False,
        description="Whether the `userMessage` that its keys send counts as what the user wrote. "
        "Only an administrator can turn it on.",
    )
    tool_listing: ToolListing = Field(
        "auto",
        description="Whether `/mcp` lists all its tools, or two that search and call them. "
        "`auto` searches if it has more than 100.",
    )
    runtime: Name | None = Field(
        None, description="A label, such as the agent's language. It has no effect."
    )
    execution_mode: Name | None = Field(
        None, description="A label for how the agent is hosted. It has no effect."
    )
    config: JsonObject = Field(
        {},
        description="Your own data about the agent. Releases read its pipelineConfig, and the "
        "Portal its suggestedPrompts.",
    )
    limits: Limits = Field(Limits(), description="What one run may use.")
    retention: Retention | None = Field(
        None,
        description="How long the content of its sessions is kept. By default, until it is erased.",
    )

    @property
    def protocols(self) -> list[Protocol]:
        """Lists its protocols.

        A user's run uses the first, and a delegation the last. The list is empty if the agent
        cannot run.
        """
        ways = {
            Protocol.MANIFEST: self.manifest,
            Protocol.AG_UI: self.ag_ui_url or self.container,
            Protocol.A2A: self.a2a_url,
        }
        return [protocol for protocol, way in ways.items() if way]

    @property
    def urls(self) -> set[str]:
        return {url for url in (self.ag_ui_url, self.a2a_url) if url} | custom_model_addresses(
            self.manifest
        )

    @property
    def addresses(self) -> set[str]:
        return self.urls | ({self.container.image} if self.container else set())

    @property
    def sign_off(self) -> Json:
        """Who must approve the version that replaces this one, if anybody."""
        pipeline = self.config.get("pipelineConfig")
        if not isinstance(pipeline, dict):
            return None
        return pipeline.get("signOff") or pipeline.get("sign_off") or None

    def has_same_addresses(self, other: "AgentSpec") -> bool:
        """Compares addresses. A container's settings count, since they can send data anywhere."""
        return (self.addresses, self.container) == (other.addresses, other.container)


class PendingAccess(Model):
    """Access that an import requested but could not get yet. It is requested again before a run."""

    by: str
    wants: list[str]
    tool_ids: list[str] = Field([], description="Asked for already. A revocation of these stays.")


class Deployment(Model):
    version: int
    timestamp: datetime
    deployer: str
    rollback: bool = False


class Canary(Model):
    release_id: str
    version: int
    percent: float
    after_run: int
    """The `seq` of the agent's last run before the canary began."""


class Agent(ResourceRow):
    __tablename__ = "agents"

    spec: Mapped[AgentSpec] = mapped_column(Typed(AgentSpec))
    version: Mapped[int]
    awaited: Mapped[PendingAccess | None] = mapped_column(Typed(PendingAccess))
    history: Mapped[list[Deployment]] = mapped_column(Typed(list[Deployment]))
    """The versions that have been live, oldest first."""
    canary: Mapped[Canary | None] = mapped_column(Typed(Canary))
    audience: Mapped[list[str] | None]
    """Its `allowedUsers` as labels, for listings. Null if everyone may use it."""


class AgentVersion(Table):
    """An agent version.

    It is kept when its agent is deleted, because runs refer to it. Only approving an address
    changes it.
    """

    __tablename__ = "agent_versions"
    __table_args__ = (Index(None, "tenant_id", postgresql_where="holdings is null"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    agent_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    spec: Mapped[AgentSpec] = mapped_column(Typed(AgentSpec))
    secrets: Mapped[bytes | None]
    holdings: Mapped[JsonObject | None] = mapped_column(JsonText)
    """The agent's grants and delegates when the version was made. Runs use the current ones."""
    created_by: Mapped[str]
    created_at: Mapped[datetime]


class Container(Table):
    """An agent's container. The row outlives its agent until Docker has removed the container."""

    __tablename__ = "containers"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    agent_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    url: Mapped[str | None]
    """Null unless the container is running."""
    is_stopped: Mapped[bool]
    """Whether someone stopped it manually."""
    keep_until: Mapped[datetime]
