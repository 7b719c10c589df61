"""The specs and tables for tools and MCP servers."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StringConstraints, field_validator
from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.argument_kinds import ArgumentKind
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name, Prose
from orchestrator.domain.schema_dialects import standard_input_schema, standard_schema
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.fields import CredentialHeaders, Tags, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.registry.connections.spec import OAuth
from orchestrator.registry.tools.http.auth import ClientCredentials, TokenExchange
from orchestrator.registry.tools.http.tool import HttpRequest

ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][\w.-]*$", max_length=64)]
INVOKE_AGENT, APPROVE_STEP, APPROVE_RELEASE = "invoke_agent", "approve_step", "approve_release"

LONGEST_NAME = 64
"""Model providers refuse a tool with a longer name."""
LONGEST_REMOTE_NAME = 256

RiskLevel = Literal["low", "medium", "high", "critical"]
_ResultPaths = Annotated[
    list[Annotated[str, StringConstraints(max_length=500)]], Field(max_length=100)
]


class ToolKind(StrEnum):
    MCP = "mcp"
    HTTP = "http"
    CALLER = "caller"
    AGENT = "agent"
    CLIENT = "client"
    APPROVAL = "approval"


class ServerSpec(Spec):
    """An MCP server offers tools, which can then be registered and granted."""

    name: ServerName = Field(description="The server's name, as in mcp://SERVER/TOOL.")
    url: Url = Field(description="Its Streamable HTTP or HTTP+SSE address.")
    headers: CredentialHeaders | None = Field(
        None,
        description="Sent with each request. They are kept secret, and may name a credential as "
        "{{secrets.NAME}}.",
    )
    auth: (
        Annotated[ClientCredentials | TokenExchange | OAuth, Field(discriminator="type")] | None
    ) = Field(None, description="How tokens for the server are obtained.")


class Server(ResourceRow):
    __tablename__ = "mcp_servers"

    spec: Mapped[ServerSpec] = mapped_column(Typed(ServerSpec))


class ToolSpec(Spec):
    """A tool is what agents call: on an MCP server, over HTTP, or in their own program."""

    name: Annotated[Name, StringConstraints(max_length=LONGEST_NAME)] = Field(
        description="It cannot change. Agents call it by this name, with _ for any character "
        "outside A-Z, a-z, 0-9, _ and -."
    )
    mcp_endpoint: Annotated[Name, StringConstraints(max_length=512)] | None = Field(
        None,
        description="The tool on an MCP server, as mcp://SERVER/TOOL. Each can be registered only "
        "once.",
    )
    http: HttpRequest | None = Field(
        None, description="An HTTP request that the tool makes, in place of an MCP endpoint."
    )
    runs_in: Literal["caller"] | None = Field(
        None,
        description="With `caller`, the agent's own program runs it, once `POST /api/calls` "
        "says so. It needs an `inputSchema`.",
    )
    description: Prose | None = Field(
        None, description="Tells agents what the tool does. By default, the server's."
    )
    input_schema: JsonObject | None = Field(
        None, description="A JSON Schema of its arguments. By default, the server's."
    )
    output_schema: JsonObject | None = Field(
        None, description="A JSON Schema of its structured result. By default, the server's."
    )
    risk_level: RiskLevel = Field(
        "medium",
        description="Together with an agent's risk class, it decides whether a call needs "
        "approval.",
    )
    category: Name | None = Field(
        None,
        description="A read-only tool is safe to repeat. Any other needs the write permission to "
        "run unasked.",
    )
    idempotent: bool = Field(
        False, description="A call is safe to repeat under the same idempotency key."
    )
    max_retries: int | None = Field(
        None,
        ge=0,
        le=5,
        description="How often a call is sent again, where that is safe. By default 4.",
    )
    timeout_seconds: float = Field(60, gt=0, le=3600, description="How long a call may take.")
    tags: Tags = Field([], description="Policy reads them as `resource.tags`.")
    argument_kinds: dict[str, ArgumentKind] = Field(
        {},
        max_length=100,
        description="What each named argument holds, such as `{source: path, to: email}`.",
    )
    base_directory: Annotated[str, StringConstraints(max_length=4096)] | None = Field(
        None, description="The absolute path of the folder in which its relative paths start."
    )
    trusted_result: StrictBool | _ResultPaths = Field(
        False,
        description="The parts of its results that no outsider can write: `true` for all, "
        "or JSONPaths into the structured result.",
    )


class Definition(Model):
    """The description and schemas that an agent sees for a tool."""

    description: str | None = None
    input_schema: JsonObject | None = None
    output_schema: JsonObject | None = None

    # These also run when a stored definition is read, so it still equals the server's own.
    @field_validator("input_schema")
    @classmethod
    def _standard_input(cls, schema: JsonObject | None) -> JsonObject | None:
        return None if schema is None else standard_input_schema(schema).schema

    @field_validator("output_schema")
    @classmethod
    def _standard_output(cls, schema: JsonObject | None) -> JsonObject | None:
        return standard_schema(schema).schema or None if schema else None


class Declared(Model):
    """What a program said about its function when it last registered it."""

    agent_id: str
    tool: JsonObject
    access: JsonObject
    """The `permissions` and `requireApproval` that it wanted for its grant."""


class Tool(ResourceRow):
    __tablename__ = "tools"

    spec: Mapped[ToolSpec] = mapped_column(Typed(ToolSpec))
    server_name: Mapped[str]
    remote_name: Mapped[str]
    has_schema: Mapped[bool]
    pinned: Mapped[Definition | None] = mapped_column(Typed(Definition))
    """The server's definition when it was accepted. The server cannot change it."""
    defined_at: Mapped[datetime | None]
    """When its description or a schema last changed. Earlier approvals no longer apply."""
    declared: Mapped[Declared | None] = mapped_column(Typed(Declared))

    @classmethod
    def constraints(cls) -> tuple[UniqueConstraint]:
        return (UniqueConstraint("tenant_id", "server_name", "remote_name"),)

    @property
    def definition(self) -> Definition:
        spec, pinned = self.spec, self.pinned or Definition()
        return Definition.model_construct(
            description=spec.description or pinned.description,
            input_schema=pinned.input_schema if spec.input_schema is None else spec.input_schema,
            output_schema=spec.output_schema or pinned.output_schema,
        )

    @property
    def kind(self) -> ToolKind:
        if self.key == INVOKE_AGENT:
            return ToolKind.AGENT
        if self.key in (APPROVE_STEP, APPROVE_RELEASE):
            return ToolKind.APPROVAL
        if self.spec.runs_in:
            return ToolKind.CALLER
        if self.spec.http:
            return ToolKind.HTTP
        return ToolKind.MCP if self.server_name else ToolKind.CLIENT

    @property
    def is_read_only(self) -> bool:
        return self.spec.category == "read-only"

    @property
    def is_safe_to_repeat(self) -> bool:
        return self.is_read_only or self.spec.idempotent
